"""The work of `plan` and `run`, and of `download` for a study or the benchmarks."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from hub_release.artifacts.verdicts import Claim, Verdict, claims_in, verdicts_in
from hub_release.classify.baselines import find_model
from hub_release.classify.data import load_task_data
from hub_release.classify.examples import group_by_classifier
from hub_release.core.bundled import bundled_names
from hub_release.core.files import caching_reads, file_lock
from hub_release.core.progress import say
from hub_release.core.slurm import Executor, check_executor, job_notes, refuse_if_queued
from hub_release.corpus.synthesis.server import fetch_weights
from hub_release.study.base import fetch_composer, locate_model
from hub_release.study.downloads import cache_needed, check_generators_fit, downloads_by_step
from hub_release.study.estimates import (
    count_gpus,
    critical_path_seconds,
    disk_needed,
    estimate_costs,
    estimate_seconds,
)
from hub_release.study.execution import read_statuses
from hub_release.study.graph import Graph
from hub_release.study.local import run_locally
from hub_release.study.model_checks import report_changed_hub_models
from hub_release.study.preflight import check_pending_steps
from hub_release.study.slurm import run_on_cluster
from hub_release.tasks.downloads import fetch_pinned
from hub_release.tasks.loading import load_task
from hub_release.tasks.suites import suite_tasks, suites


@dataclass(frozen=True)
class PlannedStep:
    """One step of a plan, with its state and its estimated cost."""

    name: str
    done: bool
    state: str  # done, stale, to do or waiting; or queued or running, for a step in a Slurm job
    reason: str | None
    tokens: int | None
    disk: int  # bytes
    download: int | None  # bytes; None if the study file does not give the size
    gpus: int  # as in the study's `slurm` block
    seconds: int | None  # a rough estimate, for A100s


@dataclass(frozen=True)
class Plan:
    """A study's steps, with totals for those that are not done."""

    out: Path
    steps: list[PlannedStep]
    disk_needed: int  # bytes, at the peak
    disk_needed_on_cluster: int  # the same, when steps run at once
    cache_needed: int  # bytes that their downloads add to the Hub's cache
    seconds_on_cluster: int | None  # if no job waits in the queue


@dataclass(frozen=True)
class StudyRun:
    """What a run of a study did, and what it found."""

    out: Path
    ran: list[str]  # the names of the steps that were not done before
    verdicts: list[Verdict]  # each compares a variant with the base
    questions: list[Claim]  # with their answers, once the report is made


@caching_reads()
def plan_study(
    study: str | Path, *, out: str | Path | None = None, data: str | Path | None = None, extras: bool = False
) -> Plan:
    """List a study's steps with their state and estimated cost. Nothing is downloaded or written.

    Args:
        study: A bundled study's name, or a study file.
        out: The run's folder; `runs/<name>` by default.
        data: A folder that holds `corpus/` and `benchmarks/`.
        extras: Add the merges listed under `extras`.
    """
    graph = Graph(study, out, data, extras)
    statuses = read_statuses(graph.steps)
    pending = [step for step, status in statuses.items() if status.state != "done"]
    check_generators_fit(graph, pending)
    costs = estimate_costs(graph)
    download_bytes = {
        step: None if None in downloads.values() else sum(count or 0 for count in downloads.values())
        for step, downloads in downloads_by_step(graph, pending).items()
    }
    seconds = estimate_seconds(graph, download_bytes)
    jobs = job_notes(graph.layout.root)
    planned_steps = []
    for step, status in statuses.items():
        job_state, job_note = jobs[step.name] if step in pending and step.name in jobs else (None, None)
        planned_steps.append(
            PlannedStep(
                name=step.name,
                done=status.state == "done",
                state=job_state or status.state,
                reason=job_note or status.reason,
                tokens=costs[step].tokens,
                disk=costs[step].disk,
                download=download_bytes.get(step, 0),
                gpus=count_gpus(graph, step),
                seconds=seconds.get(step),
            )
        )
    return Plan(
        out=graph.layout.root,
        steps=planned_steps,
        disk_needed=disk_needed(graph, pending),
        disk_needed_on_cluster=disk_needed(graph, pending, at_once=True),
        cache_needed=cache_needed(graph, pending),
        seconds_on_cluster=critical_path_seconds(pending, seconds),
    )


