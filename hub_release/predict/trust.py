"""How far to trust each task's labels, in plain words."""

from collections.abc import Iterator, Mapping

from hub_release.classify.loading import Head
from hub_release.core.bundled import bundled_names
from hub_release.tasks.task import Task, load_task

TOY = (
    "WARNING: this is a demo model, a toy. Its labels and the findings from them mean nothing, whatever its "
    "scores say. Make a real one with `hub-release train`."
)
_GRADES = {90: "Reliable", 75: "Fairly reliable", 60: "Rough", 0: "Unreliable"}  # from this F1 up


def title(head: Head) -> str:
    return head.record.title if head.record else head.name


def grade(head: Head, is_toy: bool) -> str:
    record = head.record
    if is_toy or record is None:
        return "Toy" if is_toy else "Untested"
    score = record.score
    if record.protocol.deterministic or score <= (record.baseline or -1):
        score = min(score, 74)
    return next(word for lowest, word in _GRADES.items() if score >= lowest)


def sentences(head: Head, titles: Mapping[str, str]) -> Iterator[str]:
    record = head.record
    if record is None:
        yield "This is the model's own classifier. No test score is known, so its shares are not corrected."
        return
    if (task := bundled_task(head)) and task.description:
        yield task.description
    if head.only_if:
        yield f"It is asked only where {titles[head.only_if.task]} is “{head.only_if.label}”."
    texts = f"{record.data.rows['test']:,} {'demo ' if record.demo else ''}texts that it had not seen"
    yield f"On {texts}, it scores {record.score:.0f} out of 100 (F1)."
    if record.low is not None:
        yield (
            f"Other such texts might give {record.low:.0f} to {record.high:.0f}, and a simple classifier "
            f"of word counts scores {record.baseline:.0f}."
        )
        yield from record.warnings
    if record.protocol.deterministic:
        yield "It is a linear probe that weighs labels equally, so it may give a rare one far too often."


def by_label(head: Head) -> Iterator[str]:
    """Precision and recall, where the record has them."""
    for each in head.record.classes if head.record else ():
        if each.rows:
            yield (
                f"When it says “{each.label}” it is right {each.precision:.0f}% of the time, and it finds "
                f"{each.recall:.0f}% of such texts."
            )


def language(head: Head) -> str | None:
    """The language of its training texts. An older record lacks it, but bundled tasks are in English."""
    return (head.record and head.record.language) or ("en" if bundled_task(head) else None)


def bundled_task(head: Head) -> Task | None:
    """The bundled task that the head was trained for, and not a user's own of the same name."""
    if head.name not in bundled_names("eval/tasks"):
        return None
    task = load_task(head.name)
    return task if task.labels == head.labels and title(head) in (task.title, task.name) else None
