"""The tables that `predict` writes, as CSV files and as the workbook's sheets."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from hub_release.predict.analysis import Analysis
from hub_release.predict.findings import label_share_name

Rows = Iterator[list[Any]]  # a table's header, and then its rows, which are made as they are written


def output_tables(analysis: Analysis, input_columns: Sequence[str] = ()) -> dict[str, Rows]:
    """Return each table by its name. Three of them end with these columns of the user's own tables."""
    return {
        "targets": _targets_table(analysis, input_columns),
        **({"answers": _answers_table(analysis)} if analysis.questions else {}),
        "findings": _findings_table(analysis),
        "summary": _summary_table(analysis, input_columns),
        "paragraphs": _paragraphs_table(analysis, input_columns),
    }


def _make_header(columns: list[str], input_columns: Sequence[str]) -> list[str]:
    """Return our columns and then the user's. A name that is taken gets `input_` in front."""
    header = list(columns)
    for name in input_columns:
        while name.casefold() in map(str.casefold, header):
            name = f"input_{name}"
        header.append(name)
    return header


def _targets_table(analysis: Analysis, input_columns: Sequence[str]) -> Rows:
    yield _make_header(["file", "row", "page", "text", "pages"], input_columns)
    for file in analysis.files:
        targets_by_row = defaultdict(list)
        for target in analysis.results[file.name].targets:
            targets_by_row[target.row].append(target)
        for document in file.documents():
            for target in targets_by_row.get(document.row, ()):
                first_page = min(target.pages, default=None)
                pages = "; ".join(map(str, target.pages))
                yield [
                    file.name,
                    document.row,
                    first_page,
                    target.text,
                    pages,
                    *document.cells(input_columns),
                ]


def _answers_table(analysis: Analysis) -> Rows:
    yield ["file", "question", "rank", "page", "text", "row", "headings", "match"]
    yield from (
        [name, question, rank, passage.page, passage.text, passage.row, passage.headings, passage.strength]
        for name, results in analysis.results.items()
        for question, passages in results.answers.items()
        for rank, passage in enumerate(passages, 1)
    )


def _findings_table(analysis: Analysis) -> Rows:
    yield ["file", "finding", "count", "of", "share", "precision", "recall"]
    for file_name, share_counts in analysis.share_counts.items():
        for counts in share_counts:
            yield [
                file_name,
                counts.name,
                counts.count,
                counts.of,
                counts.share,
                counts.precision,
                counts.recall,
            ]


def _summary_table(analysis: Analysis, input_columns: Sequence[str]) -> Rows:
    counter = analysis.counter
    share_columns = []  # each column's name, the name of its share, and its field of `ShareCount`
    for task in counter.tasks:
        share_columns += [
            (f"{task.name}_{infix}_{label}", label_share_name(task.name, label), field)
            for infix, field in (("n", "count"), ("share", "share"))
            for label in task.labels
        ]
    for share in counter.declared_shares:
        share_columns += [(f"{share.name}_{field}", share.name, field) for field in ("share", "count", "of")]
    columns = ["file", "row", "pages", "paragraphs", "fragments_skipped"]
    yield _make_header(columns + [column for column, _, _ in share_columns], input_columns)

    for file in analysis.files:
        for document in file.documents():
            counted_paragraphs = [] if analysis.results[file.name].no_shares else document.body
            counts_by_share = {counts.name: counts for counts in counter.count(counted_paragraphs)}
            yield [
                file.name,
                document.row,
                file.facts.pages,
                len(document.body),
                len(document.paragraphs) - len(document.body),
                *(getattr(counts_by_share[share_name], field) for _, share_name, field in share_columns),
                *document.cells(input_columns),
            ]


def _paragraphs_table(analysis: Analysis, input_columns: Sequence[str]) -> Rows:
    first_columns = ["file", "row", "page", "text"]
    last_columns = ["role", "truncated"]
    task_columns = []
    for task in analysis.counter.tasks:
        task_columns.append(f"{task.name}_label" if task.name in first_columns + last_columns else task.name)
        task_columns += [f"{task.name}_p_{label}" for label in task.labels]
    yield _make_header(first_columns + task_columns + last_columns, input_columns)

    for file in analysis.files:
        for document in file.documents():
            for paragraph in document.paragraphs:
                row: list[Any] = [file.name, document.row, paragraph.page, paragraph.text]
                for task in analysis.counter.tasks:
                    answer = paragraph.task_answers.get(task.name)
                    row.append("; ".join(answer.labels) if answer else None)
                    row += [
                        round(answer.probabilities[label], 4) if answer else None for label in task.labels
                    ]
                truncated = "yes" if paragraph.is_truncated else None
                yield [*row, paragraph.role, truncated, *document.cells(input_columns)]
