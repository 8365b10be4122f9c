"""F1 as sums over test rows, so that resampling the rows is a matrix product."""

from collections.abc import Iterator, Sequence

import numpy as np

from hub_release.core.errors import InputError
from hub_release.core.files import hash_value
from hub_release.core.results import Labels, Result

DRAWS = 2000
_CELLS_AT_ONCE = 4_000_000


def row_counts(runs: Sequence[Result]) -> np.ndarray:
    """(rows, runs, classes, 2): whether a row is a hit, and how often gold and prediction name the class."""
    first = runs[0]
    gold = _indicators(first, first.gold)[:, None]
    for run in runs:
        if run.gold != first.gold or len(run.predictions) != len(run.gold):
            raise InputError(
                f"The results of '{run.model}' and '{first.model}' on '{run.task}' name the same data but "
                "hold different test rows. Delete the one that was edited, and evaluate it again."
            )
    predicted = np.stack([_indicators(run, run.predictions) for run in runs], axis=1)
    return np.stack([predicted * gold, predicted + gold], axis=-1)


def f1(sums: np.ndarray) -> np.ndarray:
    """In percent, from (..., classes, 2) sums of `row_counts`."""
    return (200 * sums[..., 0].astype(float) / np.maximum(sums[..., 1], 1)).mean(axis=-1)


def generator_for(*names: str) -> np.random.Generator:
    """The same names give the same draws, in every process."""
    return np.random.default_rng(int(hash_value(names)[:16], 16))


def draw_batches(rows: int) -> Iterator[int]:
    """DRAWS, in parts whose weights for so many rows take little memory."""
    at_once = max(1, _CELLS_AT_ONCE // max(rows, 1))
    return (min(at_once, DRAWS - start) for start in range(0, DRAWS, at_once))


def _indicators(run: Result, labels: Labels) -> np.ndarray:
    """A 0/1 column for each class that the metric averages."""
    classes = len(run.labels)
    multilabel = run.kind == "multilabel"
    try:
        values = np.array(labels, dtype=np.int64).reshape(
            (len(labels), classes) if multilabel else len(labels)
        )
        if values.min() < 0 or values.max() > (1 if multilabel else classes - 1):
            raise ValueError
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"The result of '{run.model}' on '{run.task}', seed {run.seed}, holds labels that do not fit "
            "its task. Delete it, and evaluate the model again."
        ) from error
    if multilabel:
        return values.astype(np.float32)
    scored = np.arange(classes) if run.kind == "multiclass" else np.array([1])
    return (values[:, None] == scored).astype(np.float32)
