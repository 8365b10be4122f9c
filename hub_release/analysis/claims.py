"""A study's claims: its pre-specified questions with their verdicts, and its exploratory comparisons."""

from collections.abc import Iterator, Sequence

from hub_release.analysis.gaps import Pair, describe_gap, without_verdict
from hub_release.analysis.render import EMPTY_CELL, Cell, ReportTable, gap_interval_text, verdict_text
from hub_release.analysis.scores import Ranking
from hub_release.analysis.variants import drop_one_merges, variants_of_kind, variants_trained_on
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.scores import Score
from hub_release.artifacts.study import Question, StudyRecord
from hub_release.artifacts.verdicts import AVERAGE, Claim, Claims
from hub_release.core.progress import format_count

_SUBJECT_HEADINGS = {
    "adaptation": "each model against the base",
    "joint": "each merge against joint training",
    "source": "each merge against its best single source",
    "decay": "LRD against CX",
    "drop": "a merge without one corpus against the whole merge",
    "replicate": "a model against itself under another pretraining seed",
}


def study_claims(study: StudyRecord, ranking: Ranking, layout: Layout | None) -> Claims | None:
    """Make every comparison that the study's design and scores allow, or return None if there is none."""
    scored = set(ranking.averages)
    subjects = {
        (a, b): subject for subject, a, b in _design_pairs(study, ranking, layout) if {a, b} <= scored
    }
    claims = []
    for question in study.questions_or_default:
        models = (question.against, question.model)
        if not scored.issuperset(models):
            continue
        if claim := _answer_question(question, subjects.get(models, "question"), ranking):
            claims.append(claim)
    answered = {(claim.a, claim.b) for claim in claims if claim.gap.task == AVERAGE}
    for (a, b), subject in subjects.items():
        if (a, b) not in answered:
            claims.append(_exploratory_claim(subject, a, b, Pair.of(ranking, a, b)))
    decay_pairs = [models for models, subject in subjects.items() if subject == "decay"]
    if len(decay_pairs) > 1:
        pair = _pair_of_means(ranking, decay_pairs)
        claims.append(_exploratory_claim("decay", "mean of CX", "mean of LRD", pair))
    if not claims:
        return None
    scale = f"{_describe_scale(study, ranking)} {_describe_pretraining_noise(claims)}"
    return Claims(basis=ranking.label, scale=scale, demo=ranking.demo, claims=claims)


def _design_pairs(
    study: StudyRecord, ranking: Ranking, layout: Layout | None
) -> Iterator[tuple[str, str, str]]:
    """Yield the subject, model A and model B of each comparison that the study's design suggests."""
    for base in variants_of_kind(study, "base"):
        yield from (("adaptation", base, name) for name in study.variants if name != base)
    for name, variant in study.variants.items():
        if variant.replicate_of:
            yield "replicate", variant.replicate_of, name
    for lrd_model in variants_of_kind(study, "lrd"):
        for cx_model in variants_trained_on(study, "cx", study.variants[lrd_model].corpora):
            yield "decay", cx_model, lrd_model
    families = drop_one_merges(study, ranking, layout)
    for full_merge, partial_merges in families.items():
        yield from (("drop", full_merge, name) for name in partial_merges)
    for name in variants_of_kind(study, "merge"):
        if not any(name in partial_merges for partial_merges in families.values()):
            yield from _merge_pairs(name, study, ranking)


def _merge_pairs(name: str, study: StudyRecord, ranking: Ranking) -> Iterator[tuple[str, str, str]]:
    """Pair a merge with joint training on its corpora, and with the best of its other sources."""
    merge = study.variants[name]
    phase = "cx" if set(merge.parents) <= set(variants_of_kind(study, "cx")) else "lrd"
    joint_models = variants_trained_on(study, phase, merge.corpora)
    yield from (("joint", joint_model, name) for joint_model in joint_models)
    sources = [model for model in ranking.averages if model in merge.parents and model not in joint_models]
    if sources:
        yield "source", sources[0], name


def _answer_question(question: Question, subject: str, ranking: Ranking) -> Claim | None:
    """Answer a question, or return None if its tasks were not scored."""
    pair = Pair.of(ranking, question.against, question.model)
    text_kinds = []
    if question.tasks == AVERAGE:
        gap = pair.on_average()
        scope = "On average"
        text_kinds = pair.by_text_kind()
    elif isinstance(question.tasks, str):
        gap = next((gap for gap in pair.by_text_kind() if gap.task == question.tasks), None)
        scope = f"On {question.tasks} text"
    else:
        gap = pair.on_tasks(format_count(len(question.tasks), "task"), question.tasks)
        scope = f"On the question's {format_count(len(question.tasks), 'task')}"
    if gap is None:
        return None
    return Claim(
        subject=subject,
        a=question.against,
        b=question.model,
        gap=gap,
        text_kinds=list(map(without_verdict, text_kinds)),
        question=question.ask,
        answer=describe_gap(question.against, question.model, gap, scope),
        reported=question.reported,
    )


def _exploratory_claim(subject: str, a: str, b: str, pair: Pair) -> Claim:
    """Record the gaps of a pair that no question asks about, with no verdict."""
    gap = pair.on_average()
    assert gap is not None  # both models have an average
    text_kinds = list(map(without_verdict, pair.by_text_kind()))
    return Claim(subject=subject, a=a, b=b, gap=without_verdict(gap), text_kinds=text_kinds)


