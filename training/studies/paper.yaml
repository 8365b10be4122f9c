# The Climate-ModernBERT study at full size, for GPUs or a cluster.
# Corpus A is licensed and was never released: put your own documents in <--data>/corpus/academic.
name: climate-modernbert

# ModernBERT-base before its decay phase, converted from the Composer file.
# Any masked language model's Hub id or folder can stand here instead.
base:
  composer:
    repo: answerdotai/ModernBERT-base-training-checkpoints
    file: context-extension/ep0-ba52988-rank0.pt
    like: answerdotai/ModernBERT-base
baselines: [climatebert/distilroberta-base-climate-f, answerdotai/ModernBERT-base]   # scored, not trained

# Any number of corpora. Each non-empty subset is pretrained on, unless `mixtures` lists some.
corpora:
  a:
    kind: academic
    description: Journal articles, preprints, assessment reports and news on climate
    sources: [corpus/academic]     # files or folders, from --data
    keywords: climate              # a bundled list, or your own file; here it filters only tables
  s:
    kind: synthetic
    description: Articles in three styles, written by Qwen3.5-122B-A10B from excerpts of corpus a
    seeds_from: a
    server:
      # Four-bit weights, to fit four A100s. In bf16, without -GPTQ-Int4, it needs four H200s.
      model: Qwen/Qwen3.5-122B-A10B-GPTQ-Int4
      arguments: [--tensor-parallel-size, "4", --max-model-len, "4096", --max-num-seqs, "64", --language-model-only]
  f:
    kind: web
    description: FineWeb-Edu pages that pass a filter of climate keywords
    dataset: HuggingFaceFW/fineweb-edu
    keywords: climate-authors      # with the next line, the rule of the authors' script
    keyword_rule: weighted
    max_documents: 2590000
expected_tokens: {a: 1.28e+9, f: 5.0e+9}   # as the paper reports them; only `plan` and the disk check use them
expected_gb:          # rough sizes of the downloads, for `plan` and the checks of disk and GPU memory
  answerdotai/ModernBERT-base-training-checkpoints: 1.8
  answerdotai/ModernBERT-base: 0.6
  climatebert/distilroberta-base-climate-f: 0.33
  Qwen/Qwen3.5-122B-A10B-GPTQ-Int4: 75
  Qwen/Qwen3.5-122B-A10B: 244
  HuggingFaceFW/fineweb-edu: 80   # the part that is streamed; none of it is stored
  retrieval: 0.08

# Tasks are bundled names or YAML files. This list is its own: adding a task must not redo training.
decontaminate_against:
  [retrieval, commitments, detection, specificity, sentiment, netzero, tcfd, wfb, wximpact, environmental_claims]

pretrain: paper       # a bundled recipe, or a file
merges: [soup, ta-0.5, ta-1.0, ties-0.5, ties-0.7, dare-0.5, dare-0.7]
extras: [norm, soup-cx, ta-0.5-cx, norm-cx, soup-drop]    # made under --extras

evaluate:
  protocol: paper     # fast, paper, probe, or a file
  tasks: [retrieval, commitments, detection, specificity, sentiment, netzero, tcfd, wfb, wximpact]
  seeds: 3
  seeds_for: {a-cx: 10, a-s-cx: 10, a-lrd: 10, a-s-lrd: 10}

questions:            # only these get a verdict; write them before you see a score
  - {ask: "Does pretraining on academic text help?", model: a-lrd}
  - {ask: "Does synthetic text add to it?", model: a-s-lrd, against: a-lrd}
  - {ask: "Does the decay add anything?", model: a-lrd, against: a-cx}
  - {ask: "Does the soup beat the base?", model: soup}
  - {ask: "Does the soup beat joint training?", model: soup, against: a-s-f-lrd}

heads:                # one classifier for `predict`, released beside its model
  soup: [disclosure/detection, disclosure/sentiment, disclosure/specificity, disclosure/commitments, netzero, disclosure/tcfd]

release:              # for the cards and the leaderboard; changing it redoes no training
  title: Climate-ModernBERT
  description: ModernBERT-base with continued pretraining on English climate text.
  license: apache-2.0
  tags: [climate]
  recommended: soup
  example: The company will cut its carbon [MASK] by 2030.
  limits:
    - It was trained on English text only.
    - The benchmarks are short passages, so they say little about long documents.

compute:
  trackers: []        # tensorboard, wandb

slurm:                # for --executor slurm; a job that reaches its time limit saves and requeues
  default: {hours: 4, cpus: 8, memory_gb: 32}     # add your partition and account here
  curate: {hours: 48, cpus: 32, memory_gb: 64}
  synthesize: {hours: 8, gpus: 4, gpu_memory_gb: 40, memory_gb: 256}
  tokenize: {hours: 12, cpus: 16}
  pretrain: {hours: 24, gpus: 4, cpus: 16, memory_gb: 64}
  evaluate: {hours: 12, gpus: 1}
  heads: {gpus: 1}
