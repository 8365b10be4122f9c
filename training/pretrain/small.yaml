# The recipe `adapt`, with a budget of tokens for each corpus.
tokens: {max_length: 256, heldout_share: 0.05, max_heldout_tokens: 4000}
batch_size: 8
learning_rate: 5.0e-5
mask_rate: 0.15
cx: {tokens: 70000, warmup_share: 0.15}
lrd: {tokens: 30000}
save_every_minutes: 5
