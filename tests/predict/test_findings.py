import shutil

import openpyxl
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from scipy.stats import binomtest

from benchmarks.findings import target_recall
from hub_release import InputError, predict_documents
from hub_release.predict.findings import Finding, load_findings
from hub_release.predict.questions import all_questions, best_passages
from hub_release.predict.targets import find_targets
from tests.harness.made_up import write_rows
from tests.predict.test_documents import read_csv

CLIMATE = load_findings("climate")
MARKUP = "<img src=x onerror=\"document.title='run'\"></script> 1 1"


@pytest.mark.parametrize(("count", "of"), [(0, 5), (1, 1), (35, 98), (999, 1000)])
def test_an_interval_is_scipys_wilson_interval(count, of):
    found = Finding.counted(CLIMATE.shares[0], count, of)
    assert (found.low, found.high) == pytest.approx(
        tuple(binomtest(count, of).proportion_ci(method="wilson")), abs=1e-4
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("We aim to cut Scope 1 emissions 42.5% by FY2031 from a 2019 base year.", [(42.5, 2031, 2019)]),
        (
            "By 2027 we will cut emissions by 20% and by 2035 by half, or 50%, against 2018.",
            [(20, 2027, 2018), (50, 2035, 2018)],
        ),
        ("In 2021, we set a goal of net zero by 2044.", [(None, 2044, None)]),
        ("Our base year is 2016. We plan to lower CO2 by 30 to 35 per cent by 2029.", [(30, 2029, 2016)]),
        ("Emissions fell 12% from 2019, on the way to our target of 40% by 2030.", [(40, 2030, 2019)]),
        ("Emissions were 12% lower in 2023 than in 2022.", []),
        ("In this scenario, emissions would be 60% lower by 2040.", []),
        ("We aim to reduce costs by 10% by 2028 from 2022.", []),
        ("Total emissions 1,204.2 2,030 14% 2021 2022", []),
    ],
)
def test_targets_are_found_whole_and_results_are_no_targets(text, expected):
    assert [
        (each.percent, each.target_year, each.base_year) for each in find_targets(text, CLIMATE.targets)
    ] == expected


def test_most_coded_targets_are_found_in_few_rows(real_data):
    whole, rows = target_recall(pd.read_parquet(real_data / "targets/net_zero_tracker.parquet"))
    assert whole >= 0.85 and rows <= 2


def test_passages_are_ranked_once_each_and_unrelated_ones_never():
    passages = [
        "Floods closed a depot.",
        "The board meets.",
        "Flooding and floods worry the board.",
        "The board meets.",
    ]
    assert best_passages(["Does flooding worry the board?", "Any whales?"], passages) == [[2, 1, 0], []]
    assert best_passages(["What?"], ["of the"]) == [[]]


def test_questions_come_from_lines_or_a_table(tmp_path):
    (tmp_path / "q.txt").write_text("Why?\0\r\n\r\n \x1b[32mHow  so? \r\n", "utf-16")
    write_rows(tmp_path / "q.csv", [["No", "Question"], [1, "Why?"], [2, "How so?"]])
    for name in ("q.txt", "q.csv"):
        assert all_questions(["Why?"], tmp_path / name) == ["Why?", "How so?"]


@pytest.fixture(scope="module")
def reported(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("findings")
    (folder / "own.yaml").write_text(
        "extends: climate\nshares:\n"
        "- {name: lowly, title: Low on topic, count: {grade: low}, among: {topic: yes}}\n"
        "targets: {subjects: [water]}"
    )
    rows = [
        ["a 1 b 1", "=1+1"],
        [MARKUP, "<r>x</r>"],
        ["We aim to cut water use 20% by 2030 from 2020.", "\x01"],
    ]
    write_rows(folder / "<b>.csv", [["text", "Page"], *rows, ["c 1 d 1", "x" * 40_000]])
    (folder / "none.md").write_text("# A title\n\ne 0 f 0 g 0")
    inputs = [folder / "<b>.csv", folder / "none.md"]
    done = predict_documents(
        study.heads("soup"), inputs, folder / "out", ask=["<i>water"], findings=folder / "own.yaml"
    )
    return folder / "out", done


def test_findings_are_what_the_paragraphs_give(reported):
    out, done = reported
    on_topic = [row for row in read_csv(out / "paragraphs.csv") if row["topic"] == "yes"]
    own, nothing = (done.findings[name][0] for name in ("<b>.csv", "none.md"))
    assert (own.count, own.of) == (sum(row["grade"] == "low" for row in on_topic), len(on_topic)) and own.of
    assert (nothing.of, nothing.share, read_csv(out / "summary.csv")[-1]["lowly_share"]) == (0, None, "")
    [target], [answer] = read_csv(out / "targets.csv"), read_csv(out / "answers.csv")
    assert list(target.values())[:6] == ["<b>.csv", "4", "", "20", "2030", "2020"]
    assert (answer["rank"], answer["row"], answer["text"]) == ("1", "4", target["text"])
    assert "toy" in done.notes[0]


def test_the_workbook_has_the_same_tables_and_no_formula(reported):
    out, done = reported
    book = openpyxl.load_workbook(out / "report.xlsx")
    for name in ("findings", "targets", "answers", "summary", "paragraphs"):
        header, *rows = book[name].values
        assert (list(header), len(rows)) == (
            list(read_csv(out / f"{name}.csv")[0]),
            len(read_csv(out / f"{name}.csv")),
        )
    carried = [row[-1] for row in book["paragraphs"].iter_rows(max_row=3)]
    assert [(cell.value.strip(), cell.data_type) for cell in carried] == [
        ("input_Page", "s"),
        ("=1+1", "s"),
        ("<r>x</r>", "s"),
    ]
    assert "cut at Excel's limits" in done.notes[-1]


def test_a_share_that_the_model_cannot_give_is_refused(study, tmp_path):
    (tmp_path / "own.yaml").write_text("shares: [{name: a, title: A, count: {grade: lwo}}]")
    (tmp_path / "a.txt").write_text("a 1")
    with pytest.raises(InputError, match="Did you mean 'low'"):
        predict_documents(
            study.heads("soup"), [tmp_path / "a.txt"], tmp_path / "out", findings=tmp_path / "own.yaml"
        )


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_report_filters_fits_a_phone_and_keeps_text_as_text(reported):
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            viewport={"width": 390, "height": 800}
        )
        events = []
        page.on("request", lambda request: events.append(request.url))
        page.on("pageerror", events.append)
        page.goto(address := (reported[0] / "report.html").as_uri())
        assert events == [address] and page.title() == "Findings for 2 documents"
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert "toy" in page.get_by_role("alert").inner_text()
        shown = page.locator("#list article:visible")
        assert shown.count() == 5
        page.fill("#words", "ONERROR")
        assert MARKUP in shown.inner_text()
        page.fill("#words", "")
        page.select_option("#role", "")
        assert "A title" in shown.inner_text()
