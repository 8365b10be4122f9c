"""Decides which files of a model's folder may be published."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from hub_release.artifacts.models import full_weights, model_kind, read_config
from hub_release.core.errors import InputError
from hub_release.encoder.sentence_modules import module_folders
from hub_release.hub.preview import json_strings
from hub_release.public.configs import CONFIG_FILES

# Besides weights and the model's own code, only these are copied. None can match a table or a secret.
_RELEASED_FILES = (
    "config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
    "vocab.txt", "vocab.json", "merges.txt", "bpe.codes", "spiece.model", "spm.model", "tokenizer.model",
    "sentencepiece*.model", "model.safetensors.index.json", "pytorch_model.bin.index.json",
    "LICEN[SC]E", "LICEN[SC]E.md", "LICEN[SC]E.txt", "modules.json", "router_config.json",
    "sentence_bert_config.json", "config_sentence_transformers.json", "config_setfit.json", "model_head.pkl",
)  # fmt: skip
_TOKENIZER_FILES = ("tokenizer.*", "vocab.*", "*.model")
_RELATIVE_IMPORT = re.compile(r"^\s*from \.(\w+) import", re.MULTILINE)


def release_files(folder: Path, recorded: Iterable[str] = ()) -> list[str]:
    """List the files that may leave the machine, as paths relative to the model's folder.

    `recorded` names files that should be there. They are listed even if they are missing, so that it shows.
    """
    folders = [folder]
    for module in module_folders(folder):  # of a sentence-transformers model
        folders += [module, *module.glob("*/")]
    files = [path for parent in folders for path in parent.glob("*") if path.is_file()]
    names = {*(path.relative_to(folder).as_posix() for path in files), *recorded}
    allowed = [name for name in names if any(map(PurePosixPath(name).match, _RELEASED_FILES))]
    if not any(fnmatchcase(name, pattern) for name in allowed for pattern in _TOKENIZER_FILES):
        raise InputError(f"{folder} has no tokenizer files. Save the model's tokenizer beside its weights.")
    weights = [path.relative_to(folder).as_posix() for parent in folders for path in full_weights(parent)]
    return sorted({*allowed, *weights, *_custom_code(folder)})


def is_sentence_transformer(folder: Path) -> bool:
    """Return whether the folder holds an encoder with the modules of sentence-transformers."""
    return (folder / "modules.json").is_file() and model_kind(folder) == "encoder"


def _custom_code(folder: Path) -> set[str]:
    """Return the Python files that a configuration's `auto_map` names, and those that they import."""
    auto_maps = [
        read_config(folder, name).get("auto_map") for name in CONFIG_FILES if (folder / name).is_file()
    ]
    # Each string is `module.Class`. Code in another repository, `owner/name--module.Class`, matches no file.
    modules = [reference.partition(".")[0] for reference in json_strings(auto_maps)]
    unvisited = {path.stem: path for path in folder.glob("*.py") if path.is_file()}
    names = set()
    while modules:
        if path := unvisited.pop(modules.pop(), None):
            names.add(path.name)
            modules += _RELATIVE_IMPORT.findall(path.read_text(errors="replace"))
    return names
