import shutil
from urllib.parse import unquote, urlsplit

import openpyxl
import pytest
from lxml import html
from playwright.sync_api import sync_playwright
from sklearn.metrics import precision_recall_fscore_support
from typer.testing import CliRunner

from hub_release import InputError, load_classifier, predict_documents
from hub_release.cli.main import app
from tests.corpus.samples import pdf_bytes
from tests.evaluation.made_up import write_rows
from tests.predict.test_documents import read_csv

MARKUP = "<img src=x onerror=\"document.title='run'\"></script> 1 1"
TARGET = "We aim to cut the emissions of our plants by 40% by 2031 from a 2019 base year."


@pytest.fixture(scope="module")
def reported(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("findings")
    (folder / "mine.yaml").write_text(
        "extends: climate\nshares:\n"
        "- {name: lowly, title: Low on topic, count: {grade: low}, among: {topic: yes}}\n"
        "targets: {subjects: [water]}"
    )
    rows = [
        ["=1+1 b 1", "jo@example.org"],
        [MARKUP, "x"],
        ["We aim to cut water use 20% by 2030 from 2020.", "\x01"],
    ]
    write_rows(folder / "<b>.csv", [["text", "Page"], *rows, ["<r>c 1 d 1</r>", "x"]])
    (folder / "none.md").write_text("# A title\n\ne 0 f 0 g 0")
    inputs = [folder / "<b>.csv", folder / "none.md"]
    prediction = predict_documents(
        study.heads("soup"),
        inputs,
        folder / "out",
        ask=["<i>water"],
        ask_model="none",
        findings=folder / "mine.yaml",
    )
    return folder / "out", prediction


def test_findings_are_what_the_paragraphs_give(reported):
    out, prediction = reported
    on_topic = [row for row in read_csv(out / "paragraphs.csv") if row["topic"] == "yes"]
    share, nothing = (prediction.findings[name][0] for name in ("<b>.csv", "none.md"))
    assert share.count == sum(row["grade"] == "low" for row in on_topic)
    assert share.of == len(on_topic) > 0
    assert (nothing.of, nothing.share, read_csv(out / "summary.csv")[-1]["lowly_share"]) == (0, None, "")
    [target] = read_csv(out / "targets.csv")
    [answer] = read_csv(out / "answers.csv")
    assert list(target) == ["file", "row", "page", "text", "pages", "input_Page"] and target["row"] == "4"
    assert (answer["rank"], answer["row"], answer["text"]) == ("1", "4", target["text"])
    assert "toy" in prediction.notes[0]


def test_a_share_is_a_count_of_labels_beside_the_classifiers_precision_and_recall(study, reported):
    out, prediction = reported
    paragraphs = [row for row in read_csv(out / "paragraphs.csv") if row["file"] == "<b>.csv"]
    findings = {finding.name: finding for finding in prediction.findings["<b>.csv"]}
    records = {task.name: task.record for task in load_classifier(study.heads("soup")).tasks}
    for task in ("topic", "nature"):
        for label in records[task].labels:
            finding = findings[f"{task}:{label}"]
            count = sum(label in row[task].split("; ") for row in paragraphs)
            assert (finding.count, finding.of, finding.share) == (count, 4, count / 4)
    scored = records["topic"].scored
    precision, recall, *_ = precision_recall_fscore_support(scored.gold, scored.predictions, average="binary")
    assert findings["topic:yes"].precision == pytest.approx(100 * precision, abs=0.06)
    assert findings["topic:yes"].recall == pytest.approx(100 * recall, abs=0.06)


def test_the_workbook_has_the_same_tables_without_formulas_or_a_tables_other_columns(reported):
    out, _ = reported
    book = openpyxl.load_workbook(out / "report.xlsx")
    assert book.active.title == "comparison" and "cut water use 20% by 2030" in book.active["B2"].value
    for name in ("findings", "targets", "answers", "summary", "paragraphs"):
        header, *rows = book[name].values
        assert (list(header), len(rows)) == (
            [column for column in read_csv(out / f"{name}.csv")[0] if not column.endswith("Page")],
            len(read_csv(out / f"{name}.csv")),
        )
    texts = [row[3] for row in book["paragraphs"].iter_rows()]
    assert [(cell.value.strip(), cell.data_type) for cell in (texts[1], texts[4])] == [
        ("=1+1 b 1", "s"),
        ("<r>c 1 d 1</r>", "s"),
    ]
    assert read_csv(out / "paragraphs.csv")[0]["input_Page"] == "jo@example.org"
    assert "jo@" not in repr([list(sheet.values) for sheet in book]) + (out / "report.html").read_text()


def test_a_targets_page_is_shown_in_the_terminal_and_links_into_the_pdf(study, tmp_path):
    pdf = tmp_path / "a #1.pdf"
    pdf.write_bytes(pdf_bytes([[], [(50, 600, 10, TARGET)]]))
    command = [
        "predict",
        str(study.heads("soup")),
        str(pdf),
        "--out",
        str(tmp_path / "out"),
        "--findings",
        "climate",
    ]
    shown = CliRunner().invoke(app, command, catch_exceptions=False).stdout
    assert f"“{TARGET}” (p. 2)" in shown
    page = (tmp_path / "out/report.html").read_text()
    link = urlsplit(html.fromstring(page).xpath("//*[@id='findings']//cite/a/@href")[0])
    assert (tmp_path / "out" / unquote(link.path)).samefile(pdf) and link.fragment == "page=2"
    assert str(tmp_path) not in page
    assert html.fromstring(page).xpath("//*[@id='targets']//mark/text()") == ["40%", "by 2031"]


def test_unread_pages_are_named_where_no_target_is_found(study, tmp_path):
    pdf = tmp_path / "a.pdf"
    pdf.write_bytes(pdf_bytes([[(50, 600, 10, "Our targets are in the chart on the next page.")], []]))
    page = tmp_path / "b.html"
    page.write_text('<p>Our targets are in this chart of ours.</p><img src="a.png" width="900">')
    prediction = predict_documents(study.heads("soup"), [pdf, page], tmp_path / "out", findings="climate")
    unread = html.parse(tmp_path / "out/report.html").getroot().get_element_by_id("unread").text_content()
    assert "a.pdf: page 2" in unread and "b.html: not read: 1 picture" in unread
    assert "miss some targets" in prediction.results["a.pdf"].about_targets


def test_a_classifier_of_another_domain_gets_no_climate_targets(study, tmp_path):
    (tmp_path / "a.txt").write_text(TARGET)
    for findings, count in ((None, 0), ("climate", 1)):
        prediction = predict_documents(
            study.heads("soup"), [tmp_path / "a.txt"], tmp_path / "out", findings=findings
        )
        assert prediction.targets == {"a.txt": count}


def test_a_document_in_another_language_gets_no_shares_and_is_told_why(demo_run, tmp_path):
    (tmp_path / "en.txt").write_text(
        f"{TARGET} The board reviews the plan and the progress of the plants each year."
    )
    (tmp_path / "it.txt").write_text(
        "Il gruppo intende ridurre le emissioni dei propri stabilimenti, e il consiglio di amministrazione "
        "esamina ogni anno i risultati che sono stati raggiunti."
    )
    prediction = predict_documents(demo_run / "checkpoints/soup", [tmp_path], tmp_path / "out")
    assert prediction.findings["en.txt"][0].share is not None and prediction.targets["en.txt"] == 1
    assert {counts.share for counts in prediction.findings["it.txt"]} == {None}
    assert read_csv(tmp_path / "out/summary.csv")[1]["detection_share_yes"] == ""
    assert (
        "Italian" in prediction.results["it.txt"].no_shares
        and "Italian" in (tmp_path / "out/report.html").read_text()
    )


def test_a_share_that_the_model_cannot_give_is_refused(study, tmp_path):
    (tmp_path / "mine.yaml").write_text("shares: [{name: a, title: A, count: {grade: lwo}}]")
    (tmp_path / "a.txt").write_text("a 1")
    with pytest.raises(InputError, match="Did you mean 'low'"):
        predict_documents(
            study.heads("soup"), [tmp_path / "a.txt"], tmp_path / "out", findings=tmp_path / "mine.yaml"
        )


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
@pytest.mark.long
def test_the_report_filters_fits_a_phone_and_keeps_text_as_text(reported):
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            viewport={"width": 390, "height": 800}
        )
        events = []
        page.on("request", lambda request: events.append(request.url))
        page.on("pageerror", events.append)
        address = (reported[0] / "report.html").as_uri()
        page.goto(address)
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


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
@pytest.mark.long
def test_four_reports_fit_one_screen_and_every_paragraph_is_printed(study, tmp_path):
    long = "The board links pay to scope emissions in each climate scenario, " * 8
    targets = [f"{TARGET[:-1]}, and {long}at plant {number}." for number in range(20)]
    for number in range(4):
        (tmp_path / f"{'a_long_name_' * 5}{number}.txt").write_text("\n\n".join(targets))
    predict_documents(study.heads("soup"), [tmp_path], tmp_path / "out", findings="climate", ask_model="none")
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto((tmp_path / "out/report.html").as_uri())
        for width, height in ((1366, 768), (1920, 950)):
            page.set_viewport_size({"width": width, "height": height})
            box = page.locator("#findings table").bounding_box()
            assert box["x"] + box["width"] <= width and box["y"] + box["height"] <= height
        page.locator("#findings .quote").first.click()
        assert page.locator("#targets blockquote:visible").count() == 20
        page.emulate_media(media="print")
        assert page.locator("#list article:visible").count() == 80
