"""Turns a task's pinned files into one clean table, by the steps under its key `prepare`."""

import html
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hub_release.core.errors import InputError
from hub_release.core.files import hash_value
from hub_release.readers.tables.formats import open_table
from hub_release.readers.tables.table import cell_text
from hub_release.tasks.downloads import redact_url
from hub_release.tasks.leakage import Input, letters_key
from hub_release.tasks.task import Preparation, Task

# Not an HTML parser, whose next version could change a text, and with it the rows that scores rest on.
_HTML_TAG = re.compile(r"</?[A-Za-z][^<>]*>")


@dataclass
class _Example:
    """A distinct text, with the labels of all the rows that have it."""

    text: str
    group: str
    labels: set[str] = field(default_factory=set)  # as the files spell them
    flags: set[tuple[str, bool]] = field(default_factory=set)  # a class, and whether a file says it applies


def prepare_rows(task: Task, paths: Sequence[Path]) -> tuple[list[dict[str, str]], str]:
    """Return one row for each text that is kept, and a note that counts what was left out."""
    steps = task.prepare
    assert steps is not None
    examples, row_count = _read_examples(task, steps, paths)

    rows: list[dict[str, str]] = []
    left_out = Counter[str]()
    class_sizes = Counter[str]()
    # Sorting by a hash shuffles alike on every machine, and for all tasks that share texts.
    for key in sorted(examples, key=hash_value):
        example = examples[key]
        label = (
            _join_classes(task, steps, example)
            if task.kind_rules.is_multilabel
            else _one_class(steps, example)
        )
        if label is None:
            left_out["without one clear label among the classes"] += 1
        elif len(rows) == steps.max_texts or class_sizes[label] == steps.max_texts_per_class:
            left_out["over the cap"] += 1
        else:
            class_sizes[label] += 1
            row = {task.text: example.text, task.label_columns[0]: label}
            if task.group:
                row[task.group] = example.group
            rows.append(row)

    note = f"Prepared from {row_count:,} rows with {len(examples):,} distinct texts."
    if left_out:
        causes = ", and ".join(f"{count:,} {cause}" for cause, count in sorted(left_out.items()))
        note += f" Texts left out: {causes}."
    return rows, note


def _read_examples(
    task: Task, steps: Preparation, paths: Sequence[Path]
) -> tuple[dict[Input, _Example], int]:
    """Read the files, and return their distinct texts by `letters_key`, and how many rows they had."""
    examples: dict[Input, _Example] = {}
    row_count = 0
    for file, path in zip(steps.files, paths, strict=True):
        table = open_table(path, task.columns)
        text_column = table.column(task.text)
        label_column = table.column(task.label_columns[0])
        for number, cells in table.rows():
            row_count += 1
            text = _clean_text(cell_text(cells[text_column]), steps)
            if not text:
                continue
            group = cell_text(cells[table.column(task.group)]) if task.group else ""
            example = examples.setdefault(letters_key((text, None)), _Example(text, group))
            label = " ".join(cell_text(cells[label_column]).split())
            if file.flags is None:
                example.labels.add(label)
            elif label in ("0", "1"):
                example.flags.add((file.flags, label == "1"))
            else:
                raise InputError(
                    f"{redact_url(file.url)}, row {number}: 'flags' needs 0 or 1, not '{label:.60}'."
                )
    return examples, row_count


def _clean_text(text: str, steps: Preparation) -> str:
    if steps.strip_html:
        text = html.unescape(_HTML_TAG.sub(" ", text))
    return " ".join(text.split()[: steps.max_words])


def _one_class(steps: Preparation, example: _Example) -> str | None:
    """Return the example's class, or None if its rows disagree or its label is in no class."""
    classes = {steps.class_of(label) for label in example.labels}
    return classes.pop() if len(classes) == 1 else None


def _join_classes(task: Task, steps: Preparation, example: _Example) -> str | None:
    """Return the example's classes with commas between them, or None if one of them is in doubt."""
    flagged_classes = {file.flags for file in steps.files if file.flags}
    has_one_flag_per_class = sorted(name for name, _ in example.flags) == sorted(flagged_classes)
    if not has_one_flag_per_class or example.labels == {""}:
        return None
    classes = {steps.class_of(part.strip()) for label in example.labels for part in label.split(",")}
    classes |= {name for name, applies in example.flags if applies}
    return ", ".join(name for name in task.labels if name in classes)
