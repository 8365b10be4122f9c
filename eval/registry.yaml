# The Climate-ModernBERT checkpoints that the paper's authors released, by this project's variant names.
# Source: docs/model-inventory.md in github.com/ClimateModernBERT/ClimateModernBERT.
# A checkpoint without `repo_id` was never released.
format: 1
title: Climate-ModernBERT
recommended: soup
parameters: 149655232  # counted in ModernBERT-base, whose architecture every checkpoint shares
models:
  base:
    description: stable-phase ModernBERT-base, where the study starts
    note: It exists only as a Composer training file. answerdotai/ModernBERT-base is the same model after its decay.
  a-cx: {repo_id: CMB-ClimateModernBERT/A_CX, description: academic}
  a-lrd: {repo_id: CMB-ClimateModernBERT/A_CX_LRD, description: "academic, decayed"}
  s-cx: {repo_id: CMB-ClimateModernBERT/S_CX, description: synthetic}
  s-lrd: {repo_id: CMB-ClimateModernBERT/S_CX_LRD, description: "synthetic, decayed"}
  f-cx: {repo_id: CMB-ClimateModernBERT/F_CX, description: web}
  f-lrd: {repo_id: CMB-ClimateModernBERT/F_CX_LRD, description: "web, decayed"}
  a-s-cx:
    repo_id: CMB-ClimateModernBERT/A_S_CX
    description: academic + synthetic
    note: The released checkpoint may not hold the weights that were scored.
  a-s-lrd: {repo_id: CMB-ClimateModernBERT/A_S_CX_LRD, description: "academic + synthetic, decayed"}
  a-f-cx: {repo_id: CMB-ClimateModernBERT/A_F_CX, description: academic + web}
  a-f-lrd: {repo_id: CMB-ClimateModernBERT/A_F_CX_LRD, description: "academic + web, decayed"}
  s-f-cx: {description: synthetic + web}
  s-f-lrd: {repo_id: CMB-ClimateModernBERT/S_F_CX_LRD, description: "synthetic + web, decayed"}
  a-s-f-cx: {description: all three corpora}
  a-s-f-lrd: {repo_id: CMB-ClimateModernBERT/A_S_F_CX_LRD, description: "all three corpora, decayed"}
  soup:
    repo_id: CMB-ClimateModernBERT/Merge_Soup_LRD
    description: mean of the three decayed models
    note: The released checkpoint may not hold the weights that were scored.
  ta-0.5:
    repo_id: CMB-ClimateModernBERT/Merge_TA_L05_LRD
    description: task arithmetic, λ = 0.5
    note: &mean-delta The authors' recipe scales the mean of the task vectors, where the paper's formula scales their sum.
  ta-1.0:
    repo_id: CMB-ClimateModernBERT/Merge_TA_L10_LRD
    description: task arithmetic, λ = 1.0
    note: *mean-delta
  ties-0.5: {repo_id: CMB-ClimateModernBERT/Merge_TIES_D05_LRD, description: "TIES, 0.5"}
  ties-0.7:
    repo_id: CMB-ClimateModernBERT/Merge_TIES_D07_LRD
    description: TIES, 0.7
    note: &kept-share The authors' recipe keeps 70% of each task vector, where the paper says that it drops 70%.
  dare-0.5: {repo_id: CMB-ClimateModernBERT/Merge_DARE_D05_LRD, description: "DARE, 0.5"}
  dare-0.7:
    repo_id: CMB-ClimateModernBERT/Merge_DARE_D07_LRD
    description: DARE, 0.7
    note: *kept-share
  norm: {repo_id: CMB-ClimateModernBERT/Merge_Norm_LRD, description: norm-balanced merge}
  soup-cx: {repo_id: CMB-ClimateModernBERT/Merge_Soup_CX, description: soup before the decay}
  ta-0.5-cx: {description: "task arithmetic, λ = 0.5, before the decay"}
  norm-cx: {repo_id: CMB-ClimateModernBERT/Merge_Norm_CX, description: norm-balanced merge before the decay}
  soup-drop-a: {repo_id: CMB-ClimateModernBERT/Merge_Soup_drop_A_LRD, description: soup without academic}
  soup-drop-s: {repo_id: CMB-ClimateModernBERT/Merge_Soup_drop_S_LRD, description: soup without synthetic}
  soup-drop-f: {repo_id: CMB-ClimateModernBERT/Merge_Soup_drop_F_LRD, description: soup without web}
