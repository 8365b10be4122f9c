"""Protocols: how an encoder is fitted to a task before it is scored."""

import math
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from hub_release.artifacts.results import ProtocolRecord
from hub_release.core.bundled import bundled, bundled_names, find_file
from hub_release.core.errors import InputError
from hub_release.core.files import hash_value
from hub_release.core.settings import Settings, load_settings, parse
from hub_release.core.yaml_files import read_lineage, read_yaml
from hub_release.tasks.suites import DEFAULT_SUITE

_FOLDER = "eval/protocols"


class Protocol(Settings):
    """The settings that every way of fitting has."""

    deterministic: ClassVar[bool]  # nothing in a fit is random, so it runs once

    name: str = Field(pattern=r"^\S[^\n]*$", max_length=100)  # filled in from the file's name
    method: str  # `finetune`, `probe`, or `multitask` for one classifier of all the tasks
    max_length: int | None = Field(ge=8)  # the tokens of a text that are read; null reads all
    default_suite: str = DEFAULT_SUITE  # what `evaluate` scores when it is given no task
    max_train_rows: int | None = Field(None, ge=2)  # row limits, which keep each class's share
    max_test_rows: PositiveInt | None = None  # row limits, which keep each class's share

    @property
    def record(self) -> ProtocolRecord:
        """The protocol as a result stores it, with the hash of all that can change a score."""
        # A run depends neither on the protocol's name, nor on which other seeds and tasks are run.
        settings = self.identity(exclude={"name", "seeds", "default_seeds", "default_suite"})
        return ProtocolRecord(
            name=self.name, hash=hash_value(settings), deterministic=self.deterministic, settings=settings
        )


class Probe(Protocol):
    """Logistic regression on the embeddings of a frozen encoder."""

    deterministic: ClassVar[bool] = True

    method: Literal["probe"]
    inverse_regularization: float = Field(gt=0)  # scikit-learn's C


class FineTuning(Protocol):
    """Fine-tuning with AdamW. A suite's tasks may share a classifier, and any other has its own."""

    deterministic: ClassVar[bool] = False

    method: Literal["finetune"]
    epochs: PositiveInt  # passes over the rows; giving it turns an inherited `narrow_epoch_power` off
    patience: PositiveInt | None = None  # stops after this many epochs without a better validation score
    batch_size: PositiveInt  # for AdamW, with a linear schedule
    learning_rate: float = Field(gt=0)  # for AdamW, with a linear schedule
    warmup_share: float = Field(ge=0, lt=1)  # for AdamW, with a linear schedule
    weight_decay: float = Field(ge=0)  # for AdamW, with a linear schedule
    max_gradient_norm: float = Field(gt=0)  # for AdamW, with a linear schedule
    seeds: list[NonNegativeInt] = Field(min_length=1)  # the seeds, and how many run by default
    default_seeds: PositiveInt  # the seeds, and how many run by default
    # The learning rate is multiplied by this over the model's hidden size.
    reference_width: PositiveInt | None = None
    head_learning_rate: float | None = Field(None, gt=0)  # the rate of the classification head
    class_weight_power: float = Field(0, ge=0, le=1)  # classes weigh as inverse frequency to this power
    freeze_embeddings: bool = False  # the embeddings are not trained
    frozen_layer_share: float = Field(0, ge=0, lt=1)  # this share of the lowest layers is not trained
    frozen_dropout: bool = True  # without it, frozen embeddings and layers read each text only once
    min_steps: NonNegativeInt = 0  # epochs are added until a run has this many steps
    # Epochs are multiplied by `reference_width` over the model's hidden size, to this power.
    narrow_epoch_power: float = Field(0, ge=0, le=1)
    keep_epoch: Literal["best", "last"] = "best"  # the epoch to score: `best` on validation, or `last`

    def learning_rate_for(self, width: int | None) -> float:
        """Return the encoder's peak learning rate, for a model of this hidden size."""
        return self.learning_rate * self._width_ratio(width)

    def epochs_for(self, rows: int, width: int | None) -> int:
        """Return the number of epochs for this number of rows and this hidden size."""
        epochs = round(self.epochs * max(1, self._width_ratio(width)) ** self.narrow_epoch_power)
        steps_per_epoch = math.ceil(rows / self.batch_size)
        return max(epochs, math.ceil(self.min_steps / steps_per_epoch))

    def _width_ratio(self, width: int | None) -> float:
        """Return how many times narrower a model is than `reference_width`."""
        return self.reference_width / width if self.reference_width and width else 1.0

    @model_validator(mode="after")
    def _check_seeds(self) -> Self:
        if len(set(self.seeds)) < len(self.seeds) or max(self.seeds) >= 2**32:
            raise ValueError("'seeds' must all differ, and be below 2^32")
        return self


