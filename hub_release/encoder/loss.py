"""The classification loss of one or more tasks, whose logits lie side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hub_release.tasks.kinds import Labels
from hub_release.tasks.task import Task

UNLABELLED = -1


@dataclass(frozen=True)
class TaskLoss:
    """Cross-entropy on a column of class ids, or binary cross-entropy on a column for each label."""

    is_multilabel: bool
    weights: Tensor  # of each class; with several labels, of each one's positive rows

    @classmethod
    def weighted(cls, task: Task, labels: Labels, power: float) -> Self:
        """Class weights are inverse frequencies to this power. Over the rows, they average 1."""
        counts = task.rules.indicators(labels, len(task.labels)).sum(axis=0)
        if task.rules.is_multilabel:
            weights = (np.maximum(len(labels) - counts, 1) / np.maximum(counts, 1)) ** power
        else:
            weights = np.maximum(counts, 1) ** -float(power)
            weights *= counts.sum() / (weights @ counts)
        return cls(task.rules.is_multilabel, torch.tensor(weights, dtype=torch.float32))

    @property
    def target_columns(self) -> int:
        return len(self.weights) if self.is_multilabel else 1

    def __call__(self, logits: Tensor, targets: Tensor) -> Tensor:
        weights = self.weights.to(logits.device)
        if not self.is_multilabel:
            return F.cross_entropy(logits, targets[:, 0], weights, ignore_index=UNLABELLED, reduction="sum")
        known = (targets != UNLABELLED).float()
        total = F.binary_cross_entropy_with_logits(
            logits, targets * known, known, reduction="sum", pos_weight=weights
        )
        return total / len(weights)


def summed_loss(losses: Sequence[TaskLoss], logits: Tensor, targets: Tensor) -> Tensor:
    """Over rows and tasks. A row teaches only the tasks that label it."""
    own_logits = logits.split([len(loss.weights) for loss in losses], dim=1)
    own_targets = targets.split([loss.target_columns for loss in losses], dim=1)
    return torch.stack([loss(*own) for loss, *own in zip(losses, own_logits, own_targets, strict=True)]).sum()
