"""A loaded classifier: texts in, labels and probabilities out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, zip_longest
from pathlib import Path

from hub_release.artifacts.classifiers import TaskLayout, TaskRecord, check_classifier
from hub_release.artifacts.models import parameter_count
from hub_release.classify.inference import Scorer, TextLogits
from hub_release.classify.logits import task_columns
from hub_release.classify.sources import ClassifierCheckpoint, ClassifierSource, OnnxExport, find_classifier
from hub_release.classify.task_info import describe_task
from hub_release.core.errors import InputError, suggest
from hub_release.core.files import hash_value
from hub_release.core.progress import Progress
from hub_release.encoder.runtime import Runtime
from hub_release.tasks.kinds import TASK_KINDS

_BATCH_SIZE = 250
_MIN_PARAMETERS = 2_000_000  # a smaller model is a toy


@dataclass(frozen=True)
class Answer:
    """One task's answer for one text."""

    labels: list[str]  # one, or any number for a multi-label task
    probabilities: dict[str, float]  # of every label of the task
    truncated: bool  # the end of the text was not read


Answers = dict[str, Answer]  # by task, of those that apply


@dataclass(frozen=True)
class _Head:
    """One task of a checkpoint. Heads that share their `scorer` need one forward pass between them."""

    layout: TaskLayout
    record: TaskRecord | None
    checkpoint: ClassifierCheckpoint
    scorer: Scorer
    columns: slice  # of the checkpoint's logits

    def applies(self, answers: Answers) -> bool:
        """Return whether the task applies to a text, given the earlier tasks' answers for it."""
        condition = self.layout.only_if
        if condition is None:
            return True
        return condition.task in answers and condition.label in answers[condition.task].labels

    def answer(self, scored: TextLogits) -> Answer:
        """Turn the checkpoint's logits for a text into this task's labels and probabilities."""
        kind = TASK_KINDS[self.layout.kind]
        labels = self.layout.labels
        logits = scored.logits[None, self.columns]
        [is_predicted] = kind.indicators(kind.decide(logits), len(labels))
        probabilities = dict(zip(labels, kind.probabilities(logits)[0].tolist(), strict=True))
        return Answer(list(compress(labels, is_predicted)), probabilities, scored.truncated)


class Classifier:
    """A loaded classifier. `tasks` describes each task in running order, and `notes` their scores."""

    def __init__(self, source: ClassifierSource, task_names: Sequence[str] = ()) -> None:
        """Use only `task_names`, if there are any, and the tasks that decide where those apply."""
        self.name = source.name
        self.notes = list(source.notes)
        heads = _select_heads(source, task_names, self.notes)
        self._heads = _order_heads(heads, self.notes)

        checkpoints = list({head.scorer: head.checkpoint for head in self._heads}.values())
        for checkpoint in checkpoints:
            if checkpoint.records:
                check_classifier(checkpoint.model.folder)
            if checkpoint.export:
                self.notes.append(_describe_export(checkpoint.model.name, checkpoint.export))
        self.notes += [_describe_score(head) for head in self._heads]
        self.is_toy = any(map(_is_toy, checkpoints))
        self.parameters = sum(parameter_count(checkpoint.model.folder) for checkpoint in checkpoints)
        self.tasks = [describe_task(head.layout, head.record, self.is_toy) for head in self._heads]
        # A hash of all that decides the labels, under which a caller can cache them.
        self.identity = hash_value([list(map(_identify, checkpoints)), [task.name for task in self.tasks]])

    def predict(self, texts: Iterable[str]) -> list[Answers]:
        """Give each text the answer of each task that applies to it, with `labels` and `probabilities`."""
        if isinstance(texts, str):
            raise InputError("Give a list of texts, and not one text.")
        texts = list(texts)
        for index, text in enumerate(texts):
            if not isinstance(text, str):
                raise InputError(f"Item {index} is {text!r:.40}, and not a text. Leave it out.")
        progress = Progress("paragraphs", len(texts))
        answers = []
        for start in range(0, len(texts), _BATCH_SIZE):
            batch = texts[start : start + _BATCH_SIZE]
            answers += self._predict_batch(batch)
            progress.advance(len(batch))
        return answers

    def _predict_batch(self, texts: list[str]) -> list[Answers]:
        answers: list[Answers] = [{} for _ in texts]
        logits_by_scorer: dict[Scorer, dict[str, TextLogits]] = defaultdict(dict)
        for head in self._heads:
            indices = [index for index in range(len(texts)) if head.applies(answers[index])]
            logits = logits_by_scorer[head.scorer]
            logits |= head.scorer.score([texts[index] for index in indices if texts[index] not in logits])
            for index in indices:
                answers[index][head.layout.task] = head.answer(logits[texts[index]])
        return answers


def load_classifier(
    model: str | Path, *, trust_remote_code: bool = False, runtime: Runtime | None = None
) -> Classifier:
    """Load a classifier whose `predict(texts)` gives each text's labels and probabilities, by task.

    Args:
        model: The folder that `train_classifier` wrote, or any sequence classifier's folder or Hub id.
        trust_remote_code: Run code that comes with the model.
        runtime: Device, precision and memory settings.
    """
    source = find_classifier(model, trust_remote_code=trust_remote_code, runtime=runtime)
    if not source.checkpoints:
        refusal = f"{source.name} is an encoder, and no classifier. Make one with `hub-release train`."
        raise InputError(" ".join([refusal, *source.notes]))
    return Classifier(source)


