"""Score runs in Slurm jobs: one job for each model and group of tasks, with all its seeds."""

import subprocess
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from hub_release.artifacts.layout import Layout
from hub_release.artifacts.results import model_folder
from hub_release.classify.runs import Run
from hub_release.core.errors import InputError
from hub_release.core.settings import load_settings, parse
from hub_release.core.slurm import Job, Resources, refuse_if_queued, run_jobs
from hub_release.core.slurm_job import requeuing
from hub_release.encoder.runtime import Runtime
from hub_release.evaluation.scoring import Scoring


def load_resources(resources: str | Path | dict[str, Any] | None, runtime: Runtime | None) -> Resources:
    """Read what each job asks for. Unless they say, it gets one GPU if the cluster has any."""
    if isinstance(resources, str | Path):
        loaded = load_settings(Resources, Path(resources).expanduser())
    else:
        loaded = parse(Resources, resources or {}, "resources")
    if loaded.nodes > 1:
        raise InputError("A job of `evaluate` runs on one node. Remove 'nodes' from the resources.")
    if "gpus" in loaded.model_fields_set or (runtime and runtime.device == "cpu"):
        return loaded
    sinfo = subprocess.run(["sinfo", "--noheader", "--format=%G"], capture_output=True, check=False)
    return loaded.model_copy(update={"gpus": 1 if b"gpu" in sinfo.stdout else 0})


def score_on_cluster(runs: Sequence[Run], layout: Layout, resources: Resources) -> None:
    """Submit jobs for the runs that have no stored results, and wait for the jobs."""
    refuse_if_queued(layout.root)
    pending = [run for run in runs if not run.read_results(layout.results)]
    jobs = []
    for _, group in groupby(pending, key=lambda run: (run.model.name, run.result_fingerprints)):
        job_runs = list(group)
        name = f"evaluate:{job_runs[0].model.name}:{job_runs[0].name}"
        work = partial(_score_in_job, job_runs, layout)
        jobs.append(Job(name, [name], work, partial(_have_results, job_runs, layout), resources))
    if jobs:
        run_jobs(jobs, layout.root, remedy="Give a file with other resources as --resources.")


def _score_in_job(runs: Sequence[Run], layout: Layout) -> None:
    def list_saved_files() -> Iterator[Path]:
        name = runs[0].model.name
        yield from model_folder(layout.results, name).glob("*/*.json")
        yield from model_folder(layout.work / "finetune", name).glob("[!.]*")

    with requeuing(list_saved_files):
        Scoring(runs, layout.results).run()


def _have_results(runs: Sequence[Run], layout: Layout) -> bool:
    return all(run.read_results(layout.results) for run in runs)
