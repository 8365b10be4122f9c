"""Open any table by its suffix, and read parquet and the Arrow files of `datasets`."""

import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hub_release.core.errors import InputError
from hub_release.core.text import open_bytes
from hub_release.readers.tables.delimited import open_delimited
from hub_release.readers.tables.excel import open_excel
from hub_release.readers.tables.json_records import open_json
from hub_release.readers.tables.table import Rows, Table

_UNZIPPED_SUFFIXES = (".parquet", ".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx", ".xlsm")
# For `str.endswith` on a lower-case name. Web crawls are shipped as JSON Lines called .json.gz.
TABLE_SUFFIXES = (*_UNZIPPED_SUFFIXES, *(f"{suffix}.gz" for suffix in _UNZIPPED_SUFFIXES), ".json.gz")
BATCH_ROWS = 256


def is_table(path: Path) -> bool:
    """Return whether a file's name marks it as a table. `open_table` accepts a few more suffixes."""
    return path.name.lower().endswith(TABLE_SUFFIXES)


def open_table(path: Path, expect: Collection[str] = ()) -> Table:
    """Open a table and read its header. `expect` holds column names that help to find it below a title."""
    match Path(path.name.lower().removesuffix(".gz")).suffix:
        case ".csv" | ".tsv" | ".tab" | ".txt":
            return open_delimited(path, expect)
        case ".xlsx" | ".xlsm":
            return open_excel(path, expect)
        case ".jsonl" | ".ndjson" | ".json":
            return open_json(path)
        case ".parquet":
            return _open_parquet(path)
        case ".arrow":
            return _open_arrow(path)
    raise InputError(
        f"{path} is not a kind of table that can be read. Save it as {', '.join(_UNZIPPED_SUFFIXES)}."
    )


def _open_parquet(path: Path) -> Table:
    with open_parquet_file(path) as parquet:
        schema = parquet.schema_arrow

    def read_rows() -> Rows:
        with open_parquet_file(path) as parquet:
            yield from _number_rows(parquet.iter_batches(BATCH_ROWS, use_threads=False))

    return Table(path, schema.names, read_rows, _read_class_names(schema))


@contextmanager
def open_parquet_file(location: Path | str) -> Iterator[Any]:
    """Open a parquet file from a local `Path`, or from a URL given as `str`."""
    import fsspec
    import pyarrow.parquet

    with open_bytes(location) if isinstance(location, Path) else fsspec.open(location) as file:
        try:
            yield pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
            if isinstance(error, OSError) and isinstance(location, str):
                raise  # the network's fault, and not the file's
            raise InputError(
                f"{location} is not a readable parquet file ({error}). Copy it again."
            ) from error


def _open_arrow(path: Path) -> Table:
    """Open one of the files that `save_to_disk` writes."""
    import datasets

    try:
        dataset = datasets.Dataset.from_file(str(path))
    except (ValueError, OSError) as error:
        raise InputError(f"{path} is not a readable Arrow file ({error}). Save the dataset again.") from error

    def read_rows() -> Rows:
        return _number_rows(dataset.data.to_batches(BATCH_ROWS))

    return Table(path, dataset.column_names, read_rows, _read_class_names(dataset.data.schema))


def _number_rows(batches: Iterable[Any]) -> Rows:
    yield from enumerate((row for batch in batches for row in batch.to_pylist()), 1)


def _read_class_names(schema: Any) -> dict[str, list[str]]:
    """Return the class names of each label column, which `datasets` stores in an Arrow schema."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {column: names for column, feature in features.items() if (names := class_names_in(feature))}
    except (KeyError, TypeError, ValueError):  # another program wrote the file
        return {}


def class_names_in(feature: Any) -> list[str]:
    """Return the names of a `datasets` class label, also if it is in `[label]` or `{"feature": label}`."""
    label = feature[0] if isinstance(feature, list) and feature else feature
    if not isinstance(label, dict):
        return []
    names = label.get("names") or class_names_in(label.get("feature"))
    return names if isinstance(names, list) else []
