"""The commands `run`, `plan` and `init`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hub_release.cli import options
from hub_release.cli.printing import print_json, print_table
from hub_release.core.errors import InputError
from hub_release.core.progress import format_count, format_duration, format_size
from hub_release.tasks.options import TableOptions

if TYPE_CHECKING:
    from hub_release.study.commands import Plan, PlannedStep, StudyRun

app = typer.Typer()

Study = Annotated[str, typer.Argument(help="A study file, or a bundled study: demo, small or paper.")]
Out = Annotated[Path | None, typer.Option(help="The folder for all the study's output. Default: runs/NAME.")]
Extras = Annotated[bool, typer.Option("--extras", help="Add the merges that the study lists under `extras`.")]


@app.command(rich_help_panel="Studies")
def run(  # noqa: PLR0913
    study: Study,
    out: Out = None,
    data: options.Data = None,
    until: Annotated[
        str | None,
        typer.Option(help="Run only this step (merge:soup) or kind of step (pretrain), and what it needs."),
    ] = None,
    extras: Extras = False,
    redo: options.Redo = False,
    executor: options.Executor = "local",
    as_json: options.Json = False,
) -> None:
    """Run the steps of a study that are not done yet.

    A study is a YAML file of a base model, corpora, merges and tasks. To resume, run this again.
    """
    from hub_release.study.commands import run_study

    outcome = run_study(study, out=out, data=data, until=until, extras=extras, redo=redo, executor=executor)
    if as_json:
        print_json(
            {
                "out": str(outcome.out),
                "ran": outcome.ran,
                "verdicts": [verdict.model_dump(mode="json") for verdict in outcome.verdicts],
                "questions": [claim.model_dump(mode="json") for claim in outcome.questions],
            }
        )
        return
    summary = f"Ran {format_count(len(outcome.ran), 'step')}" if outcome.ran else "Nothing to do"
    print(f"{summary} in {outcome.out}.")
    if until is None:
        _print_findings(outcome)


def _print_findings(outcome: "StudyRun") -> None:
    """Print one model beside the base, the answers to the study's questions, and where to read more.

    That model is the recommended one, or else the one that the first question is about.
    """
    from hub_release.analysis.verdicts import verdict_table
    from hub_release.artifacts.layout import Layout

    study = Layout(outcome.out).study()
    model = study.release.recommended or study.questions_or_default[0].model
    verdict = next((verdict for verdict in outcome.verdicts if verdict.model == model), outcome.verdicts[-1])
    table = verdict_table(verdict)
    print_table(table.columns, table.rows, f"\nVerdict ({'demo figures' if study.demo else 'measured'})")
    print(f"\n{verdict.sentence}\n")
    for claim in outcome.questions:
        reported = f"  Reported: {claim.reported}\n" if claim.reported else ""
        print(f"{claim.question}\n  {claim.answer}\n{reported}")
    print(f"Tables and figures: {outcome.out / 'report'}")
    if any(verdict.scores for verdict in outcome.verdicts):
        print(f"Leaderboard: hub-release serve {shlex.quote(str(outcome.out))}")


@app.command("plan", rich_help_panel="Studies")
def plan_command(
    study: Study,
    out: Out = None,
    data: options.Data = None,
    extras: Extras = False,
    as_json: options.Json = False,
) -> None:
    """Show the state and the cost of each step of a study, without downloading anything."""
    from hub_release.study.commands import plan_study

    plan = plan_study(study, out=out, data=data, extras=extras)
    if as_json:
        print_json(asdict(plan) | {"out": str(plan.out)})
        return
    rows = [_format_step(step) for step in plan.steps]
    filled_columns = [column for column in rows[0] if any(row[column] for row in rows)]
    print_table(filled_columns, [[row[column] for column in filled_columns] for row in rows])
    _print_totals(plan)


def _format_step(step: "PlannedStep") -> dict[str, str]:
    download = format_size(step.download) if step.download else ""
    return {
        "step": step.name,
        "state": step.state,
        "tokens": "" if step.tokens is None else _format_tokens(step.tokens),
        "time": format_duration(step.seconds) if step.seconds else "",
        "GPUs": str(step.gpus or ""),
        "download": "unknown" if step.download is None else download,
        "disk": format_size(step.disk),
        "why": step.reason or "",
    }


def _format_tokens(count: int) -> str:
    for unit, scale in (("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if count >= scale:
            return f"{count / scale:.1f}{unit}"
    return str(count)


def _print_totals(plan: "Plan") -> None:
    """Print what the steps that are not done will cost together."""
    pending = [step for step in plan.steps if not step.done]
    print(f"\n{len(plan.steps) - len(pending)} of {len(plan.steps)} steps are done in {plan.out}.")
    if pending:
        token_counts = [step.tokens for step in pending if step.name.startswith("pretrain:")]
        total = _format_tokens(sum(count or 0 for count in token_counts))
        amount = "an unknown number of" if None in token_counts else f"about {total}"
        pretraining = f"pretrain on {amount} tokens, and " if token_counts else ""
        print(f"The rest {pretraining}need about {format_size(plan.disk_needed)} of disk at their peak.")
    if plan.cache_needed:
        print(f"Downloads add about {format_size(plan.cache_needed)} to the Hugging Face cache.")
    if plan.seconds_on_cluster:
        gpu_hours = sum(step.gpus * (step.seconds or 0) for step in pending) / 3600
        print(
            "With the resources under `slurm` and no queue, they take about "
            f"{format_duration(plan.seconds_on_cluster)}, {gpu_hours:,.0f} GPU-hours and "
            f"{format_size(plan.disk_needed_on_cluster)} of disk.\n"
            "Times rest on assumed rates for A100s, and are not measured."
        )


@app.command(rich_help_panel="Studies")
@options.with_option_groups
def init(  # noqa: PLR0913
    study: Annotated[
        str, typer.Argument(help="adapt for your own documents, or a study to copy: demo, small or paper.")
    ],
    folder: Annotated[Path, typer.Argument(help="Where to write study.yaml and its files.")],
    *,
    corpus: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="For adapt: the documents to pretrain on.")
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="For small and adapt: the model to start from."),
    ] = None,
    hours: Annotated[
        float | None, typer.Option(help="For adapt: how long to pretrain on this machine. Default: 1.")
    ] = None,
    task: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|FILE|TABLE", help="For adapt: a task to score. Repeatable."),
    ] = None,
    table_options: TableOptions,
) -> None:
    """Write a study that adapts a model to your documents, or copy a bundled one to edit."""
    from hub_release.study.adapting import write_adaptation
    from hub_release.study.copying import copy_study

    if study == "adapt":
        if corpus is None:
            raise InputError("`init adapt` needs --corpus: the folder of documents.")
        file = write_adaptation(
            folder, corpus, base, 1 if hours is None else hours, task or (), table_options
        )
        print(f"Wrote {file}. Now: hub-release run {shlex.quote(str(file))}")
    elif corpus or task or hours is not None or not table_options.is_default:
        raise InputError("--corpus, --hours, --task and the options for tables go with `init adapt`.")
    else:
        file = copy_study(study, folder, base)
        print(f"Wrote {file}. Edit it, then: hub-release plan {shlex.quote(str(file))}")
