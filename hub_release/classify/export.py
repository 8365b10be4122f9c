"""Writes a classifier as ONNX, in fp32 and int8, and checks both files: the work of `hub-release export`."""

import errno
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hub_release.artifacts.classifiers import (
    ClassifierRecord,
    TaskRecord,
    check_classifier,
    definitions_file,
    task_definitions,
)
from hub_release.artifacts.exports import ExportRecord, ExportScore, model_hash
from hub_release.artifacts.models import (
    EXPORT,
    ONNX_FILES,
    ONNX_TOKENIZER,
    is_classifier,
    parameter_count,
    resolve_model,
    weight_files,
)
from hub_release.classify.data import Split
from hub_release.classify.examples import TaskLoader
from hub_release.classify.logits import select_logits, task_columns
from hub_release.classify.mistakes import score_classes
from hub_release.classify.sources import ClassifierCheckpoint
from hub_release.core.errors import InputError
from hub_release.core.files import file_lock, hash_file
from hub_release.core.outputs import names_under, refuse_foreign, replace_outputs
from hub_release.core.progress import format_size, say
from hub_release.core.settings import parse
from hub_release.encoder.model import Model
from hub_release.tasks.kinds import TASK_KINDS, Labels
from hub_release.tasks.sources import data_folder
from hub_release.tasks.task import Task

MAX_INT8_LOSS = 1.0  # points, on average over the tasks
MIN_INT8_AGREEMENT = 98.0  # percent of rows, where the classifier has no held-out rows to score
_MAX_ONNX_BYTES = 2_000_000_000  # the limit of one file
_COPIES_ON_DISK = 2.3  # fp32, the copy that the quantiser makes, and int8
_SPARE_BYTES = 1_000_000
_SCRATCH_PREFIX = ".export-"


def export_classifier(
    folder: str | Path, *, data: str | Path | None = None, trust_remote_code: bool = False
) -> ExportRecord:
    """Write `onnx/` beside a classifier, and return its record.

    int8 is kept if it loses under a point on the test rows or, after cross-validation, keeps 98% of labels.

    Args:
        folder: The classifier, such as the `out` of `train_classifier`.
        data: The folder with copies of the bundled tasks, if `train_classifier` was given one.
        trust_remote_code: Run code that comes with the model.
    """
    model = Model(resolve_model(Path(folder)), trust_remote_code=trust_remote_code)
    folder = model.folder
    if not is_classifier(folder):
        raise InputError(f"{folder} is not a classifier. Make one from it with `hub-release train`.")
    fp32_bytes = 4 * parameter_count(folder) or sum(file.stat().st_size for file in weight_files(folder))
    if fp32_bytes > _MAX_ONNX_BYTES:
        raise InputError(f"{folder} is over 2 GB in fp32, the limit of an ONNX file. Export a smaller model.")
    checkpoint = ClassifierCheckpoint.of(model)
    if checkpoint.records:
        check_classifier(folder)
    test_splits = _load_test_rows(checkpoint, data_folder(data))
    record_path = folder / EXPORT
    earlier_files = [EXPORT, *ExportRecord.read(record_path).files] if record_path.is_file() else []
    refuse_foreign(folder, earlier_files, [EXPORT, ONNX_TOKENIZER, *ONNX_FILES.values()])
    with file_lock(folder / ".export.lock", f"Another run is exporting {folder}. Wait for it."):
        for leftover in folder.glob(f"{_SCRATCH_PREFIX}*/"):  # of a run that was killed
            shutil.rmtree(leftover)
        _check_disk(folder, _COPIES_ON_DISK * fp32_bytes + _SPARE_BYTES)
        with TemporaryDirectory(prefix=_SCRATCH_PREFIX, dir=folder) as scratch, _full_disk_errors(folder):
            record = _export(checkpoint, test_splits, Path(scratch))
            replace_outputs(Path(scratch), folder, earlier_files, EXPORT)
    return record


def _check_disk(folder: Path, needed: float) -> None:
    free = shutil.disk_usage(folder).free
    if free < needed:
        raise InputError(
            f"The export needs {format_size(needed)} while it is made, and the disk of {folder} has "
            f"{format_size(free)} free. Free some space, or export a copy on another disk."
        )


@contextmanager
def _full_disk_errors(folder: Path) -> Iterator[None]:
    """Raise the system's error if the disk fills. ONNX cuts its file short, and fails on reading it."""
    try:
        yield
    except Exception as error:
        if shutil.disk_usage(folder).free < _SPARE_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from error
        raise


