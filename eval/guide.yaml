# What the leaderboard tells its visitors. A page carries only the entries that its boards need.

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
  majority: A baseline that reads nothing, and gives every text the commonest training label.
  tfidf: A baseline with no encoder, a logistic regression on weighted counts of words and word pairs.
  paper: The protocol that fine-tunes all of a model on each task, for up to ten epochs, with several seeds.
  fast: A protocol that fine-tunes briefly on each task, by default with one seed.
  probe: A protocol that fits a linear classifier on a frozen encoder. It is quick, and says little about fine-tuning.
  quick: The probe on a few hundred rows.

# Encoders from outside any study, by Hub id. Licences are those of their cards.
encoders:
  answerdotai/ModernBERT-base:
    reported_as: modernbert-base
    description: A general encoder of English and code with 22 layers, which reads up to 8,192 tokens.
    license: apache-2.0
    parameters: 149655232
  climatebert/distilroberta-base-climate-f:
    reported_as: climatebert
    description: ClimateBERT, which is distilroberta-base trained further on text about the climate.
  distilbert/distilroberta-base:
    description: A general encoder of English with 6 layers, distilled from RoBERTa.
    license: apache-2.0
    parameters: 82170201
  google/bert_uncased_L-2_H-128_A-2:
    description: BERT-Tiny, a general encoder of English with 2 narrow layers.
    license: apache-2.0
  sentence-transformers/all-MiniLM-L6-v2:
    description: A small encoder of English with 6 layers, trained to embed sentences.
    license: apache-2.0
  sentence-transformers/paraphrase-MiniLM-L3-v2:
    description: A small encoder of English with 3 layers, trained to embed sentences.
    license: apache-2.0

# Test rows that nearly repeat a training row, as `hub-release audit` counts them, by the start of the data's hash.
near_duplicates:
  "f57a5fccfecc": 22   # cards
  "1099d9ae8586": 2    # climate_eng
  "aa91e42dabd5": 0    # climate_fever
  "d710bdd65f1b": 2    # climate_stance
  "483e4e66dcbf": 0    # climatext
  "a707c39f7f77": 8    # commitments
  "3a0893ed7385": 9    # detection
  "6d7bc43acf1e": 0    # environmental_claims
  "2af80e136475": 5    # netzero
  "f6036853d85c": 0    # retrieval
  "69eaa471bf5d": 8    # sentiment
  "b981c4c354ab": 8    # specificity
  "0510f0a74e55": 9    # tcfd
  "89c21af4ea47": 0    # wfb
  "7cc5ea317c15": 0    # wximpact
