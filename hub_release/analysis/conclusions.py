"""A difference between two models, and the plain sentences that such differences allow."""

from collections.abc import Sequence
from dataclasses import dataclass

from hub_release.artifacts.verdicts import Finding

AVERAGE = "average"
ONE_SEED = "the luck of the one seed is not measured"


@dataclass(frozen=True)
class Difference:
    """B minus A on one task, or on average, over the seeds that both have."""

    task: str
    a: float
    b: float
    delta: float
    interval: tuple[float, float] | None
    seeds: int
    p_t: float | None  # these three are over seeds alone, as papers give them, and decide nothing
    p_w: float | None
    p_holm: float | None
    clear: bool  # the interval leaves out zero
    verdict: Finding
    level: float  # the interval's


def conclusion(
    a: str, b: str, tasks: Sequence[Difference], average: Difference | None, one_seed: bool
) -> str:
    sentences = [f"On average, {_gap_clause(a, b, average.verdict, average.delta)}"] if average else []
    if len(tasks) > 1 or not average:
        words = {"better": "is better", "worse": "is worse", "untested": "cannot be tested"}
        found = [
            f"{word} on {', '.join(names)}"
            for verdict, word in words.items()
            if (names := [task.task for task in tasks if task.verdict == verdict])
        ]
        clause = f"{b} {' and '.join(found)}" if found else "none shows a clear difference"
        sentences.append(f"Task by task, {clause}")
    if one_seed:
        sentences.append(f"That is what the test rows show; {ONE_SEED}")
    return ". ".join(sentences) + "."


def _gap_clause(a: str, b: str, verdict: Finding, delta: float) -> str:
    if verdict == "untested":
        return f"{b} lies {delta:+.1f} points from {a}, with no test rows or spread over seeds to test it"
    if verdict == "unclear":
        return f"{b} cannot be told from {a}: a gap of {delta:+.1f} points may be noise"
    size = f"{abs(delta):.1f}" if round(delta, 1) else "under 0.1"
    return f"{b} is {size} points {verdict} than {a}"
