"""Compares a repository on the Hub with what a release should hold, and commits and tags the difference."""

from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationDelete, HfApi, RepoFile
from huggingface_hub.errors import RepositoryNotFoundError

from hub_release.artifacts.release import RELEASE, ReleaseRecord
from hub_release.core.errors import InputError
from hub_release.hub.uploads import CARD, Repo, split_into_commits

_STARTER_FILES = {"README.md", "index.html", "style.css"}  # the Hub puts these in a new repository


@dataclass(frozen=True)
class _State:
    """What the Hub has of a repository now. One that does not exist yet counts as empty."""

    private: bool
    head: str | None
    tagged: bool  # it has the release's tag
    files: dict[str, RepoFile]  # at the tag if it exists, and else at the head


@dataclass(frozen=True)
class Remote:
    """A repository on the Hub, with the files, the tag and the visibility that it is to have."""

    api: HfApi
    repo: Repo
    tag: str
    public: bool

    def is_tagged(self) -> bool:
        """Return whether the tag exists and holds these files."""
        state = self._read_state()
        return state.tagged and not self._changed_files(state)

    def is_released(self) -> bool:
        """Return whether nothing is left to do. Refuse a repository that this release must not write to."""
        state = self._read_writable_state()
        return state.tagged and state.private != self.public

    def release(self) -> None:
        """Do what is still missing. This starts from the Hub's state, so it is always safe to repeat."""
        repo = self.repo
        self.api.create_repo(
            repo.repo_id,
            repo_type=repo.repo_type,
            private=not self.public,
            space_sdk=repo.space_sdk,
            exist_ok=True,
        )
        state = self._read_writable_state()
        if not state.tagged:
            self.api.create_tag(
                repo.repo_id, repo_type=repo.repo_type, tag=self.tag, revision=self._commit(state)
            )
        if self.public and state.private:
            self.api.update_repo_settings(repo.repo_id, repo_type=repo.repo_type, private=False)

    def _read_state(self) -> _State:
        repo = self.repo
        try:
            info = self.api.repo_info(repo.repo_id, repo_type=repo.repo_type)
        except RepositoryNotFoundError:
            return _State(private=not self.public, head=None, tagged=False, files={})
        refs = self.api.list_repo_refs(repo.repo_id, repo_type=repo.repo_type)
        tagged = any(tag.name == self.tag for tag in refs.tags)
        tree = self.api.list_repo_tree(
            repo.repo_id, repo_type=repo.repo_type, revision=self.tag if tagged else info.sha, recursive=True
        )
        files = {
            file.path: file for file in tree if isinstance(file, RepoFile) and file.path != ".gitattributes"
        }
        return _State(bool(info.private), info.sha, tagged, files)

    def _read_writable_state(self) -> _State:
        """Read the state, and refuse if a release would expose files, move a tag or replace others' work."""
        state = self._read_state()
        name = f"The {self.repo.repo_type} {self.repo.repo_id}"
        if not (state.private or self.public):
            raise InputError(f"{name} is already public. Pass --public, or make it private on the Hub.")
        if state.tagged and (changed := self._changed_files(state)):
            raise InputError(
                f"{name} already has the tag {self.tag}, with another {changed[0]}. "
                "A tag is never moved: give this release a new --tag."
            )
        if RELEASE not in state.files and (foreign := sorted(state.files.keys() - _STARTER_FILES)):
            raise InputError(
                f"{name} holds files that hub-release did not publish, such as {foreign[0]}. "
                "Choose another --namespace or --repo, or rename that repository."
            )
        return state

    def _commit(self, state: _State) -> str | None:
        """Commit every difference from `state`, and return the id of the last commit."""
        # Old files are deleted before release.json changes, and new ones are added after it. So wherever
        # an upload stops, release.json lists all our files, and the next run can tell them from others'.
        # The card goes early because the Hub may refuse its metadata.
        added = sorted(self._changed_files(state), key=lambda name: name not in (RELEASE, CARD))
        operations: list[CommitOperation] = [
            *(CommitOperationDelete(name, is_folder=False) for name in self._dropped_files(state)),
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

    def _changed_files(self, state: _State) -> list[str]:
        """List the files that the Hub lacks, or has with other content."""
        return [
            name
            for name, file in self.repo.files.items()
            if name not in state.files or not file.matches(state.files[name])
        ]

    def _dropped_files(self, state: _State) -> list[str]:
        """List the files that the last release had and this one lacks. Others', such as submissions, stay."""
        replaceable = _STARTER_FILES
        if RELEASE in state.files:
            path = self.api.hf_hub_download(
                self.repo.repo_id, RELEASE, repo_type=self.repo.repo_type, revision=state.head
            )
            replaceable = set(ReleaseRecord.read(Path(path)).files)
        return sorted((replaceable & state.files.keys()) - self.repo.files.keys())