def _build_heads(checkpoint: ClassifierCheckpoint) -> Iterator[_Head]:
    """Yield one head per task, each reading its own columns of the logits."""
    scorer = Scorer(checkpoint)
    columns_by_task = task_columns(len(layout.labels) for layout in checkpoint.tasks)
    records = checkpoint.effective_records  # none, if the checkpoint has no scores
    for layout, record, columns in zip_longest(checkpoint.tasks, records, columns_by_task):
        yield _Head(layout, record, checkpoint, scorer, columns)


def _select_heads(source: ClassifierSource, task_names: Sequence[str], notes: list[str]) -> dict[str, _Head]:
    """Choose the heads of the named tasks and of their conditions, or else all that read a single text."""
    heads: dict[str, _Head] = {}
    for checkpoint in source.checkpoints:
        for head in _build_heads(checkpoint):
            name = head.layout.task
            if name in heads:
                raise InputError(
                    f"Two classifiers in {source.name} have the task '{name}'. "
                    "Give one of them as MODEL, or move the other away."
                )
            if TASK_KINDS[head.layout.kind].reads_pairs:
                notes.append(f"{name} is left out: it reads pairs of texts.")
            else:
                heads[name] = head
    if not heads:
        raise InputError(f"{source.name} only classifies pairs of texts, and predict has single paragraphs.")

    selected = set()
    waiting = list(task_names or heads)
    while waiting:
        name = waiting.pop()
        if name not in heads:
            raise InputError(f"{source.name} has no task '{name}'. {suggest(name, heads)}")
        selected.add(name)
        condition = heads[name].layout.only_if
        if condition and condition.task in heads and condition.task not in selected:
            waiting.append(condition.task)
    return {name: head for name, head in heads.items() if name in selected}


def _order_heads(heads: dict[str, _Head], notes: list[str]) -> list[_Head]:
    """Put each head after the head that its `only_if` names, and otherwise keep their order."""
    heads = dict(heads)
    for name, head in heads.items():
        condition = head.layout.only_if
        if condition and condition.task not in heads:
            notes.append(
                f"{name} is meant only for texts whose {condition.task} is '{condition.label}'. "
                f"The classifier lacks the task {condition.task}, so it is applied to every text."
            )
            heads[name] = replace(head, layout=head.layout.model_copy(update={"only_if": None}))
    return [heads[name] for name in running_order([head.layout for head in heads.values()])]


def running_order(tasks: Sequence[TaskLayout]) -> list[str]:
    """Sort the tasks' names so that each follows its condition. Refuse a condition that can never hold."""
    labels = {task.task: task.labels for task in tasks}
    conditions = {task.task: task.only_if for task in tasks if task.only_if}
    for name, condition in conditions.items():
        if condition.label not in labels[condition.task]:
            raise InputError(
                f"The task {name} has 'only_if', but {condition.task} has no label '{condition.label}'. "
                f"{suggest(condition.label, labels[condition.task])}"
            )
    ordered: list[str] = []
    waiting = list(labels)
    while waiting:
        ready = [name for name in waiting if name not in conditions or conditions[name].task in ordered]
        if not ready:
            raise InputError(f"The 'only_if' of the task {waiting[0]} leads in a circle. Remove one.")
        ordered.append(ready[0])
        waiting.remove(ready[0])
    return ordered


def _describe_export(name: str, export: OnnxExport) -> str:
    description = f"{name} runs as its {export.precision} export, in ONNX Runtime."
    is_scored = export.record.scores.get(export.precision)
    return f"{description} The test scores are that file's." if is_scored else description


def _describe_score(head: _Head) -> str:
    """Say in a sentence what a task learnt from, and what it scored."""
    name = head.layout.task
    record = head.record
    if record is None:
        return f"{name}: No test score is known for it."
    rows = record.data.rows
    kind_of_rows = "demo rows" if record.demo else "rows"
    scoring = "cross-validation" if record.cross_validated else "test"
    sentences = [
        f"{name}: Trained on {rows['train']:,} {kind_of_rows}, with a {scoring} score of "
        f"{record.score:.1f} {record.metric.replace('f1', 'F1')} on {rows['test']:,} rows."
    ]
    condition = head.layout.only_if
    if condition:
        sentences.append(f"Only where {condition.task} is '{condition.label}'.")
    sentences += [f"Warning: {warning}" for warning in record.warning_lines]
    return " ".join(sentences)


def _is_toy(checkpoint: ClassifierCheckpoint) -> bool:
    is_tiny = 0 < parameter_count(checkpoint.model.folder) < _MIN_PARAMETERS
    return is_tiny or any(record.demo for record in checkpoint.records)


def _identify(checkpoint: ClassifierCheckpoint) -> list[object]:
    """List all that decides a checkpoint's logits and their meaning."""
    model = checkpoint.model
    export = checkpoint.export
    return [
        model.weights_hash,
        model.definition_hash,
        model.runtime.precision,
        repr(checkpoint.tasks),
        checkpoint.max_length,
        export.record.files[export.file_name] if export else None,
    ]
