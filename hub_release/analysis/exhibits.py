"""The report's tables and figures. They follow the paper's, and find any study's models by their making."""

from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product

from hub_release.analysis.claims import base_gaps, claims_table
from hub_release.analysis.compare import compare_in
from hub_release.analysis.figures import drop_one_figure, gaps_figure
from hub_release.analysis.gaps import Pair
from hub_release.analysis.render import ReportTable
from hub_release.analysis.scores import Ranking
from hub_release.analysis.tables import comparison_table, score_table
from hub_release.analysis.variants import (
    drop_one_merges,
    merges_with_same_recipe,
    variants_of_kind,
    variants_trained_on,
)
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.study import StudyRecord
from hub_release.artifacts.verdicts import CLAIMS, Claims
from hub_release.core.errors import InputError
from hub_release.core.records import Stored

_NEEDS_EXTRAS = "A study makes them when it is run with --extras"


class LeftOut(Exception):
    """An exhibit lacks its inputs. The message completes "Left out: ..."."""


@dataclass(frozen=True)
class Exhibit:
    """One table of a report, with its figure and the records that programs read."""

    table: ReportTable
    pictures: dict[str, bytes] = field(default_factory=dict)  # by file suffix
    stored: dict[str, Stored] = field(default_factory=dict)  # by file name


def claims_exhibit(claims: Claims | None) -> Exhibit:
    """Make the table of all claims, and the figure of each model's gap to the base."""
    if claims is None:
        raise LeftOut("it needs all scores of two of the study's models")
    gaps = base_gaps(claims)
    pictures = gaps_figure(claims.basis, gaps) if gaps else {}
    return Exhibit(claims_table(claims), pictures, stored={CLAIMS: claims})


def joint_training(study: StudyRecord, ranking: Ranking) -> Exhibit:
    """Tabulate the models that were pretrained on each mixture of corpora, beside the base."""
    lrd_models = variants_of_kind(study, "lrd")
    cx_models = variants_of_kind(study, "cx")
    if ranking.models.keys().isdisjoint(lrd_models + cx_models):
        raise LeftOut("no pretrained variant of a study has scores")
    sections = {
        "Base": variants_of_kind(study, "base"),
        "Other models": [name for name in ranking.models if name not in study.variants],
        "Continued pretraining, then decay (LRD)": lrd_models,
        "Continued pretraining alone (CX)": cx_models,
    }
    return Exhibit(score_table(ranking, "Joint training on each mixture of corpora", sections))


def added_corpus(study: StudyRecord, ranking: Ranking) -> Exhibit:
    """Tabulate the effect of adding the synthetic corpus, or else the second one, to the first."""
    if len(study.corpora) < 2:
        raise LeftOut("it needs a study with two corpora")
    synthetic = [name for name, corpus in study.corpora.items() if corpus.kind == "synthetic"]
    added = synthetic[0] if synthetic else list(study.corpora)[1]
    first = next(name for name in study.corpora if name != added)
    comparisons = []
    for phase in ("cx", "lrd"):
        on_first = variants_trained_on(study, phase, [first])
        on_both = variants_trained_on(study, phase, [first, added])
        for a, b in product(on_first, on_both):
            with suppress(InputError):  # the two have no scores on a common task
                comparisons.append(compare_in(ranking, a, b, seed_tests=True))
    if not comparisons:
        raise LeftOut("it needs paired scores of a model trained on one corpus and of one trained on two")
    subject = f"The effect of adding corpus {added} to corpus {first}"
    return Exhibit(comparison_table(subject, comparisons, ranking.notes, exploratory=True))


def merges(study: StudyRecord, ranking: Ranking) -> Exhibit:
    """Tabulate the merges beside joint training on the same corpora."""
    main_merges = [name for name in variants_of_kind(study, "merge") if not study.variants[name].extra]
    if ranking.models.keys().isdisjoint(main_merges):
        raise LeftOut("no merged variant of a study has scores")
    sections = {
        "Joint training on all corpora": variants_trained_on(study, "lrd", study.corpora),
        "Merges": main_merges,
    }
    return Exhibit(score_table(ranking, "Joint training and merging of the same corpora", sections))


def merges_by_phase(study: StudyRecord, ranking: Ranking, layout: Layout) -> Exhibit:
    """Tabulate the merges of CX checkpoints beside the same merges of LRD checkpoints."""
    cx_models = set(variants_of_kind(study, "cx"))
    all_merges = variants_of_kind(study, "merge")
    cx_merges = [name for name in all_merges if cx_models.intersection(study.variants[name].parents)]
    if ranking.models.keys().isdisjoint(cx_merges):
        raise LeftOut(f"it needs scores of merges of CX checkpoints. {_NEEDS_EXTRAS}")
    lrd_merges = [name for name in all_merges if name not in cx_merges]
    counterparts = [
        lrd_merge
        for cx_merge in cx_merges
        for lrd_merge in merges_with_same_recipe(cx_merge, lrd_merges, layout)
        if study.variants[lrd_merge].corpora == study.variants[cx_merge].corpora
    ]
    sections = {"Merges after the decay (LRD)": counterparts, "Merges before the decay (CX)": cx_merges}
    return Exhibit(score_table(ranking, "Merging after and before the decay", sections))


def dropped_corpus(study: StudyRecord, ranking: Ranking, layout: Layout) -> Exhibit:
    """Tabulate and draw a merge beside the merges that each leave out one of its corpora."""
    families = drop_one_merges(study, ranking, layout)
    if not families:
        raise LeftOut(f"it needs all scores of a merge and of merges that drop one corpus. {_NEEDS_EXTRAS}")
    full_merge, partial_merges = next(iter(families.items()))
    gaps = {
        name: [gap for gap in Pair.of(ranking, full_merge, name).by_task() if gap.task in ranking.averaged]
        for name in partial_merges
    }
    subject = f"Leaving one corpus out of {full_merge}"
    pictures = drop_one_figure(f"{subject}\n{ranking.label}", full_merge, gaps)
    return Exhibit(score_table(ranking, subject, {"": [full_merge, *partial_merges]}), pictures)
