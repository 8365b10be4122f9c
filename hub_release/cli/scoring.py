"""The commands `evaluate`, `compare`, `report` and `serve`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from hub_release.cli import options
from hub_release.cli.printing import print_json
from hub_release.core.errors import InputError
from hub_release.core.progress import format_size, say
from hub_release.tasks.options import TableOptions

app = typer.Typer()


@app.command(rich_help_panel="Scores")
@options.with_option_groups
def evaluate(  # noqa: PLR0913
    models: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="MODEL...",
            help="Names from `list`, Hub ids, folders, or the baselines majority and tfidf.",
        ),
    ] = None,
    *,
    released: Annotated[
        bool,
        typer.Option("--released", help="Also score every checkpoint that the paper's authors released."),
    ] = False,
    task: options.TaskNames = None,
    suite: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A bundled set of tasks: climate, paper, disclosure or extended."),
    ] = None,
    max_length: options.MaxLength = None,
    data: options.Data = None,
    protocol: Annotated[
        str,
        typer.Option(
            metavar="NAME|FILE",
            help="How to train for each task. fast and paper fine-tune; probe and quick freeze the encoder.",
        ),
    ] = "fast",
    seeds: Annotated[
        int | None, typer.Option(min=1, help="Random seeds for each task. Default: 1, or 3 under paper.")
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(min=1, help="Epochs to train. Default: the protocol's.")
    ] = None,
    splits: options.Splits = "paper",
    out: Annotated[Path, typer.Option(help="Results are kept here, and reused.")] = Path("runs/evaluate"),
    save_model: Annotated[
        bool, typer.Option("--save-model", help="Keep each fine-tuned classifier.")
    ] = False,
    errors: Annotated[
        bool, typer.Option("--errors", help="Show scores by class, and write the wrong rows to a file.")
    ] = False,
    yes: options.Yes = False,
    trust_remote_code: options.TrustRemoteCode = False,
    executor: options.Executor = "local",
    resources: Annotated[
        Path | None,
        typer.Option(help="A YAML file of each Slurm job's resources, as in a study's `slurm.default`."),
    ] = None,
    as_json: options.Json = False,
    table_options: TableOptions,
    runtime: "options.Runtime",
) -> None:
    """Score encoders on tasks, rank them, and compare them with the bundled leaderboard."""
    from hub_release.cli.score_tables import print_evaluation, print_evaluation_json
    from hub_release.evaluation.evaluation import evaluate_models

    models = [*(models or ()), *(_list_released_names() if released else ())]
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
        runtime=runtime,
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

    # The baselines are scored whether or not the user named them.
    requested = [result for result in results if not result.is_baseline or result.model in models]
    if as_json:
        print_evaluation_json(results, requested)
    else:
        print_evaluation(results, requested, by_class=errors)


def _list_released_names() -> list[str]:
    """Return the names of the released checkpoints, and say how large a download they are."""
    from hub_release.artifacts.models import FP32_BYTES
    from hub_release.artifacts.registry import load_registry

    registry = load_registry()
    names = [name for name, model in registry.models.items() if model.repo_id]
    size = format_size(FP32_BYTES * registry.parameters * len(names))
    say(f"The {len(names)} released checkpoints are a download of about {size}, unless cached.")
    return names


@app.command(rich_help_panel="Scores")
def compare(  # noqa: PLR0913
    a: Annotated[str, typer.Argument(help="The model to compare against.")],
    b: Annotated[str, typer.Argument(help="The model that may be better.")],
    results: Annotated[
        Path, typer.Option(help="The --out of `run`, `evaluate` or `train`, or a table of scores.")
    ],
    protocol: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use the scores made with this --protocol.")
    ] = None,
    splits: Annotated[
        Literal["paper", "strict"] | None, typer.Option(help="Use the scores made with these --splits.")
    ] = None,
    suite: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use the scores made with this --suite.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Test whether model B is better than model A, from their stored scores."""
    from hub_release.analysis.compare import compare_models
    from hub_release.cli.score_tables import print_comparison

    comparison = compare_models(a, b, results, protocol=protocol, splits=splits, suite=suite)
    if as_json:
        print_json(comparison.as_json())
    else:
        print_comparison(comparison)


@app.command(rich_help_panel="Scores")
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The --out of `run`, `evaluate` or `train`.")],
    as_json: options.Json = False,
) -> None:
    """Write tables and figures of stored results to DIR/report."""
    from hub_release.analysis.build import INDEX, report_folder
    from hub_release.artifacts.layout import Layout

    reasons_left_out = report_folder(folder)  # for each table or figure that was not written
    index = Layout(folder).report / INDEX
    if as_json:
        exhibits = [{"name": name, "left_out": reason} for name, reason in reasons_left_out.items()]
        print_json({"report": str(index), "exhibits": exhibits})
        return
    for name, reason in reasons_left_out.items():
        print(f"{name}: left out: {reason}." if reason else f"{name}: written.")
    print(f"Read {index}")


@app.command(rich_help_panel="Scores")
def serve(
    folder: Annotated[
        Path | None,
        typer.Argument(
            metavar="[DIR]", help="The --out of `run`, `evaluate` or `train`. Default: the bundled scores."
        ),
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Default: the first free port from 7860.")
    ] = None,
    data: options.Data = None,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="DIR", help="A classifier of your own to try in the demo. Repeatable."),
    ] = None,
) -> None:
    """Show the leaderboard and the demo in a browser, on this machine only."""
    from hub_release.classify.loading import load_classifier
    from hub_release.space.snapshot import Snapshot

    snapshot = Snapshot.of_folder(folder) if folder else Snapshot.of_release()
    paths = model or []
    names = [load_classifier(path).name for path in paths]
    # Classifiers that share a name are shown under their paths.
    classifiers = {
        name if names.count(name) == 1 else path: path for name, path in zip(names, paths, strict=True)
    }
    # Gradio takes seconds to import, so a bad folder is refused first.
    from hub_release.space.app import launch

    launch(snapshot, "127.0.0.1", port, data, classifiers)
