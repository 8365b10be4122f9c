"""Reads a table's cell as a label. A cell that cannot be read is an error, and never class 0.

A flag is a value that says yes or no: 0 and 1, false and true, or no and yes.
"""

import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import mode
from typing import Any

from hub_release.core.errors import InputError
from hub_release.core.progress import say_once
from hub_release.readers.tables.table import Table, cell_text, name_key

NO_LABEL_ID = -1  # what `datasets` stores for a row without a label
EXPECTED_LAYOUT = """\
A table needs a header, and a row for each text with its final label, or with ';' between several:
    text,label
    The parcel came late.,delivery
    It was late and cost too much.,delivery;price"""
# What stands between the labels of one cell. The ambiguous signs may also be part of a label's name.
LABEL_SEPARATOR = "[;|]"
AMBIGUOUS_SEPARATORS = (",", "#")

_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]{1,18})(?:\.0*|,00?)?(?:[eE]\+?0+)?")
_NO_LABEL_NAMES = ("unlabeled", "unlabelled")
_FLAGS = {"0": 0, "1": 1, "false": 0, "true": 1, "no": 0, "yes": 1}
_GAP_BETWEEN_WORDS = re.compile(r"(?<=[^\s_-])[\s_-]+(?=[^\s_-])")
_QUOTED = re.compile("'([^']*)'|\"([^\"]*)\"")
# A list, a dict, or a tuple of strings. `(0, 10]` and `(none)` are names.
_PRINTED_COLLECTION = re.compile(r"(?s)\s*(\[.*\]|\{.*\}|\((['\"].*)?\))\s*")
# A dict, a list of dicts, or a list of lists.
_PRINTED_RECORD = re.compile(r"""\s*(\[?\s*\{\s*['"].*['"]\s*:|\[\s*\[)""")


class UnknownLabel(Exception):
    """A cell that is no label of the task. The message says what it should hold."""


def whole_number(cell: Any) -> int | None:
    """Return the integer in a cell such as `1`, `1.0` or `1,0`, or None for any other cell."""
    match = _WHOLE_NUMBER.fullmatch(cell_text(cell))
    return int(match[1]) if match else None


def label_key(cell: Any) -> str:
    """Return a key that is the same for every spelling of one label.

    `Net_zero` and `net-zero` are one label. A hyphen at either end is a sign, so `A` and `A-` are two.
    """
    number = whole_number(cell)
    if number is not None:
        return str(number)
    return _GAP_BETWEEN_WORDS.sub(" ", unicodedata.normalize("NFC", cell_text(cell)).casefold())


def parse_list(cell: Any) -> list[str] | None:
    """Return the items of a list, also as JSON, Python, NumPy or Label Studio write one, or else None."""
    if isinstance(cell, str) and _PRINTED_COLLECTION.fullmatch(cell):
        try:
            cell = json.loads(cell)
        except (ValueError, RecursionError):
            return _parse_printed_list(cell.strip())
    if isinstance(cell, dict) and list(cell) == ["choices"]:
        cell = cell["choices"]
    return [text for text in map(cell_text, cell) if text] if isinstance(cell, list) else None


def _parse_printed_list(text: str) -> list[str] | None:
    """Return the items of a list that is not JSON, such as `['a' 'b']`, `[0. 1.]` or `[a, b]`."""
    content = re.sub(r"^'choices': \[(.*)\]$", r"\1", text[1:-1].strip())
    all_items_are_quoted = not _QUOTED.sub("", content).strip(", \n")
    if all_items_are_quoted:
        return [(single or double).strip() for single, double in _QUOTED.findall(content)]
    is_numpy_numbers = re.fullmatch(r"[\d.\s]+", content)
    items = re.split(r"\s+" if is_numpy_numbers else r"\s*[;,|]\s*", content)
    return items if len(items) > 1 and text.startswith("[") else None  # `[NEG]` may be a name


def flags_per_cell(cells: Iterable[Any]) -> int:
    """Return how many flags a column lists in each cell, or 0 if it holds names or class ids.

    `[1, 0]` could be two flags or two ids. They are flags if every cell is like that, or if any cell
    repeats a value, as `[0, 1, 0]` does.
    """
    lists = [parse_list(cell) or [] for cell in cells if cell_text(cell)]
    flag_lists = [items for items in lists if len(items) > 1 and all(map(is_flag, items))]
    repeats_a_value = any(len(set(items)) < len(items) for items in flag_lists)
    if flag_lists and (len(flag_lists) == len(lists) or repeats_a_value):
        return mode(map(len, flag_lists))
    return 0


