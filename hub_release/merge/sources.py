"""The models that go into a merge, as transformers loads them, and the check that they can be merged."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import torch
import transformers

from hub_release.artifacts.models import has_adapter, model_kind, read_config
from hub_release.core.errors import InputError
from hub_release.encoder.checkpoints import load_as_saved, load_tokenizer
from hub_release.encoder.sentence_modules import MODULES, SentenceModules

# These keys of a configuration say how a model was trained or is run, and not what its weights mean.
_HARMLESS_SETTING = re.compile(
    "drop|initializer|init_std|_token_id|_index$|use_cache|compile|deterministic|sparse_pred|_weight$"
)
# These keys matter only to a classifier.
_HEAD_SETTING = re.compile("classifier|pooler|summary")


@dataclass(frozen=True, eq=False)
class LoadedModel:
    """One model of a merge. Weights in fp32 safetensors are mapped from their files, and not copied."""

    name: str
    model: Any
    tokenizer: Any
    modules: SentenceModules | None = None

    @classmethod
    def load(cls, name: str, folder: Path) -> Self:
        """Load the model in `folder`, unless it is an adapter or has a head that cannot be merged."""
        if has_adapter(folder):
            raise InputError(
                f"{folder} holds an adapter, which `merge` does not take. Merge it into its base."
            )
        if model_kind(folder) == "other":
            raise InputError(
                f"{name} cannot be merged: it has another kind of head, as a "
                f"{read_config(folder)['architectures'][0]}. Give masked language models, bare encoders or "
                "sequence classifiers."
            )
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)  # a missing pooler is drawn at random
            model = load_as_saved(folder)
        modules = SentenceModules(folder) if (folder / MODULES).is_file() else None
        return cls(name, model, load_tokenizer(folder), modules)

    @cached_property
    def weights(self) -> dict[str, torch.Tensor]:
        """The tensors to merge. A tied one is listed once, so that it stays tied."""
        # A masked language model's pooler is frozen: pretraining leaves it alone, and only some have one.
        weights = {name: weight for name, weight in self.model.named_parameters() if weight.requires_grad}
        saved_names = self.model.state_dict().keys()
        for name, buffer in self.model.named_buffers():
            if name in saved_names and buffer.is_floating_point():
                weights[name] = buffer
        return weights | (self.modules.weights if self.modules else {})

    @property
    def is_classifier(self) -> bool:
        """Whether the model has a head for sequence classification."""
        return type(self.model).__name__.endswith("ForSequenceClassification")

    @property
    def labels(self) -> list[str]:
        """A classifier's labels, in the order of its logits. Other models have none."""
        id2label = self.model.config.id2label if self.is_classifier else {}
        return [id2label[index] for index in sorted(id2label)]

    @property
    def settings(self) -> dict[str, Any]:
        """The part of the family's configuration that decides what the weights compute."""
        config = self.model.config
        family_keys = type(config)().to_dict().keys() - transformers.PreTrainedConfig().to_dict().keys()
        return {
            key: value
            for key, value in config.to_dict().items()
            if key in family_keys
            and not _HARMLESS_SETTING.search(key)
            and (self.is_classifier or not _HEAD_SETTING.match(key))
        }

    def check_finite(self) -> None:
        """Refuse a model with NaN or infinity in its weights."""
        for name, weight in self.weights.items():
            if not weight.sum().isfinite() and not weight.isfinite().all():  # the sum is far quicker
                raise InputError(
                    f"{self.name} cannot be merged: {name} holds NaN or infinity. Train it again."
                )


def check_mergeable(sources: Sequence[LoadedModel], base: LoadedModel | None = None) -> None:
    """Refuse models whose weights cannot be combined. The base need not have their pooling or prompts."""
    first, *others = [source for source in sources if source is not base] + ([base] if base else [])
    for other in others:
        conflict = find_conflict(first, other)
        if not conflict and other is not base:
            conflict = _find_module_conflict(first, other)
        if conflict:
            raise InputError(f"{first.name} and {other.name} cannot be merged: {conflict}")


def find_conflict(first: LoadedModel, other: LoadedModel) -> str | None:
    """Say why the weights of two models cannot be combined, with a remedy, or return None."""
    if type(first.model) is not type(other.model):
        return (
            f"one is a {type(first.model).__name__} and the other a {type(other.model).__name__}. "
            "Merge models of one kind, that were trained from one base."
        )
    if first.labels != other.labels:
        return (
            f"their labels are {first.labels} and {other.labels}. "
            "Merge classifiers that have the same labels in the same order."
        )
    if first.tokenizer.get_vocab() != other.tokenizer.get_vocab():
        return "their vocabularies differ. Merge models that share a tokenizer."
    if difference := _describe_difference(_shapes(first), _shapes(other)):
        return f"{difference}. Merge models that were trained from one base."
    if difference := _describe_difference(first.settings, other.settings):
        return f"in config.json, {difference}. Merge models that were trained under the same settings."
    return None


def _find_module_conflict(first: LoadedModel, other: LoadedModel) -> str | None:
    """Say how the sentence-transformers modules of two models differ, with a remedy, or return None."""
    first_settings = first.modules.settings if first.modules else {}
    other_settings = other.modules.settings if other.modules else {}
    if difference := _describe_difference(first_settings, other_settings):
        return (
            f"for sentence-transformers, {difference}. Merge models with the same modules and prompts, or "
            f"remove each {MODULES} to merge the encoders alone."
        )
    return None


def _shapes(model: LoadedModel) -> dict[str, list[int]]:
    return {name: list(weight.shape) for name, weight in model.weights.items()}


def _describe_difference(first: Mapping[str, Any], other: Mapping[str, Any]) -> str | None:
    """Describe the first key in which two mappings differ, or return None."""
    for key in {**first, **other}:
        first_value = first.get(key, "missing")
        other_value = other.get(key, "missing")
        if first_value != other_value:
            return f"{key} is {first_value} in one and {other_value} in the other"
    return None


@torch.no_grad()
def task_vector_norm(model: LoadedModel, base: LoadedModel) -> float:
    """Return the L2 norm of the difference between a model's weights and the base's."""
    squares = (
        (weight.double() - base.weights[name]).square().sum().item()
        for name, weight in sorted(model.weights.items())
    )
    return math.sqrt(sum(squares))
