# As the paper's authors ran it: the base plus 1.0 times the mean task vector.
merge_method: task_arithmetic
base_model: base
parameters:
  lambda: 1.0
  normalize: true
dtype: float32
sources:
  phase: lrd
  weights: 1
