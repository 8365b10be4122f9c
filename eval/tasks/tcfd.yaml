name: tcfd
title: TCFD recommendations
description: Which of the four TCFD disclosure areas a paragraph belongs to, if any.
citation: Bingler, Kraus, Leippold and Webersinke, 2024
license: CC BY-NC-SA 4.0
kind: multiclass
labels: [none, metrics, strategy, risk, governance]  # the paper lists four, but its row counts include none
dataset: climatebert/tcfd_recommendations
as_published: true
local: tcfd_recommendations
local_note: A local copy whose text and row order may differ from the Hub dataset, and with them the validation split.
