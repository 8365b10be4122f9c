# As the paper's authors ran it: the base plus 0.5 times the mean task vector.
merge_method: task_arithmetic
base_model: base
parameters:
  lambda: 0.5
  normalize: true
dtype: float32
sources:
  phase: lrd
  weights: 1
