"""Prints a PDF's lines and their places as JSON. It runs as a process of its own, so that a file
that crashes PDFium, or never finishes, takes nothing else with it."""

import ctypes
import json
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

import pypdfium2 as pdfium
import pypdfium2.raw as raw

_HYPHENS = "\x02\ufffe"  # PDFium puts one for a hyphen and the line break after it


def _lines(page: pdfium.PdfPage) -> Iterator[tuple[str, float, float, float, float, float]]:
    """Text, left, right, baseline, type size, and the baseline as a share of the page's height."""
    text = page.get_textpage()
    _, bottom, _, top = page.get_bbox()
    codes = (raw.FPDFText_GetUnicode(text.raw, index) for index in range(text.count_chars()))
    characters = "".join(chr(code) if 0 < code <= sys.maxunicode else " " for code in codes) + "\n"
    start = 0
    for end, character in enumerate(characters):
        if character != "\n" and character not in _HYPHENS:
            continue
        inked = [index for index in range(start, end) if not characters[index].isspace()]
        if inked:
            # The median of a few characters is not misled by a superscript.
            places = [_place(text, index) for index in inked[:: max(1, len(inked) // 7)]]
            baseline, size = (statistics.median_low(values) for values in zip(*places, strict=True))
            left, right = text.get_charbox(inked[0])[0], text.get_charbox(inked[-1])[2]
            line = characters[start:end].strip() + ("" if character == "\n" else "\ufffe")
            yield line, left, right, baseline, size, (baseline - bottom) / max(top - bottom, 1)
        start = end + 1


def _place(text: pdfium.PdfTextPage, index: int) -> tuple[float, float]:
    matrix, x, y = raw.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
    raw.FPDFText_GetMatrix(text.raw, index, matrix)
    raw.FPDFText_GetCharOrigin(text.raw, index, x, y)
    return y.value, abs(raw.FPDFText_GetFontSize(text.raw, index) * complex(matrix.c, matrix.d))


def main(path: Path, max_pages: float) -> None:
    try:
        document = pdfium.PdfDocument(path)
        pages = [list(_lines(page)) for page in document] if len(document) <= max_pages else []
        json.dump({"count": len(document), "pages": pages}, sys.stdout)
    except pdfium.PdfiumError as error:
        locked = getattr(error, "err_code", None) in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        json.dump({"error": "encrypted" if locked else "broken"}, sys.stdout)


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
