# A few dozen steps for a tiny model. Keys left out have the values of the `paper` recipe.
tokens: {max_length: 128, heldout_share: 0.1}
batch_size: 8
learning_rate: 2.0e-3
cx: {epochs: 2, warmup_share: 0.1, save_every_steps: 10}
lrd: {epochs: 1, save_every_steps: 10}
