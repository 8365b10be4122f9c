"""Releases a finished study, with its models, heads, results, Space and collection, or one model."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from textwrap import shorten
from typing import Literal

from huggingface_hub import HfApi

from hub_release.artifacts.layout import Layout
from hub_release.artifacts.release import DEFAULT_TAG
from hub_release.artifacts.study import StudyRecord
from hub_release.core.errors import HubReleaseError
from hub_release.core.hub_errors import http_status
from hub_release.core.outputs import names_under
from hub_release.core.progress import format_size, say
from hub_release.hub.client import call_hub, log_in
from hub_release.hub.contents import SpaceKind, model_contents, release_contents
from hub_release.hub.model_release import CardOptions
from hub_release.hub.preview import texts_in
from hub_release.hub.remote import Remote
from hub_release.hub.uploads import CARD, Repo, RepoType
from hub_release.hub.verify import space_problem

Status = Literal["planned", "published", "unchanged"]
_MAX_COLLECTION_TITLE = 60  # the Hub's limits, in characters
_MAX_COLLECTION_DESCRIPTION = 150
_RECOMMENDED_NOTE = "The recommended checkpoint."
_MAX_NAMED_FILES = 8  # in a message
_PAYMENT_REQUIRED = 402


@dataclass(frozen=True)
class PublishedRepo:
    """One repository of a release, as it was sent or, in a dry run, would be."""

    repo_id: str
    repo_type: RepoType
    files: list[str]
    bytes: int
    status: Status
    card: str
    texts: list[str]  # in a dry run: each distinct string of its JSON files, except hashes and times


@dataclass(frozen=True)
class Publication:
    """What `publish_study` or `publish_model` sent."""

    repos: list[PublishedRepo]
    tag: str
    public: bool
    collection: str | None  # its URL, or None for a dry run or a single model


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
        space: `gradio`, `static` or `none`. Without a paid plan, `gradio` gives the static page.
        dry_run: Only check and list, with no token or network.
    """
    layout = Layout(Path(folder).expanduser())
    repos = release_contents(layout, namespace, tag, space)
    published = _publish(repos, tag, public, dry_run)
    update_collection = partial(_update_collection, layout.study(), namespace, public, repos)
    collection = None if dry_run else call_hub("the collection", update_collection)
    return Publication(published, tag, public, collection)


def publish_model(  # noqa: PLR0913
    folder: str | Path,
    repo: str,
    *,
    results: str | Path | None = None,
    license: str | None = None,
    base_model: str | None = None,
    dataset: str | None = None,
    groups: str | None = None,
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
        base_model: The Hub id of the model that it was made from, if that was given as a folder.
        dataset: A Hub id or a name for the data that a classifier was trained on.
        groups: What the groups of a classifier's split were, in the plural, such as `countries`.
        public, tag, dry_run: As for `publish_study`.
    """
    results = None if results is None else Path(results).expanduser()
    model = model_contents(
        Path(folder), repo, tag, CardOptions(results, license, base_model, dataset, groups)
    )
    if unsent := _list_unsent(model):
        more = f" and {len(unsent) - _MAX_NAMED_FILES:,} more" if len(unsent) > _MAX_NAMED_FILES else ""
        say(f"These stay on this machine: {', '.join(unsent[:_MAX_NAMED_FILES])}{more}")
    return Publication(_publish([model], tag, public, dry_run), tag, public, collection=None)


def _list_unsent(model: Repo) -> list[str]:
    """List the files of the model's folder that are not published. A folder that sends none is one entry."""
    assert model.model_folder
    sent_folders = {name.partition("/")[0] for name in model.files}
    unsent = []
    for name in names_under(model.model_folder):
        folder, slash, _ = name.partition("/")
        if slash and folder not in sent_folders:
            unsent.append(f"{folder}/")
        elif name not in model.files:
            unsent.append(name)
    return list(dict.fromkeys(unsent))


def _publish(repos: list[Repo], tag: str, public: bool, dry_run: bool) -> list[PublishedRepo]:
    if dry_run:
        return [_summarize(repo, "planned") for repo in repos]
    api, _ = log_in("publish")
    remotes = [_keep_tagged_fallback(Remote(api, repo, tag, public)) for repo in repos]
    # This checks every repository, so any refusal comes before the first upload.
    is_released = [call_hub(remote.repo.title, remote.is_released) for remote in remotes]
    published = []
    for index, remote in enumerate(remotes):
        repo = remote.repo
        if not is_released[index]:
            size = format_size(repo.size)
            say(f"[{index + 1}/{len(repos)}] {repo.repo_id}: {len(repo.files)} files, {size}")
            repo = _upload(remote)
        published.append(_summarize(repo, "unchanged" if is_released[index] else "published"))
        if repo.space_sdk and (problem := space_problem(api, repo)):
            say(f"The Space {repo.repo_id} is uploaded, but {problem}.")
    return published


def _keep_tagged_fallback(remote: Remote) -> Remote:
    """Switch a Gradio Space to its static page if an earlier attempt gave that page this tag."""
    repo = remote.repo
    if repo.fallback:
        static_page = replace(remote, repo=repo.fallback)
        if call_hub(repo.title, static_page.is_tagged):
            say(f"{repo.repo_id} has the static page at this tag. A Gradio Space needs a new --tag.")
            return static_page
    return remote


def _upload(remote: Remote) -> Repo:
    """Upload a repository, or its fallback if the Hub asks for a paid plan. Return whichever was sent."""
    repo = remote.repo
    try:
        call_hub(repo.title, remote.release)
    except HubReleaseError as error:
        if not repo.fallback or http_status(error) != _PAYMENT_REQUIRED:
            raise
        say(
            "The Hub asks for a paid plan for a Gradio Space, so the free static page is uploaded in its "
            "place. It has the leaderboard without the demo."
        )
        return _upload(replace(remote, repo=repo.fallback))
    return repo


def _summarize(repo: Repo, status: Status) -> PublishedRepo:
    card = repo.files[CARD].read().decode(errors="replace")
    texts = texts_in(repo.files) if status == "planned" else []
    return PublishedRepo(repo.repo_id, repo.repo_type, list(repo.files), repo.size, status, card, texts)


def _update_collection(study: StudyRecord, namespace: str, public: bool, repos: list[Repo]) -> str:
    """Create the study's collection or bring it up to date, and return its URL."""
    api = HfApi()
    collection = api.create_collection(
        study.title[:_MAX_COLLECTION_TITLE],
        namespace=namespace,
        description=shorten(study.release.description, _MAX_COLLECTION_DESCRIPTION, placeholder="…") or None,
        private=not public,
        exists_ok=True,
    )
    items = {(item.item_type, item.item_id): item for item in collection.items}
    # The recommended model comes first, and then the dataset and the Space.
    for repo in sorted(repos, key=lambda repo: (not repo.recommended, repo.repo_type == "model")):
        item = items.get((repo.repo_type, repo.repo_id))
        note = _RECOMMENDED_NOTE if repo.recommended else None
        if item is None:
            api.add_collection_item(collection.slug, repo.repo_id, repo.repo_type, note=note, exists_ok=True)
        elif (item.note == _RECOMMENDED_NOTE) != repo.recommended:
            api.update_collection_item(collection.slug, item.item_object_id, note=note or "")
    if public and collection.private:
        api.update_collection_metadata(collection.slug, private=False)
    return collection.url
