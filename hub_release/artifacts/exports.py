"""The record of a classifier's ONNX export, which lies in `onnx/` beside its weights."""

from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar, Self

from hub_release.artifacts.classifiers import LAYOUT_KEY, ClassScore, TaskRecord
from hub_release.artifacts.models import EXPORT, ONNX_FILES, Precision, read_config
from hub_release.core.files import hash_file, hash_value
from hub_release.core.progress import say_once
from hub_release.core.records import Stored
from hub_release.core.settings import Record


class ExportScore(Record):
    """How one ONNX graph does on one task's rows."""

    task: str
    agreement: float  # the percentage of rows that get the same label as in fp32
    score: float | None = None  # None for a cross-validated classifier, which learnt from all of these rows
    low: float | None = None  # with `high`, the 95% interval of `score`
    high: float | None = None
    classes: list[ClassScore] = []

    def applied_to(self, record: TaskRecord) -> TaskRecord:
        """Return the task's record with this graph's scores. A cross-validated record stays as it is."""
        if record.cross_validated:
            return record
        scores = {"score": self.score, "low": self.low, "high": self.high, "classes": self.classes}
        return record.model_copy(update=scores)


class ExportRecord(Stored):
    """The files of an export, their scores, and the model that they were made from."""

    FORMAT: ClassVar[int] = 2  # 2 gives no score on training rows, and keeps no row's prediction

    model: str  # see `model_hash`
    window: int  # the most tokens that one forward pass takes
    files: dict[str, str]  # the SHA-256 of each, by its path in the classifier's folder
    # An int8 graph that was discarded has its scores too. Without rows to score, the lists are empty.
    scores: dict[Precision, list[ExportScore]]

    @classmethod
    def migrated(cls, content: dict[str, Any], version: int) -> dict[str, Any]:
        """Upgrade format 1, which stored each row's prediction under `scored`."""
        with suppress(AttributeError, KeyError, TypeError):  # validation says what a damaged file lacks
            for tasks in content["scores"].values():
                for task in tasks:
                    task.pop("scored", None)
        return content

    @classmethod
    def of(cls, folder: Path, weights: str) -> Self | None:
        """Read a folder's record. Return None unless it was made from these weights and configuration."""
        record = cls.read(folder / EXPORT) if (folder / EXPORT).is_file() else None
        if record and record.model != model_hash(folder, weights):
            say_once(f"The export in {folder} is of an earlier model, and is left aside. Export again.")
            return None
        return record

    @property
    def graphs(self) -> dict[Precision, str]:
        """The path of each graph that the export has, by its precision."""
        return {precision: name for precision, name in ONNX_FILES.items() if name in self.files}

    @property
    def int8_loss(self) -> float | None:
        """The points that int8 scores below fp32, on average over the tasks that have a score."""
        losses = [
            fp32.score - int8.score
            for fp32, int8 in zip(self.scores["fp32"], self.scores["int8"], strict=True)
            if fp32.score is not None and int8.score is not None
        ]
        return fmean(losses) if losses else None

    @property
    def int8_agreement(self) -> float | None:
        """The percentage of rows that keep their label in int8, on average over the tasks without a score."""
        agreements = [int8.agreement for int8 in self.scores["int8"] if int8.score is None]
        return fmean(agreements) if agreements else None


def model_hash(folder: Path, weights: str) -> str:
    """Hash all that decides a classifier's logits: its weights, its configuration and its tokenizer."""
    # Labels, task names and paths are left out, since `publish` may change them.
    ignored_endings = ("id2label", "label2id", LAYOUT_KEY, "_path", "_file")
    config = {key: value for key, value in read_config(folder).items() if not key.endswith(ignored_endings)}
    tokenizer_hashes = [
        hash_file(path) for pattern in ("tokenizer.*", "vocab.*") for path in sorted(folder.glob(pattern))
    ]
    return hash_value([weights, config, tokenizer_hashes])
