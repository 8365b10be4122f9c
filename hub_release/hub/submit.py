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
_DRY_RUN_USER = "YOU"  # a dry run does not log in
_HASH = re.compile(r"[0-9a-f]{64}")
_TASK_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,63}", re.ASCII)


@dataclass(frozen=True)
class Submission:
    """What `submit_results` sent or, in a dry run, would send."""

    models: list[str]  # as they are named in the dataset
    runs: int
    pull_request: str | None  # its URL; None in a dry run, or if the dataset has these results already
    checked: bool  # against the release's tasks and labels
    files: list[str]
    texts: list[str]  # each distinct string in those files, except hashes and times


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
    results = _select_results(folder, models)
    for result in results:
        _check_result(result)
    model_names = _public_model_names(Layout(folder), results, name)

    api, user = (HfApi(), _DRY_RUN_USER) if dry_run else log_in("submit results")
    release = _read_release(api, to, dry_run)
    sent = _public_results_on_released_tasks(results, model_names, release, to)
    if len(sent) > MAX_RESULTS:
        raise InputError(
            f"{folder} holds {len(sent):,} results, and a submission takes up to {MAX_RESULTS:,}. "
            "Choose some with --model."
        )
    if release:
        _check_against_release(release, sent, to)
    files = _submitted_files(sent, user)
    refuse_local_paths(to, files)
    sent_models = sorted({result.model for result in sent})
    open_pull_request = partial(_open_pull_request, api, to, user, sent_models, files)
    pull_request = None if dry_run else call_hub(f"the dataset {to}", open_pull_request)
    return Submission(sent_models, len(sent), pull_request, release is not None, list(files), texts_in(files))


def _public_model_names(layout: Layout, results: Sequence[Result], name: str | None) -> dict[str, str]:
    """Choose a public name for each model that came from a folder."""
    weights_by_model = {
        result.model: result.weights for result in results if not (result.source or result.is_baseline)
    }
    if name is not None:
        if not _is_valid_model_name(name):
            raise InputError(f"--name must be one line of up to {_MAX_NAME_LENGTH} characters.")
        if len(weights_by_model) != 1:
            raise InputError(
                f"--name is for one model from a folder, and these results have {len(weights_by_model)}. "
                "Choose one with --model, or leave --name out."
            )
        return dict.fromkeys(weights_by_model, name)
    variants = layout.study().variants if layout.study_file.is_file() else {}
    names = {
        model: model if model in variants else f"model-{digest[:8]}"
        for model, digest in weights_by_model.items()
    }
    for model in weights_by_model.keys() - variants.keys():
        say(f"{model} is a folder's name, so it is sent as {names[model]}. --name gives it a public one.")
    return names


def _read_release(api: HfApi, dataset: str, dry_run: bool) -> Benchmarks | None:
    """Download the release's list of tasks. A dry run goes on without it."""
    try:
        return call_hub(
            f"the dataset {dataset}", partial(_download_benchmarks, api, dataset), connected=not dry_run
        )
    except HubReleaseError as error:
        if not dry_run:
            raise
        say(f"The release could not be read. {error}")
        return None


def _public_results_on_released_tasks(
    results: Sequence[Result], model_names: dict[str, str], release: Benchmarks | None, dataset: str
) -> list[Result]:
    """Build the public form of the results on the release's tasks, or without a release on public ones."""
    benchmarks = release.benchmarks if release else []
    benchmark_by_data_hash = {benchmark.data: benchmark for benchmark in benchmarks}
    released_tasks = {benchmark.task for benchmark in benchmarks}
    kept = []
    task_names = {}
    released_rows = set()
    for result in results:
        if is_public_task(result):
            if release is None or result.task in released_tasks:
                kept.append(result)
        elif benchmark := benchmark_by_data_hash.get(result.data.hash):
            # The user has the same table as the release.
            kept.append(result)
            task_names[result.task] = benchmark.task
            if Benchmark.of(result).gold == benchmark.gold:
                released_rows.add(result.task)
    left_out = sorted({result.task for result in results} - {result.task for result in kept})
    cause = f"not among the tasks of {dataset}" if release else "private"
    if not kept:
        raise InputError(
            f"There is nothing to submit: the results' tasks ({', '.join(left_out)}) are {cause}. "
            "The dataset's card has the command that scores its tasks."
        )
    if left_out:
        say(f"Results on {', '.join(left_out)} stay on this machine: those tasks are {cause}.")
    return public_results(kept, PublicNames(kept, model_names, task_names), released_rows)


