"""A task that is just a table: its columns, labels and kind are inferred."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

from hub_release.core.errors import InputError
from hub_release.core.progress import say_once
from hub_release.readers.table import TEXT_NAMES, Table, cell_text, name_key, why_not_text
from hub_release.tasks.frames import open_task_table
from hub_release.tasks.labels import are_flags, label_key, read_flag, whole_number

MAX_LABELS = 200
_LABEL_NAMES = (("label", "labels"), ("class", "category", "target", "gold"))
_SAMPLE_ROWS, _TEXT_WORDS = 1000, 4


def infer_task(
    paths: Sequence[Path], text_column: str | None, label_columns: Sequence[str], fold_column: str | None
) -> dict[str, Any]:
    """What a task file would say of this table. Rows with no text or label are counted and left out."""
    table = open_task_table(paths[0], [text_column or "text", *(label_columns or ["label"])])
    fold = fold_column and table.column(fold_column)
    sample = [cells for _, cells in islice(table.rows(), _SAMPLE_ROWS)]
    values = {name: list(filter(None, (cell_text(row[name]) for row in sample))) for name in table.columns}
    prose = [name for name in values if median([len(v.split()) for v in values[name]] or [0]) >= _TEXT_WORDS]
    text = _column(table, "text", text_column, TEXT_NAMES, prose)
    repetitive = [
        name
        for name in values
        if name not in (text, fold) and 2 <= len(set(values[name])) <= len(values[name]) / 2
    ]
    label: str | list[str]
    if len(label_columns) > 1:
        label = labels = [table.column(name) for name in label_columns]
        kind = "multilabel"
    else:
        label = _column(table, "label", next(iter(label_columns), None), _LABEL_NAMES, repetitive)
        kind, labels = _labels(
            [table, *(open_task_table(path, [text, label]) for path in paths[1:])], text, label
        )
    scored = f"F1 of '{labels[1]}'" if kind == "binary" else "macro-F1"
    say_once(
        f"{table.origin}: the text is in '{text}', and '{label}' has {len(labels)} labels ({kind}, {scored})."
    )
    return {
        "name": _task_name(paths[0]),
        "kind": kind,
        "labels": labels,
        "text": text,
        "label": label,
        "drop_unlabelled": True,
    }


def _column(
    table: Table, role: str, named: str | None, usual: Sequence[Sequence[str]], fitting: list[str]
) -> str:
    """The column that was named, or the one with a usual name, or the only one whose cells fit the role."""
    if named:
        return table.column(named)
    by_name = ([column for column in table.columns if name_key(column) in names] for names in usual)
    found = next(filter(None, by_name), fitting)
    if len(found) != 1:
        raise InputError(
            f"{table.origin} has no obvious {role} column. Its columns are: {table.listed_columns()}. "
            f"Call it '{role}' in the header, or name it with train's --{role}-column."
        )
    return found[0]


def _labels(tables: list[Table], text: str, label: str) -> tuple[str, list[str]]:
    """Each label in its commonest spelling. Only a pair such as no and yes has a positive class."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    several = False
    for cell in _label_cells(tables, text, label):
        parts = cell if isinstance(cell, list) else re.split("[;|]", cell_text(cell))
        several |= isinstance(cell, list) or len(parts) > 1
        for part in filter(None, map(cell_text, parts)):
            key = label_key(part)
            spellings[key][part if whole_number(part) is None else key] += 1
        if len(spellings) > MAX_LABELS:
            raise InputError(
                f"{tables[0].origin}: '{label}' holds over {MAX_LABELS} labels. Name a column of classes."
            )
    if len(spellings) < 2:
        raise InputError(f"{tables[0].origin}: '{label}' holds fewer than two labels. Add rows of another.")
    in_order = sorted(spellings, key=lambda key: (whole_number(key) or 0, key))
    labels = list(tables[0].class_names.get(label, ())) or [
        spellings[key].most_common(1)[0][0] for key in in_order
    ]
    if several:
        return "multilabel", labels
    if are_flags(labels):
        return "binary", sorted(labels, key=read_flag) if len(labels) == 2 else ["no", "yes"]
    return "multiclass", labels


def _label_cells(tables: list[Table], text: str, label: str) -> Iterator[Any]:
    for table in tables:
        texts, labels = table.column(text), table.column(label)
        for _, cells in table.rows():
            cell = cells[labels]
            if not why_not_text(cells[texts]) and (isinstance(cell, list) or not why_not_text(cell)):
                yield cell


def _task_name(path: Path) -> str:
    stem = unicodedata.normalize("NFKD", Path(path.name.removesuffix(".gz")).stem)
    return re.sub(r"[^\w.-]+", "_", stem.encode("ascii", "ignore").decode()).strip("_.-")[:64] or "table"
