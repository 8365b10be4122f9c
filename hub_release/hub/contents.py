"""The repositories of a release: that of one model, or those of a finished, consistent study."""

import json
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path, PurePosixPath, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any, Literal

from huggingface_hub import RepoCard
from huggingface_hub.utils import validate_repo_id
from yaml import YAMLError

from hub_release.artifacts.classifiers import (
    CLASSIFIER,
    HEAD,
    ClassifierRecord,
    TaskRecord,
    check_classifier,
    record_file,
)
from hub_release.artifacts.exports import ExportRecord
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.models import EXPORT, has_adapter, read_config, resolve_model
from hub_release.artifacts.release import BENCHMARKS, Benchmarks, Names, check_license
from hub_release.artifacts.results import Result, evaluated, evaluation_outputs, model_folder
from hub_release.artifacts.spreadsheet import csv_text
from hub_release.artifacts.study import Release, StudyRecord
from hub_release.core.errors import InputError
from hub_release.core.files import files_under, parsing_once
from hub_release.core.hub_errors import HUB_ID, hub_errors
from hub_release.core.progress import say
from hub_release.core.records import MANIFEST, FileRecord, Manifest, Stored
from hub_release.hub.aliases import Aliases
from hub_release.hub.cards import ModelRelease, dataset_card, tasks_of, weights_of
from hub_release.hub.checkpoint import manifest_of
from hub_release.hub.model_files import release_files
from hub_release.hub.uploads import CARD, Repo, Upload, check_tag, refuse_local_paths

SpaceKind = Literal["gradio", "static", "none"]
_SCORES = "scores.csv"
_SCORE_COLUMNS = ("model", "task", "protocol", "seed", "metric", "score", "test_rows", "demo", "weights")
_RECORDS: dict[str, type[Stored]] = {HEAD: TaskRecord, CLASSIFIER: ClassifierRecord, EXPORT: ExportRecord}
_OUR_CARD = "\nWritten by hub-release from "


@parsing_once()
def model_contents(
    folder: Path, repo_id: str, tag: str, results: Path | None = None, license: str | None = None
) -> list[Repo]:
    """The one repository of a model that is released by itself."""
    check_tag(tag)
    if not HUB_ID.fullmatch(repo_id):
        raise InputError(f"'{repo_id}' is not a repository's name. Give --repo as OWNER/NAME.")
    check_license(license, "--license")
    folder = resolve_model(folder).folder
    if has_adapter(folder):
        raise InputError(f"{folder} holds an adapter. Merge it into its base, and publish the whole model.")
    model = ModelRelease.of_folder(folder, repo_id, tag, Release(license=license), results)
    return _checked([_model(model)], "", tag)


@parsing_once()
def release_contents(layout: Layout, namespace: str, tag: str, space: SpaceKind) -> list[Repo]:
    """A study's repositories, each after those that it refers to."""
    check_tag(tag)
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", namespace, re.ASCII):
        raise InputError(f"'{namespace}' is not a namespace. Give the name of a Hub user or organisation.")
    study = layout.study()
    check_license(study.release.license, "The study's 'release.license'")
    variants = finished_variants(layout, study)
    scored = [model_folder(layout.results, model) for model in (*variants, *study.baselines)]
    heads = {layout.heads(name) / task: name for name in variants for task in study.heads.get(name, ())}
    aliases = Aliases([*evaluated(scored), *(task for folder in heads for task in tasks_of(folder))])
    names = Names.of(layout, aliases.in_record(study), namespace, tag)
    released = list(filter(names.is_released, variants))
    repos = [_model(ModelRelease.of_variant(layout, names, aliases, variant)) for variant in released]
    repos += [_model(ModelRelease.of_classifier(path, names, aliases, name)) for path, name in heads.items()]
    if study.tasks:
        repos.append(_dataset(layout, names, aliases, scored))
    if study.tasks and space != "none":
        page = _space(layout, names, aliases, released, "static")
        if space == "gradio":
            (fallback,) = _checked([page], study.name, tag)
            page = replace(_space(layout, names, aliases, released, space), fallback=fallback)
        repos.append(page)
    return _checked(repos, study.name, tag)


