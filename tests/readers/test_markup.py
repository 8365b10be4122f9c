"""Web pages, filings and Word files. All text here is model-written."""

import random
import re
import textwrap
import zipfile

import pytest

from hub_release.readers.documents.bodies import read_bodies
from hub_release.readers.documents.paragraphs import read_document_text
from tests.readers.samples import TEXTS, paragraph, read_blocks, run, word_file
from tests.support import body_of

A, B, C, D = TEXTS
TARGET = "We will cut the emissions of our fleet by 35% by 2031 from a 2020 base year."
LINKS = "".join(f'<li><a href="/{name}">{name}</a>' for name in ("Home", "Ships", "Jobs", "News", "Log in"))
NOTICE = "We keep small files on your computer so that we can count how often you come back to us."
BREAK = '<hr style="page-break-after:always">'


@pytest.fixture
def body(tmp_path):
    def read(content):
        blocks = read_blocks(tmp_path / ("a.docx" if content[:2] == b"PK" else "a.html"), content)
        return [block.in_context for block in blocks if block.role == "body"]

    return read


def paragraphs(*texts):
    return "".join(f"<p>{text}</p>" for text in texts)


@pytest.mark.parametrize(
    "page",
    [
        f'<div class="top"><ul>{LINKS}</ul></div><div id="content">{paragraphs(*TEXTS)}</div>'
        f'<div class="cookie-consent"><p>{NOTICE}</p></div>',
        f"<table><tr><td><ul>{LINKS}</ul><td><article>{paragraphs(*TEXTS)}</article></table>"
        f'<div class="sidebar"><p>{NOTICE}</p></div><div id="footer"><ul>{LINKS}</ul></div>',
        f"{paragraphs(*TEXTS)}<dialog open><p>{NOTICE}</p></dialog>",
    ],
)
def test_menus_and_notices_are_not_body_nor_in_a_corpus(body, tmp_path, page):
    assert body(page) == TEXTS
    assert read_bodies(tmp_path / "a.html") == {"a.html": "\n\n".join(TEXTS)}


@pytest.mark.parametrize("menu", ["", f"<ul>{LINKS}</ul>"], ids=["plain", "with a menu"])
@pytest.mark.parametrize(
    "page",
    [
        f'<main><p>{A}<p>{B}<div class="accordion-body" style="DISPLAY: none"><p>{C}</div></main>',
        f'<p>{A}</p><section hidden="until-found"><p>{B}</section><details><p>{C}</details>',
        f'<p>{A}<p>{B}</p><button aria-controls="x y">Depots</button><div id="y" hidden><p>{C}</div>',
        f"<header><b>Harbour</b><h1>Plans</h1>{paragraphs(A, B, C)}",
        f"<nav><main>{paragraphs(A, B, C)}</main><p hidden>{D}",
    ],
)
def test_closed_panels_and_text_in_an_unclosed_header_are_read(body, menu, page):
    assert body(menu + page) == [A, B, C]


@pytest.mark.parametrize(
    "page",
    [
        f"<td>{A}<br>\n&nbsp;<br/>{B}<BR><br><br>{C}</td>",
        f"<p><b>Plans</b><br>{A}<br>{B}<br>{C}</p>",
        "<br><br>".join("<br>".join(textwrap.wrap(text, 30)) for text in (A, B, C)),
        "<pre>" + "\n\n".join(textwrap.fill(text, 30) for text in (A, B, C)),
        word_file(paragraph("<w:r><w:br/><w:br/></w:r>".join(map(run, (A, B, C))))),
    ],
    ids=range(5),
)
def test_line_breaks_part_paragraphs_and_not_sentences(body, page):
    assert body(page) == [A, B, C]


@pytest.mark.parametrize(
    "between",
    [
        f"<p align=center>- 12 -</p>{BREAK}<h5><a href='#top'>Index</a></h5>",
        "<table><tr><td>Harbour Group annual report<td>12</table><p style='page-break-before: always'>",
        f"<p><sup>1</sup> {D}</p><div style='break-after:page'>F-3</div>",
    ],
)
@pytest.mark.parametrize("rest", ["fleet by", "35%", "base year."])
def test_a_paragraph_goes_on_after_a_page_break(tmp_path, between, rest):
    cut = TARGET.index(rest)
    blocks = read_blocks(
        tmp_path / "a.htm", paragraphs(A, TARGET[:cut]) + between + paragraphs(TARGET[cut:], B)
    )
    body_blocks = [block for block in blocks if block.role == "body"]
    assert [(block.page, block.text) for block in body_blocks] == [(1, A), (1, TARGET), (2, B)]
    assert body_blocks[1].page_starts == [cut - 1]


