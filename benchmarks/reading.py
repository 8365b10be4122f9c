"""Our PDF layout against pdfminer.six's, on articles whose XML twins give the true paragraphs.

python -m benchmarks.reading --data DIR
"""

import argparse
import re
import time
import unicodedata
from pathlib import Path

from lxml import etree
from pdfminer.high_level import extract_pages
from pdfminer.layout import LTTextBox

from hub_release.readers.pdf import read_pdf

ENDS = 25  # letters


def letters(text):
    return re.sub("[^a-z]", "", unicodedata.normalize("NFKD", text).lower())


def pdfminer_blocks(path):
    return [box.get_text() for page in extract_pages(path) for box in page if isinstance(box, LTTextBox)]


def our_blocks(path):
    return [piece.text for piece in read_pdf(path).pieces]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds corpus/academic/pdf and jats")
    folder = parser.parse_args().data / "corpus/academic"
    twins = [
        (pdf, xml) for pdf in folder.glob("pdf/*.pdf") if (xml := folder / f"jats/{pdf.stem}.xml").is_file()
    ]
    for read in (pdfminer_blocks, our_blocks):
        whole = total = seconds = 0
        for pdf, xml in twins:
            started = time.perf_counter()
            found = {(text[:ENDS], text[-ENDS:]) for text in map(letters, read(pdf))}
            seconds += time.perf_counter() - started
            true = [letters("".join(p.itertext())) for p in etree.parse(xml).xpath("body//sec/p")]
            true = [text for text in true if len(text) > 200]
            whole += sum((text[:ENDS], text[-ENDS:]) in found for text in true)
            total += len(true)
        print(
            f"{read.__name__}: {whole} of {total} paragraphs start and end where they should, {seconds:.1f} s"
        )


if __name__ == "__main__":
    main()
