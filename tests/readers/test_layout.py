"""Reports as they are really laid out. All text here is model-written."""

import random
import textwrap
from pathlib import Path

import pytest

from hub_release.core.errors import InputError
from hub_release.predict.inputs import read_file
from hub_release.readers.documents.bodies import read_bodies
from tests.corpus.samples import pdf_bytes
from tests.readers.samples import TEXTS, lines, paragraph, word_file
from tests.support import body_of, documents_in

COLUMNS = [
    *lines(TEXTS[0], x=50, y=700),
    *lines(TEXTS[1], x=50, y=652),
    *lines(TEXTS[2], x=320, y=700),
    *lines(TEXTS[3], x=320, y=652),
]


@pytest.fixture
def pdf(tmp_path):
    def write(*pages, **options):
        path = tmp_path / "report.pdf"
        path.write_bytes(pdf_bytes(pages, **options))
        return path

    return write


def roles(path):
    return [(block.role, block.text) for block in documents_in(path)[0].paragraphs]


@pytest.mark.parametrize(
    ("matrix", "flag"),
    [
        ("1 0 0 1 0 0", 180),
        ("0 1 -1 0 800 0", 90),
        ("-1 0 0 -1 800 800", 0),
        ("0 -1 1 0 0 800", 0),
        ("0 1 -1 0 800 0", 270),
    ],
)
def test_any_rotation_of_the_page_or_the_text(pdf, matrix, flag):
    assert body_of(pdf([f"{matrix} cm", *COLUMNS], boxes=f"/MediaBox[0 0 800 800]/Rotate {flag}")) == TEXTS


@pytest.mark.parametrize("seed", range(4))
def test_lines_in_any_stored_order(pdf, seed):
    row_by_row = sorted(COLUMNS, key=lambda line: -line[1])
    assert body_of(pdf(random.Random(seed).sample(COLUMNS, len(COLUMNS)) if seed else row_by_row)) == TEXTS


def test_text_drawn_twice_outside_the_crop_box_or_slanted_counts_once_or_not_at_all(pdf):
    shadow = [(x + 0.4, y - 0.4, size, text) for x, y, size, text in COLUMNS]
    watermark = "BT /F 10 Tf 0.7 0.7 -0.7 0.7 60 640 Tm (This is only a draft of the report.) Tj ET"
    page = [*COLUMNS, *lines(TEXTS[0], y=100), *shadow, watermark]
    assert body_of(pdf(page, boxes="/MediaBox[0 0 600 800]/CropBox[0 300 600 800]")) == TEXTS


def test_a_paragraph_goes_on_in_the_next_column_and_not_from_another_page(pdf):
    title = [(50, 200, 10, "Money spent on the cranes and the dams in the year just ended")]
    first, *rest = textwrap.wrap(TEXTS[0], 50)
    assert body_of(pdf(title, [*lines(rest, 320), *lines([first])], lines(TEXTS[1])))[-2:] == TEXTS[:2]


def test_a_capital_after_an_unfinished_block_is_no_evidence(pdf):
    unfinished = TEXTS[0].removesuffix(" in the autumn.") + " last autumn for scrap"
    assert body_of(pdf([*lines(unfinished, width=53), *lines(TEXTS[1], 320, width=53)])) == [
        unfinished,
        TEXTS[1],
    ]


@pytest.mark.parametrize("x, y", [(50, 676), (320, 700)], ids=["below", "next column"])
def test_a_dash_in_a_sentence_is_no_bullet(pdf, x, y):
    start = ["Our ships burn most of the fuel that we", "buy, so their goal is the hardest of them all"]
    assert body_of(pdf([*lines(start), (x, y, 10, "– no fossil fuel by 2041.")])) == [
        " ".join(start) + " – no fossil fuel by 2041."
    ]


def test_compounds_keep_their_hyphens_and_broken_words_lose_them(pdf):
    text = [
        "The fleet has a plan for its electri-",
        "fication with a full and evidence-",
        "based budget for the years 2031-",
        "2034, and a yearly and strict self-",
        "assessment of all of its short-",
        "and long-term costs of replace-",
        "ment.",
    ]
    assert body_of(pdf(lines(text))) == [
        "The fleet has a plan for its electrification with a full and evidence-based budget for the years "
        "2031-2034, and a yearly and strict self-assessment of all of its short- and long-term costs "
        "of replacement."
    ]


