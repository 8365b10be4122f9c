"""Finds a study's models by how they were made: their kind, their corpora and their recipe."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from hub_release.analysis.scores import Ranking
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.study import StudyRecord
from hub_release.core.records import MANIFEST, Manifest


def of_kind(study: StudyRecord, kind: str) -> list[str]:
    """List the variants of one kind, without their replicates."""
    variants = study.variants.items()
    return [name for name, variant in variants if variant.kind == kind and not variant.replicate_of]


def trained_on(study: StudyRecord, phase: str, corpora: Collection[str]) -> list[str]:
    return [name for name in of_kind(study, phase) if set(study.variants[name].corpora) == set(corpora)]


def dropped_corpora(study: StudyRecord, ranking: Ranking, layout: Layout | None) -> dict[str, list[str]]:
    """For each scored merge, list the scored merges that lack one of its sources."""
    averaged = {name for name, model in ranking.models.items() if model.average}
    sources = {
        name: set(study.variants[name].parents) for name in of_kind(study, "merge") if name in averaged
    }
    families = defaultdict(list)
    for name, parents in sources.items():
        larger = [other for other, more in sources.items() if parents < more and len(more - parents) == 1]
        if larger:
            whole = (same_recipe(name, larger, layout) or larger)[0]
            families[whole].append(name)
    return families


def same_recipe(name: str, others: Sequence[str], layout: Layout | None) -> list[str]:
    """Find the merges that differ from `name` only in their sources. Without manifests, names must tell."""
    if layout and all((layout.checkpoint(merge) / MANIFEST).is_file() for merge in (name, *others)):
        return [other for other in others if _method(other, layout) == _method(name, layout)]
    return sorted((other for other in others if name.startswith(f"{other}-")), key=len, reverse=True)


def _method(merge: str, layout: Layout) -> list[object]:
    recipe = Manifest.of(layout.checkpoint(merge)).settings
    return [recipe["merge_method"], recipe["parameters"], (recipe["sources"] or {}).get("weights")]
