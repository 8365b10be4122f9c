"""All that a leaderboard shows, from a folder, from the package, or from the file that a Space carries."""

from pathlib import Path
from typing import Self

from pydantic import Field

from hub_release.artifacts.heads import head_folders
from hub_release.artifacts.layout import Layout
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


class Snapshot(Stored):
    study: StudyRecord | None  # a folder of `evaluate` has none
    results: list[Result]
    models: dict[str, str]  # the demo tab's names, each with the MODEL that it loads
    analysts: list[str]  # those of them that can label a text
    damaged: list[str] = Field(default=[], exclude=True)  # results that are left out; never stored

    @property
    def title(self) -> str:
        return self.study.title if self.study else "Leaderboard"

    @property
    def release(self) -> Release:
        return self.study.release if self.study else Release()

    @classmethod
    def of_release(cls) -> Self:
        """The paper's released checkpoints, and the measured results that ship with the package."""
        results = load_results(bundled("eval/measured"))
        released = {name: name for name, entry in load_registry().models.items() if entry.repo_id}
        models = _from_hub(results) | released
        return cls(study=load_reported().study, results=results, models=models, analysts=list(models))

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
        return cls(
            study=study,
            results=with_baselines(results, folder),
            models=_from_hub(results) | own,
            analysts=analysts,
            damaged=damaged,
        )

    @classmethod
    def to_publish(cls, layout: Layout, repos: dict[str, str], revision: str | None) -> Self:
        """The study's own scores and submitted ones, with models from the Hub and nothing of this machine."""
        study = layout.study()
        folders = [model_folder(layout.results, name) for name in (*study.variants, *study.baselines)]
        results = evaluated(folders)
        results += [result for result in load_results(layout.root) if result.self_reported]
        if not results:
            raise InputError(f"{layout.root} holds no scores yet. Finish the study with `hub-release run`.")
        results = [result.model_copy(update={"details": {}, "environment": {}}) for result in results]
        models = _from_hub(results)
        if study.base and not study.base_converted:
            models |= {name: study.base for name, variant in study.variants.items() if variant.kind == "base"}
        models |= {name: f"{repo}@{revision}" if revision else repo for name, repo in repos.items()}
        analysts = [name for name in repos if head_folders(layout.heads(name))]
        return cls(study=study, results=results, models=models, analysts=analysts)


def _from_hub(results: list[Result]) -> dict[str, str]:
    """A submission names a model that nobody has checked, so the demo never loads it."""
    return {result.model: result.source for result in results if result.source and not result.self_reported}
