# The mean of the single-corpus LRD checkpoints.
merge_method: linear
parameters:
  normalize: true
dtype: float32
sources:
  phase: lrd
  weights: 1
