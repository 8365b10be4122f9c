"""Loads the findings file, which declares the shares, questions and targets to report, and counts shares."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic import Field

from hub_release.classify.loading import Answers
from hub_release.classify.task_info import TaskInfo
from hub_release.core.bundled import find_file
from hub_release.core.errors import InputError, suggest
from hub_release.core.settings import Settings, parse
from hub_release.core.yaml_files import read_lineage, read_yaml
from hub_release.predict.documents import Paragraph
from hub_release.predict.record import ShareCount
from hub_release.predict.targets import TargetPatterns

_BUNDLED_FOLDER = "eval/findings"


class Share(Settings):
    """A ratio to report: of the paragraphs with the labels of `among`, those with the labels of `count`."""

    name: str = Field(pattern=r"^[^\W\d]\w*$")  # names the share in the CSV files
    title: str  # shown in the report
    explanation: str = ""  # shown in the report
    count: dict[str, str] = Field(min_length=1)  # by task, the labels that a counted paragraph has
    among: dict[str, str] = {}  # by task, the labels of the paragraphs in the denominator
    index: bool = False  # shows the share from 0 to 1, not in percent

    @property
    def labels(self) -> list[tuple[str, str]]:
        """Each task and label that a paragraph in the numerator has."""
        return [*self.among.items(), *self.count.items()]

    def is_in_numerator(self, task_answers: Answers) -> bool:
        """Return whether a paragraph with these labels is counted."""
        return _has_labels(task_answers, self.labels)

    def is_in_denominator(self, task_answers: Answers) -> bool:
        """Return whether a paragraph has the labels of `among`, and was given the first task of `count`."""
        first_task = next(iter(self.count))
        return first_task in task_answers and _has_labels(task_answers, self.among.items())


class FindingsFile(Settings):
    """What `predict` reports besides each paragraph's labels."""

    shares: list[Share] = []  # the shares of paragraphs to report
    language: str | None = None  # the language of the questions and the targets' patterns
    questions: dict[str, str] = {}  # the usual questions, by title
    targets: TargetPatterns | None = None  # lists of regular expressions


def load_findings(name: str | Path) -> FindingsFile:
    """Load a findings file. One that `extends` another replaces only those target patterns that it gives."""
    path = find_file("findings file", name, _BUNDLED_FOLDER)
    content: dict[str, object] = {}
    for overrides in read_lineage(path, "findings file", _BUNDLED_FOLDER, lambda file: read_yaml(file, True)):
        inherited_targets = content.get("targets")
        content |= overrides
        if isinstance(inherited_targets, dict) and isinstance(content["targets"], dict):
            content["targets"] = inherited_targets | content["targets"]
    settings = parse(FindingsFile, content, path)
    if len({share.name for share in settings.shares}) < len(settings.shares):
        raise InputError(f"{path} has two shares of one name. Rename one.")
    return settings


def why_not_countable(share: Share, tasks: Sequence[TaskInfo]) -> str | None:
    """Say which task or label a classifier lacks for the share, if any."""
    labels_by_task = {task.name: task.labels for task in tasks}
    for task, label in share.labels:
        if task not in labels_by_task:
            return f"it needs the task '{task}'. {suggest(task, labels_by_task)}"
        if label not in labels_by_task[task]:
            return f"{task} has no label '{label}'. {suggest(label, labels_by_task[task])}"
    return None


def label_share_name(task: str, label: str) -> str:
    """Return the name of the share that counts one label. No declared share has a colon in its name."""
    return f"{task}:{label}"


class ShareCounter:
    """Counts the declared shares, and the share of each label of each task."""

    def __init__(self, declared_shares: Sequence[Share], tasks: Sequence[TaskInfo]) -> None:
        self.declared_shares = declared_shares
        self.tasks = tasks
        label_shares = [
            Share.model_construct(  # without validation, which would refuse the name
                name=label_share_name(task.name, label),
                title=f"{task.name}: {label}",
                count={task.name: label},
            )
            for task in tasks
            for label in task.labels
        ]
        self.all_shares = [*declared_shares, *label_shares]
        # By task and label. A label without test rows has no recall, and is left out.
        self.test_scores = {
            (task.name, score.label): score
            for task in tasks
            if task.record
            for score in task.record.classes
            if score.rows
        }

    def count(self, paragraphs: Iterable[Paragraph]) -> list[ShareCount]:
        """Count the paragraphs in the numerator and the denominator of every share."""
        counts = Counter[str]()
        totals = Counter[str]()
        for paragraph in paragraphs:
            answers = paragraph.task_answers
            counts.update(share.name for share in self.all_shares if share.is_in_numerator(answers))
            totals.update(share.name for share in self.all_shares if share.is_in_denominator(answers))
        return [
            self._record_count(share, counts[share.name], totals[share.name]) for share in self.all_shares
        ]

    def _record_count(self, share: Share, count: int, total: int) -> ShareCount:
        # Precision and recall are known for single labels, and not for their combinations.
        score = self.test_scores.get(share.labels[0]) if len(share.labels) == 1 else None
        return ShareCount(
            name=share.name,
            title=share.title,
            index=share.index,
            count=count,
            of=total,
            share=round(count / total, 4) if total else None,
            precision=round(score.precision, 1) if score else None,
            recall=round(score.recall, 1) if score else None,
        )


def _has_labels(task_answers: Answers, labels: Iterable[tuple[str, str]]) -> bool:
    return all(task in task_answers and label in task_answers[task].labels for task, label in labels)
