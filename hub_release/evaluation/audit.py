"""Measures what could flatter or distort a task's score: leakage, conflicts, balance and truncation."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hub_release.artifacts.models import tokenizer_folder
from hub_release.artifacts.results import DataRecord
from hub_release.classify.data import Split, SplitRule, TaskData, load_task_data
from hub_release.classify.examples import TaskLoader
from hub_release.classify.splits import make_splits, shuffle_split
from hub_release.core.errors import HubReleaseError
from hub_release.core.progress import say
from hub_release.tasks.leakage import conflicting_rows, exact_duplicates, input_key, similar_rows
from hub_release.tasks.loading import load_requested_tasks
from hub_release.tasks.options import TableOptions
from hub_release.tasks.rows import read_rows
from hub_release.tasks.sources import data_folder, find_source
from hub_release.tasks.suites import suite_tasks
from hub_release.tasks.task import Task

DEFAULT_TOKENIZER = "answerdotai/ModernBERT-base"
_BATCH_ROWS = 1000


@dataclass(frozen=True)
class Truncation:
    """How many rows have more than `max_length` tokens."""

    max_length: int
    rows: int  # of all splits
    test_rows: int
    longest: int  # the tokens of the longest row


@dataclass(frozen=True)
class ScriptOverlap:
    """How many rows the authors' scoring script takes, and how many of them their training script learns."""

    scored_rows: int
    scored_rows_in_train: int


@dataclass(frozen=True)
class Audit:
    """One task's audit.

    The `_in_train` counts are of test rows. Validation counts as training there, since it picks the epoch.
    """

    task: str
    rows: int  # of all splits
    test_rows: int
    test_rows_in_train: int
    near_duplicates_in_train: int  # apart from the exact ones
    same_group_in_train: int | None
    conflicting_texts: int  # texts that occur with more than one label
    class_counts: dict[str, dict[str, int]]  # by split and label
    truncation: Truncation | None
    authors_scripts: ScriptOverlap | None
    demo: bool
    data: DataRecord


def audit_tasks(
    tasks: Any = None,
    data: str | Path | None = None,
    splits: SplitRule = "paper",
    tokenizer: str | None = None,
    max_length: int = 512,
    **table_options: Any,
) -> list[Audit]:
    """Count each task's leakage, conflicting labels, class balance and truncated rows.

    Args:
        tasks: Bundled names, task files, tables, DataFrames or Datasets. By default, the paper's nine.
        data: A folder that holds `benchmarks/`. Without it, tasks are downloaded.
        splits: `strict` splits by group, and drops duplicates across splits.
        tokenizer: A model's released name, folder or Hub id. By default ModernBERT, if it can be had.
        max_length: Rows with more tokens count as truncated.
        table_options: How to read and split a table, as on the command line: `text_column`, `label_column`,
            `multilabel`, `group_column`, `test`, `folds` and `fold_column`.
    """
    folder = data_folder(data)
    options = TableOptions(**table_options)
    chosen_tasks = load_requested_tasks(suite_tasks("paper") if tasks is None else tasks, options)
    loaded = [_load_rows(task, folder, splits, options.folds) for task in chosen_tasks]
    try:
        stock_tokenizer = _load_tokenizer(tokenizer or DEFAULT_TOKENIZER)
    except HubReleaseError:
        if tokenizer:
            raise
        stock_tokenizer = None
        say(f"Truncation is not measured: {DEFAULT_TOKENIZER} is out of reach. Give a folder as --tokenizer.")
    return [
        _audit(
            task_data,
            _measure_truncation(task_data, stock_tokenizer, max_length) if stock_tokenizer else None,
            _measure_script_overlap(task_data.task, folder),
        )
        for task_data in loaded
    ]


def _load_rows(task: Task, data: Path | None, splits: SplitRule, folds: int | None) -> TaskData:
    """Load the rows that a run would score, but with any given splits as they are, leaks included."""
    if task.train and "test" in find_source(task, data).files:
        return load_task_data(task.model_copy(update={"as_published": True}), data, splits)
    if folds or task.folds or task.fold:
        return TaskLoader(data, splits, folds).load([task])[0]
    return load_task_data(task, data, splits)


