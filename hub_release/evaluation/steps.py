"""The steps of a study that score models and train their classifiers."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any

from hub_release.artifacts.classifiers import (
    CLASSIFIER,
    HEAD,
    ROWS,
    ClassifierRecord,
    check_classifier,
    record_file,
)
from hub_release.artifacts.models import LocalModel, model_inputs
from hub_release.artifacts.registry import load_registry
from hub_release.artifacts.results import BASELINES, evaluated, model_folder
from hub_release.classify.baselines import as_model, find_model
from hub_release.classify.data import task_identity
from hub_release.classify.examples import TaskLoader, fitted_together
from hub_release.classify.fitting import Fitter, tfidf_results
from hub_release.classify.protocols import METHODS, Protocol, load_protocol, seed_list
from hub_release.classify.runs import VERSION, Run
from hub_release.classify.saving import described_anew, save_classifier
from hub_release.core.errors import DamagedFile, InputError
from hub_release.core.progress import say
from hub_release.core.records import MANIFEST, Manifest
from hub_release.core.settings import parse
from hub_release.core.steps import Facts, Step
from hub_release.encoder.model import Model
from hub_release.encoder.runtime import Runtime
from hub_release.evaluation.scoring import Scoring, refuse_seen_rows
from hub_release.tasks.sources import task_inputs
from hub_release.tasks.task import Task

_DESCRIBED = {"title", "only_if", "license", "citation"}  # in the record; changing them trains nothing
_SEPARATED = "near_duplicates_together"
_ALL_TASKS = "classifier"  # the folder of a multi-task classifier, and the end of its repository's name


def evaluate_step(
    name: str,
    model: Step | str,
    results: Path,
    *,
    tasks: Sequence[Task],
    protocol: Protocol,
    seeds: int,
    loader: TaskLoader,
    demo: bool,
    runtime: Runtime,
) -> Step:
    """Score the checkpoint that a step makes, or a baseline given as MODEL, under the name `name`."""
    chosen_seeds, groups = seed_list(protocol, seeds), fitted_together(tasks, protocol)

    @cache
    def planned() -> list[Run]:
        found = step_model(name, model, runtime)
        rows = [loader.rows(group, protocol) for group in groups]
        refuse_seen_rows(found, [data for own in rows for data in own], in_training_too=True)
        return [Run(found, own, protocol, seed, demo) for own in rows for seed in chosen_seeds]

    def check() -> None:
        for group in groups:
            loader.rows(group, protocol)
        if isinstance(model, str) and model not in BASELINES:  # it exists already, so it can be tried
            Scoring(planned(), results).estimate_seconds()

    def run(folder: Path) -> Facts:
        runs = planned()
        Scoring(runs, results).run()
        marker = [path.name for path in folder.glob("*.json") if path.name != MANIFEST]  # of current weights
        files = marker + [path.relative_to(folder).as_posix() for run in runs for path in run.paths(results)]
        scored = runs[0].model
        return {"files": files, "weights": scored.weights_hash, "source": scored.source, "runs": len(runs)}

    fitted = [task for group in groups for task in group]
    settings = _settings(fitted, protocol, loader.data, demo) | {"seeds": chosen_seeds}
    if not _keeps_earlier_splits(model_folder(results, name), groups, protocol, loader):
        settings[_SEPARATED] = True
    inputs = _inputs(fitted, loader.data)
    if isinstance(model, str):
        if model not in load_registry().models and Path(model).expanduser().is_dir():
            inputs |= model_inputs("model", Path(model).expanduser())
        else:
            settings["model"] = model
    return Step(
        f"evaluate:{name}",
        VERSION,
        model_folder(results, name),
        run,
        settings=settings,
        needs=[model] if isinstance(model, Step) else [],
        inputs=inputs,
        in_place=True,
        check=check,
        slow_check=True,
    )


def _keeps_earlier_splits(
    folder: Path, groups: Sequence[Sequence[Task]], protocol: Protocol, loader: TaskLoader
) -> bool:
    """Whether the rows are split as they were before near-duplicates were kept together.

    A finished step of that time stays done only if they are.
    """
    if not (own := [group for group in groups if not all(task.as_published for task in group)]):
        return True
    if not (folder / MANIFEST).is_file() or _SEPARATED in Manifest.of(folder).settings:
        return False
    try:
        scored = {result.data.hash for result in evaluated([folder])}
        return all(data.record.hash in scored for group in own for data in loader.rows(group, protocol))
    except InputError:  # running the step will say what is wrong
        return False


def heads_protocol(named: str | None, scoring: str, folder: Path, base_dir: Path) -> Protocol:
    """The protocol of a study's heads. Heads that an earlier release finished keep their own."""
    manifest = Manifest.of(folder) if (folder / MANIFEST).is_file() else None
    if not manifest or any(name.endswith(ROWS) for name in manifest.outputs):
        return load_protocol(named or "train", base_dir)
    protocol, stored = load_protocol(named or scoring, base_dir), manifest.settings["protocol"]
    if stored["name"] != (named or scoring):  # another protocol, or a file that the user may have edited
        return protocol
    seeds = {"seeds": [manifest.settings["seed"]], "default_seeds": 1} if not protocol.deterministic else {}
    return parse(METHODS[stored["method"]], stored | seeds, folder / MANIFEST)


