"""One optimiser step of masked language modelling across all processes, and its learning rate."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from optimi import StableAdamW
from torch import Tensor

from hub_release.encoder.engine import Engine
from hub_release.encoder.hardware import has_compiler, memory_errors
from hub_release.encoder.tokens import Masked
from hub_release.pretrain.batches import assign_examples
from hub_release.pretrain.settings import Optimisation, PhaseSettings


def learning_rate(settings: PhaseSettings, step: int, total_steps: int) -> float:
    """Return the rate of a step, which counts from 0: a linear warm-up, and then the phase's schedule."""
    warmup_steps = math.ceil(settings.warmup_share * total_steps)
    if step < warmup_steps:
        return settings.learning_rate * (step + 1) / (warmup_steps + 1)
    if settings.schedule == "constant":
        return settings.learning_rate
    decay = 1 - math.sqrt(step / total_steps)
    return settings.learning_rate * (settings.final_factor + (1 - settings.final_factor) * decay)


class Trainer:
    """A masked language model with its StableAdamW optimiser, in one of the training processes."""

    def __init__(self, engine: Engine, settings: Optimisation, accelerator: Any) -> None:
        self.engine = engine
        self._peak_rate = settings.learning_rate
        self._accelerator = accelerator
        self._parameters = [parameter for parameter in engine.model.parameters() if parameter.requires_grad]
        matrices = [parameter for parameter in self._parameters if parameter.ndim > 1]
        norms_and_biases = [parameter for parameter in self._parameters if parameter.ndim <= 1]
        # Triton builds its launchers with a C compiler, at the first step.
        self._can_use_triton = engine.device.type == "cuda" and has_compiler(engine.device)
        self.optimizer = StableAdamW(
            [{"params": matrices}, {"params": norms_and_biases, "weight_decay": 0.0}],
            lr=settings.learning_rate,
            betas=settings.betas,
            eps=settings.epsilon,
            weight_decay=settings.weight_decay,
            decouple_lr=True,  # the decay is per step at the full rate, not multiplied by the rate
            triton=None if self._can_use_triton else False,  # None leaves the choice to optimi
        )

    def step(self, examples: Sequence[Masked], rate: float, global_targets: int | None = None) -> float:
        """Train on this process's examples at the learning rate `rate`, and return the batch's mean loss.

        `global_targets` counts the masked tokens of all processes. One process alone can leave it out.
        """
        self.engine.model.train()
        target_count = max(1, global_targets or sum(len(example.targets) for example in examples))
        loss_sum = self._sum_losses(examples, lambda loss: self._accelerator.backward(loss / target_count))
        if self._accelerator.num_processes > 1:
            # One sum a step, in place of DDP: processes run different numbers of micro-batches.
            for parameter in self._parameters:
                local_gradient = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
                parameter.grad = self._accelerator.reduce(local_gradient, "sum")
        for group in self.optimizer.param_groups:
            # A loaded state brings its own values of these.
            group.update(lr=rate, max_lr=self._peak_rate)
            if not self._can_use_triton:
                group["triton"] = False
        with memory_errors():
            self.optimizer.step()
        self.optimizer.zero_grad()
        return self._accelerator.reduce(loss_sum, "sum").item() / target_count

    @torch.no_grad()
    def loss(self, batches: Iterable[Sequence[Masked]]) -> float:
        """Return the mean loss for each masked token. All processes get all batches, and share the work."""
        accelerator = self._accelerator
        self.engine.model.eval()
        loss_sum = torch.zeros((), device=self.engine.device)
        target_count = 0
        for batch in batches:
            lengths = [len(example.tokens) for example in batch]
            counts = [len(example.targets) for example in batch]
            indices = assign_examples(lengths, counts, accelerator.process_index, accelerator.num_processes)
            loss_sum += self._sum_losses([batch[index] for index in indices], lambda loss: None)
            target_count += sum(counts)
        return accelerator.reduce(loss_sum, "sum").item() / max(1, target_count)

    def _sum_losses(self, examples: Sequence[Masked], on_loss: Callable[[Tensor], object]) -> Tensor:
        """Sum the loss of this process's examples, and call `on_loss` with that of each micro-batch."""

        def accumulate(micro_batches: list[list[int]]) -> Tensor:
            loss_sum = torch.zeros((), device=self.engine.device)
            for indices in micro_batches:
                loss = self.engine.masked_loss([examples[index] for index in indices])
                on_loss(loss)
                loss_sum += loss.detach()
            return loss_sum

        return self.engine.within_memory([example.tokens for example in examples], accumulate)
