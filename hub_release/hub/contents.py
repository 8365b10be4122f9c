"""Builds the repositories of a release, for one model or for a finished study, without any network."""

import json
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, Literal

from huggingface_hub import RepoCard
from yaml import YAMLError

from hub_release.artifacts.classifiers import CLASSIFIER, check_classifier
from hub_release.artifacts.exports import ExportRecord
from hub_release.artifacts.facts import CheckpointFacts
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.lineage import manifest_of
from hub_release.artifacts.models import EXPORT, has_adapter, read_config, resolve_model
from hub_release.artifacts.release import BENCHMARKS, Benchmarks, RepoNames, check_license
from hub_release.artifacts.results import (
    CurrentWeights,
    Result,
    evaluation_outputs,
    model_folder,
    result_path,
)
from hub_release.artifacts.spreadsheet import csv_text
from hub_release.artifacts.study import StudyRecord
from hub_release.core.errors import InputError
from hub_release.core.files import caching_reads
from hub_release.core.hub_errors import HUB_ID
from hub_release.core.outputs import names_under
from hub_release.core.progress import say, say_once
from hub_release.core.records import MANIFEST, FileRecord, Manifest
from hub_release.hub.cards import dataset_card, model_card
from hub_release.hub.model_files import release_files
from hub_release.hub.model_release import CardOptions, ModelRelease, weights_of
from hub_release.hub.uploads import CARD, Repo, Upload, check_tag
from hub_release.public.configs import CONFIG_FILES, public_config
from hub_release.public.names import PublicNames
from hub_release.public.records import public_export
from hub_release.public.study import PublicStudy, result_folders

SpaceKind = Literal["gradio", "static", "none"]
_SCORES = "scores.csv"
_SCORE_COLUMNS = ("model", "task", "protocol", "seed", "metric", "score", "test_rows", "demo", "weights")
_GENERATED_CARD_MARK = b"\nWritten by hub-release from "  # the last line of model.md.jinja starts so


@caching_reads()
def model_contents(folder: Path, repo_id: str, tag: str, options: CardOptions) -> Repo:
    """Build the repository of a model that is released by itself."""
    check_tag(tag)
    if not HUB_ID.fullmatch(repo_id):
        raise InputError(f"'{repo_id}' is not a repository's name. Give --repo as OWNER/NAME.")
    check_license(options.license, "--license")
    folder = resolve_model(folder).folder
    if has_adapter(folder):
        raise InputError(f"{folder} holds an adapter. Merge it into its base, and publish the whole model.")
    model = ModelRelease.of_folder(folder, repo_id, tag, options)
    repo = _model_repo(model)
    _announce_private_tasks(model.public_names)
    return repo.finalized(study="", tag=tag)


@caching_reads()
def release_contents(layout: Layout, namespace: str, tag: str, space: SpaceKind) -> list[Repo]:
    """Build a study's repositories, each after those that it refers to."""
    check_tag(tag)
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", namespace, re.ASCII):
        raise InputError(f"'{namespace}' is not a namespace. Give the name of a Hub user or organisation.")
    study = layout.study()
    check_license(study.release.license, "The study's 'release.license'")
    variants = _finished_variants(layout, study)
    result_files = {
        path: Upload.recorded(path, record)
        for path, record in evaluation_outputs(result_folders(layout, study)).items()
    }
    public = PublicStudy.of(layout)
    repo_names = RepoNames.of(layout, public.record, namespace, tag)

    released = [variant for variant in variants if repo_names.is_released(variant)]
    models = [ModelRelease.of_variant(layout, repo_names, public.names, variant) for variant in released]
    models += [
        ModelRelease.of_classifier(layout, repo_names, public.names, variant, head)
        for variant in variants
        for head in study.heads.get(variant, ())
    ]
    _check_distinct_names(models)
    repos = [_model_repo(model) for model in models]
    if study.tasks:
        repos.append(_dataset_repo(layout, repo_names, public.results, result_files))
    if study.tasks and space != "none":
        page = _space_repo(layout, repo_names, released, "static")
        if space == "gradio":
            demo = _space_repo(layout, repo_names, released, "gradio")
            page = replace(demo, fallback=page.finalized(study.name, tag))
        repos.append(page)
    _announce_private_tasks(public.names)
    return [repo.finalized(study.name, tag) for repo in repos]


