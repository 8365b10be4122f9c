"""What the demo tab does. Limits are checked first, and a model loads only when it is asked for."""

import re
from collections import Counter
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from hub_release.core.errors import HubReleaseError, InputError
from hub_release.space.pages import render

if TYPE_CHECKING:
    from hub_release.predict.analysis import Analyst

MAX_MASKED_CHARACTERS = 1_000
MAX_PASTED_CHARACTERS = 20_000
MAX_PDF_MB = 10
MAX_PDF_PAGES = 150
MAX_PARAGRAPHS = 100
_USE_PREDICT = "For longer documents, use the command hub-release predict."


def fill_masks(models: list[tuple[str, str]], text: str) -> str:
    """A card of likely words for each (name, MODEL). One that fails does not hide the others."""
    if len(text) > MAX_MASKED_CHARACTERS:
        return render("problem", f"The text is over {MAX_MASKED_CHARACTERS:,} characters. Shorten it.")
    if text.count("[MASK]") != 1:
        return render("problem", "Write [MASK] once, where the missing word is.")
    from hub_release.predict.analysis import fill_mask

    cards: list[tuple[str, list[tuple[str, float]], str]] = []
    for name, model in models:
        try:
            cards.append((name, fill_mask(model, text), ""))
        except HubReleaseError as error:
            cards.append((name, [], str(error)))
    return render("fillings", cards)


def analyse(model: str, data: Path | None, text: str, pdf: Path | None) -> str:
    try:
        paragraphs = _pdf_paragraphs(pdf) if pdf else _pasted_paragraphs(text)
        analyst = _analyst(model, data)
        shown = paragraphs[:MAX_PARAGRAPHS]
        answers = analyst.label([text for _, text in shown])
    except HubReleaseError as error:
        return render("problem", str(error).replace(str(pdf), pdf.name) if pdf else str(error))
    counts: dict[str, Counter[str]] = {}
    for by_task in answers:
        for task, answer in by_task.items():
            counts.setdefault(task, Counter()).update(answer.labels)
    notes = list(analyst.notes)
    if len(shown) < len(paragraphs):
        notes.insert(
            0, f"Only the first {len(shown)} of {len(paragraphs)} paragraphs were read. {_USE_PREDICT}"
        )
    return render("analysis", list(zip(shown, answers, strict=True)), counts, notes)


@lru_cache(maxsize=1)
def _analyst(model: str, data: Path | None) -> "Analyst":
    from hub_release.predict.analysis import Analyst

    return Analyst(model, data)


def _pasted_paragraphs(text: str) -> list[tuple[int | None, str]]:
    if len(text) > MAX_PASTED_CHARACTERS:
        raise InputError(f"The text is over {MAX_PASTED_CHARACTERS:,} characters. {_USE_PREDICT}")
    if not text.strip():
        raise InputError("Paste a text, or upload a PDF.")
    return [(None, piece.strip()) for piece in re.split(r"\n\s*\n", text) if piece.strip()]


def _pdf_paragraphs(path: Path) -> list[tuple[int | None, str]]:
    import pypdfium2

    from hub_release.predict.sources import read_documents
    from hub_release.readers.paragraphs import read_paragraphs

    # Counting pages is quick. If the file does not open, the reader below says why.
    with suppress(pypdfium2.PdfiumError), closing(pypdfium2.PdfDocument(path)) as document:
        if len(document) > MAX_PDF_PAGES:
            raise InputError(
                f"{path} has {len(document)} pages, over the limit of {MAX_PDF_PAGES}. {_USE_PREDICT}"
            )
    try:
        (found,), _ = read_documents([path], ignored=())
    except InputError as skipped:
        list(read_paragraphs(path))  # raises the cause, if the file is broken
        raise InputError(f"{path} has no paragraph of prose.") from skipped
    return found.paragraphs
