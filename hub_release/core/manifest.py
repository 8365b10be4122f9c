"""The record that a finished step leaves beside its output."""

import platform
from importlib import metadata
from pathlib import Path
from typing import Any

from hub_release import __version__
from hub_release.core.files import Stored, hash_file, hash_value
from hub_release.core.settings import Settings

MANIFEST = "manifest.json"
_LIBRARIES = ("torch", "transformers", "accelerate", "mergekit", "evaluate", "scikit-learn", "numpy")


class FileRecord(Settings):
    size: int
    modified: int
    sha256: str

    @classmethod
    def of(cls, path: Path, known: "FileRecord | None" = None) -> "FileRecord":
        """Describe a file, hashing it only if its size or time differs from `known`."""
        stat = path.stat()
        if known and (known.size, known.modified) == (stat.st_size, stat.st_mtime_ns):
            return known
        return cls(size=stat.st_size, modified=stat.st_mtime_ns, sha256=hash_file(path))


class Upstream(Settings):
    fingerprint: str
    content: str


class Manifest(Stored):
    step: str
    version: int
    fingerprint: str
    settings: dict[str, Any]
    upstream: dict[str, Upstream]
    inputs: dict[str, FileRecord]
    outputs: dict[str, FileRecord]
    facts: dict[str, Any]
    environment: dict[str, str]
    seconds: float
    finished: str

    @classmethod
    def of(cls, folder: Path) -> "Manifest":
        return cls.read(folder / MANIFEST)

    @property
    def content(self) -> str:
        """One hash of all the output."""
        return hash_value({name: record.sha256 for name, record in self.outputs.items()})


def library_versions() -> dict[str, str]:
    versions = {"hub-release": __version__, "python": platform.python_version()}
    for library in _LIBRARIES:
        try:
            versions[library] = metadata.version(library)
        except metadata.PackageNotFoundError:
            continue
    return versions
