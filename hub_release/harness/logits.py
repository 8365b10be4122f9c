"""From a classifier's logits to its answers."""

import numpy as np
from scipy.special import expit, softmax

from hub_release.core.errors import StepError
from hub_release.core.results import Labels, TaskKind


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
