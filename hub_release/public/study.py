"""What is public of a finished study: its record and its results."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from hub_release.analysis.scores import baselines_for
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.results import Result, model_folder, read_step_results
from hub_release.artifacts.study import StudyRecord
from hub_release.public.names import PublicNames
from hub_release.public.records import public_results, public_study


@dataclass(frozen=True)
class PublicStudy:
    """A study's record and results in their public form, with the names that they use."""

    names: PublicNames
    record: StudyRecord
    results: list[Result]  # of the variants, and of the models that the study's file lists as baselines
    baselines: list[Result]  # of `majority` and `tfidf`, which every study scores

    @classmethod
    def of(cls, layout: Layout) -> Self:
        """Read a finished study, and build its public form."""
        study = layout.study()
        results = read_step_results(result_folders(layout, study))
        baselines = baselines_for(results, layout.root)
        names = PublicNames.of_study(layout, study, [*results, *baselines])
        public = public_results([*results, *baselines], names)
        return cls(names, public_study(study, names), public[: len(results)], public[len(results) :])


def result_folders(layout: Layout, study: StudyRecord) -> list[Path]:
    """List the folders with the results of a study's variants and baselines."""
    return [model_folder(layout.results, model) for model in (*study.variants, *study.baselines)]
