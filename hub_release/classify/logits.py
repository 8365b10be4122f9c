"""The layout of a classifier's logits. Those of its tasks lie side by side, in the tasks' order."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, pairwise

import numpy as np

from hub_release.tasks.leakage import Input


def task_columns(label_counts: Iterable[int]) -> list[slice]:
    """Return the columns of each task, given how many labels each has."""
    return [slice(start, end) for start, end in pairwise(accumulate(label_counts, initial=0))]


def select_logits(logits: Mapping[Input, np.ndarray], inputs: Sequence[Input], columns: slice) -> np.ndarray:
    """Return one task's logits, with a row for each of `inputs`."""
    return np.array([logits[row][columns] for row in inputs])
