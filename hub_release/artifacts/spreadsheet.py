"""CSV files that are safe to open in a spreadsheet: a text cell never becomes a formula."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from hub_release.core.files import write_atomically

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")


def csv_text(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Each row holds its cells in the order of `columns`. None is an empty cell."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_inert, columns))
    writer.writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = csv_text(columns, rows)
    # Excel reads anything beyond ASCII as UTF-8 only after a byte-order mark.
    write_atomically(path, text.encode("ascii" if text.isascii() else "utf-8-sig", errors="replace"))


def _inert(cell: object) -> object:
    if cell is None or isinstance(cell, int | float):
        return cell
    text = str(cell)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
