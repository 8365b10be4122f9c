"""The 95% interval of a score or of a gap, over test rows and training together, and its verdict.

Test rows: the delete-one-unit jackknife. A unit is a row with its near-duplicates and its group.

Training, by whichever of these two has more degrees of freedom:

- Folds. Each fold is another training run (Dietterich 1998). The rows' variance is multiplied by a dispersion
  factor: the spread between folds over what the rows predict, pooled over the tasks (Wedderburn 1974).
  Student's t has that factor's degrees of freedom. The interval is never narrower than the rows' own.
- Seeds. Errors are clustered both by unit and by seed (Cameron, Gelbach and Miller 2011), with
  Satterthwaite's degrees of freedom.

With one seed and no folds, the interval covers test rows alone, and there is no verdict.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import stdtrit

from hub_release.artifacts.verdicts import CONFIDENCE_LEVEL, EQUIVALENCE_MARGIN, VerdictLabel

ROUNDING = 1e-9  # a difference below this is floating-point noise
# What measures the variance between training runs. A deterministic fit has no such variance.
TrainingVariance = Literal["folds", "seeds", "deterministic", "unmeasured"]


@dataclass(frozen=True, eq=False)
class Estimate:
    """A score, a mean of scores or a gap, with each unit's and each seed's influence on it.

    Influences are scaled so that the sum of their squares is a variance. They are linear: those of a mean or
    a gap are the mean or the gap of its parts' influences.
    """

    value: float
    units: np.ndarray  # the sorted ids of the units; empty for a table of scores
    unit_influence: np.ndarray
    seed_influence: Mapping[int, float] = field(default_factory=dict)
    # For each seed, how its units' influences differ from their mean over the seeds.
    interaction: Mapping[int, np.ndarray] = field(default_factory=dict)
    seed_df: float = math.inf  # the fewest seeds of any part, less one; infinite if no part is random
    folds: np.ndarray | None = None  # the fold of each unit, if every part is cross-validated
    support: int = 0  # the number of test rows that have a scored label


class Dispersion(NamedTuple):
    """How much more the folds vary than the rows predict."""

    factor: float
    df: float


class Interval(NamedTuple):
    """A 95% interval, with what measured its training variance and the degrees of freedom of its t."""

    low: float
    high: float
    training: TrainingVariance
    df: float


def jackknife(left_out: np.ndarray) -> np.ndarray:
    """Return each unit's influence, from the values of a statistic without each unit in turn."""
    return (left_out.mean() - left_out) * np.sqrt(1 - 1 / len(left_out))


def mean_over_seeds(runs: Mapping[int, Estimate]) -> Estimate:
    """Average one model's runs on one task. A single run leaves the variance between seeds unmeasured."""
    count = len(runs)
    value = float(np.mean([run.value for run in runs.values()]))
    unit_influence = np.mean([run.unit_influence for run in runs.values()], axis=0)
    mean = replace(next(iter(runs.values())), value=value, unit_influence=unit_influence, seed_df=count - 1)
    if count == 1:
        return mean
    scale = math.sqrt(count * (count - 1))  # so that the squares add up to the variance of the mean
    return replace(
        mean,
        seed_influence={seed: (run.value - value) / scale for seed, run in runs.items()},
        interaction={seed: (run.unit_influence - unit_influence) / scale for seed, run in runs.items()},
    )


def mean_of(estimates: Sequence[Estimate]) -> Estimate:
    """Average several estimates, such as those of a suite's tasks."""
    mean = _weighted_sum(estimates, [1 / len(estimates)] * len(estimates))
    # Unlike a weighted sum, fmean cannot round a mean of perfect scores to above 100.
    return replace(mean, value=fmean(estimate.value for estimate in estimates))


def gap_between(a: Estimate, b: Estimate) -> Estimate:
    """Return B minus A, paired by unit and by any seeds that both have."""
    return replace(_weighted_sum([a, b], [-1, 1]), support=b.support)


def _weighted_sum(estimates: Sequence[Estimate], weights: Sequence[float]) -> Estimate:
    """Add up estimates, and their influences unit by unit and seed by seed."""
    units = np.unique(np.concatenate([estimate.units for estimate in estimates]))
    unit_influence = np.zeros(len(units))
    seed_influence: dict[int, float] = defaultdict(float)
    interaction: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(len(units)))
    folds = np.zeros(len(units), int)
    for estimate, weight in zip(estimates, weights, strict=True):
        indices = np.searchsorted(units, estimate.units)
        unit_influence[indices] += weight * estimate.unit_influence
        for seed, influence in estimate.seed_influence.items():
            seed_influence[seed] += weight * influence
            interaction[seed][indices] += weight * estimate.interaction[seed]
        if estimate.folds is not None:
            folds[indices] = estimate.folds
    return Estimate(
        value=float(np.dot(weights, [estimate.value for estimate in estimates])),
        units=units,
        unit_influence=unit_influence,
        seed_influence=dict(seed_influence),
        interaction=dict(interaction),
        seed_df=min(estimate.seed_df for estimate in estimates),
        folds=folds if all(estimate.folds is not None for estimate in estimates) else None,
        support=sum(estimate.support for estimate in estimates),
    )


