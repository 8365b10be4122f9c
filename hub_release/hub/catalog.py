"""Lists, downloads and loads released checkpoints."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hub_release.artifacts.models import LocalModel, resolve_model
from hub_release.artifacts.registry import load_registry, load_reported
from hub_release.core.errors import InputError
from hub_release.core.files import files_under, hash_file
from hub_release.core.progress import say

_BYTES_PER_PARAMETER = 4  # in fp32


@dataclass(frozen=True)
class ListedModel:
    """One checkpoint of the paper, as `hub-release list` shows it."""

    name: str
    repo_id: str | None  # None if it was never released
    description: str
    parameters: int
    estimated_bytes: int | None  # from the parameter count, not from the repository
    reported_average: float | None  # as the paper prints it
    recommended: bool
    note: str | None


def list_models() -> list[ListedModel]:
    """List every checkpoint of the paper, released or not. This needs no network."""
    registry = load_registry()
    reported = load_reported().models
    return [
        ListedModel(
            name=name,
            repo_id=model.repo_id,
            description=model.description,
            parameters=registry.parameters,
            estimated_bytes=registry.parameters * _BYTES_PER_PARAMETER if model.repo_id else None,
            reported_average=reported[name].average.mean if name in reported else None,
            recommended=name == registry.recommended,
            note=model.note,
        )
        for name, model in registry.models.items()
    ]


def download(name: str, to: str | Path | None = None) -> LocalModel:
    """Download a model into the Hub's cache. The result's `source` names the commit.

    Args:
        name: A released name or `owner/name`, each with an optional `@revision`.
        to: A folder that also gets a plain copy.
    """
    folder = None if to is None else Path(to).expanduser()
    if folder and folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give --to a folder.")
    model = resolve_model(name)
    if model.source is None:
        raise InputError(f"{name} is a folder on this machine, so there is nothing to download.")
    if folder is None:
        return model
    _copy(model.folder, folder)
    return replace(model, folder=folder)


def load(name: str | Path, trust_remote_code: bool = False) -> tuple[Any, Any]:
    """Load a stock masked language model or classifier, in fp32 and evaluation mode, and its tokenizer.

    Args:
        name: A released name, a Hub id or a folder.
        trust_remote_code: Run code that comes with the model.
    """
    model = resolve_model(name)
    if model.source:
        say(f"Loading {model.source}")

    from hub_release.encoder.checkpoints import load_model_and_tokenizer

    return load_model_and_tokenizer(model.folder, trust_remote_code)


def _copy(source: Path, target: Path) -> None:
    """Copy a model's files into `target`, and refuse to overwrite a file that differs."""
    destinations = {file: target / file.relative_to(source) for file in files_under(source)}
    for file, destination in destinations.items():
        if destination.exists() and not (destination.is_file() and hash_file(destination) == hash_file(file)):
            raise InputError(f"{destination} has other content and would be lost. Choose an empty --to.")
    try:
        for file, destination in destinations.items():
            destination.parent.mkdir(parents=True, exist_ok=True)
            if not destination.exists():
                partial = shutil.copyfile(file, destination.with_name(f".{file.name}.partial"))
                partial.replace(destination)
    except (PermissionError, NotADirectoryError) as error:
        raise InputError(f"{target} cannot be written: {error.strerror}. Choose another --to.") from error
