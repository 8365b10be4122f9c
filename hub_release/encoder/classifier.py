"""Classifiers on an encoder: a new head to fine-tune, and linear heads on frozen features."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch.nn import functional as F

from hub_release.encoder.checkpoints import label_settings, load_classifier, load_encoder
from hub_release.encoder.engine import Engine
from hub_release.encoder.model import Model, ModelTokenizer
from hub_release.encoder.tokens import Tokens, token_count
from hub_release.tasks.leakage import Input
from hub_release.tasks.task import Task


@dataclass(frozen=True)
class LinearHead:
    """A classifier's last layer."""

    weight: np.ndarray  # a row for each class
    bias: np.ndarray

    def logits(self, features: np.ndarray) -> np.ndarray:
        return features @ self.weight.T + self.bias


class Features:
    """A frozen model's vector for each input. Each distinct input runs once, however many heads read it."""

    def __init__(
        self, tokenizer: ModelTokenizer, engine: Engine, encode: Callable[[list[Tokens]], np.ndarray]
    ) -> None:
        self.tokenizer, self.engine, self._encode = tokenizer, engine, encode
        self._known: dict[Input, np.ndarray] = {}

    @classmethod
    def embeddings(cls, model: Model, max_length: int) -> Self:
        """The mean of the encoder's final states."""
        tokenizer = model.tokenizer(max_length)
        engine = Engine(load_encoder(model.folder, model.trust_remote_code), model.runtime.repeatable())
        return cls(tokenizer, engine, engine.embed)

    def of(self, inputs: Sequence[Input]) -> np.ndarray:
        if unseen := self._unseen(inputs):
            self._known.update(zip(unseen, self._encode(self.tokenizer(unseen)), strict=True))
        return np.stack([self._known[row] for row in inputs])

    def seconds_for(self, inputs: Sequence[Input]) -> float:
        return token_count(self.tokenizer(self._unseen(inputs))) * self.engine.seconds_per_token(
            training=False
        )

    def forget(self) -> None:
        self._known.clear()
        self.tokenizer.known.clear()

    def _unseen(self, inputs: Sequence[Input]) -> list[Input]:
        return [row for row in dict.fromkeys(inputs) if row not in self._known]


def new_classifier(model: Model, task: Task, seed: int) -> Any:
    """The encoder under a new head, whose first weights follow from the seed."""
    torch.manual_seed(seed)
    return load_classifier(model.folder, task.labels, task.rules.problem_type, model.trust_remote_code)


def summed_loss(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Cross-entropy for class ids, and binary cross-entropy for rows of 0 and 1."""
    if targets.ndim == 2:
        return F.binary_cross_entropy_with_logits(logits, targets.float(), reduction="sum")
    return F.cross_entropy(logits, targets, reduction="sum")


def remove_last_layer(classifier: Any) -> tuple[str, LinearHead]:
    """The classifier then outputs what that layer received. Returns the layer's name and its weights."""
    name, layer = [item for item in classifier.named_modules() if isinstance(item[1], torch.nn.Linear)][-1]
    classifier.set_submodule(name, torch.nn.Identity())
    return name, LinearHead(layer.weight.numpy(force=True), layer.bias.numpy(force=True))


@contextmanager
def last_layer(classifier: Any, name: str, head: LinearHead, task: Task) -> Iterator[None]:
    """Inside the block, a classifier without its last layer is whole again, as one for `task`."""
    layer = torch.nn.Linear(*reversed(head.weight.shape))
    layer.load_state_dict({"weight": torch.from_numpy(head.weight), "bias": torch.from_numpy(head.bias)})
    classifier.set_submodule(name, layer)
    classifier.config.update(label_settings(task.labels, task.rules.problem_type))
    yield
    classifier.set_submodule(name, torch.nn.Identity())


def same_weights(one: Any, other: Any) -> bool:
    ours, theirs = one.state_dict(), other.state_dict()
    return ours.keys() == theirs.keys() and all(
        torch.equal(ours[key].cpu(), theirs[key].cpu()) for key in ours
    )
