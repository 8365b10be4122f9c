# Scores that Calamai, Balalau and Suchanek report in "Benchmarking the Benchmarks: Reproducing Climate-Related
# NLP Tasks" (Findings of ACL 2025), from performances.csv in their repository, which is under CC BY 4.0.
# They are macro-F1 in percent, rounded here to two decimals. None of them was measured by hub-release.
source: Calamai, Balalau and Suchanek (2025)
url: https://github.com/tcalamai/acl_climateNLPtoolbox
suite: climate
caution: >-
  These are the authors' own rows and splits, and none is of policy text, so the scores cannot be set against the measured ones.

# Every data set of theirs from which the suite draws a task, by their names.
text_kinds:
  company:
    - climate_detection
    - climate_sentiment
    - climate_specificity
    - climate_commitments_actions
    - climate_tcfd_recommendations
    - netzero_reduction
    - esgbert_category_water
    - esgbert_category_forest
    - esgbert_category_biodiversity
  debate:
    - climateEng
    - climateStance
    - contrarian_claims

# Their trained models stand beside the prompted ones, since they were scored on the same data sets.
prompted: [gpt-4o-mini, Llama-70B, Llama-8B]
scores:
  gpt-4o-mini:
    climate_detection: 93.20
    climate_sentiment: 77.31
    climate_specificity: 71.56
    climate_commitments_actions: 67.18
    climate_tcfd_recommendations: 47.54
    netzero_reduction: 97.35
    esgbert_category_water: 93.83
    esgbert_category_forest: 91.63
    esgbert_category_biodiversity: 91.83
    climateEng: 65.76
    climateStance: 56.37
    contrarian_claims: 59.81
  Llama-70B:
    climate_detection: 93.37
    climate_sentiment: 70.46
    climate_specificity: 68.05
    climate_commitments_actions: 50.73
    climate_tcfd_recommendations: 50.15
    netzero_reduction: 95.61
    esgbert_category_water: 93.48
    esgbert_category_forest: 86.24
    esgbert_category_biodiversity: 82.26
    climateEng: 61.11
    climateStance: 57.98
    contrarian_claims: 56.26
  Llama-8B:
    climate_detection: 88.31
    climate_sentiment: 71.42
    climate_specificity: 76.48
    climate_commitments_actions: 64.62
    climate_tcfd_recommendations: 43.20
    netzero_reduction: 93.66
    esgbert_category_water: 89.37
    esgbert_category_forest: 87.42
    esgbert_category_biodiversity: 88.79
    climateEng: 53.90
    climateStance: 48.51
    contrarian_claims: 41.12
  distilRoBERTa:
    climate_detection: 94.02
    climate_sentiment: 77.70
    climate_specificity: 77.54
    climate_commitments_actions: 81.88
    climate_tcfd_recommendations: 68.48
    netzero_reduction: 97.70
    esgbert_category_water: 93.92
    esgbert_category_forest: 96.97
    esgbert_category_biodiversity: 89.03
    climateEng: 67.31
    climateStance: 56.11
    contrarian_claims: 71.23
  tfidf + LogReg:
    climate_detection: 79.34
    climate_sentiment: 69.03
    climate_specificity: 72.38
    climate_commitments_actions: 72.75
    climate_tcfd_recommendations: 56.45
    netzero_reduction: 94.85
    esgbert_category_water: 84.60
    esgbert_category_forest: 92.85
    esgbert_category_biodiversity: 91.26
    climateEng: 58.44
    climateStance: 49.61
    contrarian_claims: 62.73