def _load_tokenizer(model: str) -> Any:
    """Load a model's tokenizer as every command does, but without downloading its weights."""
    folder = tokenizer_folder(model)

    from hub_release.encoder.checkpoints import load_tokenizer

    return load_tokenizer(folder)


def _audit(data: TaskData, truncation: Truncation | None, overlap: ScriptOverlap | None) -> Audit:
    exact_count = 0
    near_count = 0
    same_group_count = 0
    for test, seen in _test_and_seen_rows(data):
        exact = exact_duplicates(test.inputs, seen.inputs)
        exact_count += len(exact)
        near_count += len(similar_rows(test.inputs, seen.inputs) - exact)
        same_group_count += test.rows_sharing_a_group(seen)
    all_rows = data.all_rows
    inputs = all_rows.inputs
    conflicting = {input_key(inputs[index]) for index in conflicting_rows(inputs, all_rows.labels)}
    return Audit(
        task=data.task.name,
        rows=len(all_rows),
        test_rows=len(data.test),
        test_rows_in_train=exact_count,
        near_duplicates_in_train=near_count,
        same_group_in_train=same_group_count if data.test.groups else None,
        conflicting_texts=len(conflicting),
        class_counts={name: split.class_counts(data.task.labels) for name, split in data.splits.items()},
        truncation=truncation,
        authors_scripts=overlap,
        demo=data.demo,
        data=data.record,
    )


def _test_and_seen_rows(data: TaskData) -> list[tuple[Split, Split]]:
    """Return each fit's test rows with the rows that it has seen: one pair, or one for each fold."""
    if not data.cross_validated:
        return [(data.test, Split.joined([data.train, data.validation]))]
    folds = np.array(data.test.folds)
    return [(data.test.where(folds == fold), data.test.where(folds != fold)) for fold in np.unique(folds)]


def _measure_truncation(data: TaskData, tokenizer: Any, max_length: int) -> Truncation:
    """Count the rows that have more than `max_length` tokens."""
    all_rows = data.all_rows
    # A retrieval task repeats each passage for every query, so count each distinct text once.
    texts = list({*all_rows.texts, *(all_rows.pairs or ())})
    token_counts: dict[str | None, int] = {None: 0}
    for start in range(0, len(texts), _BATCH_ROWS):
        batch = texts[start : start + _BATCH_ROWS]
        encoded = tokenizer(batch, add_special_tokens=False, truncation=False, verbose=False)
        token_counts.update(zip(batch, map(len, encoded["input_ids"]), strict=True))
    special_token_count = tokenizer.num_special_tokens_to_add(bool(all_rows.pairs))

    def lengths(split: Split) -> list[int]:
        return [special_token_count + token_counts[text] + token_counts[pair] for text, pair in split.inputs]

    return Truncation(
        max_length=max_length,
        rows=sum(length > max_length for length in lengths(all_rows)),
        test_rows=sum(length > max_length for length in lengths(data.test)),
        longest=max(lengths(all_rows)),
    )


def _measure_script_overlap(task: Task, data: Path | None) -> ScriptOverlap | None:
    """Count the rows that the paper's scripts both train on and score.

    Their training script makes our `paper` split. Their scoring script splits the same table in another way.
    """
    if task.authors_scored is None:
        return None
    published = read_rows(task, find_source(task, data)).rows
    if set(published) != {"train"}:
        return None
    table = published["train"]
    splits, _ = make_splits(task, published, strict=False)
    if task.authors_scored == "last-rows":
        scored = table[int((1 - task.held_out) * len(table)) :]
    else:
        _, held_out = shuffle_split(table, task.held_out)
        _, scored = shuffle_split(held_out, 0.5)
    leaking = exact_duplicates([row.input for row in scored], [row.input for row in splits["train"]])
    return ScriptOverlap(len(scored), len(leaking))
