"""Downloads a release again, and checks it against the run or the folder that it came from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from huggingface_hub import HfApi
from huggingface_hub.errors import RepositoryNotFoundError, RevisionNotFoundError
from huggingface_hub.utils import disable_progress_bars

from hub_release.artifacts.layout import Layout
from hub_release.artifacts.models import ONNX_FILES, ONNX_TOKENIZER
from hub_release.artifacts.release import DEFAULT_TAG, RELEASE, SUBMITTED, ReleaseRecord, RepoNames
from hub_release.artifacts.study import Release
from hub_release.core.errors import InputError
from hub_release.core.files import hash_file
from hub_release.core.hub_errors import LOG_IN, http_status
from hub_release.core.outputs import names_under
from hub_release.core.progress import say
from hub_release.encoder.tokens import tokenize
from hub_release.hub.client import call_hub
from hub_release.hub.contents import SpaceKind, card_metadata, model_contents, release_contents
from hub_release.hub.model_files import is_sentence_transformer
from hub_release.hub.model_release import CardOptions
from hub_release.hub.uploads import CARD, Repo, RepoType

_TOLERANCE = 1e-4  # of each logit or embedding


@dataclass(frozen=True)
class CheckedRepo:
    """One repository of a release, with all that is wrong with it."""

    repo_id: str
    repo_type: RepoType
    commit: str | None  # None if the repository or its tag is missing
    problems: list[str]


def verify_release(
    folder: str | Path, namespace: str, *, tag: str = DEFAULT_TAG, space: SpaceKind = "gradio"
) -> list[CheckedRepo]:
    """Check each repository's bytes, each model's outputs and the Space's state, and list their problems.

    Args:
        folder: The `out` of `run_study`.
        namespace, tag, space: As given to `publish_study`.
    """
    layout = Layout(Path(folder).expanduser())
    study = layout.study()
    repos = release_contents(layout, namespace, tag, "none")
    if study.tasks and space != "none":
        # No step makes the Space's files, so they are checked only against its own release.json.
        repos.append(Repo(RepoNames(study, namespace).space, "space", {}))
    not_found = f"{namespace} has no release {tag} of '{study.name}'. Check --namespace and --tag."
    return _verify(repos, study.name, tag, study.release.example, not_found)


def verify_model(folder: str | Path, repo: str, *, tag: str = DEFAULT_TAG) -> list[CheckedRepo]:
    """Check the repository that `publish_model` made from this folder, as `verify_release` does."""
    not_found = f"{repo} has no release {tag}. Check --repo and --tag."
    return _verify(
        [model_contents(Path(folder), repo, tag, CardOptions())], "", tag, Release().example, not_found
    )


def _verify(repos: list[Repo], study: str, tag: str, example: str, not_found: str) -> list[CheckedRepo]:
    """Check each repository. Models are run on `example`, and `not_found` is the message if none exists."""
    api = HfApi()
    commits = [
        call_hub(repo.title, partial(_tagged_commit, api, repo, tag), connected=False) for repo in repos
    ]
    if not any(commits):
        raise InputError(f"{not_found} If it is private: {LOG_IN}")
    checked = []
    for number, (repo, commit) in enumerate(zip(repos, commits, strict=True), start=1):
        say(f"[{number}/{len(repos)}] {repo.repo_id}")
        if commit:
            problems = _find_problems(api, repo, commit, study, tag, example)
        else:
            problems = [f"it has no tag {tag}, or is gone"]
        checked.append(CheckedRepo(repo.repo_id, repo.repo_type, commit, problems))
    return checked


def _tagged_commit(api: HfApi, repo: Repo, tag: str) -> str | None:
    try:
        return api.repo_info(repo.repo_id, repo_type=repo.repo_type, revision=tag).sha
    except (RepositoryNotFoundError, RevisionNotFoundError):
        return None


def _find_problems(api: HfApi, repo: Repo, commit: str, study: str, tag: str, example: str) -> list[str]:
    """Download one repository, and list what is wrong with it."""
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
        download = Path(call_hub(repo.title, fetch))
        problems = list(_file_problems(repo, download, study, tag))
        if repo.model_folder:
            problems += _output_problems(repo, repo.model_folder, download, example)
    if repo.repo_type == "space" and (problem := space_problem(api, repo)):
        problems.append(problem)
    return problems


def space_problem(api: HfApi, space: Repo) -> str | None:
    """Return why the Space does not serve its page now, or None if it does or the Hub cannot tell."""
    try:
        runtime = call_hub(space.title, partial(api.get_space_runtime, space.repo_id))
    except InputError as error:
        if http_status(error) != 404:  # a mirror of the Hub may answer so
            raise
        say(f"This Hub gives no state for {space.title}, so it is not known to run.")
        return None
    if runtime.stage in ("RUNNING", "SLEEPING"):
        return None
    if "BUILDING" in runtime.stage or "STARTING" in runtime.stage:
        return "the Hub is still building it: `verify` can tell in some minutes whether it runs"
    cause = " ".join(str(runtime.raw.get("errorMessage") or "see its log on the Hub").split())
    return f"it does not run, and its state is {runtime.stage}: {cause[:300].rstrip('.')}"


def _file_problems(repo: Repo, download: Path, study: str, tag: str) -> Iterator[str]:
    """Compare the hashes of the downloaded files with those in release.json and those of the local files."""
    downloaded = {name: hash_file(download / name) for name in names_under(download) if name != RELEASE}
    listed = _listed_hashes(download / RELEASE, study, tag)
    if listed is None:
        yield f"{RELEASE} is missing, damaged or of another release"
        listed = downloaded
    # Cards and the Space depend on the version of hub-release, so only release.json has their hashes.
    local = {name: file.sha256 for name, file in repo.files.items() if isinstance(file.source, Path)}
    for name in sorted({*downloaded, *listed, *local}):
        if name not in downloaded:
            yield f"{name} is missing"
        elif name not in listed:
            yield f"{name} is not part of the release"
        elif name in local and downloaded[name] != local[name]:
            yield f"{name} differs from the run's manifest"
        elif downloaded[name] != listed[name]:
            yield f"{name} differs from its hash in {RELEASE}"


def _listed_hashes(path: Path, study: str, tag: str) -> dict[str, str] | None:
    """Read the hashes in a release.json, or return None unless it is exactly what this release wrote."""
    try:
        files = ReleaseRecord.read(path).files
    except InputError:
        return None
    return files if path.read_bytes() == ReleaseRecord(study=study, tag=tag, files=files).as_bytes() else None


def _output_problems(repo: Repo, original: Path, download: Path, text: str) -> Iterator[str]:
    """Run the downloaded model and the local one on `text`, and compare their outputs."""
    library = card_metadata(download / CARD).get("library_name") if (download / CARD).is_file() else None
    outputs: dict[str, Callable[[Path, str], np.ndarray]] = {"logits": _logits}
    outputs |= {
        f"logits of {name}": partial(_onnx_logits, name) for name in ONNX_FILES.values() if name in repo.files
    }
    if library == "sentence-transformers" or is_sentence_transformer(original):
        outputs["embeddings"] = _embeddings
    if library not in (None, "transformers", "sentence-transformers"):
        say(f"  Its card declares {library}, but it is only loaded in transformers or sentence-transformers.")
    for output_name, compute in outputs.items():
        try:
            actual = compute(download, text)
            expected = compute(original, text)
        except InputError as error:  # its temporary path and its advice are of no use for a download
            yield str(error).replace(str(download), "it").removesuffix(". Save it again.").rstrip(".")
            continue
        if not np.isfinite(actual).all():
            yield f"its {output_name} are not all finite"
        elif expected.shape != actual.shape:
            yield f"its {output_name} have another shape than the original's"
        elif (gap := np.abs(actual - expected).max()) > _TOLERANCE:
            yield f"its {output_name} differ from the original's by up to {gap:.2g}"


def _logits(folder: Path, text: str) -> np.ndarray:
    from hub_release.encoder.checkpoints import load_model_and_tokenizer

    model, tokenizer = load_model_and_tokenizer(folder)
    return model(**tokenizer(text, truncation=True, return_tensors="pt"))[0].numpy(force=True)


def _onnx_logits(name: str, folder: Path, text: str) -> np.ndarray:
    from hub_release.encoder.checkpoints import loading
    from hub_release.encoder.onnx_engine import FileTokenizer, OnnxEngine

    with loading(folder, f"an export, in {name}"):
        return OnnxEngine(folder / name).classify(tokenize(FileTokenizer(folder / ONNX_TOKENIZER), [text]))


def _embeddings(folder: Path, text: str) -> np.ndarray:
    from sentence_transformers import SentenceTransformer

    from hub_release.encoder.checkpoints import loading

    with loading(folder, "a sentence-transformers model"):
        return np.asarray(SentenceTransformer(str(folder), device="cpu").encode(text))