def _select_results(folder: Path, models: Sequence[str]) -> list[Result]:
    """Read the user's results of `models`, or of all models if none is named."""
    stored, damaged = read_results(folder)
    if damaged:
        raise InputError(f"Nothing was submitted. {damaged[0]}")
    # What others submitted, in a download of the dataset, is not this user's to send.
    results = [result for result in stored if not result.self_reported]
    scored_models = sorted({result.model for result in results})
    if not scored_models:
        raise InputError(f"{folder} holds no results. Give the --out of `hub-release evaluate`.")
    for model in models:
        if model not in scored_models:
            raise InputError(f"{folder} holds no results of '{model}'. {suggest(model, scored_models)}")
    results = [result for result in results if not models or result.model in models]
    runs = Counter((result.model, result.task, result.fingerprint, result.seed) for result in results)
    for (model, task, _, seed), count in runs.items():
        if count > 1:
            raise InputError(f"{folder} holds '{model}' on '{task}', seed {seed}, twice. Delete the copy.")
    return results


def _is_valid_model_name(name: str) -> bool:
    return 0 < len(name) <= _MAX_NAME_LENGTH and name.isprintable()


def _check_result(result: Result) -> None:
    """Refuse a result whose names are unsafe in a path or a page, or whose hashes were edited."""
    if not _is_valid_model_name(result.model):
        raise _invalid_result_error(
            result, f"a model's name is one line of up to {_MAX_NAME_LENGTH} characters"
        )
    if not _TASK_NAME.fullmatch(result.task):
        raise _invalid_result_error(result, "no task can have that name")
    if not all(map(_HASH.fullmatch, (result.fingerprint, result.weights, result.data.hash))):
        raise _invalid_result_error(result, "its hashes are not SHA-256 hashes")
    if result.protocol.hash != hash_value(result.protocol.settings):
        raise _invalid_result_error(
            result, "its protocol's settings are not those that the protocol's hash stands for"
        )


def _invalid_result_error(result: Result, cause: str) -> InputError:
    return InputError(
        f"The result of {result.model!r:.80} on {result.task!r:.80}, seed {result.seed}, cannot be "
        f"submitted: {cause}. Delete it, and run `hub-release evaluate` again."
    )


def _download_benchmarks(api: HfApi, dataset: str) -> Benchmarks | None:
    try:
        return Benchmarks.read(Path(api.hf_hub_download(dataset, BENCHMARKS, repo_type="dataset")))
    except RemoteEntryNotFoundError:
        say(f"{dataset} has no {BENCHMARKS}, so the results are not checked against a release.")
        return None


def _check_against_release(release: Benchmarks, results: list[Result], dataset: str) -> None:
    """Refuse demo figures in a real release, and gold labels that differ from the release's on its rows."""
    released_gold = {(benchmark.task, benchmark.data): benchmark.gold for benchmark in release.benchmarks}
    ranked = {(benchmark.task, benchmark.data, benchmark.protocol) for benchmark in release.benchmarks}
    ranked_apart = set()
    for result in results:
        submitted = Benchmark.of(result)
        if result.demo and not release.demo:
            raise InputError(
                f"The results of '{result.model}' are demo figures, and {dataset} holds real ones. "
                "Evaluate on the real benchmarks."
            )
        if released_gold.get((submitted.task, submitted.data)) not in (None, submitted.gold):
            raise _invalid_result_error(result, f"it names the data of {dataset}, but has other gold labels")
        if (submitted.task, submitted.data, submitted.protocol) not in ranked:
            ranked_apart.add(submitted.task)
    if ranked_apart:
        say(
            f"Results on {', '.join(sorted(ranked_apart))} have another protocol or other data than the "
            "release's, so they will be ranked apart from it. The dataset's card gives its settings."
        )


def _submitted_files(results: list[Result], user: str) -> dict[str, Upload]:
    """Build the files under a folder and a model name that hold the user's, so that they replace nobody's."""
    files = {}
    for result in results:
        folder = f"{SUBMITTED}/{user}/{result.model}"
        path = result_path(Path("results"), folder, result.task, result.fingerprint, result.seed)
        marked = result.model_copy(update={"model": f"{result.model} by {user}", "self_reported": True})
        files[path.as_posix()] = Upload.written(marked.as_bytes(indent=None))
    return files


def _open_pull_request(
    api: HfApi, dataset: str, user: str, models: list[str], files: dict[str, Upload]
) -> str | None:
    """Open or complete the pull request that adds `files`, and return its URL."""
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
