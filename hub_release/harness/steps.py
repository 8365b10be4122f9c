"""The harness's steps in a study."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hub_release.artifacts.heads import HeadRecord
from hub_release.artifacts.models import LocalModel, model_inputs, resolve_model
from hub_release.artifacts.registry import load_registry
from hub_release.artifacts.results import model_folder
from hub_release.core.manifest import MANIFEST
from hub_release.core.steps import Facts, Step
from hub_release.encoder.runtime import Runtime
from hub_release.harness.rows import task_rows
from hub_release.harness.runs import VERSION, Run
from hub_release.harness.scoring import finished_runs, score_model
from hub_release.harness.settings import Protocol, seed_list
from hub_release.harness.subject import Subject
from hub_release.tasks.data import task_identity
from hub_release.tasks.sources import task_inputs
from hub_release.tasks.task import Task


def evaluate_step(
    name: str,
    model: Step | str,
    results: Path,
    *,
    tasks: Sequence[Task],
    protocol: Protocol,
    seeds: int,
    data: Path | None,
    demo: bool,
    runtime: Runtime,
) -> Step:
    """Score the checkpoint that a step makes, or a baseline given as MODEL, under the name `name`."""
    chosen_seeds = seed_list(protocol, seeds)

    def run(folder: Path) -> Facts:
        found = resolve_model(model.folder if isinstance(model, Step) else model)
        subject = Subject(LocalModel(name, found.folder, found.source), runtime)
        all_rows = [task_rows(task, protocol, data) for task in tasks]
        runs = [Run(subject, rows, protocol, seed, demo) for rows in all_rows for seed in chosen_seeds]
        score_model(runs, finished_runs(runs, results), results)
        marker = [path.name for path in folder.glob("*.json") if path.name != MANIFEST]  # of current weights
        files = marker + [run.path(results).relative_to(folder).as_posix() for run in runs]
        return {"files": files, "weights": subject.weights, "source": found.source, "runs": len(runs)}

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
    )


def heads_step(
    name: str,
    model: Step,
    folder: Path,
    *,
    tasks: Sequence[Task],
    protocol: Protocol,
    data: Path | None,
    demo: bool,
    runtime: Runtime,
) -> Step:
    """Write `folder/<task>/`: a stock sequence classifier and its head.json, from the first seed."""
    seed = seed_list(protocol, 1)[0]

    def run(work: Path) -> Facts:
        from hub_release.harness.heads import make_heads

        subject = Subject(LocalModel(name, model.folder), runtime)
        make_heads(
            [Run(subject, task_rows(task, protocol, data), protocol, seed, demo) for task in tasks], work
        )
        scores = {task.name: HeadRecord.of(work / task.name).score for task in tasks}
        return {"weights": subject.weights, "scores": scores}

    described = {
        task.name: task.model_dump(mode="json", include={"title", "only_if", "license", "citation"})
        for task in tasks
    }
    return Step(
        f"heads:{name}",
        VERSION,
        folder,
        run,
        settings=_settings(tasks, protocol, data, demo) | {"seed": seed, "descriptions": described},
        needs=[model],
        inputs=_inputs(tasks, data),
        resumable=True,
    )


def _settings(tasks: Sequence[Task], protocol: Protocol, data: Path | None, demo: bool) -> dict[str, Any]:
    return {
        "protocol": {"name": protocol.name} | protocol.record.settings,
        "tasks": {task.name: task_identity(task, data) for task in tasks},
        "demo": demo,
    }


def _inputs(tasks: Sequence[Task], data: Path | None) -> dict[str, Path]:
    return {key: path for task in tasks for key, path in task_inputs(task, data).items()}