def _pair_of_means(ranking: Ranking, pairs: Sequence[tuple[str, str]]) -> Pair:
    """Pair the mean of several models A with the mean of their models B."""

    def mean_scores(names: Sequence[str]) -> dict[str, Score]:
        models = [ranking.models[name] for name in names]
        return {task: Score.average([model.tasks[task] for model in models]) for task in ranking.averaged}

    a_models, b_models = zip(*pairs, strict=True)
    return Pair(mean_scores(a_models), mean_scores(b_models), ranking.averaged, ranking.text_kinds)


def _describe_scale(study: StudyRecord, ranking: Ranking) -> str:
    """Say how large the study is, which bounds what its answers mean."""
    models = [ranking.models[name] for name in study.variants if name in ranking.models]
    parameter_counts = [result.details.get("parameters") for model in models for result in model.results]
    parameters = min(filter(None, parameter_counts), default=None)
    row_count = sum(len(ranking.result_of(task).gold) for task in ranking.averaged)
    unit_count = max(len(average.estimate.units) for average in ranking.averages.values())
    seed_counts = sorted({len(score.runs) for model in models for score in model.tasks.values()})
    seeds = "1 seed" if seed_counts == [1] else f"{' or '.join(map(str, seed_counts))} seeds"

    size_clause = f" of {parameters / 1e6:.3g} million parameters" if parameters else ""
    base_clause = f", from {study.base}" if study.base else ""
    unit_clause = f", from {unit_count:,} independent texts or groups" if unit_count < row_count else ""
    seed_clause = "" if ranking.protocol.deterministic else f", under {seeds}"
    return (
        f"This study scores {format_count(len(models), 'model')}{size_clause}{base_clause}, on "
        f"{format_count(len(ranking.averaged), 'task')} with {row_count:,} test rows"
        f"{unit_clause}{seed_clause}."
    )


def _describe_pretraining_noise(claims: Sequence[Claim]) -> str:
    """Say that no interval covers pretraining, and how far a second seed moved the replicated models."""
    caution = "No interval covers the variance between pretraining runs"
    shifts = [f"{claim.a} by {claim.gap.delta:+z.1f}" for claim in claims if claim.subject == "replicate"]
    if not shifts:
        return f"{caution}."
    return f"{caution}: another pretraining seed moved the average of {', and of '.join(shifts)}."


def base_gaps(claims: Claims) -> list[Claim]:
    """Return each model's gap to the base in the average, the largest first.

    A gap on a kind of text has its verdict if a question asks about it.
    """
    adaptations = [claim for claim in claims.claims if claim.subject == "adaptation"]
    gaps = {(claim.b, claim.gap.task): claim.gap for claim in adaptations}
    averages = {}
    for claim in adaptations:
        if claim.gap.task == AVERAGE:
            text_kinds = [gaps.get((claim.b, gap.task), gap) for gap in claim.text_kinds]
            averages[claim.b] = claim.model_copy(update={"text_kinds": text_kinds})
    return sorted(averages.values(), key=lambda claim: -claim.gap.delta)


def questions_with_answers(claims: Claims) -> list[str]:
    """Return each question with its answer, and with what a paper reports on it."""
    lines = []
    for claim in claims.questions:
        reported = f" Reported: {claim.reported}" if claim.reported else ""
        lines.append(f"{claim.question} {claim.answer}{reported}")
    return lines


def claims_table(claims: Claims) -> ReportTable:
    """Tabulate the questions, and then the exploratory comparisons by subject."""
    exploratory = [claim for claim in claims.claims if not claim.question]
    sections = {"Pre-specified questions": claims.questions}
    for subject, heading in _SUBJECT_HEADINGS.items():
        sections[f"Exploratory: {heading}"] = [claim for claim in exploratory if claim.subject == subject]
    notes = []
    if len(claims.questions) > 1:
        notes.append(
            f"Each of the {len(claims.questions)} verdicts is at 95%, with no correction among them."
        )
    if exploratory:
        notes.append(
            "Exploratory comparisons have no verdict. Between equal models, one such interval in twenty "
            "excludes zero by chance."
        )
    return ReportTable(
        caption=f"The study's claims. {claims.basis}: B's F1 minus A's, in points.",
        columns=["B", "A", "on", "gap", "95% interval", "seeds", "B is"],
        sections={
            heading: list(map(_claim_cells, section)) for heading, section in sections.items() if section
        },
        records=[_claim_record(claim, claims.demo) for section in sections.values() for claim in section],
        notes=notes,
    )


def _claim_cells(claim: Claim) -> list[Cell]:
    gap = claim.gap
    return [
        Cell(claim.b),
        Cell(claim.a),
        Cell(gap.task),
        Cell(f"{gap.delta:+z.1f}", bold=gap.clear),
        Cell(gap_interval_text(gap.interval)),
        Cell(str(gap.seeds)),
        Cell(verdict_text(gap.verdict) or EMPTY_CELL),
    ]


def _claim_record(claim: Claim, demo: bool) -> dict[str, object]:
    low, high = claim.gap.interval or (None, None)
    return {
        "claim": claim.subject,
        "model_a": claim.a,
        "model_b": claim.b,
        "delta": claim.gap.delta,
        "level": claim.gap.level,
        "verdict": claim.gap.verdict,
        "low": low,
        "high": high,
        "seeds": claim.gap.seeds,
        "planned": claim.question is not None,
        "origin": "demo" if demo else "measured",
        "on": claim.gap.task,
        "question": claim.question,
    }
