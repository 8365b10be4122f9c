"""Finds a study's models by how they were made: their kind, their corpora and their recipe."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from hub_release.analysis.scores import Ranking
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.study import StudyRecord
from hub_release.core.records import MANIFEST, Manifest


def variants_of_kind(study: StudyRecord, kind: str) -> list[str]:
    """List the variants of one kind, without their replicates."""
    return [
        name for name, variant in study.variants.items() if variant.kind == kind and not variant.replicate_of
    ]


def variants_trained_on(study: StudyRecord, kind: str, corpora: Collection[str]) -> list[str]:
    """List the variants that were pretrained on exactly these corpora. `kind` is a phase, `cx` or `lrd`."""
    candidates = variants_of_kind(study, kind)
    return [name for name in candidates if set(study.variants[name].corpora) == set(corpora)]


def drop_one_merges(study: StudyRecord, ranking: Ranking, layout: Layout | None) -> dict[str, list[str]]:
    """Map a scored merge to the scored merges that have the same recipe, and lack one of its sources."""
    merges = [name for name in variants_of_kind(study, "merge") if name in ranking.averages]
    sources = {name: set(study.variants[name].parents) for name in merges}
    families = defaultdict(list)
    for name in merges:
        larger_merges = [
            other
            for other in merges
            if sources[name] < sources[other] and len(sources[other]) == len(sources[name]) + 1
        ]
        full_merges = merges_with_same_recipe(name, larger_merges, layout)
        if not _have_manifests(merges, layout):  # then nothing shows that another recipe was used
            full_merges = full_merges or larger_merges
        if full_merges:
            families[full_merges[0]].append(name)
    return families


def merges_with_same_recipe(name: str, candidates: Sequence[str], layout: Layout | None) -> list[str]:
    """Return the candidates that differ from the merge `name` only in their sources."""
    if layout and _have_manifests([name, *candidates], layout):
        return [other for other in candidates if _recipe(other, layout) == _recipe(name, layout)]
    # Without manifests, the names decide: `soup-drop-a` has the recipe of `soup`. The longest match is first.
    return sorted((other for other in candidates if name.startswith(f"{other}-")), key=len, reverse=True)


def _have_manifests(merges: Sequence[str], layout: Layout | None) -> bool:
    return layout is not None and all((layout.checkpoint(merge) / MANIFEST).is_file() for merge in merges)


def _recipe(merge: str, layout: Layout) -> list[object]:
    """Return a merge's method, its parameters and how it weights its sources."""
    settings = Manifest.of(layout.checkpoint(merge)).settings
    source_weights = (settings["sources"] or {}).get("weights")
    return [settings["merge_method"], settings["parameters"], source_weights]