def rejected_rows(table: Table, used_columns: Collection[str]) -> set[int]:
    """Return the numbers of the rows that Prodigy's column `answer` marks as rejected or ignored."""
    if not table.has_column("answer") or "answer" in map(name_key, used_columns):
        return set()
    column = table.column("answer")
    answers = {number: label_key(cells[column]) for number, cells in table.rows()}
    if not set(answers.values()) <= {"accept", "reject", "ignore", ""}:
        return set()
    return {number for number, answer in answers.items() if answer in ("reject", "ignore")}


def check_label_layout(table: Table, column: str, row_number: int, cells: Mapping[str, Any]) -> None:
    """Refuse a row whose label is an annotation tool's record, whose meaning could only be guessed."""
    text = cell_text(cells[column])
    items = parse_list(cells[column])
    is_label_studio_choices = items is not None and not text.startswith("[")
    if _PRINTED_RECORD.match(text) and not is_label_studio_choices:
        raise InputError(
            f"{table.origin}, row {row_number}: '{column}' holds a nested record, not a label: "
            f"{text:.60}\n{EXPECTED_LAYOUT}"
        )
    # Argilla exports each annotator's response in `label`, and its state in `label.status`.
    for name in table.columns:
        if items and name.startswith(f"{column}.") and parse_list(cells[name]):
            raise InputError(
                f"{table.origin}, row {row_number}: '{column}' lists annotators' responses beside '{name}', "
                "and some may be unfinished or disagree. Keep the finished rows, and settle each one's label."
                f"\n{EXPECTED_LAYOUT}"
            )


def class_name_column(table: Table, label_column: str) -> str | None:
    """Return the column that spells out a column's ids, as `label_text` does for `label`."""
    name = f"{label_column}_text"
    return table.column(name) if table.has_column(name) else None


def stored_class_names(table: Table, label_column: str) -> dict[int, str]:
    """Return the table's own name for each class id, from its metadata or from a column of names."""
    if label_column in table.class_names:
        return dict(enumerate(table.class_names[label_column]))
    name_column = class_name_column(table, label_column)
    if name_column is None:
        return {}
    names: dict[int, str] = {}
    for number, cells in table.rows():
        class_id = whole_number(cells[label_column])
        name = cell_text(cells[name_column])
        if class_id is None or not name or (class_id == NO_LABEL_ID and label_key(name) in _NO_LABEL_NAMES):
            continue
        first_name = names.setdefault(class_id, name)
        if label_key(first_name) != label_key(name):
            # The column may hold something else, such as the words that justify the label.
            say_once(
                f"{table.origin}, row {number}: '{name_column}' gives the id {class_id} a second name, "
                f"'{name:.40}', so it is not used to name the classes."
            )
            return {}
    return names


def are_class_ids(labels: Collection[str]) -> bool:
    """Return whether the labels are 0, 1, 2 and so on.

    0 and 1 alone do not count, since a -1 beside them may be the end of a scale and not a missing label.
    """
    return len(labels) > 2 and set(map(whole_number, labels)) == set(range(len(labels)))


def is_flag(cell: Any) -> bool:
    """Return whether the cell says yes or no."""
    return label_key(cell) in _FLAGS


def read_flag(cell: Any) -> int:
    """Return 1 for a cell that says yes, and 0 for one that says no."""
    if not is_flag(cell):
        raise UnknownLabel("Write 0 or 1")
    return _FLAGS[label_key(cell)]


def read_grade(cell: Any) -> int:
    """Return the whole number in a cell of a graded task."""
    grade = whole_number(cell)
    if grade is None:
        raise UnknownLabel("Write a whole number")
    return grade


def are_yes_and_no(labels: Iterable[str]) -> bool:
    """Return whether all labels are flags, and both yes and no are among them."""
    return {_FLAGS.get(label_key(label)) for label in labels} == {0, 1}


def is_yes_then_no(labels: Sequence[str]) -> bool:
    """Return whether the labels are yes and then no, so that a 1 could mean the second class or a yes."""
    return [_FLAGS.get(label_key(label)) for label in labels] == [1, 0]


