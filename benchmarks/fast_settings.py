"""Cross-validates variants of `fast` on the training rows of the suite `disclosure`. No test row is scored.

python -m benchmarks.fast_settings [--data DIR] [--model MODEL] [--variant NAME]
"""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import fmean

from hub_release.artifacts.models import resolve_model
from hub_release.classify.data import load_task_data, with_splits
from hub_release.classify.examples import split_together
from hub_release.classify.fitting import Fitter
from hub_release.classify.protocols import load_protocol
from hub_release.classify.runs import Run
from hub_release.encoder.model import Model
from hub_release.tasks.task import load_tasks, suite_tasks

FOLDS = 3
EIGHT = {"epochs": 8, "narrow_epoch_power": 0}
VARIANTS = {
    "fast": {},
    "8 epochs": EIGHT,
    "3 epochs": {"narrow_epoch_power": 0},
    "8 epochs, twice the rate": EIGHT | {"learning_rate": 1.6e-4},
    "8 epochs, embeddings trained": EIGHT | {"freeze_embeddings": False},
    "8 epochs, classes weighed equally": EIGHT | {"class_weight_power": 1.0},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--model", default="google/bert_uncased_L-2_H-128_A-2")
    parser.add_argument("--variant", action="append", choices=list(VARIANTS))
    options = parser.parse_args()
    model = Model(resolve_model(options.model))
    loaded = [load_task_data(task, options.data, draw=()) for task in load_tasks(suite_tasks("disclosure"))]
    untested = [with_splits(data, data.splits | {"test": data.test.take([])}, []) for data in loaded]
    tasks = split_together(untested, FOLDS)
    for name in options.variant or VARIANTS:
        protocol = load_protocol("fast").model_copy(update=VARIANTS[name])
        with tempfile.TemporaryDirectory() as work:
            results = Fitter(model, protocol, Path(work)).fit(Run(model, tasks, protocol, 42)).results
        scores = {result.task: round(result.score, 1) for result in results}
        mean = round(fmean(result.score for result in results), 1)
        seconds = round(sum(result.details["cpu_seconds"] for result in results))
        print(json.dumps({"variant": name, "mean": mean, "cpu_seconds": seconds} | scores), flush=True)


if __name__ == "__main__":
    main()
