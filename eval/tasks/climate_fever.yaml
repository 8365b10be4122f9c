name: climate_fever
title: Climate-FEVER
description: Whether a sentence of evidence supports a claim about the climate, refutes it, or does neither.
citation: Diggelmann et al., 2020; splits by Calamai, Balalau and Suchanek, 2025
license: not confirmed
kind: multiclass
labels: [SUPPORTS, REFUTES, NOT_ENOUGH_INFO]
text: claim
pair: text
group: claim_id
as_published: true
local: climate_fever
downloads:
  train:
    url: https://raw.githubusercontent.com/tcalamai/acl_climateNLPtoolbox/9f541fc90ae85c95aeb5862a47456c69c7f2729e/experiments/data/green_nlp_tasks/climateFEVER_evidence/train.pkl
    sha256: 23ff6041a876555c276152bad0eaba44e55247c8a8e7424e5e6fef69e5cd4172
    format: parquet
  validation:
    url: https://raw.githubusercontent.com/tcalamai/acl_climateNLPtoolbox/9f541fc90ae85c95aeb5862a47456c69c7f2729e/experiments/data/green_nlp_tasks/climateFEVER_evidence/dev.pkl
    sha256: 1930a5be4c364978e5445af35a8b909f3d6c958f865eb67a5b4b5acae35b91ee
    format: parquet
  test:
    url: https://raw.githubusercontent.com/tcalamai/acl_climateNLPtoolbox/9f541fc90ae85c95aeb5862a47456c69c7f2729e/experiments/data/green_nlp_tasks/climateFEVER_evidence/test.pkl
    sha256: 151c91d5923c928a251c5f8b4b391446825c02d57ba20733a6584f6a4b3701c1
    format: parquet
