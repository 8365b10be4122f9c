"""The page in Chromium: the Space's files as they are published, and what `serve` shows."""

import json
import os
import re
import subprocess
import sys
import time
import urllib.request
from pathlib import Path
from urllib.parse import urlencode

import pytest
from huggingface_hub import HfApi
from playwright.sync_api import expect

from hub_release.artifacts.registry import load_reported
from hub_release.artifacts.results import load_results, result_path
from hub_release.hub.publish import publish_study
from hub_release.space.bundle import write_space
from hub_release.space.page import static_page
from hub_release.space.snapshot import Snapshot
from hub_release.space.submissions import newest_commit, with_submissions
from hub_release.space.zero_shot import load_zero_shot
from tests.analysis.made_up import finished_run, result, scoring, store
from tests.hub.conftest import hub as hub
from tests.hub.conftest import small_run as small_run
from tests.space.conftest import DATASET, contents, serving
from tests.space.made_up import DISCLOSURE, ENCODERS, LONG, QUESTIONS, REPOS, SUBMITTED, tuned_study
from tests.space.support import control, press, run_cli, run_line, saved

PHONE = 375
BY_VERDICT = ["soup", "acts-lrd", SUBMITTED, f"{LONG} (self-reported)", "TF-IDF", "base", "blogs-lrd"]
at_both_widths = pytest.mark.parametrize("width", [PHONE, 1280])
# Each row's name, rank, interval in the ranked column, and scores by column.
READ_ROWS = """rows => rows.map(row => ({
    name: row.dataset.name,
    rank: row.querySelector(".rank").textContent,
    interval: row.querySelector("td.sorted small")?.textContent,
    scores: Object.fromEntries([...row.querySelectorAll("[data-column]")]
        .map(cell => [cell.dataset.column, cell.firstChild.textContent])),
}))"""
READ_CELLS = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"


