"""The app's demo: masks filled side by side, and labels for a text or a PDF. Models load on first use."""

from collections import Counter
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gradio as gr

from hub_release.core.errors import HubReleaseError, InputError
from hub_release.predict.inputs import read_file
from hub_release.readers.paragraphs import split_paragraphs
from hub_release.space.pages import render
from hub_release.space.snapshot import Snapshot

if TYPE_CHECKING:
    from hub_release.predict.predictor import Predictor

MAX_MASKED_CHARACTERS = 1_000
MAX_PASTED_CHARACTERS = 20_000
MAX_PDF_MB = 10
MAX_PDF_PAGES = 150
MAX_PARAGRAPHS = 100
_USE_PREDICT = "For longer documents, use the command hub-release predict."
# One request at a time, whichever button sent it, bounds the memory that models take.
_IN_TURN: dict[str, Any] = {"api_visibility": "private", "concurrency_id": "models", "concurrency_limit": 1}


def fill_masks(models: list[tuple[str, str]], text: str) -> str:
    """A card of likely words for each (name, MODEL). One that fails does not hide the others."""
    if len(text) > MAX_MASKED_CHARACTERS:
        return render("problem", f"The text is over {MAX_MASKED_CHARACTERS:,} characters. Shorten it.")
    if text.count("[MASK]") != 1:
        return render("problem", "Write [MASK] once, where the missing word is.")
    from hub_release.predict.masks import fill_mask

    cards: list[tuple[str, list[tuple[str, float]], str]] = []
    for name, model in models:
        try:
            cards.append((name, fill_mask(model, text), ""))
        except HubReleaseError as error:
            cards.append((name, [], str(error)))
    return render("fillings", cards)


def analyse(model: str, data: Path | None, text: str, pdf: Path | None) -> str:
    try:
        paragraphs = (
            [(p.page, p.text) for p in next(read_file(pdf, None, MAX_PDF_PAGES).parts)[0].body]
            if pdf
            else _pasted_paragraphs(text)
        )
        predictor = _predictor(model, data)
        shown = paragraphs[:MAX_PARAGRAPHS]
        answers = list(predictor.label([text for _, text in shown]))
    except HubReleaseError as error:
        return render("problem", str(error).replace(str(pdf), pdf.name) if pdf else str(error))
    counts: dict[str, Counter[str]] = {}
    for by_task in answers:
        for task, answer in by_task.items():
            counts.setdefault(task, Counter()).update(answer.labels)
    notes = list(predictor.notes)
    if len(shown) < len(paragraphs):
        notes.insert(
            0, f"Only the first {len(shown)} of {len(paragraphs)} paragraphs were read. {_USE_PREDICT}"
        )
    return render("analysis", list(zip(shown, answers, strict=True)), counts, notes)


@lru_cache(maxsize=1)
def _predictor(model: str, data: Path | None) -> "Predictor":
    from hub_release.predict.labeller import find_labeller
    from hub_release.predict.predictor import Predictor

    return Predictor(find_labeller(model, data))


def _pasted_paragraphs(text: str) -> list[tuple[int | None, str]]:
    if len(text) > MAX_PASTED_CHARACTERS:
        raise InputError(f"The text is over {MAX_PASTED_CHARACTERS:,} characters. {_USE_PREDICT}")
    if not text.strip():
        raise InputError("Paste a text, or upload a PDF.")
    return [(None, paragraph) for paragraph in split_paragraphs(text)]


def add_demo(snapshot: Snapshot, data: Path | None) -> None:
    with gr.Tab("Fill a mask"):
        _add_mask_filling(snapshot)
    with gr.Tab("Analyse a document"):
        if snapshot.analysts:
            _add_analysis(snapshot, data)
        else:
            gr.HTML(
                render("problem", "No model here has task heads. A study makes those listed under `heads`.")
            )


def _add_mask_filling(snapshot: Snapshot) -> None:
    names = list(snapshot.models)
    second = _recommended(snapshot, names)
    first = "base" if "base" in names else next((name for name in names if name != second), second)
    limit = f"Write [MASK] once, in up to {MAX_MASKED_CHARACTERS:,} characters. A model loads on first use."
    text = gr.Textbox(snapshot.release.example, label="Sentence", info=limit, lines=2)
    with gr.Row():
        pair = [
            gr.Dropdown(names, value=first, label="First model"),
            gr.Dropdown(names, value=second, label="Second model"),
        ]
    button = gr.Button("Fill the mask", variant="primary")
    output = gr.HTML(min_height=120, elem_id="fillings")

    def fill(text: str, *chosen: str) -> str:
        return fill_masks([(name, snapshot.models[name]) for name in chosen if name], text)

    button.click(fill, [text, *pair], output, **_IN_TURN)


def _add_analysis(snapshot: Snapshot, data: Path | None) -> None:
    with gr.Row(equal_height=True):
        limit = f"Up to {MAX_PASTED_CHARACTERS:,} characters, with an empty line between paragraphs."
        text = gr.Textbox(label="Text", info=limit, lines=7, scale=2, elem_id="pasted")
        label = f"Or a PDF: up to {MAX_PDF_MB} MB and {MAX_PDF_PAGES} pages"
        pdf = gr.File(label=label, file_types=[".pdf"], min_width=300, elem_id="pdf")
    model = gr.Dropdown(snapshot.analysts, value=_recommended(snapshot, snapshot.analysts), label="Model")
    button = gr.Button("Analyse", variant="primary")
    output = gr.HTML(min_height=120, elem_id="analysis")

    def submit(name: str, text: str, pdf: str | None) -> str:
        if pdf and text.strip():
            return render("problem", "There is both a text and a PDF. Clear one of them.")
        return analyse(snapshot.models[name], data, text, Path(pdf) if pdf else None)

    button.click(submit, [model, text, pdf], output, **_IN_TURN)


def _recommended(snapshot: Snapshot, names: list[str]) -> str:
    return next((name for name in names if name == snapshot.release.recommended), names[-1])