@pytest.mark.parametrize("seed", range(5))
def test_a_filing_reads_the_same_wherever_its_pages_end(body, seed):
    footer = "<p>The notes that follow are a part of these statements, page {}.</p>"
    pages = []
    rest = ""
    for number, words in enumerate(map(str.split, TEXTS), 1):
        cut = random.Random(f"{seed} {number}").randrange(6, len(words))
        pages.append(paragraphs(rest, " ".join(words[:cut])) + footer.format(number))
        rest = " ".join(words[cut:])
    assert body(BREAK.join([*pages, paragraphs(rest)])) == TEXTS


ITEMS = ["plant hedges", "sell the barge"]


@pytest.mark.parametrize(
    "content",
    [
        "<p>By 2032 we will:" + "".join(f"<table><tr><td><td>&#149;<td><p>{item}</table>" for item in ITEMS),
        "<p>By 2032 we will:" + "".join(f"<br>– {item}" for item in ITEMS),
        "<p>By 2032 we will:" + "".join(f"<p><font face=Symbol>&#xF0B7;</font>{item}" for item in ITEMS),
        word_file("".join(map(paragraph, ["By 2032 we will:", *(f"▪\t{item}" for item in ITEMS)]))),
    ],
    ids=range(4),
)
def test_typed_bullets_are_items_with_their_lead_in(body, content):
    assert body(content) == [f"By 2032 we will: {item}" for item in ITEMS]


@pytest.mark.parametrize("ending", ["by 30%", "in Scope 1", "of CO2", "(as we promised)", "last year"])
def test_a_sentence_before_a_lead_in_stays_in_the_body(body, ending):
    opening = f"We cut the emissions of our whole fleet of ships and lorries {ending}. We will:"
    items = "".join(f"<li>{item}" for item in ITEMS)
    assert body(f"<p>{opening}<ul>{items}</ul>") == [opening, *(f"We will: {item}" for item in ITEMS)]


@pytest.mark.parametrize("word", ["By", "by", "BY"])
def test_a_target_beside_a_copyright_notice_stays_in_the_body(body, word):
    text = f"{word} 2031, we will cut the emissions of our fleet by 35%. All rights reserved."
    assert body(paragraphs(text)) == [text]


def position_lines(texts, left):
    """Wrap texts, and return each line's left edge, distance from the top, and text."""
    wrapped = [line for text in texts for line in (*textwrap.wrap(text, 44), "")]
    return [(left, 100 + 13 * row, line) for row, line in enumerate(wrapped) if line]


def test_positioned_lines_in_two_columns_and_any_order(body):
    lines = sorted(position_lines([A, B], 40) + position_lines([C, D], 320), key=lambda line: line[1])
    spans = (f'<span style="position:absolute;left:{x}pt;top:{y}pt">{text}</span>' for x, y, text in lines)
    assert body(f'<div style="position:relative;font-size:10pt">{"".join(spans)}</div>') == TEXTS


def test_positioned_lines_that_are_scaled_and_run_over_a_page(body):
    lines = position_lines([A, B], 40)
    style = ".p{position:relative;height:800px}.t{position:absolute;font-size:40px;"
    style += "transform:matrix(.25,0,0,.25,0,0)}"
    style += "".join(f"#l{y}{{left:{x}px;bottom:{800 - y}px}}" for x, y, _ in lines)
    style += "@media print{.t{font-size:90pt}}"
    divs = [f'<div class="t" id="l{y}">{text}</div>' for _, y, text in lines]
    pages = (f'<div class="p">{"".join(part)}</div>' for part in (divs[:-1], divs[-1:]))
    assert body(f"<style>{style}</style>{''.join(pages)}") == [A, B]


@pytest.mark.parametrize("heading_top", [100, 300], ids=["heading first", "heading last"])
def test_a_bold_font_that_ties_with_a_plain_one_is_not_the_body_font(tmp_path, heading_top):
    lines = {heading_top: "<b>Our plans</b>", 150: TARGET.replace("35%", "<b>35%</b>"), 200: "Harbour Group"}
    page = "".join(f'<p style="position:absolute;left:40pt;top:{y}pt">{text}' for y, text in lines.items())
    blocks = read_blocks(tmp_path / "a.html", page)
    assert [block.text for block in blocks if block.role == "heading"] == ["Our plans"]


RAISED = '<w:vertAlign w:val="superscript"/>'
MARKED = "We will halve the CO{} of each m{} by 2031{}, against 2020{}."


@pytest.mark.parametrize(
    "content",
    [
        MARKED.format("<sub>2</sub>", "<sup>2</sup>", "<sup>(3)</sup>", "<sup>4,5</sup>"),
        "<style>.up{vertical-align:super}</style>"
        + MARKED.format(2, 2, "<span class=up>3</span>", "<span style='position:relative;top:-3pt'>b</span>"),
        word_file(
            paragraph(
                run("We will halve the CO2 of each m")
                + (run("2", RAISED) + run(" by 2031") + run("1", RAISED) + run("2", RAISED))
                + (run(", against 2020") + run("7", '<w:rStyle w:val="Up"/>') + run("."))
            ),
            f'<w:style w:styleId="Up"><w:rPr>{RAISED}</w:rPr></w:style>',
        ),
    ],
    ids=range(3),
)
def test_footnote_marks_are_dropped_and_units_are_kept(body, content):
    assert body(content) == [MARKED.format(2, 2, "", "")]


