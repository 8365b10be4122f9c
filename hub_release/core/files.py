"""Hashes, atomic writes, and JSON files that carry a format version."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any, ClassVar, Self

from hub_release.core.errors import InputError
from hub_release.core.settings import Settings, parse


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_value(value: Any) -> str:
    """The SHA-256 of anything that JSON can hold, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, allow_nan=False).encode()).hexdigest()


def files_under(path: Path) -> list[Path]:
    """A file itself, or the files in a folder and below it, sorted and without hidden ones."""
    if path.is_file():
        return [path]
    found = []
    for folder, folders, names in os.walk(path, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(folder, name) for name in names if not name.startswith(".")]
    return sorted(file for file in found if file.is_file())


def write_atomically(path: Path, content: str | bytes) -> None:
    """A reader sees the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class Stored(Settings):
    """A JSON file of ours. A change to its keys raises `FORMAT` and needs a migration in `read`."""

    FORMAT: ClassVar[int] = 1
    format: int = 1

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            content = json.loads(path.read_bytes())
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from error
        except ValueError as error:
            raise InputError(f"{path} is damaged: it is not JSON. Restore it, or delete it.") from error
        version = content.get("format") if isinstance(content, dict) else None
        if not isinstance(version, int):
            raise InputError(f"{path} has no format version, so hub-release did not write it. Move it away.")
        if version > cls.FORMAT:
            raise InputError(
                f"{path} has format {version}, and this release reads {cls.FORMAT}. Upgrade hub-release."
            )
        return parse(cls, content, path)

    def write(self, path: Path, indent: int | None = 1) -> None:
        write_atomically(path, self.model_dump_json(indent=indent) + "\n")
