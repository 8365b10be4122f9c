"""All that a leaderboard shows, from a folder, from the package, or from the file that a Space carries."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar, Self

from pydantic import Field, InstanceOf

from hub_release.analysis.claims import study_claims
from hub_release.analysis.scores import ModelScores, Ranking, build_rankings, protocol_first
from hub_release.artifacts.classifiers import ClassifierRecord, classifier_folders, record_file
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.models import model_kind, parameter_count
from hub_release.artifacts.registry import load_registry, load_reported
from hub_release.artifacts.results import (
    SHIPPED,
    Result,
    load_results,
    model_path_file,
    read_results,
    studies_in,
    study_results,
    with_baselines,
)
from hub_release.artifacts.study import Release, StudyRecord
from hub_release.artifacts.verdicts import Claims, claims_in
from hub_release.core.bundled import bundled
from hub_release.core.errors import DamagedFile, InputError
from hub_release.core.progress import say
from hub_release.core.records import Stored
from hub_release.public.study import PublicStudy
from hub_release.space.guide import load_guide

# The details of a result that the page needs. A Space carries no others.
_SHOWN_DETAILS = (
    "parameters",
    "cpu_seconds",
    "examples",
    "fitted_together",
    "cut",
    "max_length",
    "folds",
    "fold_of_row",
)


@dataclass(frozen=True)
class ShippedStudy:
    """A study whose scores ship with the package, without its weights."""

    record: StudyRecord
    ranking: Ranking  # its variants are named by `record.qualified_name`
    claims: Claims | None


@dataclass(frozen=True)
class Shipped:
    """The package's results: public encoders on whole suites, and studies."""

    rankings: Sequence[Ranking] = ()  # the suite with the most tasks first
    studies: Sequence[ShippedStudy] = ()

    @classmethod
    def load(cls) -> Self:
        """Load all shipped rankings and studies."""
        studies = []
        for layout in studies_in(bundled(SHIPPED)):
            record = layout.study()
            ranking = protocol_first(build_rankings(study_results(layout), record.tasks), record.protocol)[0]
            studies.append(ShippedStudy(record, ranking, claims_in(layout.report)))
        return cls(_suite_rankings(), studies)

    @classmethod
    def joinable_by(cls, results: list[Result]) -> Self:
        """Load the shipped rankings that have the protocol and the rows of one of these results."""
        return cls([ranking for ranking in _suite_rankings() if any(map(ranking.accepts, results))])

    @property
    def variants(self) -> dict[str, tuple[str, StudyRecord]]:
        """The name and the study of each variant, by the name of its row."""
        records = [study.record for study in self.studies]
        return {record.qualified_name(name): (name, record) for record in records for name in record.variants}

    @property
    def encoders(self) -> dict[str, ModelScores]:
        """The models from the Hub, by name, each with its scores on the fullest suite that it has."""
        models = [model for ranking in reversed(self.rankings) for model in ranking.models.values()]
        return {model.model: model for model in models if model.source}

    @property
    def sources(self) -> dict[str, str]:
        """The MODEL that loads each encoder."""
        return {name: model.source for name, model in self.encoders.items() if model.source}


