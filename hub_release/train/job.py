"""All that decides a trained classifier. Importing this module does not import torch."""

from dataclasses import dataclass
from functools import cached_property

from hub_release.core.files import hash_value
from hub_release.encoder.model import Model
from hub_release.harness.settings import FineTuning
from hub_release.train.examples import Examples

VERSION = 1  # raise it when the same job would give another classifier


@dataclass(frozen=True)
class Job:
    model: Model
    examples: Examples
    protocol: FineTuning
    seed: int
    folds: int | None = None
    demo: bool = False

    @cached_property
    def fingerprint(self) -> str:
        tasks = [
            [part.data.task.identity(include={"name", "labels", "only_if"}), part.data.record.hash]
            for part in self.examples.parts
        ]
        model = [self.model.weights_hash, self.model.definition_hash]
        folds = [self.folds, self.examples.folds.tolist()]
        return hash_value([VERSION, model, self.protocol.record.hash, self.seed, folds, tasks])
