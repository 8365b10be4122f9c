name: commitments
title: Commitments and actions
description: Whether a climate paragraph promises something or reports something done.
citation: Bingler, Kraus, Leippold and Webersinke, 2024
license: not confirmed; its sister sets are CC BY-NC-SA 4.0
kind: binary
labels: ["no", "yes"]
only_if: {task: detection, label: "yes"}
dataset: climatebert/climate_commitments_actions
as_published: true
local: climate_commitments_actions
local_note: A local copy whose text and row order may differ from the Hub dataset, and with them the validation split.
