"""A repository as it is to be on the Hub, and the checks on every file that leaves this machine."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal, Self

from hub_release.core.errors import InputError
from hub_release.core.manifest import FileRecord

RepoType = Literal["model", "dataset", "space"]
_ABSOLUTE_PATH = re.compile(r"(?:file://|(?<![\w:/.~<>)}*-]))(/[\w.-]+)/[\w./-]+")
# Source code names system files, and a vocabulary may hold anything.
_UNSCANNED = ("*.py", "*.safetensors", "*.model", "tokenizer.json", "vocab.*", "merges.txt")


@dataclass(frozen=True)
class Upload:
    source: Path | bytes  # a step's output, or what was written for this release
    sha256: str
    size: int

    @classmethod
    def written(cls, content: str | bytes) -> Self:
        raw = content.encode() if isinstance(content, str) else content
        return cls(raw, hashlib.sha256(raw).hexdigest(), len(raw))

    @classmethod
    def recorded(cls, path: Path, record: FileRecord) -> Self:
        """A step's output, which must still be what its manifest says."""
        if not path.is_file() or FileRecord.of(path, record).sha256 != record.sha256:
            raise InputError(
                f"{path} is missing or has changed since its step made it. "
                "Restore it, or make it again with `hub-release run`."
            )
        return cls(path, record.sha256, record.size)

    def read(self) -> bytes:
        return self.source.read_bytes() if isinstance(self.source, Path) else self.source

    def git_id(self) -> str:
        """The hash by which the Hub lists a file that is not in large-file storage."""
        return hashlib.sha1(b"blob %d\0" % self.size + self.read(), usedforsecurity=False).hexdigest()


@dataclass(frozen=True)
class Repo:
    repo_id: str
    repo_type: RepoType
    files: Mapping[str, Upload]  # by path in the repository
    checkpoint: Path | None = None  # the run's own copy of a model
    recommended: bool = False

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files.values())


def refuse_local_paths(repo_id: str, files: Mapping[str, Upload]) -> None:
    """A path tells strangers of this machine and its users, and is of no use to them."""
    for name, file in files.items():
        if any(PurePosixPath(name).match(pattern) for pattern in _UNSCANNED):
            continue
        for found in _ABSOLUTE_PATH.finditer(file.read().decode(errors="replace")):
            if len(found[1]) < 256 and Path(found[1]).is_dir():
                raise InputError(
                    f"{name} for {repo_id} would show the local path {found[0]}. Nothing was uploaded. "
                    "Take the path out of the study, task or protocol file that gives it, and run again."
                )