@pytest.mark.parametrize("markers", ["•••", "–––", ["a)", "b)", "c)"], ["1.", "2.", "3."], None])
def test_each_list_item_has_its_lead_in(pdf, markers):
    items = ["halve our freight by road", "plant hedges", "sell the last coal barge"]
    page = [(50, 700, 10, "By 2032 we will:")]
    for row, item in enumerate(items):
        y = 686 - 13 * row
        page += [
            (56, y, 10, markers[row].replace(")", r"\)")) if markers else f"60 {y + 2} 3 3 re f",
            (74, y, 10, item),
        ]
    prefixes = [f"{marker} " if len(marker) > 1 else "" for marker in markers or "•••"]  # bullets are removed
    assert roles(pdf(page)) == [("lead-in", "By 2032 we will:")] + [
        ("body", f"By 2032 we will: {prefix}{item}") for prefix, item in zip(prefixes, items, strict=True)
    ]


def test_running_lines_on_all_four_sides_are_dropped(pdf):
    margins = [(50, 780, 8, "Harbour Group"), (50, 20, 8, "Yearly review"), (4, 688, 10, "Fleet")]
    margins.append("BT /F 10 Tf 0 -1 1 0 585 700 Tm (Our people and places) Tj ET")
    assert roles(pdf(*([*margins, *lines(text, 90)] for text in TEXTS))) == [("body", text) for text in TEXTS]


def test_marks_footnotes_tables_contents_and_glossaries(pdf):
    marked = "BT /F 10 Tf 50 500 Td (We shut the yard in 2020) Tj /F 6 Tf 4 Ts (11) Tj"
    marked += " /F 10 Tf 0 Ts ( and sold 90 m) Tj"
    marked += " /F 6 Tf 4 Ts (2) Tj /F 10 Tf 0 Ts ( of it.) Tj ET"
    note = "11 The yard had stood empty for some years before that."
    table = [(x, 400, 10, cell) for x, cell in ((50, "Fuel burnt"), (200, "31.5"), (260, "28.0"))]
    page = [(50, 730, 16, "Our sites"), *COLUMNS, marked, *table, (50, 120, 7, note)]
    contents = [(50, 700, 16, "Contents"), (50, 660, 10, "Our sites"), (400, 660, 10, "2")]
    glossary = [
        (50, 700, 16, "Glossary"),
        *lines(TEXTS[0], y=670),
        (50, 500, 16, "Outlook"),
        *lines(TEXTS[1], y=470),
    ]
    assert roles(pdf(contents, page, glossary)) == [
        ("heading", "Contents"),
        ("contents", "Our sites 2"),
        ("heading", "Our sites"),
        *(("body", text) for text in TEXTS),
        ("body", "We shut the yard in 2020 and sold 90 m2 of it."),
        ("table", "Fuel burnt 31.5 28.0"),
        ("footnote", note),
        ("heading", "Glossary"),
        ("glossary", TEXTS[0]),
        ("heading", "Outlook"),
        ("body", TEXTS[1]),
    ]


def test_pages_without_usable_text_are_named(pdf):
    shifted = "".join(chr((ord(char) - 94) % 26 + 65) if char.islower() else char for char in TEXTS[1])
    holes = r"Our o\001ce \002oor was \003tted with e\001cient lights in the spring."
    path = pdf(lines(TEXTS[0]), [], [], lines(shifted), lines([holes]))
    assert body_of(path) == TEXTS[:1]
    empty, garbled = read_file(path).facts.notes("a.pdf")
    assert "pages 2–3" in empty and "pages 4–5" in garbled
    with pytest.raises(InputError, match="garbled"):
        body_of(pdf(lines(shifted)))


