"""The linear probe: class-weighted logistic regression on a frozen encoder."""

import time

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from hub_release.encoder.classifier import Features, LinearHead
from hub_release.harness.metrics import measure
from hub_release.harness.runs import Outcome
from hub_release.harness.settings import Probe
from hub_release.tasks.data import TaskData
from hub_release.tasks.kinds import Labels
from hub_release.tasks.leakage import Input

_CERTAIN = 30.0  # the logit of what training shows always, or never


def probe_inputs(rows: TaskData) -> list[Input]:
    """Training rows, then test rows. The probe chooses nothing, so it never reads validation."""
    return rows.train.inputs + rows.test.inputs


def run_probe(features: Features, rows: TaskData, protocol: Probe) -> tuple[LinearHead, Outcome]:
    started, task = time.monotonic(), rows.task
    train, test = np.split(features.of(probe_inputs(rows)), [len(rows.train)])
    head = fit_linear_head(train, rows.train.labels, len(task.labels), protocol.inverse_regularization)
    logits = head.logits(test)
    predictions = task.rules.decide(logits)
    return head, Outcome(
        predictions,
        measure(task.kind, rows.test.labels, predictions, len(task.labels)),
        features.tokenizer.max_length,
        time.monotonic() - started,
        task.rules.confidence(logits),
        environment=features.engine.description,
    )


def fit_linear_head(
    features: np.ndarray, labels: Labels, class_count: int, inverse_regularization: float
) -> LinearHead:
    """Fit on standardised features; the head takes raw ones. A class with no row is never predicted."""
    scaler = StandardScaler()
    scaled, targets = scaler.fit_transform(features.astype(np.float64)), np.asarray(labels)
    weight, bias = np.zeros((class_count, scaled.shape[1])), np.full(class_count, -_CERTAIN)
    # Solved tightly, so that rounding in the features cannot move the point at which the solver stops.
    solver = LogisticRegression(
        C=inverse_regularization, class_weight="balanced", solver="newton-cg", tol=1e-8, max_iter=200
    )
    if targets.ndim == 2:
        for label, column in enumerate(targets.T):
            if column.all():
                bias[label] = _CERTAIN
            elif column.any():
                solver.fit(scaled, column)
                weight[label], bias[label] = solver.coef_[0], solver.intercept_[0]
    else:
        present = np.unique(targets)
        bias[present[0]] = 0
        if len(present) > 1:
            solver.fit(scaled, targets)
            fitted = present[1:] if len(present) == 2 else present  # two classes share one logit
            weight[fitted], bias[fitted] = solver.coef_, solver.intercept_
    weight /= scaler.scale_
    return LinearHead(weight, bias - weight @ scaler.mean_)
