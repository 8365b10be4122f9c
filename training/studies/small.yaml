# The paper's design at a size for a laptop: distilroberta-base adapted to each of three corpora, and merged.
# Run it with --data DIR, where DIR holds corpus/{academic,synthetic,web}/ and benchmarks/.
name: small

base: distilbert/distilroberta-base

corpora:
  a:
    kind: academic
    description: Articles, assessment reports and news
    sources: [corpus/academic]
    keywords: climate
  s:
    kind: synthetic
    description: Text written by a language model
    sources: [corpus/synthetic]
  f:
    kind: web
    description: Web pages that hold a climate keyword
    sources: [corpus/web]
    keywords: climate

mixtures: [[a], [s], [f]]
decontaminate_against: [commitments, detection, specificity, sentiment, tcfd]
pretrain: small
merges: [soup, search]

evaluate:
  protocol: fast
  tasks: [sentiment]

release:
  title: A small climate study
  description: distilroberta-base, adapted to a few climate documents on a CPU.
  tags: [climate]
  example: The company will cut its carbon [MASK] by 2030.
