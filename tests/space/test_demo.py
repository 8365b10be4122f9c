"""The demo, in a real browser."""

import csv
import re
import socket
import sys

from playwright.sync_api import expect

from hub_release import predict_documents
from tests.corpus.samples import pdf_bytes
from tests.space.conftest import contents, serving
from tests.space.made_up import MARKUP
from tests.space.support import control, press, saved

SENTENCE = "The court heard the appeal on the first day and gave its reasons in writing on the next."
SLOW = 300_000  # for a worker that has yet to import torch


def pdf(name, pages):
    content = pdf_bytes(
        [
            [
                (50, 400, 10, f"{SENTENCE[:-1]}, case {number}."),
                (
                    50,
                    300 - number,
                    10,
                    f"Ruling {'abcdefghij'[number % 10] * (number // 10 + 3)} stands as it was given.",
                ),
            ]
            for number in range(pages)
        ]
    )
    return {"name": name, "mimeType": "application/pdf", "buffer": content}


def analyse(page, *files, text="", model="soup"):
    control(page, "files").set_input_files(files)
    control(page, "text").fill(text)
    control(page, "model").select_option(model)
    press(page, "Analyse")


def report(page):
    expect(page.locator("iframe")).to_be_visible(timeout=SLOW)
    return page.frame_locator("iframe")


def test_the_demo_gives_predicts_report_of_whole_documents_and_of_pasted_text(visit, space, tmp_path):
    long, pasted = pdf("ruling.pdf", 120), f"{MARKUP} {SENTENCE}\nThe board met.\nProfits rose."
    (tmp_path / "in").mkdir()
    (tmp_path / "in/ruling.pdf").write_bytes(long["buffer"])
    (tmp_path / "in/Pasted text.txt").write_text(pasted)
    page = visit(space.address, "view=report")
    analyse(page, long, text=pasted)
    done = predict_documents(space.head, [tmp_path / "in"], tmp_path / "out")
    expect(report(page).locator("header")).to_contain_text(f"{done.paragraphs} paragraphs on 120 pages")
    expect(page.locator("#report h2")).to_have_text("Pasted text.txt, ruling.pdf, labelled by soup")
    for name in ("findings.csv", "paragraphs.csv"):
        with (tmp_path / "out" / name).open(encoding="utf-8-sig") as file:
            assert saved(page, name, "link") == list(csv.DictReader(file))
    assert done.paragraphs > 120
    frame = report(page)
    frame.locator("#words").fill("profits")
    expect(frame.locator("#count")).to_have_text("Showing 1 of 1.")
    assert not re.search("stored head|protocol probe", frame.locator("body").inner_text())

    page.get_by_label("Ask these documents").fill("Who met? The board?")
    press(page, "Ask")
    expect(page.get_by_role("link", name="answers.csv")).to_be_visible(timeout=SLOW)
    assert "The board met." in [row["text"] for row in saved(page, "answers.csv", "link")]


def test_a_result_is_that_of_the_last_file_and_outlasts_a_network_cut(visit, space):
    page = visit(space.address, "view=report")
    analyse(page, pdf("first.pdf", 30))
    expect(page.locator("#report h2")).to_contain_text("first.pdf")
    page.route(re.compile("/demo/[0-9a-f]+$"), lambda route: route.abort())
    analyse(page, pdf("second.pdf", 2))
    expect(page.locator("#report")).to_contain_text("does not answer")
    page.unroute(re.compile("/demo/[0-9a-f]+$"))
    for shown in (page, visit(space.address, page.url.partition("#")[2])):
        expect(report(shown).locator("h1")).to_contain_text("second.pdf")
        expect(shown.locator("#report h2")).to_have_text("second.pdf, labelled by soup")


def test_bad_input_is_refused_in_plain_words(visit, space):
    page = visit(space.address, "view=report&report=0123")
    alert = page.locator("#report [role=alert]")
    expect(alert).to_contain_text("This result is gone")
    other = {"mimeType": "application/pdf", "buffer": b"not a PDF"}
    for files, message in [
        ([], "Choose a document"),
        ([pdf("a.pdf", 101), pdf("b.pdf", 100)], "With b.pdf there are 201 pages, over the limit of 200"),
        ([pdf(f"{number}.pdf", 1) for number in range(6)], "6 files, over the limit of 5"),
        ([pdf("a.pdf", 1)] * 2, "Two files are called a.pdf"),
        ([other | {"name": "<b>.pdf"}], "^b_.pdf is a broken PDF"),
        ([other | {"name": "notes.exe"}], "notes.exe is not one of the files"),
        (
            [other | {"name": "long.txt", "buffer": f"{SENTENCE}\n\n".encode() * 7000}],
            "over the limit of 200",
        ),
        ([other | {"name": "scan.pdf", "buffer": pdf_bytes([[]])}], " scan.pdf has no text layer"),
    ]:
        analyse(page, *files)
        expect(alert).to_contain_text(re.compile(message), timeout=SLOW)


def test_masks_are_filled_as_by_transformers_and_a_damaged_model_shows_no_path(visit, space, tiny_model):
    from transformers import pipeline

    repo = space.hub.add("model", "lab/statutes-gone", contents(tiny_model) | {"tokenizer.json": b"{"})
    repo.tags["v1.0"] = repo.history[-1]
    page = visit(space.address, "view=mask")
    press(page, "Fill the mask")
    expected = [
        guess["token_str"] for guess in pipeline("fill-mask", str(tiny_model))("the court is [MASK].")
    ]
    damaged, found = (page.locator("#mask article").nth(place) for place in (0, 1))
    expect(found.locator(".bar span:first-child")).to_have_text(expected, timeout=SLOW)
    expect(damaged).to_contain_text(re.compile("^acts-lrdThe model acts-lrd could not be run[^/`]*$"))
    control(page, "sentence").fill("no mask")
    press(page, "Fill the mask")
    expect(page.locator("#mask")).to_have_text("Write [MASK] once, where the missing word is.")


def test_a_silent_hub_blocks_nobody(visit, space, tmp_path):
    """Its Space starts from the snapshot, and also offers a classifier of its own."""
    start = (
        "import sys; from pathlib import Path; from hub_release.space import app;"
        "app.launch(app.Snapshot.read(Path('snapshot.json')), own={'mine': sys.argv[1]})"
    )
    with socket.create_server(("127.0.0.1", 0)) as silent:
        environment = {
            "HF_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "HF_HOME": str(tmp_path),
            "HF_HUB_CACHE": str(tmp_path),
        }
        with serving(
            [sys.executable, "-c", start, space.head], space.files, space.environment | environment
        ) as address:
            stuck, other = visit(address, "view=report"), visit(address, "sort=verdict")
            analyse(stuck, text=SENTENCE)
            expect(stuck.locator("#report")).to_contain_text("Loading the model")
            expect(other.get_by_role("link", name="blogs-lrd", exact=True).first).to_be_visible()
            press(other, "Analyse documents", "link")
            expect(control(other, "model")).to_have_value("mine")
            analyse(other, text=SENTENCE, model="mine")
            expect(report(other).locator("#list")).to_contain_text(SENTENCE)
            press(stuck, "Cancel")
            expect(stuck.locator("#report [role=alert]")).to_have_text("Cancelled.")
