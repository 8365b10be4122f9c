"""Keeps the finished steps of earlier releases done when settings gain keys or change their defaults.

The tables are keyed by the names of settings classes.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

# A stored step that lacks one of these keys was made with this value. So a key that has it is left out of
# fingerprints and hashes, whatever its default is today. Enter each new key here, and never change a value.
UNRECORDED: dict[str, dict[str, Any]] = {
    "Base": {"model": None, "composer": None, "tiny": None},
    "Composer": {"repo": None, "revision": None},
    "CorpusSettings": {"sample_seed": None, "text_rows": []},
    "TokenSettings": {"hold_out": "documents"},
    "PhaseSettings": {"epochs": None, "tokens": None},
    "FineTuning": {
        "reference_width": None,
        "head_learning_rate": None,
        "class_weight_power": 0,
        "freeze_embeddings": False,
        "frozen_layer_share": 0,
        "frozen_dropout": True,
        "min_steps": 0,
        "narrow_epoch_power": 0,
        "keep_epoch": "best",
    },
    "MultiTask": {"keep_epoch": "last"},
    "Download": {"format": None},
    "Task": {
        **dict.fromkeys(["citation", "license", "only_if", "local_note", "authors_scored"]),
        **dict.fromkeys(["dataset", "config", "revision", "url", "sha256", "downloads"]),
        **dict.fromkeys(["pair", "label", "positive_from", "group", "fold", "suite"]),
        **dict.fromkeys(["prepare", "folds"]),
        "text": "text",
        "drop_unlabelled": False,
        "public": False,
        "held_out": 0.2,
        "split_by": "group",
        "stratify_on": "id",
    },
}

# Defaults that were corrected. A step that was finished under one stays done while the key is left unset.
FORMER_DEFAULTS: dict[str, dict[str, Any]] = {"CorpusSettings": {"sample_seed": None}}

# The generator that a bundled study named before. A run whose corpus it has written keeps it.
FORMER_GENERATORS = {"Qwen/Qwen3.5-122B-A10B-GPTQ-Int4": "Qwen/Qwen3.5-122B-A10B"}

# The filter that a bundled study had in place of this keyword list. A corpus that it has filtered keeps it.
FORMER_KEYWORD_FILTERS = {"climate-authors": {"keywords": "climate", "keyword_rule": "any"}}

# The warm-up that a bundled recipe had before. A run that has finished pretraining under it keeps it.
FORMER_WARMUPS = {"paper": 0.0}


def values_for(table: dict[str, dict[str, Any]], settings: object) -> dict[str, Any]:
    """Return what one of these tables holds for the class of `settings` and for its base classes."""
    names = [cls.__name__ for cls in reversed(type(settings).mro())]
    return {key: value for name in names for key, value in table.get(name, {}).items()}


def recorded_files(folder: Path, label: str, inputs: Iterable[str]) -> list[Path]:
    """List a manifest's inputs under `label` that are still in `folder`.

    An old manifest lists a file once for each link to it, and its fingerprint needs every one of those paths.
    """
    paths = (folder / key.removeprefix(f"{label}/") for key in inputs if key.startswith(f"{label}/"))
    return [path for path in paths if path.is_file()]
