"""Scores any models on any tasks: the work of `hub-release evaluate`."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import get_args

from hub_release.artifacts.heads import HEAD
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.models import LocalModel, weights_hash
from hub_release.artifacts.results import BASELINES, Result, mark_current, model_folder
from hub_release.core.errors import InputError, StepError, suggest
from hub_release.core.files import exclusive
from hub_release.core.progress import announce_cost, duration, say
from hub_release.encoder.model import Model
from hub_release.encoder.runtime import Runtime
from hub_release.harness.baselines import Baseline, as_model, find_model, score_baseline
from hub_release.harness.mistakes import ERRORS, write_errors
from hub_release.harness.runs import Run, TaskLoader
from hub_release.harness.settings import scoring_protocol, seed_list, with_epochs
from hub_release.tasks.data import Splits
from hub_release.tasks.task import load_tasks, suite_tasks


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
    suite: str | None = None,
    baselines: bool = False,
    errors: bool = False,
) -> list[Result]:
    """Score each model on each task with each seed. Results are stored under `out`, and reused from there.

    Args:
        models: Released names, Hub ids, folders, or the baselines `majority` and `tfidf`.
        out: The folder that keeps the results.
        tasks: Bundled names, task files or tables. Without them or a suite, the paper's nine.
        data: A folder that holds `benchmarks/`. Without it, tasks are downloaded.
        protocol: A bundled protocol's name, or a protocol file.
        seeds: How many of the protocol's seeds to run.
        epochs: In place of the protocol's.
        splits: `strict` splits by group, and drops duplicates across splits.
        save_model: Keep each fine-tuned classifier, under `out/classifiers/`.
        yes: Go ahead with work that is estimated at over an hour, which otherwise raises InputError.
        trust_remote_code: Run code that comes with a model.
        runtime: Device, precision and memory settings.
        suite: `paper` or `extended`: its tasks come before `tasks`.
        baselines: Also score the baselines that `models` lacks. They come last, and are kept apart.
        errors: Write each model's wrong rows to `out/errors/<model>/errors.csv`.
    """
    if not models or isinstance(models, str | Path):
        raise InputError("Give a list of one or more models to evaluate.")
    if splits not in get_args(Splits):
        raise InputError(f"There are no splits '{splits}'. {suggest(splits, get_args(Splits))}")
    settings = scoring_protocol(protocol)
    if epochs is not None:
        settings = with_epochs(settings, epochs)
    chosen_seeds = seed_list(settings, seeds)
    if settings.deterministic and save_model:
        raise InputError(f"The protocol '{settings.name}' fine-tunes no classifier. Leave out --save-model.")
    if settings.deterministic and seeds not in (None, 1):
        say(f"The protocol '{settings.name}' is deterministic, so it runs once and not {seeds} times.")
    loader = TaskLoader(None if data is None else Path(data), splits)
    names = [*suite_tasks(suite), *tasks] if suite else tasks or suite_tasks()
    all_rows = [loader.rows(task, settings) for task in load_tasks(names)]
    found = [as_model(model, runtime, trust_remote_code) for model in resolve_distinct(models)]

    def runs_of(model: Model) -> list[Run]:
        return [Run(model, rows, settings, seed) for rows in all_rows for seed in chosen_seeds]

    layout = Layout(Path(out))
    _keep_study_names(layout, found)
    with ExitStack() as locks:
        for model in found:
            target = model_folder(layout.results, model.name)
            refusal = f"Another run is making {target}. Wait for it to end, or choose another --out."
            locks.enter_context(exclusive(layout.work / f"evaluate-{target.name}.lock", refusal))
        encoders = {model: runs_of(model) for model in found if not isinstance(model, Baseline)}
        by_model = _score_encoders(encoders, layout.results, save_model, yes)
        scored = [by_model.get(model) or score_baseline(runs_of(model), layout.results) for model in found]
        for model, results in zip(found, scored, strict=True) if errors else ():
            path = layout.errors(model_folder(Path(), model.name).name) / ERRORS
            write_errors(path, zip(results, (run.rows.test for run in runs_of(model)), strict=True))
            say(f"The wrong rows of {model.name} are in {path}")
    # These need no lock, since every run that shares `out` writes the same predictions, atomically.
    unasked = [name for name in BASELINES if baselines and name not in (model.name for model in found)]
    scored += [score_baseline(runs_of(Baseline(name)), layout.baselines) for name in unasked]
    return [result for results in scored for result in results]


def resolve_distinct(names: Sequence[str | Path]) -> list[LocalModel]:
    """Each model once. Folders that share a name get as many parents as it takes to tell them apart."""
    models = list(dict.fromkeys(map(find_model, names)))
    longest = max(len(model.folder.parts) for model in models)
    for depth in range(2, longest + 2):
        counts = Counter(map(_results_name, models))
        if len(counts) == len(models):
            return models
        models = [
            replace(model, name=Path(*model.folder.parts[-depth:]).as_posix())
            if counts[_results_name(model)] > 1 and model.source is None
            else model
            for model in models
        ]
    clash = max(models, key=lambda model: counts[_results_name(model)])
    raise InputError(f"Two models would both be stored as '{clash.name}'. Rename one of them.")


def _results_name(model: LocalModel) -> str:
    return model_folder(Path(), model.name).name.casefold()  # some file systems ignore case


def finished_runs(runs: Sequence[Run], results: Path, save_model: bool = False) -> dict[Run, Result]:
    wanted = [run for run in runs if not save_model or (run.classifier_folder(results) / HEAD).is_file()]
    return {run: result for run in wanted if (result := run.stored(results))}


def score_model(
    runs: Sequence[Run], finished: dict[Run, Result], results: Path, save_model: bool = False
) -> list[Result]:
    """The results of one model's runs, in order. Each is stored as soon as it is known."""
    model, known = runs[0].model, dict(finished)
    mark_current(results, model.name, model.weights_hash)
    for run, result in finished.items():
        run.keep(result, results)
    pending = [run for run in runs if run not in finished]
    if pending:
        from hub_release.harness.fitting import outcomes  # only now, so that reuse needs no torch

        made = outcomes(pending, results, save_model)
    for run in pending:
        try:
            outcome = next(made)
        except StepError as error:
            raise StepError(f"{run} failed and has no score. {error}") from error
        known[run] = run.result(outcome)
        run.keep(known[run], results)
        if outcome.seconds >= 1:
            say(f"  {run}: {outcome.score:.1f}, in {duration(outcome.seconds)}")
        if known[run].is_constant:
            say(f"  Warning: {run} gives every row the same answer, so it has learnt nothing of use.")
    model.forget_tokens()
    return [known[run] for run in runs]


