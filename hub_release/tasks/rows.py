"""Reads a task's tables into labelled rows."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hub_release.core.errors import InputError
from hub_release.core.progress import say_once
from hub_release.readers.tables.table import MAX_TEXT_CHARACTERS, Table, UnusedRows, cell_text, why_not_text
from hub_release.tasks.frames import open_task_table
from hub_release.tasks.labels import (
    NO_LABEL_ID,
    LabelReader,
    UnknownLabel,
    check_label_layout,
    flags_per_cell,
    read_flag,
    read_grade,
    rejected_rows,
    stored_class_names,
    whole_number,
)
from hub_release.tasks.leakage import Input, input_key
from hub_release.tasks.sources import TaskSource
from hub_release.tasks.task import Task

Label = int | tuple[int, ...]  # a class id, or a 0 or 1 for each class
Cells = Mapping[str, Any]  # one row of a table, by column


class Row(NamedTuple):
    """A labelled text, or a labelled pair of texts."""

    text: str
    pair: str | None
    label: Label
    stratum: int | str | None  # what a split keeps in proportion; None in a multi-label task
    group: str | None
    location: tuple[str, int]  # the file's name, and the row's number as a user sees it
    fold: str | None = None

    @property
    def input(self) -> Input:
        """What a model reads."""
        return self.text, self.pair


@dataclass(frozen=True)
class SourceRows:
    """A task's rows, in the splits that its source has."""

    rows: dict[str, list[Row]]
    dropped: int  # how many rows were left out as unlabelled or rejected
    notes: list[str]  # what a reader of a score must know about the rows


def read_rows(task: Task, source: TaskSource) -> SourceRows:
    """Read the task's tables. A row is left out only if the task allows it, and is then counted and named."""
    if task.fold and len(source.files) > 1:
        raise InputError(
            f"The task {task.name} has splits of its own, so it cannot take folds from '{task.fold}'. "
            "Give all its rows as one table, or leave out the column of folds."
        )
    tables_by_split = {
        split: [open_task_table(path, task.columns, source.class_names) for path in paths]
        for split, paths in source.files.items()
    }
    has_flag_lists = _has_flag_lists(task, chain.from_iterable(tables_by_split.values()))
    rows_by_split: dict[str, list[Row]] = {}
    dropped = 0
    for split, tables in tables_by_split.items():
        rows: list[Row] = []
        for table in tables:
            unused = UnusedRows()
            rows += _RowReader(table, task, has_flag_lists).read(unused)
            dropped += len(unused)
            if unused:
                say_once(f"{table.origin}: {unused}")
        if rows:
            rows_by_split[split] = rows
        elif split != "test" or "validation" not in tables_by_split:  # a benchmark may hide its test labels
            raise InputError(f"{tables[0].origin} has no labelled rows below its header. Add some.")

    row_count = sum(map(len, rows_by_split.values()))
    if task.kind_rules.is_multilabel and not task.as_published:
        rows_by_split = {split: _unite_labels(rows) for split, rows in rows_by_split.items()}
    united_count = sum(map(len, rows_by_split.values()))
    note = f"The labels of rows with one text were united: {row_count:,} rows gave {united_count:,}."
    return SourceRows(rows_by_split, dropped, [note] if united_count < row_count else [])


def _has_flag_lists(task: Task, tables: Iterable[Table]) -> bool:
    """Return whether the task's one label column holds lists such as [0, 1, 0]."""
    if not task.kind_rules.is_multilabel or len(task.label_columns) > 1:
        return False
    cells = (row[table.column(task.label_columns[0])] for table in tables for _, row in table.rows())
    return flags_per_cell(cells) > 0


def _unite_labels(rows: list[Row]) -> list[Row]:
    """Give each text one row with all its labels, if the table spreads them over several rows."""
    copies_by_text = defaultdict(list)
    for row in rows:
        copies_by_text[input_key(row.input), row.group, row.fold].append(row)
    if all(row.label == copies[0].label for copies in copies_by_text.values() for row in copies):
        return rows
    return [
        copies[0]._replace(label=tuple(np.max([row.label for row in copies], axis=0).tolist()))
        for copies in copies_by_text.values()
    ]


