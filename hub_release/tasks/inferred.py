"""Infers the columns, the labels and the kind of a task that is given as a bare table."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from hub_release.core.errors import InputError
from hub_release.core.progress import format_count, say_once
from hub_release.readers.tables.table import Table, cell_text, name_key, why_not_text
from hub_release.tasks.columns import Columns, choose_columns, note_unused_columns
from hub_release.tasks.folders import find_split_files
from hub_release.tasks.frames import display_path, open_task_table
from hub_release.tasks.labels import (
    AMBIGUOUS_SEPARATORS,
    EXPECTED_LAYOUT,
    LABEL_SEPARATOR,
    NO_LABEL_ID,
    are_class_ids,
    are_yes_and_no,
    check_label_layout,
    flags_per_cell,
    label_key,
    parse_list,
    read_flag,
    rejected_rows,
    stored_class_names,
    whole_number,
)
from hub_release.tasks.options import TableOptions

MAX_LABELS = 200
# Spaces, quotes and a last punctuation mark, by which two labels seldom differ on purpose.
_STRAY_SIGNS = re.compile(r"^['\"]+|[.,:!?'\"]+$| ")


def infer_task(paths: Mapping[str, Path], options: TableOptions) -> dict[str, Any]:
    """Return the keys that a task file would have for these tables or folders, which are given by split."""
    split_files = find_split_files(paths)
    first_path, *other_paths = chain.from_iterable(split_files.files.values())
    expected_columns = [*(options.text_columns or ["text"]), *(options.label_columns or ["label"])]
    first_table = open_task_table(first_path, expected_columns, split_files.class_names)
    # The first table's columns stand for those of a whole folder, so messages about them name the folder.
    table = replace(first_table, origin=display_path(paths["train"]))
    columns = choose_columns(table, options)

    if len(columns.labels) > 1:
        kind = "multilabel"
        labels = columns.labels
        about_labels = f"the labels are the columns {', '.join(labels)}"
    else:
        other_tables = [open_task_table(path, columns.used, split_files.class_names) for path in other_paths]
        kind, labels = _infer_kind_and_labels([first_table, *other_tables], columns, options.multilabel)
        about_labels = f"'{columns.labels[0]}' has {format_count(len(labels), 'label')}"
    text_columns = " and ".join(f"'{name}'" for name in columns.texts)
    metric = f"F1 of '{labels[1]}'" if kind == "binary" else "macro-F1"
    say_once(f"{table.origin}: the text is in {text_columns}, and {about_labels} ({kind}, {metric}).")
    _note_doubtful_labels(table, labels)
    note_unused_columns(table, columns)
    return {
        "name": _task_name(paths["train"]),
        "kind": kind,
        "labels": labels,
        "text": columns.texts[0],
        "pair": columns.texts[1] if len(columns.texts) > 1 else None,
        "label": columns.labels if len(columns.labels) > 1 else columns.labels[0],
        "from_table": True,
        "drop_unlabelled": True,
    }


def _infer_kind_and_labels(
    tables: Sequence[Table], columns: Columns, multilabel: bool
) -> tuple[str, list[str]]:
    """Return the kind and the classes of a task with one label column."""
    origin = tables[0].origin
    [column] = columns.labels
    cells = list(_read_label_cells(tables, columns))
    if flag_count := flags_per_cell(cells):
        return "multilabel", [f"label_{index}" for index in range(flag_count)]
    names, has_several_per_cell = _split_label_cells(cells)
    labels = list(tables[0].class_names.get(column, ())) or _distinct_labels(names, origin, column)

    name_by_id: dict[int, str] = {}
    for table in tables:
        name_by_id |= stored_class_names(table, table.column(column))
    # By the convention of `datasets`, -1 marks a row without a label, and is not a class.
    other_labels = [label for label in labels if label != str(NO_LABEL_ID)]
    follows_datasets = bool(name_by_id) or (name_key(column) == "label" and are_class_ids(other_labels))
    if follows_datasets and NO_LABEL_ID not in name_by_id:
        labels = other_labels
    if len(labels) < 2:
        raise InputError(
            f"{origin}: '{column}' holds fewer than two labels. Add rows of another.\n{EXPECTED_LAYOUT}"
        )

    kind = "multiclass"  # also for two classes, unless they say which one is positive
    if has_several_per_cell or multilabel:
        kind = "multilabel"
    elif are_yes_and_no(labels):
        kind = "binary"
        labels = sorted(labels, key=read_flag) if len(labels) == 2 else ["no", "yes"]
    if column not in tables[0].class_names:
        labels = _replace_ids_by_names(labels, name_by_id)
    return kind, labels


def _read_label_cells(tables: Sequence[Table], columns: Columns) -> Iterator[Any]:
    """Yield the label cell of each row that has a text and a label, and that was not rejected."""
    for table in tables:
        text_columns = [table.column(name) for name in columns.texts]
        label_column = table.column(columns.labels[0])
        rejected = rejected_rows(table, columns.used)
        for number, cells in table.rows():
            if number in rejected or any(why_not_text(cells[name]) for name in text_columns):
                continue
            check_label_layout(table, label_column, number, cells)
            cell = cells[label_column]
            if parse_list(cell) is not None or not why_not_text(cell):
                yield cell


def _split_label_cells(cells: list[Any]) -> tuple[list[str], bool]:
    """Return every name in these cells, with repeats, and whether a cell can hold several."""
    parsed_cells = [parse_list(cell) for cell in cells]
    lists = [items for items in parsed_cells if items is not None]
    texts = [cell_text(cell) for cell, items in zip(cells, parsed_cells, strict=True) if items is None]
    names = [text.strip("[]") for text in texts] if lists else texts  # beside lists, `[a]` is a list too
    for separator in (LABEL_SEPARATOR, *AMBIGUOUS_SEPARATORS):
        if separator == LABEL_SEPARATOR or _separates_labels(separator, set(names)):
            names = [part.strip() for name in names for part in re.split(separator, name)]
    has_several_per_cell = bool(lists) or len(names) > len(texts)
    return [name for name in chain(names, *lists) if name], has_several_per_cell


def _separates_labels(sign: str, names: set[str]) -> bool:
    """Return whether the sign joins labels that also occur alone. `Oil, gas`, `C#` and `1,5` are one each."""
    keys = set(map(label_key, names))
    joined_names = (name for name in names if sign in name and not re.fullmatch(r"-?\d+,\d+", name))
    return any(keys.issuperset(map(label_key, name.split(sign))) for name in joined_names)


def _distinct_labels(names: Sequence[str], origin: Path | str, column: str) -> list[str]:
    """Return each label once, in its commonest spelling. A number is spelt as an integer."""
    spellings_by_key: dict[str, Counter[str]] = defaultdict(Counter)
    for name in names:
        key = label_key(name)
        spelling = name if whole_number(name) is None else key
        spellings_by_key[key][spelling] += 1
        if len(spellings_by_key) > MAX_LABELS:
            raise InputError(
                f"{origin}: '{column}' holds over {MAX_LABELS} labels. Name a column of classes."
            )
    # Stored results depend on this order: by number, and then by name, with hyphens read as spaces.
    keys = sorted(
        spellings_by_key, key=lambda key: (whole_number(key) or 0, re.sub(r"[\s_-]+", " ", key), key)
    )
    return [spellings_by_key[key].most_common(1)[0][0] for key in keys]


def _replace_ids_by_names(labels: list[str], name_by_id: Mapping[int, str]) -> list[str]:
    """Return the labels' names if each label is an id with a distinct name, and otherwise the labels."""
    name_by_label = {str(class_id): name for class_id, name in name_by_id.items()}
    names = [name_by_label[label] for label in labels if label in name_by_label]
    return names if len(set(map(label_key, names))) == len(labels) else labels


