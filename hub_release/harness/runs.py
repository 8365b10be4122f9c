"""A run: one model, task, protocol and seed, with the file that keeps its result."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hub_release.artifacts.heads import HeadRecord
from hub_release.artifacts.results import Result, result_path
from hub_release.core.errors import DamagedFile, InputError
from hub_release.core.files import hash_value
from hub_release.core.progress import say
from hub_release.core.records import library_versions
from hub_release.encoder.model import Model
from hub_release.harness.settings import Protocol
from hub_release.tasks.data import Splits, TaskData, cap_rows, load_task_data
from hub_release.tasks.kinds import Labels
from hub_release.tasks.task import Task

VERSION = 1  # raise it when the same model, rows and settings would give other predictions
_library_versions = cache(library_versions)


class TaskLoader:
    """Tasks' rows as a protocol uses them. Each task is read once, however many models are scored."""

    def __init__(self, data: Path | None, splits: Splits = "paper") -> None:
        self.data, self.splits = data, splits
        self._loaded: dict[tuple[str, int | None, int | None], TaskData] = {}

    def rows(self, task: Task, protocol: Protocol) -> TaskData:
        key = repr(task), protocol.max_train_rows, protocol.max_test_rows
        if key not in self._loaded:
            rows = cap_rows(load_task_data(task, self.data, self.splits), *key[1:])
            if not task.can_score(rows.test.labels):
                raise InputError(
                    f"The test split of the task {task.name} ({rows.record.origin}) has no positive row, so "
                    "every model would score 0. Add some, or leave the task out."
                )
            self._loaded[key] = rows
        return self._loaded[key]


@dataclass(frozen=True)
class Outcome:
    """How a fitted classifier did on the test rows."""

    predictions: Labels
    score: float
    max_length: int | None  # a baseline reads the whole text
    seconds: float
    confidence: np.ndarray
    details: dict[str, Any] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Run:
    model: Model
    rows: TaskData
    protocol: Protocol
    seed: int = 0
    demo: bool = False

    def __str__(self) -> str:
        seed = "" if self.protocol.deterministic else f", seed {self.seed}"
        return f"{self.model.name} on {self.rows.task.name}{seed}"

    @cached_property
    def fingerprint(self) -> str:
        task = self.rows.task
        return hash_value(
            {
                "version": VERSION,
                "weights": self.model.weights_hash,
                "definition": self.model.definition_hash,
                "protocol": self.protocol.record.hash,
                "data": self.rows.record.hash,
                "task": [task.kind, task.labels, task.rules.metric],
            }
        )

    def path(self, results: Path) -> Path:
        return result_path(results, self.model.name, self.rows.task.name, self.fingerprint, self.seed)

    def classifier_folder(self, results: Path) -> Path:
        """Named as the result is, so that no run ever replaces another's classifier."""
        return results.parent / "classifiers" / self.path(results).relative_to(results).with_suffix("")

    def stored(self, results: Path) -> Result | None:
        """The result of this very run, if it was made before and is intact."""
        path = self.path(results)
        if not path.is_file():
            return None
        try:
            result = Result.read(path)
            intact = result.gold == self.rows.test.labels
        except DamagedFile:
            intact = False
        if not (intact and (result.fingerprint, result.seed) == (self.fingerprint, self.seed)):
            say(f"{path} is damaged or was edited, so it will be made again.")
            return None
        return result.model_copy(update=self._description())

    def result(self, outcome: Outcome) -> Result:
        confidence = outcome.confidence.astype(float).round(3).tolist()
        return Result(
            **self._description(),
            fingerprint=self.fingerprint,
            weights=self.model.weights_hash,
            seed=self.seed,
            score=outcome.score,
            gold=self.rows.test.labels,
            predictions=outcome.predictions,
            details={"max_length": outcome.max_length, "confidence": confidence} | outcome.details,
            environment=_library_versions() | outcome.environment,
            seconds=round(outcome.seconds, 2),
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
        )

    def keep(self, result: Result, results: Path) -> None:
        """Store the result as the only one of these weights, rows, protocol and seed."""
        path = self.path(results)
        if not path.is_file() or path.read_bytes() != result.as_bytes(indent=None):
            result.write(path, indent=None)
        for other in set(path.parent.glob(f"[!.]*-{self.seed}.json")) - {path}:
            # An earlier tokenizer or configuration would otherwise count as a second run.
            with suppress(InputError):  # whoever reads a damaged file says so
                if _same_cell(Result.read(other), result):
                    other.rename(other.with_suffix(".superseded"))

    def head_record(self, test_score: float, max_length: int) -> HeadRecord:
        task = self.rows.task
        return HeadRecord(
            **self._task_description(),
            title=task.title,
            only_if=task.only_if,
            score=test_score,
            seed=self.seed,
            max_length=max_length,
            data_license=task.license,
            citation=task.citation,
            weights=self.model.weights_hash,
        )

    def _description(self) -> dict[str, Any]:
        """What may be reworded, or renamed, with no need to run again."""
        return self._task_description() | {"model": self.model.name, "source": self.model.source}

    def _task_description(self) -> dict[str, Any]:
        task = self.rows.task
        return {
            "task": task.name,
            "kind": task.kind,
            "labels": task.labels,
            "metric": task.rules.metric,
            "data": self.rows.record,
            "protocol": self.protocol.record,
            "demo": self.demo or self.rows.demo,
        }


def _same_cell(a: Result, b: Result) -> bool:
    return (a.weights, a.data.hash, a.protocol.hash) == (b.weights, b.data.hash, b.protocol.hash)
