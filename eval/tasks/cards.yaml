name: cards
title: Contrarian claims
description: Which kind of contrarian claim a paragraph makes; 0_0 is none.
citation: Coan et al., 2021; splits by Calamai, Balalau and Suchanek, 2025
license: not confirmed
kind: multiclass
labels: ["0_0", "1_1", "1_2", "1_3", "1_4", "1_6", "1_7", "2_1", "2_3", "3_1", "3_2", "3_3", "4_1", "4_2", "4_4", "4_5", "5_1", "5_2"]
as_published: true
local: cards
downloads:
  train:
    url: https://raw.githubusercontent.com/tcalamai/acl_climateNLPtoolbox/9f541fc90ae85c95aeb5862a47456c69c7f2729e/experiments/data/green_nlp_tasks/contrarian_claims/train.pkl
    sha256: 5a96eaf7c643ee7df4fa22176da1906c17f4209d53f5ab83dd610beb6a33c778
    format: parquet
  validation:
    url: https://raw.githubusercontent.com/tcalamai/acl_climateNLPtoolbox/9f541fc90ae85c95aeb5862a47456c69c7f2729e/experiments/data/green_nlp_tasks/contrarian_claims/dev.pkl
    sha256: 215f37daed1f5dcc265e6240f0e9c234da461422a8aaf0d424232c90f499dee1
    format: parquet
  test:
    url: https://raw.githubusercontent.com/tcalamai/acl_climateNLPtoolbox/9f541fc90ae85c95aeb5862a47456c69c7f2729e/experiments/data/green_nlp_tasks/contrarian_claims/test.pkl
    sha256: 231e5beb72b507591cae5a4ac0a4484c36aa7880045335d169b4bf13f7fe172b
    format: parquet