def run_study(  # noqa: PLR0913
    study: str | Path,
    *,
    out: str | Path | None = None,
    data: str | Path | None = None,
    until: str | None = None,
    extras: bool = False,
    redo: bool = False,
    executor: Executor = "local",
) -> StudyRun:
    """Run the steps of a study that are not done.

    Args:
        study: A bundled study's name, or a study file.
        out: The run's folder; `runs/<name>` by default.
        data: A folder that holds `corpus/` and `benchmarks/`.
        until: Run only this step (`merge:soup`) or kind of step (`pretrain`), and the steps that it needs.
        extras: Add the merges listed under `extras`.
        redo: Replace finished pretraining that is out of date.
        executor: `local` runs the steps on this machine, and `slurm` submits them as jobs and waits.
    """
    check_executor(executor)
    with caching_reads():
        graph = Graph(study, out, data, extras)
    layout = graph.layout
    steps = graph.steps_until(until)
    refusal = f"Another run is using {layout.root}. Wait for it to end, or choose another --out."
    with file_lock(layout.root / ".lock", refusal):
        refuse_if_queued(layout.root)
        pending = check_pending_steps(graph, steps, redo, on_cluster=executor == "slurm")
        report_changed_hub_models(step for step in steps if step not in pending)
        graph.record.write(layout.study_file)
        if graph.study.demo:
            say("This is a demo: its data is model-written, and its figures say nothing about real models.")
        if executor == "slurm" and pending:
            run_on_cluster(graph, pending, redo)
            ran = pending
        else:
            ran = run_locally(graph, pending, redo)
    verdicts = verdicts_in(step.folder for step in steps if step.kind == "verdict")
    claims = claims_in(layout.report) if any(step.kind == "report" for step in steps) else None
    return StudyRun(layout.root, [step.name for step in ran], verdicts, claims.questions if claims else [])


def prefetch_study(name_or_path: str | Path) -> list[str]:
    """Download a study's models, tasks and pinned corpus files into the cache, and return their names."""
    graph = Graph(name_or_path)
    study = graph.study
    composer = study.base.composer
    models = [composer.like if composer else study.base.model, *study.baselines, *study.checkpoints.values()]
    fetched = [find_model(locate_model(model, graph.config_dir)).source for model in models if model]
    if composer:
        fetched.append(fetch_composer(composer, graph.config_dir)[1])

    task_lists = [
        graph.decontamination_tasks,
        *group_by_classifier(graph.tasks, graph.protocol),
        *graph.head_tasks.values(),
    ]
    for task in {(task.name, task.suite): task for task in chain(*task_lists)}.values():
        load_task_data(task, graph.data)
        fetched.append(f"the task {task.name}")

    for name, corpus in study.corpora.items():
        for download in corpus.downloads:
            fetch_pinned(download, graph.data)
            fetched.append(download.url)
        if corpus.server and corpus.server.hub_model:
            fetch_weights(corpus.server)
            fetched.append(corpus.server.hub_model)
        elif not corpus.sources:
            step = graph.corpora[name]
            say(f"The corpus {name} is not fetched. While online, run the study with --until {step.name}")
    return [source for source in fetched if source]  # a local model has no source


def download_benchmarks() -> list[str]:
    """Download every bundled task into the cache, and return a line with each one's origin."""
    names = dict.fromkeys(chain(bundled_names("eval/tasks"), *map(suite_tasks, suites())))
    fetched = []
    for task in map(load_task, names):
        if task.dataset or task.url or task.pinned:
            say(f"Fetching {task.name}")
            # The task is also read, so that a fault shows while there is still a network.
            record = load_task_data(task, None).record
            fetched.append(f"{task.name}: {record.origin}@{record.revision}")
    return fetched
