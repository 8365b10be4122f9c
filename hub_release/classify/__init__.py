"""Classifiers: splitting their rows, and fitting, saving, loading and exporting them.

One score passes through these modules, in order:

1. `data`, `splits` and `examples` load a task's rows and split them.
2. `runs` identifies a run: a model, a protocol (see `protocols`) and a seed, on the tasks of one classifier.
3. `fitting` makes the run's fits, one for each fold, with `finetune`, `probe` or `baselines`.
4. `outcomes` turns the fits' logits into results.

`saving` writes a fitted classifier to a folder, `loading` reads it back, and `export` converts it to ONNX.
"""
