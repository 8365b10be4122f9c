"""Chooses the columns of a table's texts and labels, and points out useful columns that go unused."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import median
from typing import Any

from hub_release.core.errors import InputError
from hub_release.core.progress import say_once
from hub_release.readers.tables.table import TEXT_NAMES, Table, cell_text, name_key, why_not_text
from hub_release.tasks.labels import (
    EXPECTED_LAYOUT,
    are_yes_and_no,
    class_name_column,
    is_flag,
    rejected_rows,
)
from hub_release.tasks.options import TableOptions
from hub_release.tasks.words import is_unspaced

_PAIR_KEY = name_key("text_pair")  # as transformers calls a second text
_LABEL_NAMES = (("label", "labels"), ("class", "category", "target", "gold"))  # the first group wins
_GROUP_NAME = re.compile(
    r"(group|company|firm|organi[sz]ation|country|city|source|doc|document|report|article|file|url|author"
    r"|user|speaker|patient|thread)(id|name)?"
)
_SAMPLE_ROWS = 1000
_MIN_WORDS = 4  # of a typical cell, in a column of texts
_MIN_GROUPS = 10  # in a column whose name does not say that it holds groups
_MIN_PAIR_SHARE = 0.9  # of the texts, which must have a `text_pair` for that column to be read unasked
_MIN_FLAG_SHARE = 0.9  # of a column's cells; each of the others is then an error that names its row
Sample = dict[str, list[Any]]  # each column's filled cells, from the first rows


@dataclass(frozen=True)
class Columns:
    """A table's columns by their role, spelt as in its header."""

    texts: list[str]  # one, or two for a pair
    labels: list[str]  # one, or one of 0 and 1 for each label
    group: str | None
    fold: str | None

    @property
    def used(self) -> list[str]:
        """All columns that have a role."""
        return [name for name in (*self.texts, *self.labels, self.group, self.fold) if name]


def choose_columns(table: Table, options: TableOptions) -> Columns:
    """Return the columns that the options name, and infer the text and the label where they name none."""
    named = Columns(
        texts=[table.column(name) for name in options.text_columns],
        labels=[table.column(name) for name in options.label_columns],
        group=table.column(options.group_column) if options.group_column else None,
        fold=table.column(options.fold_column) if options.fold_column else None,
    )
    if len(set(named.texts)) < len(named.texts):
        raise InputError(f"--text-column names '{named.texts[0]}' twice. A pair needs two columns.")
    if named.group in named.labels:
        raise InputError(f"'{named.group}' cannot be both the label and the group. Name another column.")
    sample = _sample_cells(table)
    texts = named.texts or _infer_text_columns(table, sample, taken=named.used)
    labels = named.labels or _infer_label_columns(table, sample, taken=[*named.used, *texts])
    return Columns(texts, labels, named.group, named.fold)


def note_unused_columns(table: Table, columns: Columns) -> None:
    """Tell the user of columns that are not read, although they look like a second text or like groups."""
    sample = _sample_cells(table)
    used = {*columns.used, class_name_column(table, columns.labels[0])}
    unused = [name for name in table.columns if name not in used]
    text_columns = [name for name in unused if _is_prose(sample[name]) or name_key(name) == _PAIR_KEY]
    if text_columns and len(columns.texts) == 1:
        say_once(
            f"{table.origin}: the text in {_quote_all(text_columns)} is not read. If the label is about "
            f"both, add --text-column '{columns.texts[0]}' --text-column '{text_columns[0]}'."
        )
    if columns.group or columns.fold:
        return
    if group_columns := _find_group_columns(table, unused, text_columns):
        say_once(
            f"{table.origin}: rows share values of {_quote_all(group_columns)}, which inflates a score if "
            "they are on both sides of a split. "
            f"To score unseen ones, add --group-column '{group_columns[0]}'."
        )


def _sample_cells(table: Table) -> Sample:
    rows = [cells for _, cells in islice(table.rows(), _SAMPLE_ROWS)]
    return {name: [row[name] for row in rows if cell_text(row[name])] for name in table.columns}


def _quote_all(names: Sequence[str]) -> str:
    return ", ".join(f"'{name}'" for name in names)


def _is_prose(cells: Sequence[Any]) -> bool:
    return bool(cells) and median(map(_count_words, cells)) >= _MIN_WORDS


