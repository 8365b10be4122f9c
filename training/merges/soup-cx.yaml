# The mean of the single-corpus CX checkpoints.
merge_method: linear
parameters:
  normalize: true
dtype: float32
sources:
  phase: cx
  weights: 1
