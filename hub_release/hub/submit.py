"""Checks a user's results, and offers them to a results dataset as a pull request."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from huggingface_hub import CommitOperationAdd, Discussion, HfApi
from huggingface_hub.errors import HfHubHTTPError, RemoteEntryNotFoundError

from hub_release.artifacts.layout import Layout
from hub_release.artifacts.markdown import escape
from hub_release.artifacts.release import BENCHMARKS, SUBMITTED, Benchmark, Benchmarks, hub_id
from hub_release.artifacts.results import Result, read_results, result_path
from hub_release.core.errors import HubReleaseError, InputError, suggest
from hub_release.core.files import hash_value
from hub_release.core.progress import say
from hub_release.hub.client import call_hub, log_in
from hub_release.hub.preview import texts_in
from hub_release.hub.uploads import Upload, refuse_local_paths, split_into_commits
from hub_release.public.names import PublicNames, is_public_task
from hub_release.public.records import public_results

MAX_RESULTS = 1000
_MAX_NAME_LENGTH = 150
_SOME_USER = "YOU"  # a dry run does not log in
_HASH = re.compile(r"[0-9a-f]{64}")
_TASK_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,63}", re.ASCII)


@dataclass(frozen=True)
class Submission:
    models: list[str]  # as they are named in the dataset
    runs: int
    pull_request: str | None  # its address; None in a dry run, or if the dataset has these results already
    checked: bool  # against the release's tasks and labels
    files: list[str]
    texts: list[str]  # each distinct string in those files, but for hashes and times


def submit_results(
    folder: str | Path, to: str, *, models: Sequence[str] = (), name: str | None = None, dry_run: bool = False
) -> Submission:
    """Check results, and open a pull request that adds those on a release's tasks to its dataset.

    Args:
        folder: The `out` of `evaluate_models`.
        to: The results dataset, as `owner/name`.
        models: Only these models' results.
        name: The public name of the one model that came from a folder. By default, it is named by its hash.
        dry_run: Only check and list them. It reads the release, and needs no token if that is public.
    """
    if hub_id(to) != to:
        raise InputError(f"'{to}' is not a dataset on the Hub. Give --to as owner/name.")
    folder = Path(folder).expanduser()
    results = _chosen(folder, models)
    for result in results:
        _check(result)
    model_names = _model_names(Layout(folder), results, name)

    api, user = (HfApi(), _SOME_USER) if dry_run else log_in("submit results")
    release = _read_release(api, to, dry_run)
    sent = _on_released_tasks(results, model_names, release, to)
    if len(sent) > MAX_RESULTS:
        raise InputError(
            f"{folder} holds {len(sent):,} results, and a submission takes up to {MAX_RESULTS:,}. "
            "Choose some with --model."
        )
    if release:
        _check_against(release, sent, to)
    files = _files(sent, user)
    refuse_local_paths(to, files)
    sent_models = sorted({result.model for result in sent})
    propose = partial(_propose, api, to, user, sent_models, files)
    pull_request = None if dry_run else call_hub(f"the dataset {to}", propose)
    return Submission(sent_models, len(sent), pull_request, release is not None, list(files), texts_in(files))


def _model_names(layout: Layout, results: Sequence[Result], name: str | None) -> dict[str, str]:
    """Choose a public name for each model that came from a folder."""
    weights = {
        result.model: result.weights for result in results if not (result.source or result.is_baseline)
    }
    if name is not None:
        if not (0 < len(name) <= _MAX_NAME_LENGTH and name.isprintable()):
            raise InputError(f"--name must be one line of up to {_MAX_NAME_LENGTH} characters.")
        if len(weights) != 1:
            raise InputError(
                f"--name is for one model from a folder, and these results have {len(weights)}. "
                "Choose one with --model, or leave --name out."
            )
        return dict.fromkeys(weights, name)
    variants = layout.study().variants if layout.study_file.is_file() else {}
    names = {
        model: model if model in variants else f"model-{digest[:8]}" for model, digest in weights.items()
    }
    for model in weights.keys() - variants.keys():
        say(f"{model} is a folder's name, so it is sent as {names[model]}. --name gives it a public one.")
    return names


def _read_release(api: HfApi, dataset: str, dry_run: bool) -> Benchmarks | None:
    """Download the release's list of tasks. A dry run goes on without it."""
    try:
        return call_hub(f"the dataset {dataset}", partial(_benchmarks, api, dataset), not dry_run)
    except HubReleaseError as error:
        if not dry_run:
            raise
        say(f"The release could not be read. {error}")
        return None


def _on_released_tasks(
    results: Sequence[Result], model_names: dict[str, str], release: Benchmarks | None, dataset: str
) -> list[Result]:
    """Build the public form of the results on the release's tasks, or without a release on public ones."""
    benchmarks = release.benchmarks if release else []
    by_rows = {benchmark.data: benchmark for benchmark in benchmarks}
    released_tasks = {benchmark.task for benchmark in benchmarks}
    kept = []
    task_names = {}
    released_rows = set()
    for result in results:
        if is_public_task(result):
            if release is None or result.task in released_tasks:
                kept.append(result)
        elif benchmark := by_rows.get(result.data.hash):  # the user has the same table as the release
            kept.append(result)
            task_names[result.task] = benchmark.task
            if Benchmark.of(result).gold == benchmark.gold:
                released_rows.add(result.task)
    left_out = sorted({result.task for result in results} - {result.task for result in kept})
    cause = f"not among the tasks of {dataset}" if release else "private"
    if not kept:
        raise InputError(
            f"There is nothing to submit: every task is {cause} ({', '.join(left_out)}). "
            "The dataset's card has the command that scores its tasks."
        )
    if left_out:
        say(f"Results on {', '.join(left_out)} stay on this machine: those tasks are {cause}.")
    return public_results(kept, PublicNames(kept, model_names, task_names), released_rows)


