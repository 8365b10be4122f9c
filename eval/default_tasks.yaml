# What `evaluate` and `audit` take when no --task is given: the paper's nine, in the order of its tables.
tasks: [retrieval, commitments, detection, specificity, sentiment, netzero, tcfd, wfb, wximpact]
