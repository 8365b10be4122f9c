"""The files that `predict` writes. They are replaced together, or not at all."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hub_release.artifacts.spreadsheet import workbook, write_csv
from hub_release.core.errors import InputError
from hub_release.core.files import replace_together
from hub_release.predict.record import Prediction, UsedHead
from hub_release.predict.report import Report
from hub_release.predict.tables import Tables
from hub_release.predict.trust import TOY

if TYPE_CHECKING:
    from hub_release.classify.loading import Classifier

REPORT, WORKBOOK, RECORD = "report.html", "report.xlsx", "predict.json"
_TABLES = [f"{name}.csv" for name in ("findings", "targets", "answers", "summary", "paragraphs")]
_OUTPUTS = [RECORD, REPORT, WORKBOOK, *_TABLES]
_NEW = ".predict.new"


def earlier_outputs(out: Path, writes_answers: bool) -> list[str]:
    """What an earlier run wrote. Any other file that this run would replace is refused."""
    ours = [RECORD, *Prediction.read(out / RECORD).files] if (out / RECORD).exists() else []
    for name in _OUTPUTS:
        is_foreign = (out / name).is_dir() or ((out / name).exists() and name not in ours)
        if is_foreign and (writes_answers or name != "answers.csv"):
            raise InputError(
                f"{out / name} is not this command's output and would be lost. Choose another --out."
            )
    return [name for name in _OUTPUTS if name in ours]


def replace_outputs(out: Path, earlier: Sequence[str], tables: Tables, predictor: "Classifier") -> Prediction:
    new = out / _NEW
    shutil.rmtree(new, ignore_errors=True)
    new.mkdir()
    try:
        record = _write_outputs(new, tables, predictor)
        try:
            replace_together(new, out, dict.fromkeys([RECORD, *earlier, *record.files]))
        except PermissionError as error:
            raise InputError(f"{error.filename} cannot be replaced. Close it, and run again.") from error
    finally:
        shutil.rmtree(new, ignore_errors=True)
    return record


def _write_outputs(folder: Path, tables: Tables, predictor: "Classifier") -> Prediction:
    labelling, report, sheets = tables.labelling, Report(tables), tables.sheets()
    notes = [TOY] * predictor.is_toy + predictor.notes
    notes += [note for file in labelling.files for note in file.facts.notes(file.name)]
    documents, paragraphs, cut = tables.totals()
    if cut:
        notes.append(f"{cut:,} of {paragraphs:,} paragraphs are too long, and are labelled by their start.")
    with workbook(folder / WORKBOOK) as book:
        if predictor.is_toy:
            list(book.through("warning", ["note"], [[TOY]]))
        for name, sheet in sheets.items():
            rows = book.through(name, sheet.columns, report.watching(name, sheet))
            write_csv(folder / f"{name}.csv", sheet.columns, rows)
        notes += book.notes
        list(book.through("notes", ["note"], [[note] for note in (*notes, *labelling.skipped.values())]))
    record = Prediction(
        model=predictor.name,
        notes=notes,
        heads=[
            UsedHead(
                task=h.name,
                quick_fit=h.quick_fit,
                record=h.record and h.record.model_copy(update={"scored": None}),
            )
            for h in predictor.heads
        ],
        documents=documents,
        pages=sum(file.facts.pages or 0 for file in labelling.files),
        paragraphs=paragraphs,
        skipped=labelling.skipped,
        findings=tables.findings,
        targets={file.name: report.target_counts[file.name] for file in labelling.files},
        files=[REPORT, WORKBOOK, *(f"{name}.csv" for name in sheets)],
    )
    report.write(folder / REPORT, record, predictor.is_toy)
    record.write(folder / RECORD)
    return record
