"""Saves a run's classifier as a folder: one stock checkpoint, and one record of its scores."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from hub_release.artifacts.classifiers import (
    CHECKSUMS,
    CLASSIFIER,
    LAYOUT_KEY,
    ROWS,
    Checksums,
    ClassifierRecord,
    LogitLayout,
    TaskDefinitions,
    TaskLayout,
    TaskRecord,
    TrainingRows,
    row_hash,
    training_hashes,
)
from hub_release.artifacts.lineage import hub_ancestors
from hub_release.artifacts.notes import Note
from hub_release.artifacts.results import Result
from hub_release.artifacts.scores import outscores, score_interval
from hub_release.classify.data import TaskData
from hub_release.classify.mistakes import score_classes
from hub_release.classify.outcomes import Outcome, TaskOutcome
from hub_release.classify.runs import Run
from hub_release.tasks.task import SPLITS, Task

_LANGUAGE_SAMPLE_SIZE = 200
_MIN_LANGUAGE_SHARE = 0.8  # of the sampled texts, for a task to count as being in one language


def save_classifier(run: Run, outcome: Outcome, tfidf: Sequence[Result], folder: Path) -> ClassifierRecord:
    """Calibrate and save the outcome's classifier. `tfidf` is that baseline's result on each task.

    The record is written last, so a folder that has one is complete.
    """
    _save_checkpoint(run, outcome, folder)
    Checksums.of_model(folder).write(folder / CHECKSUMS)
    hashes = {row_hash(row) for data in run.tasks for row in data.train.inputs}
    hashes |= training_hashes(run.model.folder) or set()  # the model may itself have been a classifier
    TrainingRows(hashes=sorted(hashes)).write(folder / ROWS, indent=None)
    save_task_definitions(run)
    record = ClassifierRecord(
        fingerprint=run.fingerprint,
        model=run.model.name,
        source=run.model.source,
        ancestors=[] if run.model.source else hub_ancestors(run.model.folder),
        folds=len(set(run.tasks[0].train.folds or ())) or None,
        tasks=[
            _task_record(run, data, task_outcome, baseline)
            for data, task_outcome, baseline in zip(run.tasks, outcome.tasks, tfidf, strict=True)
        ],
        environment=outcome.results[0].environment,
        seconds=round(sum(result.seconds for result in outcome.results), 1),
    )
    record.write(folder / CLASSIFIER)
    return record


def save_task_definitions(run: Run) -> None:
    """Note in the user's cache where the run's rows are, so that `export` can try the classifier on them."""
    definitions = TaskDefinitions(tasks=[_task_definition(data.task) for data in run.tasks])
    with suppress(OSError):  # a read-only cache must not cost a finished fit
        definitions.write(TaskDefinitions.path(run.fingerprint))


def refresh_metadata(record: ClassifierRecord, run: Run) -> ClassifierRecord:
    """Return the classifier's record with the titles, licences and citations that its tasks have now."""
    tasks = [
        task_record.model_copy(update=_record_metadata(run, data))
        for task_record, data in zip(record.tasks, run.tasks, strict=True)
    ]
    return record.model_copy(update={"tasks": tasks})


def task_layout(task: Task) -> TaskLayout:
    """Describe what a task's logits mean."""
    return TaskLayout(task=task.name, kind=task.kind, labels=task.labels, only_if=task.only_if)


def _save_checkpoint(run: Run, outcome: Outcome, folder: Path) -> None:
    """Fold the temperatures into the last layer, and save the network and its tokenizer."""
    from hub_release.encoder.checkpoints import save_checkpoint
    from hub_release.encoder.classifier import divide_logits

    tasks = [data.task for data in run.tasks]
    temperatures = [task_outcome.temperature or 1 for task_outcome in outcome.tasks]
    divide_logits(outcome.network, np.repeat(temperatures, [len(task.labels) for task in tasks]))
    # A single task is not listed: the stock keys describe it, and its name may be that of a private file.
    layouts = [task_layout(task) for task in tasks] if len(tasks) > 1 else []
    layout = LogitLayout(tasks=layouts, max_length=run.protocol.max_length)
    outcome.network.config.update({LAYOUT_KEY: layout.model_dump(mode="json")})
    tokenizer = run.model.tokenizer(run.protocol.max_length)
    # So that `truncation=True` cuts where we cut, or at the end of the first window.
    tokenizer.stock.model_max_length = min(tokenizer.window, tokenizer.max_length or tokenizer.window)
    save_checkpoint(outcome.network, tokenizer.stock, folder)


def _task_record(run: Run, data: TaskData, outcome: TaskOutcome, tfidf: Result) -> TaskRecord:
    result = outcome.result
    low, high = score_interval([result])
    return TaskRecord(
        **_record_metadata(run, data),
        score=result.score,
        max_length=run.protocol.max_length,
        low=low,
        high=high,
        baseline=tfidf.score,
        beats_baseline=outscores(result, tfidf),
        validation_score=outcome.validation_score,
        cross_validated=data.cross_validated,
        temperature=outcome.temperature,
        language=_detect_language(data.train.texts),
        classes=score_classes(result, result.gold, result.predictions),
        warnings=list(_score_warnings(data, result, tfidf)),
        scored=outcome.scored,
        group_column=data.task.group,
        unseen_groups=_count_unseen_groups(data),
        epochs=result.details.get("best_epoch"),
        learning_rate=result.details.get("learning_rate"),
    )


def _record_metadata(run: Run, data: TaskData) -> dict[str, Any]:
    """Return the fields of a task's record that describe the run, and need no fit."""
    return run.task_metadata(data) | {
        "title": data.task.title,
        "data_license": data.task.license,
        "citation": data.task.citation,
        "only_if": data.task.only_if,
    }


def _task_definition(task: Task) -> dict[str, Any]:
    """Return all that is needed to load the same rows again, from any working folder."""
    files = {split: str(getattr(task, split).absolute()) for split in SPLITS if getattr(task, split)}
    return task.model_dump(mode="json", exclude_defaults=True) | files | {"as_published": task.as_published}


def _count_unseen_groups(data: TaskData) -> int | None:
    """Count the scored rows' groups. Return None if a classifier was scored on a group that it had seen."""
    groups = set(data.test.groups or ())
    if data.cross_validated:
        groups_with_folds = set(zip(data.test.groups or (), data.test.folds or (), strict=False))
        are_unseen = len(groups_with_folds) == len(groups)
    else:
        are_unseen = not data.test.rows_sharing_a_group(data.train, data.validation)
    return len(groups) if groups and are_unseen else None


def _score_warnings(data: TaskData, result: Result, tfidf: Result) -> Iterator[Note]:
    """Yield the reasons to distrust a score."""
    if result.is_constant:
        yield Note.on("constant")
    if result.score <= tfidf.score:
        yield Note.on("below-tfidf")
    max_length = result.details["max_length"]
    if max_length and result.details["cut"]:
        yield Note.on("cut-texts", result.details["cut"], len(data.test), max_length)
    yield from data.warnings


def _detect_language(texts: Sequence[str]) -> str | None:
    """Return the language of most of the texts, or None if they are mixed."""
    import py3langid

    sample = texts[:: math.ceil(len(texts) / _LANGUAGE_SAMPLE_SIZE)]
    [(language, count)] = Counter(py3langid.classify(text[:1000])[0] for text in sample).most_common(1)
    return language if count >= _MIN_LANGUAGE_SHARE * len(sample) else None
