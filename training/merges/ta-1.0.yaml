# Task arithmetic: the base plus 1.0 times the sum of the LRD task vectors.
merge_method: task_arithmetic
base_model: base
parameters:
  lambda: 1.0
  normalize: false
dtype: float32
sources:
  phase: lrd
  weights: 1
