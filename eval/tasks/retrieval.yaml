name: retrieval
title: ClimRetrieve
description: Whether a paragraph of a sustainability report helps to answer an analyst's question.
citation: Schimanski et al., 2024
license: none stated
kind: retrieval
labels: [not-relevant, relevant]
# The address is pinned to a commit. Each result records the hash of what was read, as its revision.
url: https://raw.githubusercontent.com/tobischimanski/ClimRetrieve/8d3c35e8ff64949a4b9b33defe2d8c59a3793fc9/Report-Level%20Dataset/ClimRetrieve_ReportLevel_V1.csv
as_published: true
local: climretrieve/report_level.csv
local_note: A local copy. Unless it is the whole of ClimRetrieve_ReportLevel_V1.csv, scores cannot be compared with the paper's.
# Never make `relevant_text` or a similarity column an input: the label is derived from them.
text: question
pair: paragraph
label: relevance
positive_from: 1
drop_unlabelled: true
group: paragraph  # each one is paired with every question about its report
split_by: row     # as in the paper; --splits strict keeps a paragraph on one side
authors_scored: unstratified
