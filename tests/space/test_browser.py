"""The Space's files as they are published, in Chromium."""

import csv

import pytest
from playwright.sync_api import expect

from tests.corpus.samples import pdf_bytes
from tests.space.made_up import MARKUP, SUBMITTED

BY_VERDICT = ["soup ★", "acts-lrd", SUBMITTED, "base", "blogs-lrd"]
SENTENCE = "The court heard the appeal on the first day and gave its reasons in writing on the next."


def exported(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    assert download.value.suggested_filename == "leaderboard.csv"
    rows = csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines())
    return [(row["model"], row["verdict"]) for row in rows]


def open_tabs(page, *names):
    for name in names:
        page.get_by_role("tab", name=name, exact=True).click()


def choose(page, label, option):
    page.get_by_label(label, exact=True).click()
    page.get_by_role("option", name=option, exact=True).click()


def column(page, header):
    place = page.locator(f"#table th[title='{header}']").get_attribute("data-heading")
    return page.locator(f"#table [role=gridcell][data-col='{place}']")


@pytest.fixture
def app(app_page):
    """The table, ranked by verdict and unfiltered."""
    open_tabs(app_page, "Leaderboard", "Table")
    app_page.get_by_label("Model name").fill("")
    choose(app_page, "Rank by", "verdict")
    expect(column(app_page, "model")).to_have_text(BY_VERDICT)
    return app_page


def test_the_app_sorts_numbers_as_numbers(app):
    expect(column(app, "verdict")).to_have_text(["100.0", "76.3", "50.0", "9.5", "–"])
    header = app.locator("#table th[title='verdict']")
    for action, expected in [
        ("Sort ascending", ["–", "9.5", "50.0", "76.3", "100.0"]),
        ("Clear sort", ["100.0", "76.3", "50.0", "9.5", "–"]),
    ]:
        header.hover()
        header.get_by_label("Open cell menu").click()
        app.get_by_role("menuitem", name=action).click()
        expect(column(app, "verdict")).to_have_text(expected)


def test_the_app_cuts_off_no_name(app):
    cut_off = (
        "cell => [cell, ...cell.querySelectorAll('*')].some(part => part.scrollWidth > part.clientWidth + 1)"
    )
    assert [cell.inner_text() for cell in column(app, "model").all() if cell.evaluate(cut_off)] == []


def test_the_app_filters_and_exports_what_it_shows(app):
    app.get_by_label("Model name").fill("LRD")
    expect(column(app, "model")).to_have_text(["acts-lrd", "blogs-lrd"])
    assert exported(app) == [("acts-lrd", "76.289"), ("blogs-lrd", "")]
    app.get_by_label("Model name").fill("bold")
    expect(column(app, "model")).to_have_text([SUBMITTED])
    assert exported(app) == [(f"'{SUBMITTED}", "50.0")]
    app.get_by_label("Self-reported", exact=True).uncheck()
    expect(app.locator("#table [role=gridcell]")).to_have_count(0)
    app.get_by_label("Self-reported", exact=True).check()


def test_the_app_keeps_another_protocols_scores_on_another_board(app):
    app.get_by_label("Measured with the paper protocol").check()
    expect(column(app, "model")).to_have_text(["base"])
    expect(column(app, "court")).to_have_text(["42.0 ± 1.0"])
    app.get_by_label("Measured with the probe protocol").check()
    expect(column(app, "model")).to_have_count(len(BY_VERDICT))


def test_the_app_shows_limits_a_heat_map_and_a_comparison(app):
    expect(app.get_by_label("Limits")).to_have_text("Made-up scores <i>only</i>.")
    open_tabs(app, "Heat map")
    expect(app.locator(".lb-heat tbody th")).to_have_text(BY_VERDICT)
    expect(app.locator(".lb-heat tr[data-name='acts-lrd']")).to_contain_text("+66.8")
    open_tabs(app, "Compare two")
    choose(app, "Model B", "blogs-lrd")
    expect(app.locator("#comparison")).to_contain_text("blogs-lrd is worse on court")
    assert "climate" not in app.content().lower()


def test_the_demo_fills_a_mask_as_transformers_does_and_names_a_missing_model(app_page, tiny_model):
    from transformers import pipeline

    open_tabs(app_page, "Demo", "Fill a mask")
    app_page.get_by_role("button", name="Fill the mask").click()
    expected = [
        guess["token_str"] for guess in pipeline("fill-mask", str(tiny_model))("the court is [MASK].")
    ]
    missing, found = (app_page.locator("#fillings .lb-card").nth(place) for place in (0, 1))
    expect(found.locator(".lb-bar span:first-child")).to_have_text(expected, timeout=300_000)
    expect(missing).to_contain_text("lab/statutes-gone")


def test_the_demo_labels_a_text_and_a_pdf(app_page):
    open_tabs(app_page, "Demo", "Analyse a document")
    text, output = app_page.locator("#pasted textarea"), app_page.locator("#analysis")
    text.fill(f"{MARKUP}\n\n{SENTENCE}")
    app_page.get_by_role("button", name="Analyse", exact=True).click()
    expect(output.locator("article p")).to_have_text([MARKUP, SENTENCE], timeout=300_000)
    expect(output.locator("article .lb-chip")).to_have_text(["verdict: upheld 75%"] * 2)

    text.fill("")
    pdf = {
        "name": "ruling.pdf",
        "mimeType": "application/pdf",
        "buffer": pdf_bytes([[], [(50, 400, 10, SENTENCE)]]),
    }
    app_page.locator("#pdf input[type=file]").set_input_files(pdf)
    expect(app_page.locator("#pdf .file-preview")).to_be_visible()
    app_page.get_by_role("button", name="Analyse", exact=True).click()
    expect(output.locator("article")).to_have_text([f"{SENTENCE} page 2 verdict: upheld 75%"])


def test_the_static_page_sorts_filters_exports_and_compares(static_page):
    page, names = static_page, static_page.locator(".scores tbody tr:visible th")
    page.get_by_role("button", name="verdict").click()
    expect(names).to_have_text(BY_VERDICT)
    page.get_by_role("button", name="verdict").click()
    expect(names).to_have_text(["base", SUBMITTED, "acts-lrd", "soup ★", "blogs-lrd"])

    page.get_by_label("Trained on").select_option("acts")
    expect(names).to_have_text(["acts-lrd", "soup ★"])
    expect(page.locator(".lb-heat tbody tr:visible")).to_have_count(2)
    assert exported(page) == [("acts-lrd", "76.289"), ("soup", "100.0")]

    page.get_by_label("Model A").first.select_option("base")
    page.get_by_label("Model B").first.select_option("acts-lrd")
    expect(page.locator(".compared tr", has_text="verdict").locator("td").last).to_have_text("+66.8")


def test_neither_page_is_wider_than_a_phone(app, static_page):
    for page in (app, static_page):
        page.set_viewport_size({"width": 390, "height": 800})
        page.wait_for_function("document.documentElement.scrollWidth <= 390")
        page.set_viewport_size({"width": 1280, "height": 900})
