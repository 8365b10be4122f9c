"""From a cell to a class id. What cannot be read is an error, never class 0."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from hub_release.readers.table import cell_text

_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]{1,18})(?:\.0*|,00?)?(?:[eE]\+?0+)?")
_FLAGS = {"0": 0, "1": 1, "false": 0, "true": 1, "no": 0, "yes": 1}


class UnknownLabel(Exception):
    """Its message says what the cell should hold."""


def whole_number(cell: Any) -> int | None:
    """1 for `1`, `1.0` and `1,0`."""
    match = _WHOLE_NUMBER.fullmatch(cell_text(cell))
    return int(match[1]) if match else None


def label_key(cell: Any) -> str:
    """The same for every spelling of one label."""
    number = whole_number(cell)
    if number is not None:
        return str(number)
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFC", cell_text(cell))).casefold()


def read_flag(cell: Any) -> int:
    if (flag := _FLAGS.get(label_key(cell))) is None:
        raise UnknownLabel("Write 0 or 1")
    return flag


def read_grade(cell: Any) -> int:
    if (grade := whole_number(cell)) is None:
        raise UnknownLabel("Write a whole number")
    return grade


def are_flags(labels: Sequence[str]) -> bool:
    """As `[no, yes]` are, however they are spelt."""
    return {_FLAGS.get(label_key(label)) for label in labels} == {0, 1}


def affirms_first(labels: Sequence[str]) -> bool:
    """As `[yes, no]` does, where a 1 could be the second class or a yes."""
    return [_FLAGS.get(label_key(label)) for label in labels] == [1, 0]


class Classes:
    """Reads a cell that holds a class's name or id. `stored` are the file's own names for its ids."""

    def __init__(self, labels: Sequence[str], stored: Sequence[str] = ()) -> None:
        names = {label_key(label): index for index, label in enumerate(labels)}
        stored_keys = [label_key(name) for name in stored]
        moved = [name for index, name in enumerate(stored) if names.get(label_key(name), index) != index]
        doubt = ""
        if stored and all(key in names for key in stored_keys):
            ids = {str(index): names[key] for index, key in enumerate(stored_keys)}
        elif any(whole_number(label) is not None for label in labels):
            ids = {}  # with the labels 1 to 5, a 0 is a mistake and not the first class
        elif moved or affirms_first(labels):
            ids = {}
            doubt = (
                f". The file calls its ids {', '.join(stored)}: to use them, give 'labels' those names"
                if moved
                else f". An id is in doubt, since '{labels[0]}' comes first: put it last in 'labels'"
            )
        else:
            ids = {str(index): index for index in range(len(labels))}
        self._ids = names | ids
        if len(labels) == 2:
            for truth, word, number in (("false", "no", "0"), ("true", "yes", "1")):
                if (index := names.get(word, self._ids.get(number))) is not None:
                    self._ids.setdefault(truth, index)
        self._count = len(labels)
        by_id = f", or an id from 0 to {len(ids) - 1}" if ids else doubt
        self._remedy = f"Write one of {', '.join(labels)}{by_id}"

    def one(self, cell: Any) -> int:
        if (index := self._ids.get(label_key(cell))) is None:
            raise UnknownLabel(self._remedy)
        return index

    def several(self, cell: Any) -> tuple[int, ...]:
        """A 0 or 1 for each class, from a list or from names with `;`, `,` or `|` between them."""
        if not isinstance(cell, list):
            whole = label_key(cell) in self._ids and "," not in cell_text(cell)
            cell = [cell] if whole else re.split(r"[;,|]", cell_text(cell).strip("[]"))
        chosen = [self.one(name) for item in cell if (name := cell_text(item).strip("'\""))]
        if len(set(chosen)) < len(chosen):
            raise UnknownLabel("Name each class that applies once. Flags of 0 and 1 need a column each")
        return tuple(int(index in chosen) for index in range(self._count))
