# Adapts a base whose learning rate has been decayed, as that of nearly every released model has:
# the rate is low, and is warmed up again. Keys left out have the values of the `paper` recipe.
tokens: {max_length: 256, heldout_share: 0.05, max_heldout_tokens: 20000}
batch_size: 8
learning_rate: 5.0e-5
mask_rate: 0.15
cx: {epochs: 1, warmup_share: 0.15}
lrd: {epochs: 1}
save_every_minutes: 5
