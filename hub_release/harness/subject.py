"""A model under evaluation, and what identifies it."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from hub_release.artifacts.models import LocalModel, defining_files, resolve_model, weights_hash
from hub_release.artifacts.results import model_folder
from hub_release.core.errors import InputError, StepError
from hub_release.core.files import hash_file, hash_value
from hub_release.encoder.runtime import Runtime


@dataclass(frozen=True)
class Subject:
    model: LocalModel
    runtime: Runtime = field(default_factory=Runtime)
    trust_remote_code: bool = False

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def folder(self) -> Path:
        return self.model.folder

    @cached_property
    def weights(self) -> str:
        return weights_hash(self.folder)

    @cached_property
    def definition(self) -> str:
        """One hash of the configuration and the tokenizer."""
        return hash_value({file.name: hash_file(file) for file in defining_files(self.folder)})

    def check_unchanged(self) -> None:
        """After loading: a training job may have saved over the files since they were hashed."""
        now = Subject(self.model)
        if (now.weights, now.definition) != (self.weights, self.definition):
            raise StepError(f"{self.folder} changed while it was being scored. Score a copy of it.")


def read_config(folder: Path) -> dict[str, Any]:
    path = folder / "config.json"
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path} is missing or damaged. Save or download the model again.") from error


def is_classifier(folder: Path) -> bool:
    architectures = read_config(folder).get("architectures") or ()
    return any(name.endswith("ForSequenceClassification") for name in architectures)


def resolve_distinct(names: Sequence[str | Path]) -> list[LocalModel]:
    """Each model once. Folders that share a name get as many parents as it takes to tell them apart."""
    models = list(dict.fromkeys(map(resolve_model, names)))
    longest = max(len(model.folder.parts) for model in models)
    for depth in range(2, longest + 2):
        counts = Counter(map(_results_name, models))
        if len(counts) == len(models):
            return models
        models = [
            replace(model, name=Path(*model.folder.parts[-depth:]).as_posix())
            if counts[_results_name(model)] > 1 and model.source is None
            else model
            for model in models
        ]
    clash = max(models, key=lambda model: counts[_results_name(model)])
    raise InputError(f"Two models would both be stored as '{clash.name}'. Rename one of them.")


def _results_name(model: LocalModel) -> str:
    return model_folder(Path(), model.name).name.casefold()  # some file systems ignore case
