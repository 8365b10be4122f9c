name: wximpact
title: WXImpactBench
description: Which kinds of harm from severe weather a historical newspaper article reports.
citation: Yu et al., 2025
license: Apache-2.0 for the repository; the articles are from a proprietary archive
kind: multilabel
labels: [infrastructural, political, financial, ecological, agricultural, human-health]
dataset: Michaelyya/wximpactbench-1386
as_published: true
local: wximpactbench
local_note: A local copy. Unless it has all 1,386 rows in their published splits, scores cannot be compared with the paper's.
label:
  - infrastructural_impact
  - political_impact
  - financial_impact
  - ecological_impact
  - agricultural_impact
  - human_health_impact
drop_unlabelled: true
group: id      # the article; its chunks share it
held_out: 0.3  # 70/15/15, for a copy that has no splits