def _announce_private_tasks(names: PublicNames) -> None:
    for task, neutral_name in names.replaced["task"].items():
        say_once(
            f"The task {task} is private, so it is published as {neutral_name}, without its source. "
            "`public: true` in a task file changes that."
        )


def _check_distinct_names(models: list[ModelRelease]) -> None:
    # The Hub does not tell names apart by their case.
    for name, count in Counter(model.repo_id.lower() for model in models).items():
        if count > 1:
            raise InputError(f"Two models of this study would both be {name}. Rename a variant or a task.")


def _model_repo(model: ModelRelease) -> Repo:
    """Build a model's repository: its files, the public form of its records, and its card."""
    folder = model.folder
    if model.classifier:
        check_classifier(folder)
    export = ExportRecord.of(folder, weights_of(folder))
    files = _model_files(folder, export)
    for name in [name for name in files if PurePosixPath(name).name in CONFIG_FILES]:
        config = public_config(folder / name, model.public_names)
        if config != read_config(folder, name):
            files[name] = Upload.written(json.dumps(config, indent=1) + "\n")
    if model.classifier:
        files[CLASSIFIER] = Upload.written(model.classifier.as_bytes())
    if export:
        export = public_export(export, model.public_names, model.tasks)
        files[EXPORT] = Upload.written(export.as_bytes(indent=None))
    files[CARD] = Upload.written(_read_users_card(folder / CARD) or model_card(model, export))
    recommended = folder.name == model.release.recommended and not model.classifier
    return Repo(model.repo_id, "model", files, folder, recommended)


def _model_files(folder: Path, export: ExportRecord | None) -> dict[str, Upload]:
    """Collect a model's files. Those that a step or an export wrote must still have their recorded hashes."""
    manifest = manifest_of(folder)
    outputs = manifest.outputs if manifest else {}
    records = {
        name: outputs.get(name) or FileRecord.of(folder / name) for name in release_files(folder, outputs)
    }
    if export:  # it records no sizes or times, so its files are always hashed again
        records |= {
            name: FileRecord(size=0, modified=0, sha256=digest) for name, digest in export.files.items()
        }
    return {name: Upload.recorded(folder / name, record) for name, record in records.items()}


def _read_users_card(path: Path) -> bytes | None:
    """Return the README.md beside the weights, unless there is none or hub-release wrote it."""
    if not path.is_file() or _GENERATED_CARD_MARK in path.read_bytes():
        return None
    say(f"{path} is kept as the card, so neither the records nor any option adds to it.")
    check_license(card_metadata(path).get("license"), f"The 'license' in {path}")
    return path.read_bytes()


def card_metadata(path: Path) -> dict[str, Any]:
    """Read the YAML front matter of a card."""
    try:
        return RepoCard(path.read_text(encoding="utf-8-sig", errors="replace")).data.to_dict()
    except (ValueError, YAMLError) as error:
        raise InputError(f"The metadata at the top of {path} is not valid YAML. Correct it.") from error


