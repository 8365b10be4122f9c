"""The demo, in a real browser."""

import csv
import re
import socket
import sys
from threading import Event

import pypdfium2
import pytest
from playwright.sync_api import expect

from hub_release import predict_documents
from hub_release.core import progress
from tests.corpus.samples import pdf_bytes
from tests.space.conftest import contents, serving
from tests.space.made_up import MARKUP
from tests.space.support import control, press, saved

SENTENCE = "The court heard the appeal on the first day and gave its reasons in writing on the next."
SLOW = 120_000  # for a worker that has yet to import torch
PHONE = {"width": 375, "height": 667}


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


def alert(page):
    return page.locator("[role=alert]:visible")


def status(page):
    return page.locator(".request > [role=status]:visible")


def ask(page, question):
    page.get_by_label("Ask these documents").fill(question)
    press(page, "Ask")


def address(page):
    return page.url.partition("#")[2]


def state(page, view):
    """That of the request in `view`, asked of the server."""
    key = re.search("report=([0-9a-f]+)", view)[1]
    return page.request.get(f"{page.url.partition('#')[0]}demo/{key}").json()["state"]


@pytest.fixture
def hub_answers(space, monkeypatch):
    """While it is cleared the Hub is silent, so that requests stay at work."""
    answers, answer = Event(), space.hub.answer
    monkeypatch.setattr(space.hub, "answer", lambda *request: answers.wait() and answer(*request))
    answers.set()
    yield answers
    answers.set()


def test_the_demo_gives_predicts_report_with_progress_that_only_rises(visit, space, tmp_path, monkeypatch):
    long, pasted = pdf("ruling.pdf", 130), f"{MARKUP} {SENTENCE}\nThe board met.\nProfits rose."
    (tmp_path / "in").mkdir()
    (tmp_path / "in/ruling.pdf").write_bytes(long["buffer"])
    (tmp_path / "in/Pasted text.txt").write_text(pasted)
    page = visit(space.address, "view=report")
    page.evaluate(
        """() => {
          const note = () => document.querySelectorAll("progress").forEach((bar) => shares.push(bar.value));
          window.shares = [];
          new MutationObserver(note).observe(document.body, { subtree: true, childList: true });
        }"""
    )
    analyse(page, long, text=pasted)
    told = []
    monkeypatch.setattr(progress, "listeners", [lambda stage, share: told.append((stage, round(share, 6)))])
    done = predict_documents(space.head, [tmp_path / "in"], tmp_path / "out", ask_model="none")
    expect(report(page).locator("header")).to_contain_text(f"{done.paragraphs} paragraphs on 130 pages")
    expect(page.locator("#report h2")).to_contain_text("Pasted text.txt, ruling.pdf")
    for name in ("findings.csv", "paragraphs.csv"):
        with (tmp_path / "out" / name).open(encoding="utf-8-sig") as file:
            assert saved(page, name, "link") == list(csv.DictReader(file))
    frame = report(page)
    frame.locator("#words").fill("profits")
    expect(frame.locator("#list article:visible")).to_have_count(1)
    assert not re.search("stored head|protocol probe", frame.locator("body").inner_text())

    for shares in (page.evaluate("shares"), [share for _, share in told]):
        assert shares == sorted(shares) and 0 < shares[-1] <= 1
    assert done.paragraphs > 250  # so that they take several batches
    assert len({stage for stage, _ in told if "ruling.pdf" in stage}) >= 3  # read, labelled and searched


@pytest.mark.parametrize("screen", [PHONE, {"width": 1280, "height": 720}], ids=["phone", "desktop"])
def test_progress_labels_and_answers_come_into_view(visit, space, hub_answers, screen):
    page = visit(space.address, "view=report")
    page.set_viewport_size(screen)
    hub_answers.clear()
    analyse(page, text=f"{SENTENCE}\n\nThe board met.")
    expect(status(page)).to_be_in_viewport(ratio=0.9)
    hub_answers.set()
    expect(report(page).locator("#list .chip").first).to_be_in_viewport(ratio=0.9)
    expect(alert(page)).to_contain_text("toy")
    expect(alert(page)).to_be_in_viewport(ratio=0.9)

    ask(page, "Who met? The board?")
    expect(page.get_by_role("link", name="answers.csv")).to_be_visible(timeout=SLOW)
    expect(report(page).locator("#answers").get_by_text("The board met.")).to_be_in_viewport(ratio=0.9)
    assert "The board met." in [row["text"] for row in saved(page, "answers.csv", "link")]
    assert page.evaluate("document.documentElement.scrollWidth") <= screen["width"]


def test_a_report_of_one_paragraph_counts_in_the_singular_and_prints_unfolded(visit, space, tmp_path):
    page = visit(space.address, "view=report")
    analyse(page, pdf("one.pdf", 1) | {"buffer": pdf_bytes([[(50, 400, 10, SENTENCE)]])})
    report(page)
    with page.expect_popup() as opened:
        page.get_by_role("link", name="print").click()
    alone = opened.value
    expect(alone.locator("header")).to_contain_text("1 paragraph on 1 page,")
    assert not re.findall(r"(?<![\d,.])1 (?:\w+s|were|are)\b", alone.locator("body").inner_text())
    folded = alone.locator("footer details li").last
    printed = " ".join(each.get_textpage().get_text_bounded() for each in pypdfium2.PdfDocument(alone.pdf()))
    assert " ".join(folded.text_content().split()[:4]) in " ".join(printed.split())
    expect(folded).to_be_hidden()


