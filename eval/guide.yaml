# What the leaderboard tells its visitors. A page carries only the entries that its boards need.

# Above the page of `serve` without a folder.
heading:
  title: Climate-ModernBERT, rebuilt
  description: The paper's released checkpoints, encoders measured on climate text, and a small rerun of its study.

# Beside the released checkpoints. Their scores and the full cautions are in reported/paper.yaml.
checkpoints:
  references: [base, climatebert]
  summary: >-
    It is the mean of the weights of three models: a ModernBERT base, trained further on academic, on synthetic
    and on web text about the climate.
  caution: >-
    Three of the nine tasks were probably scored partly on training rows, the released soup may not hold the weights
    that were scored, and a small lead may be noise.
  links:
    repository: https://github.com/ClimateModernBERT/ClimateModernBERT
    checkpoints: https://huggingface.co/CMB-ClimateModernBERT

# Each is shown where a model's name has it as a part, or a board has that protocol.
terms:
  base: The encoder that a study starts from, before any further pretraining.
  cx: Context extension, the first phase of further pretraining, at a constant learning rate.
  lrd: Learning-rate decay, the second phase, which follows CX and lowers the rate towards zero.
  soup: A merge that takes the plain mean of its models' weights. One with "drop" in its name leaves a corpus out.
  ta: Task arithmetic, a merge that adds each model's change from the base, scaled by the number in its name.
  ties: A merge that trims each model's smallest changes, and averages those that agree in sign. The number sets how much is trimmed.
  dare: A merge that drops changes at random, and scales up the rest. The number sets how much is dropped.
  norm: A merge that weighs each model against the size of its change, so that none outweighs the others.
  search: A merge whose weights were searched for on the tasks' training text.
  replicate: The same model, pretrained again under another seed.
  paper: The protocol that fine-tunes all of a model on each task, for up to ten epochs, with several seeds.
  fast: A protocol that fine-tunes briefly, as hub-release train does.
  probe: A protocol that fits a linear classifier on a frozen encoder. It is quick, and says little about fine-tuning.
  quick: The probe on a few hundred rows.

# The baselines, and encoders from outside any study by Hub id. Licences are those of their cards.
models:
  majority:
    label: Majority
    description: A baseline that reads nothing. It gives every text the answer that scores best on the training rows.
  tfidf:
    label: TF-IDF
    description: A baseline with no encoder, a logistic regression on weighted counts of words and word pairs.
  answerdotai/ModernBERT-base:
    label: ModernBERT-base
    fills_masks: true
    reported_as: modernbert-base
    description: A general encoder of English and code with 22 layers, which reads up to 8,192 tokens.
    license: apache-2.0
  climatebert/distilroberta-base-climate-f:
    label: ClimateBERT
    reported_as: climatebert
    description: distilroberta-base, trained further on text about the climate.
  distilbert/distilbert-base-uncased:
    label: DistilBERT
    fills_masks: true
    description: A general encoder of English with 6 layers, distilled from BERT.
    license: apache-2.0
  distilbert/distilroberta-base:
    label: DistilRoBERTa
    fills_masks: true
    description: A general encoder of English with 6 layers, distilled from RoBERTa.
    license: apache-2.0
  FacebookAI/roberta-base:
    label: RoBERTa-base
    fills_masks: true
    description: A general encoder of English with 12 layers.
    license: mit
  google-bert/bert-base-uncased:
    label: BERT-base
    fills_masks: true
    description: A general encoder of English with 12 layers.
    license: apache-2.0
  google/bert_uncased_L-2_H-128_A-2:
    label: BERT-Tiny
    fills_masks: true
    description: A general encoder of English with 2 narrow layers.
    license: apache-2.0
  intfloat/e5-small-v2:
    label: E5-small
    description: A small encoder of English with 12 narrow layers, trained to embed queries and passages.
    license: mit
  sentence-transformers/all-MiniLM-L6-v2:
    label: MiniLM-L6
    description: A small encoder of English with 6 layers, trained to embed sentences.
    license: apache-2.0
