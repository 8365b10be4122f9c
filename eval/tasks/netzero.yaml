name: netzero
title: Net zero and reduction
description: Whether a passage sets a net-zero target, a target to cut emissions, or neither.
citation: Schimanski et al., 2023 (ClimateBERT-NetZero)
license: Apache-2.0, as third parties report it
kind: multiclass
labels: [none, net-zero, reduction]
dataset: climatebert/netzero_reduction_data
as_published: true
local: netzero_reduction_data
local_note: A local copy whose text and rows may differ from the Hub dataset, and with them all three splits.
label: target
stratify_on: name  # the published column holds names, and the paper's split was drawn from those
authors_scored: last-rows
