"""The harness's steps in a study."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from hub_release.artifacts.heads import HEAD, HeadRecord, check_head
from hub_release.artifacts.models import LocalModel, model_inputs
from hub_release.artifacts.registry import load_registry
from hub_release.artifacts.results import BASELINES, model_folder
from hub_release.core.errors import DamagedFile
from hub_release.core.progress import say
from hub_release.core.records import MANIFEST
from hub_release.core.steps import Facts, Step
from hub_release.encoder.model import Model
from hub_release.encoder.runtime import Runtime
from hub_release.harness.baselines import Baseline, as_model, find_model, score_baseline
from hub_release.harness.evaluation import finished_runs, score_model
from hub_release.harness.runs import VERSION, Run, TaskLoader
from hub_release.harness.settings import Protocol, seed_list
from hub_release.tasks.data import task_identity
from hub_release.tasks.sources import task_inputs
from hub_release.tasks.task import Task

_DESCRIBED = {"title", "only_if", "license", "citation"}  # in head.json; changing them trains nothing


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
    chosen_seeds, data = seed_list(protocol, seeds), loader.data

    @cache
    def planned() -> list[Run]:
        found = step_model(name, model, runtime)
        all_rows = [loader.rows(task, protocol) for task in tasks]
        return [Run(found, rows, protocol, seed, demo) for rows in all_rows for seed in chosen_seeds]

    def check() -> None:
        _check_tasks(tasks, protocol, loader)
        if isinstance(model, str) and model not in BASELINES:  # it exists already, so it can be tried
            from hub_release.harness.fitting import estimate_seconds

            estimate_seconds(planned())

    def run(folder: Path) -> Facts:
        runs = planned()
        if isinstance(runs[0].model, Baseline):
            score_baseline(runs, results)
        else:
            score_model(runs, finished_runs(runs, results), results)
        marker = [path.name for path in folder.glob("*.json") if path.name != MANIFEST]  # of current weights
        files = marker + [run.path(results).relative_to(folder).as_posix() for run in runs]
        return {
            "files": files,
            "weights": runs[0].model.weights_hash,
            "source": runs[0].model.source,
            "runs": len(runs),
        }

    settings, inputs = _settings(tasks, protocol, data, demo) | {"seeds": chosen_seeds}, _inputs(tasks, data)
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
    """Write `folder/<task>/`: a stock sequence classifier and its head.json, from the first seed."""
    seed, data = seed_list(protocol, 1)[0], loader.data

    def run(work: Path) -> Facts:
        found, before = step_model(name, model, runtime), step.manifest()
        runs = [Run(found, loader.rows(task, protocol), protocol, seed, demo) for task in tasks]
        for run in runs if before and before.upstream == step.upstream() else ():
            _carry_over(run, folder / run.rows.task.name, work / run.rows.task.name)
        if pending := [run for run in runs if not (work / run.rows.task.name / HEAD).is_file()]:
            from hub_release.harness.fitting import make_heads

            make_heads(pending, work)
        scores = {task.name: HeadRecord.of(work / task.name).score for task in tasks}
        return {"weights": found.weights_hash, "scores": scores}

    described = {
        task.name: dict.fromkeys(_DESCRIBED) | {"title": ""} | task.identity(include=_DESCRIBED)
        for task in tasks
    }
    step = Step(
        f"heads:{name}",
        VERSION,
        folder,
        run,
        settings=_settings(tasks, protocol, data, demo) | {"seed": seed, "descriptions": described},
        needs=[model],
        inputs=_inputs(tasks, data),
        resumable=True,
        check=partial(_check_tasks, tasks, protocol, loader),
        slow_check=True,
    )
    return step


def step_model(name: str, model: Step | str, runtime: Runtime) -> Model:
    """A step's manifest has the hashes of its checkpoint."""
    if isinstance(model, str):
        return as_model(replace(find_model(model), name=name), runtime)
    manifest = model.manifest()
    hashed = {model.folder / file: record for file, record in manifest.outputs.items()} if manifest else {}
    return Model(LocalModel(name, model.folder), runtime, hashed=hashed)


def _check_tasks(tasks: Sequence[Task], protocol: Protocol, loader: TaskLoader) -> None:
    for task in tasks:
        loader.rows(task, protocol)


def _carry_over(run: Run, earlier: Path, target: Path) -> None:
    """Copy an earlier head that this very run would give again, and describe it anew."""
    try:
        record = HeadRecord.of(earlier)
        check_head(earlier)
    except DamagedFile:
        return
    fresh = run.head_record(record.score, record.max_length)
    deciding = attrgetter("weights", "protocol.hash", "data.hash", "kind", "labels", "seed")
    if deciding(record) == deciding(fresh):
        shutil.copytree(earlier, target, ignore=shutil.ignore_patterns(HEAD), dirs_exist_ok=True)
        fresh.write(target / HEAD)
        say(f"  The head for {record.task} is kept, with no training.")


def _settings(tasks: Sequence[Task], protocol: Protocol, data: Path | None, demo: bool) -> dict[str, Any]:
    return {
        "protocol": {"name": protocol.name} | protocol.record.settings,
        "tasks": {task.name: task_identity(task, data) for task in tasks},
        "demo": demo,
    }


def _inputs(tasks: Sequence[Task], data: Path | None) -> dict[str, Path]:
    return {key: path for task in tasks for key, path in task_inputs(task, data).items()}
