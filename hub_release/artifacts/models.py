"""Finds a model's folder, and the files in it that decide what the model computes."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from safetensors import SafetensorError, safe_open

from hub_release.artifacts.registry import load_registry
from hub_release.core.errors import InputError, suggest
from hub_release.core.files import hash_file, hash_value
from hub_release.core.hub_errors import HUB_ID, hub_errors, retry

ModelKind = Literal["masked-lm", "classifier", "encoder", "other"]
Precision = Literal["fp32", "int8"]

# An export's graphs, as Optimum and transformers.js name them.
ONNX_FILES: dict[Precision, str] = {"fp32": "onnx/model.onnx", "int8": "onnx/model_quantized.onnx"}
ONNX_TOKENIZER = "onnx/tokenizer.json"
FP32_BYTES = 4  # of one weight
EXPORT = "onnx/export.json"
ADAPTER = "adapter_config.json"
T5_FAMILY = ("t5", "mt5", "umt5")  # whose encoder is used, and often saved, without the decoder
# Their pretrained checkpoints are discriminators, or have a head that transformers does not load.
_WITHOUT_MASK_HEAD = ("electra", "funnel", "deberta", "deberta-v2")
# In the order that transformers prefers: safetensors first, and a whole file before shards.
_WEIGHT_FORMATS = (
    ("model.safetensors", "model-*-of-*.safetensors"),
    ("pytorch_model.bin", "pytorch_model-*-of-*.bin"),
)
_ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
# Besides the weights, these decide what a model computes. Code is only run under --trust-remote-code.
_DEFINING_FILES = (
    "config.json",
    ADAPTER,
    "*token*.json",
    "vocab*",
    "merges.txt",
    "*.model",
    "*.codes",
    "*.py",
)
_METADATA_FILES = ("*.json", "*.txt")  # such as an index of shards, or classifier.json
_SUBFOLDERS_BUT_MODULES = "[!0-9]*/*"  # sentence-transformers numbers its modules, as in 1_Pooling


@dataclass(frozen=True)
class LocalModel:
    """A model whose files are on this machine."""

    name: str
    folder: Path
    source: str | None = None  # `owner/name@commit`, for a model from the Hub


def resolve_model(name: str | Path) -> LocalModel:
    """Find a model, and download it if it is on the Hub.

    Args:
        name: A folder, or a registry name or `owner/name` with an optional `@revision`. A bare registry name
            always means the released checkpoint: a folder of that name is `./name`.
    """
    if isinstance(name, Path):
        return _from_folder(name)
    registry = load_registry().models
    model, _, revision = name.partition("@")
    if model in registry:
        return _from_hub(name, _released_repo(model), revision)
    if name and Path(name).expanduser().exists():
        return _from_folder(Path(name))
    if HUB_ID.fullmatch(model):
        return _from_hub(name, model, revision)
    if "/" in name:
        return _from_folder(Path(name))  # which says that there is no such folder
    released = [variant for variant, listing in registry.items() if listing.repo_id]
    raise InputError(
        f"There is no released model or folder '{name}'. {suggest(model, released)} "
        "A model on the Hub is written owner/name."
    )


def tokenizer_folder(name: str) -> Path:
    """Return a folder with the model's tokenizer, as `resolve_model` does, but download no weights."""
    model, _, revision = name.partition("@")
    if model in load_registry().models:
        repo_id = _released_repo(model)
    elif Path(name).expanduser().is_dir():
        return Path(name).expanduser()
    elif HUB_ID.fullmatch(model):
        repo_id = model
    else:
        raise InputError(f"There is no folder {name}. Give a model's folder, or a Hub id as owner/name.")
    with hub_errors(f"the tokenizer of {name}"):
        return _download(repo_id, _resolve_commit(repo_id, revision), list(_DEFINING_FILES))


def full_weights(folder: Path) -> list[Path]:
    """List the files of a folder's whole model, in the format that transformers would load."""
    return _first_matches(folder, chain(*_WEIGHT_FORMATS))


def weight_files(folder: Path) -> list[Path]:
    """List the full weights, which for a bare adapter are its base's, and then any adapter's."""
    adapter = _first_matches(folder, _ADAPTER_WEIGHTS) if has_adapter(folder) else []
    return full_weights(base_folder(folder)) + adapter


