"""A repository as it is to be on the Hub, the checks on its files, and the commit and tag that make it so."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Literal, Self

from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationDelete, HfApi, RepoFile
from huggingface_hub.errors import RepositoryNotFoundError

from hub_release.artifacts.release import RELEASE, ReleaseRecord
from hub_release.core.errors import InputError
from hub_release.core.records import FileRecord

RepoType = Literal["model", "dataset", "space"]
_ABSOLUTE_PATH = re.compile(r"(?:file://|(?<![\w:/.~<>)}*-]))(/[\w.-]+)/[\w./-]+")
# Source code names system files, and a vocabulary may hold anything.
_UNSCANNED = (
    "*.py", "*.safetensors", "*.bin", "*.onnx", "*.pkl", "*.model", "*.codes", "tokenizer.json", "vocab.*",
    "merges.txt",
)  # fmt: skip
_TAG = re.compile(r"(?!main$|[0-9a-f]{40}$|.*\.lock$)[A-Za-z0-9]+([._+-][A-Za-z0-9]+)*")
CARD, GIT_ATTRIBUTES = "README.md", ".gitattributes"
_PUT_IN_NEW_REPOSITORIES = {"README.md", "index.html", "style.css"}  # by the Hub itself
MAX_FILES_PER_COMMIT = 100  # as the Hub advises: a larger commit may time out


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
                f"{path} is missing or has changed since it was made. Restore it, or make it again."
            )
        return cls(path, record.sha256, path.stat().st_size)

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
    space_sdk: str | None = None
    fallback: "Repo | None" = None  # takes its place if the Hub asks for a paid plan

    @property
    def title(self) -> str:
        return f"the {self.repo_type} {self.repo_id}"

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files.values())

    def with_record(self, study: str, tag: str) -> Self:
        files = dict(sorted(self.files.items()))
        record = ReleaseRecord(
            study=study, tag=tag, files={name: file.sha256 for name, file in files.items()}
        )
        return replace(self, files=files | {RELEASE: Upload.written(record.as_bytes())})


def check_tag(tag: str) -> None:
    if len(tag) > 64 or not _TAG.fullmatch(tag):
        raise InputError(f"'{tag}' cannot be a release's tag. Give --tag a name such as v1.1.")


def refuse_local_paths(repo_id: str, files: Mapping[str, Upload]) -> None:
    """A path tells strangers of this machine and its users, and is of no use to them."""
    for name, file in files.items():
        if any(PurePosixPath(name).match(pattern) for pattern in _UNSCANNED):
            continue
        for found in _ABSOLUTE_PATH.finditer(file.read().decode(errors="replace")):
            if len(found[1]) < 256 and Path(found[1]).is_dir():
                raise InputError(
                    f"{name} for {repo_id} would show the local path {found[0]}. Nothing was uploaded. "
                    "Take the path out of that file, or of the study, task or protocol file that gives it."
                )


def split_into_commits(operations: Sequence[CommitOperation]) -> list[Sequence[CommitOperation]]:
    """Split additions and deletions, in their order, into commits of a size that the Hub advises."""
    starts = range(0, len(operations), MAX_FILES_PER_COMMIT)
    return [operations[start : start + MAX_FILES_PER_COMMIT] for start in starts]


@dataclass(frozen=True)
class State:
    private: bool
    head: str | None
    tagged: bool
    files: dict[str, RepoFile]  # at the tag if it exists, and else at the head


@dataclass(frozen=True)
class Remote:
    api: HfApi
    repo: Repo
    tag: str
    public: bool

    def is_tagged(self) -> bool:
        """Whether the tag holds exactly these files."""
        try:
            state = self._state()
        except RepositoryNotFoundError:
            return False
        return state.tagged and not self._changed(state)

    def is_released(self) -> bool:
        """Whether nothing is left to do. Refuses a repository that this release must not write to."""
        try:
            state = self._checked_state()
        except RepositoryNotFoundError:
            return False
        return state.tagged and state.private != self.public

    def release(self) -> None:
        """Do what is still missing. It starts from the Hub's state, so it is safe to repeat at any point."""
        repo_id, repo_type, sdk = self.repo.repo_id, self.repo.repo_type, self.repo.space_sdk
        self.api.create_repo(
            repo_id, repo_type=repo_type, private=not self.public, space_sdk=sdk, exist_ok=True
        )
        state = self._checked_state()
        if not state.tagged:
            self.api.create_tag(repo_id, repo_type=repo_type, tag=self.tag, revision=self._commit(state))
        if self.public and state.private:
            self.api.update_repo_settings(repo_id, repo_type=repo_type, private=False)

    def _checked_state(self) -> State:
        state = self._state()
        name = f"The {self.repo.repo_type} {self.repo.repo_id}"
        if not (state.private or self.public):
            raise InputError(f"{name} is already public. Pass --public, or make it private on the Hub.")
        if state.tagged and (changed := self._changed(state)):
            raise InputError(
                f"{name} already has the tag {self.tag}, with another {changed[0]}. "
                "A tag is never moved: give this release a new --tag."
            )
        if RELEASE not in state.files and (foreign := sorted(state.files.keys() - _PUT_IN_NEW_REPOSITORIES)):
            raise InputError(
                f"{name} holds files that hub-release did not publish, such as {foreign[0]}. "
                "Choose another --namespace or --repo, or rename that repository."
            )
        return state

    def _commit(self, state: State) -> str | None:
        """Commit every difference from `state`, and return the id of the last commit."""
        # Old files are deleted before release.json changes, and new ones are added after it. So wherever
        # an upload stops, release.json lists all our files, and the next run can tell them from others'.
        # The card goes early because the Hub may refuse its metadata.
        added = sorted(self._changed(state), key=lambda name: name not in (RELEASE, CARD))
        operations: list[CommitOperation] = [
            *(CommitOperationDelete(name, is_folder=False) for name in self._dropped(state)),
            *(CommitOperationAdd(name, self.repo.files[name].source) for name in added),
        ]
        commits = split_into_commits(operations)
        head = state.head
        for number, commit in enumerate(commits, start=1):
            part = f" ({number} of {len(commits)})" if len(commits) > 1 else ""
            head = self.api.create_commit(
                self.repo.repo_id,
                commit,
                repo_type=self.repo.repo_type,
                commit_message=f"Release {self.tag}{part}",
                parent_commit=head,
            ).oid
        return head

    def _state(self) -> State:
        repo_id, repo_type = self.repo.repo_id, self.repo.repo_type
        info = self.api.repo_info(repo_id, repo_type=repo_type)
        tagged = any(
            tag.name == self.tag for tag in self.api.list_repo_refs(repo_id, repo_type=repo_type).tags
        )
        entries = self.api.list_repo_tree(
            repo_id, repo_type=repo_type, revision=self.tag if tagged else info.sha, recursive=True
        )
        files = {entry.path: entry for entry in entries if isinstance(entry, RepoFile)}
        files.pop(GIT_ATTRIBUTES, None)
        return State(bool(info.private), info.sha, tagged, files)

    def _changed(self, state: State) -> list[str]:
        return [name for name, file in self.repo.files.items() if not _same(file, state.files.get(name))]

    def _dropped(self, state: State) -> list[str]:
        """What the last release had and this one lacks. Files of others, such as submissions, stay."""
        ours = _PUT_IN_NEW_REPOSITORIES
        if RELEASE in state.files:
            path = self.api.hf_hub_download(
                self.repo.repo_id, RELEASE, repo_type=self.repo.repo_type, revision=state.head
            )
            ours = set(ReleaseRecord.read(Path(path)).files)
        return sorted((ours & state.files.keys()) - self.repo.files.keys())


def _same(ours: Upload, theirs: RepoFile | None) -> bool:
    if theirs is None:
        return False
    return theirs.lfs.sha256 == ours.sha256 if theirs.lfs else theirs.blob_id == ours.git_id()
