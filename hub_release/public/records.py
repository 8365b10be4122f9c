"""Builds the public form of each record from named fields. A field that is not named here is never sent."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, cast

from hub_release.artifacts.classifiers import ClassifierRecord, ClassScore, TaskLayout, TaskRecord
from hub_release.artifacts.exports import ExportRecord, ExportScore
from hub_release.artifacts.notes import public_notes
from hub_release.artifacts.results import DataRecord, Details, ProtocolRecord, Result
from hub_release.artifacts.study import StudyRecord
from hub_release.artifacts.verdicts import AVERAGE, Gap, Verdict
from hub_release.public.names import PublicNames, protocol_name
from hub_release.public.rows import Rows, anonymous_rows, original_rows
from hub_release.tasks.public import find_bundled_task
from hub_release.tasks.task import OnlyIf

PRIVATE_DATA = "private data"
LOCAL_ENCODER = "a local encoder"

# Hashes, numbers and hub-release's own words, which are public for every task.
_DATA_FIELDS = {"hash", "splits", "rows", "dropped_unlabelled"}
_RESULT_FIELDS = {
    "fingerprint", "weights", "source", "kind", "metric", "seed", "score", "demo", "self_reported", "seconds",
    "finished", "last_evaluated",
}  # fmt: skip
_DETAIL_FIELDS = {
    "parameters", "cpu_seconds", "max_length", "cut", "folds", "best_epoch", "learning_rate", "losses",
    "validation_scores",
}  # fmt: skip
_TASK_FIELDS = {
    "kind", "metric", "score", "low", "high", "baseline", "beats_baseline", "validation_score", "seed",
    "max_length", "weights", "demo", "cross_validated", "temperature", "language", "unseen_groups", "epochs",
    "learning_rate",
}  # fmt: skip
_CLASSIFIER_FIELDS = {"fingerprint", "source", "ancestors", "folds", "seconds"}
_ENVIRONMENT_FIELDS = {
    "hub-release", "python", "torch", "transformers", "accelerate", "mergekit", "evaluate", "scikit-learn",
    "numpy", "device", "precision", "engine",
}  # fmt: skip
_EXPORT_FIELDS = {"model", "window", "files"}
_GAP_FIELDS = {"adapted", "base", "interval", "tfidf", "verdict"}
_VERDICT_FIELDS = {"model", "weights", "losses", "is_better", "sentence"}
_PROTOCOL_TEXT_FIELDS = {"method", "keep_epoch"}  # its numbers are public too, and any other text is not

# A classifier cannot be used without its class names, so they are sent with it.
_CLASS_FIELDS = {"label", "rows", "precision", "recall", "f1", "predicted_as", "mistaken_for"}

_EXPORT_SCORE_FIELDS: dict[str, Any] = {
    "score": True,
    "low": True,
    "high": True,
    "classes": {"__all__": _CLASS_FIELDS},
}

# These are sent only for a public task.
_SOURCE_FIELDS = {"origin", "revision", "notes", "from_table", "public"}
_TASK_DESCRIPTION_FIELDS = {"title", "data_license", "citation", "group_column", "warnings"}

# What a study's file says for its readers.
_STUDY_FIELDS: dict[str, Any] = {
    **dict.fromkeys(["name", "demo", "base", "base_converted"], True),
    "corpora": {"__all__": {"kind", "description"}},
    "variants": {"__all__": {"kind", "corpora", "parents", "extra", "source", "replicate_of"}},
    "questions": {"__all__": {"ask", "reported"}},
    "release": {
        "title", "description", "license", "language", "tags", "recommended", "example", "limits", "citation",
    },
}  # fmt: skip


def public_results(
    results: Sequence[Result], names: PublicNames, released_rows: Collection[str] = ()
) -> list[Result]:
    """Build results that are sent together. `released_rows` names tasks whose labels the Hub already has."""
    with_public_rows = {*names.public_tasks, *released_rows}
    private_rows = iter(anonymous_rows([result for result in results if result.task not in with_public_rows]))
    rows = [
        original_rows(result) if result.task in with_public_rows else next(private_rows) for result in results
    ]
    return [_public_result(result, names, test_rows) for result, test_rows in zip(results, rows, strict=True)]


def public_classifier(record: ClassifierRecord, names: PublicNames, encoder: str | None) -> ClassifierRecord:
    """Build a classifier's record. `encoder` is the public name of an encoder that came from a folder."""
    return ClassifierRecord(
        **record.model_dump(include=_CLASSIFIER_FIELDS),
        model=record.model if record.source else encoder or LOCAL_ENCODER,
        tasks=[public_task(task, names) for task in record.tasks],
        environment=_pick(record.environment, _ENVIRONMENT_FIELDS),
    )


def public_task(task: TaskRecord, names: PublicNames) -> TaskRecord:
    """Build one task of a classifier's record."""
    return TaskRecord(
        **task.model_dump(include=_TASK_FIELDS),
        **_public_description(task, names),
        **public_layout(task, names).model_dump(exclude={"kind"}),
        classes=[ClassScore(**scores.model_dump(include=_CLASS_FIELDS)) for scores in task.classes],
        data=_public_data(task, names),
        protocol=_public_protocol(task.protocol),
    )


