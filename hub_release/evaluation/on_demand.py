"""Gives `predict` and the demo a classifier for any MODEL, and trains one the first time if needed."""

import re
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from filelock import FileLock

from hub_release.artifacts.classifiers import record_file
from hub_release.artifacts.models import read_config
from hub_release.classify.examples import TaskLoader
from hub_release.classify.loading import Classifier, running_order
from hub_release.classify.protocols import load_protocol, predict_defaults, seed_list
from hub_release.classify.runs import Run
from hub_release.classify.saving import task_layout
from hub_release.classify.sources import ClassifierSource, find_classifier
from hub_release.core.errors import DamagedFile, InputError
from hub_release.core.files import cache_folder
from hub_release.core.progress import say, stage
from hub_release.encoder.model import Model
from hub_release.encoder.runtime import Runtime
from hub_release.evaluation.scoring import refuse_seen_rows
from hub_release.evaluation.training import TRAINING_PROTOCOL, train_run
from hub_release.tasks.kinds import TASK_KINDS
from hub_release.tasks.loading import load_task, load_tasks
from hub_release.tasks.sources import data_folder
from hub_release.tasks.suites import suites
from hub_release.tasks.task import Task


def load_or_train(
    model: str | Path,
    *,
    tasks: Sequence[str | Path] = (),
    data: str | Path | None = None,
    yes: bool = False,
    trust_remote_code: bool = False,
    runtime: Runtime | None = None,
) -> Classifier:
    """Load MODEL's classifier. An encoder without a classifier for `tasks` is trained, and that is kept."""
    find = partial(find_classifier, trust_remote_code=trust_remote_code, runtime=runtime)
    source = find(model)
    task_names = [_stored_name(str(task)) for task in tasks]
    if source.encoder is None or _has_tasks(source, task_names):
        return Classifier(source, task_names)

    for note in source.notes:
        say(note)
    run = _plan_run(source.encoder, tasks, data_folder(data))
    folder = _train_once(run, yes)
    notes = [*source.notes, *_unused_head_notes(source.encoder)]
    notes.append(f"{source.name} is an encoder, so a classifier was fine-tuned from it.")
    return Classifier(ClassifierSource(source.name, find(folder).checkpoints, notes=notes))


def _stored_name(task: str) -> str:
    """Return the name under which a classifier has a task: `disclosure/sentiment` is `sentiment`."""
    suite, _, name = task.partition("/")
    return name if name in suites().get(suite, ()) else task


def _has_tasks(source: ClassifierSource, task_names: Sequence[str]) -> bool:
    """Return whether the stored classifiers label single texts, for all of the named tasks."""
    stored_names = {
        task.task
        for checkpoint in source.checkpoints
        for task in checkpoint.tasks
        if not TASK_KINDS[task.kind].reads_pairs
    }
    return bool(stored_names) and stored_names >= set(task_names)


def _plan_run(encoder: Model, tasks: Sequence[str | Path], data: Path | None) -> Run:
    """Plan the run that `train` would make. Tasks that `predict` could not use are refused first."""
    protocol = load_protocol(TRAINING_PROTOCOL)
    chosen_tasks = _with_conditions(load_tasks(tasks or predict_defaults().tasks))
    for task in chosen_tasks:
        if task.kind_rules.reads_pairs:
            raise InputError(
                f"The task '{task.name}' reads pairs of texts, and predict has single paragraphs."
            )
    running_order([task_layout(task) for task in chosen_tasks])  # refuses a condition that can never hold
    try:
        with stage("Fetching the labelled texts", 0, 0.1):
            task_data = TaskLoader(data).task_data(chosen_tasks, protocol)
    except InputError as error:
        raise InputError(
            f"{encoder.name} is an encoder, and training it needs labelled rows. {error}"
        ) from error
    refuse_seen_rows(encoder, task_data)
    return Run(encoder, task_data, protocol, seed_list(protocol)[0])


def _with_conditions(tasks: list[Task]) -> list[Task]:
    """Add the bundled tasks that decide, however indirectly, which texts these apply to."""
    names = {task.name for task in tasks}
    for task in tasks:
        if task.only_if and task.only_if.task not in names:
            suite_folder = f"{task.suite}/" if task.suite else ""
            return _with_conditions([load_task(suite_folder + task.only_if.task), *tasks])
    return tasks


def _train_once(run: Run, yes: bool) -> Path:
    """Find the run's classifier in the cache, or train it there."""
    cache = cache_folder() / "classifiers"
    folder = cache / run.fingerprint[:16]
    try:
        cache.mkdir(parents=True, exist_ok=True)
        # A second caller waits for the first, and then finds its classifier.
        lock = FileLock(folder.with_suffix(".lock")).acquire()
    except OSError as error:
        raise InputError(
            f"The classifier cannot be kept in {cache}: {error.strerror}. "
            "Make it with `hub-release train`, and give its folder as MODEL."
        ) from error
    with lock, stage("Training a classifier, which only the first request needs", 0.1, 1):
        if not record_file(folder):
            say(f"{run.model.name} is an encoder. It is trained once, and the result is kept in {folder}.")
        try:
            train_run(run, folder, yes)
        except DamagedFile:
            say(f"{folder} is damaged, so it is trained again.")
            shutil.rmtree(folder)
            train_run(run, folder, yes)
    return folder


def _unused_head_notes(encoder: Model) -> list[str]:
    """Return a note if the model has a head of a kind that cannot be used."""
    architecture = " ".join(read_config(encoder.folder).get("architectures") or ())
    unused = f"The head of {encoder.name} is not used"
    if any((encoder.folder / name).is_file() for name in ("config_setfit.json", "model_head.pkl")):
        return [f"{unused}: it is SetFit's, and loading a pickle runs code."]
    if re.search("TokenClassification|QuestionAnswering|MultipleChoice", architecture):
        return [f"{unused}: a {architecture} labels no whole text."]
    return []
