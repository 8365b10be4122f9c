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

UNLABELLED = -1  # the target of a row that a task has no label for


@dataclass(frozen=True)
class TaskLoss:
    """One task's loss: cross-entropy or, for a multi-label task, the mean binary cross-entropy."""

    is_multilabel: bool
    weights: Tensor  # of each class or, for a multi-label task, of each label's positive rows

    @classmethod
    def weighted(cls, task: Task, labels: Labels, power: float) -> Self:
        """Weight each class by its inverse frequency in `labels`, raised to `power`."""
        counts = task.kind_rules.indicators(labels, len(task.labels)).sum(axis=0)
        if task.kind_rules.is_multilabel:
            weights = (np.maximum(len(labels) - counts, 1) / np.maximum(counts, 1)) ** power
        else:
            weights = np.maximum(counts, 1) ** -float(power)
            weights *= counts.sum() / (weights @ counts)  # so that the rows' weights average 1
        return cls(task.kind_rules.is_multilabel, torch.tensor(weights, dtype=torch.float32))

    @property
    def target_columns(self) -> int:
        """The width of the task's targets: a column of 0 and 1 for each label, or one of class ids."""
        return len(self.weights) if self.is_multilabel else 1

    def __call__(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Sum the loss over the rows of `logits` (rows, classes) and `targets` (rows, target_columns)."""
        weights = self.weights.to(logits.device)
        if not self.is_multilabel:
            return F.cross_entropy(logits, targets[:, 0], weights, ignore_index=UNLABELLED, reduction="sum")
        mask = (targets != UNLABELLED).float()
        total = F.binary_cross_entropy_with_logits(
            logits, targets * mask, weight=mask, reduction="sum", pos_weight=weights
        )
        return total / len(weights)


def multitask_loss(losses: Sequence[TaskLoss], logits: Tensor, targets: Tensor) -> Tensor:
    """Sum the loss over rows and tasks. A row counts only for the tasks that label it."""
    logits_by_task = logits.split([len(loss.weights) for loss in losses], dim=1)
    targets_by_task = targets.split([loss.target_columns for loss in losses], dim=1)
    task_losses = [
        loss(task_logits, task_targets)
        for loss, task_logits, task_targets in zip(losses, logits_by_task, targets_by_task, strict=True)
    ]
    return torch.stack(task_losses).sum()