def defining_files(folder: Path) -> list[Path]:
    """List the configuration, the tokenizer and any code. An adapter's files override its base's."""
    by_name = {
        file.name: file
        for directory in (base_folder(folder), folder)
        for pattern in _DEFINING_FILES
        for file in directory.glob(pattern)
        if file.is_file()
    }
    return sorted(by_name.values())


def model_files(folder: Path) -> list[Path]:
    """List all files that decide what a model computes."""
    return weight_files(folder) + defining_files(folder)


def is_model_file(name: str) -> bool:
    """Tell whether a file with this path in a model's folder can be one of its `model_files`."""
    patterns = chain(_DEFINING_FILES, _ADAPTER_WEIGHTS, *_WEIGHT_FORMATS)
    return "/" not in name and any(fnmatchcase(name, pattern) for pattern in patterns)


def weights_hash(folder: Path, digest: Callable[[Path], str] = hash_file) -> str:
    """Return the SHA-256 of the weights' file, or one hash of the hashes of its shards and its adapter."""
    files = weight_files(folder)
    if not files:
        raise InputError(f"{folder} has no model.safetensors or pytorch_model.bin. Give a saved model.")
    hashes = [digest(file) for file in files]
    return hashes[0] if len(hashes) == 1 else hash_value(hashes)


def model_inputs(label: str, folder: Path) -> dict[str, Path]:
    """Return a model's files as the inputs of a step, each under `label/NAME`."""
    return {f"{label}/{file.name}": file for file in model_files(folder)}


def read_config(folder: Path, name: str = "config.json") -> dict[str, Any]:
    """Read one of a model's JSON files. Where an adapter lacks it, read its base's."""
    path = folder / name
    if name != ADAPTER and not path.exists():
        path = base_folder(folder) / name
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path} is missing or damaged. Save or download the model again.") from error


def is_classifier(folder: Path) -> bool:
    """Tell whether a model, or its adapter, has a head for sequence classification."""
    if has_adapter(folder) and read_config(folder, ADAPTER).get("task_type") == "SEQ_CLS":
        return True
    architectures = read_config(folder).get("architectures") or ()
    return any(name.endswith("ForSequenceClassification") for name in architectures)


def class_labels(config: Mapping[str, Any]) -> list[str]:
    """Return a classifier's labels, in the order of its logits."""
    labels = {int(index): str(label) for index, label in (config.get("id2label") or {}).items()}
    count = len(labels) or config.get("num_labels", 2)  # transformers does not store its two default labels
    return [labels.get(index, f"LABEL_{index}") for index in range(count)]


def model_kind(folder: Path) -> ModelKind:
    """Tell what a model's head does. A configuration that names no class is taken for a pretrained one."""
    if is_classifier(folder):
        return "classifier"
    config = read_config(folder)
    architecture = (config.get("architectures") or ["ForPreTraining"])[0]
    if architecture.endswith("ForPreTraining") and config.get("model_type") in _WITHOUT_MASK_HEAD:
        return "encoder"
    if architecture.endswith(("ForMaskedLM", "ForPreTraining", "WithLMHeadModel")):
        return "masked-lm"
    return "encoder" if architecture.endswith("Model") and "Head" not in architecture else "other"


def parameter_count(folder: Path) -> int:
    """Count a model's parameters from its safetensors headers. Return 0 if they are missing or damaged."""
    count = 0
    try:
        for path in folder.glob("model*.safetensors"):
            with safe_open(path, "numpy") as file:
                count += sum(math.prod(file.get_slice(name).get_shape()) for name in file.keys())  # noqa: SIM118
    except SafetensorError:
        return 0
    return count


def has_adapter(folder: Path) -> bool:
    """Tell whether a folder holds a PEFT adapter."""
    return (folder / ADAPTER).is_file()


def base_folder(folder: Path) -> Path:
    """Return the folder with the full weights: this one, or that of the model which a bare adapter names."""
    if not has_adapter(folder) or full_weights(folder):
        return folder
    config = read_config(folder, ADAPTER)
    name = str(config.get("base_model_name_or_path"))
    name_at_revision = f"{name}@{config['revision']}" if config.get("revision") else name
    try:
        base = folder / name if (folder / name).is_dir() else _resolve_base(name_at_revision)
    except InputError as error:
        raise InputError(f"{folder} is an adapter, and needs its base model '{name}'. {error}") from error
    if not full_weights(base) or has_adapter(base):
        raise InputError(
            f"{folder} is an adapter of '{name}', which is not a plain model. Correct {ADAPTER}."
        )
    return base


