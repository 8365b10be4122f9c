"""What a classifier's user needs to know of each task: its labels, and how far to trust them."""

from dataclasses import dataclass

from hub_release.artifacts.classifiers import TaskLayout, TaskRecord
from hub_release.core.bundled import bundled_names
from hub_release.tasks.loading import load_task
from hub_release.tasks.task import OnlyIf, Task

_GRADES = {90: "Reliable", 75: "Fairly reliable", 60: "Rough", 0: "Unreliable"}  # from this F1 up
_HIGHEST_ROUGH_SCORE = 74


@dataclass(frozen=True)
class TaskInfo:
    """One task of a loaded classifier, as pages and reports show it."""

    name: str
    title: str
    description: str
    labels: list[str]
    only_if: OnlyIf | None
    is_bundled: bool  # and not a user's task of the same name
    language: str | None  # of the training texts
    grade: str  # how far to trust it, in a word or two
    record: TaskRecord | None  # its scores; None for a merged or third-party classifier


def describe_task(layout: TaskLayout, record: TaskRecord | None, is_toy: bool) -> TaskInfo:
    """Combine a task's layout and scores with what the package knows of it."""
    title = record.title if record else layout.task
    bundled_task = _find_bundled_task(layout, title)
    language = record.language if record else None
    if bundled_task and not language:  # early records name no language
        language = "en"
    return TaskInfo(
        name=layout.task,
        title=title,
        description=bundled_task.description if bundled_task else "",
        labels=layout.labels,
        only_if=layout.only_if,
        is_bundled=bundled_task is not None,
        language=language,
        grade="Toy" if is_toy else _grade_task(record),
        record=record,
    )


def grade_score(score: float) -> str:
    """Put an F1 score, in percent, into words."""
    return next(grade for lowest, grade in _GRADES.items() if score >= lowest)


def _grade_task(record: TaskRecord | None) -> str:
    if record is None:
        return "Untested"
    # A stored probe gives rare labels far too often, which its F1 hides.
    is_probe = record.protocol.deterministic
    loses_to_baseline = record.baseline is not None and record.score <= record.baseline
    if is_probe or loses_to_baseline:
        return grade_score(min(record.score, _HIGHEST_ROUGH_SCORE))
    return grade_score(record.score)


def _find_bundled_task(layout: TaskLayout, title: str) -> Task | None:
    if layout.task not in bundled_names("eval/tasks"):
        return None
    task = load_task(layout.task)
    return task if task.labels == layout.labels and title in (task.title, task.name) else None