def _keep_study_names(layout: Layout, models: Sequence[Model]) -> None:
    """Other weights under a variant's name would take its place in the study's tables."""
    variants = layout.study().variants if layout.study_file.is_file() else {}
    for model in models:
        own = layout.checkpoint(model.name).resolve()
        if model.name not in variants or own == model.folder:
            continue
        if not own.is_dir() or weights_hash(own) != model.weights_hash:
            raise InputError(
                f"The study in {layout.root} has its own '{model.name}', with other weights. "
                "Choose another --out, or give the model in a folder of another name."
            )


def _score_encoders(
    plans: dict[Model, list[Run]], results: Path, save_model: bool, yes: bool
) -> dict[Model, list[Result]]:
    finished = {model: finished_runs(runs, results, save_model) for model, runs in plans.items()}
    if reused := sum(map(len, finished.values())):
        say(f"Reusing {reused} of {sum(map(len, plans.values()))} runs from {results}.")
    pending = [[run for run in runs if run not in finished[model]] for model, runs in plans.items()]
    if any(pending):
        _check_cost(list(filter(None, pending)), yes)
    scored = {}
    for model, runs in plans.items():
        scored[model] = score_model(runs, finished[model], results, save_model)
        for run in runs if save_model else []:
            say(f"The classifier of {run} is in {run.classifier_folder(results)}")
    return scored


def _check_cost(pending: list[list[Run]], yes: bool) -> None:
    from hub_release.harness.fitting import estimate_seconds

    count, protocol = sum(map(len, pending)), pending[0][0].protocol
    is_quick = protocol.deterministic or protocol.name == "fast"
    cheaper = f"{'--protocol fast, fewer --seeds or ' * (not is_quick)}fewer tasks with --task"
    announce_cost(f"{count} run{'s' * (count > 1)}", sum(map(estimate_seconds, pending)), yes, cheaper)
