# The paper's whole design at a size for a laptop: 21 checkpoints of a BERT with 4M parameters.
# It needs only a network. For a larger base: hub-release init small DIR --base MODEL
name: small

base: google/bert_uncased_L-2_H-128_A-2
expected_gb: {google/bert_uncased_L-2_H-128_A-2: 0.018}   # for `plan`, until the base is downloaded

# Tasks are bundled names or YAML files. This list is its own: adding a task must not redo training.
decontaminate_against:
  - climate/detection
  - climate/sentiment
  - climate/specificity
  - climate/commitments
  - climate/tcfd
  - climate/netzero
  - climate/wfb
  - climate/pledges
  - climate/aid
  - climate/laws
  - climate/climate_eng
  - climate/climate_stance
  - climate/contrarian

pretrain: small       # a bundled recipe, or a file; it takes as many tokens from each corpus
replicates: [[d]]     # pretrained again under another seed, to show the noise that no interval covers
merges: [soup, ta-0.5, ta-1.0, ties-0.5, ties-0.7, dare-0.5, dare-0.7]
extras: [soup-drop]   # made under --extras

evaluate:
  protocol: fast
  tasks:
    - climate/detection
    - climate/sentiment
    - climate/specificity
    - climate/commitments
    - climate/tcfd
    - climate/netzero
    - climate/wfb
    - climate/pledges
    - climate/aid
    - climate/laws
    - climate/climate_eng
    - climate/climate_stance
    - climate/contrarian
  seeds: 1
  seeds_for: {base: 3, a-s-d-lrd: 3, a-s-d-cx: 3, a-lrd: 3, d-lrd: 3, soup: 3}

# Only these get a verdict. They were written before the study was scored on these tasks, but an earlier
# trial with d-lrd and a-lrd suggested the split by kind of text.
questions:
  - ask: Does adaptation help?
    model: a-s-d-lrd
    reported: In the paper, joint training on its three corpora gains 1.1 points.
  - {ask: "Does it help on company reports?", model: a-s-d-lrd, tasks: company}
  - {ask: "Does it help on policy texts?", model: a-s-d-lrd, tasks: policy}
  - {ask: "Does it help on public debate?", model: a-s-d-lrd, tasks: debate}
  - ask: Is academic text a better source than companies' disclosures?
    model: a-lrd
    against: d-lrd
    reported: In the paper, academic text is the best of its sources, which include no disclosures.
  - ask: Does the soup, the mean of the single-corpus models, beat the base?
    model: soup
    reported: In the paper, the soup gains 2.8 points.
  - ask: Does the soup beat joint training?
    model: soup
    against: a-s-d-lrd
    reported: In the paper, the soup is 1.7 points ahead.
  - ask: Does the final decay of the learning rate add anything?
    model: a-s-d-lrd
    against: a-s-d-cx
    reported: In the paper, the decay adds 0.6 points to joint training.

heads:                # one classifier, for `predict`
  d-lrd: [disclosure/detection, disclosure/sentiment, disclosure/specificity, disclosure/commitments, disclosure/tcfd]

release:              # for the cards and the leaderboard; changing it redoes no training
  title: A small climate study
  description: The design of the Climate-ModernBERT study, on three small public corpora.
  tags: [climate]
  recommended: soup
  example: The company will cut its carbon [MASK] by 2030.
  limits:
    - Several tasks' rows are licensed for non-commercial use, and the terms of CDP's answers were not checked.

expected_tokens: {a: 1.3e+6, s: 2.4e+6, d: 2.1e+6}   # for `plan`, until a corpus is built

