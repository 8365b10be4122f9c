"""Tests of paired differences."""

import warnings
from collections.abc import Mapping

import numpy as np

ALPHA = 0.05
_ROUNDING = 1e-9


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
    # With no spread t is infinite. That says that the seed changed nothing, not that the gap is certain.
    if np.ptp(differences) < _ROUNDING:
        return None, p_w
    return float(stats.ttest_1samp(differences, 0).pvalue), p_w


def holm(p_values: Mapping[str, float]) -> dict[str, float]:
    """Holm's step-down correction for testing all of these at once."""
    corrected, highest = {}, 0.0
    for place, name in enumerate(sorted(p_values, key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - place) * p_values[name])
        corrected[name] = min(1.0, highest)
    return corrected
