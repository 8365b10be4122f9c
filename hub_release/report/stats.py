"""Statistics of scores: bootstrap confidence intervals, the paired permutation test, and tests over seeds.

Every model gets the same draws, so differences are paired.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import numpy as np

from hub_release.artifacts.results import Result
from hub_release.core.errors import InputError
from hub_release.core.files import hash_value
from hub_release.tasks.kinds import TASK_KINDS

DRAWS = 2000
_CELLS_AT_ONCE = 4_000_000
ALPHA = 0.05
_ROUNDING = 1e-9


def row_counts(runs: Sequence[Result]) -> np.ndarray:
    """(rows, runs, classes, 2). A score depends only on their sums, so resampling is a matrix product."""
    first = runs[0]
    for run in runs:
        if (run.gold, run.kind, len(run.labels)) != (first.gold, first.kind, len(first.labels)):
            raise InputError(
                f"The results of '{run.model}' and '{first.model}' on '{run.task}' name the same data but "
                "hold different test rows. Delete the one that was edited, and evaluate it again."
            )
    kind = TASK_KINDS[first.kind]
    return np.stack([kind.statistics(run.gold, run.predictions, len(run.labels)) for run in runs], axis=1)


def generator_for(*names: str) -> np.random.Generator:
    """The same names give the same draws, in every process."""
    return np.random.default_rng(int(hash_value(names)[:16], 16))


def draw_batches(rows: int) -> Iterator[int]:
    """DRAWS, in parts whose weights for so many rows take little memory."""
    at_once = max(1, _CELLS_AT_ONCE // max(rows, 1))
    return (min(at_once, DRAWS - start) for start in range(0, DRAWS, at_once))


def resample_rows(runs: Sequence[Result]) -> np.ndarray:
    """The F1 of each run on each draw of test rows, as (runs, DRAWS). The runs share task and data."""
    counts, f1 = row_counts(runs), TASK_KINDS[runs[0].kind].score_of_sums
    generator = generator_for(runs[0].task, runs[0].data.hash)
    weights = (_draw_counts(generator, draws, len(counts)) for draws in draw_batches(len(counts)))
    return np.concatenate([f1(np.tensordot(part.astype(np.float32), counts, 1)) for part in weights]).T


def resample_seeds(scores: np.ndarray, resampled: np.ndarray) -> np.ndarray:
    """Each draw's mean over seeds drawn with replacement, from their scores and (seeds, DRAWS) resamples."""
    if len(scores) == 1:
        return resampled[0]
    shares = _seed_shares(len(scores))
    seed_variation = (scores - scores.mean()) @ shares
    return (resampled * shares).sum(axis=0) + (_t_correction(len(scores)) - 1) * seed_variation


@cache
def _t_correction(seeds: int) -> float:
    """Student's t over the normal. Unstretched, a 95% interval of three seeds holds 75% of true means."""
    from scipy.special import ndtri, stdtrit

    return float(np.sqrt(seeds / (seeds - 1)) * stdtrit(seeds - 1, 0.975) / ndtri(0.975))


def interval(draws: np.ndarray) -> tuple[float, float]:
    """The 95% confidence interval, by the percentile method."""
    low, high = np.percentile(draws, [2.5, 97.5]).round(9)
    return float(low), float(high)


@cache
def _seed_shares(seeds: int) -> np.ndarray:
    return _draw_counts(np.random.default_rng(seeds), DRAWS, seeds).T / seeds


def _draw_counts(generator: np.random.Generator, draws: int, size: int) -> np.ndarray:
    """How often each of `size` things is taken in each draw."""
    taken = generator.integers(size, size=(draws, size)) + size * np.arange(draws)[:, None]
    return np.bincount(taken.ravel(), minlength=draws * size).reshape(draws, size)


def null_distribution(pair: Sequence[Result]) -> np.ndarray:
    """The second minus the first, on each draw that swaps their answers on a random half of the rows."""
    counts, f1 = row_counts(pair), TASK_KINDS[pair[0].kind].score_of_sums
    changes = counts[:, 1] - counts[:, 0]
    changes = changes[changes.any(axis=(1, 2))]
    totals = counts.sum(axis=0)
    generator = generator_for("swaps", pair[0].task, pair[0].data.hash)
    gaps = []
    for draws in draw_batches(len(changes)):
        swapped = generator.integers(2, size=(draws, len(changes))).astype(np.float32)
        moved = np.tensordot(swapped, changes, 1)
        gaps.append(f1(totals[1] - moved) - f1(totals[0] + moved))
    return np.concatenate(gaps)


def p_value(gap: float, null: np.ndarray) -> float:
    """Two-sided. The gap itself counts as one draw, so p is never zero."""
    as_large = np.count_nonzero(np.abs(null) >= abs(gap) - _ROUNDING)
    return (int(as_large) + 1) / (len(null) + 1)


def paired_tests(differences: np.ndarray) -> tuple[float | None, float | None]:
    """Two-sided p of the paired t test and of Wilcoxon's signed-rank test, as scipy computes them."""
    if len(differences) < 2:
        return None, None
    if np.abs(differences).max() < _ROUNDING:
        return 1.0, 1.0
    from scipy import stats  # slow to import, and a deterministic protocol never gets here

    # Rounded, since 70.3 - 70.1 and 50.3 - 50.1 must tie.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        p_w = float(stats.wilcoxon(differences.round(9)).pvalue)
    return t_test(differences), p_w


def t_test(differences: np.ndarray) -> float | None:
    """Two-sided p of the paired t test."""
    from scipy.special import stdtr

    if (count := len(differences)) > 1 and np.abs(differences).max() < _ROUNDING:
        return 1.0
    # With no spread t is infinite. That says that the seed changed nothing, not that the gap is certain.
    if np.ptp(differences) < _ROUNDING:
        return None
    return float(2 * stdtr(count - 1, -abs(differences.mean()) / differences.std(ddof=1) * np.sqrt(count)))


def holm(p_values: Mapping[str, float]) -> dict[str, float]:
    """Holm's step-down correction for testing all of these at once."""
    corrected, highest = {}, 0.0
    for place, name in enumerate(sorted(p_values, key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - place) * p_values[name])
        corrected[name] = min(1.0, highest)
    return corrected
