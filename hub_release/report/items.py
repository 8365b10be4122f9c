"""The paper's tables and figures, for any study. Each finds its models by how they were made."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from hub_release.artifacts.layout import Layout
from hub_release.artifacts.study import StudyRecord
from hub_release.core.errors import InputError
from hub_release.report.compare import compare_in
from hub_release.report.figures import cosine_figure, drop_one_figure
from hub_release.report.render import Cell, ReportTable
from hub_release.report.scores import Ranking
from hub_release.report.tables import comparison_table, score_table
from hub_release.report.task_vectors import inner_products

_NEEDS_EXTRAS = "A study makes them when it is run with --extras"


class LeftOut(Exception):
    """An item lacks its inputs. The message completes "Left out: ..."."""


@dataclass(frozen=True)
class ReportItem:
    table: ReportTable
    pictures: dict[str, bytes] = field(default_factory=dict)  # by file suffix


def joint_training(study: StudyRecord, ranking: Ranking) -> ReportItem:
    sections = {
        "Base": _of_kind(study, "base"),
        "Other models": [name for name in ranking.models if name not in study.variants],
        "Continued pretraining, then decay (LRD)": _of_kind(study, "lrd"),
        "Continued pretraining alone (CX)": _of_kind(study, "cx"),
    }
    if not any(name in ranking.models for name in _of_kind(study, "lrd") + _of_kind(study, "cx")):
        raise LeftOut("no pretrained variant of a study has scores")
    return ReportItem(score_table(ranking, "Joint training on each mixture of corpora", sections))


def added_corpus(study: StudyRecord, ranking: Ranking) -> ReportItem:
    """The effect of adding the synthetic corpus, or else the second one, to the first."""
    if len(study.corpora) < 2:
        raise LeftOut("it needs a study with two corpora")
    synthetic = [name for name, corpus in study.corpora.items() if corpus.kind == "synthetic"]
    added = synthetic[0] if synthetic else list(study.corpora)[1]
    start = next(name for name in study.corpora if name != added)
    comparisons = []
    for phase in ("cx", "lrd"):
        for a in _trained_on(study, phase, [start]):
            for b in _trained_on(study, phase, [start, added]):
                try:
                    comparisons.append(compare_in(ranking, a, b))
                except InputError:
                    continue
    if not comparisons:
        raise LeftOut("it needs paired scores of a model trained on one corpus and of one trained on two")
    subject = f"The effect of adding corpus {added} to corpus {start}"
    return ReportItem(comparison_table(subject, comparisons, ranking.notes))


def merging(study: StudyRecord, ranking: Ranking) -> ReportItem:
    merges = [name for name in _of_kind(study, "merge") if not study.variants[name].extra]
    if not any(name in ranking.models for name in merges):
        raise LeftOut("no merged variant of a study has scores")
    sections = {"Joint training on all corpora": _trained_on(study, "lrd", study.corpora), "Merges": merges}
    return ReportItem(score_table(ranking, "Joint training and merging of the same corpora", sections))


def merging_by_phase(study: StudyRecord, ranking: Ranking) -> ReportItem:
    undecayed = set(_of_kind(study, "cx"))
    before = [name for name in _of_kind(study, "merge") if undecayed & set(study.variants[name].parents)]
    if not any(name in ranking.models for name in before):
        raise LeftOut(f"it needs scores of merges of CX checkpoints. {_NEEDS_EXTRAS}")
    after = [twin for name in before if (twin := name.removesuffix("-cx")) != name and twin in study.variants]
    sections = {"Merges after the decay (LRD)": after, "Merges before the decay (CX)": before}
    return ReportItem(score_table(ranking, "Merging after and before the decay", sections))


def drop_one(study: StudyRecord, ranking: Ranking) -> ReportItem:
    complete = [
        name for name in _of_kind(study, "merge") if (model := ranking.models.get(name)) and model.average
    ]
    families = {full: [name for name in complete if name.startswith(f"{full}-drop-")] for full in complete}
    full = next((name for name, dropped in families.items() if dropped), None)
    if full is None:
        raise LeftOut(f"it needs all scores of a merge and of merges that drop one corpus. {_NEEDS_EXTRAS}")
    names = [full, *families[full]]
    scores = {name: [ranking.models[name].tasks[task] for task in ranking.averaged] for name in names}
    subject = f"Leaving one corpus out of {full}"
    pictures = drop_one_figure(f"{subject}\n{ranking.label}", ranking.averaged, full, scores)
    return ReportItem(score_table(ranking, subject, {"": names}), pictures)


def task_vectors(study: StudyRecord, layout: Layout) -> ReportItem:
    names = [name for corpus in study.corpora for name in _trained_on(study, "lrd", [corpus])]
    bases = _of_kind(study, "base")
    if len(names) < 2 or not bases:
        raise LeftOut("it needs the weights of a base, and of two models trained on one corpus each")
    try:
        products = inner_products(layout.checkpoint(bases[0]), [layout.checkpoint(name) for name in names])
    except InputError as error:
        raise LeftOut(str(error)) from error
    norms = np.sqrt(products.diagonal())
    if not (np.isfinite(norms).all() and norms.all()):
        raise LeftOut("a model equals its base, or has weights that are not finite")
    cosines = products / np.outer(norms, norms)

    subject = "Cosine similarity of task vectors"
    origin = "Demo figures" if study.demo else "Measured"
    rows = list(zip(names, cosines.tolist(), norms.tolist(), strict=True))
    table = ReportTable(
        caption=f"{subject}, each a model's weights minus the base's, and their norms. {origin}.",
        columns=["model", *names, "norm"],
        sections={
            "": [
                [Cell(name), *(Cell(f"{value:.2f}") for value in row), Cell(f"{norm:.3g}")]
                for name, row, norm in rows
            ]
        },
        records=[
            {
                "model": name,
                **dict(zip(names, row, strict=True)),
                "norm": norm,
                "origin": "demo" if study.demo else "measured",
            }
            for name, row, norm in rows
        ],
    )
    return ReportItem(table, cosine_figure(f"{subject}\n{origin}", names, cosines))


def _of_kind(study: StudyRecord, kind: str) -> list[str]:
    return [name for name, variant in study.variants.items() if variant.kind == kind]


def _trained_on(study: StudyRecord, phase: str, corpora: Collection[str]) -> list[str]:
    return [name for name in _of_kind(study, phase) if set(study.variants[name].corpora) == set(corpora)]
