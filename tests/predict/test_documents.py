import csv
import json
from collections import Counter

import pytest
from typer.testing import CliRunner

from hub_release.cli.main import app
from hub_release.core.errors import InputError
from hub_release.predict.command import predict_documents
from hub_release.predict.inputs import named_files, read_documents
from tests.corpus.samples import pdf_bytes
from tests.harness.made_up import write_rows

SENTENCE = "We will reach net zero in all of our plants by the year that the board has set for it."


def read(inputs, **options):
    return read_documents(named_files(inputs), **options)[:2]


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def inbox(tmp_path):
    folder = tmp_path / "inbox"
    (folder / "old").mkdir(parents=True)
    (folder / "notes.txt").write_text("a b 1 c d 1 e\n\nf 0 g h 0 i\n\n=1 j k l 1 m n o\n")
    write_rows(
        folder / "old" / "survey.csv", [["id", "Text"], [7, "p 0 q 0 r\n\ns 1 t 1 u"], [8, "v 0 w 0 x"]]
    )
    page = [
        (50, 700, 20, "Our plans"),
        (50, 600, 10, SENTENCE),
        (50, 400, 10, "Gas 1 2 3 4 5 6 7 8 9 10 11 12"),
    ]
    (folder / "report.pdf").write_bytes(pdf_bytes([[], page]))
    (folder / "broken.pdf").write_bytes(b"%PDF-1.4 and nothing more")
    (folder / "photo.png").write_bytes(b"\x89PNG")
    return folder


def test_the_command_writes_tables_that_agree_with_the_files_and_each_other(study, inbox):
    out = inbox / "out"
    command = ["predict", str(study.checkpoint("soup")), str(inbox), "--out", str(out)]
    shown = CliRunner().invoke(app, command, catch_exceptions=False).stdout
    paragraphs, summary = read_csv(out / "paragraphs.csv"), read_csv(out / "summary.csv")

    assert "Skipped: broken.pdf" in shown and "Skipped: photo.png" in shown and "test score" in shown
    assert [(row["file"], row["row"], row["page"], row["text"]) for row in paragraphs] == [
        ("notes.txt", "", "", "a b 1 c d 1 e"),
        ("notes.txt", "", "", "f 0 g h 0 i"),
        ("notes.txt", "", "", "'=1 j k l 1 m n o"),  # text, and not a formula
        ("old/survey.csv", "2", "", "p 0 q 0 r"),
        ("old/survey.csv", "2", "", "s 1 t 1 u"),
        ("old/survey.csv", "3", "", "v 0 w 0 x"),
        ("report.pdf", "", "2", SENTENCE),
    ]
    assert [row["topic"] for row in paragraphs[:6]] == ["yes", "no", "yes", "no", "yes", "no"]
    for row in paragraphs:
        assert bool(row["grade"]) == bool(row["grade_p_low"]) == (row["topic"] == "yes")
        assert float(row[f"topic_p_{row['topic']}"]) >= 0.5

    assert [(row["pages"], row["paragraphs"], row["fragments_skipped"]) for row in summary] == [
        ("", "3", "0"),
        ("", "2", "0"),
        ("", "1", "0"),
        ("2", "1", "2"),
    ]
    assert (summary[0]["topic_n_yes"], summary[0]["topic_share_yes"]) == ("2", "0.6667")
    grades = Counter(row["grade"] for row in paragraphs[:3])
    assert float(summary[0]["grade_share_middle"]) == grades["middle"] / 2
    assert (summary[2]["grade_n_middle"], summary[2]["grade_share_middle"]) == ("0", "")

    # Again, with the first run's output now among the inputs.
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    record = json.loads(CliRunner().invoke(app, [*command, "--json"], catch_exceptions=False).stdout)
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before
    assert (record["paragraphs"], sorted(record["skipped"])) == (7, ["broken.pdf", "photo.png"])


def test_a_cut_paragraph_is_counted(study, tmp_path):
    (tmp_path / "long.txt").write_text("a " * 600 + "\n\nb c")
    done = predict_documents(study.heads("soup") / "topic", [tmp_path / "long.txt"], tmp_path / "out")
    assert done.notes[-1].startswith("1 of 2 paragraphs")


def test_files_of_one_name_are_told_apart_and_none_is_read_twice(tmp_path):
    for year in ("2023", "2024"):
        (tmp_path / year).mkdir()
        (tmp_path / year / "report.txt").write_text(f"The report of {year}.")
    documents, _ = read([tmp_path / "2023", tmp_path / "2024", tmp_path / "2023" / "report.txt"])
    assert [document.file.split("/")[-2] for document in documents] == ["2023", "2024"]


@pytest.mark.parametrize(
    "content",
    [
        "Floods threaten\ntwo of our \nplants.\n\nThe board met.\n\nProfits rose.",
        "Floods threaten two of our plants.\r\nThe\u00a0board met.\r\nProfits rose.\r\n",
    ],
)
def test_wrapped_text_and_a_line_for_each_paragraph_read_alike(tmp_path, content):
    (tmp_path / "notes.txt").write_bytes(content.encode())
    [document], _ = read([tmp_path / "notes.txt"])
    texts = [text for _, text in document.paragraphs]
    assert texts == ["Floods threaten two of our plants.", "The board met.", "Profits rose."]


def test_a_reader_that_fails_unforeseen_costs_only_its_file(inbox, monkeypatch):
    monkeypatch.setattr("hub_release.readers.paragraphs.read_pdf", lambda *_: 1 / 0)
    documents, skipped = read([inbox / "report.pdf", inbox / "notes.txt"])
    assert [document.file for document in documents] == ["notes.txt"]
    assert skipped["report.pdf"].startswith("report.pdf could not be read (ZeroDivisionError")


def test_a_text_column_can_be_named(tmp_path, capsys):
    table = tmp_path / "answers.csv"
    write_rows(table, [["who", "said"], ["Plant A", "We cut our emissions."]])
    with pytest.raises(InputError, match="Every file was skipped"):
        read([table])
    assert "said" in capsys.readouterr().err
    [document], _ = read([table], text_column="said")
    assert document.paragraphs == [(None, "We cut our emissions.")]


def test_bad_input_stops_before_the_model_is_looked_at(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        predict_documents("no-such-model", [tmp_path / "gone.pdf"], tmp_path / "out")
    with pytest.raises(InputError, match="holds no files"):
        predict_documents("no-such-model", [tmp_path], tmp_path / "out")
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(InputError, match="would be lost"):
        predict_documents("no-such-model", [tmp_path], tmp_path)


def test_real_reports_give_whole_paragraphs_with_their_pages(real_data):
    documents, skipped = read([real_data / "corpus" / "reports"])
    assert not skipped and [document.pages for document in documents] == [27, 34]
    for document in documents:
        pages, texts = zip(*document.paragraphs, strict=True)
        assert len(set(pages)) > 0.8 * document.pages
        assert sum(text.endswith((".", ":")) for text in texts) > 0.6 * len(texts)


def test_a_mistyped_model_is_noticed_before_any_document_is_read(inbox, tmp_path, capsys):
    with pytest.raises(InputError, match="no released model or folder 'suop'"):
        predict_documents("suop", [inbox], tmp_path / "out")
    assert "Skipped" not in capsys.readouterr().err
