# As the paper's authors ran it: DARE-TIES that keeps 50%.
merge_method: dare_ties
base_model: base
parameters:
  density: 0.5
  normalize: false
dtype: float32
seed: 17
sources:
  phase: lrd
  weights: 0.33
