import csv
import json
import os
import re
import shutil
from collections import Counter
from functools import partial
from pathlib import Path

import pytest
from typer.testing import CliRunner

from hub_release.classify.loading import Classifier
from hub_release.cli.main import app
from hub_release.core.errors import InputError
from hub_release.predict.command import predict_documents
from hub_release.predict.inputs import name_files
from tests.corpus.samples import pdf_bytes
from tests.evaluation.made_up import write_rows
from tests.support import body_of

SENTENCE = "We will reach net zero in all of our plants by the year that the board has set for it."


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def inbox(tmp_path):
    folder = tmp_path / "inbox"
    (folder / "old").mkdir(parents=True)
    (folder / "notes.txt").write_text("a b 1 c d 1 e\n\nf 0 g h 0 i\n\n=1 j k l 1 m n o\n")
    write_rows(
        folder / "old" / "survey.csv", [["id", "Text"], [7, "p 1 q 1 r.\ns 1 t 1 u"], [8, "v 0 w 0 x"]]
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
    stdout = CliRunner().invoke(app, command, catch_exceptions=False).stdout
    *paragraphs, heading, sentence, figures = read_csv(out / "paragraphs.csv")
    paragraphs.append(sentence)
    summary = read_csv(out / "summary.csv")
    assert [(row["role"], row["topic"]) for row in (heading, figures)] == [("heading", ""), ("fragment", "")]
    assert [row["id"] for row in paragraphs] == ["", "", "", "7", "8", ""]

    assert "Skipped: broken.pdf" in stdout and "Skipped: photo.png" in stdout and "test score" in stdout
    assert [(row["file"], row["row"], row["page"], row["text"]) for row in paragraphs] == [
        ("notes.txt", "", "", "a b 1 c d 1 e"),
        ("notes.txt", "", "", "f 0 g h 0 i"),
        ("notes.txt", "", "", "'=1 j k l 1 m n o"),  # text, and not a formula
        ("old/survey.csv", "2", "", "p 1 q 1 r.\ns 1 t 1 u"),  # a cell is one text, as in training
        ("old/survey.csv", "3", "", "v 0 w 0 x"),
        ("report.pdf", "", "2", SENTENCE),
    ]
    assert [row["topic"] for row in paragraphs[:5]] == ["yes", "no", "yes", "yes", "no"]
    for row in paragraphs:
        assert bool(row["grade"]) == bool(row["grade_p_low"]) == (row["topic"] == "yes")
        assert float(row[f"topic_p_{row['topic']}"]) >= 0.5

    assert [(row["pages"], row["paragraphs"], row["fragments_skipped"]) for row in summary] == [
        ("", "3", "0"),
        ("", "1", "0"),
        ("", "1", "0"),
        ("2", "1", "2"),
    ]
    assert summary[0]["topic_n_yes"] == "2"
    assert float(summary[0]["topic_share_yes"]) == pytest.approx(2 / 3, abs=1e-4)
    grades = Counter(row["grade"] for row in paragraphs[:3])
    assert int(summary[0]["grade_n_middle"]) == grades["middle"]
    assert (summary[2]["grade_n_middle"], summary[2]["grade_share_middle"]) == ("0", "")

    # Again, with the first run's output now among the inputs.
    before = outputs(out)
    record = json.loads(CliRunner().invoke(app, [*command, "--json"], catch_exceptions=False).stdout)
    assert outputs(out) == before
    assert (record["paragraphs"], sorted(record["skipped"])) == (6, ["broken.pdf", "photo.png"])


def test_a_cut_paragraph_is_counted(study, tmp_path):
    (tmp_path / "long.txt").write_text("a " * 17_000 + "\n\nb c")
    prediction = predict_documents(study.heads("soup"), [tmp_path / "long.txt"], tmp_path / "out")
    assert prediction.notes[-2].startswith("1 of 2 paragraphs") and "Excel" in prediction.notes[-1]
    assert [row["truncated"] for row in read_csv(tmp_path / "out/paragraphs.csv")] == ["yes", ""]


def test_files_of_one_name_are_told_apart_and_none_is_read_twice(tmp_path):
    for year in ("2023", "2024"):
        (tmp_path / year).mkdir()
        (tmp_path / year / "report.txt").write_text(f"The report of {year}.")
    for name in (b"caf\xe9.txt", b"caf\xe8.txt"):
        (tmp_path / "2024" / os.fsdecode(name)).write_text("A name that is not UTF-8.")
    names = name_files([tmp_path / "2023", tmp_path / "2024", tmp_path / "2023" / "report.txt"])
    assert list(names) == ["2023/report.txt", r"caf\xe8.txt", r"caf\xe9.txt", "2024/report.txt"]


def test_another_runs_outputs_are_not_read_as_documents(study, tmp_path):
    for name in ("kept", "deleted"):
        (tmp_path / f"{name}.txt").write_text(f"{name} 1")
    predict_documents(study.heads("soup"), [tmp_path], tmp_path / "v1")
    (tmp_path / "deleted.txt").unlink()
    write_rows(tmp_path / "summary.csv", [["text"], ["mine 1"]])
    prediction = predict_documents(study.heads("soup"), [tmp_path], tmp_path / "v2")
    assert (list(prediction.findings), prediction.skipped) == (["kept.txt", "summary.csv"], {})


@pytest.mark.parametrize(
    "content",
    [
        "Floods threaten\ntwo of our \nplants.\n\nThe board met.\n\nProfits rose.",
        "Floods threaten two of our plants.\r\nThe\u00a0board met.\r\nProfits rose.\r\n",
    ],
)
def test_wrapped_text_and_a_line_for_each_paragraph_read_alike(tmp_path, content):
    (tmp_path / "notes.txt").write_bytes(content.encode())
    texts = body_of(tmp_path / "notes.txt")
    assert texts == ["Floods threaten two of our plants.", "The board met.", "Profits rose."]


def test_a_reader_that_fails_unforeseen_costs_only_its_file(study, inbox, monkeypatch):
    monkeypatch.setattr("hub_release.readers.documents.paragraphs.read_pdf", lambda *_: 1 / 0)
    prediction = predict_documents(
        study.heads("soup"), [inbox / "report.pdf", inbox / "notes.txt"], inbox / "out"
    )
    assert list(prediction.findings) == ["notes.txt"]
    assert prediction.skipped["report.pdf"].startswith("report.pdf could not be read (ZeroDivisionError")


def test_a_pdf_over_max_pages_is_skipped(study, tmp_path):
    for count in (1, 2):
        pages = [
            [(50, 700, 10, f"We have cut the use of {fuel} at all of our sites.")] for fuel in ("oil", "gas")
        ]
        (tmp_path / f"{count}.pdf").write_bytes(pdf_bytes(pages[:count]))
    prediction = predict_documents(
        study.heads("soup"), sorted(tmp_path.glob("*.pdf")), tmp_path / "out", max_pages=1
    )
    assert list(prediction.skipped) == ["2.pdf"]


def test_a_text_column_can_be_named(tmp_path):
    table = tmp_path / "answers.csv"
    write_rows(table, [["who", "said"], ["Plant A", "We cut our emissions."]])
    with pytest.raises(InputError, match="'who', 'said'"):
        body_of(table)
    assert body_of(table, text_column="said") == ["We cut our emissions."]


def test_bad_input_stops_before_the_model_is_looked_at(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        predict_documents("no-such-model", [tmp_path / "gone.pdf"], tmp_path / "out")
    with pytest.raises(InputError, match="holds no files"):
        predict_documents("no-such-model", [tmp_path], tmp_path / "out")
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(InputError, match="would be lost"):
        predict_documents("no-such-model", [tmp_path], tmp_path)


def test_a_mistyped_model_is_noticed_before_any_document_is_read(inbox, tmp_path, capsys):
    with pytest.raises(InputError, match="no released model or folder 'suop'"):
        predict_documents("suop", [inbox], tmp_path / "out")
    assert "Skipped" not in capsys.readouterr().err


@pytest.fixture
def labelled(monkeypatch):
    """Record the texts that reach the model, and interrupt the first run that reaches "stop here"."""
    texts = []
    predict = Classifier.predict

    def recording(self, batch):
        if "stop here" in batch and "stop here" not in texts:
            texts.append("stop here")
            raise KeyboardInterrupt
        texts.extend(batch)
        return predict(self, batch)

    monkeypatch.setattr(Classifier, "predict", recording)
    return texts


def outputs(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def test_a_stopped_run_goes_on_and_a_new_file_is_the_only_one_labelled(
    study, tmp_path, labelled, monkeypatch
):
    monkeypatch.setattr("hub_release.predict.inputs._ROWS_PER_PART", 2)
    inbox = tmp_path / "in"
    inbox.mkdir()
    (inbox / "a.txt").write_text("a 1")
    write_rows(inbox / "b.csv", [["text"], ["b 0"], ["b 1"], ["stop here"]])
    run = partial(predict_documents, study.heads("soup"), [inbox])
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "out")
    assert outputs(tmp_path / "out") == {}
    (inbox / "c.txt").write_text("c 1")
    run(tmp_path / "out")
    assert labelled == ["a 1", "b 0", "b 1", "stop here", "stop here", "c 1"]
    run(tmp_path / "at once")
    assert outputs(tmp_path / "out") == outputs(tmp_path / "at once")

    labelled.clear()
    (inbox / "a.txt").write_text("a changed")
    (inbox / "c.txt").unlink()
    run(tmp_path / "out")
    assert labelled == ["a changed"]


def test_other_tasks_or_a_damaged_cache_label_again(study, tmp_path, labelled):
    text = tmp_path / "a.txt"
    text.write_text("a 1")
    run = partial(predict_documents, study.heads("soup"), [text], tmp_path / "out")
    run(tasks=["topic"])
    run(tasks=["nature"])
    [cached] = (tmp_path / "out/.predict-cache").iterdir()
    cached.write_bytes(b"[{")
    run(tasks=["nature"])
    assert labelled == ["a 1"] * 3


def test_the_folder_hides_no_text_and_holds_no_path(study, tmp_path):
    inbox = tmp_path / "private/client/reports"
    inbox.mkdir(parents=True)
    (inbox / "a.pdf").write_bytes(pdf_bytes([[(50, 600, 10, SENTENCE)]]))
    (inbox / "broken.pdf").write_bytes(b"%PDF-1.4")
    write_rows(inbox / "b.csv", [["text", "email"], ["Our plants 1", "jo@example.org"]])
    out = tmp_path / "out"
    out.mkdir()
    (out / ".predict.sqlite").write_text(f"{inbox} {SENTENCE}")  # as earlier releases left it
    predict_documents(study.heads("soup"), [inbox], out, ask=["Which plants?"], ask_model="none")
    files = {path.relative_to(out).as_posix(): path.read_bytes() for path in out.rglob("*") if path.is_file()}
    hidden = b"".join(content for name, content in files.items() if name.startswith("."))
    assert hidden and not re.search(rb"plants|jo@|\.pdf", hidden)
    for private in (tmp_path.name, "client", str(study.heads("soup").parent)):
        assert not [name for name, content in files.items() if private.encode() in content]


@pytest.mark.parametrize(
    ("fails_on", "error"),
    [(".predict.new/report.html", OSError(28, "full")), ("out/summary.csv", PermissionError())],
)
def test_outputs_are_replaced_together_or_not_at_all(study, tmp_path, monkeypatch, fails_on, error):
    text = tmp_path / "a.txt"
    text.write_text("a 1")
    predict_documents(study.heads("soup"), [text], tmp_path / "out", ask=["What of a?"], ask_model="none")
    before = outputs(tmp_path / "out")
    replace = Path.replace

    def failing(source, target):
        if target.as_posix().endswith(fails_on) and ".replaced" not in source.parts:
            raise error
        return replace(source, target)

    text.write_text("b 0")
    with monkeypatch.context() as patch, pytest.raises((OSError, InputError)):
        patch.setattr(Path, "replace", failing)
        predict_documents(study.heads("soup"), [text], tmp_path / "out")
    assert outputs(tmp_path / "out") == before
    predict_documents(study.heads("soup"), [text], tmp_path / "out")
    assert before.keys() - outputs(tmp_path / "out").keys() == {"answers.csv"}


def test_an_output_folder_of_format_1_is_replaced_but_a_users_own_report_is_not(study, tmp_path):
    text = tmp_path / "a.txt"
    text.write_text("a 1")
    out = tmp_path / "out"
    out.mkdir()
    shutil.copy(Path(__file__).parents[1] / "promises/stored/predict.json", out)
    for name in ("summary.csv", "report.html", "answers.csv"):
        (out / name).write_text("before")
    with pytest.raises(InputError, match=r"report\.html is not this command's"):
        predict_documents(study.heads("soup"), [text], out)
    (out / "report.html").unlink()
    predict_documents(study.heads("soup"), [text], out)
    assert (len(read_csv(out / "summary.csv")), (out / "answers.csv").read_text()) == (1, "before")
