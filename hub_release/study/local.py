"""Runs a study's steps on this machine: side by side if its models are small, and otherwise one at a time."""

import sys
from collections.abc import Sequence

from hub_release.classify.fitting import Fitter
from hub_release.classify.runs import Run
from hub_release.core.progress import format_duration, say
from hub_release.core.steps import Step
from hub_release.core.workers import free_memory
from hub_release.evaluation.steps import step_model
from hub_release.merge.recipes import BASE
from hub_release.study.base import read_hidden_size
from hub_release.study.estimates import estimate_costs
from hub_release.study.execution import Execution
from hub_release.study.graph import Graph

_KINDS_THAT_NEED_TORCH = ("pretrain", "merge", "evaluate", "heads", "verdict")
_BYTES_PER_WORKER = 1.5e9


def run_locally(graph: Graph, steps: Sequence[Step], redo: bool) -> list[Step]:
    """Run the steps that are not done, and return those that ran."""
    execution = Execution(steps, graph.layout.work, redo)
    # The base and the `checkpoints` come first, since their size decides how the other steps run.
    origins = [step for step in graph.models.values() if not step.needs]
    execution.run([step for step in steps if step in origins])

    # A corpus is built by workers of its own, and a baseline may be a large model, so each runs alone.
    serial = [step for step in steps if step not in origins and (not step.needs or step.kind == "synthesize")]
    remaining = [step for step in steps if step not in origins and step not in serial]
    needs_torch = any(step.kind in _KINDS_THAT_NEED_TORCH for step in remaining)
    workers = _count_workers(graph, origins) if needs_torch else None
    if needs_torch and graph.models[BASE].manifest() and not graph.study.demo:
        _announce_time(graph, remaining, workers or 1)
    execution.run(serial)
    if workers:
        from hub_release.study.side_by_side import run_side_by_side

        run_side_by_side(execution, remaining, workers)
    else:
        execution.run(remaining)
    return [step for step in steps if step in execution.ran]


def _count_workers(graph: Graph, origins: Sequence[Step]) -> int | None:
    """Return how many steps to run side by side, or None if each should have the whole machine."""
    from joblib import cpu_count

    from hub_release.encoder import hardware

    compute = graph.study.compute
    are_small = all(hardware.is_narrow(read_hidden_size(step.folder)) for step in origins if step.manifest())
    # Only Linux forks safely, and not once it has used a GPU.
    can_fork = sys.platform == "linux" and hardware.choose_device().type == "cpu"
    if not (are_small and can_fork and compute.processes in ("auto", 1)):
        return None
    capacity = max(1, min(cpu_count(), int(free_memory() // _BYTES_PER_WORKER)))
    return capacity if compute.workers == "auto" else compute.workers


def _announce_time(graph: Graph, steps: Sequence[Step], workers: int) -> None:
    """Say how long pretraining and evaluation will take, from a brief timing of the base.

    Curation, merges, heads and baselines are not counted.
    """
    costs = estimate_costs(graph)
    tokens = sum(costs[step].tokens or 0 for step in steps if step.kind == "pretrain")
    run_count = sum(len(step.settings["seeds"]) for step in steps if step.kind == "evaluate")
    seconds_by_work = {}
    if tokens:
        seconds_by_work[f"pretraining on {tokens:,} tokens"] = tokens * _time_pretraining_token(graph)
    if run_count:
        base = step_model(BASE, graph.models[BASE], graph.study.compute.runtime)
        runs = [Run(base, group, graph.protocol) for group in graph.load_task_groups()]
        cost = Fitter(base, graph.protocol, graph.layout.work).estimate(runs)
        seconds_by_work[f"{run_count:,} runs of evaluation"] = (
            run_count * cost.seconds / max(len(cost.gpus), 1)
        )
    if seconds_by_work:
        say(
            f"{' and '.join(seconds_by_work).capitalize()} will take about "
            f"{format_duration(sum(seconds_by_work.values()) / workers)} on this machine, "
            f"{workers} at a time."
        )


def _time_pretraining_token(graph: Graph) -> float:
    """Estimate the seconds that pretraining takes for one token, with all the GPUs that it will use."""
    from hub_release.encoder import hardware
    from hub_release.encoder.checkpoints import load_masked_lm
    from hub_release.encoder.engine import Engine
    from hub_release.pretrain.timing import time_training_token

    compute = graph.study.compute
    engine = Engine(load_masked_lm(graph.models[BASE].folder), compute.runtime)
    seconds = time_training_token(engine, graph.recipe)
    gpus = len(hardware.visible_gpus(compute.runtime.device))
    processes = gpus if compute.processes == "auto" else min(gpus, compute.processes)
    return seconds / max(processes, 1)