def _chosen(folder: Path, models: Sequence[str]) -> list[Result]:
    stored, damaged = read_results(folder)
    if damaged:
        raise InputError(f"Nothing was submitted. {damaged[0]}")
    # What others submitted, in a download of the dataset, is not this user's to send.
    results = [result for result in stored if not result.self_reported]
    known = sorted({result.model for result in results})
    if not known:
        raise InputError(f"{folder} holds no results. Give the --out of `hub-release evaluate`.")
    for model in models:
        if model not in known:
            raise InputError(f"{folder} holds no results of '{model}'. {suggest(model, known)}")
    results = [result for result in results if not models or result.model in models]
    for (model, task, _, seed), count in Counter(
        (result.model, result.task, result.fingerprint, result.seed) for result in results
    ).items():
        if count > 1:
            raise InputError(f"{folder} holds '{model}' on '{task}', seed {seed}, twice. Delete the copy.")
    return results


def _check(result: Result) -> None:
    if not (0 < len(result.model) <= _MAX_NAME_LENGTH and result.model.isprintable()):
        raise _unsound(result, f"a model's name is one line of up to {_MAX_NAME_LENGTH} characters")
    if not _TASK_NAME.fullmatch(result.task):
        raise _unsound(result, "no task can have that name")
    if not all(map(_HASH.fullmatch, (result.fingerprint, result.weights, result.data.hash))):
        raise _unsound(result, "its hashes are not SHA-256 hashes")
    if result.protocol.hash != hash_value(result.protocol.settings):
        raise _unsound(result, "its protocol's settings are not those that the protocol's hash stands for")


def _unsound(result: Result, cause: str) -> InputError:
    return InputError(
        f"The result of {result.model!r:.80} on {result.task!r:.80}, seed {result.seed}, cannot be "
        f"submitted: {cause}. Delete it, and run `hub-release evaluate` again."
    )


def _benchmarks(api: HfApi, dataset: str) -> Benchmarks | None:
    try:
        return Benchmarks.read(Path(api.hf_hub_download(dataset, BENCHMARKS, repo_type="dataset")))
    except RemoteEntryNotFoundError:
        say(f"{dataset} has no {BENCHMARKS}, so the results are not checked against a release.")
        return None


def _check_against(release: Benchmarks, results: list[Result], dataset: str) -> None:
    gold = {(known.task, known.data): known.gold for known in release.benchmarks}
    ranked = {(known.task, known.data, known.protocol) for known in release.benchmarks}
    apart = set()
    for result in results:
        ours = Benchmark.of(result)
        if result.demo and not release.demo:
            raise InputError(
                f"The results of '{result.model}' are demo figures, and {dataset} holds real ones. "
                "Evaluate on the real benchmarks."
            )
        if gold.get((ours.task, ours.data), ours.gold) != ours.gold:
            raise _unsound(result, f"it names the data of {dataset}, but has other gold labels")
        if (ours.task, ours.data, ours.protocol) not in ranked:
            apart.add(ours.task)
    if apart:
        say(
            f"Results on {', '.join(sorted(apart))} have another protocol or other data than the release's, "
            "so they will be ranked apart from it. The dataset's card gives its settings."
        )


def _files(results: list[Result], user: str) -> dict[str, Upload]:
    """A folder and a name of the user's own, so that a submission replaces nobody else's rows."""
    files = {}
    for result in results:
        folder = f"{SUBMITTED}/{user}/{result.model}"
        path = result_path(Path("results"), folder, result.task, result.fingerprint, result.seed)
        marked = result.model_copy(update={"model": f"{result.model} by {user}", "self_reported": True})
        files[path.as_posix()] = Upload.written(marked.as_bytes(indent=None))
    return files


def _propose(api: HfApi, dataset: str, user: str, models: list[str], files: dict[str, Upload]) -> str | None:
    """Open or complete the pull request that adds `files`, and return its address."""
    # The title ends in a hash of the files, by which a repeated submission finds its pull request.
    digest = hash_value({name: file.sha256 for name, file in files.items()})[:12]
    title = f"Add {len(files)} self-reported results ({digest})"
    earlier = _find_pull_request(api, dataset, user, title)
    url = earlier.url if earlier else None
    revision = earlier.git_reference if earlier else None
    # The client leaves out files that the revision already has, and skips a commit that has no others.
    for operations in split_into_commits(
        [CommitOperationAdd(name, file.source) for name, file in files.items()]
    ):
        commit = api.create_commit(
            dataset,
            operations,
            repo_type="dataset",
            revision=revision,
            create_pr=revision is None,
            commit_message=title,
            commit_description=f"Results of {escape(', '.join(models))}, sent with `hub-release submit`.",
        )
        url = url or commit.pr_url
        revision = revision or commit.pr_revision
    return url


def _find_pull_request(api: HfApi, dataset: str, user: str, title: str) -> Discussion | None:
    try:
        pull_requests = api.get_repo_discussions(
            dataset,
            repo_type="dataset",
            author=user,
            discussion_type="pull_request",
            discussion_status="open",
        )
        return next((request for request in pull_requests if request.title == title), None)
    except HfHubHTTPError as error:
        if error.response.status_code != 404:
            raise
        return None  # a mirror may keep no such list, and a missing dataset fails at the commit
