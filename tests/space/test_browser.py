"""The Space's files as they are published, in Chromium. The leaderboard is tested in both kinds."""

import re
import sys
import time
import urllib.request
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from hub_release import compare_models, load_results
from hub_release.artifacts.results import result_path
from hub_release.space.page import static_page
from hub_release.space.snapshot import Snapshot
from tests.analysis.made_up import result, scoring, store
from tests.space.conftest import DATASET, serving
from tests.space.made_up import LONG, SUBMITTED, scored_study
from tests.space.support import control, press, saved

BY_VERDICT = ["soup", "acts-lrd", SUBMITTED, f"{LONG} (self-reported)", "tfidf", "base", "blogs-lrd"]
VIEWS = ["table", "plot", "heat", "compare", "tasks", "join"]


@pytest.fixture(params=["static", "app"])
def address(request):
    return (
        request.getfixturevalue("static_space")
        if request.param == "static"
        else request.getfixturevalue("space").address
    )


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    path = tmp_path_factory.mktemp("paper") / "index.html"
    path.write_text(static_page(Snapshot.of_release()), encoding="utf-8")
    return path.as_uri()


def names(page):
    return page.locator(".scores .name")


def test_a_row_leads_to_its_model(visit, address):
    page = visit(address, "sort=verdict")
    hub = "https://huggingface.co/lab/statutes-soup"
    expect(page.locator(".scores tbody tr").first.get_by_role("link", name="Hub")).to_have_attribute(
        "href", hub
    )
    first = saved(page, "Export CSV")[0]
    assert (first["repo_id"], first["url"], first["parameters"]) == ("lab/statutes-soup", hub, "100000000")
    names(page).first.click()
    for words in ("plain mean", "100M parameters", "apache-2.0", "acts-lrd, blogs-lrd", "95% interval"):
        expect(page.get_by_role("dialog")).to_contain_text(words)
    press(page, "Copy snippet")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert '("lab/statutes-soup", revision="v1.0")' in page.evaluate("navigator.clipboard.readText()")


def test_the_export_is_what_is_on_screen(visit, address):
    page = visit(address)
    press(page, "verdict", "link")
    expect(names(page)).to_have_text(BY_VERDICT)
    expect(control(page, "sort")).to_have_value("verdict")
    for search, expected in [
        (" LRD", [("acts-lrd", "76.289"), ("tfidf", "20.0"), ("blogs-lrd", "")]),
        ("bold", [(f"'{SUBMITTED}", "50.0"), ("tfidf", "20.0")]),
    ]:
        control(page, "q").fill(search)
        expect(names(page)).to_have_text([name.removeprefix("'") for name, _ in expected])
        assert [(row["model"], row["verdict"]) for row in saved(page, "Export CSV")] == expected
    control(page, "corpus").select_option("acts")
    expect(page.get_by_role("status")).to_contain_text("No model passes")
    press(page, "Clear the filters", "link")
    control(page, "kind").select_option("lrd")
    control(page, "corpus").select_option("acts")
    expect(names(page)).to_have_text(["acts-lrd", "tfidf"])


def test_a_long_table_grows_to_its_last_row_even_after_a_filter(visit, tmp_path):
    runs = [scoring(result(f"m{number}", "verdict", protocol="probe"), number) for number in range(10, 90)]
    page = tmp_path / "index.html"
    page.write_text(static_page(Snapshot.of_folder(store(tmp_path, runs))), encoding="utf-8")
    page = visit(page.as_uri())
    control(page, "q").fill("m1")
    control(page, "q").fill("m")
    expected = [run.model for run in reversed(runs)]
    assert [row["model"] for row in saved(page, "Export CSV")] == expected
    expect(names(page)).to_have_text(expected)


def test_the_controls_follow_the_address_through_back_and_a_reload(visit, address):
    page = visit(address, "sort=court")
    control(page, "board").select_option("paper")
    expect(names(page)).to_have_text(["base"])
    page.reload()
    expect(control(page, "board")).to_have_value("paper")
    page.go_back()
    expect(control(page, "board")).to_have_value("probe")
    expect(names(page)).to_have_count(len(BY_VERDICT))
    expect(control(page, "sort")).to_have_value("court")
    page.go_forward()
    page.goto("about:blank")
    page.go_back()
    expect(control(page, "board")).to_have_value("paper")
    expect(names(page)).to_have_text(["base"])


def test_compare_is_the_commands_even_if_a_third_model_has_more_tasks(visit, address, tmp_path):
    run = scored_study(tmp_path).root
    pair = f"{LONG} (self-reported)", SUBMITTED
    page = visit(address, urlencode({"view": "compare", "a": pair[0], "b": pair[1]}))
    expected = compare_models(*pair, load_results(run))
    expect(page.locator("#comparison tr", has_text="average")).to_contain_text(
        f"{abs(expected.average.delta):.1f}"
    )
    expect(page.locator("#comparison")).to_contain_text("This average is the pair's")


