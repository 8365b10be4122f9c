"""Scores any models on any tasks: the work of `hub-release evaluate`."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import get_args

from hub_release.artifacts.layout import Layout
from hub_release.artifacts.models import weights_hash
from hub_release.artifacts.results import Result, model_folder
from hub_release.core.errors import InputError, suggest
from hub_release.core.progress import duration, say
from hub_release.core.steps import exclusive
from hub_release.encoder.runtime import Runtime
from hub_release.harness.rows import task_rows
from hub_release.harness.runs import Run
from hub_release.harness.scoring import classifier_folder, finished_runs, score_model
from hub_release.harness.settings import load_protocol, seed_list, with_epochs
from hub_release.harness.subject import Subject, resolve_distinct
from hub_release.tasks.data import Splits
from hub_release.tasks.task import default_tasks, load_tasks

UNASKED_SECONDS = 3600


def evaluate_models(
    models: Sequence[str | Path],
    out: str | Path,
    *,
    tasks: Sequence[str | Path] = (),
    data: str | Path | None = None,
    protocol: str | Path = "paper",
    seeds: int | None = None,
    epochs: int | None = None,
    splits: Splits = "paper",
    save_model: bool = False,
    yes: bool = False,
    trust_remote_code: bool = False,
    runtime: Runtime | None = None,
) -> list[Result]:
    """A result for each model, task and seed, stored under `out/results/` and reused from there.

    Work that is estimated at over an hour raises InputError, unless `yes`.
    """
    if not models or isinstance(models, str | Path):
        raise InputError("Give a list of one or more models to evaluate.")
    if splits not in get_args(Splits):
        raise InputError(f"There are no splits '{splits}'. {suggest(splits, get_args(Splits))}")
    settings = load_protocol(protocol) if epochs is None else with_epochs(load_protocol(protocol), epochs)
    chosen_seeds = seed_list(settings, seeds)
    if settings.deterministic and save_model:
        raise InputError(f"The protocol '{settings.name}' fine-tunes no classifier. Leave out --save-model.")
    if settings.deterministic and seeds not in (None, 1):
        say(f"The protocol '{settings.name}' is deterministic, so it runs once and not {seeds} times.")
    folder = None if data is None else Path(data)
    all_rows = [task_rows(task, settings, folder, splits) for task in load_tasks(tasks or default_tasks())]
    subjects = [Subject(model, runtime or Runtime(), trust_remote_code) for model in resolve_distinct(models)]
    plans = [
        [Run(subject, rows, settings, seed) for rows in all_rows for seed in chosen_seeds]
        for subject in subjects
    ]

    layout = Layout(Path(out))
    _keep_study_names(layout, subjects)
    with ExitStack() as locks:
        for subject in subjects:
            target = model_folder(layout.results, subject.name)
            refusal = f"Another run is making {target}. Wait for it to end, or choose another --out."
            locks.enter_context(exclusive(layout.work / f"evaluate-{target.name}.lock", refusal))
        return _carry_out(plans, layout.results, save_model, yes)


def _keep_study_names(layout: Layout, subjects: Sequence[Subject]) -> None:
    """Other weights under a variant's name would take its place in the study's tables."""
    variants = layout.study().variants if layout.study_file.is_file() else {}
    for subject in subjects:
        if subject.name in variants and not _holds(layout.checkpoint(subject.name), subject.weights):
            raise InputError(
                f"The study in {layout.root} has its own '{subject.name}', with other weights. "
                "Choose another --out, or give the model in a folder of another name."
            )


def _holds(checkpoint: Path, weights: str) -> bool:
    return checkpoint.is_dir() and weights_hash(checkpoint) == weights


def _carry_out(plans: list[list[Run]], results: Path, save_model: bool, yes: bool) -> list[Result]:
    finished = [finished_runs(runs, results, save_model) for runs in plans]
    if reused := sum(map(len, finished)):
        say(f"Reusing {reused} of {sum(map(len, plans))} runs from {results}.")
    pending = [[run for run in runs if run not in done] for runs, done in zip(plans, finished, strict=True)]
    if any(pending):
        _check_cost([runs for runs in pending if runs], yes)
    scored = []
    for runs, done in zip(plans, finished, strict=True):
        scored += score_model(runs, done, results, save_model)
        for run in runs if save_model else []:
            say(f"The classifier of {run} is in {classifier_folder(run, results)}")
    return scored


def _check_cost(pending: list[list[Run]], yes: bool) -> None:
    from hub_release.harness.cost import estimate_seconds

    seconds, count = sum(map(estimate_seconds, pending)), sum(map(len, pending))
    estimate = (
        f"{count} {'run' if count == 1 else 'runs'} will take about {duration(seconds)} on this machine."
    )
    if seconds > UNASKED_SECONDS and not yes:
        quicker = "" if pending[0][0].protocol.deterministic else "--protocol probe, fewer --seeds or "
        raise InputError(f"{estimate} Pass --yes to go ahead, or try {quicker}fewer tasks with --task.")
    say(estimate)
