name: detection
title: Climate detection
description: Whether a paragraph of a company's report is about the climate.
citation: Bingler, Kraus, Leippold and Webersinke, 2024
license: CC BY-NC-SA 4.0, as third parties report it
kind: binary
labels: ["no", "yes"]
dataset: climatebert/climate_detection
as_published: true
local: climate_detection
local_note: A local copy whose text and row order may differ from the Hub dataset, and with them the validation split.
