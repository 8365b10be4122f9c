"""What a finished, consistent study releases. Only files that are named here ever leave the machine."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from hub_release.artifacts.classifiers import CLASSIFIER, HEAD
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.models import is_model_file
from hub_release.artifacts.release import BENCHMARKS, Benchmarks, Names
from hub_release.artifacts.results import evaluated, evaluation_outputs, model_folder
from hub_release.artifacts.spreadsheet import csv_text
from hub_release.artifacts.study import StudyRecord
from hub_release.core.errors import InputError
from hub_release.core.files import files_under, parsing_once
from hub_release.core.hub_errors import hub_errors
from hub_release.core.records import MANIFEST, Manifest
from hub_release.hub.cards import dataset_card, head_card, model_card
from hub_release.hub.steps import CARD
from hub_release.hub.uploads import Repo, Upload, check_tag, refuse_local_paths

SpaceKind = Literal["gradio", "static", "none"]
_SCORES = "scores.csv"
_SCORE_COLUMNS = ("model", "task", "protocol", "seed", "metric", "score", "test_rows", "demo", "weights")


@parsing_once()
def release_contents(layout: Layout, namespace: str, tag: str, space: SpaceKind) -> list[Repo]:
    """Every repository of the release, each after those that it refers to. It needs no network."""
    check_tag(tag)
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", namespace, re.ASCII):
        raise InputError(f"'{namespace}' is not a namespace. Give the name of a Hub user or organisation.")
    names = Names(layout.study(), namespace, tag)
    variants = finished_variants(layout, names.study)
    repos = [_model(layout, names, variant) for variant in variants if names.is_released(variant)]
    repos += [head for variant in variants for head in _heads(layout, names, variant)]
    if names.study.tasks:
        repos.append(_dataset(layout, names, variants))
    if names.study.tasks and space != "none":
        repos.append(_space(layout, names, variants, static=space == "static"))
    _check_names(repos)
    for repo in repos:
        refuse_local_paths(repo.repo_id, repo.files)
    return [repo.with_record(names.study.name, tag) for repo in repos]


def _model(layout: Layout, names: Names, variant: str) -> Repo:
    folder = layout.checkpoint(variant)
    files = _model_files(folder, folder) | {CARD: Upload.written(model_card(layout, names, variant))}
    return Repo(names.model(variant), "model", files, folder, variant == names.study.release.recommended)


def _heads(layout: Layout, names: Names, variant: str) -> Iterator[Repo]:
    for task in names.study.heads.get(variant, ()):
        folder = layout.heads(variant) / task
        files = _model_files(layout.heads(variant), folder)
        files[CARD] = Upload.written(head_card(names, variant, folder))
        yield Repo(names.head(variant, task), "model", files, folder)


def _model_files(step_folder: Path, folder: Path) -> dict[str, Upload]:
    outputs = {step_folder / name: record for name, record in Manifest.of(step_folder).outputs.items()}
    return {
        path.name: Upload.recorded(path, record)
        for path, record in outputs.items()
        if path.parent == folder
        and (is_model_file(path.name) or path.name in (HEAD, CLASSIFIER, "model.safetensors.index.json"))
    }


def _dataset(layout: Layout, names: Names, variants: list[str]) -> Repo:
    study = names.study
    folders = [model_folder(layout.results, model) for model in (*variants, *study.baselines)]
    files = {
        path.relative_to(layout.root).as_posix(): Upload.recorded(path, record)
        for path, record in evaluation_outputs(folders).items()
    }
    results = evaluated(folders)
    rows = [
        (r.model, r.task, r.protocol.name, r.seed, r.metric, r.score, len(r.gold), r.demo, r.weights)
        for r in results
    ]
    files |= {
        CARD: Upload.written(dataset_card(names, results, _SCORES)),
        _SCORES: Upload.written(csv_text(_SCORE_COLUMNS, rows)),
        BENCHMARKS: Upload.written(Benchmarks.of(results, study.demo).as_bytes()),
        layout.study_file.name: Upload.written(study.as_bytes()),
    }
    return Repo(names.dataset, "dataset", files)


def _space(layout: Layout, names: Names, variants: list[str], static: bool) -> Repo:
    from hub_release.space.bundle import write_space

    repos = {variant: names.model(variant) for variant in variants if names.is_released(variant)}
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, "space")
        write_space(layout, folder, static=static, repos=repos, revision=names.tag, dataset=names.dataset)
        files = {
            path.relative_to(folder).as_posix(): Upload.written(path.read_bytes())
            for path in files_under(folder)
        }
    return Repo(names.space, "space", files)


def _check_names(repos: list[Repo]) -> None:
    from huggingface_hub.utils import validate_repo_id

    for repo in repos:
        with hub_errors(f"the repository {repo.repo_id}"):
            validate_repo_id(repo.repo_id)
    # The Hub does not tell names apart by their case.
    for (_, name), count in Counter((repo.repo_type, repo.repo_id.lower()) for repo in repos).items():
        if count > 1:
            raise InputError(f"Two models of this study would both be {name}. Rename a variant or a task.")


def finished_variants(layout: Layout, study: StudyRecord) -> list[str]:
    """The variants to release: all of them, but for extras that were never made."""
    variants = [
        name
        for name, variant in study.variants.items()
        if not variant.extra or layout.checkpoint(name).is_dir()
    ]
    checkpoints = {name: _finished(layout.checkpoint(name)) for name in variants}
    _refuse_twins(checkpoints)
    contents = {manifest.step: manifest.content for manifest in checkpoints.values()}
    for name in variants:
        folders = [layout.checkpoint(name), *[model_folder(layout.results, name)] * bool(study.tasks)]
        if layout.verdict(name).is_dir():  # a run of an earlier release has none
            folders.append(layout.verdict(name))
        if study.heads.get(name):
            folders.append(layout.heads(name))
        for folder in folders:
            _refuse_stale(folder, contents)
        for task in study.heads.get(name, ()):
            if not (layout.heads(name) / task).is_dir():
                raise _unfinished(f"{layout.heads(name) / task} is missing")
    for baseline in study.baselines:
        _finished(model_folder(layout.results, baseline))
    return variants


def _finished(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise _unfinished(f"{folder} has not been made")
    return Manifest.of(folder)


def _refuse_stale(folder: Path, contents: dict[str, str]) -> None:
    """A rerun that stopped half way leaves merges, scores and heads of weights that are gone."""
    for step, then in _finished(folder).upstream.items():
        if contents.get(step, then.content) != then.content:
            raise _unfinished(f"{folder} comes from an earlier result of {step}")


def _unfinished(cause: str) -> InputError:
    return InputError(f"The study is not finished: {cause}. Finish it with `hub-release run`.")


def _refuse_twins(checkpoints: dict[str, Manifest]) -> None:
    """A search may end at a source or at the soup. That is its result, and its card says so."""
    first_with: dict[str, str] = {}
    for name, manifest in checkpoints.items():
        if "search" in manifest.facts:
            continue
        twin = first_with.setdefault(manifest.facts["weights"], name)
        if twin != name:
            raise InputError(
                f"'{twin}' and '{name}' have the same weights, and one model is not released under two "
                "names. Take one of them out of the study, or correct its recipe, and run the study again."
            )
