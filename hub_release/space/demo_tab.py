"""The app's demo: masks filled side by side, and labels for a text or a PDF."""

from pathlib import Path
from typing import Any

import gradio as gr

from hub_release.space import demo
from hub_release.space.pages import render
from hub_release.space.snapshot import Snapshot

# One request at a time, whichever button sent it, bounds the memory that models take.
_IN_TURN: dict[str, Any] = {"api_visibility": "private", "concurrency_id": "models", "concurrency_limit": 1}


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
    limit = (
        f"Write [MASK] once, in up to {demo.MAX_MASKED_CHARACTERS:,} characters. A model loads on first use."
    )
    text = gr.Textbox(snapshot.release.example, label="Sentence", info=limit, lines=2)
    with gr.Row():
        pair = [
            gr.Dropdown(names, value=first, label="First model"),
            gr.Dropdown(names, value=second, label="Second model"),
        ]
    button = gr.Button("Fill the mask", variant="primary")
    output = gr.HTML(min_height=120, elem_id="fillings")

    def fill(text: str, *chosen: str) -> str:
        return demo.fill_masks([(name, snapshot.models[name]) for name in chosen if name], text)

    button.click(fill, [text, *pair], output, **_IN_TURN)


def _add_analysis(snapshot: Snapshot, data: Path | None) -> None:
    with gr.Row(equal_height=True):
        limit = f"Up to {demo.MAX_PASTED_CHARACTERS:,} characters, with an empty line between paragraphs."
        text = gr.Textbox(label="Text", info=limit, lines=7, scale=2, elem_id="pasted")
        label = f"Or a PDF: up to {demo.MAX_PDF_MB} MB and {demo.MAX_PDF_PAGES} pages"
        pdf = gr.File(label=label, file_types=[".pdf"], min_width=300, elem_id="pdf")
    model = gr.Dropdown(snapshot.analysts, value=_recommended(snapshot, snapshot.analysts), label="Model")
    button = gr.Button("Analyse", variant="primary")
    output = gr.HTML(min_height=120, elem_id="analysis")

    def analyse(name: str, text: str, pdf: str | None) -> str:
        if pdf and text.strip():
            return render("problem", "There is both a text and a PDF. Clear one of them.")
        return demo.analyse(snapshot.models[name], data, text, Path(pdf) if pdf else None)

    button.click(analyse, [model, text, pdf], output, **_IN_TURN)


def _recommended(snapshot: Snapshot, names: list[str]) -> str:
    return next((name for name in names if name == snapshot.release.recommended), names[-1])
