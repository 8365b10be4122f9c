# TIES that drops the smallest 70% of each task vector. mergekit's density is the share kept.
merge_method: ties
base_model: base
parameters:
  density: 0.3
  normalize: true
dtype: float32
sources:
  phase: lrd
  weights: 1
