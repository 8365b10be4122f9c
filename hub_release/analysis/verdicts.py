"""Judges a model against its base and TF-IDF, and says so in one sentence."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hub_release.analysis.compare import compare_in
from hub_release.analysis.conclusions import AVERAGE, ONE_SEED
from hub_release.analysis.render import GAP, Cell, ReportTable, interval_text
from hub_release.analysis.scores import Ranking
from hub_release.artifacts.classifiers import TaskRecord
from hub_release.artifacts.significance import NO_SPREAD, Estimate, decide_alone, jackknife
from hub_release.artifacts.verdicts import Gap, Verdict

_FEWEST_EXAMPLES = 10  # for an interval
_ALL = "all"


class Losses(NamedTuple):
    """For each held-out example: the base's summed loss, the model's, and its number of masked tokens."""

    base: np.ndarray
    own: np.ndarray
    counts: np.ndarray


def judge(
    model: str, weights: str, base: str, losses: Mapping[str, Losses], ranking: Ranking | None
) -> Verdict:
    """`ranking` holds the scores of both, and perhaps those of TF-IDF."""
    pooled = (
        {_ALL: Losses(*map(np.concatenate, zip(*losses.values(), strict=True)))} if len(losses) > 1 else {}
    )
    gaps = [loss_gap(name, own) for name, own in {**losses, **pooled}.items()]
    clauses = [_about_loss(gaps[-1])] if gaps else []
    scores, one_seed = _score_gaps(ranking, base, model) if ranking else ([], False)
    if scores:
        clauses.append(_about_scores(scores[-1], "" if gaps else " than the base", one_seed))
    sentence = f"{model} {'; it '.join(clauses) or 'was not compared with the base'}"
    return Verdict(
        model=model,
        weights=weights,
        losses=gaps,
        scores=scores,
        is_better=any(gap.verdict == "better" for gap in (scores or gaps)[-1:]),
        sentence=sentence + ("." if scores else ", and was scored on no task."),
    )


def loss_gap(name: str, losses: Losses) -> Gap:
    """The interval is paired by example. The verdict is "better" where the loss is lower."""
    base, own, counts = losses
    gap = Gap(on=name, own=own.sum() / counts.sum(), base=base.sum() / counts.sum(), interval=None)
    if len(counts) < _FEWEST_EXAMPLES:
        return gap.model_copy(update={"verdict": "untested"})
    saved = base.astype(float) - own
    influence = jackknife((saved.sum() - saved) / (counts.sum() - counts))
    decision = decide_alone(Estimate.of(gap.base - gap.own, NO_SPREAD, influence[None]))
    interval = decision.interval and (-decision.interval[1], -decision.interval[0])
    return gap.model_copy(update={"interval": interval, "verdict": decision.verdict})


def _score_gaps(ranking: Ranking, base: str, model: str) -> tuple[list[Gap], bool]:
    """The gaps by task and then on average (none without an average), and whether they rest on one seed."""
    comparison, tfidf = compare_in(ranking, base, model), ranking.models.get("tfidf")
    plain = {**tfidf.tasks, AVERAGE: tfidf.average} if tfidf else {}
    rows = [*comparison.tasks, comparison.average] if comparison.average else []
    gaps = [
        Gap(
            on=row.task,
            own=row.b,
            base=row.a,
            interval=row.interval,
            tfidf=score.mean if (score := plain.get(row.task)) else None,
            verdict=row.verdict,
        )
        for row in (rows if len(rows) > 2 else rows[:1])
    ]
    return gaps, comparison.one_seed


def _about_loss(gap: Gap) -> str:
    finding = (
        f"fits held-out text {gap.verdict}" if gap.is_clear else "is not shown to fit held-out text better"
    )
    too_few = "" if gap.interval else f"; under {_FEWEST_EXAMPLES} held-out examples cannot show it"
    return f"{finding} than the base (loss {gap.own:.3f} against {gap.base:.3f}{too_few})"


def _about_scores(gap: Gap, than: str, one_seed: bool) -> str:
    finding = f"scores {gap.verdict}" if gap.is_clear else "is not shown to score better"
    figures = f"{gap.own - gap.base:+.1f} points, 95% interval {interval_text(gap.interval, '+')}"
    luck = f"; {ONE_SEED}" if one_seed else ""
    below = ", and is no better than TF-IDF" if gap.tfidf is not None and gap.own <= gap.tfidf else ""
    return f"{finding}{than} on the tasks ({figures}{luck}){below}"


def verdict_table(verdict: Verdict) -> ReportTable:
    rows = [_cells(f"held-out loss: {gap.on}", gap, 3) for gap in verdict.losses]
    rows += [_cells(f"score: {gap.on}", gap, 1) for gap in verdict.scores]
    return ReportTable(
        verdict.sentence, ["", "base", verdict.model, "gap", "95% interval", "TF-IDF"], {"": rows}
    )


def losses_table(verdicts: Sequence[Verdict], demo: bool) -> ReportTable:
    """Each model's held-out loss on all its corpora. Their scores are among the claims."""
    rows = [_cells(verdict.model, verdict.losses[-1], 3)[:-1] for verdict in verdicts if verdict.losses]
    records: list[dict[str, object]] = [
        {"model": verdict.model, "measure": "loss", "on": gap.on, "own": gap.own, "base": gap.base}
        | dict(zip(("low", "high"), gap.interval or (None, None), strict=True))
        | {"tfidf": gap.tfidf, "origin": "demo" if demo else "measured"}
        for verdict in verdicts
        for gap in verdict.losses
    ]
    caption = f"Loss on held-out text. {'Demo figures' if demo else 'Measured'}; lower is better."
    unscored = [verdict.sentence for verdict in verdicts if not verdict.scores]
    return ReportTable(
        caption, ["model", "base", "own", "gap", "95% interval"], {"": rows}, records, unscored
    )


def _cells(name: str, gap: Gap, digits: int) -> list[Cell]:
    interval = " to ".join(f"{end:+.{digits}f}" for end in gap.interval) if gap.interval else GAP
    figures = [f"{gap.base:.{digits}f}", f"{gap.own:.{digits}f}", f"{gap.own - gap.base:+.{digits}f}"]
    return list(map(Cell, [name, *figures, interval, GAP if gap.tfidf is None else f"{gap.tfidf:.1f}"]))


def against_tfidf(tasks: Sequence[TaskRecord]) -> str:
    """A sentence on a trained classifier. A record without the rule's decision shows no win."""
    findings = {True: "scores clearly above TF-IDF", False: "is not shown to beat TF-IDF"}
    clauses = [
        f"{finding} on {', '.join(names)}"
        for beats, finding in findings.items()
        if (names := [task.task for task in tasks if bool(task.beats_baseline) == beats])
    ]
    return f"It {', but '.join(clauses)}."
