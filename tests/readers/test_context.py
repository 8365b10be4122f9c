"""A block's headings, column headers and pages, and text that is not body text. All text is model-written."""

import random
import signal
import sys

import psutil
import pytest

from hub_release.predict.inputs import block_to_paragraph
from hub_release.readers.documents.blocks import TextBlock, add_lead_ins, mark_sections
from hub_release.readers.documents.paragraphs import read_document_text
from tests.corpus.samples import pdf_bytes, wait_until
from tests.readers.samples import TEXTS, lines, paragraph, read_blocks, word_file

ROWS = [["Source", "2023", "2024"], ["Kilns", "410", "395"], ["Lorries", "n/a", "52.5"]]
CAPTION = "Table 2: Emissions in tonnes"


def pdf_table(rows, x=50, y=600):
    return [
        (x + 80 * column, y - 14 * row, 10, cell)
        for row, cells in enumerate(rows)
        for column, cell in enumerate(cells)
    ]


def table_markup(rows, row_tag, cell_markup):
    return "".join(f"<{row_tag}>{''.join(map(cell_markup, row))}</{row_tag}>" for row in rows)


@pytest.mark.parametrize("name", ["a.pdf", "a.html", "a.docx"])
def test_a_row_has_its_headings_caption_and_column_headers(tmp_path, name):
    page = [(50, 720, 20, "Climate"), (50, 690, 14, "Our works"), *lines(TEXTS[0], y=670)]
    page += [(50, 620, 10, CAPTION), *pdf_table(ROWS), (50, 500, 14, "Outlook"), *lines(TEXTS[1], y=480)]
    html = f"<h1>Climate</h1><h2>Our works</h2><p>{TEXTS[0]}<table><caption>{CAPTION}</caption>"
    html += table_markup(ROWS, "tr", "<td>{}</td>".format) + f"</table><h2>Outlook</h2><p>{TEXTS[1]}"
    word = paragraph("Climate", "heading 1") + paragraph("Our works", "heading 2") + paragraph(TEXTS[0])
    word += paragraph(CAPTION, "Caption")
    word_rows = table_markup(ROWS, "w:tr", lambda cell: f"<w:tc>{paragraph(cell)}</w:tc>")
    word += f"<w:tbl>{word_rows}</w:tbl>"
    word += paragraph("Outlook", "heading 2") + paragraph(TEXTS[1])
    content = {"a.pdf": pdf_bytes([page]), "a.html": html, "a.docx": word_file(word)}[name]
    *_, kilns, lorries, _, last = read_blocks(tmp_path / name, content)
    assert kilns.with_headers == f"{CAPTION}: Source: Kilns; 2023: 410; 2024: 395"
    assert lorries.cells == [("Source", "Lorries"), ("2023", "n/a"), ("2024", "52.5")]
    assert (kilns.role, kilns.headings) == ("table", ["Climate", "Our works"])
    assert (last.text, last.headings) == (TEXTS[1], ["Climate", "Outlook"])


def test_tables_side_by_side_keep_their_own_rows(tmp_path):
    water = [["Site", "2019", "2020"], ["Quarry", "7", "8"], ["Works", "31", "29"]]
    blocks = read_blocks(tmp_path / "a.pdf", pdf_bytes([pdf_table(ROWS) + pdf_table(water, x=330)]))
    assert {"Source: Kilns; 2023: 410; 2024: 395", "Site: Works; 2019: 31; 2020: 29"} <= {
        block.with_headers for block in blocks
    }


def test_spanning_cells_and_currency_signs(tmp_path):
    html = """<table><tr><td colspan=2><td colspan=4>Spent
    <tr><td colspan=2><td colspan=2>2023<td colspan=2>2024
    <tr><td rowspan=2>Kilns<td>gas<td>$<td>41<td>$<td>39<tr><td>power<td><td>7<td><td>9</table>"""
    assert [block.with_headers for block in read_blocks(tmp_path / "a.html", html)[2:]] == [
        "Kilns; gas; Spent 2023: $41; Spent 2024: $39",
        "Kilns; power; Spent 2023: 7; Spent 2024: 9",
    ]


