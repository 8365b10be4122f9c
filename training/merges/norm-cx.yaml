# Each single-corpus CX checkpoint weighed by the inverse length of its task vector.
merge_method: linear
parameters:
  normalize: true
dtype: float32
sources:
  phase: cx
  weights: inverse-norm
