"""Makes one classifier from an encoder and tasks: the work of `hub-release train`."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from hub_release.artifacts.heads import CLASSIFIER, Classifier, check_head
from hub_release.artifacts.models import is_model_file, resolve_model
from hub_release.core.errors import InputError
from hub_release.core.files import exclusive
from hub_release.core.progress import announce_cost, say
from hub_release.encoder.model import Model
from hub_release.encoder.runtime import Runtime
from hub_release.harness.mistakes import ERRORS
from hub_release.harness.settings import FineTuning, load_protocol, predict_defaults
from hub_release.readers.formats import is_table
from hub_release.tasks.data import cap_rows, load_task_data
from hub_release.tasks.task import Task, load_tasks, table_task
from hub_release.train.examples import pool_examples
from hub_release.train.job import Job

MAX_FOLDS = 20
_WORK, _LOCK = ".train", ".train.lock"


def train_classifier(
    model: str | Path,
    out: str | Path,
    *,
    tasks: Sequence[str | Path] = (),
    test: str | Path | None = None,
    text_column: str | None = None,
    label_column: str | None = None,
    folds: int | None = None,
    data: str | Path | None = None,
    protocol: str | Path = "train",
    seed: int | None = None,
    yes: bool = False,
    trust_remote_code: bool = False,
    runtime: Runtime | None = None,
) -> Classifier:
    """Fine-tune one stock sequence classifier on all the tasks, and return its record with their scores.

    Args:
        model: The encoder: a released name, a Hub id or a folder.
        out: The folder that becomes the checkpoint. After a stop, the same call goes on from there.
        tasks: Bundled names, task files or tables. By default, those that `predict_documents` fits.
        test: A table of test rows, for the one task that is a table.
        text_column: The column of a table that holds the text, if it is not obvious.
        label_column: The same for the label.
        folds: Score by cross-validation with so many folds, and then train on every row.
        data: A folder that holds `benchmarks/`. Without it, bundled tasks are downloaded.
        protocol: A fine-tuning protocol's name or file.
        seed: In place of the protocol's first.
        yes: Go ahead with work that is estimated at over an hour, which otherwise raises InputError.
        trust_remote_code: Run code that comes with the model.
        runtime: Device, precision and memory settings.
    """
    settings, out = load_protocol(protocol), Path(out).expanduser()
    if not isinstance(settings, FineTuning):
        raise InputError(f"The protocol '{settings.name}' does not fine-tune. Leave out --protocol.")
    if folds is not None and not 2 <= folds <= MAX_FOLDS:
        raise InputError(f"--folds must be from 2 to {MAX_FOLDS}, not {folds}.")
    if seed is not None and not 0 <= seed < 2**32:
        raise InputError(f"--seed must be from 0 to 2^32 - 1, not {seed}.")
    _check_out(out)
    chosen = _tasks(tasks or predict_defaults().tasks, test, text_column, label_column)
    loaded = (load_task_data(task, None if data is None else Path(data)) for task in chosen)
    capped = [cap_rows(rows, settings.max_train_rows, settings.max_test_rows) for rows in loaded]
    examples = pool_examples(capped, folds)
    found = Model(resolve_model(model), runtime, trust_remote_code)
    job = Job(found, examples, settings, settings.seeds[0] if seed is None else seed, folds)
    with exclusive(out / _LOCK, f"Another run is writing {out}. Wait for it, or choose another --out."):
        return _finished(job, out) if (out / CLASSIFIER).is_file() else _train(job, out, yes)


def _tasks(
    names: Sequence[str | Path], test: str | Path | None, text: str | None, label: str | None
) -> list[Task]:
    if isinstance(names, str | Path):
        raise InputError("Give a list of one or more tasks.")
    tables = [name for name in names if is_table(Path(name))]
    if test and len(tables) != 1:
        raise InputError("--test goes with one --task that is a table. A task file names its own test rows.")
    if (text or label) and not tables:
        raise InputError("--text-column and --label-column go with a --task that is a table.")
    test = Path(test) if test else None
    return load_tasks(table_task(Path(name), test, text, label) if name in tables else name for name in names)


def _check_out(out: Path) -> None:
    """Without a record, a model's files may only be those that a stopped run had begun to move in."""
    if not ((out / CLASSIFIER).is_file() or (out / _WORK / "new" / CLASSIFIER).is_file()):
        for path in sorted(out.glob("*")):
            if is_model_file(path.name) or path.name == ERRORS:
                raise InputError(f"{path} is not this command's output. Choose another --out.")


def _finished(job: Job, out: Path) -> Classifier:
    record = Classifier.read(out / CLASSIFIER)
    if record.fingerprint != job.fingerprint:
        raise InputError(
            f"{out} holds a classifier of another model, other rows or other settings, which would be lost. "
            "Choose another --out, or delete it."
        )
    check_head(out)
    shutil.rmtree(out / _WORK, ignore_errors=True)
    say(f"{out} already holds this classifier.")
    return record


def _train(job: Job, out: Path, yes: bool) -> Classifier:
    from hub_release.train.training import Training  # only now, so that a mistake is reported at once

    training, new = Training(job, out / _WORK), out / _WORK / "new"
    work = f"Training on {len(job.examples.inputs):,} texts"
    announce_cost(work, training.estimate_seconds(), yes, "a smaller model, or fewer rows or folds")
    record = training.run(new)
    for path in sorted(new.iterdir(), key=lambda path: path.name == CLASSIFIER):  # the record comes last
        path.replace(out / path.name)
    shutil.rmtree(out / _WORK)
    return record
