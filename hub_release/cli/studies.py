"""`run`, `plan` and `init`."""

import shlex
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hub_release.cli import options
from hub_release.cli.printing import print_json, print_table
from hub_release.core.errors import InputError
from hub_release.core.progress import counted, duration, size
from hub_release.tasks.options import TableOptions

if TYPE_CHECKING:
    from hub_release.study.commands import PlannedStep, StudyRun

app = typer.Typer()
command = partial(app.command, rich_help_panel="Studies")

Study = Annotated[str, typer.Argument(help="demo, small, paper, or a study file.")]
Out = Annotated[Path | None, typer.Option(help="The run's folder. Default: runs/NAME.")]
Extras = Annotated[bool, typer.Option("--extras", help="Add the merges listed under `extras`.")]


@command()
def run(
    study: Study,
    out: Out = None,
    data: options.Data = None,
    until: Annotated[
        str | None,
        typer.Option(help="Make only this step (merge:soup) or kind (pretrain), and what it needs."),
    ] = None,
    extras: Extras = False,
    redo: options.Redo = False,
    executor: Annotated[Literal["local", "slurm"], typer.Option(help="Where the steps run.")] = "local",
    as_json: options.Json = False,
) -> None:
    """Run the steps of a study that are not done yet."""
    from hub_release.study.commands import run_study

    done = run_study(study, out=out, data=data, until=until, extras=extras, redo=redo, executor=executor)
    if as_json:
        verdicts = [verdict.model_dump(mode="json") for verdict in done.verdicts]
        questions = [claim.model_dump(mode="json") for claim in done.questions]
        print_json({"out": str(done.out), "ran": done.ran, "verdicts": verdicts, "questions": questions})
        return
    print(
        f"Ran {counted(len(done.ran), 'step')} in {done.out}."
        if done.ran
        else f"Nothing to do in {done.out}."
    )
    if until is None:
        _print_verdict(done)
        print(f"Tables and figures: {done.out / 'report'}")
        if any(verdict.scores for verdict in done.verdicts):
            print(f"Leaderboard: hub-release serve {shlex.quote(str(done.out))}")


def _print_verdict(done: "StudyRun") -> None:
    """Print the recommended model, or else the first in question, beside the base, and then the answers."""
    from hub_release.analysis.verdicts import verdict_table
    from hub_release.artifacts.layout import Layout

    study = Layout(done.out).study()
    by_model = {verdict.model: verdict for verdict in done.verdicts}
    shown = study.release.recommended or study.asked[0].model
    verdict = by_model.get(shown, done.verdicts[-1])
    table = verdict_table(verdict)
    origin = "demo figures" if study.demo else "measured"
    print_table(table.columns, table.rows, f"\nVerdict ({origin})")
    print(f"\n{verdict.sentence}\n")
    for claim in done.questions:
        print(f"{claim.question}\n  {claim.answer}")
        if claim.reported:
            print(f"  Reported: {claim.reported}")
        print()


@command()
def plan(
    study: Study,
    out: Out = None,
    data: options.Data = None,
    extras: Extras = False,
    as_json: options.Json = False,
) -> None:
    """Show each step's state and cost, without downloading anything."""
    from hub_release.study.commands import plan_study

    found = plan_study(study, out=out, data=data, extras=extras)
    if as_json:
        print_json(asdict(found) | {"out": str(found.out)})
        return
    rows = [_plan_row(step) for step in found.steps]
    columns = [column for column in rows[0] if any(row[column] for row in rows)]
    print_table(columns, [[row[column] for column in columns] for row in rows])
    pending = [step for step in found.steps if not step.done]
    print(f"\n{len(found.steps) - len(pending)} of {len(found.steps)} steps are done in {found.out}.")
    training = [step.tokens for step in pending if step.name.startswith("pretrain:")]
    if pending:
        tokens = (
            "an unknown number of" if None in training else f"about {_count(sum(filter(None, training)))}"
        )
        work = f"pretrain on {tokens} tokens, and " if training else ""
        print(f"The rest {work}need about {size(found.disk_needed)} of disk at their peak.")
    if found.cache_needed:
        print(f"Downloads add about {size(found.cache_needed)} to the Hugging Face cache.")
    if found.seconds_on_cluster:
        gpu_hours = sum(step.gpus * (step.seconds or 0) for step in pending) / 3600
        print(
            "With the resources under `slurm` and no queue, they take about "
            f"{duration(found.seconds_on_cluster)}, {gpu_hours:,.0f} GPU-hours and "
            f"{size(found.disk_needed_on_cluster)} of disk.\n"
            "Times rest on assumed rates for A100s, and are not measured."
        )


def _plan_row(step: "PlannedStep") -> dict[str, str]:
    download = size(step.download) if step.download else ""
    return {
        "step": step.name,
        "state": step.state,
        "tokens": _count(step.tokens),
        "time": duration(step.seconds) if step.seconds else "",
        "GPUs": str(step.gpus or ""),
        "download": "unknown" if step.download is None else download,
        "disk": size(step.disk),
        "why": step.reason or "",
    }


@command()
@options.with_table_options
def init(
    study: Annotated[str, typer.Argument(help="adapt, or a bundled study to copy: demo, small or paper.")],
    folder: Annotated[Path, typer.Argument(help="Where to write study.yaml and its files.")],
    corpus: Annotated[Path | None, typer.Option(metavar="FOLDER", help="For adapt: the documents.")] = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="For small and adapt: the model to start from."),
    ] = None,
    hours: Annotated[
        float | None, typer.Option(help="For adapt: how long to pretrain here. Default: 1.")
    ] = None,
    task: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|FILE|TABLE", help="For adapt: a task to score. Repeatable."),
    ] = None,
    *,
    table_options: TableOptions,
) -> None:
    """Write a study that adapts a model to your documents, or copy a bundled one to edit."""
    from hub_release.study.adapting import write_adaptation
    from hub_release.study.copying import copy_study

    if study == "adapt":
        if corpus is None:
            raise InputError("`init adapt` needs --corpus: the folder of documents.")
        file = write_adaptation(folder, corpus, base, 1 if hours is None else hours, task or (), table_options)
        print(f"Wrote {file}. Now: hub-release run {shlex.quote(str(file))}")
    elif corpus or task or hours is not None or not table_options.is_default:
        raise InputError("--corpus, --hours, --task and the options for tables go with `init adapt`.")
    else:
        file = copy_study(study, folder, base)
        print(f"Wrote {file}. Edit it, then: hub-release plan {shlex.quote(str(file))}")


def _count(tokens: int | None) -> str:
    for unit, scale in (("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if tokens and tokens >= scale:
            return f"{tokens / scale:.1f}{unit}"
    return "" if tokens is None else str(tokens)
