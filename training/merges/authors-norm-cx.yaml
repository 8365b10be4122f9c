# The fixed weights that the paper's authors give for their Norm merge.
merge_method: linear
parameters:
  normalize: true
dtype: float32
sources:
  phase: cx
  weights: {a: 2.7, s: 2.7, f: 1.0}
