"""Finds the heads that a user's MODEL stands for. It needs no torch, so a mistake is reported at once."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hub_release.artifacts.heads import HeadRecord, check_head, head_folders, head_records, record_file
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.models import LocalModel, is_classifier, read_config, resolve_model
from hub_release.artifacts.registry import load_registry
from hub_release.artifacts.release import RELEASE, Names, ReleaseRecord, hub_id, results_repo
from hub_release.artifacts.study import StudyRecord
from hub_release.core.errors import DamagedFile, InputError, suggest
from hub_release.core.files import hash_value
from hub_release.core.hub_errors import hub_errors
from hub_release.encoder.model import Model
from hub_release.encoder.runtime import Runtime
from hub_release.harness.runs import Run, TaskLoader
from hub_release.harness.settings import Probe, load_protocol, predict_defaults
from hub_release.tasks.kinds import TASK_KINDS
from hub_release.tasks.task import OnlyIf, Task, load_task, load_tasks


@dataclass
class Labeller:
    """What will label the texts: stored heads, or else a quick fit of these runs."""

    name: str
    stored: list[tuple[Model, HeadRecord | None]] = field(default_factory=list)  # a stranger's has no record
    quick_fit: list[Run] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def identity(self) -> str:
        """A hash of all that decides the labels."""
        stored = [
            [model.weights_hash, model.definition_hash, model.runtime.precision, record and record.identity()]
            for model, record in self.stored
        ]
        fitted = [
            [run.fingerprint, run.rows.task.name, repr(run.rows.task.only_if)] for run in self.quick_fit
        ]
        return hash_value([stored, fitted])


FOREIGN_TASK = "label"  # the task of a classifier that has no record


def find_labeller(
    model: str | Path,
    data: Path | None = None,
    tasks: Sequence[str | Path] = (),
    protocol: str | Path | None = None,
    trust_remote_code: bool = False,
    runtime: Runtime | None = None,
) -> Labeller:
    """Stored heads if they cover `tasks` and no `protocol` is given, or else a quick fit."""
    labeller, encoder, stored = Labeller(Path(model).resolve().name), None, _heads_in_folder(model)
    if not stored:
        found = resolve_model(model)
        labeller.name = found.name
        if record_file(found.folder) or is_classifier(found.folder):
            stored = [found]
        else:
            encoder = Model(found, runtime, trust_remote_code)
            stored = [] if protocol else _heads_of(encoder, labeller.notes)

    heads: dict[str, tuple[Model, HeadRecord | None]] = {}
    for classifier, record in _with_records([Model(head, runtime, trust_remote_code) for head in stored]):
        task = record.task if record else FOREIGN_TASK
        if task in heads:
            raise InputError(
                "Two heads are for the same task. Give one of them as MODEL, or move the other away."
            )
        if record and TASK_KINDS[record.kind].reads_pairs:
            labeller.notes.append(f"{task} is left out: it reads pairs of texts.")
        else:
            heads[task] = classifier, record

    missing = [str(task) for task in tasks if task not in heads]
    if encoder and (missing or not heads):
        labeller.quick_fit = _quick_fit_runs(encoder, tasks, protocol, data)
        labeller.notes += _quick_fit_notes(encoder)
    elif not heads:
        raise InputError(
            f"{labeller.name} only classifies pairs of texts, and predict has single paragraphs."
        )
    elif protocol:
        raise InputError(f"{labeller.name} is already fitted to its task. Leave out --protocol.")
    elif missing:
        raise InputError(f"{labeller.name} has no head '{missing[0]}'. {suggest(missing[0], heads)}")
    else:
        conditions = {task: record.only_if for task, (_, record) in heads.items() if record}
        needed = _with_conditions(list(map(str, tasks or heads)), conditions.get)
        labeller.stored = [head for task, head in heads.items() if task in needed]
    for folder in dict.fromkeys(classifier.folder for classifier, record in labeller.stored if record):
        check_head(folder)
    return labeller


def _with_records(classifiers: list[Model]) -> Iterator[tuple[Model, HeadRecord | None]]:
    """Each classifier once for each task that it answers."""
    for classifier in classifiers:
        records = head_records(classifier.folder) if record_file(classifier.folder) else [None]
        yield from ((classifier, record) for record in records)


def _with_conditions(tasks: list[str], only_if: Callable[[str], OnlyIf | None]) -> list[str]:
    """The tasks, after each other one that decides, however indirectly, which texts they apply to."""
    deciding = {condition.task for condition in map(only_if, tasks) if condition} - set(tasks)
    return _with_conditions([*sorted(deciding), *tasks], only_if) if deciding else tasks


def _quick_fit_runs(
    encoder: Model, tasks: Sequence[str | Path], protocol: str | Path | None, data: Path | None
) -> list[Run]:
    defaults = predict_defaults()
    settings = load_protocol(protocol or defaults.protocol)
    if not isinstance(settings, Probe):
        raise InputError(
            f"The protocol '{settings.name}' fine-tunes, which predict does not. "
            "Run `hub-release train`, or `evaluate --save-model`, and give predict the classifier."
        )
    given = {task.name: task for task in load_tasks(tasks or defaults.tasks)}

    def task_named(name: str) -> Task:
        return given.get(name) or load_task(name)

    chosen = list(map(task_named, _with_conditions(list(given), lambda name: task_named(name).only_if)))
    if pairs := [task.name for task in chosen if task.rules.reads_pairs]:
        raise InputError(f"The task '{pairs[0]}' reads pairs of texts, and predict has single paragraphs.")
    try:
        return [Run(encoder, TaskLoader(data).rows(task, settings), settings) for task in chosen]
    except InputError as error:
        raise InputError(
            f"Fitting heads on {encoder.name} needs labelled rows, from the Hub or from --data. {error}"
        ) from error


def _quick_fit_notes(encoder: Model) -> Iterator[str]:
    yield (
        f"The labels come from a quick fit, and not from stored task heads: a linear probe on "
        f"{encoder.name}, which is less accurate than the classifier that `hub-release train` makes."
    )
    architecture = " ".join(read_config(encoder.folder).get("architectures") or ())
    if any((encoder.folder / name).is_file() for name in ("config_setfit.json", "model_head.pkl")):
        yield f"{encoder.name} is a SetFit model. Its own head is not used, since loading a pickle runs code."
    elif re.search("TokenClassification|QuestionAnswering|MultipleChoice", architecture):
        yield f"{encoder.name} is a {architecture}. Its own head is not used, since it labels no whole text."


def _heads_in_folder(model: str | Path) -> list[LocalModel]:
    """The heads of a folder such as `heads/<variant>/`; none if MODEL is anything else."""
    folder = Path(model).expanduser()
    if model in load_registry().models or (folder / "config.json").is_file():
        return []
    return [LocalModel(head.name, head) for head in head_folders(folder)]


def _heads_of(encoder: Model, notes: list[str]) -> list[LocalModel]:
    """The heads that were made from these very weights."""
    try:
        candidates = _published_heads(encoder) if encoder.source else _study_heads(encoder.folder)
    except InputError as error:
        notes.append(f"The heads of {encoder.name} could not be looked up. {error}")
        return []
    heads = []
    for head in candidates:
        if head_records(head.folder)[0].weights == encoder.weights_hash:
            heads.append(head)
        else:
            notes.append(f"The head {head.name} is left out: it was made from other weights.")
    return heads


def _study_heads(checkpoint: Path) -> list[LocalModel]:
    layout = Layout(checkpoint.parent.parent)
    in_study = layout.checkpoint(checkpoint.name) == checkpoint
    return _heads_in_folder(layout.heads(checkpoint.name)) if in_study else []


def _published_heads(model: Model) -> list[LocalModel]:
    """`owner/<study>-<variant>` has its heads at `owner/<study>-<variant>-<task>`, under the same tag.

    Its release.json gives the study and the tag, and the study's results dataset lists the tasks.
    """
    from huggingface_hub import hf_hub_download

    try:
        release = ReleaseRecord.read(model.folder / RELEASE)
    except DamagedFile:  # somebody else's model
        return []
    study_name, tag = release.study, release.tag
    if not study_name:
        return []
    repo_id = str(hub_id(model.source))
    namespace = repo_id.partition("/")[0]
    dataset = results_repo(study_name, namespace)
    with hub_errors(f"the dataset {dataset}@{tag}"):
        listing = hf_hub_download(dataset, "study.json", repo_type="dataset", revision=tag)
    names = Names(StudyRecord.read(Path(listing)), namespace)
    return [
        resolve_model(f"{names.head(variant, task)}@{tag}")
        for variant, tasks in names.study.heads.items()
        if names.model(variant) == repo_id
        for task in tasks
    ]