class _RowReader:
    """Reads one table of a task."""

    def __init__(self, table: Table, task: Task, has_flag_lists: bool) -> None:
        self._table = table
        self._task = task
        self._has_flag_lists = has_flag_lists
        self._text_columns = [table.column(name) for name in (task.text, task.pair) if name]
        self._label_columns = [table.column(name) for name in task.label_columns]
        self._group_column = table.column(task.group) if task.group else None
        self._fold_column = table.column(task.fold) if task.fold else None
        self._labels = LabelReader(task.labels, stored_class_names(table, self._label_columns[0]))

    def read(self, unused: UnusedRows) -> Iterator[Row]:
        """Yield the table's labelled rows, and add the others to `unused`."""
        file_name = Path(self._table.origin).name
        rejected = rejected_rows(self._table, self._task.columns)
        for number, cells in self._table.rows():
            if not any(map(cell_text, cells.values())):
                continue
            if number in rejected:
                unused.add(number, "'answer' is reject or ignore")
                continue
            check_label_layout(self._table, self._label_columns[0], number, cells)
            where = f"{self._table.origin}, row {number}"
            if gap := self._describe_gap(cells):
                if not self._task.drop_unlabelled:
                    raise InputError(
                        f"{where}: {gap}. Fill it in, or add 'drop_unlabelled: true' to the task."
                    )
                unused.add(number, gap)
                continue
            label, stratum = self._read_label_and_stratum(cells, where)
            texts = [_read_text(cells, column, where) for column in self._text_columns]
            yield Row(
                text=texts[0],
                pair=texts[1] if self._task.pair else None,
                label=label,
                stratum=stratum,
                group=_read_key(cells, self._group_column, "group", where),
                location=(file_name, number),
                fold=_read_key(cells, self._fold_column, "fold", where),
            )

    def _describe_gap(self, cells: Cells) -> str | None:
        """Say which text or label the row lacks, if any."""
        label_column = self._label_columns[0]
        has_one_column = len(self._label_columns) == 1
        holds_classes = has_one_column and self._task.positive_from is None
        if holds_classes and self._labels.is_unlabelled(cells[label_column]):
            return f"'{label_column}' is {NO_LABEL_ID} (no label)"
        # In a column that names any number of classes, an empty cell means that none applies.
        label_may_be_empty = (
            self._task.kind_rules.is_multilabel and has_one_column and not self._has_flag_lists
        )
        required_columns = self._text_columns + ([] if label_may_be_empty else self._label_columns)
        for column in required_columns:
            cell = cells[column]
            is_flag_list = self._has_flag_lists and isinstance(cell, list)
            if why_not_text(cell) and not is_flag_list:
                return f"'{column}' holds {why_not_text(cell)}" if cell_text(cell) else f"'{column}' is empty"
        return None

    def _read_label_and_stratum(self, cells: Cells, where: str) -> tuple[Label, int | str | None]:
        task = self._task
        labels: list[Any] = []  # one for each label column
        for column in self._label_columns:
            try:
                labels.append(self._read_label_cell(cells[column]))
            except UnknownLabel as remedy:
                raise InputError(
                    f"{where}: unknown label '{cell_text(cells[column]):.60}' in column '{column}'. {remedy}."
                ) from remedy
        if len(labels) > 1:
            return tuple(labels), None
        [label] = labels
        if task.kind_rules.is_multilabel:
            return label, None
        if task.positive_from is not None:
            return int(label >= task.positive_from), label  # splits keep each grade in proportion
        return label, task.labels[label] if task.stratify_on == "name" else label

    def _read_label_cell(self, cell: Any) -> Label:
        if len(self._label_columns) > 1:
            return read_flag(cell)
        if self._has_flag_lists:
            return self._labels.read_flags(cell)
        if self._task.kind_rules.is_multilabel:
            return self._labels.read_classes(cell)
        return self._labels.read_class(cell) if self._task.positive_from is None else read_grade(cell)


def _read_text(cells: Cells, column: str, where: str) -> str:
    """Return a cell's text, in one Unicode form and with one kind of line end."""
    cell = cells[column]
    if isinstance(cell, list | dict | bytes):
        raise InputError(f"{where}: '{column}' holds a {type(cell).__name__}, not text. Name another column.")
    if len(cell_text(cell)) > MAX_TEXT_CHARACTERS:
        raise InputError(f"{where}: '{column}' is over {MAX_TEXT_CHARACTERS:,} characters. Shorten it.")
    return unicodedata.normalize("NFC", cell_text(cell)).replace("\r\n", "\n").replace("\r", "\n")


def _read_key(cells: Cells, column: str | None, role: str, where: str) -> str | None:
    """Return the row's group or fold in a normal spelling, or None if the task has no such column."""
    if column is None:
        return None
    text = _read_text(cells, column, where)
    if not text:
        raise InputError(f"{where}: the {role} '{column}' is empty. Fill it in, or name no {role} column.")
    number = whole_number(cells[column])
    return " ".join(text.casefold().split()) if number is None else str(number)
