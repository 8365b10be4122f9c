# A few steps at real model size, for a CPU. Keys left out have the values of the `paper` recipe.
# The released ModernBERT has been decayed already, so the rate is low and is warmed up.
tokens: {max_length: 96, max_tokens: 3000, heldout_share: 0.1, max_heldout_tokens: 2000}
batch_size: 12
learning_rate: 2.0e-5
cx: {epochs: 1, warmup_share: 0.25}
lrd: {epochs: 1}
save_every_minutes: 5