def test_a_chosen_file_can_be_removed_and_line_ends_do_not_use_up_the_limit(visit, space):
    page = visit(space.address, "view=report")
    control(page, "files").set_input_files([pdf("wrong.pdf", 1), pdf("right.pdf", 1)])
    page.get_by_role("button", name="wrong.pdf").click()
    questions = "\n".join(["Who heard the case?"] * 50)
    assert len(questions) == 999
    control(page, "questions").fill(questions)
    press(page, "Analyse")
    expect(report(page).locator("#answers h3")).to_have_count(1)
    expect(page.locator("#report h2")).to_contain_text(re.compile("^right.pdf, labelled"))


def test_a_result_is_that_of_the_last_file_and_outlasts_a_network_cut(visit, space):
    page = visit(space.address, "view=report")
    analyse(page, pdf("first.pdf", 1))
    expect(page.locator("#report h2")).to_contain_text("first.pdf")
    report(page)
    page.route(re.compile("/demo/[0-9a-f]+$"), lambda route: route.abort())
    analyse(page, pdf("second.pdf", 2))
    expect(page.locator("#report")).to_contain_text("does not answer")
    page.unroute(re.compile("/demo/[0-9a-f]+$"))
    for shown in (page, visit(space.address, address(page))):
        expect(report(shown).locator("h1")).to_contain_text("second.pdf")
        expect(shown.locator("#report h2")).to_have_text("second.pdf, labelled by soup")


def test_bad_input_is_refused_in_plain_words(visit, space):
    page = visit(space.address, "view=report&report=0123")
    expect(alert(page)).to_contain_text("gone")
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
        expect(alert(page).filter(has_text=re.compile(message))).to_be_in_viewport(timeout=SLOW)


def test_masks_are_filled_as_by_transformers_and_only_a_fault_of_the_text_is_explained(
    visit, space, tiny_model
):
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
    expect(page.locator(".notice [role=alert]")).to_contain_text("[MASK]")
    control(page, "sentence").fill(f"{'1,' * 490}[MASK]")
    press(page, "Fill the mask")
    expect(found).to_contain_text("Shorten", timeout=SLOW)


# Tests that cancel come last, since each costs a worker that has imported torch.
def test_a_report_stays_when_a_question_is_refused_unsent_or_cancelled(visit, space, hub_answers):
    page = visit(space.address, "view=report")
    analyse(page, text=SENTENCE)
    paragraphs = report(page).locator("#list")
    refusal = page.locator("#report .notice [role=alert]")
    ask(page, "why " * 300)
    expect(refusal).to_contain_text("1,000")
    expect(paragraphs).to_contain_text(SENTENCE)

    page.route("**/ask", lambda route: route.abort())
    ask(page, "Why?")
    expect(refusal).to_contain_text("connection")
    expect(paragraphs).to_contain_text(SENTENCE)
    page.unroute("**/ask")

    hub_answers.clear()
    press(page, "Ask")
    expect(status(page)).to_be_visible()
    page.reload()
    press(page, "Cancel")
    expect(page.locator("#question [role=alert]")).to_be_visible()
    expect(paragraphs).to_contain_text(SENTENCE)
    assert saved(page, "paragraphs.csv", "link")[0]["text"] == SENTENCE


def test_only_the_senders_accepted_input_ends_a_request_and_others_wait_in_line(visit, space, hub_answers):
    def started(page):
        before = page.url
        analyse(page, text=SENTENCE)
        expect(page).not_to_have_url(before)
        return address(page)

    hub_answers.clear()
    sender = visit(space.address, "view=report")
    replaced = started(sender)
    with sender.expect_response("**/cancel?*"):
        shared = started(sender)
    assert state(sender, replaced) == "cancelled"

    analyse(sender)
    expect(alert(sender)).to_be_visible()
    reader = visit(space.address, shared)
    expect(status(reader)).to_be_visible()
    expect(reader.get_by_role("button", name="Cancel")).to_be_hidden()
    for page in (reader, sender):
        with page.expect_response("**/cancel?*"):
            started(page)
    assert state(sender, shared) == "running"

    expect(status(sender)).to_contain_text(re.compile(r"\b1\b.*queue"))
    last = visit(space.address, "view=report")
    started(last)
    expect(status(last)).to_contain_text(re.compile(r"\b2\b.*queue"))
    press(sender, "Cancel")
    expect(status(last)).to_contain_text(re.compile(r"\b1\b.*queue"))
    for page in (last, reader):
        press(page, "Cancel")
        expect(alert(page)).to_be_visible()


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
            expect(status(stuck)).to_contain_text("model")
            expect(other.get_by_text("blogs-lrd", exact=True).locator("visible=true").first).to_be_visible()
            press(other, "Analyse documents", "link")
            expect(control(other, "model")).to_have_value("mine")
            analyse(other, text=SENTENCE, model="mine")
            expect(report(other).locator("#list")).to_contain_text(SENTENCE)
            press(stuck, "Cancel")
            expect(alert(stuck)).to_contain_text("Cancelled")
