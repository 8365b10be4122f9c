"""Submit jobs to Slurm, and follow them. A job is judged by what it stored, and not by its exit status."""

import shutil
import subprocess
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from hub_release.core.errors import InputError, StepError, suggest
from hub_release.core.progress import format_count, say
from hub_release.core.records import Stored
from hub_release.core.settings import Record, Settings
from hub_release.core.signals import Stopped

Executor = Literal["local", "slurm"]

_FOLDER = "slurm"  # in a run's folder; it holds the jobs' scripts and logs
_JOBS_FILE = "slurm/jobs.json"
_MIN_POLL_SECONDS = 5
_MAX_POLL_SECONDS = 60
_SQUEUE_ATTEMPTS = 5


class Resources(Settings):
    """What a job asks Slurm for."""

    hours: PositiveFloat = 4  # for each node
    gpus: NonNegativeInt = 0  # for each node
    gpu_memory_gb: PositiveFloat | None = None  # of one GPU; a generator that does not fit is refused
    cpus: PositiveInt = 1  # for each node
    memory_gb: PositiveFloat | None = None  # for each node
    nodes: PositiveInt = 1  # more than one only for `pretrain`
    partition: str | None = None  # as in `sbatch`
    account: str | None = None  # as in `sbatch`
    qos: str | None = None  # as in `sbatch`
    constraint: str | None = None  # as in `sbatch`
    warning_seconds: PositiveInt = 120  # the time left for one step and one save before the limit
    setup: list[str] = []  # shell lines to run first, such as `module load cuda`


@dataclass(frozen=True)
class Job:
    """Some steps to run on the cluster."""

    name: str
    steps: list[str]
    work: Callable[[], None]  # it is pickled, and called on the node
    is_done: Callable[[], bool]
    resources: Resources
    needs: Collection[str] = ()  # it waits for the earlier jobs that have any of these steps


class SubmittedJob(Record):
    """A job under the id that Slurm gave it."""

    id: str
    steps: list[str]


class SubmittedJobs(Stored):
    """The jobs that were last submitted for a run's folder."""

    jobs: list[SubmittedJob] = []


def check_executor(executor: str) -> None:
    """Refuse an executor that does not exist, or that cannot work on this machine."""
    if executor not in get_args(Executor):
        raise InputError(f"There is no executor '{executor}'. {suggest(executor, get_args(Executor))}")
    if executor == "slurm" and not shutil.which("sbatch"):
        raise InputError("--executor slurm needs `sbatch`, and this machine has none. Use a login node.")


def run_jobs(jobs: Sequence[Job], root: Path, remedy: str) -> None:
    """Submit the jobs for the run's folder `root`, and wait for all of them.

    `remedy` is a sentence that says where to correct the resources, if Slurm refuses them.
    """
    jobs_by_id = submit_jobs(jobs, root, remedy)
    say(
        f"Submitted {format_count(len(jobs), 'job')}, with logs in {root / _FOLDER}. "
        "Ctrl-C does not cancel them."
    )
    try:
        failures = _follow(jobs_by_id, root)
    except (Stopped, KeyboardInterrupt):
        say(f"The jobs go on. `squeue` shows them, and `scancel {' '.join(jobs_by_id)}` ends them.")
        raise
    if failures:
        raise StepError(f"{' '.join(failures)} Finished work is kept: run again to submit the rest.")


def submit_jobs(jobs: Sequence[Job], root: Path, remedy: str) -> dict[str, Job]:
    """Submit all the jobs or none, and return them by their ids."""
    import submitit

    jobs_by_id: dict[str, Job] = {}
    records: list[SubmittedJob] = []
    for job in jobs:
        dependencies = [record.id for record in records if any(step in job.needs for step in record.steps)]
        # No requeue limit here: a job requeues itself for as long as it advances.
        executor = submitit.SlurmExecutor(root / _FOLDER)
        executor.update_parameters(**_submitit_parameters(job, dependencies))
        try:
            job_id = executor.submit(job.work).job_id
        except submitit.core.utils.FailedJobError as error:
            if jobs_by_id:
                subprocess.run(["scancel", *jobs_by_id], check=False)
            raise InputError(
                f"Slurm refused the job {job.name}: {str(error).strip()}. "
                f"{remedy} No job is left in the queue."
            ) from error
        jobs_by_id[job_id] = job
        records.append(SubmittedJob(id=job_id, steps=job.steps))
        SubmittedJobs(jobs=records).write(root / _JOBS_FILE)
    return jobs_by_id