@cache
def _resolve_base(name: str) -> Path:
    """Resolve an adapter's base once, so that a whole command uses one commit of it."""
    return resolve_model(name).folder


def _first_matches(folder: Path, patterns: Iterable[str]) -> list[Path]:
    """List the files of the first pattern that matches any."""
    for pattern in patterns:
        if files := sorted(folder.glob(pattern)):
            return files
    return []


def _released_repo(name: str) -> str:
    listing = load_registry().models[name]
    if listing.repo_id is None:
        remedy = listing.note or "`hub-release list` shows those that were."
        raise InputError(f"'{name}' was never released on the Hub. {remedy}")
    return listing.repo_id


def _from_folder(path: Path) -> LocalModel:
    folder = path.expanduser().resolve()
    if not folder.is_dir():
        raise InputError(f"{path} is not a folder. Give the folder that holds the model's config.json.")
    _check_model(folder, str(path))
    return LocalModel(folder.name, folder)


def _check_model(folder: Path, name: str) -> None:
    """Refuse a folder that holds neither a whole model nor a whole adapter. Messages call it `name`."""
    if has_adapter(folder):
        if not _first_matches(folder, _ADAPTER_WEIGHTS):
            raise InputError(f"{name} has {ADAPTER}, but no {_ADAPTER_WEIGHTS[0]}. Save the adapter again.")
    elif not (folder / "config.json").is_file():
        config = min(folder.glob("checkpoints/*/config.json"), default=None)
        remedy = f"Give one checkpoint, such as {config.parent}." if config else "Give a transformers model."
        raise InputError(f"{name} has no config.json. {remedy}")
    elif not full_weights(folder):
        raise InputError(f"{name} has no model.safetensors or pytorch_model.bin. Give a saved model.")


def _from_hub(name: str, repo_id: str, revision: str) -> LocalModel:
    """Download a model with its weights in one format."""
    with hub_errors(f"the model {repo_id}@{revision}" if revision else f"the model {repo_id}"):
        commit = _resolve_commit(repo_id, revision)
        for whole_file, shards in _WEIGHT_FORMATS:
            weights = [*_ADAPTER_WEIGHTS, whole_file, shards, f"*/{whole_file}"]
            folder = _download(repo_id, commit, [*_DEFINING_FILES, *_METADATA_FILES, *weights])
            if _first_matches(folder, [whole_file, shards]):
                break
    _check_model(folder, repo_id)
    if not has_adapter(folder) and is_classifier(folder):
        _download_export(repo_id, commit)
    return LocalModel(name, folder, f"{repo_id}@{commit}")


def _download_export(repo_id: str, commit: str) -> None:
    """Download a classifier's ONNX export, if it has one, with only the graph that `predict` prefers."""
    record = _download(repo_id, commit, [EXPORT], ignore_pattern=None) / EXPORT
    if record.is_file():
        has_int8 = ONNX_FILES["int8"] in record.read_text(encoding="utf-8")
        graph = ONNX_FILES["int8" if has_int8 else "fp32"]
        _download(repo_id, commit, [ONNX_TOKENIZER, graph], ignore_pattern=None)


def _resolve_commit(repo_id: str, revision: str) -> str:
    """Return the commit of a revision, or of the main branch if `revision` is empty."""
    from huggingface_hub import HfApi, is_offline_mode

    pinned = HfApi().resolve_revision(repo_id, revision=revision or None, local_files_only=is_offline_mode())
    return pinned.resolved


def _download(
    repo_id: str, commit: str, patterns: list[str], ignore_pattern: str | None = _SUBFOLDERS_BUT_MODULES
) -> Path:
    """Download the matching files of a commit into the Hub's cache, and return their folder."""
    from huggingface_hub import errors, get_cached_repo_tree, snapshot_download

    download = partial(
        snapshot_download, repo_id, revision=commit, allow_patterns=patterns, ignore_patterns=ignore_pattern
    )
    try:  # a copy that the cached listing shows to be whole needs no progress bars
        get_cached_repo_tree(repo_id, revision=commit)
        return Path(download(local_files_only=True))
    except (errors.CachedRepoTreeNotFoundError, errors.LocalEntryNotFoundError):
        return Path(retry(download))
