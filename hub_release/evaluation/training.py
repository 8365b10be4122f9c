"""Scores one encoder as `evaluate` does, and keeps its classifier: the work of `hub-release train`."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hub_release.artifacts.classifiers import (
    ALWAYS_LOADED,
    CHECKSUMS,
    CLASSIFIER,
    ROWS,
    ClassifierRecord,
    check_classifier,
)
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.models import resolve_model
from hub_release.artifacts.results import BASELINES, mark_current
from hub_release.classify.baselines import Baseline
from hub_release.classify.data import unsplit_row_count
from hub_release.classify.examples import TaskLoader
from hub_release.classify.fitting import Fitter
from hub_release.classify.mistakes import errors_beside, is_errors_file, write_errors
from hub_release.classify.protocols import FineTuning, load_protocol, predict_defaults, with_options
from hub_release.classify.runs import Run
from hub_release.classify.saving import refresh_metadata, save_classifier, save_task_definitions
from hub_release.core.errors import InputError
from hub_release.core.files import file_lock
from hub_release.core.outputs import refuse_foreign, replace_outputs
from hub_release.core.progress import announce_cost, format_size, say
from hub_release.encoder.model import Model
from hub_release.encoder.runtime import Runtime
from hub_release.evaluation.scoring import Scoring, refuse_seen_rows
from hub_release.tasks.loading import load_requested_tasks, load_tasks
from hub_release.tasks.options import TableOptions
from hub_release.tasks.sources import data_folder
from hub_release.tasks.task import Task

TRAINING_PROTOCOL = "fast"
_WORK = ".train"
_LOCK = ".train.lock"
_SMALL_TABLE_ROWS = 5000
_SMALL_TABLE_FOLDS = 5  # with fewer, the spread between folds gives a very wide interval
_SPARE_BYTES = 20_000_000  # for the tokenizer and the records


def train_classifier(  # noqa: PLR0913
    model: str | Path,
    out: str | Path,
    *,
    tasks: Any = (),
    max_length: int | None = None,
    data: str | Path | None = None,
    protocol: str | Path = TRAINING_PROTOCOL,
    seed: int | None = None,
    yes: bool = False,
    trust_remote_code: bool = False,
    runtime: Runtime | None = None,
    **table_options: Any,
) -> ClassifierRecord:
    """Fine-tune one stock sequence classifier on all the tasks, and return its record with their scores.

    Args:
        model: The encoder: a released name, a Hub id or a folder.
        out: The folder that becomes the checkpoint. After a stop, the same call goes on from there.
            The wrong rows hold your texts, so they are written beside it, to `<out>-errors.csv`.
        tasks: Bundled names, task files, tables, DataFrames or Datasets. By default, the suite `disclosure`.
        max_length: The tokens of a text that are read. By default, all.
        data: A folder that holds copies of the bundled tasks. Without it, they are downloaded.
        protocol: A fine-tuning protocol's name or file.
        seed: In place of the protocol's first.
        yes: Go ahead with work that is estimated at over an hour, which otherwise raises InputError.
        trust_remote_code: Run code that comes with the model.
        runtime: Device, precision and memory settings.
        table_options: How to read and split a table, as on the command line: `text_column`, `label_column`,
            `multilabel`, `group_column`, `test`, `folds` and `fold_column`.
    """
    options = TableOptions(**table_options)
    out = Path(out).expanduser()
    chosen_protocol = with_options(load_protocol(protocol), max_length=max_length)
    if not isinstance(chosen_protocol, FineTuning):
        raise InputError(f"The protocol '{chosen_protocol.name}' does not fine-tune. Leave out --protocol.")
    if seed is None:
        seed = chosen_protocol.seeds[0]
    elif not 0 <= seed < 2**32:
        raise InputError(f"--seed must be from 0 to 2^32 - 1, not {seed}.")

    errors_file = errors_beside(out)
    is_new = not (out / CLASSIFIER).is_file()
    if is_new:  # never write over files that some other program made
        refuse_foreign(out, [], [*sorted(ALWAYS_LOADED), CHECKSUMS, ROWS])
        if not is_errors_file(errors_file):
            refuse_foreign(errors_file.parent, [], [errors_file.name])

    chosen_tasks = load_requested_tasks(tasks, options) or load_tasks(predict_defaults().tasks)
    data = data_folder(data)
    folds = _default_folds(chosen_tasks, data) if options.folds is None else options.folds
    task_data = TaskLoader(data, folds=folds).task_data(chosen_tasks, chosen_protocol)
    encoder = Model(resolve_model(model), runtime, trust_remote_code)
    refuse_seen_rows(encoder, task_data)

    run = Run(encoder, task_data, chosen_protocol, seed)
    record = train_run(run, out, yes)
    if is_new or not errors_file.exists():
        _write_wrong_rows(run, out, errors_file)
    return record


def _default_folds(tasks: Sequence[Task], data: Path | None) -> int | None:
    """Choose cross-validation for small tables without splits, where a test split would be too small."""
    row_count = sum(unsplit_row_count(task, data) or 0 for task in tasks)
    if not 0 < row_count < _SMALL_TABLE_ROWS or any(task.fold or task.folds for task in tasks):
        return None
    say(f"{row_count:,} rows are scored by {_SMALL_TABLE_FOLDS} folds. The classifier then learns from all.")
    return _SMALL_TABLE_FOLDS


def _write_wrong_rows(run: Run, out: Path, path: Path) -> None:
    """Write the rows that the classifier in `out` got wrong, from the results that lie with it."""
    results = run.read_results(Layout(out).results)
    if results is None:
        return
    try:
        write_errors(path, zip(results, (data.test for data in run.tasks), strict=True))
    except OSError as error:
        say(f"The classifier is saved, but its wrong rows cannot be written to {path}: {error.strerror}.")


def train_run(run: Run, out: Path, yes: bool = True) -> ClassifierRecord:
    """Make the run's classifier in `out`, unless it is there. Every command gets its classifiers this way."""
    with file_lock(out / _LOCK, f"Another run is writing {out}. Wait for it, or choose another --out."):
        record = (
            _reuse_classifier(run, out) if (out / CLASSIFIER).is_file() else _train_and_save(run, out, yes)
        )
        shutil.rmtree(out / _WORK, ignore_errors=True)
    return record


