"""The steps of a study that score models and train their classifiers."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from hub_release.artifacts.classifiers import ClassifierRecord, check_classifier
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.models import LocalModel, model_inputs
from hub_release.artifacts.registry import load_registry
from hub_release.artifacts.results import BASELINES, model_folder
from hub_release.classify.baselines import as_model, find_model
from hub_release.classify.data import TaskData, task_identity
from hub_release.classify.examples import TaskLoader, group_by_classifier
from hub_release.classify.protocols import Protocol, load_protocol, seed_list
from hub_release.classify.runs import VERSION, Run
from hub_release.core.errors import DamagedFile
from hub_release.core.files import hash_value
from hub_release.core.records import MANIFEST
from hub_release.core.steps import Facts, Step
from hub_release.encoder.model import Model
from hub_release.encoder.runtime import Runtime
from hub_release.evaluation.migrations import SPLIT_RULE_KEY, as_finished_earlier, has_earlier_splits
from hub_release.evaluation.scoring import Scoring, refuse_seen_rows
from hub_release.evaluation.training import TRAINING_PROTOCOL, train_run
from hub_release.tasks.sources import task_inputs
from hub_release.tasks.task import Task

# A classifier's record holds these keys of a task, but changing them needs no training.
_METADATA_DEFAULTS = {"title": "", "only_if": None, "license": None, "citation": None}
_CLASSIFIER_FOLDER = "classifier"  # also the end of its repository's name


@dataclass(frozen=True)
class StudyContext:
    """What all of a study's scoring and training steps share."""

    layout: Layout
    loader: TaskLoader
    runtime: Runtime
    demo: bool = False


def evaluate_step(
    name: str,
    model: Step | str,
    context: StudyContext,
    *,
    tasks: Sequence[Task],
    protocol: Protocol,
    seeds: int,
) -> Step:
    """Build the step that scores a model under `name`. `model` is the step that makes it, or a MODEL."""
    chosen_seeds = seed_list(protocol, seeds)
    groups = group_by_classifier(tasks, protocol)
    results_folder = context.layout.results
    folder = model_folder(results_folder, name)

    def load_groups() -> list[list[TaskData]]:
        return [context.loader.task_data(group, protocol) for group in groups]

    @cache
    def plan_runs() -> list[Run]:
        encoder = step_model(name, model, context.runtime)
        loaded = load_groups()
        refuse_seen_rows(encoder, list(chain(*loaded)), check_training_rows=True)
        return [
            Run(encoder, group, protocol, seed, context.demo) for group in loaded for seed in chosen_seeds
        ]

    def check() -> None:
        load_groups()
        if isinstance(model, str) and model not in BASELINES:  # it exists already, so it can be tried
            Scoring(plan_runs(), results_folder).estimate_seconds()

    def score(out: Path) -> Facts:
        runs = plan_runs()
        Scoring(runs, results_folder).run()
        # Beside the manifest lies one file, which marks the current weights.
        files = [path.name for path in out.glob("*.json") if path.name != MANIFEST]
        files += [
            path.relative_to(out).as_posix() for run in runs for path in run.result_paths(results_folder)
        ]
        encoder = runs[0].model
        return {"files": files, "weights": encoder.weights_hash, "source": encoder.source, "runs": len(runs)}

    fitted_tasks = list(chain(*groups))
    settings = _hash_secrets(_task_settings(fitted_tasks, context))
    settings |= {"protocol": {"name": protocol.name} | protocol.record.settings, "seeds": chosen_seeds}
    if not has_earlier_splits(folder, groups, protocol, context.loader):
        settings[SPLIT_RULE_KEY] = True
    inputs = _task_files(fitted_tasks, context)
    if isinstance(model, str):
        if model not in load_registry().models and Path(model).expanduser().is_dir():
            inputs |= model_inputs("model", Path(model).expanduser())
        else:
            settings["model"] = model
    return Step(
        f"evaluate:{name}",
        VERSION,
        folder,
        score,
        settings=settings,
        needs=[model] if isinstance(model, Step) else [],
        inputs=inputs,
        in_place=True,
        check=check,
        slow_check=True,
    )


