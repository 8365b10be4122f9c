"""JSON Lines and parquet: formats that name their own columns."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from hub_release.core.errors import InputError
from hub_release.core.tables.encoding import open_bytes, open_text
from hub_release.core.tables.table import Rows, Table, name_key

_RECORDS_SAMPLED = 200
_BATCH_ROWS = 256
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def open_json_lines(path: Path) -> Table:
    columns: list[str] = []
    for _, record in islice(_records(path), _RECORDS_SAMPLED):
        known = {name_key(column) for column in columns}
        columns += [key.strip() for key in record if name_key(key) not in known]
    if not columns:
        raise InputError(f"{path} is empty. It needs one JSON object a line.")
    by_key = {name_key(column): column for column in columns}
    exact = set(columns)

    def rows() -> Rows:
        for number, record in _records(path):
            row = dict.fromkeys(columns)
            for key, value in record.items():
                if column := key if key in exact else by_key.get(name_key(key)):
                    row[column] = value
            yield number, row

    return Table(path, columns, rows)


def _records(path: Path) -> Rows:
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            if line := line.strip("\ufeff\x1a \t\n"):
                record = _parse(line, f"{path}, line {number}")
                if record:
                    yield number, record


def _parse(line: str, place: str) -> dict[str, Any]:
    remedy = 'Each line must hold one whole object, such as {"text": "..."}.'
    try:
        record = json.loads(line, strict=False)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{place}: not valid JSON ({getattr(error, 'msg', error)}). {remedy}") from error
    if not isinstance(record, dict):
        raise InputError(f"{place}: not a JSON object. {remedy}")
    if _SURROGATE_ESCAPE.search(line):  # half an emoji, left by cutting a text, cannot be encoded
        return json.loads(json.dumps(record, ensure_ascii=False).encode(errors="replace"))
    return record


def open_parquet(path: Path) -> Table:
    with _parquet(path) as parquet:
        schema = parquet.schema_arrow

    def rows() -> Rows:
        with _parquet(path) as parquet:
            batches = parquet.iter_batches(_BATCH_ROWS, use_threads=False)
            yield from enumerate((row for batch in batches for row in batch.to_pylist()), 1)

    return Table(path, schema.names, rows, _class_names(schema.metadata or {}))


@contextmanager
def _parquet(path: Path) -> Iterator[Any]:
    import pyarrow
    import pyarrow.parquet

    with open_bytes(path) as file:
        try:
            yield pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
            raise InputError(f"{path} is not a readable parquet file ({error}). Copy it again.") from error


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, list[str]]:
    """The `datasets` library stores the names of a column's ids in the file."""
    try:
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        return {column: feature["names"] for column, feature in features.items() if "names" in feature}
    except (KeyError, TypeError, ValueError):
        return {}
