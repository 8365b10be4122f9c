"""Scores any models on any tasks: the work of `hub-release evaluate`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from hub_release.artifacts.layout import Layout
from hub_release.artifacts.models import LocalModel, weights_hash
from hub_release.artifacts.results import BASELINES, Result, model_folder, model_path_file
from hub_release.classify.baselines import Baseline, as_model, find_model
from hub_release.classify.data import SplitRule, TaskData
from hub_release.classify.examples import TaskLoader, group_by_classifier
from hub_release.classify.mistakes import ERRORS, write_errors
from hub_release.classify.protocols import Protocol, load_protocol, seed_list, with_options
from hub_release.classify.runs import Run
from hub_release.core.errors import InputError
from hub_release.core.files import file_lock, write_atomically
from hub_release.core.progress import announce_cost, format_count, say
from hub_release.core.slurm import Executor, check_executor
from hub_release.encoder.model import Model
from hub_release.encoder.runtime import Runtime
from hub_release.evaluation.cluster import load_resources, score_on_cluster
from hub_release.evaluation.kept_classifiers import keep_classifiers
from hub_release.evaluation.scoring import Scoring, refuse_seen_rows
from hub_release.tasks.loading import load_requested_tasks, load_tasks
from hub_release.tasks.options import TableOptions
from hub_release.tasks.sources import data_folder
from hub_release.tasks.suites import suite_tasks
from hub_release.tasks.task import Task


def evaluate_models(  # noqa: PLR0913
    models: Sequence[str | Path],
    out: str | Path,
    *,
    tasks: Any = (),
    data: str | Path | None = None,
    protocol: str | Path = "fast",
    seeds: int | None = None,
    epochs: int | None = None,
    splits: SplitRule = "paper",
    save_model: bool = False,
    yes: bool = False,
    trust_remote_code: bool = False,
    runtime: Runtime | None = None,
    suite: str | None = None,
    baselines: bool = True,
    errors: bool = False,
    max_length: int | None = None,
    executor: Executor = "local",
    resources: str | Path | dict[str, Any] | None = None,
    **table_options: Any,
) -> list[Result]:
    """Score each model on each task with each seed. Results are stored under `out`, and reused from there.

    Args:
        models: Released names, Hub ids, folders, or the baselines `majority` and `tfidf`.
        out: The folder that keeps the results.
        tasks: Bundled names, task files, tables, DataFrames or Datasets. Without them, the protocol's suite.
        data: A folder that holds `benchmarks/`. Without it, tasks are downloaded.
        protocol: A bundled protocol's name, or a protocol file.
        seeds: How many of the protocol's seeds to run.
        epochs: In place of the protocol's.
        splits: `strict` splits by group, and drops duplicates across splits.
        save_model: Keep each run's classifier, as `train` makes it, under `out/classifiers/`.
        yes: Go ahead with work that is estimated at over an hour, which otherwise raises InputError.
        trust_remote_code: Run code that comes with a model.
        runtime: Device, precision and memory settings.
        suite: `climate`, `paper`, `disclosure` or `extended`: its tasks come before `tasks`.
        baselines: Also score the baselines that `models` lacks. They are kept apart, and come last.
        errors: Write each model's wrong rows to `out/errors/<model>/errors.csv`.
        max_length: The tokens of a text that are read, in place of the protocol's.
        executor: `slurm` fits the encoders in Slurm jobs, and waits for them.
        resources: What each of those jobs asks for: the keys of a study's `slurm.default`, or a file of them.
        table_options: How to read and split a table, as on the command line: `text_column`, `label_column`,
            `multilabel`, `group_column`, `test`, `folds` and `fold_column`.
    """
    options = TableOptions(**table_options)
    if not models or isinstance(models, str | Path):
        raise InputError("Give a list of one or more models to evaluate.")
    chosen_protocol = with_options(load_protocol(protocol), epochs, max_length)
    chosen_seeds = seed_list(chosen_protocol, seeds)
    _check_probe_options(chosen_protocol, seeds, save_model)
    _check_executor_options(executor, resources is not None, save_model)
    job_resources = load_resources(resources, runtime) if executor == "slurm" else None
    chosen_tasks = load_requested_tasks(tasks, options)
    if suite or not chosen_tasks:
        chosen_tasks = load_tasks([*suite_tasks(suite or chosen_protocol.default_suite), *chosen_tasks])

    loader = TaskLoader(data_folder(data), splits, options.folds)
    groups = [
        loader.task_data(group, chosen_protocol)
        for group in group_by_classifier(chosen_tasks, chosen_protocol)
    ]
    task_data = list(chain(*groups))

    layout = Layout(Path(out).expanduser())
    chosen_models = [as_model(model, runtime, trust_remote_code) for model in resolve_distinct(models)]
    for model in chosen_models:
        _refuse_variant_name(model, layout)
        refuse_seen_rows(model, task_data, check_training_rows=True)

    def plan_runs(model: Model) -> list[Run]:
        return [Run(model, group, chosen_protocol, seed) for group in groups for seed in chosen_seeds]

    with _lock_models(chosen_models, layout):
        if save_model:  # this stores the runs' results too, so that scoring has only to read them
            runs = [run for model in chosen_models for run in plan_runs(model) if run.finetunes]
            keep_classifiers(runs, layout, yes)
        if job_resources:  # and so do the jobs
            encoders = [model for model in chosen_models if not isinstance(model, Baseline)]
            score_on_cluster([run for model in encoders for run in plan_runs(model)], layout, job_resources)
        scorings = [Scoring(plan_runs(model), layout.results) for model in chosen_models]
        if not (save_model or job_resources):
            _announce_runs(scorings, yes)
        if baselines:
            # These need no lock, since every run that shares `out` writes the same predictions, atomically.
            names = [name for name in BASELINES if all(model.name != name for model in chosen_models)]
            scorings += [Scoring(plan_runs(Baseline(name)), layout.baselines) for name in names]
        results = [result for scoring in scorings for result in _select_tasks(scoring.run(), chosen_tasks)]
        if errors:
            for model in chosen_models:
                _write_model_errors(model, results, task_data, layout)
    return results


def resolve_distinct(names: Sequence[str | Path]) -> list[LocalModel]:
    """Resolve each model once. Folders that share a name get as many parents as tell them apart."""
    models = list(dict.fromkeys(map(find_model, names)))
    max_depth = max(len(model.folder.parts) for model in models)
    for depth in range(2, max_depth + 2):
        counts = Counter(map(_storage_key, models))
        if len(counts) == len(models):
            return models
        for index, model in enumerate(models):
            if counts[_storage_key(model)] > 1 and model.source is None:
                models[index] = replace(model, name=Path(*model.folder.parts[-depth:]).as_posix())
    clashing = max(models, key=lambda model: counts[_storage_key(model)])
    raise InputError(f"Two models would both be stored as '{clashing.name}'. Rename one of them.")


def _storage_key(model: LocalModel) -> str:
    """Return the name of the model's results folder, as a file system that ignores case sees it."""
    return model_folder(Path(), model.name).name.casefold()