def _dataset_repo(
    layout: Layout, repo_names: RepoNames, results: list[Result], result_files: dict[Path, Upload]
) -> Repo:
    """Build the dataset of a study's public results. `result_files` are the files of the local run."""
    files = {
        CARD: Upload.written(dataset_card(repo_names, results, _SCORES)),
        _SCORES: Upload.written(csv_text(_SCORE_COLUMNS, [_score_row(result) for result in results])),
        BENCHMARKS: Upload.written(Benchmarks.of(results, repo_names.study.demo).as_bytes()),
        layout.study_file.name: Upload.written(repo_names.study.as_bytes()),
    }
    root = layout.results.relative_to(layout.root)
    for result in results:
        path = result_path(root, result.model, result.task, result.fingerprint, result.seed)
        public_file = Upload.written(result.as_bytes(indent=None))
        # Where the two are equal, the local file is sent, so that `verify` checks it against its manifest.
        local_file = result_files.get(layout.root / path)
        files[path.as_posix()] = (
            local_file if local_file and local_file.sha256 == public_file.sha256 else public_file
        )
        current = CurrentWeights(weights=result.weights)
        files[(model_folder(root, result.model) / "current.json").as_posix()] = Upload.written(
            current.as_bytes()
        )
    return Repo(repo_names.dataset, "dataset", files)


def _score_row(result: Result) -> tuple[object, ...]:
    """Return a result's cells under `_SCORE_COLUMNS`."""
    return (
        result.model, result.task, result.protocol.name, result.seed, result.metric, result.score,
        len(result.gold), result.demo, result.weights,
    )  # fmt: skip


def _space_repo(layout: Layout, repo_names: RepoNames, variants: list[str], sdk: SpaceKind) -> Repo:
    from hub_release.space.bundle import write_space

    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_space(
            layout,
            folder,
            static=sdk == "static",
            repos={variant: repo_names.model(variant) for variant in variants},
            revision=repo_names.tag,
            dataset=repo_names.dataset,
        )
        files = {name: Upload.written((folder / name).read_bytes()) for name in names_under(folder)}
    return Repo(repo_names.space, "space", files, space_sdk=sdk)


def _finished_variants(layout: Layout, study: StudyRecord) -> list[str]:
    """List the variants, without extras that were never made. Refuse a study that is not finished."""
    variants = [
        name
        for name, variant in study.variants.items()
        if not variant.extra or layout.checkpoint(name).is_dir()
    ]
    checkpoints = {name: _finished_manifest(layout.checkpoint(name)) for name in variants}
    _check_distinct_weights(checkpoints)
    content_by_step = {manifest.step: manifest.output_hash for manifest in checkpoints.values()}
    for name in variants:
        _check_up_to_date(layout.checkpoint(name), content_by_step)
        if study.tasks:
            _check_up_to_date(model_folder(layout.results, name), content_by_step)
        if layout.verdict(name).is_dir():  # an earlier release wrote no verdicts
            _check_up_to_date(layout.verdict(name), content_by_step)
        for head in study.heads.get(name, ()):
            _check_up_to_date(layout.heads(name), content_by_step)
            if not (layout.heads(name) / head).is_dir():
                raise _unfinished_error(f"{layout.heads(name) / head} is missing")
    for baseline in study.baselines:
        _finished_manifest(model_folder(layout.results, baseline))
    return variants


def _finished_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise _unfinished_error(f"{folder} has not been made")
    return Manifest.of(folder)


def _check_up_to_date(folder: Path, content_by_step: dict[str, str]) -> None:
    """Refuse output that was made from weights which have changed since, as after a rerun that stopped."""
    for step, used in _finished_manifest(folder).upstream.items():
        if step in content_by_step and content_by_step[step] != used.content:
            raise _unfinished_error(f"{folder} comes from an earlier result of {step}")


def _unfinished_error(cause: str) -> InputError:
    return InputError(f"The study is not finished: {cause}. Finish it with `hub-release run`.")


def _check_distinct_weights(checkpoints: dict[str, Manifest]) -> None:
    """Refuse two checkpoints that have the same weights."""
    name_by_weights: dict[str, str] = {}
    for name, manifest in checkpoints.items():
        facts = CheckpointFacts(**manifest.facts)
        if facts.search:  # a search may end at a source or at the soup, and its card says so
            continue
        first_name = name_by_weights.setdefault(facts.weights, name)
        if first_name != name:
            raise InputError(
                f"'{first_name}' and '{name}' have the same weights, and one model is not released under two "
                "names. Take one of them out of the study, or correct its recipe, and run the study again."
            )
