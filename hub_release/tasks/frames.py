"""Saves a DataFrame or a `datasets.Dataset` for the life of the process, so that it reads like any table."""

import atexit
import shutil
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from hub_release.core.errors import InputError
from hub_release.readers.tables.formats import open_table
from hub_release.readers.tables.table import Table

_saved_frames: set[Path] = set()


def save_frame(frame: Any, name: str) -> Path:
    """Write a DataFrame or a Dataset to a temporary file, and return its path."""
    # The types are told by their attributes, since pandas and `datasets` are slow to import.
    is_dataset = hasattr(frame, "with_format")
    if not (is_dataset or hasattr(frame, "iloc")) or len(getattr(frame, "shape", ())) != 2:
        raise InputError(
            f"A {type(frame).__name__} is not a task. Give a name, a file, a DataFrame or a Dataset."
        )
    if 0 in frame.shape or not (is_dataset or frame.columns.is_unique):
        raise InputError(f"{name} is empty, or has two columns of one name. Give texts and their labels.")
    folder = tempfile.mkdtemp(prefix="hub-release-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    path = Path(folder, f"{name}.parquet" if is_dataset else f"{name}.jsonl")
    if is_dataset:
        frame.to_parquet(path)  # keeps the names of its class labels
    else:
        frame.to_json(path, orient="records", lines=True, default_handler=str)  # a column may mix types
    _saved_frames.add(path)
    return path


def display_path(path: Path) -> Path:
    """Return a table's path for messages and records. A saved frame has only its name."""
    return Path(path.stem) if path in _saved_frames else path


def open_task_table(
    path: Path, expected_columns: Collection[str], card_class_names: Mapping[str, list[str]]
) -> Table:
    """Open a task's table. Class names in the file replace those of its dataset's card."""
    table = open_table(path, expected_columns)
    return replace(table, origin=display_path(path), class_names={**card_class_names, **table.class_names})