class LabelReader:
    """Reads cells that hold the names or the ids of a task's classes."""

    def __init__(self, labels: Sequence[str], stored_names: Mapping[int, str]) -> None:
        """Take the task's class names, and the names that the file itself gives to its ids."""
        class_by_name = {label_key(label): index for index, label in enumerate(labels)}
        class_by_id, why_ids_are_ambiguous = _match_ids(labels, class_by_name, stored_names)
        self._class_by_key = class_by_name | class_by_id
        if len(labels) == 2:
            # Spreadsheets and pandas write false and true, for no and yes as for 0 and 1.
            for boolean, word, digit in (("false", "no", "0"), ("true", "yes", "1")):
                index = class_by_name.get(word, self._class_by_key.get(digit))
                if index is not None:
                    self._class_by_key.setdefault(boolean, index)
        self._class_count = len(labels)
        follows_datasets = bool(stored_names) or are_class_ids(labels)
        self._uses_no_label_id = follows_datasets and str(NO_LABEL_ID) not in self._class_by_key
        about_ids = f", or an id from 0 to {len(class_by_id) - 1}" if class_by_id else why_ids_are_ambiguous
        self._remedy = f"Write one of {', '.join(labels)}{about_ids}"

    def is_unlabelled(self, cell: Any) -> bool:
        """Return whether the cell holds the id that `datasets` gives a row without a label."""
        return self._uses_no_label_id and whole_number(cell) == NO_LABEL_ID

    def read_class(self, cell: Any) -> int:
        """Return the index of the one class that the cell names."""
        index = self._class_by_key.get(label_key(cell))
        if index is None:
            raise UnknownLabel(self._remedy)
        return index

    def read_classes(self, cell: Any) -> tuple[int, ...]:
        """Return a 0 or 1 for each class, from a cell that names any number of classes."""
        names = None if self._is_one_class(cell) else parse_list(cell)
        if names is None:
            names = self._split_names(cell_text(cell))
        indices = [self.read_class(name if self._is_one_class(name) else name.strip("'\"")) for name in names]
        if len(set(indices)) < len(indices):
            raise UnknownLabel("Name each class that applies once, or list flags in brackets: [0, 1, 0]")
        return tuple(int(index in indices) for index in range(self._class_count))

    def read_flags(self, cell: Any) -> tuple[int, ...]:
        """Return a 0 or 1 for each class, from a cell such as `[0, 1, 0]`."""
        flags = parse_list(cell) or []
        if len(flags) != self._class_count:
            raise UnknownLabel(f"List a 0 or 1 for each of the {self._class_count} classes")
        return tuple(map(read_flag, flags))

    def _split_names(self, text: str) -> list[str]:
        """Split a text at each separator in turn, but never inside the name of a class."""
        names = [text if self._is_one_class(text) else text.strip("[]")]
        for separator in (LABEL_SEPARATOR, *AMBIGUOUS_SEPARATORS):
            split_names = [
                [name] if self._is_one_class(name) else re.split(separator, name) for name in names
            ]
            names = [part.strip() for parts in split_names for part in parts if part.strip()]
        return names

    def _is_one_class(self, cell: Any) -> bool:
        # Where a cell may hold several labels, `1,0` is two ids, and not 1 with a decimal comma.
        is_two_ids = "," in cell_text(cell) and whole_number(cell) is not None
        return label_key(cell) in self._class_by_key and not is_two_ids


def _match_ids(
    labels: Sequence[str], class_by_name: Mapping[str, int], stored_names: Mapping[int, str]
) -> tuple[dict[str, int], str]:
    """Return the class that each id of a file stands for or, if ids are ambiguous, a message's reason."""
    stored_classes = {
        class_id: class_by_name[label_key(name)]
        for class_id, name in stored_names.items()
        if label_key(name) in class_by_name
    }
    if stored_names and len(stored_classes) == len(stored_names):
        return {str(class_id): index for class_id, index in stored_classes.items()}, ""
    if any(whole_number(label) is not None for label in labels):
        return {}, ""  # with the labels 1 to 5, a 0 is a mistake and not the first class
    if any(class_id != index for class_id, index in stored_classes.items()):
        names = ", ".join(stored_names[class_id] for class_id in sorted(stored_names))
        return {}, f". The file calls its ids {names}: to use them, give 'labels' those names"
    if is_yes_then_no(labels):
        return {}, f". An id is ambiguous, since '{labels[0]}' comes first: put it last in 'labels'"
    return {str(index): index for index in range(len(labels))}, ""
