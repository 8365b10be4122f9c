"""The baselines `majority` and `tfidf`, which are fitted and scored as models are. They need no torch."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

from hub_release.artifacts.models import LocalModel, resolve_model
from hub_release.artifacts.results import BASELINES
from hub_release.classify.data import TaskData
from hub_release.encoder.model import Model
from hub_release.encoder.runtime import Runtime
from hub_release.tasks.kinds import Labels
from hub_release.tasks.leakage import Input
from hub_release.tasks.task import Task
from hub_release.tasks.words import WORD, WORD_OR_CHARACTER, is_unspaced

_MAX_TERMS = 50_000
_MAX_COEFFICIENTS = 2_000_000  # the solver holds several copies of them
_INVERSE_REGULARIZATION = 10.0
_MAX_STRAY_SHARE = 0.02  # this share of the texts may be in another script than the task's


class Baseline(Model):
    """A baseline that stands in for a model. It has no files, so its hashes are of its name and version."""

    def __init__(self, name: str) -> None:
        super().__init__(LocalModel(name, Path(name)))
        self.weights_hash = self.definition_hash = BASELINES[name]


def find_model(name: str | Path) -> LocalModel:
    """Resolve a model or a baseline. A saved model in a folder with a baseline's name comes first."""
    if name in BASELINES and not Path(name, "config.json").is_file():
        return LocalModel(str(name), Path(name))
    return resolve_model(name)


def as_model(local_model: LocalModel, runtime: Runtime | None, trust_remote_code: bool = False) -> Model:
    """Turn what `find_model` returned into a model or a baseline that can be fitted."""
    if str(local_model.folder) in BASELINES:  # a real model's folder is an absolute path
        return Baseline(str(local_model.folder))
    return Model(local_model, runtime, trust_remote_code)


def fit_baseline(name: str, tasks: Sequence[TaskData], inputs: Sequence[Input]) -> np.ndarray:
    """Fit the baseline to each task's training rows, and return all tasks' logits for `inputs`."""
    predict = _tfidf_probabilities if name == "tfidf" else _majority_probabilities
    return np.hstack([data.task.kind_rules.logits(predict(data, inputs)) for data in tasks])


def _majority_probabilities(data: TaskData, inputs: Sequence[Input]) -> np.ndarray:
    """Give every input the constant answer with the best F1.

    That is the commonest class, or else yes, wherever only the F1 of yes is scored.
    """
    labels = data.train.labels
    if data.cross_validated:
        # Counting the held-out fold too gives all folds one answer, even where classes tie.
        labels = labels + data.test.labels
    answer = _class_shares(data.task, labels)
    if data.task.kind_rules.is_multilabel:
        answer = (answer > 0).astype(float)
    elif data.task.kind_rules.metric == "f1":
        answer = np.array([0.0, 1.0])
    return np.tile(answer, (len(inputs), 1))


def _tfidf_probabilities(data: TaskData, inputs: Sequence[Input]) -> np.ndarray:
    """Fit logistic regression on TF-IDF features, and return its probabilities for `inputs`."""
    from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
    from sklearn.linear_model import LogisticRegression

    train_texts = _join_pairs(data.train.inputs)
    vectorizer = CountVectorizer(token_pattern=_token_pattern(train_texts), ngram_range=(1, 2))
    counts = vectorizer.fit_transform(train_texts)
    # scikit-learn's `max_features` would break ties differently from one CPU to another.
    term_limit = min(_MAX_TERMS, _MAX_COEFFICIENTS // len(data.task.labels))
    kept_terms = np.argsort(-np.ravel(counts.sum(axis=0)), kind="stable")[:term_limit]
    weighting = TfidfTransformer(sublinear_tf=True)
    train_features = weighting.fit_transform(counts[:, kept_terms])
    features = weighting.transform(vectorizer.transform(_join_pairs(inputs))[:, kept_terms])

    # With a loose tolerance, rounding would decide where the solver stops.
    solver = LogisticRegression(
        C=_INVERSE_REGULARIZATION, class_weight="balanced", solver="newton-cg", tol=1e-8
    )
    # A class that every training row has, or that none has, keeps its share of 1 or 0.
    probabilities = np.tile(_class_shares(data.task, data.train.labels), (len(inputs), 1))
    labels = np.asarray(data.train.labels)
    if data.task.kind_rules.is_multilabel:
        for column in np.flatnonzero(labels.any(axis=0) & ~labels.all(axis=0)):
            solver.fit(train_features, labels[:, column])
            probabilities[:, column] = solver.predict_proba(features)[:, 1]
    elif len(np.unique(labels)) > 1:
        solver.fit(train_features, labels)
        probabilities[:, solver.classes_] = solver.predict_proba(features)
    return probabilities


def _class_shares(task: Task, labels: Labels) -> np.ndarray:
    return task.kind_rules.indicators(labels, len(task.labels)).mean(axis=0)


def _token_pattern(texts: Sequence[str]) -> str:
    """Match words and signs, and also single characters if the texts use a script without spaces."""
    unspaced_share = fmean(map(is_unspaced, texts))
    word = WORD_OR_CHARACTER if unspaced_share > _MAX_STRAY_SHARE else WORD
    return rf"{word.pattern}|[^\w\s]"


def _join_pairs(inputs: Sequence[Input]) -> list[str]:
    return [f"{text} {pair}" if pair else text for text, pair in inputs]
