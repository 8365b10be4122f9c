"""Temperature scaling. It changes how sure a classifier is, and never its answer."""

import numpy as np

from hub_release.tasks.kinds import Labels
from hub_release.tasks.task import Task

_MIN_TEMPERATURE = 0.25
_MAX_TEMPERATURE = 20


def fit_temperature(task: Task, logits: np.ndarray, labels: Labels) -> float:
    """Find the temperature that maximises the likelihood of rows that were not trained on.

    Targets are smoothed as if two more rows were coin tosses, so that a few rows which all came out right
    do not make the classifier certain.
    """
    from scipy.optimize import minimize_scalar
    from scipy.special import log_expit, log_softmax

    chance = 1 / (2 if task.kind_rules.is_multilabel else len(task.labels))
    indicators = task.kind_rules.indicators(labels, len(task.labels))
    targets = (indicators * len(labels) + 2 * chance) / (len(labels) + 2)

    def cross_entropy(log_temperature: float) -> float:
        scaled = logits.astype(float) / np.exp(log_temperature)
        if task.kind_rules.is_multilabel:
            return -(targets * log_expit(scaled) + (1 - targets) * log_expit(-scaled)).mean()
        return -(targets * log_softmax(scaled, axis=1)).mean()

    optimum = minimize_scalar(
        cross_entropy, bounds=np.log([_MIN_TEMPERATURE, _MAX_TEMPERATURE]), method="bounded"
    )
    return float(np.exp(optimum.x))
