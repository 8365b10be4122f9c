"""Runs and their fits: what identifies them, and where their results are stored."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hub_release.artifacts.results import Details, Result, mark_as_latest, result_path
from hub_release.classify.baselines import Baseline
from hub_release.classify.data import TaskData
from hub_release.classify.protocols import FineTuning, Protocol
from hub_release.core.errors import DamagedFile, InputError
from hub_release.core.files import hash_value
from hub_release.core.progress import say
from hub_release.core.workers import free_memory
from hub_release.encoder.model import Model
from hub_release.tasks.leakage import Input
from hub_release.tasks.suites import suite_fits

VERSION = 1  # raise it when the same model, rows and settings would give other predictions


@dataclass(frozen=True, eq=False)
class Run:
    """One model, protocol and seed, on the tasks that one classifier learns. It has a result for each."""

    model: Model
    tasks: Sequence[TaskData]
    protocol: Protocol
    seed: int = 0
    demo: bool = False

    def __str__(self) -> str:
        seed = "" if self.protocol.deterministic else f", seed {self.seed}"
        return f"{self.model.name} on {self.name}{seed}"

    @property
    def name(self) -> str:
        """The name of the run's task, or of its tasks together."""
        names = [data.task.name for data in self.tasks]
        if len(names) == 1:
            return names[0]
        suite = self.tasks[0].task.suite
        if not suite:
            return "multitask"
        groups = suite_fits(suite)
        is_part_of_suite = len(groups) > 1 and names in groups
        return "+".join(names) if is_part_of_suite else suite

    @property
    def finetunes(self) -> bool:
        """Whether the run trains an encoder, and is thus neither a probe nor a baseline."""
        return isinstance(self.protocol, FineTuning) and not isinstance(self.model, Baseline)

    @cached_property
    def result_fingerprints(self) -> list[str]:
        """The fingerprint of each task's result. It leaves out the seed."""
        return [
            hash_value(
                {
                    "version": VERSION,
                    "weights": self.model.weights_hash,
                    "definition": self.model.definition_hash,
                    "protocol": self.protocol.record.hash,
                    "data": data.record.hash,
                    "task": [data.task.kind, data.task.labels, data.task.kind_rules.metric],
                }
            )
            for data in self.tasks
        ]

    @property
    def fingerprint(self) -> str:
        """The fingerprint of the classifier, with its seed and its folds."""
        names = [data.task.name for data in self.tasks]
        folds = [data.train.folds for data in self.tasks]
        return hash_value([self.result_fingerprints, names, self.seed, folds])

    def task_metadata(self, data: TaskData) -> dict[str, Any]:
        """Return the fields that a task's result shares with its record in a saved classifier."""
        return {
            "task": data.task.name,
            "kind": data.task.kind,
            "labels": data.task.labels,
            "metric": data.task.kind_rules.metric,
            "data": data.record,
            "protocol": self.protocol.record,
            "weights": self.model.weights_hash,
            "seed": self.seed,
            "demo": self.demo or data.demo,
        }

    def result_metadata(self, data: TaskData) -> dict[str, Any]:
        """Return the fields of a task's result that describe the run, and need no fit."""
        names = {"model": self.model.name, "source": self.model.source, "suite": data.task.suite}
        return self.task_metadata(data) | names

    def result_paths(self, folder: Path) -> list[Path]:
        """Return the file of each task's result in a results folder."""
        return [
            result_path(folder, self.model.name, data.task.name, fingerprint, self.seed)
            for data, fingerprint in zip(self.tasks, self.result_fingerprints, strict=True)
        ]

    def read_results(self, folder: Path) -> list[Result] | None:
        """Read this run's results from a results folder. Return None unless all are there and intact."""
        results = []
        paths = self.result_paths(folder)
        for data, fingerprint, path in zip(self.tasks, self.result_fingerprints, paths, strict=True):
            if not path.is_file():
                return None
            try:
                result = Result.read(path)
                expected = (fingerprint, self.seed, data.test.labels)
                is_intact = (result.fingerprint, result.seed, result.gold) == expected
            except DamagedFile:
                is_intact = False
            if not is_intact:
                say(f"{path} is damaged or was edited, so it will be made again.")
                return None
            # Names and notes may have changed, which needs no new fit.
            results.append(result.model_copy(update=self.result_metadata(data)))
        return results

    def write_results(self, results: Sequence[Result], folder: Path) -> None:
        """Store each result in a results folder, as the only one of its weights, rows, protocol and seed."""
        for result, path in zip(results, self.result_paths(folder), strict=True):
            result = mark_as_latest(result, path.parent)
            if not path.is_file() or path.read_bytes() != result.as_bytes(indent=None):
                result.write(path, indent=None)
            # A result under an earlier tokenizer or configuration would otherwise count as a second run.
            for other_path in set(path.parent.glob(f"[!.]*-{self.seed}.json")) - {path}:
                with suppress(InputError):  # whoever reads a damaged file says so
                    if _experiment_key(Result.read(other_path)) == _experiment_key(result):
                        other_path.rename(other_path.with_suffix(".superseded"))


