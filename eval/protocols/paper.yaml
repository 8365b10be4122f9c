# Full fine-tuning, as in the Climate-ModernBERT paper.
# To change a setting, write a file with `extends: paper` and the keys that differ.
method: finetune
max_length: 512          # tokens; the longer half of a pair is cut first
max_train_rows: null     # a cap keeps each class's share, and makes scores incomparable with uncapped ones
max_test_rows: null

epochs: 10               # the one that is best on validation, by the task's metric, is scored
patience: null           # stop after this many epochs without a better one
batch_size: 64           # rows per optimiser step, however they are divided to fit in memory
learning_rate: 4.0e-5    # falls linearly to 0
warmup_share: 0.0
weight_decay: 0.01       # AdamW; none on norms and biases
max_gradient_norm: 1.0

seeds: [42, 123, 456, 789, 1024, 2025, 7, 31, 999, 1337]   # --seeds N takes the first N
default_seeds: 3