def _export(checkpoint: ClassifierCheckpoint, test_splits: Sequence[Split], out: Path) -> ExportRecord:
    """Write the export's files and its record into the empty folder `out`."""
    from hub_release.encoder.checkpoints import load_sequence_classifier
    from hub_release.encoder.onnx_export import quantize, write_onnx, write_tokenizer

    model = checkpoint.model
    tokenizer = model.tokenizer(checkpoint.max_length)
    fp32_file = out / ONNX_FILES["fp32"]
    int8_file = out / ONNX_FILES["int8"]
    fp32_file.parent.mkdir()
    write_tokenizer(tokenizer.stock, out / ONNX_TOKENIZER)
    network = load_sequence_classifier(model.folder, trust_remote_code=model.trust_remote_code)
    write_onnx(network.eval(), tokenizer.stock.model_input_names, tokenizer.window, fp32_file)
    record = ExportRecord(
        model=model_hash(model.folder, model.weights_hash), window=tokenizer.window, files={}, scores={}
    )
    if test_splits:
        quantize(fp32_file, int8_file)
        predictions = {
            name: _predict(checkpoint, test_splits, out, file) for name, file in ONNX_FILES.items()
        }
        for precision in ONNX_FILES:
            tasks = zip(
                checkpoint.records, test_splits, predictions[precision], predictions["fp32"], strict=True
            )
            record.scores[precision] = [_score(*task) for task in tasks]
        if not _is_int8_good_enough(record):
            int8_file.unlink()
    record.files.update({name: hash_file(out / name) for name in names_under(out)})
    record.write(out / EXPORT, indent=None)
    return record


def _is_int8_good_enough(record: ExportRecord) -> bool:
    if record.int8_loss is not None and record.int8_loss >= MAX_INT8_LOSS:
        return False
    return record.int8_agreement is None or record.int8_agreement >= MIN_INT8_AGREEMENT


def _load_test_rows(checkpoint: ClassifierCheckpoint, data: Path | None) -> list[Split]:
    """Load each task's scored rows again. There are none unless this user trained the classifier."""
    folder = checkpoint.model.folder
    records = checkpoint.records
    tasks = [parse(Task, task, folder) for task in task_definitions(folder)]
    if not (records and tasks):
        return []
    settings = records[0].protocol.settings
    folds = None if any(task.fold for task in tasks) else ClassifierRecord.of(folder).folds
    remedy = f"Restore them, or delete {definitions_file(folder)} to export fp32 alone."
    loader = TaskLoader(data, records[0].data.splits, folds)
    try:
        loaded = loader.load(tasks, settings.get("max_train_rows"), settings.get("max_test_rows"))
    except InputError as error:
        raise InputError(f"The export is scored on the classifier's test rows. {error} {remedy}") from error
    for record, task_data in zip(records, loaded, strict=True):
        if task_data.record.hash != record.data.hash:
            raise InputError(
                f"The rows of the task {record.task} are not those that {folder} was scored on. "
                f"Give the --data that `train` had. If they have changed: {remedy}"
            )
    return [task_data.test for task_data in loaded]


def _predict(
    checkpoint: ClassifierCheckpoint, test_splits: Sequence[Split], folder: Path, file: str
) -> list[Labels]:
    """Return one ONNX file's labels for each task's rows."""
    from hub_release.encoder.onnx_engine import OnnxEngine

    inputs = list(dict.fromkeys(row for test in test_splits for row in test.inputs))
    say(f"Running {file} on {len(inputs):,} texts")
    docs = checkpoint.model.tokenizer(checkpoint.max_length)(inputs)
    logits_by_input = dict(zip(inputs, OnnxEngine(folder / file).classify(docs), strict=True))
    columns_by_task = task_columns(len(record.labels) for record in checkpoint.records)
    return [
        TASK_KINDS[record.kind].decide(select_logits(logits_by_input, test.inputs, columns))
        for record, test, columns in zip(checkpoint.records, test_splits, columns_by_task, strict=True)
    ]


def _score(record: TaskRecord, test: Split, predictions: Labels, fp32_predictions: Labels) -> ExportScore:
    """Score one ONNX file's labels on a task, and measure how often they agree with fp32's."""
    from hub_release.classify.metrics import measure

    agreement = 100 * np.mean([a == b for a, b in zip(predictions, fp32_predictions, strict=True)])
    if record.cross_validated:  # the saved classifier has learnt every row, so they give no score
        return ExportScore(task=record.task, agreement=agreement)
    score = measure(record.kind, test.labels, predictions, len(record.labels))
    # The rows are the same and nearly all answers too, so the classifier's interval moves with the score.
    shift = score - record.score
    return ExportScore(
        task=record.task,
        agreement=agreement,
        score=score,
        low=None if record.low is None else max(0, record.low + shift),
        high=None if record.high is None else min(100, record.high + shift),
        classes=score_classes(record, test.labels, predictions),
    )
