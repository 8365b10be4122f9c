"""The claims that a study can test, each as gaps between its models' averages."""

import csv
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hub_release.analysis.conclusions import ONE_SEED
from hub_release.analysis.figures import gaps_figure
from hub_release.analysis.items import LeftOut, ReportItem, dropped_corpora, of_kind, trained_on
from hub_release.analysis.render import Cell, ReportTable, interval_text
from hub_release.analysis.scores import Ranking
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.significance import Decision, Score, Spread, decide_together, shared_seeds
from hub_release.artifacts.study import StudyRecord
from hub_release.artifacts.verdicts import Gap, Verdict

_SUBJECTS = {
    "adaptation": "Each model against the base",
    "joint": "Each merge against joint training",
    "source": "Each merge against its best single source",
    "decay": "LRD against CX",
    "drop": "A merge without one corpus against the whole merge",
}
_ALL_CX, _ALL_LRD = "mean of CX", "mean of LRD"


class Question(NamedTuple):
    claim: str
    a: str
    b: str


class Answer(NamedTuple):
    question: Question
    planned: bool  # both models were named beforehand
    seeds: int
    decision: Decision


def claims(study: StudyRecord, ranking: Ranking, layout: Layout) -> ReportItem:
    """The table of all claims, and the figure of each model's gap to the base."""
    table, gaps = claims_and_gaps(study, ranking, layout)
    return ReportItem(table, gaps_figure(ranking.label, gaps) if gaps else {})


def claims_and_gaps(
    study: StudyRecord, ranking: Ranking, layout: Layout
) -> tuple[ReportTable, dict[str, Decision]]:
    if not (found := answers(study, ranking, layout)):
        raise LeftOut("it needs all scores of two of the study's models")
    notes = [_correction(found)]
    if not ranking.protocol.deterministic and any(answer.seeds == 1 for answer in found):
        notes.append(f"Where there is one seed, a verdict is what the test rows show; {ONE_SEED}.")
    shown = [answer for answer in found if answer.planned or not _has_better_source(answer, found)]
    by_claim = {claim: own for claim in _SUBJECTS if (own := [x for x in shown if x.question.claim == claim])}
    table = ReportTable(
        caption=f"The study's claims. {ranking.label}: B's average F1 minus A's, in points.",
        columns=["B", "A", "gap", "interval", "seeds", "named beforehand", "B is"],
        sections={_SUBJECTS[claim]: list(map(_cells, own)) for claim, own in by_claim.items()},
        records=[_record(answer, ranking.demo) for own in by_claim.values() for answer in own],
        notes=[*(_sentence(claim, own) for claim, own in by_claim.items()), *notes],
    )
    return table, {answer.question.b: answer.decision for answer in by_claim.get("adaptation", [])}


def corrected_gap(layout: Layout, verdict: Verdict) -> Gap | None:
    """A verdict's average with the interval that the report's claims give it, if they test that very gap."""
    if not (verdict.scores and (path := layout.report / "claims.csv").is_file()):
        return None
    gap = verdict.scores[-1]
    for row in csv.DictReader(path.read_text("utf-8-sig", "replace").splitlines()):
        is_own = (row.get("claim"), row.get("model_b")) == ("adaptation", verdict.model)
        if is_own and math.isclose(float(row["delta"]), gap.own - gap.base, abs_tol=1e-6):
            interval = (float(row["low"]), float(row["high"]))
            return gap.model_copy(update={"interval": interval, "verdict": row["verdict"]})
    return None


def _questions(study: StudyRecord, ranking: Ranking, layout: Layout) -> Iterator[Question]:
    for base in of_kind(study, "base"):
        yield from (Question("adaptation", base, name) for name in study.variants if name != base)
    for name in of_kind(study, "lrd"):
        for cx in trained_on(study, "cx", study.variants[name].corpora):
            yield Question("decay", cx, name)
    drops = dropped_corpora(study, ranking, layout)
    yield from (Question("drop", whole, part) for whole, parts in drops.items() for part in parts)
    for name in of_kind(study, "merge"):
        if all(name not in parts for parts in drops.values()):
            merge = study.variants[name]
            phase = "cx" if set(merge.parents) <= set(of_kind(study, "cx")) else "lrd"
            yield from (Question("joint", joint, name) for joint in trained_on(study, phase, merge.corpora))
            # The best source is picked by these very scores, so every source counts as a comparison.
            yield from (Question("source", source, name) for source in merge.parents)