HTML = f"""<!doctype html><title>Plans</title><style>p {{color: red}}</style>
<nav><a href="/">Home</a></nav>
<h1>Our sites</h1><div>{TEXTS[0][:20]}<b>{TEXTS[0][20:]}</b><sup><a href="#n">1</a></sup></div>
<p hidden>Unseen.<p>By 2032 we will:<ul><li>plant hedges<li><p>sell the café</ul>
<script>alert("No.")</script>"""
WORD = [("heading 1", "Our sites"), ("Normal", TEXTS[0]), ("Normal", "By 2032 we will:")]
WORD += [("List Bullet", "plant hedges"), ("List Bullet", "sell the café")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.html", HTML.encode()),
        ("a.HTM", HTML.encode("utf-16")),
        ("a.docx", word_file("".join(paragraph(text, style) for style, text in WORD))),
        ("a.md", f"# Our sites\n{TEXTS[0]}\n\nBy 2032 we will:\n- plant hedges\n- sell the\n  café".encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_word_html_and_markdown_read_alike_and_can_be_curated(tmp_path, name, content):
    path = tmp_path / name
    path.write_bytes(content)
    assert body_of(path) == [TEXTS[0], "By 2032 we will: plant hedges", "By 2032 we will: sell the café"]
    assert ("heading", "Our sites") in roles(path)
    assert TEXTS[0] in read_bodies(path)[name] and "Home" not in read_bodies(path)[name]


def test_a_broken_or_swollen_word_file_is_refused(tmp_path):
    for content, cause in (
        (b"PK no more", "not a readable Word"),
        (word_file(paragraph(" " * 51_000_000)), "limit"),
    ):
        (tmp_path / "a.docx").write_bytes(content)
        with pytest.raises(InputError, match=cause):
            body_of(tmp_path / "a.docx")


def test_a_real_report_counts_its_body_and_not_its_notes(real_data):
    [report] = documents_in(next(Path(real_data, "corpus/reports").glob("BHP*")))
    # Not the contents, the legal page, two figures or the glossary.
    assert {block.page for block in report.body} == set(range(4, 23)) - {6, 9}
    assert sum(block.role == "footnote" for block in report.paragraphs) > 75
    assert sum(block.text.endswith((".", ":")) for block in report.body) > 0.8 * len(report.body)


@pytest.mark.parametrize("marks_first", [False, True])
def test_subscripts_and_marks_that_are_stored_apart_from_their_line(pdf, marks_first):
    line = "BT /F 10 Tf 50 700 Td [(Our N) -370 (O and SF) -370 ( fell by a third in 2024) -370 (.)] TJ ET"
    small = [(76.7, 697.5, 6.5, "2"), (123.2, 697.5, 6.5, "6"), (222.6, 703.5, 6.5, "1")]
    page = [*small, line] if marks_first else [line, *reversed(small)]
    assert roles(pdf(page)) == [("body", "Our N2O and SF6 fell by a third in 2024.")]


@pytest.mark.parametrize(
    "field",
    [
        f"/FT/Tx/Ff 4096/T(plan)/V({TEXTS[1]})",
        f"/Parent<</FT/Tx/Ff 4096/T(plan)/V<FEFF{TEXTS[1].encode('utf-16-be').hex()}>>>",
    ],
    ids=["its own", "inherited"],
)
def test_answers_in_a_form_are_read_in_their_place(pdf, field):
    hidden = f"<</Subtype/Widget/FT/Tx/F 2/T(note)/V({TEXTS[3]})/Rect[50 300 300 350]>>"
    boxes = f"/MediaBox[0 0 600 800]/Annots[<</Subtype/Widget{field}/Rect[50 600 300 660]>>{hidden}]"
    form = "/AcroForm<</Fields[]/NeedAppearances true/DA(/F 10 Tf 0 g)/DR<</Font<</F 3 0 R>>>>>>"
    assert body_of(pdf([*lines(TEXTS[0]), *lines(TEXTS[2], y=560)], boxes=boxes, catalog=form)) == TEXTS[:3]


@pytest.mark.parametrize("count", [2, 3])
def test_captions_side_by_side_each_have_their_figure(pdf, count):
    callouts = [
        ("35%", "less fuel burnt by our ships by 2031 than in 2020"),
        ("12,000", "panels on the roofs of our depots by the end of 2028"),
        ("Zero", "waste sent to landfill from any of our yards by 2030"),
    ][:count]
    page = lines(TEXTS[0], width=110)
    for column, (figure, caption) in enumerate(callouts):
        page += [(50 + 180 * column, 600, 32, figure), *lines(caption, 50 + 180 * column, 578, width=30)]
    assert body_of(pdf(page)) == [TEXTS[0], *map(" ".join, callouts)]