@pytest.fixture(params=["static_space", "space"])
def either_space(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def release(made_up_package, tmp_path_factory):
    """The page of a plain `serve`, with made-up results in the place of the shipped ones."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hub_release.space.snapshot.bundled", made_up_package.joinpath)
        path = tmp_path_factory.mktemp("release") / "index.html"
        path.write_text(static_page(Snapshot.of_release()), encoding="utf-8")
    return path.as_uri()


@pytest.fixture(scope="module")
def real_release(tmp_path_factory):
    """A fresh `serve`, with the results that really ship."""
    command = [sys.executable, "-m", "hub_release", "serve"]
    with serving(command, tmp_path_factory.mktemp("release"), {"HF_HUB_OFFLINE": "1"}) as address:
        yield address


def served(snapshot, folder):
    """The page that `serve` would show, as a file."""
    path = folder / "served.html"
    path.write_text(static_page(snapshot), encoding="utf-8")
    return path.as_uri()


def published(layout):
    write_space(layout, layout.root / "space", static=True, repos=REPOS, revision="v1.0")
    return (layout.root / "space/index.html").as_uri()


def on_screen(page, selector):
    return page.locator(f"section:visible {selector}")


def names(page):
    return on_screen(page, ".name")


def table_rows(page):
    return on_screen(page, ".scores tbody tr").evaluate_all(READ_ROWS)


def copied(scope, button):
    scope.get_by_role("button", name=button).click()
    expect(scope.get_by_role("button", name=button)).to_have_text("Copied")
    return scope.evaluate("() => navigator.clipboard.readText()")


def printed_rows(printed):
    """The rows of the table that `compare` prints, by their first cell."""
    rows = [re.split(r"\s{2,}", line.strip()) for line in printed.splitlines()]
    return {row[0]: row for row in rows[2:] if len(row) >= 5}


@at_both_widths
def test_each_question_is_answered_on_the_first_screen_of_its_view(visit, real_release, width):
    page = visit(real_release, width=width)
    expect(page.locator("h1")).to_contain_text("Climate-ModernBERT")
    expect(on_screen(page, ".figures")).to_have_text("76.3 soup 73.5 base 72.1 ClimateBERT")
    for part in (".figures", ".warning", "pre"):
        expect(on_screen(page, part).first).to_be_in_viewport(ratio=1)
    assert copied(page, "Copy the download command") == "hub-release download soup"
    assert 'model="CMB-ClimateModernBERT/Merge_Soup_LRD"' in copied(page, "Copy the snippet that loads it")

    page.evaluate("scrollTo(0, 0)")
    press(page, "Best encoder", "link")
    expect(on_screen(page, "[aria-label=Best] a")).to_have_text(names(page).first.inner_text())
    expect(on_screen(page, "[aria-label='For a laptop']")).to_be_in_viewport(ratio=1)
    rows = saved(page, "Export CSV")
    assert all(row["availability"] == "released" for row in rows if row["kind"] != "baseline")

    page.evaluate("scrollTo(0, 0)")
    press(page, "Adaptation and merging", "link")
    expect(on_screen(page, "p").first).to_contain_text(re.compile("million parameters.*none is a checkpoint"))
    about_merging = on_screen(page, ".questions li").filter(has_text="soup").first
    expect(about_merging.locator(".verdict")).to_be_in_viewport(ratio=1)
    assert "`" not in page.locator("main").text_content()


def check_board_against_compare(page, results):
    """Every score, rank, gap, interval and verdict of the board on screen is what `compare` prints."""
    rows = [row for row in table_rows(page) if "average" in row["scores"]]
    leader, *others = rows
    for position, row in enumerate(others, 2):
        printed = run_cli("compare", leader["name"], row["name"], "--results", results)
        expected = printed_rows(printed)
        assert leader["scores"] == {column: cells[1] for column, cells in expected.items()}
        assert row["scores"] == {column: cells[2] for column, cells in expected.items()}

        page.evaluate("changeAddress", {"model": row["name"], "against": leader["name"]})
        assert page.locator(".conclusion").inner_text() in printed
        shown = page.locator("#comparison tbody tr").evaluate_all(READ_CELLS)
        assert [[cell for cell in cells if cell] for cells in shown] == list(expected.values())
        in_dialog = page.locator("#model-scores tbody tr").evaluate_all(READ_CELLS)
        assert {cells[0]: cells[1] for cells in in_dialog} == row["scores"]

        looks_equal = row["scores"]["average"] == leader["scores"]["average"]
        if looks_equal or expected["average"][-1] in ("unclear", "equivalent"):
            assert row["rank"] == leader["rank"]
        else:
            assert row["rank"] == str(position)
            leader = row
    return rows


def check_study_against_compare(page, results, questions):
    """Each answer, and each gap of the figure, is what `compare` prints."""
    for question, answer in zip(questions, on_screen(page, ".questions li").all(), strict=True):
        printed = run_cli("compare", question.get("against", "base"), question["model"], "--results", results)
        expected = printed_rows(printed)
        *_, gap, interval, verdict = expected[question.get("tasks", "average")]
        expect(answer.locator(".verdict")).to_have_text(f"{gap} {verdict}")
        expect(answer.locator(".sentence")).to_contain_text(f"95% interval {interval}")
        for kind, gap in re.findall(r"(company|policy|debate) ([+-]\d+\.\d)", answer.text_content()):
            assert gap == expected[kind][3]
    gaps = on_screen(page, ".gap").all()
    assert gaps
    for line in gaps:
        model, gap, *verdict = line.inner_text().split()
        expected = printed_rows(run_cli("compare", "base", model, "--results", results))["average"]
        assert [gap, line.get_attribute("title"), *verdict] == expected[3 : 5 + len(verdict)]
        expect(on_screen(page, ".comparisons")).to_contain_text(f"{model}baseaverage{gap}{expected[4]}")


def test_every_figure_of_every_view_is_the_command_lines(visit, release, shipped, monkeypatch):
    page = visit(release, "tasks=1")
    released = json.loads(run_cli("list", "--json"))["models"]
    listed = {model["name"]: model["reported_average"] for model in released}
    for row in table_rows(page):
        printed = load_reported().models[row["name"]]
        expected = {"average": listed.get(row["name"], printed.average.mean)}
        expected |= {task: score.mean for task, score in printed.scores.items()}
        assert row["scores"] == {column: f"{score:.1f}" for column, score in expected.items()}
    expect(on_screen(page, "[data-name=soup]")).to_contain_text("+2.8+4.2")

    page = visit(release, "view=board&tasks=1")
    rows = check_board_against_compare(page, shipped)
    assert 1 < len({row["rank"] for row in rows}) < len(rows) == len(ENCODERS) + 1
    monkeypatch.setattr(
        "hub_release.evaluation.evaluation.evaluate_models", lambda *_, **__: load_results(shipped)
    )
    ranking = run_cli("evaluate", "tfidf")
    averages = {row["name"]: row["scores"]["average"] for row in rows}
    for row in rows:
        assert re.search(rf"\. {row['name']} +{averages[row['name']]} +{row['interval']}", ranking)
    for link in on_screen(page, ".pick a").all():
        expect(link.locator("+ b")).to_have_text(averages[link.get_attribute("data-model")])
    for title in on_screen(page, "svg title").all_text_contents():
        name, score, _ = re.split(": |, ", title)
        assert score == averages[name]

    page = visit(release, "view=study&tasks=1")
    check_study_against_compare(page, shipped, QUESTIONS)
    check_board_against_compare(page, shipped)


def test_every_figure_of_a_published_space_is_the_command_lines(visit, either_space):
    page = visit(either_space.address, "view=study", PHONE)
    check_study_against_compare(page, either_space.run, [{"model": "soup"}])
    press(page, "Best encoder", "link")
    expect(names(page).first).to_be_visible()
    check_board_against_compare(page, either_space.run)


@at_both_widths
def test_the_papers_own_space_opens_on_the_released_checkpoints(visit, tmp_path, width):
    paper = load_reported().study
    variants = {name: paper.variants[name] for name in ("base", "a-lrd", "s-lrd", "f-lrd", "soup")}
    page = visit(
        published(finished_run(tmp_path, paper.model_copy(update={"variants": variants}))), width=width
    )
    expect(on_screen(page, "pre").first).to_have_text("hub-release download soup")
    expect(on_screen(page, "[data-name=s-f-cx]")).to_contain_text("never released")
    control(page, "q").fill("Climate-ModernBERT")
    names(page).filter(has_text=re.compile("^norm-cx$")).click()
    assert copied(page.get_by_role("dialog"), "Copy the download command") == "hub-release download norm-cx"
    expect(page.get_by_role("dialog")).to_contain_text("The printed average")


@at_both_widths
def test_a_search_finds_a_name_however_it_is_spelt_and_in_any_view(visit, release, width):
    page = visit(release, "view=board&q=TF-IDF", width)
    expect(names(page)).to_have_text(["TF-IDF"])
    expect(page.get_by_role("status")).to_have_count(0)
    control(page, "q").fill("soup")
    expect(page.get_by_role("status").get_by_role("link")).to_have_text(["Reported by the paper", "small"])
    press(page, "Reported by the paper", "link")
    expect(names(page).first).to_have_text("soup")


@at_both_widths
def test_the_plot_names_every_point_and_no_name_covers_anything(visit, release, real_release, width):
    find_faults = """labels => labels.filter(label => {
        const chart = label.closest("svg");
        const a = label.getBoundingClientRect();
        const covers = b => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
        const others = [...chart.querySelectorAll("text, circle")].filter(other => other !== label);
        const { left, right } = chart.getBoundingClientRect();
        return a.left < left || a.right > right || others.some(part => covers(part.getBoundingClientRect()));
    }).map(label => label.textContent)"""
    for address in (real_release, release):
        page = visit(address, "view=board", width)
        encoder_count = on_screen(page, ".scores tr.other").count()
        expect(on_screen(page, "svg a:has(circle) text")).to_have_count(encoder_count)
        assert on_screen(page, "svg .label").evaluate_all(find_faults) == []
    assert encoder_count == len(ENCODERS)
    tiny, roberta = (
        on_screen(page, f"svg a[data-model*='{name}'] circle").bounding_box() for name in ("L-2", "/roberta")
    )
    assert roberta["x"] > tiny["x"] and roberta["y"] < tiny["y"]


def test_zero_shot_scores_stand_apart_and_are_marked_as_reported(visit, release):
    page = visit(release, "view=board")
    expect(on_screen(page, ".zero-shot")).to_contain_text(re.compile("Calamai.*reported.*own rows", re.S))
    scores = load_zero_shot().scores["gpt-4o-mini"].values()
    row = on_screen(page, ".zero-shot tr").filter(has_text="gpt-4o-mini")
    expect(row.locator("td").first).to_have_text(f"{sum(scores) / len(scores):.1f}")
    expect(on_screen(page, ".scores")).not_to_contain_text("gpt")


@at_both_widths
def test_a_study_shows_its_answers_in_the_open_and_a_figure_with_an_axis(visit, release, width):
    page = visit(release, "view=study", width)
    expect(on_screen(page, ".questions h4")).to_have_text([question["ask"] for question in QUESTIONS])
    expect(on_screen(page, ".questions li").last).to_contain_text(f"reported {QUESTIONS[-1]['reported']}")
    for verdict in on_screen(page, ".verdict").all():
        expect(verdict).to_be_in_viewport(ratio=1)
    if width == PHONE:
        control(page, "full-answers").check()
    expect(on_screen(page, ".questions .badge")).to_be_visible()
    expect(on_screen(page, ".axis")).to_contain_text(re.compile(r"base\+\d"))
    expect(names(page).first).to_contain_text("(small)")
    on_screen(page, "summary").first.click()
    page.set_viewport_size({"width": width, "height": 700})  # as a phone's address bar does
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    expect(on_screen(page, "details[open]")).to_have_count(1)


@at_both_widths
def test_nothing_runs_off_the_screen_and_headers_stay_in_view(visit, static_space, release, width):
    fits = "parts => parts.length && parts.every(part => part.getBoundingClientRect().right <= innerWidth)"
    for address in (static_space.address, release):
        page = visit(address, width=width)
        for tab in page.locator("nav a").all():
            tab.click()
            expect(tab).to_have_attribute("aria-current", "page")
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert on_screen(page, ".score-table .scrolls").count() == 0
    for view in ("", "sort=wximpact"):
        page = visit(release, view, width)
        names(page).last.evaluate("name => name.scrollIntoView({block: 'end'})")
        expect(on_screen(page, "th.sorted")).to_be_in_viewport(ratio=0.9)
        assert on_screen(page, ":is(.name, .sorted)").evaluate_all(fits)
    page = visit(release, "view=board&model=tfidf", width)
    page.get_by_text("The gap on each task").click()
    assert page.locator("#comparison td").evaluate_all(fits)


def test_tasks_are_a_click_away_and_explained(visit, release):
    page = visit(release, "view=board")
    expect(on_screen(page, ".scores thead button")).to_have_text(["average", "company", "policy", "debate"])
    control(page, "tasks").check()
    press(page, "tcfd")
    scores = [float(row["scores"]["tcfd"]) for row in table_rows(page)]
    assert scores == sorted(scores, reverse=True)
    control(page, "tasks").uncheck()
    expect(on_screen(page, "th.sorted")).to_have_text("average")

    press(page, "Released checkpoints", "link")
    card = on_screen(page, "article:has(code:text-is('tcfd'))")
    expect(card).to_contain_text(re.compile("disclosure areas.*Labels.*Source.*Licence", re.S))
    assert {"cx", "lrd", "ta", "ties", "dare", "soup"} <= set(on_screen(page, "dt").all_text_contents())


def test_the_best_is_not_said_to_beat_a_model_that_it_ties_with(visit, tmp_path):
    models = {"soup": (0.89, 1), "acts-lrd": (0.9, 1), "base": (0.5, 1)}
    page = visit(published(tuned_study(tmp_path, models, DISCLOSURE)))
    expect(on_screen(page, ".pick")).to_have_text([re.compile("soup.*not shown to beat acts-lrd", re.S)])
    assert [row["rank"] for row in table_rows(page)] == ["1", "1", "3"]


def test_a_row_leads_to_its_model(visit, either_space):
    page = visit(either_space.address, "sort=verdict")
    url = "https://huggingface.co/lab/statutes-soup"
    first = saved(page, "Export CSV")[0]
    assert (first["repo_id"], first["url"], first["parameters"]) == ("lab/statutes-soup", url, "100000000")
    expect(page.get_by_label("Limits")).to_have_text("Made-up scores <i>only</i>.")
    expect(on_screen(page, "[data-name=blogs-lrd] td")).to_have_text(
        ["not run", "not run", re.compile(r"\d")]
    )
    names(page).first.click()
    expect(page.get_by_role("link", name="lab/statutes-soup", exact=True)).to_have_attribute("href", url)
    for words in ("plain mean", "100M parameters", "apache-2.0", "acts-lrd, blogs-lrd", "95% interval"):
        expect(page.get_by_role("dialog")).to_contain_text(words)
    assert "climate" not in page.content().lower()


def test_a_row_leads_to_its_published_classifier_and_a_label(visit, space):
    dialog = visit(space.address, "model=soup").get_by_role("dialog")
    expect(dialog.get_by_role("link", name="lab/statutes-soup-verdict@v1.0")).to_have_attribute(
        "href", "https://huggingface.co/lab/statutes-soup-verdict"
    )
    command = [sys.executable, "-c", copied(dialog, "Copy the snippet that labels a text")]
    assert "upheld" in subprocess.check_output(command, env=os.environ | space.environment, text=True)


def test_a_published_row_has_a_train_line_or_names_a_model_that_has_one(visit, tmp_path):
    layout = tuned_study(tmp_path, {"base": (0.5, 1, "xy"), "soup": (0.8, 1, "xy")}, ["x", "y"])
    layout.checkpoint("base").mkdir(parents=True)
    page = visit(published(layout), "model=base")
    dialog = page.get_by_role("dialog")
    expect(dialog.locator("pre")).to_have_count(0)
    dialog.get_by_role("link", name="soup", exact=True).last.click()
    assert copied(dialog, "Copy the command").startswith(
        "hub-release train lab/statutes-soup@v1.0 --task x.yaml"
    )
    assert str(tmp_path) not in page.content()


def test_the_commands_for_a_users_table_work_as_printed(visit, tiny_model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = [
        f"{word} {number},a remark on row {number},{word}"
        for word in ("water", "coal")
        for number in range(30)
    ]
    Path("tables").mkdir()
    Path("tables/my rows.csv").write_text("\n".join(["claim,text,topic", *rows]))
    table_options = ["--text-column", "claim", "--label-column", "topic", "--folds", "2"]
    run_cli(
        "evaluate",
        "tfidf",
        "--task",
        "tables/my rows.csv",
        *table_options,
        "--protocol",
        "probe",
        "--out",
        "out",
    )

    page = visit(served(Snapshot.of_folder(Path("out")), tmp_path))
    evaluate, serve = on_screen(page, ".add-model pre").all_inner_texts()
    run_line(evaluate.replace("OWNER/MODEL", str(tiny_model)))
    assert serve == "hub-release serve out"
    page = visit(served(Snapshot.of_folder(Path("out")), tmp_path), "model=tiny")
    assert {"tiny", "tfidf"} <= {row["name"] for row in table_rows(page)} and not control(
        page, "board"
    ).count()

    train, snippet = page.locator("dialog pre").all_inner_texts()
    run_line(train)
    capsys.readouterr()
    exec(snippet.replace("Your paragraph goes here.", "water 99"))
    assert re.fullmatch(r"my.rows \['(water|coal)'\]\n", capsys.readouterr().out)

    classifier = tmp_path / re.search(r"--out (\S+)", train)[1]
    page = visit(served(Snapshot.of_folder(classifier), tmp_path), "model=tiny")
    expect(page.locator("dialog pre")).to_contain_text(f'load_classifier("{classifier}")')


def test_a_spaces_commands_add_a_model_from_start_to_end(
    visit, hub, small_run, tiny_model, tmp_path, monkeypatch
):
    publish_study(small_run, "lab", space="gradio", public=True)
    (tmp_path / "snapshot.json").write_bytes(
        hub.repos["space", "lab/demo-leaderboard"].files()["snapshot.json"]
    )
    snapshot = Snapshot.read(tmp_path / "snapshot.json")
    hub.add("model", "visitor/encoder", contents(tiny_model))
    monkeypatch.setenv("HF_TOKEN", "hf_visitor")
    monkeypatch.chdir(tmp_path)
    for line in on_screen(visit(served(snapshot, tmp_path)), ".add-model pre").all_inner_texts():
        run_line(line.replace("OWNER/MODEL", "visitor/encoder"))

    HfApi().merge_pull_request(snapshot.dataset, 1, repo_type="dataset")
    results = with_submissions(snapshot.results, snapshot.dataset, newest_commit(snapshot.dataset))
    page = visit(served(snapshot.model_copy(update={"results": results}), tmp_path))
    [row] = [row for row in table_rows(page) if row["name"].endswith("(self-reported)")]
    assert row["name"].startswith("visitor/encoder") and "average" in row["scores"]


def test_the_export_is_what_is_on_screen(visit, static_space):
    page = visit(static_space.address)
    press(page, "verdict")
    expect(names(page)).to_have_text(BY_VERDICT)
    for search, expected in [
        (" LRD", [("acts-lrd", "76.289"), ("tfidf", "20.0"), ("blogs-lrd", "")]),
        ("bold", [(f"'{SUBMITTED}", "50.0"), ("tfidf", "20.0")]),
    ]:
        control(page, "q").fill(search)
        assert [row["name"] for row in table_rows(page)] == [name.removeprefix("'") for name, _ in expected]
        assert [(row["model"], row["verdict"]) for row in saved(page, "Export CSV")] == expected


def test_a_large_static_board_compares_any_model_with_the_best(visit, tmp_path):
    runs = [scoring(result(f"m{number}", "verdict", protocol="probe"), number) for number in range(10, 42)]
    path = tmp_path / "index.html"
    path.write_text(static_page(Snapshot.of_folder(store(tmp_path, runs))), encoding="utf-8")
    page = visit(path.as_uri(), "model=m10")
    expect(page.locator(".conclusion")).to_contain_text("worse than m41")
    control(page, "against").select_option("m20")
    expect(page.locator(".conclusion")).to_contain_text("run hub-release compare")


def test_the_controls_follow_the_address_through_back_and_a_reload(visit, static_space):
    page = visit(static_space.address, "sort=court")
    control(page, "board").select_option("paper")
    expect(names(page)).to_have_text(["base"])
    page.reload()
    expect(control(page, "board")).to_have_value("paper")
    page.go_back()
    expect(control(page, "board")).to_have_value("probe")
    expect(on_screen(page, "th.sorted")).to_have_text("court")

    press(page, "verdict")
    names(page).first.click()
    page.get_by_role("dialog").get_by_role("link", name="acts-lrd").click()
    press(page, "Close")
    expect(page).not_to_have_url(re.compile("model="))
    page.go_back()
    expect(on_screen(page, "th.sorted")).to_have_text("court")
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_a_pair_without_the_boards_average_gets_its_own(visit, static_space):
    a = f"{LONG} (self-reported)"
    page = visit(static_space.address, urlencode({"against": a, "model": SUBMITTED}))
    assert page.locator(".conclusion").inner_text() in run_cli(
        "compare", a, SUBMITTED, "--results", static_space.run
    )
    expect(page.locator("#comparison")).to_contain_text("over the tasks that both models have")


def test_the_keyboard_alone_sorts_and_opens_a_model(visit, static_space):
    page = visit(static_space.address)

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
