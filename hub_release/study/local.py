"""Runs a study's steps on this machine: side by side if its models are small, and else one at a time."""

import sys
from collections.abc import Sequence

from hub_release.core.steps import Step
from hub_release.study.base import hidden_width
from hub_release.study.execution import Execution
from hub_release.study.graph import Graph

_NEED_TORCH = ("pretrain", "merge", "evaluate", "heads", "verdict")
_WORKER_BYTES = 1.5e9


def run_locally(graph: Graph, steps: Sequence[Step], redo: bool) -> list[str]:
    """Returns the names of the steps that were not done."""
    execution = Execution(steps, graph.layout.work, redo)
    given = [step for step in graph.models.values() if not step.needs]
    execution.run([step for step in steps if step in given])
    # Curation has workers of its own, and a baseline may be a large model.
    alone = [step for step in steps if step not in given and (not step.needs or step.kind == "synthesize")]
    rest = [step for step in steps if step not in given and step not in alone]
    workers = _workers(graph, given) if any(step.kind in _NEED_TORCH for step in rest) else None
    execution.run(alone)
    if workers:
        from hub_release.study.side_by_side import run_side_by_side

        run_side_by_side(execution, rest, workers)
    else:
        execution.run(rest)
    return [step.name for step in steps if step in execution.ran]


def _workers(graph: Graph, models: Sequence[Step]) -> int | None:
    """How many steps fit side by side. None if each should have the whole machine."""
    from joblib import cpu_count

    from hub_release.encoder import hardware
    from hub_release.study.side_by_side import free_memory

    compute = graph.study.compute
    widths = [hidden_width(step.folder) for step in models if step.manifest()]
    # Only Linux forks safely, and not once it has used a GPU.
    can_fork = sys.platform == "linux" and hardware.choose_device().type == "cpu"
    if not (can_fork and compute.processes in ("auto", 1) and all(map(hardware.is_narrow, widths))):
        return None
    fitting = max(1, min(cpu_count(), int(free_memory() // _WORKER_BYTES)))
    return fitting if compute.workers == "auto" else compute.workers