def test_a_joined_paragraph_knows_where_each_page_begins(tmp_path):
    first = ["The ice on the lake has been getting thin-", "ner in every winter since then, and the"]
    pages = [lines(first), lines(["fishing season has shortened along with it."])]
    [block] = read_blocks(tmp_path / "a.pdf", pdf_bytes(pages))
    block.lead_in = "We have found that:"
    offsets = [block.in_context.index(word) for word in ("We", "the fishing", "fishing")]
    assert list(map(block_to_paragraph(block).page_at, offsets)) == [1, 1, 2]


def image(width, height, y, pixels):
    return f"q {width} 0 0 {height} 50 {y} cm BI /W 40/H 40/BPC 8/CS/G/F/AHx ID {bytes(pixels).hex()}> EI Q"


def test_pages_with_a_scanned_table_or_scraps_of_text_are_named(tmp_path):
    table = [255] * 1400 + [0] * 200
    photo = random.Random(0).choices(range(256), k=1600)
    scraps = [
        (50 + 40 * column, 700 - 12 * row, 10, TEXTS[row][9 * column : 9 * column + 12])
        for column in reversed(range(6))
        for row in range(4)
    ]
    pictures = [image(500, 250, 100, table), image(500, 250, 100, photo), image(60, 60, 100, table)]
    pages = [[picture, *lines(text)] for picture, text in zip(pictures, TEXTS, strict=False)]
    backdrop = [image(500, 700, 50, table), *lines(" ".join(TEXTS), x=60)]
    path = tmp_path / "a.pdf"
    path.write_bytes(pdf_bytes([*pages, backdrop, scraps]))
    [prose] = read_document_text(path)
    assert (prose.empty_pages, prose.garbled_pages) == ([1], [5])
    assert {block.role for block in prose.blocks if block.page == 5} == {"garbled"}


@pytest.mark.parametrize(
    ("role", "text"),
    [
        ("body", "We give lenders forward-looking information on floods at each of our sites."),
        ("body", "We will halve our emissions by 2030. This forward-looking statement has uncertainties."),
        ("legal", "This report contains forward-looking statements, and actual results may differ."),
        ("navigation", "See Kiln dust (reuse) on page 12."),
        ("navigation", "For more on our pits and ponds, please refer to pages 4 and 5."),
        ("body", "We closed the oldest of our three kilns in the spring (see page 4)."),
        ("body", "See page 4. We closed the oldest of our three kilns in the spring."),
        ("assurance", "Nothing has come to our attention that makes us doubt the figures."),
        ("body", "Our audit committee reviews the figures, and an auditor checks them."),
    ],
)
def test_disclaimers_cross_references_and_auditors_words(role, text):
    block = TextBlock(text)
    mark_sections([block])
    assert block.role == role


def test_an_assurance_statement_ends_at_the_next_chapter():
    titles = {"Independent limited assurance report": 14, "What we did": 11, "Our people": 14}
    blocks = []
    for title, rank in titles.items():
        blocks += [TextBlock(title, 1, "heading", rank), TextBlock(TEXTS[0], 1)]
    mark_sections(blocks)
    add_lead_ins(blocks)
    assert [block.role for block in blocks[1::2]] == ["assurance", "assurance", "body"]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_the_pdf_reader_ends_with_its_parent(tmp_path, ending):
    path = tmp_path / "a.pdf"
    # The worker creates the file, to show that it has started, and then hangs.
    hang = "import pypdfium2, time; pypdfium2.PdfDocument = lambda path: (open(path, 'w'), time.sleep(600)); "
    code = "from hub_release.readers.documents import pdf; "
    code += f"pdf._WORKER_CODE = {hang!r} + pdf._WORKER_CODE; pdf.read_pdf({str(path)!r})"
    with psutil.Popen([sys.executable, "-c", code]) as parent:
        wait_until(path.exists)
        [reader] = parent.children()
        parent.send_signal(ending)
    wait_until(lambda: has_ended(reader), seconds=30)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