def head_groups(tasks: Sequence[Task], protocol: Protocol) -> dict[str, Sequence[Task]]:
    """The tasks of each of a variant's classifiers, by its folder."""
    return {_ALL_TASKS: tasks} if protocol.method == "multitask" else {task.name: [task] for task in tasks}


def heads_step(
    name: str,
    model: Step,
    folder: Path,
    *,
    tasks: Sequence[Task],
    protocol: Protocol,
    loader: TaskLoader,
    demo: bool,
    runtime: Runtime,
) -> Step:
    """Write stock sequence classifiers with their records into `folder`, from the first seed."""
    seed, data, groups = seed_list(protocol, 1)[0], loader.data, head_groups(tasks, protocol)

    def train(work: Path) -> Facts:
        found, before = step_model(name, model, runtime), step.manifest()
        fitter = Fitter(found, protocol, work / ".state", saving=True)
        for part, group in groups.items():
            run = Run(found, loader.rows(group, protocol), protocol, seed, demo)
            if before and before.upstream == step.upstream():
                _carry_over(run, folder / part, work / part)
            if not record_file(work / part):
                refuse_seen_rows(found, run.tasks)
                tfidf = tfidf_results(run)  # first, so that nothing can fail between the fit and its saving
                save_classifier(run, fitter.fit(run), tfidf, work / part)
        shutil.rmtree(fitter.work, ignore_errors=True)
        scores = {own.task: own.score for part in groups for own in ClassifierRecord.of(work / part).tasks}
        return {"weights": found.weights_hash, "scores": scores}

    described = {
        task.name: dict.fromkeys(_DESCRIBED) | {"title": ""} | task.identity(include=_DESCRIBED)
        for task in tasks
    }
    step = Step(
        f"heads:{name}",
        VERSION,
        folder,
        train,
        settings=_settings(tasks, protocol, data, demo) | {"seed": seed, "descriptions": described},
        needs=[model],
        inputs=_inputs(tasks, data),
        resumable=True,
        check=lambda: [loader.rows(group, protocol) for group in groups.values()],
        slow_check=True,
    )
    return step


def step_model(name: str, model: Step | str, runtime: Runtime) -> Model:
    """The model that a step made, with the hashes from its manifest, or one given as MODEL."""
    if isinstance(model, str):
        return as_model(replace(find_model(model), name=name), runtime)
    manifest = model.manifest()
    hashed = {model.folder / file: record for file, record in manifest.outputs.items()} if manifest else {}
    return Model(LocalModel(name, model.folder), runtime, hashed=hashed)


def _carry_over(run: Run, earlier: Path, target: Path) -> None:
    """Copy an earlier classifier that this very run would give again, and describe it anew."""
    try:
        record = ClassifierRecord.of(earlier)
        check_classifier(earlier)
    except DamagedFile:
        return
    if len(record.tasks) != len(run.tasks):
        return
    fresh = described_anew(record, run)
    deciding = attrgetter("task", "weights", "protocol.hash", "data.hash", "kind", "labels", "seed")
    if list(map(deciding, record.tasks)) == list(map(deciding, fresh.tasks)):
        shutil.copytree(earlier, target, ignore=shutil.ignore_patterns(HEAD, CLASSIFIER), dirs_exist_ok=True)
        fresh.write(target / CLASSIFIER)
        say(f"  The classifier for {run.name} is kept, with no training.")


def _settings(tasks: Sequence[Task], protocol: Protocol, data: Path | None, demo: bool) -> dict[str, Any]:
    # The bundled tasks, which have a `local`, were split as published before there was a key for it.
    published = [task.name for task in tasks if task.as_published and not task.local]
    return {
        "protocol": {"name": protocol.name} | protocol.record.settings,
        "tasks": {task.name: task_identity(task, data) for task in tasks},
        "demo": demo,
    } | ({"as_published": published} if published else {})


def _inputs(tasks: Sequence[Task], data: Path | None) -> dict[str, Path]:
    return {key: path for task in tasks for key, path in task_inputs(task, data).items()}
