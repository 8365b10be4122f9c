"""Read a table from JSON: one object on each line, or one array of objects."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from hub_release.core.errors import InputError
from hub_release.core.text import open_text
from hub_release.readers.tables.table import Rows, Table, name_key, text_lines

_SAMPLE_RECORDS = 200  # their keys are the table's columns
_MAX_ARRAY_CHARACTERS = 100_000_000  # an array has to be read whole
_REMEDY = 'Each line must hold one whole object, such as {"text": "..."}.'
_ARRAY_OF_OBJECTS = re.compile(r"\s*\[\s*\{")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def open_json(path: Path) -> Table:
    """Open a JSON table. A later record may spell a key in another case or spacing."""
    columns: list[str] = []
    column_by_key: dict[str, str] = {}
    for _, record in islice(_read_records(path), _SAMPLE_RECORDS):
        new_columns = [name for name in record if name_key(name) not in column_by_key]
        columns += new_columns
        column_by_key |= {name_key(name): name for name in new_columns}
    if not columns:
        raise InputError(f"{path} is empty. {_REMEDY}")
    empty_row: dict[str, Any] = dict.fromkeys(columns)

    def read_rows() -> Rows:
        for number, record in _read_records(path):
            row = empty_row.copy()
            for name, cell in record.items():
                column = name if name in empty_row else column_by_key.get(name_key(name), name)
                row[column] = cell
            yield number, row

    return Table(path, columns, read_rows)


def _read_records(path: Path) -> Rows:
    for number, record in _read_json_values(path):
        if not isinstance(record, dict):
            raise InputError(f"{path}, row {number}: not a JSON object. {_REMEDY}")
        if record:
            yield number, record


def _read_json_values(path: Path) -> Iterator[tuple[int, Any]]:
    """Yield the number and value of each line, or of each element if the file is an array."""
    with open_text(path) as file:
        is_array = _ARRAY_OF_OBJECTS.match(file.read(1000))
        file.seek(0)
        if is_array:
            text = file.read(_MAX_ARRAY_CHARACTERS + 1)
            if len(text) > _MAX_ARRAY_CHARACTERS:
                raise InputError(
                    f"{path} is one array of over {_MAX_ARRAY_CHARACTERS:,} characters. {_REMEDY}"
                )
            yield from enumerate(_parse(text, path, first_line=1), 1)
        else:
            for number, line in enumerate(text_lines(file, path), 1):
                if text := line.strip("\ufeff\x1a \t\n"):  # also a byte order mark, and DOS's end of file
                    yield number, _parse(text, path, first_line=number)


def _parse(text: str, path: Path, first_line: int) -> Any:
    try:
        parsed = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        cause = getattr(error, "msg", error)
        raise InputError(f"{path}, line {line}: not valid JSON ({cause}). {_REMEDY}") from error
    if _SURROGATE_ESCAPE.search(text):  # half an emoji, left by cutting a text, cannot be encoded
        return json.loads(json.dumps(parsed, ensure_ascii=False).encode(errors="replace"))
    return parsed
