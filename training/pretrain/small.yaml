# Each corpus gives as many tokens. Keys left out have the values of `paper`.
# The batch, the rate and the share of masks had the lowest held-out loss in short runs: see benchmarks/README.md.
tokens: {max_length: 256, max_tokens: 1100000, heldout_share: 0.02, max_heldout_tokens: 20000}
batch_size: 16
learning_rate: 6.0e-4
mask_rate: 0.25
cx: {epochs: 2, warmup_share: 0.02}
lrd: {epochs: 1}
save_every_minutes: 1