def field(kind):
    return f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>'


@pytest.mark.parametrize(
    "value",
    [
        f'<w:hyperlink><w:fldSimple w:instr="REF cut">{run("35%")}</w:fldSimple></w:hyperlink>',
        f"{field('begin')}<w:r><w:instrText>REF cut</w:instrText></w:r>"
        f"{field('separate')}{run('35%')}{field('end')}",
        f"<w:del><w:r><w:delText>50%</w:delText></w:r></w:del><w:ins>{run('35%')}</w:ins>",
        f"<w:moveFrom>{run('50%')}</w:moveFrom><w:dir>{run('35%')}</w:dir>",
        run("35%", '<w:vanish w:val="0"/>') + run(" or 50%", '<w:vanish w:val="true"/>'),
        run("35%") + run(" or 50%", '<w:rStyle w:val="Draft"/>'),
        run("35%", '<w:strike w:val="0"/>') + run(" or 50%", "<w:strike/>") + run("5", "<w:dstrike/>"),
    ],
    ids=range(7),
)
def test_word_gives_the_text_that_it_shows(body, value):
    styles = '<w:style w:styleId="Hidden"><w:rPr><w:vanish/></w:rPr></w:style>'
    styles += '<w:style w:styleId="Draft"><w:basedOn w:val="Hidden"/></w:style>'
    start, end = map(run, TARGET.split("35%"))
    assert body(word_file(paragraph(start + value + end) + paragraph(A, "Draft"), styles)) == [TARGET]


BOX = f"<w:txbxContent>{paragraph(B)}</w:txbxContent>"
MAIL = f"Content-Type: text/html\nContent-Transfer-Encoding: quoted-printable\n\n<p>{B[:9]}=\n{B[9:]}"


@pytest.mark.parametrize(
    ("inside", "after"),
    [
        (f"<w:r><w:drawing><wp:anchor>{BOX}</wp:anchor></w:drawing></w:r>", ""),
        (
            f"<mc:AlternateContent><mc:Choice>{BOX}</mc:Choice><mc:Fallback>{BOX}</mc:Fallback></mc:AlternateContent>",
            "",
        ),
        ("", '<w:altChunk r:id="b.htm"/>'),
        ("", '<w:altChunk r:id="b.mht"/>'),
    ],
    ids=range(4),
)
def test_a_text_box_or_an_embedded_page_is_read_once(body, inside, after):
    content = paragraph(run(A[:30]) + inside + run(A[30:])) + after
    parts = {"b.htm": f"<title>Dams</title><p>{B}".encode("utf-16"), "b.mht": MAIL}
    assert body(word_file(content, parts=parts)) == [A, B]


def test_what_cannot_be_read_is_named(tmp_path):
    chart = "<w:r><w:drawing><a:graphicData uri='drawingml/2006/chart'/></w:drawing></w:r>"
    content = paragraph(A) + 2 * paragraph(chart) + '<w:altChunk r:id="b.rtf"/>'
    (tmp_path / "a.docx").write_bytes(word_file(content, parts={"b.rtf": r"{\rtf1 Dams}"}))
    (tmp_path / "a.html").write_text(f"<p>{A}</p><iframe src='report.html'></iframe>")
    assert read_document_text(tmp_path / "a.docx")[0].unread == ["2 pictures", "1 embedded document"]
    assert read_document_text(tmp_path / "a.html")[0].unread == ["1 embedded document"]


@pytest.mark.parametrize("title", ["Glossary", "Disclaimer"])
@pytest.mark.parametrize(
    "style",
    [
        '<w:pPr><w:outlineLvl w:val="0"/></w:pPr>',
        '<w:basedOn w:val="heading 1"/>',
        '<w:name w:val="Chapter Title"/>',
        '<w:rPr><w:b/><w:sz w:val="28"/></w:rPr>',
    ],
)
def test_a_section_ends_at_a_heading_in_a_style_of_its_own(body, title, style):
    content = (
        paragraph(A)
        + paragraph(title, "heading 1")
        + paragraph(B)
        + paragraph("Depots", "Own")
        + paragraph(C)
    )
    assert body(word_file(content, f'<w:style w:styleId="Own">{style}</w:style>')) == [A, C]


