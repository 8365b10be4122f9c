# A dress rehearsal on one machine: the real ModernBERT-base through every step, on small samples.
# Run it with --data DIR, where DIR holds corpus/{academic,synthetic,web}/ and benchmarks/.
name: pilot

base: answerdotai/ModernBERT-base     # a Hub id or folder of any masked language model

# Any number of corpora. Each non-empty subset is pretrained on, unless `mixtures` lists some.
corpora:
  a:
    kind: academic
    description: Articles, assessment reports and news
    sources: [corpus/academic]     # files or folders, from --data
    keywords: climate              # a bundled list, or your own file; here it filters only tables
  s:
    kind: synthetic
    description: Text written by a language model
    sources: [corpus/synthetic]
  f:
    kind: web
    description: Web pages that hold a climate keyword
    sources: [corpus/web]
    keywords: climate

# Tasks are bundled names or YAML files. This list is its own: adding a task must not redo training.
decontaminate_against:
  [pilot/retrieval.yaml, commitments, detection, specificity, sentiment, netzero, tcfd, wfb, wximpact]

pretrain: pilot       # a bundled recipe, or a file; it caps the tokens of each corpus
merges: [soup, ta-0.5, ta-1.0, ties-0.5, ties-0.7, dare-0.5, dare-0.7]
extras: [norm, soup-cx, ta-0.5-cx, norm-cx, soup-drop]    # made under --extras

evaluate:
  protocol: pilot/protocol.yaml    # probe, paper, or a file; this one caps rows and length
  tasks: [pilot/retrieval.yaml, commitments, detection, specificity, sentiment, netzero, tcfd, wfb, wximpact]

release:              # for the cards and the leaderboard; changing it redoes no training
  title: Climate-ModernBERT pilot
  description: A rehearsal of the Climate-ModernBERT study at real model size, on a few thousand tokens.
  license: apache-2.0
  tags: [climate]
  example: The company will cut its carbon [MASK] by 2030.
  limits:
    - At this size, differences in score between the checkpoints are noise.
    - Scores come from a few dozen shortened rows a task, and do not compare with the paper's.
