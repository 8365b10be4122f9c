# A weighted mean whose weights are searched for, on the training text or the validation rows of some tasks.
merge_method: linear
parameters:
  normalize: true
dtype: float32
sources:
  phase: lrd
  weights: search
