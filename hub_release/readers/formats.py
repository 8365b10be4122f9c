"""Opens a table by its suffix, and reads the formats that name their own columns: JSON and parquet."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from hub_release.core.errors import InputError
from hub_release.core.text import open_bytes, open_text
from hub_release.readers.delimited import open_delimited
from hub_release.readers.excel import open_excel
from hub_release.readers.table import Rows, Table, name_key

_PLAIN_SUFFIXES = (".parquet", ".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx", ".xlsm")
# For `str.endswith` on a lower-case name. Web crawls are shipped as JSON Lines called .json.gz.
TABLE_SUFFIXES = (*_PLAIN_SUFFIXES, *(f"{suffix}.gz" for suffix in _PLAIN_SUFFIXES), ".json.gz")
_RECORDS_SAMPLED = 200
_BATCH_ROWS = 256
_JSON_REMEDY = 'Each line must hold one whole object, such as {"text": "..."}.'
_ARRAY_OF_OBJECTS = re.compile(r"\s*\[\s*\{")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def is_table(path: Path) -> bool:
    return path.name.lower().endswith(TABLE_SUFFIXES)


def open_table(path: Path, expect: Collection[str] = ()) -> Table:
    """Read a table's header. `expect` holds column names that help to find it below title rows."""
    match Path(path.name.lower().removesuffix(".gz")).suffix:
        case ".csv" | ".tsv" | ".tab" | ".txt":
            return open_delimited(path, expect)
        case ".xlsx" | ".xlsm":
            return open_excel(path, expect)
        case ".jsonl" | ".ndjson" | ".json":
            return open_json(path)
        case ".parquet":
            return open_parquet(path)
    raise InputError(
        f"{path} is not a kind of table that can be read. Save it as {', '.join(_PLAIN_SUFFIXES)}."
    )


def open_json(path: Path) -> Table:
    """One object a line, or one array of objects, which has to be read whole."""
    columns: dict[str, None] = {}
    by_key: dict[str, str] = {}  # later records may spell a key another way
    for _, record in islice(_records(path), _RECORDS_SAMPLED):
        new = [key for key in record if key not in columns and name_key(key) not in by_key]
        columns |= dict.fromkeys(new)
        by_key |= {name_key(key): key for key in new}
    if not columns:
        raise InputError(f"{path} is empty. {_JSON_REMEDY}")

    def rows() -> Rows:
        for number, record in _records(path):
            row: dict[str, Any] = dict(columns)
            for key, value in record.items():
                if (column := key if key in columns else by_key.get(name_key(key))) is not None:
                    row[column] = value
            yield number, row

    return Table(path, list(columns), rows)


def _records(path: Path) -> Rows:
    for number, value in _values(path):
        if not isinstance(value, dict):
            raise InputError(f"{path}, row {number}: not a JSON object. {_JSON_REMEDY}")
        if value:
            yield number, value


def _values(path: Path) -> Iterator[tuple[int, Any]]:
    with open_text(path) as file:
        is_array = _ARRAY_OF_OBJECTS.match(file.read(1000))
        file.seek(0)
        if is_array:
            yield from enumerate(_parse(file.read(), path, 1), 1)
            return
        for number, line in enumerate(file, 1):
            if line := line.strip("\ufeff\x1a \t\n"):
                yield number, _parse(line, path, number)


def _parse(text: str, path: Path, first_line: int) -> Any:
    try:
        value = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        cause = getattr(error, "msg", error)
        raise InputError(f"{path}, line {line}: not valid JSON ({cause}). {_JSON_REMEDY}") from error
    if _SURROGATE_ESCAPE.search(text):  # half an emoji, left by cutting a text, cannot be encoded
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    return value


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
        return {column: names for column, feature in features.items() if (names := _names_in(feature))}
    except (KeyError, TypeError, ValueError):
        return {}


def _names_in(feature: Any) -> list[str]:
    """Of a class label, or of a list of them, which `datasets` has written in both of these forms."""
    inner = feature[0] if isinstance(feature, list) and feature else feature
    if not isinstance(inner, dict):
        return []
    names = inner.get("names") or _names_in(inner.get("feature"))
    return names if isinstance(names, list) else []
