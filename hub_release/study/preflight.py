"""Everything that can be refused before long work starts."""

from collections.abc import Sequence

from hub_release.artifacts.layout import Layout
from hub_release.artifacts.models import resolve_model
from hub_release.core.errors import InputError
from hub_release.core.manifest import MANIFEST
from hub_release.core.steps import Step
from hub_release.study.base import located
from hub_release.study.cost import check_disk
from hub_release.study.execution import protect_training, statuses
from hub_release.study.graph import Graph
from hub_release.tasks.data import load_task_data


def pending_steps(graph: Graph, steps: Sequence[Step], redo: bool, on_cluster: bool) -> list[Step]:
    """The steps that are not done, once nothing stands in their way."""
    found = statuses(steps)
    pending = [step for step in steps if found[step].state != "done"]
    if not pending:
        return []
    refuse_foreign_folders(graph.layout, pending)
    for step in pending:
        # On a cluster, a job's `setup` may bring the server that this machine lacks.
        brought = on_cluster and step.kind == "synthesize" and graph.study.slurm.resources(step.kind).setup
        if not (step.slow_check or brought):
            step.check()
    protect_training(found, redo)
    check_disk(graph, pending, on_cluster)
    if any(step.kind in ("evaluate", "heads") for step in pending):
        for task in graph.every_task:
            load_task_data(task, graph.data)
    for name, baseline in zip(graph.record.baselines, graph.study.baselines, strict=True):
        if any(step.name == f"evaluate:{name}" for step in pending):
            resolve_model(located(baseline, graph.beside))
    for step in pending:
        if step.slow_check:
            step.check()
    return pending


def refuse_foreign_folders(layout: Layout, steps: Sequence[Step]) -> None:
    """A step replaces its folder whole, so it must not take over one of the user's own."""
    if layout.study_file.exists():
        return
    for step in steps:
        if not step.in_place and any(step.folder.glob("*")) and not (step.folder / MANIFEST).exists():
            raise InputError(f"{step.folder} is not a run's, and would be replaced. Choose another --out.")
