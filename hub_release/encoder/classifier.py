"""Classifiers on an encoder: a new head to fine-tune, and linear heads on frozen features."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from hub_release.artifacts.heads import CHECKSUMS, Checksums
from hub_release.encoder.checkpoints import label_settings, load_classifier, load_encoder, save_checkpoint
from hub_release.encoder.engine import Engine
from hub_release.encoder.model import Model, ModelTokenizer
from hub_release.encoder.tokens import Tokens, token_count
from hub_release.tasks.kinds import TASK_KINDS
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


def new_classifier(model: Model, tasks: Sequence[Task], seed: int) -> Any:
    """The encoder under a new head, whose first weights follow from the seed.

    Several tasks' logits lie side by side, and are called `task:label`.
    """
    torch.manual_seed(seed)
    labels, kind = tasks[0].labels, tasks[0].rules
    if len(tasks) > 1:  # a stock pipeline must not take one softmax over all tasks
        labels = [f"{task.name}:{label}" for task in tasks for label in task.labels]
        kind = TASK_KINDS["multilabel"]
    return load_classifier(model.folder, labels, kind.problem_type, model.trust_remote_code)


def freeze(classifier: Any, embeddings: bool, layer_share: float) -> None:
    """Leave the embeddings and the lowest layers as they are. The backward pass then ends above them."""
    encoder, depth = classifier.base_model, getattr(classifier.config, "num_hidden_layers", 0)
    if embeddings:
        getattr(encoder, "embeddings", classifier.get_input_embeddings()).requires_grad_(False)
    stacks = (
        part for part in encoder.modules() if isinstance(part, torch.nn.ModuleList) and len(part) == depth
    )
    for layer in list(next(stacks, ()))[: int(layer_share * depth)]:
        layer.requires_grad_(False)


@torch.no_grad()
def divide_logits(classifier: Any, divisors: np.ndarray) -> None:
    """In the last layer's own weights, so that the checkpoint stays stock."""
    for parameter in _last_linear(classifier)[1].parameters():
        parameter.transpose(0, -1).div_(parameter.new_tensor(divisors))


def _last_linear(classifier: Any) -> tuple[str, torch.nn.Linear]:
    return [item for item in classifier.named_modules() if isinstance(item[1], torch.nn.Linear)][-1]


def remove_last_layer(classifier: Any) -> tuple[str, LinearHead]:
    """The classifier then outputs what that layer received. Returns the layer's name and its weights."""
    name, layer = _last_linear(classifier)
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


def save_classifier(classifier: Any, tokenizer: ModelTokenizer, folder: Path) -> None:
    tokenizer.stock.model_max_length = tokenizer.max_length  # so that `truncation=True` cuts as we did
    save_checkpoint(classifier, tokenizer.stock, folder)
    Checksums.of_model(folder).write(folder / CHECKSUMS)