# Each non-empty subset of the corpora is pretrained on. `sources` are pinned downloads, or files and folders.
corpora:
  a:
    kind: academic
    description: The 17 chapters of the IPCC's sixth report on mitigation
    sources:
      - url: https://raw.githubusercontent.com/semanticClimate/ipcc/2e39bf5303efa821b00cc201d5bfa627c52f60f6/cleaned_content/wg3/Chapter01/html_with_ids.html
        sha256: 6907e1a526a9ad2165413d2abc698a348ae85683adcde19a9f0993a121d71a85
        size: 656925
      - url: https://raw.githubusercontent.com/semanticClimate/ipcc/2e39bf5303efa821b00cc201d5bfa627c52f60f6/cleaned_content/wg3/Chapter02/html_with_ids.html
        sha256: 694cc59d90e644c7131658faf32688fac1fae84691a7b57a76076aa604c44553
        size: 888698
      - url: https://raw.githubusercontent.com/semanticClimate/ipcc/2e39bf5303efa821b00cc201d5bfa627c52f60f6/cleaned_content/wg3/Chapter03/html_with_ids.html
        sha256: 3ac5dd0de6a18d333d6da4c9d12360065dabf1e2df2e3c4b744c23d219d2b16e
        size: 1309513
      - url: https://raw.githubusercontent.com/semanticClimate/ipcc/2e39bf5303efa821b00cc201d5bfa627c52f60f6/cleaned_content/wg3/Chapter04/html_with_ids.html
        sha256: 4cb847310af1d2163e7bab30a61ecb42e11d74f9db94bca72a3d22b342e79c87
        size: 1129115
      - url: https://raw.githubusercontent.com/semanticClimate/ipcc/2e39bf5303efa821b00cc201d5bfa627c52f60f6/cleaned_content/wg3/Chapter05/html_with_ids.html
        sha256: b1815717f7816ba317922fc0dadbf159cd2f01360994052fc5a73eb2090d8e6d
        size: 1270512
      - url: https://raw.githubusercontent.com/semanticClimate/ipcc/2e39bf5303efa821b00cc201d5bfa627c52f60f6/cleaned_content/wg3/Chapter06/html_with_ids.html
        sha256: bebfab5dacf82b6226c9ca7d36722df956e44954c624d6ceb045ea530ad230f2
        size: 1450459
      - url: https://raw.githubusercontent.com/semanticClimate/ipcc/2e39bf5303efa821b00cc201d5bfa627c52f60f6/cleaned_content/wg3/Chapter07/html_with_ids.html
        sha256: 9b926dab25baa19bc5f342ad98f04a2a4127a4122bf60d3e1fe264ef75901a49
        size: 1258232
      - url: https://raw.githubusercontent.com/semanticClimate/ipcc/2e39bf5303efa821b00cc201d5bfa627c52f60f6/cleaned_content/wg3/Chapter08/html_with_ids.html
        sha256: dceabc544d3fa03b2873efae01ef0b31d5bac6f73717421b042169a09907a713
        size: 915358
      - url: https://raw.githubusercontent.com/semanticClimate/ipcc/2e39bf5303efa821b00cc201d5bfa627c52f60f6/cleaned_content/wg3/Chapter09/html_with_ids.html
        sha256: 75eceaebb97b790b26379150c24a434e69c7306649c1c1d0d29f5fd93db03227
        size: 991964
      - url: https://raw.githubusercontent.com/semanticClimate/ipcc/2e39bf5303efa821b00cc201d5bfa627c52f60f6/cleaned_content/wg3/Chapter10/html_with_ids.html
        sha256: 7b69a2dd03f0348d12a66ba8fa089d0fd344606a6b81c8538b428bad67bc0562
        size: 1141474
      - url: https://raw.githubusercontent.com/semanticClimate/ipcc/2e39bf5303efa821b00cc201d5bfa627c52f60f6/cleaned_content/wg3/Chapter11/html_with_ids.html
        sha256: b652de889b28746a3251e45a67dfb922e1b06f3ec1425d9fd800e0a7895b0446
        size: 938146
      - url: https://raw.githubusercontent.com/semanticClimate/ipcc/2e39bf5303efa821b00cc201d5bfa627c52f60f6/cleaned_content/wg3/Chapter12/html_with_ids.html
        sha256: 767687c03bd040f73e0eadf11937d827a1785d52361a3fdf10f16c289681378e
        size: 1360305
      - url: https://raw.githubusercontent.com/semanticClimate/ipcc/2e39bf5303efa821b00cc201d5bfa627c52f60f6/cleaned_content/wg3/Chapter13/html_with_ids.html
        sha256: 20b32b519d0529d631873c19f9d8312d4f3225edcbb45d526eeb8349046a6dba
        size: 1123531
      - url: https://raw.githubusercontent.com/semanticClimate/ipcc/2e39bf5303efa821b00cc201d5bfa627c52f60f6/cleaned_content/wg3/Chapter14/html_with_ids.html
        sha256: 9bcfb9b09e0ebc85528dd1f03c8516186496c3c9002e8150f9297a5ec21a73b0
        size: 1019921
      - url: https://raw.githubusercontent.com/semanticClimate/ipcc/2e39bf5303efa821b00cc201d5bfa627c52f60f6/cleaned_content/wg3/Chapter15/html_with_ids.html
        sha256: ee1ac270dc1cc6dd7a6da4a009717c9c643bae159b940b3a17fce327da0de289
        size: 1144305
      - url: https://raw.githubusercontent.com/semanticClimate/ipcc/2e39bf5303efa821b00cc201d5bfa627c52f60f6/cleaned_content/wg3/Chapter16/html_with_ids.html
        sha256: f358cd7bc068510ecfd18a32be637913160c6e9bab300343764b88beee0ab530
        size: 908959
      - url: https://raw.githubusercontent.com/semanticClimate/ipcc/2e39bf5303efa821b00cc201d5bfa627c52f60f6/cleaned_content/wg3/Chapter17/html_with_ids.html
        sha256: 9214a98bfd012a4fbc008fe9c8d1a9ec1316e3beba1dae27c6e8061fb5a3ae68
        size: 653138
  s:
    kind: synthetic
    description: A language model's answers about 1,015 sustainability reports, from ChatReport (Ni et al., 2023)
    text_rows: [ANSWER, ANALYSIS]
    sources:
      - url: https://raw.githubusercontent.com/EdisonNi-hku/chatreport/7878d3a4ec1e25453862c352a7e544af941dd32a/generated_data/analysis_reports.zip
        sha256: 763e3c3cbcff5496f4f290ec506705da2bd0c134061301d27847608d9e55349f
        size: 3928880
  d:
    kind: corporate
    description: Companies' answers to the CDP questionnaire, from ClimaQA (Spokoyny et al., 2023)
    sources:
      - url: https://raw.githubusercontent.com/tcalamai/acl_climateNLPtoolbox/9f541fc90ae85c95aeb5862a47456c69c7f2729e/experiments/data/green_nlp_tasks/climaQA/train.pkl
        sha256: a17d7a36a17eebd80344e7bd76e63d332658b095c9f5660e737d6e02699710dd
        size: 3732415
        format: parquet
      - url: https://raw.githubusercontent.com/tcalamai/acl_climateNLPtoolbox/9f541fc90ae85c95aeb5862a47456c69c7f2729e/experiments/data/green_nlp_tasks/climaQA/dev.pkl
        sha256: 9f26911dcdc512e636da717f0f2959f1518193d540457138d65b0be66915f265
        size: 3081945
        format: parquet
      - url: https://raw.githubusercontent.com/tcalamai/acl_climateNLPtoolbox/9f541fc90ae85c95aeb5862a47456c69c7f2729e/experiments/data/green_nlp_tasks/climaQA/test.pkl
        sha256: 1fc3d98ab8fc0f03e8d9322f855b1068d14b32daf17e63d26ac3c52ceccf7d97
        size: 3304844
        format: parquet
