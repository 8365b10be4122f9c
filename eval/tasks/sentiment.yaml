name: sentiment
title: Climate sentiment
description: Whether a climate paragraph speaks of a risk, of an opportunity, or of neither.
citation: Bingler, Kraus, Leippold and Webersinke, 2024
license: CC BY-NC-SA 4.0
kind: multiclass
labels: [risk, neutral, opportunity]
only_if: {task: detection, label: "yes"}
dataset: climatebert/climate_sentiment
as_published: true
local: climate_sentiment
