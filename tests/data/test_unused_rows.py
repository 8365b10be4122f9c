"""Every row of a user's file is used, or counted and named, by each command that reads it."""

import json

import openpyxl
import pytest

from hub_release import curate_corpus
from hub_release.classify.data import load_task_data
from hub_release.core.errors import InputError
from hub_release.core.text import read_text
from hub_release.predict.inputs import read_file
from hub_release.readers.tables.formats import open_table
from tests.data.saving import as_excel, as_parquet, labelled, make_task, write
from tests.support import body_of

FIRST = "We cut emissions at all of our plants."
LAST = "The board met and agreed on the plan."
FILES = {
    "formula.xlsx": (
        as_excel([["text"], [FIRST], ['=A2&" More."'], ["#N/A"], [LAST]]),
        "a formula with no stored value in row 3; the error #N/A in row 4",
    ),
    "exported.csv": (
        f"id,text\n1,{FIRST}\n2,\n3,#REF!\n4,{LAST}\n",
        "no text in row 3; the error #REF! in row 4",
    ),
    "late-key.jsonl": (
        "\n".join(map(json.dumps, [{"text": FIRST}, {"words": "Lost."}, {"text": ["a"]}, {"text": LAST}])),
        "no text in row 2; a list in row 3",
    ),
    "gaps.parquet": (as_parquet([["text"], [FIRST], [None], [" "], [LAST]]), "no text in rows 2, 3"),
}


@pytest.mark.parametrize("name", FILES)
def test_predict_and_curate_name_the_rows_without_a_text(tmp_path, name):
    content, causes = FILES[name]
    path = write(tmp_path / name, content)
    note = f"{name}: 2 rows were left out: {causes}."
    assert (body_of(path), read_file(path).facts.notes(name)) == ([FIRST, LAST], [note])
    sheet = curate_corpus(path, tmp_path / "out", kind="web", tasks=[], keywords=None)
    assert (sheet.documents, [skipped.cause for skipped in sheet.skipped]) == (2, [note])


@pytest.mark.parametrize("text", ["#N/A", '=B2&"x"'])
def test_a_task_refuses_such_a_row_or_names_it(tmp_path, capsys, text):
    tables = {"train": [*labelled([0, 1] * 15), [text, 1]]}
    with pytest.raises(InputError, match="'text' holds"):
        load_task_data(make_task(tmp_path, tables, "excel"), None)
    record = load_task_data(make_task(tmp_path, tables, "excel", drop_unlabelled=True), None).record
    assert record.dropped_unlabelled == 1 and "in row 36" in capsys.readouterr().err


def test_a_task_does_not_lose_a_late_row_with_other_keys(tmp_path):
    task = make_task(tmp_path, {"train": labelled([0, 1] * 150)}, "json lines")
    write(task.train, task.train.read_text() + '{"words": "Lost.", "class": 1}\n')
    with pytest.raises(InputError, match="row 301: 'text' is empty"):
        load_task_data(task, None)


@pytest.mark.parametrize("first", ["Net zero by 2050", "Cut emissions"])
def test_a_first_text_is_not_taken_for_the_header(tmp_path, first):
    with pytest.raises(InputError, match=r"no obvious text column.*in a header row"):
        body_of(write(tmp_path / "t.csv", f"{first}\nCut scope 1 emissions\nPlant more trees\n"))


@pytest.mark.parametrize("header", ["comment", "Customer feedback"])
def test_one_column_may_hold_a_comma_in_every_row(tmp_path, header):
    lines = ["Yes, we cut all emissions", "No, the board met twice", "Well, floods are rising fast"]
    assert body_of(write(tmp_path / "t.csv", "\n".join([header, *lines]))) == lines


def test_styled_cells_far_to_the_right_are_no_rows(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = "text"
    book.active["A2"] = FIRST
    for row in range(3, 5000):
        book.active[f"XFD{row}"].number_format = "0.0"
    book.save(tmp_path / "wide.xlsx")
    assert list(open_table(tmp_path / "wide.xlsx").rows()) == [(2, {"text": FIRST})]


def test_an_xml_entity_stays_in_its_sentence(tmp_path):
    declared = '<!ENTITY kind "Corp"><!ENTITY co "Acme &kind;">'
    body = "<article><body><p>&co; cut emissions &ndash; by &z.odd;.</p></body></article>"
    path = write(tmp_path / "a.xml", f'<!DOCTYPE article SYSTEM "jats.dtd" [{declared}]>{body}')
    assert body_of(path) == ["Acme Corp cut emissions – by &z.odd;."]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.txt",
            lambda: "word " * 200_001,
            "a paragraph of 1,000,004 characters, over the limit of 1,000,000",
        ),
        ("a.jsonl", lambda: json.dumps({"text": "x" * 25_000_000}), "line 1 is over 25,000,000 characters"),
        ("a.csv", lambda: "text\n" + "x" * 25_000_001, "line 2 is over 25,000,000 characters"),
    ],
)
def test_input_past_a_limit_is_named(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        body_of(write(tmp_path / name, content()))


def test_an_encoding_that_is_not_a_utf_is_named(tmp_path, capsys):
    read_text(write(tmp_path / "new.txt", "The café’s plan"))
    read_text(write(tmp_path / "old.txt", f"{FIRST} {LAST} Выбросы".encode("cp1251")))
    [notice] = capsys.readouterr().err.splitlines()
    assert "old.txt is read as windows-125" in notice


def test_a_lone_column_of_numbers_is_not_the_text(tmp_path):
    with pytest.raises(InputError, match="no obvious text column"):
        body_of(write(tmp_path / "t.csv", "id\n1\n2\n"))