def fold_dispersion(tasks: Sequence[Estimate]) -> Dispersion:
    """Estimate the dispersion: the variance between folds over the rows' variance, pooled over tasks."""
    chi_square = 0.0
    df = 0
    for task in tasks:
        row_variance = _sum_of_squares(task.unit_influence)
        if task.folds is None or row_variance < ROUNDING**2:
            continue
        _, fold_index, unit_counts = np.unique(task.folds, return_inverse=True, return_counts=True)
        fold_influence = np.bincount(fold_index, task.unit_influence)
        fold_shares = unit_counts / unit_counts.sum()
        chi_square += float((fold_influence**2 / fold_shares).sum()) / row_variance
        df += len(unit_counts) - 1
    # Where no row has any influence, the folds agree exactly.
    return Dispersion(chi_square / df, df) if df else Dispersion(1.0, math.inf)


def interval_of(estimate: Estimate, dispersion: Dispersion) -> Interval | None:
    """Return the 95% interval, or None where neither test rows nor seeds give a variance."""
    unit_count = len(estimate.units)
    row_df = unit_count - 1
    row_variance = _sum_of_squares(estimate.unit_influence)
    training = _training_variance(estimate, dispersion)
    if training == "folds":
        variance = dispersion.factor * row_variance
        df = min(dispersion.df, row_df)
    elif training == "seeds":
        variance, df = _two_way_variance(estimate)
    else:
        variance = row_variance
        df = row_df
    if df <= 0 or unit_count == 1:
        return None
    # The same gap under every seed, with no test rows, shows only that the seed changed nothing.
    if unit_count == 0 and variance < ROUNDING**2:
        return None
    margin = max(_t_margin(variance, df), _rule_of_three(estimate.support))
    if training == "folds":  # folds may agree by chance, so the rows' own interval is the narrowest allowed
        margin = max(margin, _t_margin(row_variance, row_df))
    return Interval(round(estimate.value - margin, 9), round(estimate.value + margin, 9), training, df)


def _training_variance(estimate: Estimate, dispersion: Dispersion) -> TrainingVariance:
    """Choose between folds and seeds, by which has more degrees of freedom."""
    if estimate.seed_df == math.inf:
        return "deterministic"
    if estimate.folds is not None and dispersion.df >= estimate.seed_df:
        return "folds"
    return "seeds" if estimate.seed_df > 0 else "unmeasured"


def _t_margin(variance: float, df: float) -> float:
    """Return half the width of Student's interval."""
    return float(stdtrit(df, (1 + CONFIDENCE_LEVEL) / 2)) * math.sqrt(variance)


def _two_way_variance(estimate: Estimate) -> tuple[float, float]:
    """Return the variance over units and seeds, and its degrees of freedom."""
    row_variance = _sum_of_squares(estimate.unit_influence)
    seed_variance = _sum_of_squares(np.array(list(estimate.seed_influence.values())))
    interaction = sum(_sum_of_squares(influence) for influence in estimate.interaction.values())
    # Both variances include the interaction, so subtract it once. The total never falls below either one.
    row_variance -= min(interaction, row_variance, seed_variance)
    variance = row_variance + seed_variance
    if variance < ROUNDING**2:
        return 0.0, estimate.seed_df
    row_df = max(len(estimate.units) - 1, 1)
    satterthwaite_df = variance**2 / (row_variance**2 / row_df + seed_variance**2 / estimate.seed_df)
    return variance, satterthwaite_df


def _rule_of_three(rows: int) -> float:
    """Return the highest error rate, in percent, that is compatible with no error in this many rows.

    No margin is smaller, since the jackknife would call a perfect score, or a gap on a few rows, certain.
    """
    return 100 * (1 - (1 - CONFIDENCE_LEVEL) ** (1 / rows)) if rows else 0.0


def _sum_of_squares(influence: np.ndarray) -> float:
    return float(np.square(influence).sum())


def verdict_of(interval: Interval | None, margin: float = EQUIVALENCE_MARGIN) -> VerdictLabel:
    """Read the verdict off a gap's interval. A clear gap is better or worse, however small it is."""
    if interval is None or interval.training == "unmeasured":
        return "untested"
    if interval.low > 0:
        return "better"
    if interval.high < 0:
        return "worse"
    if -margin < interval.low and interval.high < margin:
        return "equivalent"
    return "unclear"
