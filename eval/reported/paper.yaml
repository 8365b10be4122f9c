# The scores that the paper prints, faults included. None of them was measured by hub-release.
format: 1
source: "Climate-ModernBERT: Revisiting Corpus Composition for Domain-Adaptive Continued Pretraining"

# Shown wherever these figures are.
cautions:
  - >-
    Retrieval, net zero and WFB may be too high. The authors' public scripts draw the training rows and
    the scored rows of these tasks in different ways, so that about 80% of the scored rows would also be
    training rows. It is likely, but not proven, that the paper's runs used these scripts. Scores measured
    by hub-release on the three tasks cannot be set against them, and will probably be lower on retrieval.
  - >-
    Three averages differ from the mean of their row: climatebert 72.1 (71.3), soup-cx 74.2 (74.6) and
    norm-cx 75.9 (75.6). They are shown as printed.
  - >-
    Two of the 21 checkpoints, s-f-cx and a-s-f-cx, were never released. The released a-s-cx and soup
    may not hold the weights that were scored.
  - >-
    The paper's ± is the population standard deviation over seeds, and for an average the mean of its
    tasks' deviations. That of hub-release is the sample's, which is larger on a task. For an average it is
    taken over the seeds' averages, which is usually much smaller.

# The paper's study. A run of this name, on these tasks, shows the figures below beside its own.
study:
  name: climate-modernbert
  demo: false
  base: null
  base_converted: true
  protocol: paper
  tasks: [retrieval, commitments, detection, specificity, sentiment, netzero, tcfd, wfb, wximpact]
  baselines: [climatebert, modernbert-base]
  heads: {}
  release:
    title: Climate-ModernBERT
    description: >-
      ModernBERT-base, trained further on academic (a), synthetic (s) and web (f) text about the climate,
      and scored on nine benchmarks.
    recommended: soup
    example: The company will cut its greenhouse gas [MASK] by half before 2030.
  corpora:
    a: {kind: academic}
    s: {kind: synthetic}
    f: {kind: web}
  variants:
    base: {kind: base}
    a-lrd: {kind: lrd, corpora: [a]}
    s-lrd: {kind: lrd, corpora: [s]}
    f-lrd: {kind: lrd, corpora: [f]}
    a-s-lrd: {kind: lrd, corpora: [a, s]}
    a-f-lrd: {kind: lrd, corpora: [a, f]}
    s-f-lrd: {kind: lrd, corpora: [s, f]}
    a-s-f-lrd: {kind: lrd, corpora: [a, s, f]}
    a-cx: {kind: cx, corpora: [a]}
    s-cx: {kind: cx, corpora: [s]}
    f-cx: {kind: cx, corpora: [f]}
    a-s-cx: {kind: cx, corpora: [a, s]}
    a-f-cx: {kind: cx, corpora: [a, f]}
    s-f-cx: {kind: cx, corpora: [s, f]}
    a-s-f-cx: {kind: cx, corpora: [a, s, f]}
    soup: {kind: merge, corpora: [a, s, f], parents: [a-lrd, s-lrd, f-lrd]}
    ta-0.5: {kind: merge, corpora: [a, s, f], parents: [a-lrd, s-lrd, f-lrd]}
    ta-1.0: {kind: merge, corpora: [a, s, f], parents: [a-lrd, s-lrd, f-lrd]}
    ties-0.5: {kind: merge, corpora: [a, s, f], parents: [a-lrd, s-lrd, f-lrd]}
    ties-0.7: {kind: merge, corpora: [a, s, f], parents: [a-lrd, s-lrd, f-lrd]}
    dare-0.5: {kind: merge, corpora: [a, s, f], parents: [a-lrd, s-lrd, f-lrd]}
    dare-0.7: {kind: merge, corpora: [a, s, f], parents: [a-lrd, s-lrd, f-lrd]}
    norm: {kind: merge, corpora: [a, s, f], parents: [a-lrd, s-lrd, f-lrd], extra: true}
    soup-cx: {kind: merge, corpora: [a, s, f], parents: [a-cx, s-cx, f-cx], extra: true}
    ta-0.5-cx: {kind: merge, corpora: [a, s, f], parents: [a-cx, s-cx, f-cx], extra: true}
    norm-cx: {kind: merge, corpora: [a, s, f], parents: [a-cx, s-cx, f-cx], extra: true}
    soup-drop-a: {kind: merge, corpora: [s, f], parents: [s-lrd, f-lrd], extra: true}
    soup-drop-s: {kind: merge, corpora: [a, f], parents: [a-lrd, f-lrd], extra: true}
    soup-drop-f: {kind: merge, corpora: [a, s], parents: [a-lrd, s-lrd], extra: true}

