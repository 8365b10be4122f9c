# Pairs that a retriever chose: one in six is relevant, so a small sample holds enough positives.
extends: retrieval
local: climretrieve/retrieved_pairs.csv
local_note: Pairs that a retriever chose, not the paper's table. Scores cannot be compared with the paper's.
