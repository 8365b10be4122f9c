"""Labels the paragraphs of documents: the work of `hub-release predict`."""

import time
from collections.abc import Sequence
from pathlib import Path

from hub_release.artifacts.heads import HeadRecord
from hub_release.core.errors import InputError
from hub_release.core.files import exclusive
from hub_release.core.progress import duration, say
from hub_release.core.records import Stored
from hub_release.core.settings import Record
from hub_release.encoder.runtime import Runtime
from hub_release.predict.finding import find_labeller
from hub_release.predict.inputs import named_files, read_documents

PARAGRAPHS, SUMMARY, RECORD, _LOCK = "paragraphs.csv", "summary.csv", "predict.json", ".predict.lock"


class UsedHead(Record):
    task: str
    quick_fit: bool
    record: HeadRecord | None


class Prediction(Stored):
    """How the tables beside it were made."""

    model: str
    notes: list[str]
    heads: list[UsedHead]
    documents: int
    pages: int
    paragraphs: int
    skipped: dict[str, str]  # why, by file


def predict_documents(
    model: str | Path,
    inputs: Sequence[str | Path],
    out: str | Path,
    *,
    data: str | Path | None = None,
    tasks: Sequence[str | Path] = (),
    protocol: str | Path | None = None,
    text_column: str | None = None,
    trust_remote_code: bool = False,
    runtime: Runtime | None = None,
) -> Prediction:
    """Label each paragraph, and write paragraphs.csv, summary.csv and predict.json.

    Args:
        model: An encoder, a folder of task heads or a sequence classifier, by its name, Hub id or folder.
        inputs: PDF, XML and text files, tables, and folders of them. A broken file is named and skipped.
        out: The folder for the three files.
        data: A folder that holds `benchmarks/`, for a quick fit. Without it, tasks are downloaded.
        tasks: Only these tasks, by name or file.
        protocol: Fit new heads under this probe protocol.
        text_column: The column of a table that holds the text, if it is not obvious.
        trust_remote_code: Run code that comes with the model.
        runtime: Device, precision and memory settings.
    """
    if not inputs or isinstance(inputs, str | Path):
        raise InputError("Give a list of one or more files or folders to label.")
    out = Path(out)
    _check_out(out)
    ours = [(out / name).resolve() for name in (PARAGRAPHS, SUMMARY, RECORD)]
    files = named_files([Path(path) for path in inputs], ours)
    labeller = find_labeller(
        model, None if data is None else Path(data), tasks, protocol, trust_remote_code, runtime
    )
    documents, skipped, notes = read_documents(files, text_column)
    count = sum(len(document.paragraphs) for document in documents)

    # Imported only now, so that a mistake in the input is reported at once.
    from hub_release.predict.outputs import write_tables
    from hub_release.predict.predictor import Predictor

    with exclusive(out / _LOCK, f"Another run is writing {out}. Wait for it, or choose another --out."):
        predictor, started = Predictor(labeller), time.monotonic()
        new = {name: out / f".{name}.new" for name in (PARAGRAPHS, SUMMARY)}
        if cut := write_tables(predictor, documents, *new.values()):
            notes.append(f"{cut:,} of {count:,} paragraphs are too long, and are labelled by their start.")
        seconds = time.monotonic() - started
        record = Prediction(
            model=predictor.name,
            notes=predictor.notes + notes,
            heads=[UsedHead(task=h.name, quick_fit=h.quick_fit, record=h.record) for h in predictor.heads],
            documents=len(documents),
            pages=sum(document.pages or 0 for document in documents),
            paragraphs=count,
            skipped=skipped,
        )
        record.write(out / RECORD)  # first, since it marks the tables as ours
        for name, path in new.items():
            path.replace(out / name)
    rate = f", {record.pages / seconds * 60:,.0f} PDF pages a minute" if record.pages else ""
    say(f"Labelling took {duration(seconds)}{rate}.")
    return record


def _check_out(out: Path) -> None:
    if (out / RECORD).exists():
        Prediction.read(out / RECORD)
        return
    for path in (out / PARAGRAPHS, out / SUMMARY):
        if path.exists():
            raise InputError(f"{path} is not this command's output and would be lost. Choose another --out.")
