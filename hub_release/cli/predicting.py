"""`predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hub_release.cli.common import (
    Data,
    Device,
    Json,
    MicroBatchTokens,
    Precision,
    TrustRemoteCode,
    print_json,
    print_table,
    runtime_of,
)

if TYPE_CHECKING:
    from hub_release.predict.record import Prediction

app = typer.Typer()
_SIDE_BY_SIDE, _LISTED = 4, 40  # files


@app.command(rich_help_panel="Models")
def predict(
    model: Annotated[
        str,
        typer.Argument(metavar="MODEL", help="An encoder, a folder of task heads, or a sequence classifier."),
    ],
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="PDF, Word, HTML, text, tables or folders.")
    ],
    out: Annotated[Path, typer.Option(help="The folder for the report and its tables.")],
    ask: Annotated[
        list[str] | None,
        typer.Option(metavar="QUESTION", help="Find the best passages; repeat it for several."),
    ] = None,
    questions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Questions, one on each line.")
    ] = None,
    ask_model: Annotated[
        str | None, typer.Option(metavar="MODEL", help="An embedding model that helps to rank the passages.")
    ] = None,
    findings: Annotated[
        str | None, typer.Option(metavar="FILE", help="The shares and targets to report, for another domain.")
    ] = None,
    data: Data = None,
    task: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|FILE", help="Only this task; repeat it for several."),
    ] = None,
    protocol: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE", help="Fit new heads by this probe protocol; `probe` uses all rows."
        ),
    ] = None,
    text_column: Annotated[str | None, typer.Option(help="In tables, if it is not obvious.")] = None,
    trust_remote_code: TrustRemoteCode = False,
    device: Device = "auto",
    precision: Precision = "auto",
    micro_batch_tokens: MicroBatchTokens = None,
    json: Json = False,
) -> None:
    """Label documents' paragraphs, and report their findings, targets and answers."""
    from hub_release.predict.command import predict_documents

    done = predict_documents(
        model,
        inputs,
        out,
        data=data,
        tasks=task or (),
        protocol=protocol,
        text_column=text_column,
        trust_remote_code=trust_remote_code,
        runtime=runtime_of(device, precision, micro_batch_tokens),
        ask=ask or (),
        questions=questions,
        ask_model=ask_model,
        findings=findings,
    )
    if json:
        print_json(done.model_dump(mode="json"))
        return
    from hub_release.predict.trust import TOY

    print(*done.notes, *(f"Skipped: {cause}" for cause in done.skipped.values()), "", sep="\n")
    _print_findings(done)
    print(f"\nParagraphs: {done.paragraphs:,}, in {out / 'paragraphs.csv'}")
    print(f"Documents: {done.documents:,}, in {out / 'summary.csv'}")
    print(f"Open {out / 'report.html'}", *[TOY] * (TOY in done.notes), sep="\n\n")


def _print_findings(done: "Prediction") -> None:
    """A column for each file. Many files get a row each, and then only the declared shares, if any."""
    names = list(done.findings)[:_LISTED]
    rows = [
        [same[0].title, *("{} ({})".format(*each.shown()) if each.of else "none" for each in same)]
        for same in zip(*(done.findings[name] for name in names), strict=True)
    ]
    declared = sum(":" not in finding.name for finding in done.findings[names[0]])
    rows.insert(declared, ["Mentions of targets", *(str(done.targets[name]) for name in names)])
    table = [["with 95% intervals", *names], *rows]
    if len(names) > _SIDE_BY_SIDE:
        table = [list(row) for row in zip(*table[: declared + 2 if declared else None], strict=True)]
    print_table(table[0], table[1:])
    if len(done.findings) > _LISTED:
        print(f"These are the first {_LISTED} of {len(done.findings):,} files.")