def refuse_if_queued(root: Path) -> None:
    """Refuse to work in a run's folder while jobs that were submitted for it are alive."""
    live = _query_states([job.id for job in _read_submitted(root)])
    if live:
        raise InputError(
            f"{len(live)} Slurm jobs are still working in {root}. `squeue` shows them. "
            f"Wait, or end them with `scancel {' '.join(live)}`."
        )
    (root / _JOBS_FILE).unlink(missing_ok=True)


def job_notes(root: Path) -> dict[str, tuple[str | None, str]]:
    """Return, for each submitted step, its job's state if that is still alive, and a note on the job."""
    jobs = _read_submitted(root)
    states = _query_states([job.id for job in jobs])
    notes: dict[str, tuple[str | None, str]] = {}
    for job in jobs:
        note = f"job {job.id}"
        if job.id not in states:
            log = _log_file(root, job.id)
            note += f" ended: see {log}" if log.exists() else " was cancelled"
        notes |= dict.fromkeys(job.steps, (states.get(job.id), note))
    return notes


def _submitit_parameters(job: Job, dependencies: Sequence[str]) -> dict[str, Any]:
    resources = job.resources
    parameters = {
        "job_name": job.name,
        "time": max(1, round(resources.hours * 60)),
        "nodes": resources.nodes,
        "ntasks_per_node": 1,
        "cpus_per_task": resources.cpus,
        # In Slurm 22.05 and 23.02, srun does not inherit it from the job, and would get one core.
        "srun_args": [f"--cpus-per-task={resources.cpus}"],
        "gpus_per_node": resources.gpus,
        "mem": f"{round(resources.memory_gb * 1024)}M" if resources.memory_gb else None,
        "signal_delay_s": resources.warning_seconds,
        "dependency": f"afterok:{':'.join(dependencies)}" if dependencies else None,
        "stderr_to_stdout": True,
        "additional_parameters": {"requeue": True, "kill_on_invalid_dep": "yes"},
        **resources.model_dump(include={"partition", "account", "qos", "constraint", "setup"}),
    }
    return {key: value for key, value in parameters.items() if value}


def _follow(jobs_by_id: dict[str, Job], root: Path) -> list[str]:
    """Wait for all jobs. Return a sentence for each that failed by itself, and not through another."""
    waiting = dict(jobs_by_id)
    failures = []
    unfinished_steps: set[str] = set()
    started = time.monotonic()
    while waiting:
        time.sleep(min(_MAX_POLL_SECONDS, _MIN_POLL_SECONDS + (time.monotonic() - started) / 100))
        live = _query_states(waiting)
        for job_id in [job_id for job_id in waiting if job_id not in live]:
            job = waiting.pop(job_id)
            (root / _FOLDER / f"{job_id}_submitted.pkl").unlink(missing_ok=True)  # it may hold a task's rows
            counter = f"[{len(jobs_by_id) - len(waiting)}/{len(jobs_by_id)}]"
            if job.is_done():
                say(f"{counter} {job.name} is done")
                continue
            if unfinished_steps.intersection(job.needs):
                say(f"{counter} {job.name} was cancelled, since a step before it did not finish")
            else:
                log = _log_file(root, job_id)
                cause = f"did not finish: see {log}." if log.exists() else "was cancelled before it started."
                failures.append(f"{job.name} (job {job_id}) {cause}")
                say(f"{counter} {failures[-1]}")
            unfinished_steps.update(job.steps)
    return failures


def _query_states(job_ids: Collection[str]) -> dict[str, str]:
    """Return "running" or "queued" for each of these jobs that is still alive."""
    if not job_ids or not shutil.which("squeue"):
        return {}
    command = ["squeue", "--noheader", "--all", "--me", "--format=%i %T"]
    for attempt in range(_SQUEUE_ATTEMPTS):
        squeue = subprocess.run(command, capture_output=True, text=True, check=False)
        if squeue.returncode == 0:
            return {
                job_id: "running" if state in ("RUNNING", "COMPLETING") else "queued"
                for job_id, state in map(str.split, squeue.stdout.splitlines())
                if job_id in job_ids
            }
        time.sleep(attempt)
    raise StepError(f"squeue fails, so the state of the jobs is unknown: {squeue.stderr.strip()}")


def _read_submitted(root: Path) -> list[SubmittedJob]:
    return SubmittedJobs.read(root / _JOBS_FILE).jobs if (root / _JOBS_FILE).is_file() else []


def _log_file(root: Path, job_id: str) -> Path:
    return root / _FOLDER / f"{job_id}_0_log.out"
