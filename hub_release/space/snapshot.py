"""All that a leaderboard shows, from a folder, from the package, or from the file that a Space carries."""

from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar, Self

from pydantic import Field

from hub_release.artifacts.classifiers import head_folders
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.models import parameter_count
from hub_release.artifacts.registry import load_registry, load_reported
from hub_release.artifacts.results import (
    Result,
    evaluated,
    load_results,
    model_folder,
    read_results,
    with_baselines,
)
from hub_release.artifacts.study import Release, StudyRecord
from hub_release.core.bundled import bundled
from hub_release.core.errors import InputError
from hub_release.core.progress import say
from hub_release.core.records import Stored

_SHOWN_DETAILS = ("parameters", "cpu_seconds", "examples", "fitted_together", "cut", "max_length", "folds")


class Snapshot(Stored):
    FORMAT: ClassVar[int] = 2  # format 1 lacks `parameters` and `dataset`, whose defaults suit it

    study: StudyRecord | None  # a folder of `evaluate` has none
    results: list[Result]
    models: dict[str, str]  # the names that the demo offers, each with the MODEL that it loads
    analysts: list[str]  # those of them that can label a text
    parameters: dict[str, int] = {}  # of the study's checkpoints
    dataset: str | None = None  # the published results, which take submissions

    # Never stored.
    damaged: list[str] = Field(default=[], exclude=True)  # results that are left out
    folder: str | None = Field(default=None, exclude=True)  # as the user named it
    shipped: dict[str, StudyRecord] = Field(default={}, exclude=True)  # the study behind each shipped variant

    @property
    def title(self) -> str:
        return self.study.title if self.study else "Leaderboard"

    @property
    def release(self) -> Release:
        return self.study.release if self.study else Release()

    @property
    def was_run(self) -> bool:
        """Whether the study's own checkpoints were scored."""
        own = {result.model for result in self.results} - self.shipped.keys()
        return bool(self.study and own & self.study.variants.keys())

    @classmethod
    def of_release(cls) -> Self:
        """The paper's released checkpoints, and the measured results that ship with the package."""
        results, shipped = _shipped()
        released = {name: name for name, entry in load_registry().models.items() if entry.repo_id}
        models = _from_hub(results) | released
        study = load_reported().study
        return cls(study=study, results=results, models=models, analysts=list(models), shipped=shipped)

    @classmethod
    def of_folder(cls, folder: Path) -> Self:
        results, damaged = read_results(folder)
        for note in damaged:
            say(f"Left out: {note}")
        if not results:
            raise InputError(f"{folder} holds no results. Give the --out of `run` or `evaluate`.")
        layout = Layout(folder.resolve())
        study = layout.study() if layout.study_file.is_file() else None
        checkpoints = {name: layout.checkpoint(name) for name in (study.variants if study else ())}
        own = {name: str(path) for name, path in checkpoints.items() if path.is_dir()}
        analysts = [name for name in own if head_folders(layout.heads(name))]
        results = with_baselines(results, folder)
        beside, shipped = ([], {}) if study else _shipped_beside(results)
        results += beside
        return cls(
            study=study,
            results=results,
            models=_from_hub(results) | own,
            analysts=analysts,
            parameters=_parameters(layout, own),
            damaged=damaged,
            folder=str(folder),
            shipped=shipped,
        )

    @classmethod
    def to_publish(
        cls, layout: Layout, repos: dict[str, str], revision: str | None, dataset: str | None
    ) -> Self:
        """The study's own scores and submitted ones, with models from the Hub and nothing of this machine."""
        study = layout.study()
        folders = [model_folder(layout.results, name) for name in (*study.variants, *study.baselines)]
        results = evaluated(folders)
        results += [result for result in load_results(layout.root) if result.self_reported]
        if not results:
            raise InputError(f"{layout.root} holds no scores yet. Finish the study with `hub-release run`.")
        scored = {(result.protocol.hash, result.data.hash) for result in results}
        results += [
            result
            for result in with_baselines([], layout.root)
            if (result.protocol.hash, result.data.hash) in scored
        ]
        results = list(map(_bare, results))
        models = _from_hub(results)
        if study.base and not study.base_converted:
            models |= {name: study.base for name, variant in study.variants.items() if variant.kind == "base"}
        models |= {name: f"{repo}@{revision}" if revision else repo for name, repo in repos.items()}
        analysts = [name for name in repos if head_folders(layout.heads(name))]
        return cls(
            study=study,
            results=results,
            models=models,
            analysts=analysts,
            parameters=_parameters(layout, study.variants),
            dataset=dataset,
        )


def _bare(result: Result) -> Result:
    details = {key: result.details[key] for key in _SHOWN_DETAILS if key in result.details}
    return result.model_copy(update={"details": details, "environment": {}})


def _parameters(layout: Layout, variants: Iterable[str]) -> dict[str, int]:
    return {name: count for name in variants if (count := parameter_count(layout.checkpoint(name)))}


def _shipped() -> tuple[list[Result], dict[str, StudyRecord]]:
    """The results that ship with the package, and by variant the studies that some of them come from."""
    results, studies = load_results(bundled("eval/measured")), dict[str, StudyRecord]()
    for file in sorted(bundled("eval/measured").glob("*/study.json")):
        results += with_baselines(load_results(file.parent), file.parent)
        study = StudyRecord.read(file)
        studies |= dict.fromkeys(study.variants, study)
    return results, studies


def _shipped_beside(results: list[Result]) -> tuple[list[Result], dict[str, StudyRecord]]:
    """As `_shipped`, for other models under the same protocols, on the same rows."""
    names, (shipped, studies) = {result.model for result in results}, _shipped()
    scored = {(result.protocol.hash, result.data.hash) for result in results}
    beside = [
        each for each in shipped if each.model not in names and (each.protocol.hash, each.data.hash) in scored
    ]
    return beside, {name: study for name, study in studies.items() if name not in names}


def _from_hub(results: list[Result]) -> dict[str, str]:
    """A submission names a model that nobody has checked, so the demo never loads it."""
    return {result.model: result.source for result in results if result.source and not result.self_reported}
