"""Labels the paragraphs of documents: the work of `hub-release predict`."""

import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from hub_release.artifacts.heads import HeadRecord
from hub_release.core.errors import InputError
from hub_release.core.files import Stored
from hub_release.core.progress import duration, say
from hub_release.core.settings import Settings
from hub_release.core.steps import exclusive
from hub_release.predict.sources import read_documents

PARAGRAPHS, SUMMARY, RECORD, _LOCK = "paragraphs.csv", "summary.csv", "predict.json", ".predict.lock"


class UsedHead(Settings):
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
) -> Prediction:
    """Write paragraphs.csv, summary.csv and predict.json into `out`. Broken files are named and skipped."""
    if not inputs or isinstance(inputs, str | Path):
        raise InputError("Give a list of one or more files or folders to label.")
    out = Path(out)
    _check_out(out)
    ours = [out / name for name in (PARAGRAPHS, SUMMARY, RECORD)]
    documents, skipped = read_documents([Path(path) for path in inputs], ours, text_column)
    texts = [text for document in documents for _, text in document.paragraphs]

    # Imported only now, so that a mistake in the input is reported at once.
    from hub_release.predict.analysis import Analyst
    from hub_release.predict.tables import write_paragraphs, write_summary

    with exclusive(out / _LOCK, f"Another run is writing {out}. Wait for it, or choose another --out."):
        folder = None if data is None else Path(data)
        analyst = Analyst(model, folder, tasks=tasks, protocol=protocol, trust_remote_code=trust_remote_code)
        started = time.monotonic()
        answers = analyst.label(texts)
        seconds = time.monotonic() - started

        notes = list(analyst.notes)
        if cut := sum(any(answer.truncated for answer in known.values()) for known in answers):
            notes.append(
                f"{cut:,} of {len(texts):,} paragraphs are too long, and are labelled by their start."
            )
        record = Prediction(
            model=analyst.name,
            notes=notes,
            heads=[UsedHead(task=h.name, quick_fit=h.quick_fit, record=h.record) for h in analyst.heads],
            documents=len(documents),
            pages=sum(document.pages or 0 for document in documents),
            paragraphs=len(texts),
            skipped=skipped,
        )
        remaining = iter(answers)
        labelled = [(document, list(islice(remaining, len(document.paragraphs)))) for document in documents]
        record.write(out / RECORD)  # first, since it marks the tables as ours
        write_paragraphs(out / PARAGRAPHS, analyst.heads, labelled)
        write_summary(out / SUMMARY, analyst.heads, labelled)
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
