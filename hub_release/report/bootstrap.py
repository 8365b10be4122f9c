"""Scores on resampled test rows and seeds. Every model gets the same draws, so differences are paired."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from hub_release.core.results import Result
from hub_release.report.counts import DRAWS, draw_batches, f1, generator_for, row_counts


def resample_rows(runs: Sequence[Result]) -> np.ndarray:
    """The F1 of each run on each draw of test rows, as (runs, DRAWS). The runs share task and data."""
    counts = row_counts(runs)
    generator = generator_for(runs[0].task, runs[0].data.hash)
    weights = (_draw_counts(generator, draws, len(counts)) for draws in draw_batches(len(counts)))
    return np.concatenate([f1(np.tensordot(part.astype(np.float32), counts, 1)) for part in weights]).T


def resample_seeds(scores: np.ndarray, resampled: np.ndarray) -> np.ndarray:
    """Each draw's mean over seeds drawn with replacement, from their scores and (seeds, DRAWS) resamples."""
    if len(scores) == 1:
        return resampled[0]
    shares = _seed_shares(len(scores))
    luck_of_seeds = (scores - scores.mean()) @ shares
    return (resampled * shares).sum(axis=0) + (_stretch(len(scores)) - 1) * luck_of_seeds


@cache
def _stretch(seeds: int) -> float:
    """Student's t over the normal. Unstretched, a 95% interval of three seeds holds 75% of true means."""
    from scipy.special import ndtri, stdtrit

    return float(np.sqrt(seeds / (seeds - 1)) * stdtrit(seeds - 1, 0.975) / ndtri(0.975))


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
