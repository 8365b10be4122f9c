"""The paired permutation test over test rows, for a protocol that has no seeds to test over."""

from collections.abc import Sequence

import numpy as np

from hub_release.core.results import Result
from hub_release.report.counts import draw_batches, f1, generator_for, row_counts

_ROUNDING = 1e-9


def gaps_by_chance(pair: Sequence[Result]) -> np.ndarray:
    """The second minus the first, on each draw that swaps their answers on a random half of the rows."""
    counts = row_counts(pair)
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


def p_value(gap: float, by_chance: np.ndarray) -> float:
    """Two-sided. The gap itself counts as one draw, so p is never zero."""
    as_large = np.count_nonzero(np.abs(by_chance) >= abs(gap) - _ROUNDING)
    return (int(as_large) + 1) / (len(by_chance) + 1)
