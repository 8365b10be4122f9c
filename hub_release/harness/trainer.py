"""One optimiser step of fine-tuning."""

import math
from collections.abc import Sequence

import torch
from torch.nn import functional

from hub_release.core.errors import StepError
from hub_release.encoder.engine import Engine
from hub_release.encoder.tokens import Tokens
from hub_release.harness.settings import FineTuning
from hub_release.tasks.kinds import Labels


class Trainer:
    """AdamW on a classifier. A batch has the same gradient however it is cut into micro-batches."""

    def __init__(self, engine: Engine, protocol: FineTuning, total_steps: int) -> None:
        self.engine, self.protocol, self.total_steps = engine, protocol, total_steps
        self.steps_done = 0
        self._parameters = [parameter for parameter in engine.model.parameters() if parameter.requires_grad]
        matrices = [parameter for parameter in self._parameters if parameter.ndim > 1]
        norms_and_biases = [parameter for parameter in self._parameters if parameter.ndim <= 1]
        self.optimizer = torch.optim.AdamW(
            [{"params": matrices}, {"params": norms_and_biases, "weight_decay": 0.0}],
            lr=protocol.learning_rate,
            weight_decay=protocol.weight_decay,
            fused=True,
        )

    def step(self, docs: Sequence[Tokens], labels: Labels) -> float:
        """Learn from one whole batch, and return its mean loss."""
        loss = self.backward(docs, labels)
        norm = torch.nn.utils.clip_grad_norm_(self._parameters, self.protocol.max_gradient_norm)
        if not (math.isfinite(loss) and norm.isfinite()):
            raise StepError(
                f"The loss or its gradient is NaN or infinite at step {self.steps_done + 1}. "
                "Check the model's weights, or lower 'learning_rate' in a protocol file."
            )
        for group in self.optimizer.param_groups:
            group["lr"] = self.learning_rate()
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.steps_done += 1
        return loss

    def backward(self, docs: Sequence[Tokens], labels: Labels) -> float:
        """Add the gradient of the batch's mean loss. Rows of 0 and 1 make the loss multi-label."""
        self.engine.model.train()
        targets = torch.tensor(labels, device=self.engine.device)
        total = torch.zeros((), device=self.engine.device)
        for indices in self.engine.micro_batches(docs):
            logits = self.engine.class_logits([docs[index] for index in indices])
            loss = _summed_loss(logits, targets[indices]) / targets.numel()
            loss.backward()
            total += loss.detach()
        return total.item()

    def learning_rate(self) -> float:
        """Of the next step: a linear warm-up, and then a linear fall to 0."""
        warmup = math.ceil(self.protocol.warmup_share * self.total_steps)
        if self.steps_done < warmup:
            return self.protocol.learning_rate * self.steps_done / warmup
        return (
            self.protocol.learning_rate * (self.total_steps - self.steps_done) / (self.total_steps - warmup)
        )


def _summed_loss(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    if targets.ndim == 2:
        return functional.binary_cross_entropy_with_logits(logits, targets.float(), reduction="sum")
    return functional.cross_entropy(logits, targets, reduction="sum")