# Tables 2, 4, 7 and 10: F1 in percent, as [mean, standard deviation].
models:
  base:
    tables: [2, 7]
    seeds: 3
    average: [73.5, 1.7]
    scores:
      retrieval: [86.7, 1.9]
      commitments: [65.9, 1.3]
      detection: [94.5, 0.3]
      specificity: [67.3, 0.7]
      sentiment: [71.8, 4.1]
      netzero: [98.7, 0.6]
      tcfd: [60.1, 0.7]
      wfb: [96.0, 0.4]
      wximpact: [20.4, 5.0]
  climatebert:
    tables: [2]
    seeds: 3
    average: [72.1, 0.8]
    scores:
      retrieval: [82.4, 2.6]
      commitments: [70.9, 0.0]
      detection: [97.5, 0.0]
      specificity: [67.8, 0.0]
      sentiment: [76.6, 0.0]
      netzero: [99.1, 0.0]
      tcfd: [51.4, 0.1]
      wfb: [92.5, 0.0]
      wximpact: [3.3, 4.6]
    cautions:
      - The printed average, 72.1, is not the mean of the row, which is 71.3.
  a-lrd:
    tables: [2]
    seeds: 10
    average: [74.4, 2.4]
    scores:
      retrieval: [81.1, 4.1]
      commitments: [68.7, 2.1]
      detection: [93.6, 0.2]
      specificity: [67.3, 1.1]
      sentiment: [77.1, 0.7]
      netzero: [98.0, 1.2]
      tcfd: [61.3, 0.5]
      wfb: [96.9, 0.3]
      wximpact: [25.2, 3.2]
    cautions:
      - The authors' files show this row to be of ten seeds, though the caption says three.
      - In the authors' files, retrieval has a deviation of 12.1, not the printed 4.1.
  s-lrd:
    tables: [2]
    seeds: 3
    average: [74.5, 1.4]
    scores:
      retrieval: [84.5, 2.1]
      commitments: [66.4, 3.4]
      detection: [93.8, 0.2]
      specificity: [69.4, 0.9]
      sentiment: [74.8, 2.7]
      netzero: [99.0, 0.1]
      tcfd: [61.1, 0.2]
      wfb: [96.5, 0.3]
      wximpact: [25.0, 2.4]
  f-lrd:
    tables: [2]
    seeds: 3
    average: [74.4, 1.4]
    scores:
      retrieval: [84.2, 2.5]
      commitments: [68.0, 1.6]
      detection: [95.4, 0.0]
      specificity: [69.5, 1.9]
      sentiment: [76.9, 0.4]
      netzero: [98.9, 0.0]
      tcfd: [59.6, 1.7]
      wfb: [97.1, 0.2]
      wximpact: [20.3, 4.4]
  a-s-lrd:
    tables: [2]
    seeds: 10
    average: [74.5, 1.5]
    scores:
      retrieval: [83.2, 4.1]
      commitments: [66.1, 1.0]
      detection: [93.2, 0.8]
      specificity: [69.5, 1.0]
      sentiment: [78.1, 0.5]
      netzero: [98.9, 0.2]
      tcfd: [61.3, 1.0]
      wfb: [96.2, 0.4]
      wximpact: [24.3, 4.9]
    cautions:
      - The authors' files show this row to be of ten seeds, though the caption says three.
  a-f-lrd:
    tables: [2]
    seeds: 3
    average: [74.7, 1.6]
    scores:
      retrieval: [80.7, 4.4]
      commitments: [68.8, 0.6]
      detection: [94.3, 0.6]
      specificity: [68.9, 0.7]
      sentiment: [75.1, 0.4]
      netzero: [99.0, 0.1]
      tcfd: [61.5, 2.5]
      wfb: [96.5, 0.5]
      wximpact: [27.9, 5.0]
  s-f-lrd:
    tables: [2]
    seeds: 3
    average: [74.1, 1.4]
    scores:
      retrieval: [85.3, 2.2]
      commitments: [62.2, 2.3]
      detection: [95.7, 0.2]
      specificity: [71.0, 0.8]
      sentiment: [75.5, 0.6]
      netzero: [97.9, 0.3]
      tcfd: [59.4, 2.2]
      wfb: [96.9, 0.5]
      wximpact: [23.4, 3.7]
  a-s-f-lrd:
    tables: [2, 4]
    seeds: 3
    average: [74.6, 1.7]
    scores:
      retrieval: [86.4, 1.4]
      commitments: [59.5, 2.3]
      detection: [95.5, 0.0]
      specificity: [71.5, 1.4]
      sentiment: [75.9, 1.2]
      netzero: [98.5, 0.4]
      tcfd: [62.4, 2.2]
      wfb: [97.3, 0.2]
      wximpact: [24.4, 5.9]
  a-cx:
    tables: [2]
    seeds: 10
    average: [75.3, 1.1]
    scores:
      retrieval: [85.5, 1.0]
      commitments: [71.8, 1.1]
      detection: [93.2, 0.3]
      specificity: [68.9, 1.6]
      sentiment: [77.4, 1.0]
      netzero: [98.5, 0.8]
      tcfd: [59.0, 0.9]
      wfb: [97.0, 0.2]
      wximpact: [26.1, 3.2]
    cautions:
      - The authors' files show this row to be of ten seeds, though the caption says three.
  s-cx:
    tables: [2]
    seeds: 3
    average: [73.4, 1.3]
    scores:
      retrieval: [86.0, 1.8]
      commitments: [65.2, 1.0]
      detection: [93.5, 0.8]
      specificity: [68.0, 0.6]
      sentiment: [71.8, 4.1]
      netzero: [98.7, 0.4]
      tcfd: [60.0, 0.7]
      wfb: [97.2, 0.2]
      wximpact: [20.0, 2.1]
  f-cx:
    tables: [2]
    seeds: 3
    average: [73.2, 0.8]
    scores:
      retrieval: [84.5, 1.8]
      commitments: [67.5, 0.3]
      detection: [93.7, 0.6]
      specificity: [69.5, 0.8]
      sentiment: [76.1, 0.6]
      netzero: [98.9, 0.2]
      tcfd: [56.4, 1.0]
      wfb: [96.8, 0.4]
      wximpact: [15.0, 1.2]
  a-s-cx:
    tables: [2]
    seeds: 10
    average: [74.8, 1.3]
    scores:
      retrieval: [86.1, 1.9]
      commitments: [67.9, 1.4]
      detection: [94.0, 0.6]
      specificity: [67.6, 0.9]
      sentiment: [77.0, 2.0]
      netzero: [98.2, 0.9]
      tcfd: [61.4, 0.5]
      wfb: [96.6, 0.5]
      wximpact: [24.8, 3.4]
    cautions:
      - The authors' files show this row to be of ten seeds, though the caption says three.
      - The released checkpoint may not hold the weights that were scored.
  a-f-cx:
    tables: [2]
    seeds: 3
    average: [74.3, 1.0]
    scores:
      retrieval: [86.0, 0.8]
      commitments: [65.9, 0.7]
      detection: [93.8, 0.4]
      specificity: [67.2, 1.1]
      sentiment: [76.8, 1.0]
      netzero: [99.1, 0.2]
      tcfd: [59.7, 1.2]
      wfb: [96.5, 0.3]
      wximpact: [24.1, 3.2]
  s-f-cx:
    tables: [2]
    seeds: 3
    average: [74.2, 1.4]
    scores:
      retrieval: [85.4, 1.0]
      commitments: [64.8, 3.4]
      detection: [94.5, 0.3]
      specificity: [68.0, 1.5]
      sentiment: [76.3, 0.5]
      netzero: [99.2, 0.1]
      tcfd: [59.1, 1.0]
      wfb: [97.2, 0.1]
      wximpact: [23.4, 5.1]
    cautions:
      - This checkpoint was not released.
  a-s-f-cx:
    tables: [2]
    seeds: 3
    average: [74.0, 1.2]
    scores:
      retrieval: [86.0, 1.0]
      commitments: [67.1, 1.3]
      detection: [95.0, 0.1]
      specificity: [70.0, 0.2]
      sentiment: [74.9, 0.6]
      netzero: [99.0, 0.1]
      tcfd: [58.9, 1.1]
      wfb: [96.3, 0.9]
      wximpact: [18.9, 5.3]
    cautions:
      - This checkpoint was not released.
  soup:
    tables: [4, 10]
    seeds: 3
    average: [76.3, 1.9]
    scores:
      retrieval: [83.6, 1.6]
      commitments: [66.5, 3.7]
      detection: [95.4, 0.6]
      specificity: [70.9, 2.1]
      sentiment: [76.7, 1.4]
      netzero: [98.9, 0.0]
      tcfd: [64.1, 2.2]
      wfb: [97.3, 0.1]
      wximpact: [33.7, 5.3]
    cautions:
      - The released checkpoint may not hold the weights that were scored.
  ta-0.5:
    tables: [4, 10]
    seeds: 3
    average: [73.6, 1.9]
    scores:
      retrieval: [80.9, 5.7]
      commitments: [67.5, 1.8]
      detection: [94.7, 0.4]
      specificity: [67.9, 0.2]
      sentiment: [71.0, 0.2]
      netzero: [99.1, 0.0]
      tcfd: [60.3, 2.4]
      wfb: [95.8, 0.5]
      wximpact: [24.8, 6.0]
  ta-1.0:
    tables: [4]
    seeds: 3
    average: [75.7, 1.3]
    scores:
      retrieval: [85.0, 0.4]
      commitments: [71.2, 1.2]
      detection: [94.9, 0.5]
      specificity: [68.5, 0.7]
      sentiment: [77.0, 3.1]
      netzero: [99.2, 0.1]
      tcfd: [61.3, 0.7]
      wfb: [97.1, 0.2]
      wximpact: [27.2, 5.1]
  ties-0.5:
    tables: [4]
    seeds: 3
    average: [75.4, 1.1]
    scores:
      retrieval: [86.1, 1.4]
      commitments: [67.6, 2.5]
      detection: [93.6, 0.6]
      specificity: [68.9, 0.9]
      sentiment: [77.1, 0.7]
      netzero: [99.0, 0.1]
      tcfd: [61.4, 0.6]
      wfb: [96.5, 1.2]
      wximpact: [28.5, 1.7]
  ties-0.7:
    tables: [4]
    seeds: 3
    average: [75.6, 1.5]
    scores:
      retrieval: [85.1, 2.8]
      commitments: [71.9, 2.7]
      detection: [94.9, 0.1]
      specificity: [70.7, 0.1]
      sentiment: [75.6, 1.6]
      netzero: [99.0, 0.2]
      tcfd: [59.7, 1.1]
      wfb: [96.7, 1.3]
      wximpact: [26.9, 3.8]
  dare-0.5:
    tables: [4]
    seeds: 3
    average: [74.7, 0.7]
    scores:
      retrieval: [86.3, 0.9]
      commitments: [67.2, 0.4]
      detection: [94.8, 0.3]
      specificity: [69.2, 0.2]
      sentiment: [74.3, 0.1]
      netzero: [98.9, 0.2]
      tcfd: [57.8, 1.3]
      wfb: [97.1, 0.2]
      wximpact: [26.9, 2.3]
    cautions:
      - The authors' files give 78.3 for sentiment, not the printed 74.3; the average would then be 75.2.
  dare-0.7:
    tables: [4]
    seeds: 3
    average: [74.3, 1.3]
    scores:
      retrieval: [85.5, 0.9]
      commitments: [63.3, 1.1]
      detection: [94.7, 0.1]
      specificity: [67.6, 0.3]
      sentiment: [74.1, 2.0]
      netzero: [98.9, 0.2]
      tcfd: [61.6, 1.0]
      wfb: [97.0, 0.3]
      wximpact: [26.2, 6.2]
  norm:
    tables: [10]
    seeds: 3
    average: [74.6, 1.3]
    scores:
      retrieval: [84.3, 1.8]
      commitments: [67.3, 1.7]
      detection: [94.1, 1.1]
      specificity: [67.5, 1.0]
      sentiment: [78.0, 1.5]
      netzero: [98.2, 0.1]
      tcfd: [61.4, 0.7]
      wfb: [96.4, 0.3]
      wximpact: [23.8, 3.4]
  soup-cx:
    tables: [10]
    seeds: 3
    average: [74.2, 1.5]
    scores:
      retrieval: [84.5, 1.6]
      commitments: [66.5, 2.6]
      detection: [94.1, 0.3]
      specificity: [69.6, 0.7]
      sentiment: [78.2, 2.8]
      netzero: [98.3, 0.1]
      tcfd: [61.3, 1.5]
      wfb: [96.5, 0.2]
      wximpact: [22.5, 8.3]
    cautions:
      - The printed average, 74.2, is not the mean of the row, which is 74.6.
  ta-0.5-cx:
    tables: [10]
    seeds: 3
    average: [74.6, 1.8]
    scores:
      retrieval: [86.4, 0.8]
      commitments: [67.1, 1.6]
      detection: [94.7, 1.1]
      specificity: [68.2, 1.0]
      sentiment: [78.6, 3.1]
      netzero: [98.1, 0.1]
      tcfd: [61.0, 1.0]
      wfb: [96.3, 0.2]
      wximpact: [20.9, 7.1]
    cautions:
      - This checkpoint was not released.
  norm-cx:
    tables: [10]
    seeds: 3
    average: [75.9, 1.2]
    scores:
      retrieval: [86.5, 0.4]
      commitments: [70.1, 1.7]
      detection: [94.4, 1.1]
      specificity: [68.8, 1.0]
      sentiment: [77.8, 1.5]
      netzero: [98.3, 0.5]
      tcfd: [61.2, 0.7]
      wfb: [96.5, 0.5]
      wximpact: [26.8, 2.5]
    cautions:
      - The printed average, 75.9, is not the mean of the row, which is 75.6.
  modernbert-base:
    tables: [7]
    seeds: 3
    average: [72.7, 1.0]
    scores:
      retrieval: [83.1, 1.5]
      commitments: [60.6, 1.5]
      detection: [94.4, 0.4]
      specificity: [67.4, 2.0]
      sentiment: [74.9, 2.5]
      netzero: [98.9, 0.3]
      tcfd: [57.9, 0.3]
      wfb: [96.8, 0.1]
      wximpact: [20.2, 0.7]

# Table 3: b minus a over ten paired seeds, as [difference, p of the t test, p of Wilcoxon's], as printed.
comparisons:
  - a: a-cx
    b: a-s-cx
    tasks:
      retrieval: [0.6, ".31", ".26"]
      commitments: [-3.9, "<.001", ".002"]
      detection: [0.8, ".012", ".020"]
      specificity: [-1.3, ".07", ".13"]
      sentiment: [-0.4, ".43", ".56"]
      netzero: [-0.3, ".51", ".63"]
      tcfd: [2.4, "<.001", ".002"]
      wfb: [-0.4, ".06", ".08"]
      wximpact: [-1.3, ".25", ".16"]
  - a: a-lrd
    b: a-s-lrd
    tasks:
      retrieval: [2.2, ".66", ".77"]
      commitments: [-2.6, ".016", ".037"]
      detection: [-0.4, ".18", ".38"]
      specificity: [2.2, ".001", ".002"]
      sentiment: [0.9, ".007", ".006"]
      netzero: [0.9, ".07", ".08"]
      tcfd: [-0.0, ".96", ".92"]
      wfb: [-0.8, ".001", ".004"]
      wximpact: [-0.9, ".49", ".63"]