def _check_probe_options(protocol: Protocol, seeds: int | None, save_model: bool) -> None:
    """Refuse or explain the options that mean nothing to a probe."""
    if protocol.deterministic and save_model:
        raise InputError(f"The protocol '{protocol.name}' fine-tunes no classifier. Leave out --save-model.")
    if protocol.deterministic and seeds not in (None, 1):
        say(f"The protocol '{protocol.name}' is deterministic, so it runs once and not {seeds} times.")


def _check_executor_options(executor: Executor, has_resources: bool, save_model: bool) -> None:
    check_executor(executor)
    if executor == "slurm" and save_model:
        raise InputError("--save-model does not work with --executor slurm. Run `train` for a classifier.")
    if executor != "slurm" and has_resources:
        raise InputError("--resources has no effect without --executor slurm. Add that, or leave it out.")


def _refuse_variant_name(model: Model, layout: Layout) -> None:
    """Refuse other weights under the name of a study's variant, which they would replace in its tables."""
    is_variant = layout.study_file.is_file() and model.name in layout.study().variants
    checkpoint = layout.checkpoint(model.name).resolve()
    if not is_variant or checkpoint == model.folder:
        return
    if not checkpoint.is_dir() or weights_hash(checkpoint) != model.weights_hash:
        raise InputError(
            f"The study in {layout.root} has its own '{model.name}', with other weights. "
            "Choose another --out, or give the model in a folder of another name."
        )


@contextmanager
def _lock_models(models: Sequence[Model], layout: Layout) -> Iterator[None]:
    """Keep other processes out of the models' results, and note the folder that each local model is in."""
    with ExitStack() as locks:
        for model in models:
            folder = model_folder(layout.results, model.name)
            refusal = f"Another run is making {folder}. Wait for it to end, or choose another --out."
            locks.enter_context(file_lock(layout.work / f"evaluate-{folder.name}.lock", refusal))
            if not (model.source or isinstance(model, Baseline)):
                write_atomically(model_path_file(layout, model.name), bytes(model.folder.resolve()))
        yield


def _announce_runs(scorings: Sequence[Scoring], yes: bool) -> None:
    """Say how many of the encoders' runs are reused, and how long the others will take."""
    scorings = [scoring for scoring in scorings if not isinstance(scoring.model, Baseline)]
    runs = [run for scoring in scorings for run in scoring.runs]
    pending_count = sum(len(scoring.pending) for scoring in scorings)
    if pending_count < len(runs):
        say(f"Reusing {len(runs) - pending_count} of {len(runs)} runs from {scorings[0].folder}.")
    if not pending_count:
        return
    cheaper_options = "fewer tasks with --task"
    if len({run.seed for run in runs}) > 1:
        cheaper_options = f"fewer --seeds or {cheaper_options}"
    if runs[0].finetunes and runs[0].protocol.name != "fast":
        cheaper_options = f"--protocol fast, {cheaper_options}"
    seconds = sum(scoring.estimate_seconds() for scoring in scorings)
    announce_cost(format_count(pending_count, "run"), seconds, yes, cheaper_options)


def _select_tasks(results: Sequence[Result], tasks: Sequence[Task]) -> list[Result]:
    """Return the results of these tasks, in their order. A suite may have fitted others with them."""
    return [result for task in tasks for result in results if result.task == task.name]


def _write_model_errors(
    model: Model, results: Sequence[Result], task_data: Sequence[TaskData], layout: Layout
) -> None:
    test_rows = {data.task.name: data.test for data in task_data}
    path = layout.errors(model_folder(Path(), model.name).name) / ERRORS
    write_errors(path, [(result, test_rows[result.task]) for result in results if result.model == model.name])
    say(f"The wrong rows of {model.name} are in {path}")
