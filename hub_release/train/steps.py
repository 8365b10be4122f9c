"""A study's heads as one classifier."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hub_release.core.steps import Facts, Step
from hub_release.encoder.runtime import Runtime
from hub_release.harness.mistakes import ERRORS
from hub_release.harness.runs import TaskLoader
from hub_release.harness.settings import MultiTask
from hub_release.harness.steps import heads_step, step_model
from hub_release.tasks.task import Task
from hub_release.train.examples import pool_examples
from hub_release.train.job import Job

FOLDER = "classifier"  # under `heads/<variant>/`, and the end of its repository's name


def classifier_step(
    name: str,
    model: Step,
    folder: Path,
    *,
    tasks: Sequence[Task],
    protocol: MultiTask,
    loader: TaskLoader,
    demo: bool,
    runtime: Runtime,
) -> Step:
    """It depends on what separate heads would depend on."""

    def run(work: Path) -> Facts:
        from hub_release.train.training import Training

        examples = pool_examples([loader.rows(task, protocol) for task in tasks], None)
        job = Job(step_model(name, model, runtime), examples, protocol, protocol.seeds[0], demo=demo)
        record = Training(job, work / ".state").run(work / FOLDER)
        shutil.rmtree(work / ".state", ignore_errors=True)
        (work / FOLDER / ERRORS).unlink()  # a run's folder holds no text of a benchmark
        return {"weights": job.model.weights_hash, "scores": {task.task: task.score for task in record.tasks}}

    separate = heads_step(
        name, model, folder, tasks=tasks, protocol=protocol, loader=loader, demo=demo, runtime=runtime
    )
    return replace(separate, run=run)
