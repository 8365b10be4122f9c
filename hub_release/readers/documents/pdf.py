"""Read a PDF in a worker process, so that a file which crashes PDFium takes nothing else with it.

A PDF stores only glyphs and their positions. The worker rebuilds the text from them in these steps:

1. `pdf_glyphs` asks PDFium for each page's glyphs.
2. `pdf_lines` joins the glyphs into lines.
3. `pdf_groups` drops page headers and footers, and stacks the other lines into groups.
4. `pdf_tables` turns the groups that are table cells into rows.
5. `pdf_order` puts a page's groups in reading order.
6. `pdf_joins` joins the paragraphs that a column or a page break has cut.
7. `pdf_layout` runs steps 3 to 6, and then makes each group a `TextBlock` with a role.

In all of them, coordinates are in points and the y axis points up. A threshold whose name ends in `_EM`
is a multiple of the font size.
"""

import json
import math
import os
import subprocess
import sys
import threading
from dataclasses import asdict
from pathlib import Path
from typing import Any

from hub_release.core.bundled import PACKAGE
from hub_release.core.errors import InputError
from hub_release.readers.documents.blocks import DocumentText, count_letters
from hub_release.readers.documents.pdf_layout import build_blocks, has_broken_words

MAX_SECONDS = 600
_MIN_LETTERS_PER_PAGE = 20  # a page with fewer counts as empty
_WORKER_CODE = (
    f"import sys; sys.path.insert(0, sys.argv[1]); from {__name__} import worker_main; "
    "worker_main(*sys.argv[2:])"
)
_ERROR_MESSAGES = {
    "encrypted": "is encrypted. Save a copy without the password.",
    "broken": "is a broken PDF, or not a PDF. Download or export it again.",
    "scanned": "has no text layer: it looks scanned. Run OCR on it first.",
}


def read_pdf(path: Path, max_pages: float = math.inf) -> DocumentText:
    """Read a PDF's text blocks. A file of more than `max_pages` pages is refused unread."""
    from pydantic import TypeAdapter

    reply = _run_worker(path, max_pages)
    if reply["pages"] > max_pages:
        raise InputError(f"{path} has {reply['pages']} pages, over the limit of {max_pages}.")
    return TypeAdapter(DocumentText).validate_python(reply | {"name": path.name})


def page_count(path: Path) -> int:
    """Count a PDF's pages without reading any of them."""
    return int(_run_worker(path, max_pages=-1)["pages"])


def _run_worker(path: Path, max_pages: float) -> dict[str, Any]:
    """Run `worker_main` in a new process, and return the JSON that it prints."""
    command = [sys.executable, "-P", "-c", _WORKER_CODE, str(PACKAGE.parent), str(path), str(max_pages)]
    # The pipe closes however this process ends, and the worker exits when it does.
    read_end, write_end = os.pipe()
    try:
        with os.fdopen(read_end), os.fdopen(write_end, "w"):
            worker = subprocess.run(command, stdin=read_end, capture_output=True, timeout=MAX_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise InputError(
            f"{path} took over {MAX_SECONDS} s to read. Split it, or export it again."
        ) from error
    if worker.returncode:
        raise InputError(
            f"{path} is broken: the PDF reader ended with status {worker.returncode}. Export it again."
        )
    reply: dict[str, Any] = json.loads(worker.stdout)
    if "error" in reply:
        raise InputError(f"{path} {_ERROR_MESSAGES[reply['error']]}")
    return reply


def worker_main(path: str, max_pages: str) -> None:
    """Print a PDF as JSON: a `DocumentText`, only `pages` if there are too many, or an `error`."""
    import pypdfium2 as pdfium

    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        document = pdfium.PdfDocument(path)
        reply = _read_document(document) if len(document) <= float(max_pages) else {"pages": len(document)}
    except pdfium.PdfiumError as error:
        encryption_codes = (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
        reply = {"error": "encrypted" if getattr(error, "err_code", None) in encryption_codes else "broken"}
    json.dump(reply, sys.stdout, default=asdict)


def _exit_with_parent() -> None:
    os.read(0, 1)  # returns when the parent's end of the pipe closes
    os._exit(1)


def _read_document(document: Any) -> dict[str, Any]:
    # Only the worker loads PDFium.
    from pypdfium2 import raw

    from hub_release.readers.documents.pdf_glyphs import flatten_form_fields, has_unread_picture, read_layers

    pages = []
    empty_pages = set()
    document.init_forms()
    for index in range(len(document)):
        page = flatten_form_fields(document, index)
        pages.append(read_layers(page))
        if has_unread_picture(page):
            empty_pages.add(index + 1)
        page.close()

    blocks = build_blocks(pages)  # this drops the headers and footers, so they are not counted below
    garbled_pages = {block.page or 0 for block in blocks if block.role == "garbled"}
    has_text = False
    for number, layers in enumerate(pages, 1):
        lines = [line for layer in layers for line in layer.lines]
        if has_broken_words(lines):
            garbled_pages.add(number)
        if sum(count_letters(line.text) for line in lines) < _MIN_LETTERS_PER_PAGE:
            empty_pages.add(number)
        else:
            has_text = True
    if not has_text and not garbled_pages:
        return {"error": "scanned"}

    unread = ["the fields of an XFA form"] if document.get_formtype() == raw.FORMTYPE_XFA_FULL else []
    prose = DocumentText(
        "", blocks, len(pages), sorted(empty_pages - garbled_pages), sorted(garbled_pages), unread
    )
    return prose._asdict()
