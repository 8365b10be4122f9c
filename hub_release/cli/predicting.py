"""The command `predict`."""

from pathlib import Path
from typing import Annotated

import typer

from hub_release.cli import options
from hub_release.cli.printing import print_json

app = typer.Typer()
_MAX_FILES_SHOWN = 10


@app.command(rich_help_panel="Models")
@options.with_option_groups
def predict(  # noqa: PLR0913
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL", help="A classifier, a folder of them, or an encoder to fine-tune first."
        ),
    ],
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Documents, tables, or folders of them.")
    ],
    *,
    out: Annotated[Path, typer.Option(help="The folder to write the report to.")],
    ask: Annotated[
        list[str] | None,
        typer.Option(metavar="QUESTION", help="Also search each document for an answer to this. Repeatable."),
    ] = None,
    questions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="More questions: one a line, or in a table's column `question`."),
    ] = None,
    ask_model: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL", help="The reranker or embedding model that finds answers. `none` matches words."
        ),
    ] = None,
    findings: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="A YAML file of the label shares, questions and targets to report."
        ),
    ] = None,
    data: options.Data = None,
    task: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|FILE", help="Label for this task only. Repeatable."),
    ] = None,
    yes: options.Yes = False,
    text_column: Annotated[str | None, typer.Option(help="A table's column of texts.")] = None,
    trust_remote_code: options.TrustRemoteCode = False,
    as_json: options.Json = False,
    runtime: "options.Runtime",
) -> None:
    """Label documents' paragraphs, count the labels, and quote targets and answers."""
    from hub_release.predict.command import predict_documents
    from hub_release.predict.comparison import TOY_WARNING, summarize_file
    from hub_release.readers.repair import remove_invisible

    prediction = predict_documents(
        model,
        inputs,
        out,
        data=data,
        tasks=task or (),
        yes=yes,
        text_column=text_column,
        trust_remote_code=trust_remote_code,
        runtime=runtime,
        ask=ask or (),
        questions=questions,
        ask_model=ask_model,
        findings=findings,
    )
    if as_json:
        print_json(prediction.model_dump(mode="json"))
        return
    print(*prediction.notes, *(f"Skipped: {cause}" for cause in prediction.skipped.values()), sep="\n")
    for name in list(prediction.results)[:_MAX_FILES_SHOWN]:
        print(f"\n{remove_invisible(name)}")
        for title, text in summarize_file(prediction, name).items():
            lines = [remove_invisible(line) for line in text.splitlines()]
            print(f"  {title}:", *lines, sep="\n    " if len(lines) > 1 else " ")
    if len(prediction.results) > _MAX_FILES_SHOWN:
        print(f"\nThese are the first {_MAX_FILES_SHOWN} of {len(prediction.results):,} files.")
    print(f"\nParagraphs: {prediction.paragraphs:,}, in {out / 'paragraphs.csv'}")
    print(f"Documents: {prediction.documents:,}, in {out / 'summary.csv'}")
    print(f"Open {out / 'report.html'}")
    if prediction.is_toy:
        print(f"\n{TOY_WARNING}")
