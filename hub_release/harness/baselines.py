"""The baselines `majority` and `tfidf`, which are scored as models are. They need no torch."""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hub_release.artifacts.models import LocalModel, resolve_model
from hub_release.artifacts.results import BASELINES, Result, mark_current
from hub_release.encoder.model import Model
from hub_release.encoder.runtime import Runtime
from hub_release.harness.runs import Outcome, Run
from hub_release.tasks.data import Split, TaskData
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


def score_baseline(runs: Sequence[Run], results: Path) -> list[Result]:
    """The results of one baseline's runs, in order. Nothing in it is random, so seeds share one fit."""
    name = runs[0].model.name
    mark_current(results, name, runs[0].model.weights_hash)
    outcomes: dict[str, Outcome] = {}
    scored = []
    for run in runs:
        task = run.rows.task.name
        if not (result := run.stored(results)):
            outcomes[task] = outcomes.get(task) or _outcome(name, run.rows)
            result = run.result(outcomes[task])
        run.keep(result, results)
        scored.append(result)
    return scored


def _outcome(name: str, rows: TaskData) -> Outcome:
    started, task = time.monotonic(), rows.task
    logits = baseline_logits(name, task, rows.train, rows.test.inputs)
    predictions, seconds = task.rules.decide(logits), time.monotonic() - started
    score = task.score(rows.test.labels, predictions)
    return Outcome(predictions, score, None, seconds, task.rules.confidence(logits))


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
