"""Scores variants of the `fast` protocol on validation rows, and sets their cost against that of `paper`.

No test row is read. The first variant stays unless another within the budget is a point better.
"""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import fmean

from hub_release.artifacts.models import resolve_model
from hub_release.classify.examples import TaskLoader
from hub_release.classify.finetune import classifier_for, fit
from hub_release.classify.protocols import load_protocol
from hub_release.encoder.engine import Engine
from hub_release.encoder.loss import TaskLoss
from hub_release.encoder.model import Model
from hub_release.tasks.task import load_tasks

TASKS = ["sentiment", "tcfd", "environmental_claims"]
START = {"epochs": 3, "learning_rate": 8e-5, "frozen_layer_share": 0.34, "class_weight_power": 0.5}
VARIANTS = {
    "start": {},
    "half the rate": {"learning_rate": 4e-5},
    "twice the rate": {"learning_rate": 1.6e-4},
    "half the layers frozen": {"frozen_layer_share": 0.5},
    "two epochs, no layer frozen": {"epochs": 2, "frozen_layer_share": 0.0},
    "no class weights": {"class_weight_power": 0.0},
}


def trained(model, rows, protocol):
    """The last epoch's validation score, and the CPU time of all epochs."""
    task, tokenizer = rows.task, model.tokenizer(protocol.max_length)
    train, validation = tokenizer(rows.train.inputs), tokenizer(rows.validation.inputs)
    engine = Engine(classifier_for(model, [task], protocol, seed=42), model.runtime)
    loss = TaskLoss.weighted(task, rows.train.labels, protocol.class_weight_power)

    def validate():
        return task.score(rows.validation.labels, task.rules.decide(engine.classify(validation)))

    with tempfile.TemporaryDirectory() as work:
        state = Path(work, "state.pt")
        history = fit(engine, protocol, [loss], train, rows.train.labels, 42, state, task.name, validate)
    return history.scores[-1], history.cpu_seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--variant", action="append", choices=list(VARIANTS))
    options = parser.parse_args()
    model, paper = Model(resolve_model(options.model)), load_protocol("paper")
    tasks = [TaskLoader(options.data).rows(task, paper) for task in load_tasks(TASKS)]
    # Every epoch of `paper` costs the same, so one is timed.
    one_epoch = paper.model_copy(update={"epochs": 1})
    budget = paper.epochs * sum(trained(model, rows, one_epoch)[1] for rows in tasks)
    for name in options.variant or VARIANTS:
        protocol = load_protocol("fast").model_copy(update=START | VARIANTS[name])
        scores, seconds = zip(*(trained(model, rows, protocol) for rows in tasks), strict=True)
        figures = {"mean": fmean(scores), "scores": scores, "share of paper's cost": sum(seconds) / budget}
        print(json.dumps({"variant": name} | figures), flush=True)


if __name__ == "__main__":
    main()
