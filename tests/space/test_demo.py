"""The demo, in a real browser and through the real `gradio_client`."""

import csv
import os
import re
import time
from pathlib import Path
from threading import Event

import pypdfium2
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from playwright.sync_api import expect

from hub_release import load_classifier, predict_documents
from hub_release.space.demo import KEPT_SECONDS, delete_old_files
from tests.corpus.samples import pdf_bytes
from tests.space.conftest import contents
from tests.space.made_up import MARKUP
from tests.space.support import control, press, saved

pytestmark = pytest.mark.long

SENTENCE = "The court heard the appeal on the first day and gave its reasons in writing on the next."
DISCLAIMER = "This report contains forward-looking statements, and actual results may differ materially."
GERMAN = "Das Gericht hat die Berufung am ersten Tag verhandelt und am nächsten schriftlich begründet."
SLOW = 120_000  # for a worker that has yet to import torch
PHONE = {"width": 375, "height": 667}


def pdf(name, pages):
    content = pdf_bytes(
        [[(50, 400 - number, 10, f"{SENTENCE[:-1]}, case {number}.")] for number in range(pages)]
    )
    return {"name": name, "mimeType": "application/pdf", "buffer": content}


def label(page, text):
    control(page, "text").fill(text)
    press(page, "Label")


def analyse(page, *files):
    control(page, "files").set_input_files(files)
    press(page, "Analyse")


def report(page):
    expect(page.locator("iframe")).to_be_visible(timeout=SLOW)
    return page.frame_locator("iframe")


def alert(page):
    return page.locator("[role=alert]:visible")


def status(page):
    return page.locator(".request > [role=status]:visible")


@pytest.fixture
def client(space, tmp_path):
    client = Client(space.address, verbose=False, download_files=tmp_path / "downloads")
    yield client
    client.close()


@pytest.fixture
def hub_answers(space, monkeypatch):
    """While it is cleared the Hub is silent, so that requests stay at work."""
    answers = Event()
    answer = space.hub.answer
    monkeypatch.setattr(space.hub, "answer", lambda *request: answers.wait() and answer(*request))
    answers.set()
    yield answers
    answers.set()


def test_the_page_and_the_client_label_every_paragraph_as_the_classifier_does(visit, space, client):
    paragraphs = [f"{MARKUP} {SENTENCE}", DISCLAIMER, GERMAN]
    text = "\n\n".join(paragraphs)
    page = visit(space.address, "view=demo")
    page.set_viewport_size(PHONE)
    expect(page.locator("#classifiers label").first).to_contain_text(re.compile(r"soup.*F1.*seconds", re.S))
    label(page, text)
    expect(page.locator("#label blockquote")).to_have_text(paragraphs, timeout=SLOW)
    expect(page.locator("#label tr")).to_have_text([re.compile("VerdictupheldToy")] * 3)
    expect(page.locator("#label tr").first).to_be_in_viewport()
    expect(alert(page).first).to_be_in_viewport()
    expect(page.locator("#label article").filter(has_text="language")).to_have_text([re.compile(GERMAN)])
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

    result = client.predict(text, api_name="/label")
    for paragraph, answers in zip(
        result["paragraphs"], load_classifier(space.head).predict(paragraphs), strict=True
    ):
        assert paragraph["answers"]["verdict"]["labels"] == answers["verdict"].labels
        assert paragraph["answers"]["verdict"]["probabilities"] == pytest.approx(
            answers["verdict"].probabilities
        )


def test_printing_gives_every_labelled_paragraph(visit, space):
    page = visit(space.address, "view=demo")
    label(page, "\n\n".join(f"{SENTENCE[:-1]}, in case {number}." for number in range(62)))
    expect(page.locator("#label article")).to_have_count(62, timeout=SLOW)
    printed = " ".join(sheet.get_textpage().get_text_bounded() for sheet in pypdfium2.PdfDocument(page.pdf()))
    assert printed.count("upheld") == 62


def test_the_page_and_the_client_get_predicts_report(visit, space, client, tmp_path):
    document = pdf("ruling.pdf", 3)
    (tmp_path / "ruling.pdf").write_bytes(document["buffer"])
    predict_documents(space.head, [tmp_path / "ruling.pdf"], tmp_path / "out", ask_model="none")
    expected = (tmp_path / "out/paragraphs.csv").read_text(encoding="utf-8-sig")

    page = visit(space.address, "view=demo")
    control(page, "files").set_input_files([pdf("wrong.pdf", 1), document])
    press(page, "Remove wrong.pdf")
    press(page, "Analyse")
    expect(report(page).locator("body")).to_contain_text("ruling.pdf")
    expect(page.locator("#report h2")).to_have_text("ruling.pdf, labelled by soup")
    assert saved(page, "paragraphs.csv", "link") == list(csv.DictReader(expected.splitlines()))
    with page.expect_popup() as opened:
        page.get_by_role("link", name="print").click()
    expect(opened.value.locator("body")).to_contain_text("ruling.pdf")

    result = client.predict(
        [handle_file(tmp_path / "ruling.pdf")], "soup", "Who heard it?", api_name="/report"
    )
    assert Path(result["files"]["paragraphs.csv"]).read_text(encoding="utf-8-sig") == expected
    assert "Who heard it?" in Path(result["files"]["answers.csv"]).read_text()