class MultiTask(FineTuning):
    """Fine-tuning of one classifier for all the tasks that are given."""

    method: Literal["multitask"]  # type: ignore[assignment]
    keep_epoch: Literal["best", "last"] = "last"


class PredictDefaults(Settings):
    """The tasks that `train` and `predict` take by default, and the default findings file."""

    tasks: list[str]
    findings: str


_METHODS: dict[str, type[Protocol]] = {"finetune": FineTuning, "probe": Probe, "multitask": MultiTask}


def predict_defaults() -> PredictDefaults:
    """Load the bundled defaults of `train` and `predict`."""
    return load_settings(PredictDefaults, bundled("eval/predict.yaml"))


def load_protocol(name_or_path: str | Path, config_dir: Path = Path()) -> Protocol:
    """Load a bundled protocol by its name, or a YAML file by its path from `config_dir`."""
    path = find_file("protocol", name_or_path, _FOLDER, config_dir)
    *inherited_settings, file_settings = read_lineage(path, "protocol", _FOLDER, read_yaml)
    settings: dict[str, Any] = {}
    for overrides in (*inherited_settings, {"name": path.stem} | file_settings):
        if "epochs" in overrides:  # they are meant as given, whatever the model's width
            settings.pop("narrow_epoch_power", None)
        settings |= overrides
    protocol_class = _METHODS.get(str(settings.get("method")))
    if protocol_class is None:
        raise InputError(
            f"{path}: the key 'method' must be {' or '.join(_METHODS)}. "
            "Or start the file with `extends: paper` or `extends: probe`, and give only the keys that differ."
        )
    protocol = parse(protocol_class, settings, path)
    # Other settings must not pass for a bundled protocol's in tables and on cards.
    named_as_bundled = protocol.name in bundled_names(_FOLDER) and path != find_file(
        "", protocol.name, _FOLDER
    )
    if named_as_bundled and protocol.record.hash != load_protocol(protocol.name).record.hash:
        return protocol.model_copy(update={"name": f"{protocol.name}-custom"})
    return protocol


def with_options(protocol: Protocol, epochs: int | None = None, max_length: int | None = None) -> Protocol:
    """Apply a command's --epochs and --max-length to the protocol, under a name that says what changed."""
    if epochs is not None:
        if not isinstance(protocol, FineTuning):
            raise InputError(f"The protocol '{protocol.name}' does not fine-tune. Leave out --epochs.")
        changes = {"epochs": epochs, "min_steps": 0, "narrow_epoch_power": 0}
        protocol = _override(protocol, changes, "--epochs", f"{epochs}-epoch")
    if max_length is not None:
        protocol = _override(protocol, {"max_length": max_length}, "--max-length", f"{max_length}-token")
    return protocol


def _override(protocol: Protocol, changes: dict[str, Any], option: str, name_suffix: str) -> Protocol:
    """Validate the changes that an option makes. If they change nothing, the protocol keeps its name."""
    settings = protocol.model_dump()
    if settings | changes == settings:
        return protocol
    return parse(type(protocol), settings | changes | {"name": f"{protocol.name}-{name_suffix}"}, option)


def seed_list(protocol: Protocol, count: int | None = None) -> list[int]:
    """Return the seeds of `count` runs. A deterministic protocol runs once, under the seed 0."""
    if count is not None and count < 1:
        raise InputError(f"The number of seeds must be 1 or more, not {count}.")
    if not isinstance(protocol, FineTuning):
        return [0]
    if count is not None and count > len(protocol.seeds):
        raise InputError(
            f"{count} seeds were asked for, but the protocol '{protocol.name}' lists {len(protocol.seeds)}. "
            "Ask for fewer, or list more under 'seeds' in a protocol file."
        )
    return protocol.seeds[: count or protocol.default_seeds]
