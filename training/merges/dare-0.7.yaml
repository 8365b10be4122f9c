# DARE-TIES that drops a random 70% of each task vector. mergekit's density is the share kept.
merge_method: dare_ties
base_model: base
parameters:
  density: 0.3
  normalize: false
dtype: float32
seed: 17
sources:
  phase: lrd
  weights: mean
