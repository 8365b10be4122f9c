"""The columns and rows of the tables that `predict` writes, as CSV files and as the workbook's sheets."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hub_release.predict.analysis import Analysis
from hub_release.predict.documents import InputDocument
from hub_release.predict.findings import ShareCounter, label_share_name
from hub_release.predict.labelling import LabelledFile

Rows = Iterator[list[object]]
_TARGET_COLUMNS = ("file", "row", "page", "text", "pages")
_ANSWER_COLUMNS = ("file", "question", "rank", "page", "text", "row", "headings", "match")
_FINDING_COLUMNS = ("file", "finding", "count", "of", "share", "precision", "recall")
# paragraphs.csv has each task's columns between these.
_COLUMNS_BEFORE_TASKS = ("file", "row", "page", "text")
_COLUMNS_AFTER_TASKS = ("role", "truncated")


class OutputTable(NamedTuple):
    """A table whose rows are made one at a time, as they are written. They can be read only once."""

    columns: Sequence[str]
    rows: Rows


def output_tables(analysis: Analysis, input_columns: Sequence[str] = ()) -> dict[str, OutputTable]:
    """Return each table by its name. Three of them end with these columns of the user's own tables."""
    tables = {
        "targets": OutputTable(
            _add_input_columns(_TARGET_COLUMNS, input_columns), _target_rows(analysis, input_columns)
        ),
        "answers": OutputTable(_ANSWER_COLUMNS, _answer_rows(analysis)),
        "findings": OutputTable(_FINDING_COLUMNS, _finding_rows(analysis)),
        "summary": OutputTable(
            _add_input_columns(_summary_columns(analysis.counter), input_columns),
            _summary_rows(analysis, input_columns),
        ),
        "paragraphs": OutputTable(
            _add_input_columns(_paragraph_columns(analysis.counter), input_columns),
            _paragraph_rows(analysis, input_columns),
        ),
    }
    if not analysis.questions:
        del tables["answers"]
    return tables


def _add_input_columns(columns: Sequence[str], input_columns: Sequence[str]) -> list[str]:
    """Append the columns of the user's tables. A name that is taken gets `input_` in front."""
    all_columns = list(columns)
    for name in input_columns:
        while name.casefold() in map(str.casefold, all_columns):
            name = f"input_{name}"
        all_columns.append(name)
    return all_columns


def _input_cells(document: InputDocument, input_columns: Sequence[str]) -> list[object]:
    return [document.other_cells.get(column) for column in input_columns]


def _all_documents(analysis: Analysis) -> Iterator[tuple[LabelledFile, InputDocument]]:
    return ((file, document) for file in analysis.files for document in file.documents())


def _target_rows(analysis: Analysis, input_columns: Sequence[str]) -> Rows:
    targets_by_document = defaultdict(list)
    for file_name, results in analysis.results.items():
        for target in results.targets:
            targets_by_document[file_name, target.row].append(target)
    for file, document in _all_documents(analysis):
        for target in targets_by_document.get((file.name, document.row), ()):
            first_page = min(target.pages, default=None)
            pages = "; ".join(map(str, target.pages))
            yield [
                file.name,
                document.row,
                first_page,
                target.text,
                pages,
                *_input_cells(document, input_columns),
            ]


def _answer_rows(analysis: Analysis) -> Rows:
    return (
        [
            file_name,
            question,
            rank,
            passage.page,
            passage.text,
            passage.row,
            passage.headings,
            passage.strength,
        ]
        for file_name, results in analysis.results.items()
        for question, passages in results.answers.items()
        for rank, passage in enumerate(passages, 1)
    )


def _finding_rows(analysis: Analysis) -> Rows:
    return (
        [file_name, counts.name, counts.count, counts.of, counts.share, counts.precision, counts.recall]
        for file_name, share_counts in analysis.share_counts.items()
        for counts in share_counts
    )


def _summary_columns(counter: ShareCounter) -> list[str]:
    columns = ["file", "row", "pages", "paragraphs", "fragments_skipped"]
    for task in counter.tasks:
        columns += [f"{task.name}_{measure}_{label}" for measure in ("n", "share") for label in task.labels]
    for share in counter.declared_shares:
        columns += [f"{share.name}_share", f"{share.name}_count", f"{share.name}_of"]
    return columns


def _summary_rows(analysis: Analysis, input_columns: Sequence[str]) -> Rows:
    counter = analysis.counter
    for file, document in _all_documents(analysis):
        body = document.body
        counted_paragraphs = [] if analysis.results[file.name].no_shares else body
        counts_by_name = {counts.name: counts for counts in counter.count(counted_paragraphs)}
        skipped_count = len(document.paragraphs) - len(body)
        row: list[object] = [file.name, document.row, file.facts.pages, len(body), skipped_count]
        for task in counter.tasks:
            label_counts = [counts_by_name[label_share_name(task.name, label)] for label in task.labels]
            row += [counts.count for counts in label_counts] + [counts.share for counts in label_counts]
        for share in counter.declared_shares:
            counts = counts_by_name[share.name]
            row += [counts.share, counts.count, counts.of]
        yield row + _input_cells(document, input_columns)


def _paragraph_columns(counter: ShareCounter) -> list[str]:
    task_columns = []
    for task in counter.tasks:
        is_name_taken = task.name in _COLUMNS_BEFORE_TASKS + _COLUMNS_AFTER_TASKS
        task_columns.append(f"{task.name}_label" if is_name_taken else task.name)
        task_columns += [f"{task.name}_p_{label}" for label in task.labels]
    return [*_COLUMNS_BEFORE_TASKS, *task_columns, *_COLUMNS_AFTER_TASKS]


def _paragraph_rows(analysis: Analysis, input_columns: Sequence[str]) -> Rows:
    for file, document in _all_documents(analysis):
        for paragraph in document.paragraphs:
            row: list[object] = [file.name, document.row, paragraph.page, paragraph.text]
            for task in analysis.counter.tasks:
                answer = paragraph.task_answers.get(task.name)
                row.append("; ".join(answer.labels) if answer else None)
                row += [round(answer.probabilities[label], 4) if answer else None for label in task.labels]
            truncated = "yes" if paragraph.is_truncated else None
            yield [*row, paragraph.role, truncated, *_input_cells(document, input_columns)]
