name: climatext
title: ClimaText
description: Whether a sentence is about the climate. Training rows are 5% positive, and test rows half.
citation: Varini et al., 2020; splits by Calamai, Balalau and Suchanek, 2025
license: not confirmed
kind: multiclass
labels: ["no", "yes"]
as_published: true
local: climatext
downloads:
  train:
    url: https://raw.githubusercontent.com/tcalamai/acl_climateNLPtoolbox/9f541fc90ae85c95aeb5862a47456c69c7f2729e/experiments/data/green_nlp_tasks/climatext_claim/train.pkl
    sha256: 536922bfe9c009b2432df4f8f215c7443b15f38fe0b8c492f710601d091e4498
    format: parquet
  validation:
    url: https://raw.githubusercontent.com/tcalamai/acl_climateNLPtoolbox/9f541fc90ae85c95aeb5862a47456c69c7f2729e/experiments/data/green_nlp_tasks/climatext_claim/dev.pkl
    sha256: 19ea29203a3c76739067ad3173d6cc96482d897451b0ce9bf4f940dd2491eb8c
    format: parquet
  test:
    url: https://raw.githubusercontent.com/tcalamai/acl_climateNLPtoolbox/9f541fc90ae85c95aeb5862a47456c69c7f2729e/experiments/data/green_nlp_tasks/climatext_claim/test.pkl
    sha256: 7670368d84fdccff35571135a5f3cbfba41daf70acd8fa14f5055c226451ecee
    format: parquet
