"""Something that labels texts, and stored sequence classifiers as such."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hub_release.artifacts.heads import HEAD, HeadRecord
from hub_release.core.errors import InputError
from hub_release.encoder.checkpoints import load_classifier
from hub_release.encoder.engine import Engine
from hub_release.encoder.tokens import Tokens
from hub_release.harness.inputs import Inputs
from hub_release.harness.subject import Subject
from hub_release.tasks.kinds import TaskKind
from hub_release.tasks.task import OnlyIf

_UNRECORDED_MAX_LENGTH = 512


@dataclass(frozen=True, eq=False)
class Head:
    name: str
    kind: TaskKind
    labels: list[str]
    inputs: Inputs
    logits: Callable[[Sequence[Tokens]], np.ndarray]
    record: HeadRecord | None  # a classifier from elsewhere has none
    only_if: OnlyIf | None
    quick_fit: bool = False

    @property
    def note(self) -> str:
        """How far to trust it."""
        record = self.record
        if record is None:
            return f"{self.name}: the model's own classifier. No test score is known for it."
        made = "a quick fit" if self.quick_fit else f"a stored head (protocol {record.protocol.name})"
        data = "demo rows" if record.demo else "rows"
        scope = f" Only where {self.only_if.task} is '{self.only_if.label}'." if self.only_if else ""
        metric, rows = record.metric.replace("f1", "F1"), record.data.rows
        return (
            f"{self.name}: {made} on {rows['train']:,} {data}, with a test score of "
            f"{record.score:.1f} {metric} on {rows['test']:,} rows.{scope}"
        )


def stored_head(subject: Subject) -> Head:
    model = load_classifier(subject.folder, trust_remote_code=subject.trust_remote_code)
    labels = [str(model.config.id2label[index]) for index in range(model.config.num_labels)]
    multilabel = model.config.problem_type == "multi_label_classification"
    if model.config.problem_type == "regression" or (len(labels) == 1 and not multilabel):
        raise InputError(f"{subject.name} gives a number, and not a class. Give a classifier or an encoder.")
    if len(set(labels)) < len(labels):
        raise InputError(f"{subject.name} has two classes of one name. Correct id2label in its config.json.")
    record = HeadRecord.of(subject.folder) if (subject.folder / HEAD).is_file() else None
    return Head(
        record.task if record else "label",
        record.kind if record else "multilabel" if multilabel else "multiclass",
        labels,
        Inputs(subject, record.max_length if record else _UNRECORDED_MAX_LENGTH),
        Engine(model, subject.runtime).classify,
        record,
        record.only_if if record else None,
    )