@dataclass(frozen=True)
class Fit:
    """One classifier of a run: that of a fold, or with no `fold`, that of all the training rows."""

    run: Run
    fold: int | None

    def __str__(self) -> str:
        return str(self.run) if self.fold is None else f"{self.run}, fold {self.fold + 1}"

    @cached_property
    def tasks(self) -> list[TaskData]:
        """The run's tasks, with the rows that this classifier learns from and is tested on."""
        tasks = []
        for data in self.run.tasks:
            if self.fold is not None:
                in_fold = np.equal(data.train.folds or [], self.fold)
                data = replace(data, train=data.train.where(~in_fold), test=data.train.where(in_fold))
            elif data.cross_validated:  # this classifier learns every row, which leaves none to test
                data = replace(data, test=data.test.take([]))
            tasks.append(data)
        return tasks

    @property
    def inputs_to_predict(self) -> list[Input]:
        """The distinct test inputs and, after fine-tuning, the validation inputs that calibration needs."""
        splits = [data.test for data in self.tasks]
        if self.run.finetunes:
            splits += [data.validation for data in self.tasks]
        return list(dict.fromkeys(row for split in splits for row in split.inputs))

    @property
    def training_characters(self) -> int:
        """The length of the training texts, as a rough measure of how long the fit takes."""
        return max(sum(map(len, data.train.texts)) for data in self.tasks)


@dataclass(frozen=True)
class FitOutput:
    """What a finished fit gives."""

    logits: np.ndarray  # a row for each of the fit's `inputs_to_predict`
    seconds: float
    cpu_seconds: float
    details: Details = field(default_factory=Details)  # these two are copied into the results
    environment: dict[str, str] = field(default_factory=dict)
    network: Any = None  # the stock classifier, right after fine-tuning


@dataclass(frozen=True)
class FitCost:
    """The time and memory that some fits will take on this machine."""

    seconds: float = 0.0  # the sum of the fits' times
    weight_bytes: int = 0  # of one classifier
    fit_count: int = 0  # of the fits that could run side by side
    worker_bytes: int = 0  # the memory of a process that runs one fit
    cores: int = 1  # the CPU cores that fits may be spread over
    gpus: Sequence[str] = ()  # the GPUs that they are spread over instead

    def max_workers(self) -> int:
        """Return how many fits can run at once: one to a GPU, or else one to a core as memory allows."""
        if self.fit_count < 2:
            return 1
        if self.gpus:
            return min(len(self.gpus), self.fit_count)
        return max(1, min(self.cores, self.fit_count, free_memory() // self.worker_bytes))


def _experiment_key(result: Result) -> tuple[str, str, str]:
    return result.weights, result.data.hash, result.protocol.hash
