# Task arithmetic: the base plus 0.5 times the sum of the CX task vectors.
merge_method: task_arithmetic
base_model: base
parameters:
  lambda: 0.5
  normalize: false
dtype: float32
sources:
  phase: cx
  weights: 1
