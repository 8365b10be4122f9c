name: climate_eng
title: Topic of tweets
description: What a tweet on the climate is about.
citation: Vaid et al., 2022; splits by Calamai, Balalau and Suchanek, 2025
license: not confirmed
kind: multiclass
labels: [general, politics, ocean/water, agriculture/forestry, disaster]
as_published: true
local: climate_eng
downloads:
  train:
    url: https://raw.githubusercontent.com/tcalamai/acl_climateNLPtoolbox/9f541fc90ae85c95aeb5862a47456c69c7f2729e/experiments/data/green_nlp_tasks/climateEng/train.pkl
    sha256: 98635d33cfce3bf19db76b8a19a59969312206d05fc0f74d1b5a5d601a18ded8
    format: parquet
  validation:
    url: https://raw.githubusercontent.com/tcalamai/acl_climateNLPtoolbox/9f541fc90ae85c95aeb5862a47456c69c7f2729e/experiments/data/green_nlp_tasks/climateEng/dev.pkl
    sha256: d40f77ac81eadfd5ea480618f9f7cf0edde772f93ed18391126b27ff10ef0abf
    format: parquet
  test:
    url: https://raw.githubusercontent.com/tcalamai/acl_climateNLPtoolbox/9f541fc90ae85c95aeb5862a47456c69c7f2729e/experiments/data/green_nlp_tasks/climateEng/test.pkl
    sha256: 615808fc8f6ee6a819837d36e3d34e9aed10498ba22322a94563178b191d38d1
    format: parquet
