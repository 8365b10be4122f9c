# Pairs that a retriever chose: one in six is relevant, so a small sample holds enough positives.
extends: retrieval
local: climretrieve/retrieved_pairs.csv
