"""A difference between two models, and the plain sentences that such differences allow."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

AVERAGE = "average"


@dataclass(frozen=True)
class Difference:
    """B minus A on one task, or on average, over the seeds that both have."""

    task: str
    a: float
    b: float
    delta: float
    interval: tuple[float, float] | None
    seeds: int
    p_t: float | None
    p_w: float | None
    p_holm: float | None = None
    clear: bool = False  # significant at the 5% level; for a task, after Holm's correction

    @property
    def spans_zero(self) -> bool:
        return self.interval is None or self.interval[0] <= 0 <= self.interval[1]


def conclusion(
    a: str,
    b: str,
    tasks: Sequence[Difference],
    average: Difference | None,
    untested: Collection[str],
    has_rows: bool,
) -> str:
    """`untested` names the tasks, and the average, whose seeds give no spread to test against."""
    if all(task.task in untested for task in tasks):
        return "Nothing can be concluded without a spread over seeds. Score both models with three or more."
    sentences = []
    if average:
        sentences.append(_about_average(a, b, average, AVERAGE not in untested, has_rows))
    if len(tasks) > 1 or not average:
        sentences += _about_tasks(b, tasks, untested, has_rows)
    return " ".join(sentences)


def _about_average(a: str, b: str, average: Difference, tested: bool, has_rows: bool) -> str:
    if not tested:
        return (
            f"The average gap of {average.delta:+.1f} points cannot be tested: it has no spread over seeds."
        )
    if not average.clear:
        return f"On average, {b} cannot be told from {a}: a gap of {average.delta:+.1f} points may be noise."
    size = f"{abs(average.delta):.1f}" if round(average.delta, 1) else "under 0.1"
    finding = f"On average, {b} is {size} points {'better' if average.delta > 0 else 'worse'} than {a}"
    if has_rows and average.spans_zero:
        return f"{finding} on these test rows, but other rows might reverse that."
    return f"{finding}."


def _about_tasks(b: str, tasks: Sequence[Difference], untested: Collection[str], has_rows: bool) -> list[str]:
    clear = [task for task in tasks if task.clear]
    better = [task.task for task in clear if task.delta > 0]
    worse = [task.task for task in clear if task.delta < 0]
    found = [
        f"{word} on {', '.join(names)}" for word, names in (("better", better), ("worse", worse)) if names
    ]
    skipped = [task.task for task in tasks if task.task in untested]
    nothing = f"no {'tested ' * bool(skipped)}task shows a clear difference"
    sentences = [f"After Holm's correction, {f'{b} is ' + ' and '.join(found) if found else nothing}."]
    if has_rows and (unsure := [task.task for task in clear if task.spans_zero]):
        sentences.append(f"On {', '.join(unsure)}, other test rows might reverse that.")
    if skipped:
        sentences.append(f"Without a spread over seeds, {', '.join(skipped)} cannot be tested.")
    return sentences
