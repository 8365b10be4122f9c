# As the paper's authors ran it: TIES that keeps 70%. At 0.5 their recipe is ours.
merge_method: ties
base_model: base
parameters:
  density: 0.7
  normalize: true
dtype: float32
sources:
  phase: lrd
  weights: 1