def heads_step(name: str, model: Step, context: StudyContext, *, tasks: Sequence[Task]) -> Step:
    """Build the step that trains one classifier of all the tasks from a variant, as `train` does."""
    protocol = load_protocol(TRAINING_PROTOCOL)
    folder = context.layout.heads(name)

    def train(work: Path) -> Facts:
        encoder = step_model(name, model, context.runtime)
        task_data = context.loader.task_data(tasks, protocol)
        refuse_seen_rows(encoder, task_data)
        run = Run(encoder, task_data, protocol, seed_list(protocol)[0], context.demo)
        _copy_if_unchanged(run, folder / _CLASSIFIER_FOLDER, work / _CLASSIFIER_FOLDER)
        record = train_run(run, work / _CLASSIFIER_FOLDER)
        return {"weights": encoder.weights_hash, "scores": {task.task: task.score for task in record.tasks}}

    descriptions = {
        task.name: _METADATA_DEFAULTS | task.identity(include=set(_METADATA_DEFAULTS)) for task in tasks
    }
    # The protocol is in the classifier's record and not here, so a release that improves it retrains nothing.
    settings = _task_settings(tasks, context) | {"descriptions": descriptions}
    step = Step(
        f"heads:{name}",
        VERSION,
        folder,
        train,
        settings=settings,
        needs=[model],
        inputs=_task_files(tasks, context),
        resumable=True,
        check=lambda: context.loader.task_data(tasks, protocol),
        slow_check=True,
    )
    return as_finished_earlier(step) or step


def step_model(name: str, model: Step | str, runtime: Runtime) -> Model:
    """Return the model that a step made, with the hashes from its manifest, or resolve a MODEL."""
    if isinstance(model, str):
        return as_model(replace(find_model(model), name=name), runtime)
    manifest = model.manifest()
    records = {model.folder / file: record for file, record in manifest.outputs.items()} if manifest else {}
    return Model(LocalModel(name, model.folder), runtime, file_records=records)


def _copy_if_unchanged(run: Run, classifier: Path, target: Path) -> None:
    """Copy the step's last classifier if the run would give it again, as when only a title changed."""
    try:
        is_same = ClassifierRecord.of(classifier).fingerprint == run.fingerprint
        check_classifier(classifier)
    except DamagedFile:
        return
    if is_same and not target.exists():
        partial_copy = shutil.copytree(classifier, target.with_name(".copy"), dirs_exist_ok=True)
        partial_copy.rename(target)


def _task_settings(tasks: Sequence[Task], context: StudyContext) -> dict[str, Any]:
    """Return what a step's manifest says of its tasks. An empty list is left out, as in earlier manifests."""
    identities = {task.name: task_identity(task, context.loader.data) for task in tasks}
    task_lists = {
        # The bundled tasks, which have a `local`, were split as published before there was a key for it.
        "as_published": [task.name for task in tasks if task.as_published and not task.local],
        "public": [task.name for task in tasks if task.public],
    }
    settings = {"tasks": identities, "demo": context.demo}
    return settings | {key: names for key, names in task_lists.items() if names}


def _task_files(tasks: Sequence[Task], context: StudyContext) -> dict[str, Path]:
    return {key: path for task in tasks for key, path in task_inputs(task, context.loader.data).items()}


def _hash_secrets(setting: Any, key: str = "") -> Any:
    """Hash each address that may hold a password or a signature. The manifest lies among shared results."""
    if isinstance(setting, dict):
        return {name: _hash_secrets(nested, name) for name, nested in setting.items()}
    if isinstance(setting, list):
        return [_hash_secrets(nested) for nested in setting]
    may_be_secret = key == "url" and ("@" in setting or "?" in setting)
    return hash_value(setting) if may_be_secret else setting


def classifier_names(step: Step, tasks: Sequence[Task]) -> list[str]:
    """Name the classifiers of a heads step. An earlier release could make one for each task."""
    earlier_protocol = step.settings.get("protocol")
    if earlier_protocol and earlier_protocol["method"] != "multitask":
        return [task.name for task in tasks]
    return [_CLASSIFIER_FOLDER]
