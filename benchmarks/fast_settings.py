"""Checks that `fast` is fair: scores other rates and epochs, on short texts that no suite's board scores.

python -m benchmarks.fast_settings [--data DIR] [--model MODEL] [--variant NAME] [--seed N]
"""

import argparse
import json
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from hub_release.artifacts.models import resolve_model
from hub_release.classify.data import Split, cap_rows, load_task_data, replace_splits
from hub_release.classify.fitting import Fitter
from hub_release.classify.protocols import load_protocol
from hub_release.classify.runs import Run
from hub_release.classify.splits import draw_folds, find_duplicates
from hub_release.encoder.model import Model
from hub_release.tasks.loading import load_task

MODELS = ["distilbert/distilroberta-base", "answerdotai/ModernBERT-base"]
TRAINING_ROWS = 640  # as in the smaller fits of the suite `climate`
SCORED_ROWS = 2_000
SMALLEST_CLASS = 150
VARIANTS = {
    "rate 8e-5": {"learning_rate": 8e-5, "epochs": 3},
    "rate 4e-5": {"learning_rate": 4e-5, "epochs": 3},
    "rate 1.6e-4": {"learning_rate": 1.6e-4, "epochs": 3},
    "rate 8e-5, twice the epochs": {"learning_rate": 8e-5, "epochs": 6},
}


def spare_pledges(data):
    """Load the pledges that the suite's cap leaves out, of the goals that still have many."""
    task = load_task("climate/pledges")
    scored = load_task_data(task, data, draw=()).train
    uncapped = task.prepare.model_copy(update={"max_texts_per_class": None})
    loaded = load_task_data(task.model_copy(update={"prepare": uncapped}), data, draw=())
    in_suite = find_duplicates(scored.inputs, loaded.train.inputs)
    rows = loaded.train.where(index not in in_suite for index in range(len(loaded.train)))

    goals = sorted(goal for goal, count in Counter(rows.labels).items() if count >= SMALLEST_CLASS)
    rows = rows.where(label in goals for label in rows.labels)
    rows = replace(rows, labels=[goals.index(label) for label in rows.labels])
    task = task.model_copy(update={"labels": [task.labels[goal] for goal in goals]})
    return split_in_quarters(replace(loaded, task=task), rows)


def environmental_claims(data):
    """Load the environmental claims, with their published splits pooled."""
    loaded = load_task_data(load_task("environmental_claims"), data)
    return split_in_quarters(loaded, Split.joined(list(loaded.splits.values())))


def split_in_quarters(loaded, rows):
    """Train on a quarter of the rows and score the others, with each group on one side."""
    strata = [str(label) for label in rows.labels]
    folds = draw_folds(rows.inputs, strata, rows.groups or [None] * len(rows), [None] * len(rows), 4)
    splits = {
        "train": rows.where(fold == 0 for fold in folds),
        "validation": rows.take([]),
        "test": rows.where(fold != 0 for fold in folds),
    }
    return cap_rows(replace_splits(loaded, splits), TRAINING_ROWS, SCORED_ROWS)


def main():
    """Print a line of JSON with the scores of each model under each variant."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--model", action="append")
    parser.add_argument("--variant", action="append", choices=list(VARIANTS))
    parser.add_argument("--seed", type=int, default=42)
    options = parser.parse_args()
    tasks = [spare_pledges(options.data), environmental_claims(options.data)]
    print(json.dumps({data.task.name: data.record.rows for data in tasks}), flush=True)
    for name in options.model or MODELS:
        model = Model(resolve_model(name))
        for variant in options.variant or VARIANTS:
            protocol = load_protocol("fast").model_copy(update=VARIANTS[variant])
            scores = {}
            for data in tasks:
                with tempfile.TemporaryDirectory() as work:
                    run = Run(model, [data], protocol, options.seed)
                    [result] = Fitter(model, protocol, Path(work)).fit(run).results
                scores[result.task] = round(result.score, 1)
            line = {"model": name, "variant": variant, "mean": round(fmean(scores.values()), 1)}
            print(json.dumps(line | scores), flush=True)


if __name__ == "__main__":
    main()
