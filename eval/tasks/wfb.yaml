name: wfb
title: Water, forest, biodiversity
description: Which aspects of nature a sentence of a company's report is about.
citation: Schimanski et al., 2023
license: not confirmed
kind: multilabel
labels: [water, forest, biodiversity, nature]
dataset: ESGBERT/WaterForestBiodiversityNature_2200
as_published: true
local: wfb_nature
local_note: A local copy whose text and rows may differ from the Hub dataset, and with them all three splits.
label: [Water, Forest, Biodiversity, Nature]
authors_scored: last-rows
