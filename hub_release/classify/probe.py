"""The linear probe: class-weighted logistic regression on a frozen encoder."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from hub_release.classify.data import TaskData
from hub_release.classify.protocols import Probe
from hub_release.encoder.classifier import Features, LinearHead
from hub_release.tasks.kinds import Labels
from hub_release.tasks.leakage import Input

_CERTAIN_LOGIT = 30.0  # for a label on all training rows, and negated for a label on none


def fit_probe(
    features: Features, protocol: Probe, tasks: Sequence[TaskData], inputs: Sequence[Input]
) -> np.ndarray:
    """Fit a regression to each task's training rows, and return all tasks' logits for `inputs`."""
    heads = [
        fit_linear_head(
            features.embed(data.train.inputs),
            data.train.labels,
            len(data.task.labels),
            protocol.inverse_regularization,
        )
        for data in tasks
    ]
    layer = LinearHead(np.vstack([head.weight for head in heads]), np.hstack([head.bias for head in heads]))
    return layer.logits(features.embed(inputs))


def fit_linear_head(
    features: np.ndarray, labels: Labels, class_count: int, inverse_regularization: float
) -> LinearHead:
    """Fit logistic regression, and return it as a linear layer. A class with no row is never predicted."""
    scaler = StandardScaler()
    scaled_features = scaler.fit_transform(features.astype(np.float64))
    targets = np.asarray(labels)
    weight = np.zeros((class_count, features.shape[1]))
    bias = np.full(class_count, -_CERTAIN_LOGIT)
    # With a loose tolerance, rounding in the features would decide where the solver stops.
    solver = LogisticRegression(
        C=inverse_regularization, class_weight="balanced", solver="newton-cg", tol=1e-8, max_iter=200
    )
    if targets.ndim == 2:  # a multi-label task has a regression for each label
        for class_id, flags in enumerate(targets.T):
            if flags.all():
                bias[class_id] = _CERTAIN_LOGIT
            elif flags.any():
                solver.fit(scaled_features, flags)
                weight[class_id] = solver.coef_[0]
                bias[class_id] = solver.intercept_[0]
    else:
        class_ids = np.unique(targets)
        bias[class_ids[0]] = 0
        if len(class_ids) > 1:
            solver.fit(scaled_features, targets)
            # Of two classes, scikit-learn gives only the second a logit. The first keeps a logit of 0.
            fitted_ids = class_ids[1:] if len(class_ids) == 2 else class_ids
            weight[fitted_ids] = solver.coef_
            bias[fitted_ids] = solver.intercept_
    # Fold the standardisation into the layer, so that it takes raw features.
    weight /= scaler.scale_
    return LinearHead(weight, bias - weight @ scaler.mean_)