def _note_doubtful_labels(table: Table, labels: list[str]) -> None:
    """Tell the user of labels that may be a missing value, a typo or a combination, but could be meant."""
    if str(NO_LABEL_ID) in labels:
        say_once(
            f"{table.origin}: {NO_LABEL_ID} is read as a class. If it means no label, empty those cells."
        )
    words = [label for label in labels if whole_number(label) is None]
    if len(words) == 1 and len(labels) > 2:
        say_once(
            f"{table.origin}: '{words[0]}' is a class among numbers. If it means no label, empty its cells."
        )
    label_by_bare_form: dict[str, str] = {}
    for label in labels:
        bare_form = _STRAY_SIGNS.sub("", unicodedata.normalize("NFKC", label_key(label)))
        lookalike = label_by_bare_form.setdefault(bare_form or label, label)
        if lookalike != label:
            say_once(
                f"{table.origin}: '{lookalike}' and '{label}' are two labels. "
                "If they are one, spell them alike."
            )
    if joined := [label for label in labels if re.search(r"\w[,#] ?\w", label)]:
        say_once(f"{table.origin}: '{joined[0]}' is one label. If it is several, put ';' between them.")


def _task_name(path: Path) -> str:
    """Make a valid task name from the name of a table or a folder."""
    name = path.resolve().name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem
    ascii_name = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub(r"[^\w.-]+", "_", ascii_name).strip("_.-")[:64] or "table"
