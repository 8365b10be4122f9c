"""Planning and running a study."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hub_release.core.errors import InputError, suggest
from hub_release.core.progress import say
from hub_release.core.steps import exclusive
from hub_release.study import slurm
from hub_release.study.cost import costs, disk_needed
from hub_release.study.execution import run_steps, statuses
from hub_release.study.graph import Graph
from hub_release.study.preflight import pending_steps

_EXECUTORS = ("local", "slurm")


@dataclass(frozen=True)
class PlannedStep:
    name: str
    done: bool
    state: str  # done, stale, to do, waiting, or a Slurm job's queued or running
    reason: str | None
    tokens: int | None
    disk: int  # bytes


@dataclass(frozen=True)
class Plan:
    out: Path
    steps: list[PlannedStep]
    disk_needed: int  # bytes, at the peak of the steps that are not done


@dataclass(frozen=True)
class StudyRun:
    out: Path
    ran: list[str]  # the names of the steps that were not done before


def plan_study(
    study: str | Path, *, out: str | Path | None = None, data: str | Path | None = None, extras: bool = False
) -> Plan:
    """A study's steps with their state and estimated cost. It downloads and writes nothing."""
    graph = Graph(study, _path(out), _path(data), extras)
    found, estimates, jobs = statuses(graph.steps), costs(graph), slurm.job_notes(graph.layout)
    steps = []
    for step, status in found.items():
        done = status.state == "done"
        live, note = (None, None) if done else jobs.get(step.name, (None, None))
        cost = estimates[step]
        steps.append(
            PlannedStep(step.name, done, live or status.state, note or status.reason, cost.tokens, cost.disk)
        )
    pending = [step for step, status in found.items() if status.state != "done"]
    return Plan(graph.layout.root, steps, disk_needed(graph, pending))


def run_study(
    study: str | Path,
    *,
    out: str | Path | None = None,
    data: str | Path | None = None,
    until: str | None = None,
    extras: bool = False,
    redo: bool = False,
    executor: Literal["local", "slurm"] = "local",
) -> StudyRun:
    """Run the steps of a study that are not done, into `out` (default: `runs/<name>`)."""
    if executor not in _EXECUTORS:
        raise InputError(f"There is no executor '{executor}'. {suggest(executor, _EXECUTORS)}")
    graph = Graph(study, _path(out), _path(data), extras)
    layout, steps = graph.layout, graph.until(until)
    refusal = f"Another run is using {layout.root}. Wait for it to end, or choose another --out."
    with exclusive(layout.root / ".lock", refusal):
        slurm.refuse_if_queued(layout)
        pending = pending_steps(graph, steps, redo, on_cluster=executor == "slurm")
        graph.record.write(layout.study_file)
        if graph.study.demo:
            say("This is a demo: its data is model-written, and its figures say nothing about real models.")
        if executor == "slurm" and pending:
            slurm.run_on_cluster(graph, pending, redo)
            return StudyRun(layout.root, [step.name for step in pending])
        return StudyRun(layout.root, run_steps(pending, layout.work, redo))


def _path(path: str | Path | None) -> Path | None:
    return None if path is None else Path(path).expanduser()
