"""CSV files that are safe to open in a spreadsheet: a text cell never becomes a formula."""

import codecs
import csv
import io
import re
import tempfile
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from hub_release.core.files import write_atomically

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")


def csv_text(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Each row holds its cells in the order of `columns`. None is an empty cell."""
    text = io.StringIO()
    _write_rows(text, columns, rows)
    return text.getvalue()


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The rows pass through a temporary file, so that memory does not grow with their number."""
    with tempfile.TemporaryFile() as spool:
        _write_rows(codecs.getwriter("utf-8")(spool, "replace"), columns, rows)
        spool.seek(0)
        # Excel reads anything beyond ASCII as UTF-8 only after a byte-order mark.
        mark = b"" if all(map(bytes.isascii, spool)) else codecs.BOM_UTF8
        spool.seek(0)
        write_atomically(path, chain([mark], spool))


def _write_rows(file: Any, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    csv.writer(file).writerows(map(_inert, row) for row in chain([columns], rows))


def _inert(cell: object) -> object:
    if cell is None or isinstance(cell, int | float):
        return cell
    text = str(cell)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
