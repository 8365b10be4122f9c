"""Chooses a table's reader by its suffix."""

from collections.abc import Collection
from pathlib import Path

from hub_release.core.errors import InputError
from hub_release.core.tables.delimited import open_delimited
from hub_release.core.tables.excel import open_excel
from hub_release.core.tables.records import open_json, open_parquet
from hub_release.core.tables.table import Table

_PLAIN_SUFFIXES = (".parquet", ".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx", ".xlsm")
# For `str.endswith` on a lower-case name. Web crawls are shipped as JSON Lines called .json.gz.
TABLE_SUFFIXES = (*_PLAIN_SUFFIXES, *(f"{suffix}.gz" for suffix in _PLAIN_SUFFIXES), ".json.gz")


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
