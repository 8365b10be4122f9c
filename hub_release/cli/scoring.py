"""`evaluate`, `compare`, `report` and `serve`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from hub_release.cli import options
from hub_release.cli.printing import print_classes, print_json
from hub_release.core.errors import InputError
from hub_release.core.progress import say, size
from hub_release.tasks.options import TableOptions

app = typer.Typer()
command = partial(app.command, rich_help_panel="Scores")


@command()
@options.with_table_options
def evaluate(
    models: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="MODEL...",
            help="Released names, Hub ids, folders, majority or tfidf.",
        ),
    ] = None,
    released: Annotated[
        bool,
        typer.Option("--released", help="Also score every checkpoint that the paper's authors released."),
    ] = False,
    task: options.TaskNames = None,
    suite: Annotated[
        str | None, typer.Option(metavar="NAME", help="climate, paper, disclosure or extended.")
    ] = None,
    *,
    table_options: TableOptions,
    max_length: options.MaxLength = None,
    data: options.Data = None,
    protocol: Annotated[
        str,
        typer.Option(
            metavar="NAME|FILE",
            help="fast, paper, probe, quick or a file.",
        ),
    ] = "fast",
    seeds: Annotated[
        int | None, typer.Option(min=1, help="Runs for each task. Default: 1, and 3 under paper.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="Replaces the protocol's number.")] = None,
    splits: options.SplitChoice = "paper",
    out: Annotated[Path, typer.Option(help="Results are kept here, and reused.")] = Path("runs/evaluate"),
    save_model: Annotated[
        bool, typer.Option("--save-model", help="Keep each fine-tuned classifier.")
    ] = False,
    errors: Annotated[
        bool, typer.Option("--errors", help="Show scores by class, and write the wrong rows to a file.")
    ] = False,
    yes: options.Yes = False,
    trust_remote_code: options.TrustRemoteCode = False,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    micro_batch_tokens: options.MicroBatchTokens = None,
    executor: Annotated[Literal["local", "slurm"], typer.Option(help="Where the fits run.")] = "local",
    resources: Annotated[
        Path | None, typer.Option(help="For slurm: a YAML file with the keys of a study's `slurm.default`.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Score encoders, rank them, and place them on the shipped board."""
    from hub_release.evaluation.evaluation import evaluate_models

    models = [*(models or ()), *(_released_names() if released else ())]
    if not models:
        raise InputError("Name one or more models to evaluate, or pass --released.")
    results = evaluate_models(
        models,
        out,
        tasks=task or (),
        data=data,
        protocol=protocol,
        seeds=seeds,
        epochs=epochs,
        splits=splits,
        save_model=save_model,
        yes=yes,
        trust_remote_code=trust_remote_code,
        runtime=options.runtime(device, precision, micro_batch_tokens),
        suite=suite,
        errors=errors,
        max_length=max_length,
        executor=executor,
        resources=resources,
        **vars(table_options),
    )
    if task or epochs or max_length:  # the results alone would not tell the page how to repeat these
        from hub_release.space.commands import remember_options

        task_options = {"task": task, **vars(table_options), "max_length": max_length, "data": data}
        scoring = {"suite": suite, "protocol": protocol, "seeds": seeds, "epochs": epochs, "splits": splits}
        remember_options(out, results, task_options, scoring)

    from hub_release.classify.mistakes import class_scores
    from hub_release.cli.score_tables import print_evaluation, standings_as_json

    asked = [result for result in results if not result.is_baseline or result.model in models]
    asked_models = {result.model for result in asked}
    if as_json:
        keys = {"model", "task", "seed", "score", "metric", "demo"}
        print_json(
            {
                "results": [result.model_dump(include=keys) for result in asked],
                "baselines": [result.model_dump(include=keys) for result in results if result.is_baseline],
                "standings": standings_as_json(results, asked_models),
            }
        )
        return
    for result in asked if errors else ():
        seed = "" if result.protocol.deterministic else f", seed {result.seed}"
        print_classes(f"{result.model} on {result.task}{seed}", class_scores(result))
    print_evaluation(results, asked_models)


def _released_names() -> list[str]:
    from hub_release.artifacts.registry import load_registry

    registry = load_registry()
    names = [name for name, entry in registry.models.items() if entry.repo_id]
    download = size(4 * registry.parameters * len(names))
    say(f"The {len(names)} released checkpoints are a download of about {download}, unless cached.")
    return names


@command()
def compare(
    a: Annotated[str, typer.Argument(help="The model to compare against.")],
    b: Annotated[str, typer.Argument(help="The model in question.")],
    results: Annotated[
        Path, typer.Option(help="The --out of `run`, `evaluate` or `train`, or a table of scores.")
    ],
    protocol: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use the scores under this protocol.")
    ] = None,
    splits: Annotated[
        Literal["paper", "strict"] | None, typer.Option(help="Use the scores on these splits.")
    ] = None,
    suite: Annotated[str | None, typer.Option(metavar="NAME", help="Use the scores on this suite.")] = None,
    as_json: options.Json = False,
) -> None:
    """Test whether model B is better than model A."""
    from hub_release.analysis.compare import compare_models
    from hub_release.cli.score_tables import print_comparison

    comparison = compare_models(a, b, results, protocol=protocol, splits=splits, suite=suite)
    if as_json:
        print_json(comparison.as_json())
    else:
        print_comparison(comparison)


@command()
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The --out of `run`, `evaluate` or `train`.")],
    as_json: options.Json = False,
) -> None:
    """Write tables and figures of stored results to DIR/report."""
    from hub_release.analysis.build import INDEX, report_folder
    from hub_release.artifacts.layout import Layout

    outcome = report_folder(folder)
    index = Layout(folder).report / INDEX
    if as_json:
        exhibits = [{"name": name, "left_out": why} for name, why in outcome.items()]
        print_json({"report": str(index), "exhibits": exhibits})
        return
    for name, why in outcome.items():
        print(f"{name}: left out: {why}." if why else f"{name}: written.")
    print(f"Read {index}")


@command()
def serve(
    folder: Annotated[
        Path | None,
        typer.Argument(
            metavar="[DIR]", help="The --out of `run`, `evaluate` or `train`. By default, shipped scores."
        ),
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="By default, the first free one from 7860.")
    ] = None,
    data: options.Data = None,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="DIR", help="A classifier of your own for the demo; repeat it for several."),
    ] = None,
) -> None:
    """Show the leaderboard and the demo in a browser, on this machine only."""
    from hub_release.classify.loading import load_classifier
    from hub_release.space.snapshot import Snapshot

    snapshot = Snapshot.of_folder(folder) if folder else Snapshot.of_release()
    names = [load_classifier(each).name for each in model or ()]
    own = {
        name if names.count(name) == 1 else each: each for name, each in zip(names, model or (), strict=True)
    }
    # Gradio takes seconds to import, which a bad folder need not wait for.
    from hub_release.space.app import launch

    launch(snapshot, "127.0.0.1", port, data, own)
