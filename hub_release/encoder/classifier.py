"""Classifiers on an encoder: a new head to fine-tune, and linear heads on frozen features."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import torch

from hub_release.core.errors import InputError
from hub_release.encoder.checkpoints import load_encoder, load_sequence_classifier
from hub_release.encoder.engine import Engine
from hub_release.encoder.model import Model, ModelTokenizer
from hub_release.encoder.tokens import token_count
from hub_release.tasks.kinds import TASK_KINDS
from hub_release.tasks.leakage import Input
from hub_release.tasks.task import Task


@dataclass(frozen=True)
class LinearHead:
    """A linear classifier on frozen features."""

    weight: np.ndarray  # (classes, hidden_size)
    bias: np.ndarray  # (classes,)

    def logits(self, features: np.ndarray) -> np.ndarray:
        """Map (inputs, hidden_size) to (inputs, classes)."""
        return features @ self.weight.T + self.bias


@dataclass(eq=False)
class Features:
    """A frozen encoder's embeddings. Each distinct input runs once, however many heads read it."""

    tokenizer: ModelTokenizer
    engine: Engine
    _cache: dict[Input, np.ndarray] = field(default_factory=dict)

    @classmethod
    def load(cls, model: Model, max_length: int | None) -> Self:
        """Load a model's encoder, to embed each input as the mean of its final states."""
        tokenizer = model.tokenizer(max_length)
        encoder = load_encoder(model.folder, model.trust_remote_code)
        return cls(tokenizer, Engine(encoder, model.runtime.repeatable()))

    def embed(self, inputs: Sequence[Input]) -> np.ndarray:
        """Return the inputs' embeddings, as (inputs, hidden_size)."""
        if uncached := self._uncached(inputs):
            self._cache.update(zip(uncached, self.engine.embed(self.tokenizer(uncached)), strict=True))
        return np.stack([self._cache[row] for row in inputs])

    def estimate_seconds(self, inputs: Sequence[Input]) -> float:
        """Estimate how long it will take to embed these inputs."""
        tokens = token_count(self.tokenizer(self._uncached(inputs)))
        return tokens * self.engine.seconds_per_token()

    def _uncached(self, inputs: Sequence[Input]) -> list[Input]:
        return [row for row in dict.fromkeys(inputs) if row not in self._cache]


def new_classifier(model: Model, tasks: Sequence[Task], seed: int) -> Any:
    """Load the encoder under a new head, which is initialised from the seed.

    With several tasks, their logits lie side by side, and are called `task:label`.
    """
    torch.manual_seed(seed)
    labels = tasks[0].labels
    kind = tasks[0].kind_rules
    if len(tasks) > 1:
        labels = [f"{task.name}:{label}" for task in tasks for label in task.labels]
        kind = TASK_KINDS["multilabel"]  # or a stock pipeline would take one softmax over all tasks
    classifier = load_sequence_classifier(model.folder, labels, kind.problem_type, model.trust_remote_code)
    _find_output_layer(classifier)  # a head that cannot be calibrated is refused before it is trained
    return classifier


def freeze(classifier: Any, embeddings: bool, layer_share: float) -> None:
    """Freeze the lowest share of the layers, and optionally the embeddings.

    If both are frozen, the backward pass ends above them.
    """
    modules = lowest_modules(classifier, layer_share)
    for module in modules if embeddings else modules[1:]:
        module.requires_grad_(False)


def lowest_modules(classifier: Any, layer_share: float) -> list[torch.nn.Module]:
    """Return the encoder's embeddings, and then that share of its layers, from the bottom up."""
    encoder = classifier.base_model
    depth = getattr(classifier.config, "num_hidden_layers", 0)
    embeddings = getattr(encoder, "embeddings", None) or classifier.get_input_embeddings()
    for module in encoder.modules():
        if isinstance(module, torch.nn.ModuleList) and len(module) == depth:  # families name it differently
            return [embeddings, *module[: int(layer_share * depth)]]
    return [embeddings]


@torch.no_grad()
def divide_logits(classifier: Any, divisors: np.ndarray) -> None:
    """Divide each logit by its divisor, in the output layer's weights, so that the checkpoint stays stock."""
    for parameter in _find_output_layer(classifier).parameters():
        parameter.transpose(0, -1).div_(parameter.new_tensor(divisors))


def _find_output_layer(classifier: Any) -> torch.nn.Linear:
    """Return the linear layer that gives the logits."""
    encoder_modules = set(classifier.base_model.modules())  # some families list their head first
    for module in reversed(list(classifier.modules())):
        is_in_head = isinstance(module, torch.nn.Linear) and module not in encoder_modules
        if is_in_head and module.out_features == classifier.config.num_labels:
            return module
    raise InputError(
        f"The head of {type(classifier).__name__} ends in no linear layer. Choose another model."
    )