def answers(study: StudyRecord, ranking: Ranking, layout: Layout) -> list[Answer]:
    """Each question's decision. For Holm's correction, planned ones are one family and the rest another."""
    scores = {name: model.average for name, model in ranking.models.items() if model.average}
    questions = [each for each in _questions(study, ranking, layout) if {each.a, each.b} <= scores.keys()]
    if len(decays := [each for each in questions if each.claim == "decay"]) > 1:
        scores[_ALL_CX] = Score.average([scores[each.a] for each in decays])
        scores[_ALL_LRD] = Score.average([scores[each.b] for each in decays])
        questions.append(Question("decay", _ALL_CX, _ALL_LRD))
    questions = [each for each in questions if shared_seeds([scores[each.a], scores[each.b]])]
    planned = {each: {each.a, each.b} <= set(study.planned) for each in questions}
    # Three seeds say little of their own spread, and after the correction no gap would be clear.
    models = {name for each in questions for name in (each.a, each.b)} - {_ALL_CX, _ALL_LRD}
    pooled = Spread.pooled([scores[name] for name in sorted(models)])
    of_means = pooled._replace(variance=pooled.variance / max(len(decays), 1))
    gaps = {x: scores[x.b].minus(scores[x.a], of_means if x.a == _ALL_CX else pooled) for x in questions}
    decisions: dict[Question, Decision] = {}
    for family in (True, False):
        decisions |= decide_together({each: gap for each, gap in gaps.items() if planned[each] == family})
    return [
        Answer(each, planned[each], len(shared_seeds([scores[each.a], scores[each.b]])), decisions[each])
        for each in questions
    ]


def _has_better_source(answer: Answer, found: Sequence[Answer]) -> bool:
    rivals = [x for x in found if x.question.claim == "source" and x.question.b == answer.question.b]
    return answer in rivals and answer is not min(rivals, key=lambda each: each.decision.delta)


def _sentence(claim: str, found: Sequence[Answer]) -> str:
    clauses = [
        f"{question.b} is {abs(decision.delta):.1f} points {decision.verdict} than {question.a}"
        for question, _, _, decision in found
        if decision.verdict != "unclear"
    ]
    if gaps := [answer.decision.delta for answer in found if answer.decision.verdict == "unclear"]:
        span = interval_text((min(gaps), max(gaps)), "+") if len(gaps) > 1 else f"{gaps[0]:+.1f}"
        clauses.append(f"{len(gaps)} of {len(found)} gaps ({span} points) may be noise")
    return f"{_SUBJECTS[claim]}: {'; '.join(clauses)}."


def _correction(found: Sequence[Answer]) -> str:
    families = [
        f"{len(own)} comparisons {name} ({100 * own[0].decision.level:.4g}%)"
        for planned, name in ((True, "named beforehand"), (False, "not named beforehand"))
        if (own := [answer for answer in found if answer.planned == planned])
    ]
    among = " and among ".join(families)
    return f"Intervals are widened by Holm's correction among {among}. Each source of a merge counts as one."


def _cells(answer: Answer) -> list[Cell]:
    question, planned, seeds, decision = answer
    gap = Cell(f"{decision.delta:+.1f}", bold=decision.verdict != "unclear")
    rest = [interval_text(decision.interval, "+"), str(seeds), "yes" if planned else "no", decision.verdict]
    return [Cell(question.b), Cell(question.a), gap, *map(Cell, rest)]


def _record(answer: Answer, demo: bool) -> dict[str, object]:
    (claim, a, b), planned, seeds, decision = answer
    fields = decision._asdict()
    low, high = fields.pop("interval")
    about = {"seeds": seeds, "planned": planned, "origin": "demo" if demo else "measured"}
    return {"claim": claim, "model_a": a, "model_b": b, **fields, "low": low, "high": high, **about}
