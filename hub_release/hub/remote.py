"""One repository on the Hub, brought to what the release wants by one commit and a tag."""

from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, RepoFile
from huggingface_hub.errors import RepositoryNotFoundError

from hub_release.artifacts.release import RELEASE, ReleaseRecord
from hub_release.core.errors import InputError
from hub_release.hub.uploads import Repo, Upload

GIT_ATTRIBUTES = ".gitattributes"
_PUT_IN_NEW_REPOSITORIES = {"README.md", "index.html", "style.css"}  # by the Hub itself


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
    space_sdk: str

    def is_released(self) -> bool:
        """Whether nothing is left to do. Refuses a repository that this release must not write to."""
        try:
            state = self._checked_state()
        except RepositoryNotFoundError:
            return False
        return state.tagged and state.private != self.public

    def release(self) -> None:
        """Do what is still missing. It starts from the Hub's state, so it is safe to repeat at any point."""
        repo_id, repo_type = self.repo.repo_id, self.repo.repo_type
        sdk = self.space_sdk if repo_type == "space" else None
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
                "Choose another --namespace, or rename that repository."
            )
        return state

    def _commit(self, state: State) -> str | None:
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationAdd(name, self.repo.files[name].source) for name in self._changed(state)),
            *(CommitOperationDelete(name, is_folder=False) for name in self._dropped(state)),
        ]
        if not operations:
            return state.head
        return self.api.create_commit(
            self.repo.repo_id,
            operations,
            repo_type=self.repo.repo_type,
            commit_message=f"Release {self.tag}",
            parent_commit=state.head,
        ).oid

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
