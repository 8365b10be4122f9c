"""The paper's paired tests over seeds, for its Table 3 and for a table of scores. They give no verdict."""

import warnings
from collections.abc import Mapping

import numpy as np

from hub_release.artifacts.intervals import ROUNDING
from hub_release.artifacts.scores import Score

SEEDS_FOR_WILCOXON = 6  # with fewer seeds, that test's two-sided p cannot fall below 0.05


def paired_tests(a: Score, b: Score) -> tuple[float | None, float | None]:
    """Return the two-sided p of the paired t test and of Wilcoxon's signed-rank test, on shared seeds."""
    gaps = _gaps_by_seed(a, b)
    if len(gaps) < 2:
        return None, None
    if np.abs(gaps).max() < ROUNDING:
        return 1.0, 1.0
    from scipy import stats  # slow to import, and one seed never gets here

    # Equal gaps make t infinite. That shows that the seed changed nothing, and not that the gap is certain.
    p_t = float(stats.ttest_1samp(gaps, 0).pvalue) if np.ptp(gaps) >= ROUNDING else None
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        # The gaps are rounded, so that 70.3 - 70.1 and 50.3 - 50.1 tie.
        return p_t, float(stats.wilcoxon(gaps.round(9)).pvalue)


def _gaps_by_seed(a: Score, b: Score) -> np.ndarray:
    """Return B minus A under each seed that both have. A deterministic score holds under any seed."""
    seed_sets = [set(score.runs) for score in (a, b) if not score.is_fixed]
    seeds = sorted(set.intersection(*seed_sets)) if seed_sets else []
    return np.array([b.runs.get(seed, b.mean) - a.runs.get(seed, a.mean) for seed in seeds])


def holm(p_values: Mapping[str, float]) -> dict[str, float]:
    """Apply Holm's step-down correction for testing all of these at once."""
    corrected = {}
    highest = 0.0
    for index, name in enumerate(sorted(p_values, key=lambda name: p_values[name])):
        highest = max(highest, (len(p_values) - index) * p_values[name])
        corrected[name] = min(1.0, highest)
    return corrected
