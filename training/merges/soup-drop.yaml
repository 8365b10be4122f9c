# One soup for each corpus, without that corpus: soup-drop-<corpus>.
merge_method: linear
parameters:
  normalize: true
dtype: float32
sources:
  phase: lrd
  weights: 1
  leave_one_out: true
