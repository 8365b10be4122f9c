"""From a model's name to a folder on this machine."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hub_release.core.errors import HubReleaseError, InputError, StepError, suggest
from hub_release.core.files import hash_file, hash_value
from hub_release.core.registry import load_registry

LOG_IN = "Run `hf auth login`, or set HF_TOKEN."
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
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


@contextmanager
def hub_errors(what: str) -> Iterator[None]:
    """Turn the Hub client's errors into ours. `what` reads like "the model owner/name"."""
    try:
        yield
    except Exception as error:
        ours = _explain(error, what)
        if ours is None:
            raise
        raise ours from error


def _explain(error: Exception, what: str) -> HubReleaseError | None:
    from huggingface_hub import constants, errors
    from huggingface_hub.utils import httpx

    not_cached = (errors.RevisionResolutionError, errors.LocalEntryNotFoundError)
    if isinstance(error, not_cached) and isinstance(error.__cause__, errors.HfHubHTTPError):
        error = error.__cause__  # the Hub did answer
    if isinstance(error, errors.LocalTokenNotFoundError):
        return InputError(f"A Hub token is needed for {what}. {LOG_IN}")
    if isinstance(error, errors.HFValidationError):
        return InputError(f"The name of {what} is not one that the Hub accepts. {error}")
    if isinstance(error, errors.GatedRepoError):
        return InputError(f"Access to {what} is gated. Accept its terms on the Hub. {LOG_IN}")
    if isinstance(error, errors.RepositoryNotFoundError):
        return InputError(
            f"The Hub does not have {what}, or it is private. Check the name. If it is private: {LOG_IN}"
        )
    if isinstance(error, errors.RevisionNotFoundError):
        return InputError(f"The Hub has no such revision of {what}. Check the tag, branch or commit.")
    if isinstance(error, errors.HfHubHTTPError):
        status = error.response.status_code
        answer = f"{status}, {error.server_message or error.response.reason_phrase}".rstrip(".")
        if status in (401, 403):
            return InputError(f"The Hub refused access to {what} ({answer}). Check the name. {LOG_IN}")
        if status == 429 or status >= 500:
            return StepError(f"The Hub cannot serve {what} now ({answer}). Run again later.")
        return InputError(f"The Hub refused the request for {what} ({answer}).")
    if isinstance(error, (*not_cached, ConnectionError, httpx.TransportError)):
        cause = (
            "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else f"{constants.ENDPOINT} does not answer"
        )
        return InputError(
            f"Cannot reach {what}: {cause}. Go online, or see `hub-release download --help` "
            "to prepare a machine that is offline."
        )
    return None