def _model(model: ModelRelease) -> Repo:
    """A model's repository. Files that a step made must still be what its manifest says."""
    folder = model.folder
    if record_file(folder):
        check_classifier(folder)
    manifest, export = manifest_of(folder), ExportRecord.of(folder, weights_of(folder))
    recorded = manifest.outputs if manifest else {}
    known = {name: recorded.get(name) for name in release_files(folder, recorded)}
    if export:
        known |= {name: FileRecord(size=0, modified=0, sha256=own) for name, own in export.files.items()}
        known[EXPORT] = None
    files = {}
    for name, record in known.items():
        files[name] = Upload.recorded(folder / name, record or FileRecord.of(folder / name))
        if name in ("config.json", "tokenizer_config.json", *_RECORDS):  # these may hold local names
            schema = _RECORDS.get(name)
            content = (
                schema.read(folder / name).model_dump(mode="json") if schema else read_config(folder, name)
            )
            if (public := _without_local_names(model.aliases.in_json(content))) != content:
                files[name] = Upload.written(json.dumps(public, indent=1) + "\n")
    card = _own_card(folder / CARD) or model.card(export)
    recommended = folder.name == model.about.recommended and not record_file(folder)
    return Repo(model.repo_id, "model", files | {CARD: Upload.written(card)}, folder, recommended)


def _own_card(path: Path) -> bytes | None:
    if not path.is_file() or _OUR_CARD.encode() in path.read_bytes():
        return None
    say(f"{path} is kept as the card, so the records, --results and --license add nothing to it.")
    check_license(card_metadata(path).get("license"), f"The 'license' in {path}")
    return path.read_bytes()


def card_metadata(path: Path) -> dict[str, Any]:
    try:
        return RepoCard(path.read_text(encoding="utf-8-sig", errors="replace")).data.to_dict()
    except (ValueError, YAMLError) as error:
        raise InputError(f"The metadata at the top of {path} is not valid YAML. Correct it.") from error


def _without_local_names(content: dict[str, Any]) -> dict[str, Any]:
    """transformers notes where a model was loaded from, and a classifier's record names its encoder."""

    def is_local(key: str, value: object) -> bool:
        is_path = any(kind(str(value)).is_absolute() for kind in (PurePosixPath, PureWindowsPath))
        return key.endswith("name_or_path") or (key.endswith(("_path", "_file")) and is_path)

    kept = {key: value for key, value in content.items() if not is_local(key, value)}
    return kept | {"model": "a local encoder"} if "model" in kept and not kept.get("source", True) else kept


def _dataset(layout: Layout, names: Names, aliases: Aliases, folders: list[Path]) -> Repo:
    files, results = {}, []
    for path, record in evaluation_outputs(folders).items():
        place, file = path.relative_to(layout.root), Upload.recorded(path, record)
        if path.parent not in folders:
            results.append(aliases.in_record(stored := Result.read(path)))
            if results[-1] is not stored:
                place = place.parent.with_name(results[-1].task) / place.name
                file = Upload.written(results[-1].as_bytes(indent=None))
        files[place.as_posix()] = file
    rows = [
        (r.model, r.task, r.protocol.name, r.seed, r.metric, r.score, len(r.gold), r.demo, r.weights)
        for r in results
    ]
    files |= {
        CARD: Upload.written(dataset_card(names, results, _SCORES)),
        _SCORES: Upload.written(csv_text(_SCORE_COLUMNS, rows)),
        BENCHMARKS: Upload.written(Benchmarks.of(results, names.study.demo).as_bytes()),
        layout.study_file.name: Upload.written(names.study.as_bytes()),
    }
    return Repo(names.dataset, "dataset", files)


def _space(layout: Layout, names: Names, aliases: Aliases, variants: list[str], sdk: str) -> Repo:
    from hub_release.space.bundle import write_space

    repos = {variant: names.model(variant) for variant in variants}
    with TemporaryDirectory() as scratch:
        write_space(
            layout,
            Path(scratch),
            static=sdk == "static",
            repos=repos,
            revision=names.tag,
            dataset=names.dataset,
            edit=aliases.in_record,
        )
        files = {
            path.relative_to(scratch).as_posix(): Upload.written(path.read_bytes())
            for path in files_under(Path(scratch))
        }
    return Repo(names.space, "space", files, space_sdk=sdk)


def _checked(repos: list[Repo], study: str, tag: str) -> list[Repo]:
    """The repositories, each with its release.json, once every check that needs no network has passed."""
    for repo in repos:
        with hub_errors(f"the repository {repo.repo_id}"):
            validate_repo_id(repo.repo_id)
        refuse_local_paths(repo.repo_id, repo.files)
    # The Hub does not tell names apart by their case.
    for (_, name), count in Counter((repo.repo_type, repo.repo_id.lower()) for repo in repos).items():
        if count > 1:
            raise InputError(f"Two models of this study would both be {name}. Rename a variant or a task.")
    return [repo.with_record(study, tag) for repo in repos]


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
        folders = [layout.checkpoint(name), *([model_folder(layout.results, name)] if study.tasks else [])]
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
