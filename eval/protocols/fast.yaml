# Fine-tuning for about a quarter of the cost of one seed of `paper`. It is this project's, not the paper's.
extends: paper
max_length: 256
epochs: 3
batch_size: 16
learning_rate: 8.0e-5
reference_width: 768        # the rate is for a model this wide, and inversely proportional to the width
head_learning_rate: 1.0e-3
warmup_share: 0.1
class_weight_power: 0.5     # 0 weighs rows equally, and 1 classes
freeze_embeddings: true
frozen_layer_share: 0.34    # the lowest third
default_seeds: 1
