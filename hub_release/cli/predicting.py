"""`predict`."""

from pathlib import Path
from typing import Annotated

import typer

from hub_release.cli import options
from hub_release.cli.printing import print_json

app = typer.Typer()
_LISTED = 10  # files


@app.command(rich_help_panel="Models")
def predict(
    model: Annotated[
        str,
        typer.Argument(metavar="MODEL", help="A classifier, a folder of them, or an encoder to train once."),
    ],
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Files and folders.")],
    out: Annotated[Path, typer.Option(help="The report's folder.")],
    ask: Annotated[
        list[str] | None,
        typer.Option(metavar="QUESTION", help="Ask this besides the usual questions. Repeatable."),
    ] = None,
    questions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="One on each line, or in a table's column `question`.")
    ] = None,
    ask_model: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL", help="Another reranker, an embedding model, or `none` for words alone."
        ),
    ] = None,
    findings: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The shares, questions and targets to report."),
    ] = None,
    data: options.Data = None,
    task: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|FILE", help="Apply only this task. Repeatable."),
    ] = None,
    yes: options.Yes = False,
    text_column: options.TextColumn = None,
    trust_remote_code: options.TrustRemoteCode = False,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    micro_batch_tokens: options.MicroBatchTokens = None,
    as_json: options.Json = False,
) -> None:
    """Label documents' paragraphs, count the labels, and quote targets and answers."""
    from hub_release.predict.command import predict_documents

    done = predict_documents(
        model,
        inputs,
        out,
        data=data,
        tasks=task or (),
        yes=yes,
        text_column=text_column,
        trust_remote_code=trust_remote_code,
        runtime=options.runtime(device, precision, micro_batch_tokens),
        ask=ask or (),
        questions=questions,
        ask_model=ask_model,
        findings=findings,
    )
    if as_json:
        print_json(done.model_dump(mode="json"))
        return
    from hub_release.predict.comparison import TOY_WARNING, summarize_file
    from hub_release.readers.repair import visible

    print(*done.notes, *(f"Skipped: {cause}" for cause in done.skipped.values()), sep="\n")
    for name in list(done.results)[:_LISTED]:
        print(f"\n{visible(name)}")
        for title, text in summarize_file(done, name).items():
            lines = list(map(visible, text.splitlines()))
            print(f"  {title}:", *lines, sep="\n    " if len(lines) > 1 else " ")
    if len(done.results) > _LISTED:
        print(f"\nThese are the first {_LISTED} of {len(done.results):,} files.")
    print(f"\nParagraphs: {done.paragraphs:,}, in {out / 'paragraphs.csv'}")
    print(f"Documents: {done.documents:,}, in {out / 'summary.csv'}")
    print(f"Open {out / 'report.html'}", *([TOY_WARNING] if done.is_toy else []), sep="\n\n")
