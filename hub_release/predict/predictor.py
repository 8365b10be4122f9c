"""Labels texts with a model's stored heads, or with a quick fit."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress, groupby
from operator import itemgetter
from pathlib import Path

import numpy as np
from huggingface_hub import constants

from hub_release.artifacts.heads import HeadRecord, TrainedTask, head_records
from hub_release.core.errors import InputError, suggest
from hub_release.core.progress import Progress, duration, say
from hub_release.core.records import Stored
from hub_release.encoder.checkpoints import load_classifier
from hub_release.encoder.classifier import Features, LinearHead, remove_last_layer, same_weights
from hub_release.encoder.engine import Engine
from hub_release.encoder.model import Model
from hub_release.harness.probe import probe_inputs, run_probe
from hub_release.harness.runs import Run
from hub_release.harness.settings import Probe
from hub_release.predict.documents import Answer, Answers
from hub_release.predict.labeller import FOREIGN_TASK, Labeller
from hub_release.tasks.kinds import TASK_KINDS, Kind
from hub_release.tasks.task import OnlyIf

_UNRECORDED_MAX_LENGTH = 512
_TEXTS_AT_ONCE = 250
_FEWEST_PARAMETERS = 2_000_000  # of a model that is no toy


@dataclass(frozen=True, eq=False)
class Head:
    """A classifier for one task. Heads that share their `features` need one forward pass between them."""

    name: str
    kind: Kind
    labels: list[str]
    features: Features
    last_layer: LinearHead | None  # None: the features are the logits
    record: HeadRecord | None  # a classifier from elsewhere has none
    only_if: OnlyIf | None
    quick_fit: bool = False
    first_logit: int = 0  # its own follow those of the classifier's earlier tasks

    @property
    def note(self) -> str:
        """A sentence on where the head comes from, and its test score."""
        record = self.record
        if record is None:
            return f"{self.name}: the model's own classifier. No test score is known for it."
        made = "a quick fit" if self.quick_fit else f"a stored head (protocol {record.protocol.name})"
        data = "demo rows" if record.demo else "rows"
        scope = f" Only where {self.only_if.task} is '{self.only_if.label}'." if self.only_if else ""
        metric, rows = record.metric.replace("f1", "F1"), record.data.rows
        how = "cross-validation" if isinstance(record, TrainedTask) and record.cross_validated else "test"
        return (
            f"{self.name}: {made} on {rows['train']:,} {data}, with a {how} score of "
            f"{record.score:.1f} {metric} on {rows['test']:,} rows.{scope}"
        ) + "".join(f" Warning: {warning}" for warning in getattr(record, "warnings", ()))

    def applies(self, known: Answers) -> bool:
        rule = self.only_if
        return rule is None or (rule.task in known and rule.label in known[rule.task].labels)

    def answers(self, texts: Sequence[str]) -> Iterator[Answer]:
        inputs, tokenizer = [(text, None) for text in texts], self.features.tokenizer
        vectors = self.features.of(inputs)
        logits = self.last_layer.logits(vectors) if self.last_layer else vectors
        logits = logits[:, self.first_logit : self.first_logit + len(self.labels)]
        chosen = self.kind.indicators(self.kind.decide(logits), len(self.labels))
        for doc, flags, shares in zip(
            tokenizer(inputs), chosen, self.kind.probabilities(logits), strict=True
        ):
            by_label = dict(zip(self.labels, shares.tolist(), strict=True))
            yield Answer(list(compress(self.labels, flags)), by_label, len(doc) == tokenizer.max_length)


class Predictor:
    """The loaded heads, in running order. `notes` says where each comes from and how well it does."""

    def __init__(self, labeller: Labeller) -> None:
        self.name, self.notes = labeller.name, list(labeller.notes)
        heads = _quick_heads(labeller.quick_fit) if labeller.quick_fit else []
        for model, same in groupby(labeller.stored, itemgetter(0)):
            records = [record for _, record in same]
            if isinstance(records[0], TrainedTask):
                heads += _trained_heads(model, {record.task for record in records if record})
            else:
                heads.append(_stored_head(model, records[0], heads))
        self.heads = _in_running_order(heads, self.notes)
        self.notes += [head.note for head in self.heads]

    @property
    def is_toy(self) -> bool:
        return any(
            (head.record and head.record.demo)
            or head.features.engine.model.num_parameters() < _FEWEST_PARAMETERS
            for head in self.heads
        )

    def label(self, texts: Sequence[str]) -> Iterator[Answers]:
        """For each text, the answer of each task that applies to it. Memory does not grow with the texts."""
        progress = Progress("paragraphs", len(texts))
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            batch = texts[start : start + _TEXTS_AT_ONCE]
            answers: list[Answers] = [{} for _ in batch]
            for head in self.heads:
                if any(wanted := list(map(head.applies, answers))):
                    found = head.answers(list(compress(batch, wanted)))
                    for known, answer in zip(compress(answers, wanted), found, strict=True):
                        known[head.name] = answer
            for head in self.heads:
                head.features.forget()
            progress.advance(len(batch))
            yield from answers


def _quick_heads(runs: Sequence[Run]) -> list[Head]:
    features = Features.embeddings(runs[0].model, runs[0].protocol.max_length)
    heads = []
    for run, fit in zip(runs, quick_fits(runs, features), strict=True):
        task, record = run.rows.task, run.head_record(fit.score, features.tokenizer.max_length)
        layer = LinearHead(np.array(fit.weight), np.array(fit.bias))
        heads.append(
            Head(task.name, task.rules, task.labels, features, layer, record, task.only_if, quick_fit=True)
        )
    return heads


def _trained_heads(model: Model, wanted: Collection[str]) -> Iterator[Head]:
    """The tasks of one classifier, which one pass answers."""
    records, first = head_records(model.folder), 0
    engine = Engine(load_classifier(model.folder, trust_remote_code=model.trust_remote_code), model.runtime)
    features = Features(model.tokenizer(records[0].max_length), engine, engine.classify)
    for record in records:
        if record.task in wanted:
            kind = TASK_KINDS[record.kind]
            yield Head(record.task, kind, record.labels, features, None, record, record.only_if, False, first)
        first += len(record.labels)


def _stored_head(model: Model, record: HeadRecord | None, earlier: Sequence[Head]) -> Head:
    classifier = load_classifier(model.folder, trust_remote_code=model.trust_remote_code)
    config = classifier.config
    labels = [str(config.id2label[index]) for index in range(config.num_labels)]
    several = config.problem_type == TASK_KINDS["multilabel"].problem_type
    if config.problem_type == "regression" or (len(labels) == 1 and not several):
        raise InputError(f"{model.name} gives a number, and not a class. Give a classifier or an encoder.")
    if len(set(labels)) < len(labels):
        raise InputError(f"{model.name} has two classes of one name. Correct id2label in its config.json.")
    max_length = record.max_length if record else _UNRECORDED_MAX_LENGTH
    runtime, layer, features = model.runtime, None, None
    if record and record.protocol.deterministic:
        # A probe was scored in fp32, and differs from its encoder's other probes only in its last layer.
        runtime, (_, layer) = runtime.repeatable(), remove_last_layer(classifier)
        alike = (head.features for head in earlier if head.record and head.record.max_length == max_length)
        features = next((other for other in alike if same_weights(other.engine.model, classifier)), None)
    if features is None:
        engine = Engine(classifier, runtime)
        features = Features(model.tokenizer(max_length), engine, engine.classify)
    if record:
        return Head(record.task, TASK_KINDS[record.kind], labels, features, layer, record, record.only_if)
    kind = TASK_KINDS["multilabel" if several else "multiclass"]
    return Head(FOREIGN_TASK, kind, labels, features, None, None, None)


def _in_running_order(heads: list[Head], notes: list[str]) -> list[Head]:
    """Each head after the one that decides which texts it applies to."""
    labels = {head.name: head.labels for head in heads}
    waiting = []
    for head in heads:
        condition = head.only_if
        if condition and condition.task not in labels:
            notes.append(
                f"{head.name} is meant only for texts whose {condition.task} is '{condition.label}'. "
                f"There is no {condition.task} head, so it is applied to every text."
            )
            head = replace(head, only_if=None)
        elif condition and condition.label not in labels[condition.task]:
            raise InputError(
                f"The task {head.name} has 'only_if', but {condition.task} has no label '{condition.label}'. "
                f"{suggest(condition.label, labels[condition.task])}"
            )
        waiting.append(head)
    ordered: dict[str, Head] = {}
    while waiting:
        ready = next((head for head in waiting if not head.only_if or head.only_if.task in ordered), None)
        if ready is None:
            raise InputError(f"The 'only_if' of the task {waiting[0].name} leads in a circle. Remove one.")
        ordered[ready.name] = ready
        waiting.remove(ready)
    return list(ordered.values())


class QuickFit(Stored):
    score: float
    weight: list[list[float]]
    bias: list[float]


def quick_fits(runs: Sequence[Run], features: Features) -> list[QuickFit]:
    fits: dict[Run, QuickFit] = {}
    for run in runs:
        with suppress(InputError):  # missing or damaged
            fits[run] = QuickFit.read(_cache_file(run))
    if pending := [run for run in runs if run not in fits]:
        seconds = features.seconds_for([row for run in pending for row in probe_inputs(run.rows)])
        say(f"Fitting heads on {runs[0].model.name}, which takes about {duration(seconds)} the first time.")
    for run in pending:
        assert isinstance(run.protocol, Probe)
        head, outcome = run_probe(features, run.rows, run.protocol)
        fits[run] = QuickFit(score=outcome.score, weight=head.weight.tolist(), bias=head.bias.tolist())
        with suppress(OSError):  # a cache that cannot be written only costs time
            fits[run].write(_cache_file(run), indent=None)
    return [fits[run] for run in runs]


def _cache_file(run: Run) -> Path:
    return Path(constants.HF_ASSETS_CACHE, "hub-release", "quick-fits", f"{run.fingerprint}.json")
