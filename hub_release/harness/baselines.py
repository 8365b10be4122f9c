"""The baselines `majority` and `tfidf`, which are scored as models are. They need no torch."""

import time
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from hub_release.artifacts.models import LocalModel, resolve_model
from hub_release.artifacts.results import BASELINES
from hub_release.encoder.model import Model
from hub_release.encoder.runtime import Runtime
from hub_release.harness.runs import Outcome, Run
from hub_release.tasks.data import Split
from hub_release.tasks.leakage import Input
from hub_release.tasks.task import Task

_MOST_TERMS = 50_000
_INVERSE_REGULARIZATION = 10.0


class Baseline(Model):
    """It has no files. Its hashes stand for its definition."""

    def __init__(self, name: str) -> None:
        super().__init__(LocalModel(name, Path(name)))
        self.weights_hash = self.definition_hash = BASELINES[name]


def find_model(name: str | Path) -> LocalModel:
    """As `resolve_model`, or a baseline. A saved model in a folder of that name comes first."""
    if name in BASELINES and not Path(name, "config.json").is_file():
        return LocalModel(str(name), Path(name))
    return resolve_model(name)


def as_model(found: LocalModel, runtime: Runtime | None, trust_remote_code: bool = False) -> Model:
    is_baseline = str(found.folder) in BASELINES  # any other folder is absolute
    return Baseline(str(found.folder)) if is_baseline else Model(found, runtime, trust_remote_code)


def baseline_outcomes(runs: Sequence[Run]) -> Iterator[Outcome]:
    """Nothing in a baseline is random, so a task's seeds share one fit."""
    for _, same_task in groupby(runs, lambda run: run.rows.task.name):
        run, *others = same_task
        started, task, test = time.monotonic(), run.rows.task, run.rows.test
        logits = baseline_logits(run.model.name, task, run.rows.train, test.inputs)
        predictions, seconds = task.rules.decide(logits), time.monotonic() - started
        score, confidence = task.score(test.labels, predictions), task.rules.confidence(logits)
        yield from [Outcome(predictions, score, None, seconds, confidence)] * (1 + len(others))


def baseline_logits(name: str, task: Task, train: Split, inputs: Sequence[Input]) -> np.ndarray:
    """`majority` gives every input the classes' shares in training."""
    flags = task.rules.indicators(train.labels, len(task.labels))
    shares = np.tile(flags.mean(axis=0), (len(inputs), 1))
    if name == "tfidf":
        _fit_tfidf(shares, task, train, inputs)
    return task.rules.logits(shares)


def _fit_tfidf(shares: np.ndarray, task: Task, train: Split, inputs: Sequence[Input]) -> None:
    """Logistic regression's probabilities replace `shares`, for each class that training shows both ways."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression

    terms = TfidfVectorizer(
        token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 2), sublinear_tf=True, max_features=_MOST_TERMS
    )
    seen, unseen = terms.fit_transform(_joined(train.inputs)), terms.transform(_joined(inputs))
    solver = LogisticRegression(C=_INVERSE_REGULARIZATION, class_weight="balanced", max_iter=1000)
    labels = np.asarray(train.labels)
    if task.rules.several_labels:
        for index in np.flatnonzero(np.ptp(labels, axis=0)):
            shares[:, index] = solver.fit(seen, labels[:, index]).predict_proba(unseen)[:, 1]
    elif np.ptp(labels):
        shares[:, np.unique(labels)] = solver.fit(seen, labels).predict_proba(unseen)


def _joined(inputs: Sequence[Input]) -> list[str]:
    return [" ".join(filter(None, row)) for row in inputs]
