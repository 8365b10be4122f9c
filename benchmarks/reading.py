"""Measure how well PDFs, web pages and filings are read, beside the libraries that could read them.

python -m benchmarks.reading --data DIR
"""

import argparse
import json
import re
import tempfile
import time
import unicodedata
import zipfile
from collections import Counter
from itertools import pairwise
from pathlib import Path

import trafilatura
from lxml import etree

from hub_release.core.text import read_text
from hub_release.readers.documents.blocks import add_lead_ins, mark_sections
from hub_release.readers.documents.paragraphs import read_document_text
from hub_release.readers.documents.pdf import read_pdf

END_LETTERS = 25  # two paragraphs match if this many letters agree at both ends
MIN_PARAGRAPH_LETTERS = 200


def only_letters(text):
    """Reduce a text to the letters a to z, so that spacing, hyphens and accents do not count."""
    return re.sub("[^a-z]", "", unicodedata.normalize("NFKD", text).lower())


def both_ends(letters):
    """Return the first and the last letters, by which paragraphs are matched."""
    return letters[:END_LETTERS], letters[-END_LETTERS:]


def pdfminer_blocks(path):
    """Read a PDF's paragraphs with pdfminer.six."""
    from pdfminer.high_level import extract_pages
    from pdfminer.layout import LTTextBox

    return [box.get_text() for page in extract_pages(path) for box in page if isinstance(box, LTTextBox)]


def our_blocks(path):
    """Read a PDF's paragraphs with this package."""
    return [block.text for block in read_pdf(path).blocks]


def read_true_paragraphs(xml_path):
    """Return the letters of each long paragraph in a JATS article."""
    elements = etree.parse(xml_path).xpath("body//sec/p")
    paragraphs = [only_letters("".join(element.itertext())) for element in elements]
    return [letters for letters in paragraphs if len(letters) > MIN_PARAGRAPH_LETTERS]


def measure_pdfs(folder):
    """Print how many paragraphs each reader finds whole, in the articles that also come as XML."""
    xml_by_pdf = {pdf: folder / f"jats/{pdf.stem}.xml" for pdf in folder.glob("pdf/*.pdf")}
    true_paragraphs = {pdf: read_true_paragraphs(xml) for pdf, xml in xml_by_pdf.items() if xml.is_file()}
    total = sum(len(paragraphs) for paragraphs in true_paragraphs.values())
    for read in (pdfminer_blocks, our_blocks):
        matched = 0
        started = time.perf_counter()
        for pdf, paragraphs in true_paragraphs.items():
            block_ends = {both_ends(only_letters(text)) for text in read(pdf)}
            matched += sum(both_ends(letters) in block_ends for letters in paragraphs)
        seconds = time.perf_counter() - started
        print(
            f"{read.__name__}: {matched} of {total} paragraphs start and end where they should, "
            f"{seconds:.1f} s"
        )


def read_blocks(path):
    """Read a document's blocks with their final roles and lead-ins, as `predict` does."""
    [prose] = read_document_text(path)
    mark_sections(prose.blocks)
    add_lead_ins(prose.blocks)
    return prose.blocks


def measure_web_pages(folder, marks):
    """Print how many of the marked passages each reader keeps. `marks` lists them by page and by kind.

    trafilatura's text has headings, captions and tables, as our main text has. Only our body is labelled.
    """
    kept_counts = Counter()
    for name, passages_by_kind in marks.items():
        blocks = read_blocks(folder / name)
        texts = {
            "trafilatura": trafilatura.extract(read_text(folder / name), include_comments=False) or "",
            "our main text": " ".join(block.text for block in blocks if block.role != "navigation"),
            "our body": " ".join(block.in_context for block in blocks if block.role == "body"),
        }
        for reader, text in texts.items():
            text = " ".join(text.split())
            for kind, passages in passages_by_kind.items():
                kept_counts[reader, kind] += sum(" ".join(passage.split()) in text for passage in passages)
    for (reader, kind), count in kept_counts.items():
        total = sum(len(passages_by_kind[kind]) for passages_by_kind in marks.values())
        print(f"{reader}: {count} of {total} {kind} passages ({count / total:.1%})")


def measure_filings(folder):
    """Print each filing's joins across pages, and the signs of a missed join or a missed footer."""
    for path in sorted(folder.iterdir()):
        body = [block for block in read_blocks(path) if block.role == "body"]
        joins = sum(len(block.page_starts) for block in body)
        first_on_page = [
            block
            for previous, block in pairwise(body)
            if previous.page + len(previous.page_starts) < block.page
        ]
        missed_joins = sum(block.text[0].islower() and not block.marker for block in first_on_page)
        [(text, count)] = Counter(re.sub(r"\d+", "#", block.text) for block in body).most_common(1)
        print(
            f"{path.name}: {joins} joins, {missed_joins} pages start in lower case; "
            f"commonest: {count} × {text:.50}"
        )


def main():
    """Run the three measurements."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds corpus/academic and web")
    parser.add_argument("--skip-pdfs", action="store_true", help="they need pdfminer.six")
    options = parser.parse_args()
    data = options.data
    if not options.skip_pdfs:
        measure_pdfs(data / "corpus/academic")
    with tempfile.TemporaryDirectory() as folder:
        for name in ("pages", "10-k"):
            with zipfile.ZipFile(data / f"web/{name}.zip") as archive:
                archive.extractall(Path(folder, name))
        marks = json.loads((data / "web/marks.json").read_text(encoding="utf-8"))
        measure_web_pages(Path(folder, "pages"), marks)
        measure_filings(Path(folder, "10-k"))


if __name__ == "__main__":
    main()