def test_bold_terms_do_not_end_a_glossary(body):
    assert body(f"<p>{A}<h2>Glossary</h2><p><b>Dam</b><p>{B}<h2>Depots</h2><p>{C}") == [A, C]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252", "iso-8859-15", "mac-roman"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_page_in_any_encoding(body, encoding, line_end):
    text = "Our café in Orléans will spend €2 million on heat pumps by 2031."
    page = f'<meta charset="{encoding}">\n<p>{textwrap.fill(text, 30)}</p>\n'
    assert body(page.replace("\n", line_end).encode(encoding)) == [text]


def test_real_filings_have_no_cut_paragraph_or_footer_in_their_body(real_data, tmp_path):
    with zipfile.ZipFile(real_data / "web/10-k.zip") as filings:
        blocks = read_blocks(tmp_path / "a.html", filings.read("hd-10-k-2025-03-21.html"))
    first_on_page = {block.page: block for block in reversed(blocks) if block.role == "body"}
    assert sum(bool(block.page_starts) for block in blocks) >= 7
    assert not [
        block.text for block in first_on_page.values() if block.text[0].islower() and not block.marker
    ]
    footers = [block for block in blocks if block.text.startswith("Fiscal 2024 Form 10-K")]
    assert len(footers) > 70 and {block.role for block in footers} == {"navigation"}


def test_words_that_are_placed_one_by_one_and_text_that_is_not_placed(body):
    spans = (
        f'<span style="position:absolute;left:{x + 5 * word.start()}pt;top:{y}pt">{word[0]}</span>'
        for x, y, line in position_lines([A, B], 40)
        for word in re.finditer(r"\S+", line)
    )
    assert body(f'<div style="position:relative;font-size:10pt">{"".join(spans)}<p>{C}</div>') == [A, B, C]


def test_xhtml_with_empty_elements(body):
    head = '<?xml version="1.0"?><html><head><title/><script src="a.js"/><style/></head>'
    assert body(f"{head}<body><div/><p>{A}</p></body></html>") == [A]


def test_a_page_that_the_parser_gives_up_on_says_so(tmp_path):
    (tmp_path / "a.html").write_text(f"<font><p>{A}" * 3000)
    assert len(read_document_text(tmp_path / "a.html")[0].unread) == 1


@pytest.mark.parametrize("menu", ["", f"<ul>{LINKS}</ul>"], ids=["plain", "with a menu"])
@pytest.mark.parametrize(
    "unseen",
    [
        "<del>{}</del>",
        "<s>{}</s>",
        "<span style='text-decoration: line-through'>{}</span>",
        "<span class=struck>{}</span>",
        "<span class='wide old'>{}</span>",
        "<span id=draft>{}</span>",
        "<span style='visibility:hidden'>{}</span>",
    ],
)
def test_deleted_struck_and_hidden_text_is_left_out(body, menu, unseen):
    style = "<style>.old, #draft { display: none !important } .struck {text-decoration:line-through}</style>"
    edited = TARGET.replace("35%", f"{unseen.format('80%')} <ins>35%</ins>")
    assert body(f"{style}{menu}<main>{paragraphs(A, edited, unseen.format(B), C)}</main>") == [A, TARGET, C]


@pytest.mark.parametrize(
    "page",
    [
        f"<style>.slide{{display:none}} .slide.on{{display:block}}</style><p>{A}<p class=slide>{B}",
        f"<style>.w{{display:none}} @media screen{{.w{{display: flex}}}}</style><p>{A}<p class=w>{B}",
        f"<style>#app{{visibility:hidden}}</style><div id=app><p>{A}<p>{B}</div>",
        f"<p>{A}</p><div class='product cookie-range'><p>{B}</div>",
    ],
    ids=range(4),
)
def test_text_that_a_browser_comes_to_show_is_read(body, page):
    assert body(page) == [A, B]


def test_struck_text_in_markdown_is_left_out(tmp_path):
    edited = TARGET.replace("35%", "~~80%~~ <del>70%</del> 35%")
    (tmp_path / "a.md").write_text(f"{edited}\n\n<!-- {A}\n\n{C} -->\n\nAbout ~~5 sites.\n\nAbout ~~6 ships.")
    assert body_of(tmp_path / "a.md") == [TARGET, "About ~~5 sites.", "About ~~6 ships."]


def test_a_web_page_keeps_its_tables_headers_and_shows_what_was_left_out(tmp_path):
    table = "<table><tr><th>Source<th>2023<th>2024<tr><td>Scope 1<td>410<td>395</table>"
    page = f"<ul>{LINKS}</ul><article>{paragraphs(A, B)}{table}{paragraphs(C, D)}</article>"
    blocks = read_blocks(tmp_path / "a.html", f"{page}<div class=sidebar><p>{NOTICE}</div>")
    assert [block.with_headers for block in blocks if block.role == "table"][-1].endswith(
        "2023: 410; 2024: 395"
    )
    assert (blocks[-1].text, blocks[-1].role) == (NOTICE, "navigation")
