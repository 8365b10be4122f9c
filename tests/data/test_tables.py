import csv
import gzip
import io
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hub_release.artifacts.spreadsheet import csv_text, write_csv
from hub_release.core.errors import InputError
from hub_release.core.text import read_text
from hub_release.readers.tables.formats import is_table, open_table
from hub_release.readers.tables.table import MAX_LINE_CHARACTERS, cell_text, find_text_column
from tests.data.saving import WAYS, as_csv, as_excel, save, write

TEXTS = [
    "Plain words",
    'She said: "cut it, now"; they didn’t',
    "The café’s résumé – 5 °C warmer\nand a second line",
    "None",
    "NA",
    "Commas, more commas, and a | too",
]


def texts_of(path, expect=()):
    table = open_table(path, expect)
    column = find_text_column(table)
    return [cells[column] for _, cells in table.rows()]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("expect", [(), ("text", "doc id")], ids=["unknown columns", "known columns"])
def test_any_way_of_saving_gives_the_same_rows(tmp_path, way, expect):
    rows = [[index, text] for index, text in enumerate(TEXTS)]
    table = open_table(save(tmp_path, "table", [["doc_id", "text"], *rows], way), expect)
    ids = table.column("Doc ID")
    text = find_text_column(table)
    assert [[int(cells[ids]), cells[text]] for _, cells in table.rows()] == rows


@pytest.mark.parametrize("way", WAYS)
def test_a_table_of_one_column(tmp_path, way):
    assert texts_of(save(tmp_path, "table", [["text"], *([text] for text in TEXTS)], way)) == TEXTS


@pytest.mark.parametrize("header", ["text", "claims"])
def test_bare_commas_in_one_column_are_text(tmp_path, header):
    lines = ["First, we measured it.", "Then, we cut it.", "Last, we told you,"]
    assert texts_of(write(tmp_path / "one.csv", "\n".join([header, *lines]))) == lines


_CELL = st.text(st.sampled_from("ab é€,;|\t\"'\n"), max_size=12).map(str.strip)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(st.tuples(_CELL, _CELL, _CELL).filter(any), min_size=1, max_size=6),
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    titled=st.booleans(),
)
def test_whatever_the_csv_module_writes_is_read_back(tmp_path_factory, rows, separator, encoding, titled):
    title = [["My table"]] if titled else []
    text = as_csv([*title, ["id", "text", "note"], *rows], delimiter=separator)
    table = open_table(write(tmp_path_factory.getbasetemp() / "property.csv", text.encode(encoding)))
    assert [tuple(cells.values()) for _, cells in table.rows()] == rows


def test_rows_are_numbered_as_in_a_spreadsheet(tmp_path):
    rows = [["Title"], [], ["id", "text"], [1, "two\nlines"], [], [2, "last"]]
    for path in (write(tmp_path / "t.csv", as_csv(rows)), write(tmp_path / "t.xlsx", as_excel(rows))):
        assert [number for number, _ in open_table(path).rows()] == [4, 6]


def test_a_tsv_without_quoting_keeps_its_quotes(tmp_path):
    lines = ["plain"] * 100 + ['"Stop" she said', '"never closed', "last"]
    assert (
        texts_of(write(tmp_path / "t.tsv", "id\ttext\n" + "".join(f"1\t{line}\n" for line in lines))) == lines
    )


def test_a_value_that_is_a_usual_column_name_is_not_the_header(tmp_path):
    table = open_table(write(tmp_path / "t.csv", "kind,words\narticle,one\nletter,two\narticle,three\n"))
    assert table.columns == ["kind", "words"]


def test_a_huge_cell_is_read_and_one_past_the_limit_is_refused(tmp_path):
    huge = "word, word\n" * 300_000 + "end"
    path = save(tmp_path, "huge", [["id", "text"], [1, huge], [2, "small"]])
    assert texts_of(path) == [huge, "small"]
    csv.field_size_limit(1000)
    try:
        with pytest.raises(InputError, match="row 2: a cell is longer"):
            texts_of(path)
    finally:
        csv.field_size_limit(MAX_LINE_CHARACTERS)


