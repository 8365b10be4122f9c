"""How a checkpoint was made and scored, as its run's manifests and results tell it."""

from dataclasses import dataclass
from typing import Any, Self

from hub_release.artifacts.layout import Layout
from hub_release.artifacts.results import Result, evaluated, model_folder
from hub_release.artifacts.study import StudyRecord, Variant
from hub_release.core.manifest import Manifest


@dataclass(frozen=True)
class Stage:
    """One checkpoint of a lineage."""

    name: str
    variant: Variant
    manifest: Manifest

    @property
    def facts(self) -> dict[str, Any]:
        return self.manifest.facts


@dataclass(frozen=True)
class History:
    stages: list[Stage]  # each after its parents, and the checkpoint itself last
    max_length: int | None  # of the examples that it was trained on
    results: list[Result]

    @classmethod
    def of(cls, layout: Layout, study: StudyRecord, variant: str) -> Self:
        stages = [
            Stage(name, study.variants[name], Manifest.of(layout.checkpoint(name)))
            for name in _lineage(study, variant)
        ]
        tokenized = [layout.tokens(corpus) for corpus in study.variants[variant].corpora]
        lengths = [Manifest.of(folder).settings["max_length"] for folder in tokenized if folder.is_dir()]
        scored = evaluated([model_folder(layout.results, variant)])
        own = [result for result in scored if result.weights == stages[-1].facts["weights"]]
        return cls(stages, max(lengths, default=None), own)

    @property
    def own(self) -> Stage:
        return self.stages[-1]

    @property
    def training(self) -> list[Stage]:
        return [stage for stage in self.stages if stage.variant.kind in ("cx", "lrd")]

    @property
    def corpora(self) -> dict[str, dict[str, int]]:
        """The examples and tokens of each corpus that went into it."""
        return {name: counts for stage in self.training for name, counts in stage.facts["corpora"].items()}

    @property
    def device_seconds(self) -> float:
        return sum(stage.facts["train_seconds"] * stage.facts["processes"] for stage in self.training)


def _lineage(study: StudyRecord, variant: str) -> list[str]:
    before = [name for parent in study.variants[variant].parents for name in _lineage(study, parent)]
    return list(dict.fromkeys([*before, variant]))
