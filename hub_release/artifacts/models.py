"""From a model's name to a folder on this machine."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hub_release.artifacts.registry import load_registry
from hub_release.core.errors import InputError, suggest
from hub_release.core.files import hash_file, hash_value
from hub_release.core.hub_errors import HUB_ID, hub_errors

# As transformers prefers them: safetensors first, and a whole file before shards.
_WEIGHT_FORMATS = (
    ("model.safetensors", "model-*-of-*.safetensors"),
    ("pytorch_model.bin", "pytorch_model-*-of-*.bin"),
)
_DEFINING_FILES = ("config.json", "*token*.json", "vocab*", "merges.txt", "*.model", "*.codes", "*.py")
_SMALL_FILES = ("*.json", "*.txt", "*.model", "*.py")  # code is only run under --trust-remote-code


@dataclass(frozen=True)
class LocalModel:
    name: str
    folder: Path
    source: str | None = None  # `owner/name@commit`, for a model from the Hub


def resolve_model(name: str | Path) -> LocalModel:
    """A registry name or `owner/name`, each with an optional `@revision`, or a folder.

    A bare registry name always means the released checkpoint: a folder of that name is `./name`.
    """
    if isinstance(name, Path):
        return _from_folder(name)
    known = load_registry().models
    model, _, revision = name.partition("@")
    if model in known:
        return _from_hub(name, _released_repo(model), revision)
    if name and Path(name).expanduser().exists():
        return _from_folder(Path(name))
    if HUB_ID.fullmatch(model):
        return _from_hub(name, model, revision)
    if "/" in name:
        return _from_folder(Path(name))
    released = [key for key, entry in known.items() if entry.repo_id]
    raise InputError(
        f"There is no released model or folder '{name}'. {suggest(model, released)} "
        "A model on the Hub is written owner/name."
    )


def weights_hash(folder: Path) -> str:
    """The SHA-256 of the weights' file, or one hash of the hashes of its shards."""
    files = _weight_files(folder)
    if not files:
        raise InputError(f"{folder} has no model.safetensors or pytorch_model.bin. Give a saved model.")
    return hash_file(files[0]) if len(files) == 1 else hash_value([hash_file(file) for file in files])


def defining_files(folder: Path) -> list[Path]:
    """Besides the weights, these decide what a model computes. A card or a log does not."""
    return sorted({file for pattern in _DEFINING_FILES for file in folder.glob(pattern) if file.is_file()})


def model_inputs(label: str, folder: Path) -> dict[str, Path]:
    """A model's folder as the inputs of a step."""
    return {f"{label}/{file.name}": file for file in (*_weight_files(folder), *defining_files(folder))}


def _weight_files(folder: Path) -> list[Path]:
    found = (sorted(folder.glob(pattern)) for weights in _WEIGHT_FORMATS for pattern in weights)
    return next(filter(None, found), [])


def _released_repo(name: str) -> str:
    entry = load_registry().models[name]
    if entry.repo_id is None:
        remedy = entry.note or "`hub-release list` shows those that were."
        raise InputError(f"'{name}' was never released on the Hub. {remedy}")
    return entry.repo_id


def _from_folder(path: Path) -> LocalModel:
    folder = path.expanduser().resolve()
    if not folder.is_dir():
        raise InputError(f"{path} is not a folder. Give the folder that holds the model's config.json.")
    _check_model(folder, str(path))
    return LocalModel(folder.name, folder)


def _check_model(folder: Path, shown: str) -> None:
    if not (folder / "config.json").is_file():
        inside = next(iter(sorted(folder.glob("checkpoints/*/config.json"))), None)
        remedy = f"Give one checkpoint, such as {inside.parent}." if inside else "Give a transformers model."
        raise InputError(f"{shown} has no config.json. {remedy}")
    if not _weight_files(folder):
        raise InputError(f"{shown} has no model.safetensors or pytorch_model.bin. Give a saved model.")


def _from_hub(name: str, repo_id: str, revision: str) -> LocalModel:
    from huggingface_hub import HfApi, is_offline_mode

    with hub_errors(f"the model {repo_id}" + (f"@{revision}" if revision else "")):
        pinned = HfApi().resolve_revision(
            repo_id, revision=revision or None, local_files_only=is_offline_mode()
        )
        for weights in _WEIGHT_FORMATS:
            folder = _snapshot(repo_id, pinned.resolved, [*_SMALL_FILES, *weights])
            if any(any(folder.glob(pattern)) for pattern in weights):
                break
    _check_model(folder, repo_id)
    return LocalModel(name, folder, f"{repo_id}@{pinned.resolved}")


def _snapshot(repo_id: str, commit: str, wanted: list[str]) -> Path:
    from huggingface_hub import errors, get_cached_repo_tree, snapshot_download

    fetch = partial(snapshot_download, repo_id, revision=commit, allow_patterns=wanted, ignore_patterns="*/*")
    try:  # a copy that the cached listing shows to be whole needs no progress bars
        get_cached_repo_tree(repo_id, revision=commit)
        return Path(fetch(local_files_only=True))
    except (errors.CachedRepoTreeNotFoundError, errors.LocalEntryNotFoundError):
        return Path(fetch())
