import re
from collections import Counter

import pytest
from lxml import etree

from hub_release.core.errors import InputError
from hub_release.readers.documents import pdf
from hub_release.readers.documents.bodies import read_bodies
from hub_release.readers.documents.paragraphs import read_document_text
from tests.corpus.samples import curate, dropped, pdf_bytes, prose, rows_of
from tests.readers.samples import lines

JATS = """<?xml version="1.0"?><!DOCTYPE article [<!ENTITY secret SYSTEM "{secret}">]>
<article><front><article-meta><title-group><article-title>Ice</article-title></title-group>
<aff>An institute</aff><permissions><license><p>A licence</p></license></permissions>
<abstract><p>It melts.</p></abstract></article-meta></front>
<body><sec><label>1</label><title>Start</title>
<p>CO<sub>2</sub> rose<!-- a note --><fig><label>Fig. 1</label><caption><title>A map.</title><p>Of ice.</p>
</caption></fig> quickly&secret;.</p><p>Then <list><list-item><p>one</p></list-item></list></p></sec>
<sec><title>Acknowledgements</title><p>Thanks.</p></sec><ref-list><ref>A reference</ref></ref-list></body>
<sub-article><body><p>A review</p></body></sub-article></article>"""
ELSEVIER = """<doc xmlns="urn:a" xmlns:ce="urn:b"><article>
<ce:floats><ce:table><ce:label>Table 1</ce:label><ce:caption><ce:simple-para>Depths.</ce:simple-para>
</ce:caption><tgroup><entry>7</entry></tgroup></ce:table></ce:floats>
<head><ce:title>Brine</ce:title><ce:author-group>Someone</ce:author-group></head>
<body><ce:sections><ce:section><ce:section-title>Site</ce:section-title>
<ce:para>At 640<ce:hsp/>m.</ce:para></ce:section></ce:sections>
<ce:acknowledgment><ce:para>Thanks.</ce:para></ce:acknowledgment></body>
<tail><ce:bibliography>A reference</ce:bibliography></tail></article></doc>"""
LOCK = f"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'ab' * 32}>/U<{'cd' * 32}>>>"


def read_body(path):
    (body,) = read_bodies(path).values()
    return body


def texts(path):
    return [block.text for prose in read_document_text(path) for block in prose.blocks]


def test_jats_keeps_the_body_in_order_and_reads_no_other_file(tmp_path):
    (tmp_path / "other.txt").write_text("NOT FOR THE CORPUS")
    (tmp_path / "a.xml").write_text(JATS.format(secret=(tmp_path / "other.txt").as_uri()))
    body = ["1 Start", "CO2 rose quickly&secret;.", "Fig. 1 A map. Of ice.", "Then", "one"]
    assert [" ".join(text.split()) for text in texts(tmp_path / "a.xml")] == ["Ice", "It melts.", *body]


def test_each_article_of_a_set_is_a_document(tmp_path):
    articles = "".join(f"<article><body><p>{prose(n)}</p></body></article>" for n in (1, 2))
    (tmp_path / "set.xml").write_text(f"<pmc-articleset>{articles}</pmc-articleset>")
    curate(tmp_path / "set.xml", tmp_path / "out")
    assert [(row["id"], row["text"]) for row in rows_of(tmp_path / "out")] == [
        ("set.xml#1", prose(1)),
        ("set.xml#2", prose(2)),
    ]


def test_elsevier(tmp_path):
    (tmp_path / "a.xml").write_text(ELSEVIER)
    assert texts(tmp_path / "a.xml") == ["Brine", "Site", "At 640 m.", "Table 1 Depths."]


def test_a_pdf_loses_its_running_lines_and_references(tmp_path):
    def page(number, *lines):
        body = [(50, 680 - 12 * row, size, text) for row, (size, text) in enumerate(lines)]
        return [(50, 770, 8, f"Journal of Ice, page {number}"), *body, (300, 20, 8, str(number))]

    first = [
        (10, "The ice on the lake has been getting thinner in every win-"),
        (10, "ter since records began, and the"),
    ]
    second = [(10, "fishing season has shortened along with it."), (14, "References")]
    second.append((10, "Author, A. B. 2020. A study of the ice on one lake. Some Journal 3, 1-9."))
    path = tmp_path / "a.pdf"
    path.write_bytes(pdf_bytes([page(1, *first), page(2, *second)]))
    whole = (
        "The ice on the lake has been getting thinner in every winter since records began, and the "
        "fishing season has shortened along with it."
    )
    assert [(block.page, block.text) for block in read_document_text(path)[0].blocks[:2]] == [
        (1, whole),
        (2, "References"),
    ]
    assert read_body(path) == whole


@pytest.mark.parametrize(
    "entry", ["The Ministry of Ice, 2021a: {}", "Ministry of Ice. {} https://ice.example/a."]
)
def test_an_organisations_long_title_does_not_end_the_references(tmp_path, entry):
    later = "Author, A. B. (2020). On ice. Journal 3, 1-9."
    (tmp_path / "a.txt").write_text("\n\n".join([prose(1), "References", entry.format(prose(2)), later]))
    assert read_bodies(tmp_path / "a.txt") == {"a.txt": prose(1)}


