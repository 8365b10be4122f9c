name: specificity
title: Climate specificity
description: Whether a climate paragraph gives concrete details of the company, or stays general.
citation: Bingler, Kraus, Leippold and Webersinke, 2024
license: CC BY-NC-SA 4.0, as third parties report it
kind: binary
labels: [non-specific, specific]
only_if: {task: detection, label: "yes"}
dataset: climatebert/climate_specificity
as_published: true
local: climate_specificity
local_note: A local copy whose text and row order may differ from the Hub dataset, and with them the validation split.