def _reuse_classifier(run: Run, out: Path) -> ClassifierRecord:
    """Check that `out` holds this run's classifier, and bring its tasks' descriptions up to date."""
    stored = ClassifierRecord.of(out)
    if stored.fingerprint != run.fingerprint:
        raise InputError(
            f"{out} holds a classifier of another model, other rows or other settings, which would be lost. "
            "Choose another --out, or delete it."
        )
    check_classifier(out)
    say(f"{out} already holds this classifier.")
    save_task_definitions(run)
    record = refresh_metadata(stored, run)
    if record != stored:
        record.write(out / CLASSIFIER)
        say("Its record now has the tasks' new descriptions.")
    return record


def _train_and_save(run: Run, out: Path, yes: bool) -> ClassifierRecord:
    """Fit the run and its baselines, and move the finished classifier into `out`."""
    from hub_release.encoder.trials import try_saving_tokenizer

    try_saving_tokenizer(run.model.folder, run.model.trust_remote_code)
    fitter = Fitter(run.model, run.protocol, out / _WORK, keep_network=True)
    cost = fitter.estimate([run])
    staging_folder = out / _WORK / "new"
    shutil.rmtree(staging_folder, ignore_errors=True)
    needed_bytes = cost.weight_bytes + _SPARE_BYTES
    free_bytes = shutil.disk_usage(out).free
    if free_bytes < needed_bytes:
        raise InputError(
            f"The classifier needs {format_size(needed_bytes)}, and the disk of {out} has "
            f"{format_size(free_bytes)} free. Free some space, or choose another --out."
        )
    work = f"Training on {max(len(data.train) for data in run.tasks):,} texts"
    announce_cost(work, cost.seconds, yes, "a smaller model, fewer rows or folds, or --max-length")

    # The baselines come first, so that nothing can fail between the fit and its saving.
    layout = Layout(out)
    baseline_results = {
        name: Scoring([replace(run, model=Baseline(name))], layout.baselines).run() for name in BASELINES
    }
    outcome = fitter.fit(run)
    if shutil.disk_usage(out).free < needed_bytes:
        fitter.clean_up(run)  # the training state, of up to three times the weights, makes room for them
    record = save_classifier(run, outcome, baseline_results["tfidf"], staging_folder)
    mark_current(layout.results, run.model.name, run.model.weights_hash)
    run.write_results(outcome.results, layout.results)
    replace_outputs(staging_folder, out, [], CLASSIFIER)
    return record
