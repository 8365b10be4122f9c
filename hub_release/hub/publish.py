"""Releases a finished study, with its models, heads, results, Space and collection, or one model."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from textwrap import shorten
from typing import Literal

from huggingface_hub import HfApi
from huggingface_hub.errors import HfHubHTTPError

from hub_release.artifacts.layout import Layout
from hub_release.artifacts.release import DEFAULT_TAG
from hub_release.artifacts.study import StudyRecord
from hub_release.core.errors import HubReleaseError, StepError
from hub_release.core.progress import say, size
from hub_release.hub.client import log_in, with_retries
from hub_release.hub.contents import SpaceKind, release_contents
from hub_release.hub.single import files_left_out, model_repo
from hub_release.hub.uploads import Remote, Repo, RepoType

Status = Literal["planned", "published", "unchanged"]
_TITLE_LENGTH, _DESCRIPTION_LENGTH = 60, 150  # the Hub's limits for a collection
_RECOMMENDED = "The recommended checkpoint."


@dataclass(frozen=True)
class PublishedRepo:
    repo_id: str
    repo_type: RepoType
    files: list[str]
    bytes: int
    status: Status


@dataclass(frozen=True)
class Publication:
    repos: list[PublishedRepo]
    tag: str
    public: bool
    collection: str | None  # its address; a dry run has none, nor has one model


def publish_study(
    folder: str | Path,
    namespace: str,
    *,
    public: bool = False,
    tag: str = DEFAULT_TAG,
    space: SpaceKind = "gradio",
    dry_run: bool = False,
) -> Publication:
    """Release a finished study. Call it again after any failure: it sends only what is missing.

    Args:
        folder: The `out` of `run_study`.
        namespace: The Hub user or organisation that owns the release.
        public: Let anyone see it.
        tag: The tag that pins this release in every repository.
        space: `gradio`, `static` or `none`.
        dry_run: Only check and list, with no token or network.
    """
    layout = Layout(Path(folder))
    repos = release_contents(layout, namespace, tag, space)
    if dry_run:
        return Publication([_published(repo, "planned") for repo in repos], tag, public, None)

    api, _ = log_in("publish")
    remotes = [Remote(api, repo, tag, public, space) for repo in repos]
    # Every refusal comes before the first upload.
    released = [with_retries(_named(remote.repo), remote.is_released) for remote in remotes]
    collect = partial(_collect, api, layout.study(), namespace, public)
    for index, (repo, remote) in enumerate(zip(repos, remotes, strict=True)):
        if released[index]:
            continue
        say(f"[{index + 1}/{len(repos)}] {repo.repo_id}: {len(repo.files)} files, {size(repo.size)}")
        try:
            with_retries(_named(repo), remote.release)
        except HubReleaseError as error:
            if not (repo.repo_type == "space" and space == "gradio" and _needs_payment(error)):
                raise
            with_retries("the collection", partial(collect, repos[:index]))  # the Space is the last
            raise StepError(
                f"All else is published, but the Hub wants a paid plan for a Gradio Space in {namespace}. "
                "Run the same command with `--space static` for the free page, which has the leaderboard "
                "without the demo."
            ) from error
    collection = with_retries("the collection", partial(collect, repos))
    statuses: list[Status] = ["unchanged" if before else "published" for before in released]
    return Publication(list(map(_published, repos, statuses)), tag, public, collection)


def publish_model(
    folder: str | Path,
    repo: str,
    *,
    results: str | Path | None = None,
    license: str | None = None,
    public: bool = False,
    tag: str = DEFAULT_TAG,
    dry_run: bool = False,
) -> Publication:
    """Release one model's folder, with a card. Call it again after a failure: it sends only what is missing.

    Args:
        folder: A checkpoint from `train_classifier`, a merge or pretraining, or one made elsewhere.
        repo: The repository, as OWNER/NAME.
        results: The `out` of an evaluation. The card takes the scores of exactly these weights from it.
        license: The Hub's id of the weights' licence, such as `apache-2.0`.
        public, tag, dry_run: As for `publish_study`.
    """
    contents = model_repo(Path(folder), repo, tag, None if results is None else Path(results), license)
    if left_out := files_left_out(contents):
        say(f"These stay on this machine: {left_out}")
    status: Status = "planned"
    if not dry_run:
        remote = Remote(log_in("publish")[0], contents, tag, public, "none")
        status = "unchanged" if with_retries(_named(contents), remote.is_released) else "published"
        if status == "published":
            with_retries(_named(contents), remote.release)
    return Publication([_published(contents, status)], tag, public, None)


def _named(repo: Repo) -> str:
    return f"the {repo.repo_type} {repo.repo_id}"


def _published(repo: Repo, status: Status) -> PublishedRepo:
    return PublishedRepo(repo.repo_id, repo.repo_type, list(repo.files), repo.size, status)


def _needs_payment(error: HubReleaseError) -> bool:
    return isinstance(error.__cause__, HfHubHTTPError) and error.__cause__.response.status_code == 402


def _collect(api: HfApi, study: StudyRecord, namespace: str, public: bool, repos: list[Repo]) -> str:
    collection = api.create_collection(
        study.title[:_TITLE_LENGTH],
        namespace=namespace,
        description=shorten(study.release.description, _DESCRIPTION_LENGTH, placeholder="…") or None,
        private=not public,
        exists_ok=True,
    )
    items = {(item.item_type, item.item_id): item for item in collection.items}
    # The recommended model comes first, and then the dataset and the Space.
    for repo in sorted(repos, key=lambda repo: (not repo.recommended, repo.repo_type == "model")):
        item = items.get((repo.repo_type, repo.repo_id))
        note = _RECOMMENDED if repo.recommended else None
        if item is None:
            api.add_collection_item(collection.slug, repo.repo_id, repo.repo_type, note=note, exists_ok=True)
        elif (item.note == _RECOMMENDED) != repo.recommended:
            api.update_collection_item(collection.slug, item.item_object_id, note=note or "")
    if public and collection.private:
        api.update_collection_metadata(collection.slug, private=False)
    return collection.url
