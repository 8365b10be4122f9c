tokens: {max_length: 256, max_tokens: 1200000, heldout_share: 0.02, max_heldout_tokens: 20000}
batch_size: 32
learning_rate: 6.0e-4
mask_rate: 0.25
cx: {epochs: 1}
lrd: {epochs: 1}