def test_a_book_goes_on_after_a_chapters_references(tmp_path):
    parts = [prose(1), "References", "Author, A. B. (2020). On ice. Journal 3, 1-9.", "Chapter 2", prose(2)]
    (tmp_path / "book.txt").write_text("\r\n\r\n".join(parts), encoding="utf-16")
    assert read_body(tmp_path / "book.txt").split("\n\n") == [prose(1), "Chapter 2", prose(2)]


def test_bad_files_are_named_and_counted_and_the_run_goes_on(tmp_path, capsys):
    bad = {
        "locked.pdf": (pdf_bytes([[(50, 700, 10, prose(1, 9))]], LOCK), "encrypted"),
        "scan.pdf": (pdf_bytes([[], []]), "scanned"),
        "cut.pdf": (b"%PDF-1.4\n1 0 obj", "broken"),
        "cut.xml": (b"<article><body><p>Half", "broken XML"),
        "feed.xml": (b"<rss/>", "no article body"),
        "huge.txt": (b"word " * 5000, "too large"),
        "nothing.txt": (b"", "empty"),
        "photo.png": (b"\x89PNG", "unknown format"),
        "cut.parquet": (b"PAR1 and no more", "not a readable parquet"),
        "odd.csv": (b"left,right\na,b\n", "'left', 'right'"),
        "half.jsonl": (f'{{"text": "{prose(2)}"}}\n'.encode() + b'{"te', "line 2"),
    }
    (tmp_path / "in").mkdir()
    for name, (content, _) in bad.items():
        (tmp_path / "in" / name).write_bytes(content)
    (tmp_path / "in" / "good.txt").write_text(prose(3))
    sheet = curate(tmp_path / "in", tmp_path / "out", max_file_mb=0.02)
    causes = {skipped.file: skipped.cause for skipped in sheet.skipped}
    assert len(causes) == len(bad)
    printed = capsys.readouterr().err
    for name, (_, cause) in bad.items():
        assert cause in causes[f"in/{name}"]
        assert f"Skipped: in/{name}" in printed
    assert "in/good.txt" in [row["id"] for row in rows_of(tmp_path / "out")]


def test_a_pdfs_pages_without_text_are_named(tmp_path):
    (tmp_path / "in").mkdir()
    text = "The climate of the valley has warmed, and the river now runs low in most of its summers. " * 4
    (tmp_path / "in/a.pdf").write_bytes(pdf_bytes([lines(text), [], []]))
    sheet = curate(tmp_path / "in", tmp_path / "out", keywords=None)
    assert sheet.notes[-1].startswith("in/a.pdf: pages 2–3 may be blank")


def test_unread_parts_are_named_and_change_no_text(tmp_path, capsys):
    for name, extra in {"plain": "", "rich": "<img src='a.png'><iframe src='b.html'></iframe>"}.items():
        (tmp_path / name / "in").mkdir(parents=True)
        for number in range(10):
            (tmp_path / name / "in" / f"{number}.html").write_text(f"<p>{prose(number)}</p>{extra}")
    plain = curate(tmp_path / "plain/in", tmp_path / "plain/out")
    assert "not read" not in capsys.readouterr().err
    rich = curate(tmp_path / "rich/in", tmp_path / "rich/out")
    notes = [f"in/{number}.html: not read: 1 picture, 1 embedded document." for number in range(10)]
    assert rich == plain.model_copy(update={"notes": plain.notes + notes})
    assert rows_of(tmp_path / "rich/out") == rows_of(tmp_path / "plain/out")
    assert notes[-1] in (tmp_path / "rich/out/datasheet.md").read_text()
    printed = capsys.readouterr().err
    assert notes[0] in printed and notes[-1] not in printed and "In all, 10 files" in printed


def test_a_pdf_that_takes_too_long_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(pdf, "MAX_SECONDS", 0.001)
    (tmp_path / "a.pdf").write_bytes(pdf_bytes([[]]))
    with pytest.raises(InputError, match="took over"):
        texts(tmp_path / "a.pdf")


def words(text):
    return Counter(re.findall(r"[^\W\d_]+", text.lower()))


@pytest.mark.parametrize("name", ["PMC10808424", "PMC9135278"])
def test_a_real_pdf_matches_its_xml_twin(real_data, tmp_path, name):
    xml, printed = (real_data / "corpus/academic" / path for path in (f"jats/{name}.xml", f"pdf/{name}.pdf"))
    expected = words(read_body(xml))
    assert (words(read_body(printed)) & expected).total() >= 0.99 * expected.total()
    assert dropped(curate([xml, printed], tmp_path / "out", kind="academic")) == {"near duplicates": 1}


def test_no_real_article_keeps_its_references(real_data):
    paths = sorted((real_data / "corpus/academic").glob("*/*.xml"))
    assert len(paths) == 38
    for path in paths:
        body = read_body(path)
        references = etree.parse(path).iter("{*}ref", "{*}bib-reference")
        ends = [" ".join("".join(reference.itertext()).split())[-80:] for reference in references]
        assert len(body) > 8000
        assert ends and not any(end in body for end in ends if len(end) == 80)
