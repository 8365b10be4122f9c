"""Writes the files of `predict`. They are replaced together, or not at all."""

import shutil
from pathlib import Path

from hub_release.artifacts.spreadsheet import workbook, write_csv
from hub_release.classify.loading import Classifier
from hub_release.core.errors import InputError
from hub_release.core.outputs import refuse_foreign, replace_outputs
from hub_release.core.progress import format_count
from hub_release.predict.analysis import Analysis
from hub_release.predict.comparison import TOY_WARNING, summarize_file
from hub_release.predict.record import FileResults, PredictRecord
from hub_release.predict.report import write_report_page
from hub_release.predict.tables import output_tables

REPORT = "report.html"
WORKBOOK = "report.xlsx"
RECORD = "predict.json"
_ALWAYS_WRITTEN = [RECORD, REPORT, WORKBOOK, "findings.csv", "targets.csv", "summary.csv", "paragraphs.csv"]
_RECORDED_TARGETS = 100  # of each file
_RECORDED_PASSAGES = 5  # for each file and question
# The rest of a task's record describes its training data, which may be private.
_RECORDED_TASK_KEYS = {"title", "labels", "metric", "score", "low", "high", "baseline", "classes", "demo"}


def check_output_folder(out: Path, writes_answers: bool) -> list[str]:
    """Refuse to replace any file that an earlier run did not write, and return those that it did."""
    earlier_outputs = _recorded_outputs(out)
    names = [*_ALWAYS_WRITTEN, "answers.csv"] if writes_answers else _ALWAYS_WRITTEN
    refuse_foreign(out, earlier_outputs, names)
    return earlier_outputs


def is_output(path: Path) -> bool:
    """Return whether a run into any folder wrote this file."""
    try:
        return path.name in _recorded_outputs(path.parent)
    except InputError:  # the predict.json beside it is not ours
        return False


def _recorded_outputs(folder: Path) -> list[str]:
    return [RECORD, *PredictRecord.read(folder / RECORD).files] if (folder / RECORD).is_file() else []


def make_record(
    analysis: Analysis, classifier: Classifier, skipped: dict[str, str], run_notes: list[str]
) -> PredictRecord:
    """Gather the content of predict.json, which the report and the terminal show too."""
    files = analysis.files
    paragraph_count = sum(paragraph.role == "body" for file in files for paragraph in file.paragraphs())
    truncated_count = sum(paragraph.is_truncated for file in files for paragraph in file.paragraphs())
    notes = [TOY_WARNING] if classifier.is_toy else []
    notes += [
        *classifier.notes,
        *run_notes,
        *(note for file in files for note in file.facts.notes(file.name)),
    ]
    if truncated_count:
        notes.append(
            f"{truncated_count:,} of {format_count(paragraph_count, 'paragraph')} "
            "had to be cut to the model's length."
        )
    return PredictRecord(
        model=classifier.name,
        is_toy=classifier.is_toy,
        notes=notes,
        heads=[
            {"task": task.name, "record": task.record and task.record.model_dump(include=_RECORDED_TASK_KEYS)}
            for task in classifier.tasks
        ],
        documents=sum(1 for file in files for _ in file.documents()),
        pages=sum(file.facts.pages or 0 for file in files),
        paragraphs=paragraph_count,
        skipped=skipped,
        findings=analysis.share_counts,
        targets={name: len(results.targets) for name, results in analysis.results.items()},
        files=[REPORT, WORKBOOK, *(f"{name}.csv" for name in output_tables(analysis))],
        results={name: _keep_first_quotations(results) for name, results in analysis.results.items()},
        questions=analysis.questions,
    )


def _keep_first_quotations(results: FileResults) -> FileResults:
    answers = {question: passages[:_RECORDED_PASSAGES] for question, passages in results.answers.items()}
    return results.model_copy(update={"targets": results.targets[:_RECORDED_TARGETS], "answers": answers})


def write_outputs(
    out: Path, earlier_outputs: list[str], analysis: Analysis, record: PredictRecord, link_pages: bool
) -> None:
    """Write all files into a hidden folder, and then move them into the place of the earlier ones."""
    staging = out / ".predict.new"
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir()
    input_columns = dict.fromkeys(column for file in analysis.files for column in file.facts.other_columns)
    try:
        for name, rows in output_tables(analysis, list(input_columns)).items():
            write_csv(staging / f"{name}.csv", next(rows), rows)
        _write_workbook(staging / WORKBOOK, analysis, record)
        write_report_page(staging / REPORT, analysis, record, link_from=out if link_pages else None)
        record.write(staging / RECORD)
        replace_outputs(staging, out, earlier_outputs, RECORD)
    except PermissionError as error:
        raise InputError(f"{error.filename} cannot be replaced. Close it, and run again.") from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    # Earlier releases kept the documents' text here, where it would be shared unseen.
    (out / ".predict.sqlite").unlink(missing_ok=True)


def _write_workbook(path: Path, analysis: Analysis, record: PredictRecord) -> None:
    """Write the comparison, the tables and the notes. A sheet that Excel cuts adds a note to the record."""
    summaries = {name: summarize_file(record, name) for name in record.results}
    headings = next(iter(summaries.values())).keys()  # which are the same for all files
    comparison = [[name, *summary.values()] for name, summary in summaries.items()]
    if record.is_toy:
        comparison.append([TOY_WARNING])
    with workbook(path) as book:
        book.add_sheet("comparison", ["file", *headings], comparison, width=60)
        # The workbook is made to be shared, so it has none of the other columns of the user's tables.
        for name, rows in output_tables(analysis, input_columns=()).items():
            book.add_sheet(name, next(rows), rows)
        record.notes.extend(book.notes)
        book.add_sheet("notes", ["note"], [[note] for note in (*record.notes, *record.skipped.values())])
