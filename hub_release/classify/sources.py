"""Finds the classifier that a user's MODEL stands for. It needs no torch, so a mistake shows at once."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from hub_release.artifacts.classifiers import (
    ClassifierRecord,
    LogitLayout,
    TaskLayout,
    TaskRecord,
    check_classifier,
    head_folders,
    record_file,
)
from hub_release.artifacts.exports import ExportRecord
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.models import (
    ONNX_FILES,
    ONNX_TOKENIZER,
    LocalModel,
    Precision,
    class_labels,
    has_adapter,
    is_classifier,
    read_config,
    resolve_model,
)
from hub_release.artifacts.registry import load_registry
from hub_release.artifacts.release import RELEASE, Names, ReleaseRecord, hub_id, results_repo
from hub_release.artifacts.study import StudyRecord
from hub_release.classify.examples import TaskLoader
from hub_release.classify.protocols import Probe, load_protocol, predict_defaults
from hub_release.classify.runs import Run
from hub_release.core.errors import DamagedFile, InputError, suggest
from hub_release.core.files import hash_file, hash_value
from hub_release.core.hub_errors import hub_errors
from hub_release.encoder.model import Model
from hub_release.encoder.runtime import Runtime
from hub_release.tasks.kinds import TASK_KINDS
from hub_release.tasks.task import OnlyIf, Task, load_task, load_tasks

_LONGEST_EXPORTED_WINDOW = 1024


@dataclass(frozen=True)
class Checkpoint:
    """A stock sequence classifier, and what its logits mean."""

    model: Model
    tasks: list[TaskLayout]
    records: list[TaskRecord]  # one for each task, or none
    max_length: int | None

    @cached_property
    def export(self) -> tuple[ExportRecord, Precision] | None:
        """The export's record and the precision of its file, where that is the faster way to run it."""
        folder, runtime = self.model.folder, self.model.runtime
        record = ExportRecord.of(folder, self.model.weights_hash)
        # A graph's attention is dense, so its memory grows with the square of a window.
        if not record or min(record.window, self.max_length or record.window) > _LONGEST_EXPORTED_WINDOW:
            return None
        precision = runtime.onnx_precision(has_int8="int8" in record.kept)
        if not precision or not (folder / ONNX_FILES[precision]).is_file():  # a download has only one file
            return None
        for name in (ONNX_FILES[precision], ONNX_TOKENIZER):
            if not (folder / name).is_file() or hash_file(folder / name) != record.files.get(name):
                raise DamagedFile(
                    f"{folder / name} is damaged or was edited. Run `hub-release export` again."
                )
        return record, precision

    @classmethod
    def of(cls, model: Model) -> Self:
        layout = LogitLayout.of(model.folder)
        if record_file(model.folder):
            return cls(model, layout.tasks, ClassifierRecord.of(model.folder).tasks, layout.max_length)
        config = read_config(model.folder)
        if has_adapter(model.folder):  # the labels may be its own, and not its base's
            from hub_release.encoder.checkpoints import load_classifier

            config = load_classifier(model.folder, trust_remote_code=model.trust_remote_code).config.to_dict()
        tasks = layout.checked(model.name, class_labels(config), config.get("problem_type"))
        return cls(model, tasks, [], layout.max_length)


@dataclass
class ClassifierSource:
    """What will label the texts: these `tasks` of stored checkpoints, or else linear probes on an encoder."""

    name: str
    checkpoints: list[Checkpoint] = field(default_factory=list)
    tasks: list[str] = field(default_factory=list)
    probe_runs: list[Run] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def identity(self) -> str:
        """A hash of all that decides the labels."""
        stored = [
            [
                each.model.weights_hash,
                each.model.definition_hash,
                each.model.runtime.precision,
                repr(each.tasks),
                each.max_length,
            ]
            for each in self.checkpoints
        ]
        fitted = [[run.fingerprint, repr(run.tasks[0].task.only_if)] for run in self.probe_runs]
        exports = [
            each.export[0].files[ONNX_FILES[each.export[1]]] for each in self.checkpoints if each.export
        ]
        return hash_value([stored, self.tasks, fitted, *exports])


def find_classifier(
    model: str | Path,
    data: Path | None = None,
    tasks: Sequence[str | Path] = (),
    protocol: str | Path | None = None,
    trust_remote_code: bool = False,
    runtime: Runtime | None = None,
) -> ClassifierSource:
    """Stored classifiers if they cover `tasks` and no `protocol` is given, or else linear probes."""
    source, encoder, stored = ClassifierSource(Path(model).resolve().name), None, _heads_in_folder(model)
    if not stored:
        found = resolve_model(model)
        source.name = found.name
        if record_file(found.folder) or is_classifier(found.folder):
            stored = [found]
        else:
            encoder = Model(found, runtime, trust_remote_code)
            stored = [] if protocol else _heads_of(encoder, source.notes)

    checkpoints = [Checkpoint.of(Model(each, runtime, trust_remote_code)) for each in stored]
    known: dict[str, OnlyIf | None] = {}
    for layout in (layout for checkpoint in checkpoints for layout in checkpoint.tasks):
        if layout.task in known:
            raise InputError(
                "Two heads are for the same task. Give one of them as MODEL, or move the other away."
            )
        if TASK_KINDS[layout.kind].reads_pairs:
            source.notes.append(f"{layout.task} is left out: it reads pairs of texts.")
        else:
            known[layout.task] = layout.only_if

    missing = [str(task) for task in tasks if task not in known]
    if encoder and (missing or not known):
        source.probe_runs = _probe_runs(encoder, tasks, protocol, data)
        source.notes += _probe_notes(encoder)
    elif not known:
        raise InputError(f"{source.name} only classifies pairs of texts, and predict has single paragraphs.")
    elif protocol:
        raise InputError(f"{source.name} is already fitted to its task. Leave out --protocol.")
    elif missing:
        raise InputError(f"{source.name} has no head '{missing[0]}'. {suggest(missing[0], known)}")
    else:
        source.tasks = _with_conditions(list(map(str, tasks or known)), known.get)
        source.checkpoints = [
            each for each in checkpoints if {t.task for t in each.tasks} & set(source.tasks)
        ]
    for checkpoint in source.checkpoints:
        if checkpoint.records:
            check_classifier(checkpoint.model.folder)
    return source


def _with_conditions(tasks: list[str], only_if: Callable[[str], OnlyIf | None]) -> list[str]:
    """The tasks, after each other one that decides, however indirectly, which texts they apply to."""
    deciding = {condition.task for condition in map(only_if, tasks) if condition} - set(tasks)
    return _with_conditions([*sorted(deciding), *tasks], only_if) if deciding else tasks


def _probe_runs(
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
        return [Run(encoder, TaskLoader(data).rows([task], settings), settings) for task in chosen]
    except InputError as error:
        raise InputError(
            f"Fitting heads on {encoder.name} needs labelled rows, from the Hub or from --data. {error}"
        ) from error


def _probe_notes(encoder: Model) -> Iterator[str]:
    yield (
        f"The labels come from a linear probe on {encoder.name}, and not from stored task heads. "
        "It is less accurate than the classifier that `hub-release train` makes."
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
        if ClassifierRecord.of(head.folder).tasks[0].weights == encoder.weights_hash:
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
