"""`predict`."""

from pathlib import Path
from typing import Annotated

import typer

from hub_release.cli.common import (
    Data,
    Device,
    Json,
    MicroBatchTokens,
    Precision,
    TrustRemoteCode,
    print_json,
    runtime_of,
)

app = typer.Typer()
_LISTED = 10  # files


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
        typer.Option(
            metavar="QUESTION", help="Ask this in place of the usual questions; repeat it for several."
        ),
    ] = None,
    questions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Questions, one on each line.")
    ] = None,
    ask_model: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL", help="Another reranker, an embedding model, or `none` for words alone."
        ),
    ] = None,
    findings: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The shares, questions and targets to report, for another domain."),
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
    from hub_release.predict.comparison import compared
    from hub_release.predict.trust import TOY
    from hub_release.readers.repair import visible

    print(*done.notes, *(f"Skipped: {cause}" for cause in done.skipped.values()), sep="\n")
    for name in list(done.results)[:_LISTED]:
        print(f"\n{visible(name)}")
        for title, text in compared(done, name).items():
            lines = list(map(visible, text.splitlines()))
            print(f"  {title}:", *lines, sep="\n    " if len(lines) > 1 else " ")
    if len(done.results) > _LISTED:
        print(f"\nThese are the first {_LISTED} of {len(done.results):,} files.")
    print("", *done.comparisons, f"Paragraphs: {done.paragraphs:,}, in {out / 'paragraphs.csv'}", sep="\n")
    print(f"Documents: {done.documents:,}, in {out / 'summary.csv'}")
    print(f"Open {out / 'report.html'}", *([TOY] if TOY in done.notes else []), sep="\n\n")
