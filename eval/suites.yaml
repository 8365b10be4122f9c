# For `evaluate --suite`. A model that has a score on every task of a suite has that suite's average.
paper: [retrieval, commitments, detection, specificity, sentiment, netzero, tcfd, wfb, wximpact]   # the default
extended: [sentiment, environmental_claims, climate_fever, climate_stance, climate_eng, climatext, cards]
disclosure: [detection, sentiment, specificity, commitments, tcfd]   # its own versions, in tasks/disclosure/