class Snapshot(Stored):
    """The results that a page shows, and the models that its demo offers."""

    FORMAT: ClassVar[int] = 4  # 2 added `parameters` and `dataset`, 3 `claims`, and 4 changed them

    study: StudyRecord | None  # None for a folder of `evaluate`
    results: list[Result]
    models: dict[str, str]  # the names that the demo offers, each with the MODEL that it loads
    classifiers: list[str]  # those of them that have a finished classifier
    classifier_scores: dict[str, float] = {}  # the mean over each one's tasks
    mask_models: list[str] = []  # those of them that can fill a mask
    parameters: dict[str, int] = {}  # of the study's checkpoints
    dataset: str | None = None  # the published results, which take submissions
    claims: Claims | None = None

    # Never stored.
    damaged: list[str] = Field(default=[], exclude=True)  # results that are left out
    folder: str | None = Field(default=None, exclude=True)  # as the user named it
    paths: dict[str, str] = Field(default={}, exclude=True)  # of the local models that `evaluate` scored
    trained: str | None = Field(default=None, exclude=True)  # the model that `train` made the folder from
    shipped: InstanceOf[Shipped] = Field(default=Shipped(), exclude=True)

    @classmethod
    def migrated(cls, content: dict[str, Any], version: int) -> dict[str, Any]:
        """Bring the content of format `version` to the next format."""
        content = {"classifiers" if key == "analysts" else key: value for key, value in content.items()}
        if version == 3:  # until then, every model was offered for filling a mask
            content.setdefault("mask_models", list(content.get("models", ())))
        if version == 3 and content.get("claims"):
            # They were a table of text, by another method, so they are made again from the stored results.
            study = StudyRecord.model_validate(content["study"])
            results = [Result.model_validate(result) for result in content["results"]]
            content["claims"] = _claims(study, results, None)
        return content

    @property
    def title(self) -> str:
        """The page's heading."""
        return self.study.title if self.study else "Leaderboard"

    @property
    def release(self) -> Release:
        """What the study says to its readers."""
        return self.study.release if self.study else Release()

    @classmethod
    def of_release(cls) -> Self:
        """Gather the paper's released checkpoints, and the measured results that ship with the package."""
        shipped = Shipped.load()
        study = load_reported().study
        released = {name: name for name, entry in load_registry().models.items() if entry.repo_id}
        release = study.release.model_copy(update=load_guide().heading)
        return cls(
            study=study.model_copy(update={"release": release}),
            results=[],
            models=shipped.sources | released,
            classifiers=[],
            mask_models=[*_mask_models(shipped.sources), *released],
            shipped=shipped,
        )

    @classmethod
    def of_folder(cls, folder: Path) -> Self:
        """Gather the --out of `run`, `evaluate` or `train`."""
        results, damaged = read_results(folder)
        for note in damaged:
            say(f"Left out: {note}")
        if not results:
            raise InputError(f"{folder} holds no results. Give the --out of `run` or `evaluate`.")
        results = with_baselines(results, folder)
        layout = Layout(folder.resolve())
        study = layout.study() if layout.study_file.is_file() else None
        variants = [name for name in study.variants if layout.checkpoint(name).is_dir()] if study else []
        classifiers = [name for name in variants if classifier_folders(layout.heads(name))]
        # A study's models are ranked among themselves, and not among the public ones.
        shipped = Shipped() if study else Shipped.joinable_by(results)
        models = shipped.sources | _hub_sources(results)
        models |= {name: str(layout.checkpoint(name)) for name in variants}
        # A user's scores of a shipped model get a row of their own.
        new_names = {name: f"{name} (yours)" for name in shipped.sources}
        trained = ClassifierRecord.of(folder).model if record_file(folder) else None
        return cls(
            study=study,
            results=[
                result.model_copy(update={"model": new_names.get(result.model, result.model)})
                for result in results
            ],
            models=models,
            classifiers=classifiers,
            classifier_scores=_classifier_scores(layout, classifiers),
            mask_models=_mask_models(models, layout),
            parameters=_parameters(layout, variants),
            claims=_claims(study, results, layout) if study else None,
            damaged=damaged,
            folder=str(folder),
            paths=_local_paths(layout, {result.model for result in results}),
            trained=trained and new_names.get(trained, trained),
            shipped=shipped,
        )

    @classmethod
    def to_publish(
        cls, layout: Layout, repos: dict[str, str], revision: str | None, dataset: str | None
    ) -> Self:
        """Build a Space's snapshot from what is public of the study, and from submitted results."""
        public = PublicStudy.of(layout)
        study = public.record
        submitted = [result for result in load_results(layout.root) if result.self_reported]  # from the Hub
        if not (public.results or submitted):
            raise InputError(f"{layout.root} holds no scores yet. Finish the study with `hub-release run`.")
        results = [_with_shown_details(result) for result in (*public.results, *submitted, *public.baselines)]
        models = _hub_sources(results)
        if study.base and not study.base_converted:
            models |= {name: study.base for name, variant in study.variants.items() if variant.kind == "base"}
        models |= {name: f"{repo}@{revision}" if revision else repo for name, repo in repos.items()}
        classifiers = [name for name in repos if classifier_folders(layout.heads(name))]
        return cls(
            study=study,
            results=results,
            models=models,
            classifiers=classifiers,
            classifier_scores=_classifier_scores(layout, classifiers),
            mask_models=_mask_models(models, layout),
            parameters=_parameters(layout, study.variants),
            dataset=dataset,
            claims=_claims(study, results, layout),
        )


def _suite_rankings() -> list[Ranking]:
    """Rank the shipped results that cover a whole suite, the suite with the most tasks first."""
    rankings = [
        ranking for ranking in build_rankings(load_results(bundled(SHIPPED))) if ranking.is_whole_suite
    ]
    return sorted(rankings, key=lambda ranking: -len(ranking.averaged))


def _local_paths(layout: Layout, models: Iterable[str]) -> dict[str, str]:
    """Return the folders of the local models that `evaluate` scored, if they are still there."""
    files = {name: model_path_file(layout, name) for name in models}
    paths = {name: os.fsdecode(file.read_bytes()) for name, file in files.items() if file.is_file()}
    return {name: path for name, path in paths.items() if Path(path).is_dir()}


def _with_shown_details(result: Result) -> Result:
    details = {key: detail for key, detail in result.details.items() if key in _SHOWN_DETAILS}
    return result.model_copy(update={"details": details, "environment": {}})


def _parameters(layout: Layout, variants: Iterable[str]) -> dict[str, int]:
    counts = {name: parameter_count(layout.checkpoint(name)) for name in variants}
    return {name: count for name, count in counts.items() if count}


def _classifier_scores(layout: Layout, variants: Iterable[str]) -> dict[str, float]:
    """Average the test scores of each variant's classifier over its tasks."""
    scores = {}
    for name in variants:
        with suppress(DamagedFile):  # the scores are still shown, and a request to the demo fails
            records = [ClassifierRecord.of(folder) for folder in classifier_folders(layout.heads(name))]
            scores[name] = fmean(task.score for record in records for task in record.tasks)
    return scores


def _mask_models(models: Mapping[str, str], layout: Layout | None = None) -> list[str]:
    """Name the models that are known, without asking the Hub, to have a masked language model's head."""
    names = []
    for name, model in models.items():
        if layout and (layout.checkpoint(name) / "config.json").is_file():
            fills_masks = model_kind(layout.checkpoint(name)) == "masked-lm"
        else:
            known_model = load_guide().models.get(model.partition("@")[0])
            fills_masks = known_model is not None and known_model.fills_masks
        if fills_masks:
            names.append(name)
    return names


def _claims(study: StudyRecord, results: list[Result], layout: Layout | None) -> Claims | None:
    """Make the record that the report stores, from the scores that the page shows."""
    ranking = protocol_first(build_rankings(results, study.tasks), study.protocol)[0]
    return study_claims(study, ranking, layout)


def _hub_sources(results: list[Result]) -> dict[str, str]:
    """Return each Hub model's source. Nobody has checked a submitted model, so the demo never loads one."""
    return {result.model: result.source for result in results if result.source and not result.self_reported}
