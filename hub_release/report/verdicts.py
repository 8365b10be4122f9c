"""Judges a model against its base and TF-IDF, and says so in one sentence."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hub_release.artifacts.heads import TrainedTask
from hub_release.artifacts.verdicts import Gap, Verdict
from hub_release.report import stats
from hub_release.report.compare import compare_in
from hub_release.report.conclusions import AVERAGE, Difference
from hub_release.report.render import GAP, Cell, ReportTable, interval_text
from hub_release.report.scores import Ranking

_FEWEST_EXAMPLES = 10  # for a bootstrap interval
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
    scores, difference = _score_gaps(ranking, base, model) if ranking else ([], None)
    clauses = [_about_loss(gaps[-1])] if gaps else []
    if difference:
        clauses.append(
            _about_scores(
                difference, scores[-1], bool(gaps), ranking is not None and ranking.protocol.deterministic
            )
        )
    is_better = (
        _is_clear(difference) and difference.delta > 0 if difference else bool(gaps) and _side(gaps[-1]) < 0
    )
    sentence = f"{model} {'; it '.join(clauses) or 'was not compared with the base'}"
    return Verdict(
        model=model,
        weights=weights,
        losses=gaps,
        scores=scores,
        is_better=is_better,
        sentence=sentence + ("." if difference else ", and was scored on no task."),
    )


def loss_gap(name: str, losses: Losses) -> Gap:
    """The interval is a paired bootstrap over the examples."""
    base, own, counts = losses
    draws = stats.generator_for("losses", name).integers(len(counts), size=(stats.DRAWS, len(counts)))
    gaps = (own - base)[draws].sum(axis=1) / counts[draws].sum(axis=1)
    interval = stats.interval(gaps) if len(counts) >= _FEWEST_EXAMPLES else None
    return Gap(on=name, own=own.sum() / counts.sum(), base=base.sum() / counts.sum(), interval=interval)


def _score_gaps(ranking: Ranking, base: str, model: str) -> tuple[list[Gap], Difference | None]:
    comparison, tfidf = compare_in(ranking, base, model), ranking.models.get("tfidf")
    plain = {**tfidf.tasks, AVERAGE: tfidf.average} if tfidf else {}
    rows = [*comparison.tasks, *filter(None, [comparison.average] * (len(comparison.tasks) > 1))]
    gaps = [
        Gap(
            on=row.task,
            own=row.b,
            base=row.a,
            interval=row.interval,
            tfidf=score.mean if (score := plain.get(row.task)) else None,
        )
        for row in rows
    ]
    return gaps, comparison.average


def _side(gap: Gap) -> int:
    """Which side of zero the whole interval lies on."""
    return (
        0
        if gap.interval is None or gap.interval[0] <= 0 <= gap.interval[1]
        else int(np.sign(gap.interval[0]))
    )


def _is_clear(difference: Difference) -> bool:
    return difference.clear and not difference.spans_zero


def _about_loss(gap: Gap) -> str:
    finding = {
        -1: "fits held-out text better",
        0: "is not shown to fit held-out text better",
        1: "fits held-out text worse",
    }
    too_few = f"; under {_FEWEST_EXAMPLES} held-out examples cannot show it" * (gap.interval is None)
    return f"{finding[_side(gap)]} than the base (loss {gap.own:.3f} against {gap.base:.3f}{too_few})"


def _about_scores(difference: Difference, gap: Gap, base_was_named: bool, deterministic: bool) -> str:
    finding = "is not shown to score better"
    if _is_clear(difference):
        finding = "scores better" if difference.delta > 0 else "scores worse"
    figures = f"{difference.delta:+.1f} points, 95% interval {interval_text(difference.interval, '+')}"
    one_seed = "; one seed cannot show it" * (difference.seeds == 1 and not deterministic)
    below = ", and is no better than TF-IDF" * (gap.tfidf is not None and gap.own <= gap.tfidf)
    return f"{finding}{' than the base' * (not base_was_named)} on the tasks ({figures}{one_seed}){below}"


def verdict_table(verdict: Verdict) -> ReportTable:
    rows = [_cells(f"held-out loss: {gap.on}", gap, 3) for gap in verdict.losses]
    rows += [_cells(f"score: {gap.on}", gap, 1) for gap in verdict.scores]
    return ReportTable(
        verdict.sentence, ["", "base", verdict.model, "gap", "95% interval", "TF-IDF"], {"": rows}
    )


def verdicts_table(verdicts: Sequence[Verdict], demo: bool) -> ReportTable:
    """A row for each model: its loss on all its corpora, and its average."""
    measures = [("loss", 3, "losses"), ("score", 1, "scores")]
    measures = [each for each in measures if any(getattr(verdict, each[2]) for verdict in verdicts)]
    rows = [
        _cells(f"{verdict.model}: {name}", gaps[-1], digits)
        for verdict in verdicts
        for name, digits, key in measures
        if (gaps := getattr(verdict, key))
    ]
    records: list[dict[str, object]] = [
        {"model": verdict.model, "measure": name, "on": gap.on, "own": gap.own, "base": gap.base}
        | dict(zip(("low", "high"), gap.interval or (None, None), strict=True))
        | {"tfidf": gap.tfidf, "origin": "demo" if demo else "measured"}
        for verdict in verdicts
        for name, _, key in measures
        for gap in getattr(verdict, key)
    ]
    caption = f"Each model beside the base. {'Demo figures' if demo else 'Measured'}; a lower loss is better."
    columns = ["", "base", "own", "gap", "95% interval", "TF-IDF"]
    return ReportTable(caption, columns, {"": rows}, records, [verdict.sentence for verdict in verdicts])


def _cells(name: str, gap: Gap, digits: int) -> list[Cell]:
    interval = " to ".join(f"{end:+.{digits}f}" for end in gap.interval) if gap.interval else GAP
    figures = [
        f"{gap.base:.{digits}f}",
        f"{gap.own:.{digits}f}",
        f"{gap.own - gap.base:+.{digits}f}",
        interval,
    ]
    return list(map(Cell, [name, *figures, GAP if gap.tfidf is None else f"{gap.tfidf:.1f}"]))


def against_tfidf(tasks: Sequence[TrainedTask]) -> str:
    """A sentence on a trained classifier. It beats TF-IDF where its whole interval lies above that score."""
    beaten = [task.task for task in tasks if task.low > task.baseline]
    others = [task.task for task in tasks if task.task not in beaten]
    clauses = [f"scores clearly above TF-IDF on {', '.join(beaten)}"] * bool(beaten)
    clauses += [f"is not shown to beat TF-IDF on {', '.join(others)}"] * bool(others)
    return f"It {', but '.join(clauses)}."
