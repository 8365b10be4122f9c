"""The files that `predict` writes. They are replaced together, or not at all."""

import shutil
from itertools import tee
from pathlib import Path

from hub_release.artifacts.spreadsheet import Workbook, workbook, write_csv
from hub_release.classify.loading import Classifier
from hub_release.core.errors import InputError
from hub_release.core.outputs import refuse_foreign, replace_outputs
from hub_release.core.progress import counted
from hub_release.predict.analysis import Analysis
from hub_release.predict.comparison import compared
from hub_release.predict.record import FileResults, Prediction, UsedHead
from hub_release.predict.report import write_report
from hub_release.predict.tables import Sheet, Tables
from hub_release.predict.trust import TOY

REPORT, WORKBOOK, RECORD = "report.html", "report.xlsx", "predict.json"
_TABLES = [f"{name}.csv" for name in ("findings", "targets", "possible_targets", "summary", "paragraphs")]
_ANSWERS, _NEW = "answers.csv", ".predict.new"
_RECORDED_TARGETS, _RECORDED_PASSAGES = 50, 5  # for each file, and for each of its questions


def earlier_outputs(out: Path, writes_answers: bool) -> list[str]:
    """What an earlier run wrote. Any other file that this run would replace is refused."""
    recorded = [RECORD, *Prediction.read(out / RECORD).files] if (out / RECORD).is_file() else []
    refuse_foreign(
        out, recorded, [RECORD, REPORT, WORKBOOK, *_TABLES, *([_ANSWERS] if writes_answers else [])]
    )
    return recorded


def is_output(path: Path) -> bool:
    """Whether a run into any folder wrote this file."""
    if path.name not in (RECORD, REPORT, WORKBOOK, _ANSWERS, *_TABLES):
        return False
    try:
        return path.name in (RECORD, *Prediction.read(path.with_name(RECORD)).files)
    except InputError:  # there is no record of ours beside it
        return False


def write_outputs(
    out: Path, earlier: list[str], analysis: Analysis, classifier: Classifier, links: bool
) -> Prediction:
    new = out / _NEW
    shutil.rmtree(new, ignore_errors=True)
    new.mkdir()
    try:
        record = _write_tables(new, Tables(analysis), classifier)
        write_report(new / REPORT, analysis, record, classifier.is_toy, out if links else None)
        record.write(new / RECORD)
        try:
            replace_outputs(new, out, earlier, RECORD)
        except PermissionError as error:
            raise InputError(f"{error.filename} cannot be replaced. Close it, and run again.") from error
    finally:
        shutil.rmtree(new, ignore_errors=True)
    return record


def _write_tables(folder: Path, tables: Tables, classifier: Classifier) -> Prediction:
    sheets = tables.sheets()
    record = _record(tables, classifier, [REPORT, WORKBOOK, *(f"{name}.csv" for name in sheets)])
    cells = {name: compared(record, name) for name in record.results}
    with workbook(folder / WORKBOOK) as book:
        remarks = [[each] for each in (*([TOY] if classifier.is_toy else []), *record.comparisons)]
        rows = [[name, *own.values()] for name, own in cells.items()]
        list(book.through("comparison", ["file", *next(iter(cells.values()))], [*rows, *remarks], width=60))
        for name, sheet in sheets.items():
            _write_sheet(folder, book, name, sheet)
        record.notes.extend(book.notes)
        list(book.through("notes", ["note"], [[note] for note in (*record.notes, *record.skipped.values())]))
    return record


def _write_sheet(folder: Path, book: Workbook, name: str, sheet: Sheet) -> None:
    """The workbook is handed on, so the other columns of a user's table are only in the CSV file."""
    whole, copies = tee(sheet.rows)
    added = book.through(name, sheet.columns, (row[: len(sheet.columns)] for row in copies))
    rows = (row for row, _ in zip(whole, added, strict=True))
    write_csv(folder / f"{name}.csv", [*sheet.columns, *sheet.carried], rows)


def _record(tables: Tables, classifier: Classifier, files: list[str]) -> Prediction:
    analysis, labelling = tables.analysis, tables.analysis.labelling
    documents = paragraphs = cut = 0
    for _, document in tables.documents():
        documents += 1
        paragraphs += len(document.body)
        cut += sum(each.is_truncated for each in document.body)
    notes = [*([TOY] if classifier.is_toy else []), *classifier.notes, *analysis.answerer.notes]
    notes += labelling.notes()
    if cut:
        notes.append(f"{cut:,} of {counted(paragraphs, 'paragraph')} had to be cut to the model's length.")
    return Prediction(
        model=classifier.name,
        notes=notes,
        heads=[
            UsedHead(
                task=head.name,
                quick_fit=head.is_probe,
                record=head.record and head.record.model_copy(update={"scored": None}),
            )
            for head in classifier.heads
        ],
        documents=documents,
        pages=sum(file.facts.pages or 0 for file in labelling.files),
        paragraphs=paragraphs,
        skipped=labelling.skipped,
        findings=analysis.findings,
        targets={name: len(found.targets) for name, found in analysis.results.items()},
        files=files,
        results={name: _shortened(found) for name, found in analysis.results.items()},
        questions=analysis.questions,
        comparisons=list(analysis.comparisons()),
    )


def _shortened(found: FileResults) -> FileResults:
    answers = {question: passages[:_RECORDED_PASSAGES] for question, passages in found.answers.items()}
    lists = {key: getattr(found, key)[:_RECORDED_TARGETS] for key in ("targets", "possible_targets")}
    return found.model_copy(update=lists | {"answers": answers})