def public_layout(task: TaskLayout, names: PublicNames) -> TaskLayout:
    """Build the public form of a task's name, labels and `only_if` condition."""
    only_if = task.only_if
    if only_if and only_if.task in names.private_tasks:
        only_if = OnlyIf(task=names.task(only_if.task), label=only_if.label)
    elif only_if and not {task.task, only_if.task} & names.public_tasks:
        only_if = None  # it names a task and a class that are not being published
    return TaskLayout(task=names.task(task.task), kind=task.kind, labels=task.labels, only_if=only_if)


def public_export(export: ExportRecord, names: PublicNames, tasks: Sequence[TaskRecord]) -> ExportRecord:
    """Build the record of a classifier's ONNX files. `tasks` are the classifier's public ones."""
    # An earlier release scored a cross-validated classifier on its training rows.
    unscored = {task.task for task in tasks if task.cross_validated}

    def public_score(score: ExportScore) -> ExportScore:
        task = names.task(score.task)
        measured = {} if task in unscored else score.model_dump(include=_EXPORT_SCORE_FIELDS)
        return ExportScore(task=task, agreement=score.agreement, **measured)

    return ExportRecord(
        **export.model_dump(include=_EXPORT_FIELDS),
        scores={precision: list(map(public_score, scores)) for precision, scores in export.scores.items()},
    )


def public_verdict(verdict: Verdict, names: PublicNames, text_kinds: Collection[str]) -> Verdict:
    """Build the verdict on a study's variant. Its losses are on corpora, whose names are public."""
    averages = {AVERAGE, *text_kinds}  # a gap is on one of these, or else on a task
    scores = [
        Gap(**gap.model_dump(include=_GAP_FIELDS), on=gap.on if gap.on in averages else names.task(gap.on))
        for gap in verdict.scores
    ]
    return Verdict(**verdict.model_dump(include=_VERDICT_FIELDS), scores=scores)


def public_study(study: StudyRecord, names: PublicNames) -> StudyRecord:
    """Build a study's record."""
    content = study.model_dump(include=_STUDY_FIELDS)
    for fields, question in zip(content["questions"], study.questions, strict=True):
        fields["model"] = names.model(question.model)
        fields["against"] = names.model(question.against)
        names_tasks = isinstance(question.tasks, list)  # and not an average
        fields["tasks"] = list(map(names.task, question.tasks)) if names_tasks else question.tasks
    return StudyRecord(
        **content,
        baselines=list(map(names.model, study.baselines)),
        tasks=list(map(names.task, study.tasks)),
        protocol=protocol_name(study.protocol),
        heads={variant: list(map(names.classifier, folders)) for variant, folders in study.heads.items()},
    )


def _public_result(result: Result, names: PublicNames, rows: Rows) -> Result:
    details = _pick(result.details, _DETAIL_FIELDS) | rows.details
    if result.fitted_together:
        details["fitted_together"] = [
            _name_fitted_task(task, names) for task in result.details["fitted_together"]
        ]
    return Result(
        **result.model_dump(include=_RESULT_FIELDS),
        model=names.model(result.model),
        task=names.task(result.task),
        suite=result.suite if result.task in names.public_tasks else None,
        labels=rows.labels,
        gold=rows.gold,
        predictions=rows.predictions,
        data=_public_data(result, names),
        protocol=_public_protocol(result.protocol),
        details=cast(Details, details),
        environment=_pick(result.environment, _ENVIRONMENT_FIELDS),
    )


def _name_fitted_task(reference: str, names: PublicNames) -> str:
    """Name one task of a joint fit, where a task on its published splits is `published/NAME`."""
    name = str(reference).removeprefix("published/")
    return names.task(name) if name == reference else f"published/{names.task(name)}"


def _public_description(task: TaskRecord, names: PublicNames) -> dict[str, Any]:
    """Return the fields of a task that hold words: its title, warnings, licence and citation."""
    if task.task not in names.public_tasks:
        return {"title": names.task(task.task), "warnings": public_notes(task.warnings)}
    description = task.model_dump(include=_TASK_DESCRIPTION_FIELDS)
    bundled_task = find_bundled_task(task.task, task.labels, task.data.origin)
    if bundled_task and not task.data.public:  # a user's file may have extended it with words of its own
        description["title"] = bundled_task.title
        description["data_license"] = bundled_task.license
        description["citation"] = bundled_task.citation
    return description


def _public_data(scored: Result | TaskRecord, names: PublicNames) -> DataRecord:
    data = scored.data
    if scored.task in names.public_tasks:
        return DataRecord(**data.model_dump(include=_DATA_FIELDS | _SOURCE_FIELDS))
    return DataRecord(
        **data.model_dump(include=_DATA_FIELDS), origin=PRIVATE_DATA, notes=public_notes(data.notes)
    )


def _public_protocol(protocol: ProtocolRecord) -> ProtocolRecord:
    settings = {
        key: value
        for key, value in protocol.settings.items()
        if key in _PROTOCOL_TEXT_FIELDS or value is None or isinstance(value, int | float)
    }
    return ProtocolRecord(
        name=protocol_name(protocol.name),
        hash=protocol.hash,
        deterministic=protocol.deterministic,
        settings=settings,
    )


def _pick(content: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    return {key: value for key, value in content.items() if key in keys}
