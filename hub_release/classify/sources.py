"""Finds the stored classifier that MODEL stands for. It needs no torch, so a mistake shows at once."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from hub_release.artifacts.classifiers import (
    ClassifierRecord,
    LogitLayout,
    TaskLayout,
    TaskRecord,
    classifier_folders,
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
from hub_release.artifacts.release import RELEASE, ReleaseRecord, RepoNames, hub_id, results_repo
from hub_release.artifacts.study import StudyRecord
from hub_release.core.errors import DamagedFile, InputError
from hub_release.core.files import hash_file
from hub_release.core.hub_errors import hub_errors
from hub_release.encoder.model import Model
from hub_release.encoder.runtime import Runtime

_MAX_ONNX_WINDOW = 1024


@dataclass(frozen=True)
class OnnxExport:
    """A checkpoint's export, and which of its files to run."""

    record: ExportRecord
    precision: Precision

    @property
    def file_name(self) -> str:
        """The path of that file within the checkpoint's folder."""
        return ONNX_FILES[self.precision]


@dataclass(frozen=True)
class ClassifierCheckpoint:
    """A stock sequence classifier, and what its logits mean."""

    model: Model
    tasks: list[TaskLayout]
    records: list[TaskRecord]  # one for each task, or none
    max_length: int | None

    @classmethod
    def of(cls, model: Model) -> Self:
        """Read a classifier's tasks from its record, or else from its configuration."""
        layout = LogitLayout.of(model.folder)
        if record_file(model.folder):
            return cls(model, layout.tasks, ClassifierRecord.of(model.folder).tasks, layout.max_length)
        config = read_config(model.folder)
        if has_adapter(model.folder):  # the labels may be its own, and not its base's
            from hub_release.encoder import checkpoints

            network = checkpoints.load_sequence_classifier(
                model.folder, trust_remote_code=model.trust_remote_code
            )
            config = network.config.to_dict()
        tasks = layout.tasks_for_labels(model.name, class_labels(config), config.get("problem_type"))
        return cls(model, tasks, [], layout.max_length)

    @cached_property
    def export(self) -> OnnxExport | None:
        """The checkpoint's export, where that is the faster way to run it."""
        folder = self.model.folder
        record = ExportRecord.of(folder, self.model.weights_hash)
        # A graph's attention is dense, so its memory grows with the square of a window.
        if not record or min(record.window, self.max_length or record.window) > _MAX_ONNX_WINDOW:
            return None
        precision = self.model.runtime.onnx_precision(has_int8="int8" in record.graphs)
        if not precision or not (folder / ONNX_FILES[precision]).is_file():  # a download has only one file
            return None
        for name in (ONNX_FILES[precision], ONNX_TOKENIZER):
            if not (folder / name).is_file() or hash_file(folder / name) != record.files.get(name):
                raise DamagedFile(
                    f"{folder / name} is damaged or was edited. Run `hub-release export` again."
                )
        return OnnxExport(record, precision)

    @property
    def effective_records(self) -> list[TaskRecord]:
        """The tasks' records, with the scores of the export's file where that is what runs."""
        scores = self.export.record.scores.get(self.export.precision) if self.export else None
        if not scores:
            return self.records
        return [score.applied_to(record) for score, record in zip(scores, self.records, strict=True)]


@dataclass
class ClassifierSource:
    """The checkpoints that MODEL stands for. An encoder has those that were made from it, if any."""

    name: str
    checkpoints: list[ClassifierCheckpoint]
    encoder: Model | None = None
    notes: list[str] = field(default_factory=list)


def find_classifier(
    model: str | Path, *, trust_remote_code: bool = False, runtime: Runtime | None = None
) -> ClassifierSource:
    """Resolve a classifier, a folder of classifiers, or an encoder that a study may have given one."""

    def read_checkpoints(local_models: list[LocalModel]) -> list[ClassifierCheckpoint]:
        return [ClassifierCheckpoint.of(Model(local, runtime, trust_remote_code)) for local in local_models]

    heads = _heads_in_folder(model)
    if heads:
        return ClassifierSource(Path(model).resolve().name, read_checkpoints(heads))
    local_model = resolve_model(model)
    if record_file(local_model.folder) or is_classifier(local_model.folder):
        return ClassifierSource(local_model.name, read_checkpoints([local_model]))
    encoder = Model(local_model, runtime, trust_remote_code)
    heads, notes = _find_heads(encoder)
    return ClassifierSource(encoder.name, read_checkpoints(heads), encoder, notes)


def _heads_in_folder(model: str | Path) -> list[LocalModel]:
    """List the classifiers in a folder such as `heads/<variant>/`. Any other MODEL gives an empty list."""
    folder = Path(model).expanduser()
    if model in load_registry().models or (folder / "config.json").is_file():
        return []
    return [LocalModel(head.name, head) for head in classifier_folders(folder)]


def _find_heads(encoder: Model) -> tuple[list[LocalModel], list[str]]:
    """Find the classifiers that a study made from these very weights, with notes on any others."""
    try:
        candidates = _published_heads(encoder) if encoder.source else _study_heads(encoder.folder)
    except InputError as error:
        return [], [f"The classifier of {encoder.name} could not be looked up. {error}"]
    heads = []
    notes = []
    for head in candidates:
        if ClassifierRecord.of(head.folder).tasks[0].weights == encoder.weights_hash:
            heads.append(head)
        else:
            notes.append(f"The stored classifier '{head.name}' is left out: it was made from other weights.")
    return heads, notes


def _study_heads(checkpoint: Path) -> list[LocalModel]:
    """List the classifiers of a checkpoint that lies in a study's folder."""
    layout = Layout(checkpoint.parent.parent)
    in_study = layout.checkpoint(checkpoint.name) == checkpoint
    return _heads_in_folder(layout.heads(checkpoint.name)) if in_study else []


def _published_heads(model: Model) -> list[LocalModel]:
    """Fetch the classifiers that were published beside a study's model, under the same tag."""
    from huggingface_hub import hf_hub_download

    try:
        release = ReleaseRecord.read(model.folder / RELEASE)
    except DamagedFile:  # somebody else's model
        return []
    if not release.study:
        return []
    repo_id = str(hub_id(model.source))
    namespace = repo_id.partition("/")[0]
    dataset = results_repo(release.study, namespace)
    with hub_errors(f"the dataset {dataset}@{release.tag}"):
        listing = hf_hub_download(dataset, "study.json", repo_type="dataset", revision=release.tag)
    names = RepoNames(StudyRecord.read(Path(listing)), namespace)
    return [
        resolve_model(f"{names.head(variant, head)}@{release.tag}")
        for variant, heads in names.study.heads.items()
        if names.model(variant) == repo_id
        for head in heads
    ]
