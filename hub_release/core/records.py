"""Versioned JSON files, and the manifest that a finished step leaves beside its output."""

import json
import platform
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import model_validator

from hub_release import __version__
from hub_release.core.errors import DamagedFile, InputError
from hub_release.core.files import cached_read, hash_file, hash_value, write_atomically
from hub_release.core.settings import Record, parse

MANIFEST = "manifest.json"
_LIBRARIES = ("torch", "transformers", "accelerate", "mergekit", "evaluate", "scikit-learn", "numpy")


class Stored(Record):
    """A versioned JSON file. Whoever changes its keys increments `FORMAT`, and adds a step to `migrated`."""

    FORMAT: ClassVar[int] = 1

    format: int = 1

    @model_validator(mode="before")
    @classmethod
    def _migrate_to_current_format(cls, content: Any) -> Any:
        if not isinstance(content, dict):
            return content
        for version in range(content.get("format", cls.FORMAT), cls.FORMAT):
            content = cls.migrated(content, version)
        return content | {"format": cls.FORMAT}

    @classmethod
    def migrated(cls, content: dict[str, Any], version: int) -> dict[str, Any]:
        """Convert content of format `version` to the next format."""
        return content

    @classmethod
    @cached_read
    def read(cls, path: Path) -> Self:
        """Read a record of this or an earlier format. Raise DamagedFile if the file is unusable."""
        try:
            text = path.read_bytes()
        except OSError as error:
            raise DamagedFile(f"{path} cannot be read: {error.strerror}.") from error
        return cls.from_json(text, path)

    @classmethod
    def from_json(cls, text: bytes, path: Path) -> Self:
        """Parse a record that was read from `path`."""
        try:
            content = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise DamagedFile(f"{path} is damaged: it is not JSON. Restore it, or delete it.") from error
        version = content.get("format") if isinstance(content, dict) else None
        if not isinstance(version, int) or version < 1:
            raise DamagedFile(f"{path} has no format version, so hub-release did not write it. Move it away.")
        if version > cls.FORMAT:
            raise InputError(
                f"{path} has format {version}, and this release reads {cls.FORMAT}. Upgrade hub-release."
            )
        try:
            return parse(cls, content, f"{path} is damaged")
        except InputError as error:
            raise DamagedFile(f"{error} Restore the file, or delete it.") from error

    def as_bytes(self, indent: int | None = 1) -> bytes:
        """Return the record as JSON. Without `indent`, it is one line."""
        return (self.model_dump_json(indent=indent) + "\n").encode()

    def write(self, path: Path, indent: int | None = 1) -> None:
        """Write the record atomically."""
        write_atomically(path, self.as_bytes(indent))


class FileRecord(Record):
    """A file's hash, with the size and time by which hashing it again can be skipped."""

    size: int
    modified: int  # in nanoseconds
    sha256: str

    @classmethod
    def of(cls, path: Path, earlier: "FileRecord | None" = None) -> "FileRecord":
        """Describe a file, hashing it only if its size or time differs from the `earlier` record."""
        stat = path.stat()
        if earlier and (earlier.size, earlier.modified) == (stat.st_size, stat.st_mtime_ns):
            return earlier
        return cls(size=stat.st_size, modified=stat.st_mtime_ns, sha256=hash_file(path))


class Upstream(Record):
    """The state of a step at the time when a later step used its output."""

    fingerprint: str
    content: str  # see `Manifest.output_hash`


class Manifest(Stored):
    """What a finished step was given, what it wrote, and what it measured."""

    step: str
    version: int
    fingerprint: str
    settings: dict[str, Any]
    upstream: dict[str, Upstream]  # by the name of each step that it needed
    inputs: dict[str, FileRecord]
    outputs: dict[str, FileRecord]
    facts: dict[str, Any]  # what the step's `run` returned
    environment: dict[str, str]
    seconds: float
    finished: str

    @classmethod
    def of(cls, folder: Path) -> "Manifest":
        """Read the manifest in a step's folder."""
        return cls.read(folder / MANIFEST)

    @property
    def output_hash(self) -> str:
        """One hash of all the output."""
        return hash_value({name: record.sha256 for name, record in self.outputs.items()})


def library_versions() -> dict[str, str]:
    """Return the versions of hub-release, of Python, and of the installed libraries that affect results."""
    from importlib import metadata

    versions = {"hub-release": __version__, "python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions
