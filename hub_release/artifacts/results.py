"""One scored run of one model on one task, as stored under `results/`."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from hub_release.core.errors import InputError
from hub_release.core.files import Stored
from hub_release.core.manifest import MANIFEST, FileRecord, Manifest
from hub_release.core.settings import Settings
from hub_release.tasks.data import DataRecord
from hub_release.tasks.kinds import Labels, TaskKind

_CURRENT = "current.json"


class ProtocolRecord(Settings):
    """How a score was made. Scores compare only where `hash` agrees."""

    name: str
    hash: str
    deterministic: bool  # runs once, so it has no spread over seeds
    settings: dict[str, Any]


class Result(Stored):
    fingerprint: str  # of weights, tokenizer, protocol and data; the seed is apart
    model: str
    weights: str  # see `core.models.weights_hash`
    source: str | None = None  # `owner/name@commit`, for a model from the Hub
    task: str
    kind: TaskKind
    labels: list[str]
    metric: Literal["f1", "macro-f1"]
    data: DataRecord
    protocol: ProtocolRecord
    seed: int
    score: float = Field(ge=0, le=100)
    gold: Labels
    predictions: Labels
    demo: bool = False
    self_reported: bool = False
    details: dict[str, Any] = {}
    environment: dict[str, str] = {}
    seconds: float
    finished: str


class CurrentWeights(Stored):
    """The weights that a model's name meant when it was last scored."""

    weights: str


def model_folder(results: Path, model: str) -> Path:
    return results / re.sub(r"[^\w.@+-]", "--", model).lstrip(".")


def result_path(results: Path, model: str, task: str, fingerprint: str, seed: int) -> Path:
    return model_folder(results, model) / task / f"{fingerprint[:16]}-{seed}.json"


def mark_current(results: Path, model: str, weights: str) -> None:
    """Results of other weights under this name stay on disk, but are no longer shown."""
    CurrentWeights(weights=weights).write(model_folder(results, model) / _CURRENT)


def load_results(folder: str | Path) -> list[Result]:
    """The results of each model's current weights, from a run's folder or its `results/`."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the --out of `run` or `evaluate`.")
    root = folder / "results" if (folder / "results").is_dir() else folder
    results = []
    for model in sorted(root.glob("[!.]*/")):
        current = CurrentWeights.read(model / _CURRENT).weights if (model / _CURRENT).is_file() else None
        stored = [Result.read(path) for path in sorted(model.glob("*/[!.]*-*.json"))]
        results += [result for result in stored if current in (None, result.weights)]
    return results


def evaluation_outputs(folders: Iterable[Path]) -> dict[Path, FileRecord]:
    """The files that evaluation steps stand by. Results of earlier settings may lie beside them."""
    finished = [folder for folder in folders if (folder / MANIFEST).is_file()]
    return {
        folder / name: record for folder in finished for name, record in Manifest.of(folder).outputs.items()
    }


def evaluated(folders: Iterable[Path]) -> list[Result]:
    """The results among those files."""
    return [Result.read(path) for path in evaluation_outputs(folders) if path.name != _CURRENT]
