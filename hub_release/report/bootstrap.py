"""Scores on resampled test rows and seeds. Every model gets the same draws, so differences are paired."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from hub_release.core.errors import InputError
from hub_release.core.files import hash_value
from hub_release.core.results import Labels, Result

DRAWS = 2000
_CELLS_AT_ONCE = 4_000_000


def resample_rows(runs: Sequence[Result]) -> np.ndarray:
    """The F1 of each run on each draw of test rows, as (runs, DRAWS). The runs share task and data."""
    first = runs[0]
    gold = _indicators(first, first.gold)
    for run in runs:
        if run.gold != first.gold or len(run.predictions) != len(run.gold):
            raise InputError(
                f"The results of '{run.model}' and '{first.model}' on '{run.task}' name the same data but "
                "hold different test rows. Delete the one that was edited, and evaluate it again."
            )
    predicted = np.stack([_indicators(run, run.predictions) for run in runs], axis=1)
    rows = len(gold)
    # F1 is 2 × hits / (gold + predicted), and a draw only weights the rows: two matrix products in all.
    hits = (predicted * gold[:, None]).reshape(rows, -1)
    mentions = (predicted + gold[:, None]).reshape(rows, -1)

    generator = np.random.default_rng(int(hash_value([first.task, first.data.hash])[:16], 16))
    at_once = max(1, _CELLS_AT_ONCE // rows)
    parts = []
    for start in range(0, DRAWS, at_once):
        counts = _draw_counts(generator, min(at_once, DRAWS - start), rows).astype(np.float32)
        f1 = 200 * (counts @ hits).astype(float) / np.maximum(counts @ mentions, 1)
        parts.append(f1.reshape(len(counts), len(runs), -1).mean(axis=2))
    return np.concatenate(parts).T


def resample_seeds(by_seed: np.ndarray) -> np.ndarray:
    """From (seeds, DRAWS) scores, each draw's mean over seeds drawn with replacement."""
    return (by_seed * _seed_shares(len(by_seed))).sum(axis=0)


def interval(draws: np.ndarray) -> tuple[float, float]:
    """The 95% percentile interval."""
    low, high = np.percentile(draws, [2.5, 97.5]).round(9)
    return float(low), float(high)


@cache
def _seed_shares(seeds: int) -> np.ndarray:
    return _draw_counts(np.random.default_rng(seeds), DRAWS, seeds).T / seeds


def _draw_counts(generator: np.random.Generator, draws: int, size: int) -> np.ndarray:
    """How often each of `size` things is taken in each draw."""
    taken = generator.integers(size, size=(draws, size)) + size * np.arange(draws)[:, None]
    return np.bincount(taken.ravel(), minlength=draws * size).reshape(draws, size)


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