def test_a_visitor_sees_nothing_of_anothers_documents(visit, space, client):
    owner = visit(space.address, "view=demo")
    analyse(owner, pdf("layoffs.pdf", 1))
    report(owner)
    other = visit(space.address, owner.url.partition("#")[2])
    assert "layoffs" not in other.content() and "layoffs" not in str(client.config)
    assert other.request.get(f"{space.address}reports/{'0' * 32}").status == 404
    with pytest.raises(AppError, match="not uploaded"):
        client.predict([{"path": str(space.files / "README.md")}], api_name="/report")


def test_bad_input_is_refused_in_plain_words(visit, space, client):
    page = visit(space.address, "view=demo")
    other = {"mimeType": "application/pdf", "buffer": b"not a PDF"}
    for files, message in [
        ([pdf("a.pdf", 31), pdf("b.pdf", 30)], "With b.pdf there are 61 pages, over .* limit of 60"),
        ([pdf(f"{number}.pdf", 1) for number in range(6)], "6 files, over the limit of 5"),
        ([pdf("a.pdf", 1), pdf("a.pdf", 2)], "Two files are called a.pdf"),
        ([other | {"name": "b.pdf"}], "^b.pdf is a broken PDF"),
        ([other | {"name": "notes.exe"}], "notes.exe is not one of the files"),
        ([other | {"name": "long.txt", "buffer": f"{SENTENCE}\n\n".encode() * 2100}], "limit of 60"),
        ([other | {"name": "scan.pdf", "buffer": pdf_bytes([[]])}], " scan.pdf has no text layer"),
    ]:
        analyse(page, *files)
        expect(alert(page).filter(has_text=re.compile(message))).to_be_in_viewport(timeout=SLOW)
    for arguments, message in [
        ([" \n"], "Paste a text"),
        (["a" * 20_001], "20,000 characters"),
        ([SENTENCE, "blogs-lrd"], "Choose one of these models: soup, acts-lrd"),
        ([SENTENCE, "acts-lrd"], "^The model could not be run[^/`]*$"),
    ]:
        with pytest.raises(AppError, match=message):
            client.predict(*arguments, api_name="/label")


def test_masks_are_filled_as_by_transformers_and_only_a_fault_of_the_text_is_explained(
    visit, space, client, tiny_model
):
    from transformers import pipeline

    repo = space.hub.add("model", "lab/statutes-gone", contents(tiny_model) | {"tokenizer.json": b"{"})
    repo.tags["v1.0"] = repo.history[-1]
    page = visit(space.address, "view=demo")
    press(page, "Fill the mask")
    sentence = "the court is [MASK]."
    expected = [guess["token_str"] for guess in pipeline("fill-mask", str(tiny_model))(sentence)]
    damaged = page.locator("#fill_mask article").first
    intact = page.locator("#fill_mask article").last
    expect(intact.locator(".bar span:first-child")).to_have_text(expected, timeout=SLOW)
    expect(damaged).to_contain_text(re.compile("^acts-lrdThe model could not be run[^/`]*$"))
    [model] = client.predict(sentence, "soup", "soup", api_name="/fill_mask")["models"]
    assert [word for word, _ in model["words"]] == expected

    control(page, "sentence").fill("no mask")
    press(page, "Fill the mask")
    expect(page.locator("#fill_mask-progress [role=alert]")).to_contain_text("[MASK]")
    control(page, "sentence").fill(f"{'1,' * 490}[MASK]")
    press(page, "Fill the mask")
    expect(intact).to_contain_text("Shorten", timeout=SLOW)


# This comes last, since each cancelled request costs a worker that has imported torch.
def test_cancelling_frees_a_worker_for_the_next_in_line(visit, space, client, hub_answers):
    def waiting_visitor():
        page = visit(space.address, "view=demo")
        page.get_by_role("radio", name="acts-lrd").check()
        label(page, SENTENCE)
        return page

    hub_answers.clear()
    first = waiting_visitor()
    expect(status(first)).to_contain_text("Loading", timeout=SLOW)
    job = client.submit(SENTENCE, "acts-lrd", api_name="/label")
    while not (job.done() or job.status().progress_data):
        time.sleep(0.1)
    third = waiting_visitor()
    expect(status(third)).to_contain_text("number 1 in the queue")
    fourth = waiting_visitor()
    expect(status(fourth)).to_contain_text("number 2 in the queue")

    press(first, "Cancel")
    expect(alert(first)).to_have_text("Cancelled.")
    expect(status(third)).to_contain_text("Loading", timeout=SLOW)
    expect(status(fourth)).to_contain_text("number 1 in the queue")
    job.cancel()
    expect(status(fourth)).to_contain_text("Loading", timeout=SLOW)
    expect(status(third)).to_contain_text("Loading")


def test_only_files_that_have_had_their_time_are_deleted(tmp_path):
    for name, age in (("old", KEPT_SECONDS + 60), ("new", KEPT_SECONDS - 60)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "minutes.txt").write_text(SENTENCE)
        os.utime(tmp_path / name, (time.time() - age,) * 2)
    delete_old_files(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["new"]
