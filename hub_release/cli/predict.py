"""`predict`."""

from pathlib import Path
from typing import Annotated

import typer

from hub_release.cli.common import Data, Json, print_json

app = typer.Typer()


@app.command(rich_help_panel="Models")
def predict(
    model: Annotated[
        str,
        typer.Argument(metavar="MODEL", help="An encoder, a folder of task heads, or a sequence classifier."),
    ],
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="PDFs, text, tables or folders.")],
    out: Annotated[Path, typer.Option(help="The folder for paragraphs.csv and summary.csv.")],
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
    trust_remote_code: Annotated[
        bool, typer.Option("--trust-remote-code", help="Run code that comes with the model.")
    ] = False,
    json: Json = False,
) -> None:
    """Label each paragraph of documents, and sum the labels up for each document."""
    from hub_release.predict.documents import PARAGRAPHS, SUMMARY, predict_documents

    done = predict_documents(
        model,
        inputs,
        out,
        data=data,
        tasks=task or (),
        protocol=protocol,
        text_column=text_column,
        trust_remote_code=trust_remote_code,
    )
    if json:
        print_json(done.model_dump(mode="json"))
        return
    print(*done.notes, *(f"Skipped: {cause}" for cause in done.skipped.values()), sep="\n")
    print(f"Paragraphs: {done.paragraphs:,}, in {out / PARAGRAPHS}")
    print(f"Documents: {done.documents:,}, in {out / SUMMARY}")
