"""Runs a study's steps as Slurm jobs."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path

from hub_release.artifacts.layout import Layout
from hub_release.core.records import MANIFEST
from hub_release.core.slurm import Job, run_jobs
from hub_release.core.slurm_job import requeuing
from hub_release.core.steps import Step, is_done, scratch_folder
from hub_release.study.execution import Execution
from hub_release.study.graph import Graph

# Steps of these kinds take less time than a job waits in a queue, so they share jobs, which have these names.
_SHARED_JOBS = {"merge": "merge", "verdict": "verdict", "report": "report", "card": "report"}
_RESUMED_SUFFIXES = (".json", ".jsonl", ".pt", ".parquet")  # and not logs, which every attempt writes


@dataclass(frozen=True)
class StudyWork:
    """What a job runs. It reads the study file again, since steps cannot be pickled."""

    file: Path
    out: Path
    data: Path | None
    extras: bool
    redo: bool
    fingerprints: dict[str, str]  # of the job's steps when it was submitted, by their names

    def __call__(self) -> None:
        """Run the steps, unless their inputs have changed."""
        if int(os.environ.get("SLURM_PROCID", 0)):
            return  # the first node starts the processes of the others
        graph = Graph(self.file, self.out, self.data, self.extras)
        steps = [step for step in graph.steps if step.name in self.fingerprints]
        if {step.name: step.fingerprint for step in steps} != self.fingerprints:
            raise SystemExit(
                f"Error: {self.file} or its inputs changed after this job was submitted. Run it again."
            )
        with requeuing(partial(_list_saved_files, steps, graph.layout)):
            Execution(steps, graph.layout.work, self.redo).run(steps)


def run_on_cluster(graph: Graph, steps: Sequence[Step], redo: bool) -> None:
    """Submit the steps, which are in the order of `graph.steps`, and wait for all of them."""
    groups = groupby(steps, key=lambda step: _SHARED_JOBS.get(step.kind) or step.name)
    jobs = [_make_job(name, list(group), graph, redo) for name, group in groups]
    run_jobs(jobs, graph.layout.root, remedy=f"Correct the `slurm` block of {graph.file}.")


def _make_job(name: str, steps: list[Step], graph: Graph, redo: bool) -> Job:
    fingerprints = {step.name: step.fingerprint for step in steps}
    return Job(
        name=f"{graph.study.name}:{name}",
        steps=list(fingerprints),
        work=StudyWork(graph.file, graph.layout.root, graph.data, graph.extras, redo, fingerprints),
        is_done=lambda: all(map(is_done, steps)),
        resources=graph.study.slurm.resources(steps[0].kind),
        needs={need.name for step in steps for need in step.needs},
    )


def _list_saved_files(steps: Sequence[Step], layout: Layout) -> Iterator[Path]:
    """Yield the files from which another attempt at these steps would resume."""
    for step in steps:
        yield from step.folder.glob(MANIFEST)
        if step.kind == "pretrain":
            yield from layout.state(step.folder.name).glob("step-*/*")
        if step.kind == "evaluate":
            yield from step.folder.glob("*/*.json")
            yield from (layout.work / "finetune" / step.folder.name).glob("*")
        if step.resumable:
            files = scratch_folder(step, layout.work).rglob("*")
            yield from (path for path in files if path.suffix in _RESUMED_SUFFIXES)
