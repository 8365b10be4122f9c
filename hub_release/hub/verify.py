"""Downloads a release again, and holds it against the run or the folder that it came from."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from huggingface_hub import HfApi
from huggingface_hub.errors import RepositoryNotFoundError, RevisionNotFoundError
from huggingface_hub.utils import disable_progress_bars

from hub_release.artifacts.layout import Layout
from hub_release.artifacts.release import DEFAULT_TAG, RELEASE, SUBMITTED, Names, ReleaseRecord
from hub_release.artifacts.study import Release
from hub_release.core.errors import InputError
from hub_release.core.files import files_under, hash_file
from hub_release.core.hub_errors import LOG_IN
from hub_release.core.progress import say
from hub_release.hub.client import with_retries
from hub_release.hub.contents import SpaceKind, release_contents
from hub_release.hub.single import model_repo
from hub_release.hub.uploads import Repo, RepoType


@dataclass(frozen=True)
class CheckedRepo:
    repo_id: str
    repo_type: RepoType
    commit: str | None  # None: the repository or its tag is missing
    problems: list[str]


def verify_release(
    folder: str | Path, namespace: str, *, tag: str = DEFAULT_TAG, space: SpaceKind = "gradio"
) -> list[CheckedRepo]:
    """Check each repository's bytes, and each model's logits. The release is sound if none has a problem.

    Args:
        folder: The `out` of `run_study`.
        namespace, tag, space: As given to `publish_study`.
    """
    layout = Layout(Path(folder))
    study = layout.study()
    repos = release_contents(layout, namespace, tag, "none")
    if study.tasks and space != "none":  # no step makes its files, so it is held against its own release.json
        repos.append(Repo(Names(study, namespace).space, "space", {}))
    missing = f"{namespace} has no release {tag} of '{study.name}'. Check --namespace and --tag."
    return _verify(repos, study.name, tag, study.release.example, missing)


def verify_model(folder: str | Path, repo: str, *, tag: str = DEFAULT_TAG) -> list[CheckedRepo]:
    """As `verify_release`, for the one repository that `publish_model` made from this folder."""
    missing = f"{repo} has no release {tag}. Check --repo and --tag."
    return _verify([model_repo(Path(folder), repo, tag)], "", tag, Release().example, missing)


def _verify(repos: list[Repo], study: str, tag: str, example: str, missing: str) -> list[CheckedRepo]:
    api = HfApi()
    commits = [
        with_retries(
            f"the {repo.repo_type} {repo.repo_id}", partial(_commit, api, repo, tag), connected=False
        )
        for repo in repos
    ]
    if not any(commits):
        raise InputError(f"{missing} If it is private: {LOG_IN}")
    checked = []
    for number, (repo, commit) in enumerate(zip(repos, commits, strict=True), start=1):
        say(f"[{number}/{len(repos)}] {repo.repo_id}")
        problems = (
            _problems(api, repo, commit, study, tag, example)
            if commit
            else [f"it has no tag {tag}, or is gone"]
        )
        checked.append(CheckedRepo(repo.repo_id, repo.repo_type, commit, problems))
    return checked


def _commit(api: HfApi, repo: Repo, tag: str) -> str | None:
    try:
        return api.repo_info(repo.repo_id, repo_type=repo.repo_type, revision=tag).sha
    except (RepositoryNotFoundError, RevisionNotFoundError):
        return None


def _problems(api: HfApi, repo: Repo, commit: str, study: str, tag: str, example: str) -> list[str]:
    # The user's cache would answer in the Hub's place, and would grow by the whole release.
    with TemporaryDirectory() as cache, disable_progress_bars():
        fetch = partial(
            api.snapshot_download,
            repo.repo_id,
            repo_type=repo.repo_type,
            revision=commit,
            cache_dir=cache,
            ignore_patterns=f"results/{SUBMITTED}--*",
        )
        copy = Path(with_retries(f"the {repo.repo_type} {repo.repo_id}", fetch))
        problems = list(_file_problems(repo, copy, study, tag))
        if repo.checkpoint and (problem := _logit_problem(repo.checkpoint, copy, example)):
            problems.append(problem)
    return problems


def _file_problems(repo: Repo, copy: Path, study: str, tag: str) -> Iterator[str]:
    found = {path.relative_to(copy).as_posix(): hash_file(path) for path in files_under(copy)}
    found.pop(RELEASE, None)
    listed = _listed_files(copy / RELEASE, study, tag)
    if listed is None:
        yield f"{RELEASE} is missing, damaged or of another release"
        listed = found
    # Cards and the Space depend on the version of hub-release, so for them the release's own list decides.
    from_steps = {name: file.sha256 for name, file in repo.files.items() if isinstance(file.source, Path)}
    for name in sorted({*found, *listed, *from_steps}):
        if name not in found:
            yield f"{name} is missing"
        elif name not in listed:
            yield f"{name} is not part of the release"
        elif found[name] != from_steps.get(name, found[name]):
            yield f"{name} differs from the run's manifest"
        elif found[name] != listed[name]:
            yield f"{name} differs from its hash in {RELEASE}"


def _listed_files(path: Path, study: str, tag: str) -> dict[str, str] | None:
    try:
        files = ReleaseRecord.read(path).files
    except InputError:
        return None
    return files if path.read_bytes() == ReleaseRecord(study=study, tag=tag, files=files).as_bytes() else None


def _logit_problem(checkpoint: Path, copy: Path, text: str) -> str | None:
    """How the logits of the downloaded copy fall short of the run's own checkpoint's, if they do."""
    try:
        expected, found = _logits(checkpoint, text), _logits(copy, text)
    except InputError as error:
        return str(error).replace(str(copy), "it").removesuffix(". Save it again.").rstrip(".")
    if not found.isfinite().all():
        return "its logits are not all finite"
    if expected.shape != found.shape:
        return "its logits have another shape than the original's"
    gap = (found - expected).abs().max()
    return None if gap <= 1e-4 else f"its logits differ from the original's by up to {gap:.2g}"


def _logits(folder: Path, text: str) -> Any:
    from hub_release.encoder.checkpoints import load_stock

    model, tokenizer = load_stock(folder)
    return model.requires_grad_(False)(**tokenizer(text, truncation=True, return_tensors="pt"))[0]
