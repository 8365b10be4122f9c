"""Plans and runs a study, and fetches a study or the benchmarks for a machine that is offline."""

from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from hub_release.artifacts.verdicts import Claim, Verdict, claims_in, verdicts_in
from hub_release.classify.baselines import find_model
from hub_release.classify.data import load_task_data
from hub_release.core.bundled import bundled_names
from hub_release.core.files import exclusive, parsing_once
from hub_release.core.progress import say
from hub_release.core.slurm import Executor, check_executor, job_notes, refuse_if_queued
from hub_release.corpus.synthesis.server import fetch_weights
from hub_release.study.base import fetch_composer, located
from hub_release.study.downloads import Sizes, cache_needed, check_generators_fit, downloads_by_step
from hub_release.study.durations import gpus_of, longest_chain, step_seconds
from hub_release.study.execution import statuses
from hub_release.study.graph import Graph
from hub_release.study.local import run_locally
from hub_release.study.preflight import costs, disk_needed, pending_steps
from hub_release.study.revisions import say_moved_models
from hub_release.study.slurm import run_on_cluster
from hub_release.tasks.sources import fetch_pinned
from hub_release.tasks.task import load_task, load_tasks, suite_tasks, suites


@dataclass(frozen=True)
class PlannedStep:
    name: str
    done: bool
    state: str  # done, stale, to do, waiting, or a Slurm job's queued or running
    reason: str | None
    tokens: int | None
    disk: int  # bytes
    download: int | None  # bytes; None if the study file does not give the size
    gpus: int  # as in the study's `slurm` block
    seconds: int | None  # a rough estimate, for A100s


@dataclass(frozen=True)
class Plan:
    out: Path
    steps: list[PlannedStep]
    disk_needed: int  # bytes, at the peak of the steps that are not done
    disk_needed_on_cluster: int  # the same, when steps run at once
    cache_needed: int  # bytes that their downloads add to the Hub's cache
    seconds_on_cluster: int | None  # if no job waits in the queue


@dataclass(frozen=True)
class StudyRun:
    out: Path
    ran: list[str]  # the names of the steps that were not done before
    verdicts: list[Verdict] = field(default_factory=list)  # of the variants that were judged
    questions: list[Claim] = field(default_factory=list)  # with their answers, once the report is made


@parsing_once()
def plan_study(
    study: str | Path, *, out: str | Path | None = None, data: str | Path | None = None, extras: bool = False
) -> Plan:
    """A study's steps with their state and estimated cost. It downloads and writes nothing.

    Args:
        study: A bundled study's name, or a study file.
        out: The run's folder; `runs/<name>` by default.
        data: A folder that holds `corpus/` and `benchmarks/`.
        extras: Add the merges listed under `extras`.
    """
    graph = Graph(study, _path(out), _path(data), extras)
    found, estimates, jobs = statuses(graph.steps), costs(graph), job_notes(graph.layout.root)
    pending = [step for step, status in found.items() if status.state != "done"]
    check_generators_fit(graph, pending)
    downloads = {step: _total(sizes) for step, sizes in downloads_by_step(graph, pending).items()}
    seconds = step_seconds(graph, downloads)
    steps = []
    for step, status in found.items():
        done = status.state == "done"
        live, note = (None, None) if done else jobs.get(step.name, (None, None))
        planned = PlannedStep(
            name=step.name,
            done=done,
            state=live or status.state,
            reason=note or status.reason,
            tokens=estimates[step].tokens,
            disk=estimates[step].disk,
            download=downloads.get(step, 0),
            gpus=gpus_of(graph, step),
            seconds=seconds[step],
        )
        steps.append(planned)
    return Plan(
        out=graph.layout.root,
        steps=steps,
        disk_needed=disk_needed(graph, pending),
        disk_needed_on_cluster=disk_needed(graph, pending, at_once=True),
        cache_needed=cache_needed(graph, pending),
        seconds_on_cluster=longest_chain(pending, seconds),
    )


def _total(sizes: Sizes) -> int | None:
    return None if None in sizes.values() else sum(filter(None, sizes.values()))


def run_study(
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
        extras: Add the merges listed under `extras`.
        until: Only this step (`merge:soup`) or kind of step (`pretrain`), and what it needs.
        redo: Replace finished pretraining that is out of date.
        executor: Where the steps run.
    """
    check_executor(executor)
    with parsing_once():
        graph = Graph(study, _path(out), _path(data), extras)
    layout, steps = graph.layout, graph.until(until)
    refusal = f"Another run is using {layout.root}. Wait for it to end, or choose another --out."
    with exclusive(layout.root / ".lock", refusal):
        refuse_if_queued(layout.root)
        pending = pending_steps(graph, steps, redo, on_cluster=executor == "slurm")
        say_moved_models(step for step in steps if step not in pending)
        graph.record.write(layout.study_file)
        if graph.study.demo:
            say("This is a demo: its data is model-written, and its figures say nothing about real models.")
        if executor == "slurm" and pending:
            run_on_cluster(graph, pending, redo)
            ran = [step.name for step in pending]
        else:
            ran = run_locally(graph, pending, redo)
    verdicts = verdicts_in(step.folder for step in steps if step.kind == "verdict")
    claims = claims_in(layout.report) if any(step.kind == "report" for step in steps) else None
    return StudyRun(layout.root, ran, verdicts, claims.questions if claims else [])


def _path(path: str | Path | None) -> Path | None:
    return None if path is None else Path(path).expanduser()


def prefetch_study(name_or_path: str | Path) -> list[str]:
    """Fill the Hub's cache with the study's models and tasks, and say what was fetched."""
    graph = Graph(name_or_path)
    study, fetched = graph.study, []
    models = [
        study.base.model,
        study.base.composer.like if study.base.composer else None,
        *study.baselines,
        *study.checkpoints.values(),
    ]
    for model in filter(None, models):
        fetched.append(find_model(located(model, graph.base_dir)).source)
    if study.base.composer:
        fetched.append(fetch_composer(study.base.composer, graph.base_dir)[1])
    tasks = [*load_tasks(study.decontaminate_against, graph.base_dir), *graph.every_task]
    for task in {(task.name, task.suite): task for task in tasks}.values():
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
            kind = graph.corpora[name].kind
            say(f"The corpus {name} is not fetched. While online, run the study with --until {kind}:{name}")
    return list(filter(None, fetched))


def download_benchmarks() -> list[str]:
    """Each task is also read, so that a fault shows while there is still a network."""
    fetched = []
    for task in map(
        load_task, dict.fromkeys(chain(bundled_names("eval/tasks"), *map(suite_tasks, suites())))
    ):
        if task.dataset or task.url or task.pinned:
            say(f"Fetching {task.name}")
            record = load_task_data(task, None).record
            fetched.append(f"{task.name}: {record.origin}@{record.revision}")
    return fetched