def _count_words(cell: Any) -> int:
    """Count a cell's words. In a script without spaces, a word is taken to be two characters."""
    text = "" if why_not_text(cell) else cell_text(cell)
    return len(text) // 2 if is_unspaced(text) else len(text.split())


def _find_by_name(columns: Sequence[str], name_groups: Sequence[Sequence[str]]) -> list[str]:
    """Return the columns that have a name of the first group that matches any."""
    for names in name_groups:
        if matches := [column for column in columns if name_key(column) in names]:
            return matches
    return []


def _require_one(table: Table, role: str, candidates: list[str], advice: str) -> str:
    """Return the only candidate for a role, and refuse the table if there is none or more than one."""
    if len(candidates) != 1:
        raise InputError(
            f"{table.origin} has no obvious {role} column. Its columns are: {table.format_columns()}. "
            f"Call it '{role}' in the header, or name it with --{role}-column. {advice}\n{EXPECTED_LAYOUT}"
        )
    return candidates[0]


def _infer_text_columns(table: Table, sample: Sample, taken: Collection[str]) -> list[str]:
    """Choose the column with a usual name, or else the only one of prose, and any filled `text_pair`."""
    free = [name for name in table.columns if name not in taken]
    candidates = _find_by_name(free, TEXT_NAMES) or [name for name in free if _is_prose(sample[name])]
    text = _require_one(table, "text", candidates, "Give it twice for a pair of texts.")
    pairs = [name for name in free if name_key(name) == _PAIR_KEY and name != text]
    if pairs and len(sample[pairs[0]]) >= _MIN_PAIR_SHARE * len(sample[text]):
        return [text, pairs[0]]
    return [text]


def _infer_label_columns(table: Table, sample: Sample, taken: Collection[str]) -> list[str]:
    """Choose the column with a usual name, or the only one whose values repeat, or the columns of 0 and 1."""
    free = [name for name in table.columns if name not in taken]
    with_usual_name = _find_by_name(free, _LABEL_NAMES)
    repetitive = [name for name in free if _is_repetitive(Counter(map(cell_text, sample[name])))]
    if not with_usual_name and len(repetitive) > 1:
        if rejected_rows(table, used_columns=()):
            repetitive = [name for name in repetitive if name_key(name) != "answer"]
        flag_columns = [name for name, counts in _count_values(table, free).items() if _holds_flags(counts)]
        # Beside another likely column, a flag or two may only describe the texts. A block of three does not.
        indices = [table.columns.index(name) for name in flag_columns]
        is_block = len(indices) > 2 and indices[-1] - indices[0] < len(indices)
        if is_block or (len(flag_columns) > 1 and set(repetitive) <= set(flag_columns)):
            return flag_columns
    advice = "Repeat it if each label has a column of 0 and 1."
    return [_require_one(table, "label", with_usual_name or repetitive, advice)]


def _count_values(table: Table, columns: Sequence[str]) -> dict[str, Counter[str]]:
    """Count each column's values in all rows, since a rare label or a group's second row may come late."""
    counts: dict[str, Counter[str]] = {name: Counter() for name in columns}
    for _, cells in table.rows():
        for name in columns:
            if text := cell_text(cells[name]):
                counts[name][text] += 1
    return counts


def _is_repetitive(counts: Counter[str]) -> bool:
    """Return whether a column has several values, which occur at least twice on average."""
    return 2 <= len(counts) <= counts.total() / 2


def _holds_flags(counts: Counter[str]) -> bool:
    flag_counts = {text: count for text, count in counts.items() if is_flag(text)}
    return are_yes_and_no(flag_counts) and sum(flag_counts.values()) >= _MIN_FLAG_SHARE * counts.total()


def _find_group_columns(table: Table, columns: Sequence[str], text_columns: Collection[str]) -> list[str]:
    """Return the repetitive columns that are named like groups, or else those that have many values."""
    if not columns:
        return []
    repetitive = {
        name: counts for name, counts in _count_values(table, columns).items() if _is_repetitive(counts)
    }
    named_like_groups = [name for name in repetitive if _GROUP_NAME.fullmatch(name_key(name))]
    return named_like_groups or [
        name
        for name, counts in repetitive.items()
        if len(counts) >= _MIN_GROUPS and name not in text_columns and not _is_measurement(name, counts)
    ]


def _is_measurement(column: str, texts: Collection[str]) -> bool:
    """Return whether a column holds numbers, such as years, that are not ids."""
    return not name_key(column).endswith("id") and not any(map(str.isalpha, "".join(texts)))
