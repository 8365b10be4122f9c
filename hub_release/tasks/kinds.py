"""Kinds."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, softmax

from hub_release.core.errors import StepError

TaskKind = Literal["binary", "multiclass", "multilabel", "retrieval"]
# A class id for each row, or a 0/1 list for each row of a multi-label task.
Labels = list[int] | list[list[int]]


def score(kind: TaskKind, gold: ArrayLike, predictions: ArrayLike, class_count: int) -> float:
    """F1 of class 1 for binary and retrieval tasks; otherwise macro-F1 over all declared classes."""
    by_class = class_f1(gold, predictions, class_count)
    return float(by_class[1] if kind in ("binary", "retrieval") else by_class.mean())


def class_f1(gold: ArrayLike, predictions: ArrayLike, class_count: int) -> np.ndarray:
    """Each class's F1, from class ids or from rows of 0 and 1. A class that never occurs has 0."""
    truth, guess = _indicators(gold, class_count), _indicators(predictions, class_count)
    if truth.shape != guess.shape:
        raise ValueError(f"there are {len(truth)} gold labels and {len(guess)} predictions")
    occurrences = truth.sum(axis=0) + guess.sum(axis=0)
    return 200 * (truth & guess).sum(axis=0) / np.maximum(occurrences, 1)


def _indicators(labels: ArrayLike, class_count: int) -> np.ndarray:
    """A row for each example and a column for each class."""
    values = np.asarray(labels)
    if values.ndim == 2:
        if values.shape[1] != class_count or not ((values == 0) | (values == 1)).all():
            raise ValueError(f"each row must hold {class_count} values, each 0 or 1")
        return values == 1
    indicators = values[:, None] == np.arange(class_count)
    if np.count_nonzero(indicators) != len(values):
        raise ValueError(f"each label must be a class id from 0 to {class_count - 1}")
    return indicators


def require_finite(values: np.ndarray, what: str) -> np.ndarray:
    if not np.isfinite(values).all():
        raise StepError(
            f"The model's {what} hold NaN or infinity, so they give no answer. Check its weights."
        )
    return values


def decide(kind: TaskKind, logits: np.ndarray) -> Labels:
    """The likeliest class of each row, or every label whose probability is above 0.5."""
    require_finite(logits, "logits")
    return ((logits > 0).astype(int) if kind == "multilabel" else logits.argmax(axis=1)).tolist()


def probabilities(kind: TaskKind, logits: np.ndarray) -> np.ndarray:
    return expit(logits) if kind == "multilabel" else softmax(logits, axis=1)
