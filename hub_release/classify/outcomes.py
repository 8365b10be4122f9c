"""Turns the logits of a run's fits into a calibrated, scored result for each task."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Any

import numpy as np

from hub_release.artifacts.classifiers import ScoredRows
from hub_release.artifacts.results import Details, Result
from hub_release.classify.baselines import Baseline
from hub_release.classify.calibration import fit_temperature
from hub_release.classify.data import TaskData
from hub_release.classify.logits import select_logits, task_columns
from hub_release.classify.runs import Fit, FitOutput, Run
from hub_release.core.files import hash_value
from hub_release.core.records import library_versions
from hub_release.tasks.leakage import Input, linked_rows

_library_versions = cache(library_versions)


@dataclass(frozen=True)
class TaskOutcome:
    """A task's result, and what else a saved classifier records of the task."""

    result: Result
    scored: ScoredRows
    temperature: float | None
    validation_score: float | None  # on the rows that gave the temperature


@dataclass(frozen=True)
class Outcome:
    """A scored run."""

    tasks: list[TaskOutcome]
    network: Any  # the stock classifier of all training rows, not yet calibrated, if the fitter keeps it

    @property
    def results(self) -> list[Result]:
        """The result of each task."""
        return [task.result for task in self.tasks]


def score_run(run: Run, fits: Sequence[Fit], outputs: Sequence[FitOutput]) -> Outcome:
    """Calibrate and score each of the run's tasks, from the outputs of all its fits."""
    from hub_release.classify.metrics import measure

    # Each input's logits come from a classifier that did not train on it.
    logits_by_input: dict[Input, np.ndarray] = {}
    for fit, output in zip(fits, outputs, strict=True):
        logits_by_input.update(zip(fit.inputs_to_predict, output.logits, strict=True))
    # Each task gets an equal share of the time, so that the shares add up.
    seconds = round(float(sum(output.seconds for output in outputs)) / len(run.tasks), 2)
    cpu_seconds = round(float(sum(output.cpu_seconds for output in outputs)) / len(run.tasks), 2)
    last_output = outputs[-1]

    inputs, indices_by_task = _merge_test_rows(run.tasks)
    cluster_ids = _find_clusters(run.tasks, inputs, indices_by_task)
    columns_by_task = task_columns(len(data.task.labels) for data in run.tasks)
    outcomes = []
    for data, fingerprint, columns, indices in zip(
        run.tasks, run.result_fingerprints, columns_by_task, indices_by_task, strict=True
    ):
        task = data.task
        temperature, validation_score = _calibrate(run, data, logits_by_input, columns)
        logits = select_logits(logits_by_input, inputs, columns) / (temperature or 1)
        predictions = task.kind_rules.decide(logits[indices])
        details: Details = {
            "confidence": task.kind_rules.confidence(logits[indices]).astype(float).round(3).tolist(),
            **_describe_test_rows(run, data, [cluster_ids[index] for index in indices]),
            **last_output.details,
            "cpu_seconds": cpu_seconds,
        }
        result = Result(
            **run.result_metadata(data),
            fingerprint=fingerprint,
            score=measure(task.kind, data.test.labels, predictions, len(task.labels)),
            gold=data.test.labels,
            predictions=predictions,
            details=details,
            environment=_library_versions() | last_output.environment,
            seconds=seconds,
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
        )
        gold_by_index = dict(zip(indices, data.test.labels, strict=True))
        scored = ScoredRows(
            texts=hash_value(inputs)[:16],
            gold=[gold_by_index.get(index) for index in range(len(inputs))],
            predictions=task.kind_rules.decide(logits),
        )
        outcomes.append(TaskOutcome(result, scored, temperature, validation_score))
    return Outcome(outcomes, last_output.network)


def _merge_test_rows(tasks: Sequence[TaskData]) -> tuple[list[Input], list[list[int]]]:
    """Merge the tasks' test rows into one list of inputs. Also return, by task, each row's index in it.

    An input that several tasks hold is listed once. One that a task holds twice is listed twice.
    """
    index_of: dict[tuple[Input, int], int] = {}  # by the input, and its occurrence within a task
    indices_by_task = []
    for data in tasks:
        occurrences = Counter[Input]()
        indices = []
        for row in data.test.inputs:
            occurrences[row] += 1
            indices.append(index_of.setdefault((row, occurrences[row]), len(index_of)))
        indices_by_task.append(indices)
    return [row for row, _ in index_of], indices_by_task


def _find_clusters(
    tasks: Sequence[TaskData], inputs: Sequence[Input], indices_by_task: Sequence[list[int]]
) -> list[int]:
    """Return each input's cluster of near-duplicates and group members, which an interval counts as one."""
    groups: list[str | None] = [None] * len(inputs)
    for data, indices in zip(tasks, indices_by_task, strict=True):
        for index, group in zip(indices, data.test.groups or (), strict=False):
            groups[index] = f"{data.task.group}:{group}"
    return linked_rows(inputs, groups)


def _calibrate(
    run: Run, data: TaskData, logits_by_input: Mapping[Input, np.ndarray], columns: slice
) -> tuple[float | None, float | None]:
    """Return a fine-tuned task's temperature, and its score on the folds or validation rows that gave it."""
    rows = data.train if data.train.folds else data.validation
    has_logits = len(rows) > 0 and all(row in logits_by_input for row in rows.inputs)
    if not (run.finetunes and has_logits):
        return None, None
    task = data.task
    logits = select_logits(logits_by_input, rows.inputs, columns)
    score = task.score(rows.labels, task.kind_rules.decide(logits)) if task.can_score(rows.labels) else None
    return fit_temperature(task, logits, rows.labels), score


def _describe_test_rows(run: Run, data: TaskData, cluster_ids: list[int]) -> Details:
    """Return a result's details on how its rows were truncated, shared between tasks, and put in folds."""
    details: Details = {"max_length": None}
    if not isinstance(run.model, Baseline):
        docs = run.model.tokenizer(run.protocol.max_length)(data.test.inputs)
        details = {"max_length": run.protocol.max_length, "cut": sum(doc.truncated for doc in docs)}
    tasks = [other.task for other in run.tasks]
    if len(tasks) > 1:
        # The prefix tells a published task from a suite's version of it, which has the same name.
        details["fitted_together"] = [
            f"published/{task.name}" if task.as_published else task.name for task in tasks
        ]
    if len(tasks) > 1 or data.test.groups or not data.task.as_published:
        details["examples"] = cluster_ids
    if data.test.folds:
        details["folds"] = len(set(data.test.folds))
        details["fold_of_row"] = data.test.folds
        details["row_numbers"] = [row_number for _, row_number in data.test.locations]
    return details