def test_shading_and_compare_agree(visit, address):
    page = visit(address, "sort=court")
    rows = page.locator(".scores tbody tr:has(td.ranked small)")
    best, *others = [row.locator(".name").inner_text() for row in rows.all()]
    shaded = [row.locator("td.ranked.ties").count() == 1 for row in rows.all()[1:]]
    assert set(shaded) == {True, False}
    press(page, "Compare", "link")
    control(page, "a").select_option(best)
    for other, ties in zip(others, shaded, strict=True):
        control(page, "b").select_option(other)
        verdict = page.locator("#comparison tbody tr", has_text="court").locator("td").last
        expect(verdict).to_have_text("–" if ties else re.compile("better|worse"))


@pytest.mark.parametrize("width", [390, 1280])
def test_names_and_the_ranked_column_are_on_screen(visit, static_space, paper, width):
    fits = "parts => parts.length && parts.every(part => part.getBoundingClientRect().right <= innerWidth)"
    for page in (visit(static_space, "sort=court", width), visit(paper, "sort=wximpact", width)):
        assert page.locator(".name, .ranked").evaluate_all(fits)
        assert page.locator(".scroll").evaluate("box => box.scrollWidth <= box.clientWidth")
        for view in VIEWS:
            page.locator(f"nav [data-view={view}]").click()
            assert page.evaluate("document.documentElement.scrollWidth") <= width, view


def test_three_clicks_give_the_best_released_model_and_a_row_says_if_there_is_none(visit, paper):
    page = visit(paper)
    press(page, "sentiment", "link")
    expect(page.locator(".scores tbody th").first).to_contain_text(re.compile("ta-0.5-cx †.*never released"))
    page.locator("#best").click()
    press(page, "Copy snippet")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert "CMB-ClimateModernBERT/Merge_Soup_CX" in page.evaluate("navigator.clipboard.readText()")
    press(page, "Close")
    expect(page.get_by_text("† has cautions")).to_be_visible()
    first = saved(page, "Export CSV")[0]
    assert (first["availability"], first["url"]) == ("never released", "") and "not released" in first[
        "cautions"
    ]


def test_terms_and_tasks_are_explained(visit, paper):
    page = visit(paper, "view=tasks")
    assert {"cx", "lrd", "ta", "ties", "dare", "soup"} <= set(page.locator("dt").all_inner_texts())
    for task, words in [
        ("tcfd", "disclosure areas"),
        ("wfb", "aspects of nature"),
    ]:
        card = page.locator(f"article:has(code:text-is('{task}'))")
        expect(card).to_contain_text(words)
        assert {"Labels", "Source", "Licence"} <= set(card.locator("dt").all_inner_texts())


def test_the_plot_the_heat_map_and_joining(visit, address):
    page = visit(address, "view=plot&sort=verdict&x=cost")
    soup, base = (
        page.locator(f"svg a[aria-label^={name}] circle").bounding_box() for name in ("soup", "base")
    )
    assert soup["x"] > base["x"] and soup["y"] < base["y"]
    expect(page.locator("svg")).to_contain_text("tfidf 20.0")
    press(page, "Heat map", "link")
    expect(page.locator("tr", has_text="acts-lrd").locator("td.ranked")).to_have_text("+66.8")
    press(page, "Add your model", "link")
    expect(page.locator("pre").last).to_have_text(f"hub-release submit runs/mine --to {DATASET}")
    expect(page.get_by_label("Limits")).to_have_text("Made-up scores <i>only</i>.")
    assert "climate" not in page.content().lower()


def test_the_keyboard_alone_sorts_and_opens_a_model(visit, static_space):
    page = visit(static_space)

    def choose(text):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == text:
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reaches {text}")

    choose("verdict")
    expect(page.locator(":focus")).to_have_text("verdict")
    choose("acts-lrd")
    expect(page.get_by_role("dialog")).to_contain_text("lab/statutes-gone")
    page.keyboard.press("Escape")
    expect(page).not_to_have_url(re.compile("model="))
    expect(page.locator(":focus")).to_have_text("acts-lrd")


def test_a_space_shows_what_was_merged_after_its_release(visit, space):
    files = {}
    for name, rows in (("new by ann", "v1"), ("forged by bob", "v2")):
        run = scoring(result(name, "verdict", protocol="probe", data=rows, self_reported=True), 60)
        run = run.model_copy(update={"data": result(name, "verdict").data})
        path = result_path(space.run / "results", f"submitted/{name}", "verdict", run.fingerprint, 1)
        files[path.relative_to(space.run).as_posix()] = run.as_bytes()
    earlier = space.hub.repos["dataset", DATASET]
    space.hub.add("dataset", DATASET, files)
    try:
        with serving([sys.executable, "app.py"], space.files, space.environment) as address:
            deadline = time.monotonic() + 60
            while b"new by ann" not in urllib.request.urlopen(address).read() and time.monotonic() < deadline:
                time.sleep(0.2)
            expected = [*BY_VERDICT[:2], "new by ann (self-reported)", *BY_VERDICT[2:]]
            expect(names(visit(address, "sort=verdict"))).to_have_text(expected)
    finally:
        space.hub.repos["dataset", DATASET] = earlier
