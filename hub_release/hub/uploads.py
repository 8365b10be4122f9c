"""The files that a repository is to hold on the Hub, and the checks that they pass before any upload."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Literal, Self

from huggingface_hub import CommitOperation, RepoFile
from huggingface_hub.utils import validate_repo_id

from hub_release.artifacts.release import RELEASE, ReleaseRecord
from hub_release.core.errors import InputError
from hub_release.core.hub_errors import hub_errors
from hub_release.core.records import FileRecord

RepoType = Literal["model", "dataset", "space"]
CARD = "README.md"
MAX_FILES_PER_COMMIT = 100  # as the Hub advises: a larger commit may time out

# A POSIX path of two parts or more that is not inside a URL or a longer word.
_ABSOLUTE_PATH = re.compile(r"(?:file://|(?<![\w:/.~<>)}*-]))(?P<top_folder>/[\w.-]+)/[\w./-]+")
_LONGEST_FOLDER_NAME = 255
# These are not searched for paths: source code names system files, and a vocabulary may hold anything.
_UNSEARCHED_FILES = (
    "*.py", "*.safetensors", "*.bin", "*.onnx", "*.pkl", "*.model", "*.codes", "tokenizer.json", "vocab.*",
    "merges.txt",
)  # fmt: skip
# A name that git takes for a tag, and that cannot be mistaken for the main branch or a commit.
_TAG = re.compile(r"(?!main$|[0-9a-f]{40}$|.*\.lock$)[A-Za-z0-9]+([._+-][A-Za-z0-9]+)*")


@dataclass(frozen=True)
class Upload:
    """One file to send."""

    source: Path | bytes  # a local file, or content that was written for this release
    sha256: str
    size: int

    @classmethod
    def written(cls, content: str | bytes) -> Self:
        """Describe content that was written for this release."""
        raw = content.encode() if isinstance(content, str) else content
        return cls(raw, hashlib.sha256(raw).hexdigest(), len(raw))

    @classmethod
    def recorded(cls, path: Path, record: FileRecord) -> Self:
        """Describe a local file, and refuse it if it no longer matches its record."""
        if not path.is_file() or FileRecord.of(path, record).sha256 != record.sha256:
            raise InputError(
                f"{path} is missing or has changed since it was made. Restore it, or make it again."
            )
        return cls(path, record.sha256, path.stat().st_size)

    def read(self) -> bytes:
        """Return the whole content."""
        return self.source.read_bytes() if isinstance(self.source, Path) else self.source

    def matches(self, remote_file: RepoFile) -> bool:
        """Return whether a file on the Hub has this content."""
        if remote_file.lfs:
            return remote_file.lfs.sha256 == self.sha256
        git_blob = b"blob %d\0" % self.size + self.read()
        return remote_file.blob_id == hashlib.sha1(git_blob, usedforsecurity=False).hexdigest()


@dataclass(frozen=True)
class Repo:
    """A repository as a release wants it to be."""

    repo_id: str
    repo_type: RepoType
    files: Mapping[str, Upload]  # by their paths in the repository
    model_folder: Path | None = None  # the local copy of a model
    recommended: bool = False
    space_sdk: str | None = None
    fallback: "Repo | None" = None  # is uploaded instead if the Hub asks for a paid plan

    @property
    def title(self) -> str:
        """Its name in a message, such as "the model owner/name"."""
        return f"the {self.repo_type} {self.repo_id}"

    @property
    def size(self) -> int:
        """The bytes in all its files."""
        return sum(file.size for file in self.files.values())

    def finalized(self, study: str, tag: str) -> Self:
        """Check the repository's name and files, and return it with a release.json that lists them."""
        with hub_errors(f"the repository {self.repo_id}"):
            validate_repo_id(self.repo_id)
        refuse_local_paths(self.repo_id, self.files)
        files = dict(sorted(self.files.items()))
        record = ReleaseRecord(
            study=study, tag=tag, files={name: file.sha256 for name, file in files.items()}
        )
        return replace(self, files=files | {RELEASE: Upload.written(record.as_bytes())})


def check_tag(tag: str) -> None:
    """Refuse a name that cannot be a release's tag."""
    if len(tag) > 64 or not _TAG.fullmatch(tag):
        raise InputError(f"'{tag}' cannot be a release's tag. Give --tag a name such as v1.1.")


def refuse_local_paths(repo_id: str, files: Mapping[str, Upload]) -> None:
    """Refuse files that hold a path of this machine, which would tell strangers about it and its users."""
    for name, file in files.items():
        if any(PurePosixPath(name).match(pattern) for pattern in _UNSEARCHED_FILES):
            continue
        for match in _ABSOLUTE_PATH.finditer(file.read().decode(errors="replace")):
            if len(match["top_folder"]) <= _LONGEST_FOLDER_NAME and Path(match["top_folder"]).is_dir():
                raise InputError(
                    f"{name} for {repo_id} would show the local path {match[0]}. Nothing was uploaded. "
                    "Take the path out of that file, or of the study, task or protocol file that gives it."
                )


def split_into_commits(operations: Sequence[CommitOperation]) -> list[Sequence[CommitOperation]]:
    """Split additions and deletions, in their order, into commits of a size that the Hub advises."""
    starts = range(0, len(operations), MAX_FILES_PER_COMMIT)
    return [operations[start : start + MAX_FILES_PER_COMMIT] for start in starts]