@pytest.mark.parametrize(
    "name, header, line", [("big.csv", "id,text\n", "1,{}\n"), ("big.jsonl", "", '{{"text": "{}"}}\n')]
)
def test_rows_are_streamed(tmp_path, name, header, line):
    path = write(tmp_path / name, header + line.format("word " * 2000) * 3000)
    table = open_table(path)
    rows = table.rows()
    next(rows)  # after the sample from which the encoding is found
    tracemalloc.start()
    count = 1 + sum(1 for _ in rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 3000
    assert peak < path.stat().st_size / 5


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("t.csv", 'text,label\na,0\n"never closed,1\nb,0\n', "row 3: a quote is not closed"),
        ("t.csv", 'text,label\n"a\nb",0\n"open,1\n"c",0\n', r"row 3 \(line 4\): a quote is not closed"),
        ("t.csv", 'text\nfine\n"never closed\nmore\n', "row 3: a quote is not closed"),
        ("t.csv", '"text,label\na,0\n', "first row: a quote is not closed"),
        ("t.csv", "text,label\na,0\nb, with a comma,1\n", "row 3: 3 cells, but the header in row 1 has 2"),
        ("t.csv", "id,text,\n1,a,\n2,b, with a comma,\n", "row 3: 4 cells"),
        ("t.csv", "text;label\na;0\nb\n", "row 3: 1 cell, but"),
        ("t.csv", "text,label,text\na,0,b\n", "no obvious text column"),
        ("t.csv", "id,words\n1,a\n", "no obvious text column. Its columns are: 'id', 'words'"),
        ("t.csv", "There is no header here.\nOnly sentences.\n", "no obvious text column"),
        ("t.csv", "\n \n", "is empty"),
        ("t.csv", bytes(range(256)) * 9, "is not text"),
        ("t.csv", as_excel([["text"]]), "is not text, but .*spreadsheet"),
        ("t.csv", "text\nabc".encode("utf-16")[:-1], "not valid utf-16"),
        ("t.csv.gz", gzip.compress(b"text\n" + b"row\n" * 99)[:-9], "damaged or incomplete gzip"),
        ("t.jsonl", '{"text": "a"}\n\n{"text": "b\n', "line 3: not valid JSON"),
        ("t.jsonl", '{"text": "a"}\n"b"\n', "row 2: not a JSON object"),
        ("t.parquet", "text\na\n", "not a readable parquet file"),
        ("t.xlsx", "text\na\n", "not a readable Excel workbook"),
        ("t.xlsx", as_excel([["text"], ["a"]], [["text"], ["b"]]), "several sheets"),
        ("t.xls", "", "Save it as .*xlsx"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "bytes",
)
def test_a_malformed_or_ambiguous_table_gets_a_message(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        texts_of(write(tmp_path / name, content))


def test_a_missing_file_or_column_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv cannot be read"):
        open_table(tmp_path / "gone.csv")
    table = open_table(write(tmp_path / "t.csv", "text,a,a\nx,1,2\n"))
    with pytest.raises(InputError, match=r"no column 'label'\. Its columns are: 'text', 'a', 'a'"):
        table.column("label")
    with pytest.raises(InputError, match="2 columns named 'a'"):
        table.column("a")


def test_json_keys_may_vary_and_half_an_emoji_is_replaced(tmp_path):
    path = write(tmp_path / "t.jsonl", '{"text": "cut \\ud83d"}\n{"Text": "\\ud83c\\udf0d", "id": 2}\n')
    rows = [cells for _, cells in open_table(path).rows()]
    assert rows == [{"text": "cut ?", "id": None}, {"text": "🌍", "id": 2}]


@pytest.mark.parametrize(
    "text, encoding",
    [
        ("plain\n" * 200_000 + "café", "cp1252"),
        ("“CAFÉ” costs 5 €", "cp1252"),
        ("Погода сегодня тёплая, и река поднялась выше обычного уровня.\n" * 9, "cp1251"),
        ("今日は天気が良く、川の水位はいつもより高くなっています。\n" * 9, "shift-jis"),
    ],
    ids=["late accent", "capitals", "russian", "japanese"],
)
def test_text_in_an_old_encoding(tmp_path, text, encoding):
    assert read_text(write(tmp_path / "t.txt", text.encode(encoding))) == text


def test_real_tables_agree_with_pandas(real_data):
    import pandas

    paths = [path for path in real_data.rglob("*.[ct]sv") if is_table(path)]
    assert paths
    for path in paths:
        table = open_table(path)
        frame = pandas.read_csv(path, sep="\t" if path.suffix == ".tsv" else ",", dtype=str, na_filter=False)
        columns = table.columns[:6]
        pandas_rows = [
            [cell.replace("\r\n", "\n").replace("\r", "\n").strip() for cell in row]
            for row in frame[columns].values
        ]
        assert [[cell_text(cells[name]) for name in columns] for _, cells in table.rows()] == pandas_rows, (
            path
        )


def test_text_never_becomes_a_formula():
    cells = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", " =1", "\t=1", "a\r=1", "-1.5", -2, None, "plain"]
    header, row = csv.reader(io.StringIO(csv_text(["=name"], [cells]), newline=""))
    assert header == ["'=name"]
    assert row == [
        "'=1+1",
        "'+cmd",
        "'-2+3",
        "'@SUM(A1)",
        "' =1",
        "'\t=1",
        "a\r=1",
        "-1.5",
        "-2",
        "",
        "plain",
    ]


def test_a_csv_has_a_byte_order_mark_only_where_excel_needs_one(tmp_path):
    write_csv(tmp_path / "plain.csv", ["text"], [["cafe"]])
    write_csv(tmp_path / "accent.csv", ["text"], [["café"]])
    assert (tmp_path / "plain.csv").read_bytes() == b"text\r\ncafe\r\n"
    assert (tmp_path / "accent.csv").read_bytes() == "text\r\ncafé\r\n".encode("utf-8-sig")
