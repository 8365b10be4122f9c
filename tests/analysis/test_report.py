import csv
import re
import shutil
import subprocess

import numpy as np
import pytest
from safetensors.numpy import save_file
from scipy.spatial.distance import cosine

from hub_release.analysis.build import report_folder
from hub_release.analysis.steps import report_step
from hub_release.artifacts.notes import Note
from hub_release.artifacts.registry import load_reported
from hub_release.artifacts.results import load_results
from hub_release.artifacts.scores import score_interval
from hub_release.core.errors import InputError
from hub_release.core.steps import execute, is_done
from tests.analysis.made_up import evaluation, finished_run, result, store, study, weights

CORPORA = {"acts": "academic", "blogs": "web", "drafts": "synthetic"}
TASKS = ["verdict", "court", "topic"]


def records(path):
    """Read a CSV file's rows."""
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def reported_run(tmp_path_factory):
    layout = finished_run(tmp_path_factory.mktemp("run"), study(CORPORA, TASKS))
    assert not any(report_folder(layout.root).values())
    return layout


@pytest.mark.parametrize(
    ("name", "models"),
    [
        ("merges", ["acts-blogs-drafts-lrd", "soup"]),
        ("merges-by-phase", ["soup", "soup-cx"]),
        ("dropped-corpus", ["soup", "soup-drop-acts", "soup-drop-blogs", "soup-drop-drafts"]),
    ],
)
def test_each_exhibit_finds_its_models_in_any_study(reported_run, name, models):
    assert [
        row["model"] for row in records(reported_run.report / f"{name}.csv") if row["task"] == "average"
    ] == models


def test_a_table_holds_the_stored_scores_in_every_form(reported_run):
    scores = [result("blogs-cx", "court", seed).score for seed in (1, 2, 3)]
    mean = np.mean(scores)
    sd = np.std(scores, ddof=1)
    rows = {(row["model"], row["task"]): row for row in records(reported_run.report / "joint-training.csv")}
    assert len(rows) == 15 * 4
    assert float(rows["blogs-cx", "court"]["mean"]) == pytest.approx(mean)
    for suffix, start, mark in [("md", "| blogs-cx", "|"), ("tex", "blogs-cx", "&")]:
        lines = (reported_run.report / f"joint-training.{suffix}").read_text().splitlines()
        cell = next(line for line in lines if line.startswith(start)).strip("|").split(mark)[2]
        assert f"{mean:.1f}" in cell and f"{sd:.1f}" in cell


def test_the_synthetic_corpus_is_added_in_both_phases(reported_run):
    pairs = {(row["model_a"], row["model_b"]) for row in records(reported_run.report / "added-corpus.csv")}
    assert pairs == {("acts-cx", "acts-drafts-cx"), ("acts-lrd", "acts-drafts-lrd")}


def test_the_cosines_of_task_vectors_are_scipys(reported_run):
    def flat(variant):
        return np.concatenate([tensor.ravel() for tensor in weights(variant).values()])

    deltas = {f"{corpus}-lrd": flat(f"{corpus}-lrd") - flat("base") for corpus in CORPORA}
    rows = records(reported_run.report / "task-vectors.csv")
    assert [row["model"] for row in rows] == list(deltas)
    for row in rows:
        assert float(row["norm"]) == pytest.approx(np.linalg.norm(deltas[row["model"]]))
        for other, delta in deltas.items():
            assert float(row[other]) == pytest.approx(1 - cosine(deltas[row["model"]], delta), abs=1e-6)


def test_another_studys_report_says_nothing_of_the_paper(reported_run):
    page = (reported_run.report / "README.md").read_text()
    assert "Made-up scores." in page
    assert not re.search(r"climate|reported|(table|figure)[ -]\d|left out", page, re.IGNORECASE)


def test_the_papers_study_has_its_titles_and_says_what_is_missing(tmp_path):
    paper = load_reported().study
    paper.write(tmp_path / "study.json")
    outcome = report_folder(store(tmp_path, [result("a-cx", task) for task in paper.tasks]))
    assert outcome["table-2"] is None and outcome["reported"] is None and outcome["table-4"]
    page = (tmp_path / "report" / "README.md").read_text()
    assert "## Table 2" in page and "- Table 4: " in page
    assert (tmp_path / "report" / "table-2.csv").is_file()


def test_an_earlier_report_without_weights_keeps_its_cosines(tmp_path):
    study({"acts": "academic", "blogs": "web"}, ["x"]).write(tmp_path / "study.json")
    report = store(tmp_path, [result("base", "x")]) / "report"
    report.mkdir()
    table = "model,acts-lrd,blogs-lrd,norm,origin\n"
    table += "acts-lrd,1.0,0.25,3.0,measured\nblogs-lrd,0.25,1.0,4.0,measured\n"
    (report / "figure-3.csv").write_text(table)
    (report / "README.md").write_text("<!-- hub-release report, format 2: figure-3.csv -->")
    for _ in range(2):  # the second report has only the record to go by
        report_folder(tmp_path)
        assert (report / "task-vectors.csv").read_text() == table
        assert not (report / "figure-3.csv").exists()
        (report / "task-vectors.csv").unlink()


def test_a_report_made_again_elsewhere_has_the_same_bytes(reported_run, tmp_path):
    copy = shutil.copytree(reported_run.root, tmp_path / "copy", ignore=shutil.ignore_patterns("report"))
    report_folder(copy)
    assert contents(copy / "report") == contents(reported_run.report)


def test_what_lacks_inputs_is_left_out_and_its_old_files_go(reported_run, tmp_path):
    copy = shutil.copytree(reported_run.root, tmp_path / "copy")
    mine = [
        copy / "report" / name
        for name in ("my-notes.md", "table-5.tex", "joint-training.png", "figure-1.png")
    ]
    for path in mine:
        path.write_text("mine")
    shutil.rmtree(copy / "results" / "soup")
    save_file({"w": np.ones(3, np.float32)}, copy / "checkpoints" / "acts-lrd" / "model.safetensors")
    assert not {"merges", "dropped-corpus", "task-vectors"} & report_folder(copy).keys()
    assert not [*copy.glob("report/dropped-corpus*"), *copy.glob("report/task-vectors*")]
    assert all(path.is_file() for path in mine)


@pytest.mark.parametrize(
    ("corpora", "written"),
    [
        ({"acts": "academic"}, {"claims", "scores", "joint-training"}),
        (
            {"acts": "academic", "blogs": "web"},
            {
                "claims",
                "scores",
                "joint-training",
                "added-corpus",
                "merges",
                "merges-by-phase",
                "dropped-corpus",
                "task-vectors",
            },
        ),
    ],
)
def test_small_demo_studies(tmp_path, corpora, written):
    record = study(corpora, ["verdict"], protocol="probe", demo=True)
    layout = finished_run(tmp_path, record, seeds=[1])
    assert {name for name, reason in report_folder(tmp_path).items() if not reason} == written
    for suffix in ("md", "csv", "tex"):
        assert all("demo" in (layout.report / f"{name}.{suffix}").read_text().lower() for name in written)


def test_a_folder_of_evaluate_gets_a_table_for_each_protocol_and_names_stay_text(tmp_path):
    name = "=a|b_<i>&"
    store(tmp_path, [result(name, "x"), result("other", "x"), result("other", "x", protocol="probe")])
    assert [name for name, reason in report_folder(tmp_path).items() if not reason] == ["scores", "scores-2"]
    report = tmp_path / "report"
    assert r"| \=a\|b\_&lt;i>& |" in (report / "scores.md").read_text()
    assert r"=a{\textbar}b\_\ensuremath{<}i\ensuremath{>}\& &" in (report / "scores.tex").read_text()
    assert f"'{name}" in {row["model"] for row in records(report / "scores.csv")}


@pytest.mark.parametrize("source", [None, "authors/soup@1234"])
def test_a_folder_is_not_taken_for_the_released_checkpoint_of_its_name(tmp_path, source):
    store(tmp_path, [result("soup", "x").model_copy(update={"source": source})])
    report_folder(tmp_path)
    assert (tmp_path / "report" / "merges.md").is_file() == bool(source)


@pytest.mark.parametrize("name", ["README.md", "scores.csv"])
def test_an_empty_folder_or_someone_elses_report_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="holds no results"):
        report_folder(tmp_path)
    store(tmp_path, [result("m", "x")])
    (tmp_path / "report").mkdir()
    (tmp_path / "report" / name).write_text("mine")
    with pytest.raises(InputError, match="would be lost"):
        report_folder(tmp_path)


def test_notes_stay_whether_the_command_or_the_step_writes_the_report_again(tmp_path):
    record = study({"acts": "academic"}, ["verdict"])
    layout = finished_run(tmp_path, record)
    report_folder(tmp_path)
    for name in ("notes.md", "scores-9.md"):
        (layout.report / name).write_text("mine")
    step = report_step(layout, record, [evaluation(layout, "acts-cx")])
    for _ in range(2):
        execute(step, layout.work)
    report_folder(tmp_path)
    assert (layout.report / "notes.md").read_text() == (layout.report / "scores-9.md").read_text() == "mine"


def test_the_step_reports_only_what_its_evaluations_made(tmp_path):
    record = study({"acts": "academic"}, ["verdict"])
    layout = finished_run(tmp_path, record)
    step = report_step(layout, record, [evaluation(layout, "acts-cx")])
    store(tmp_path, [result("acts-cx", "verdict", 9)])
    execute(step, layout.work)
    assert is_done(step)
    assert {(row["model"], row["seeds"]) for row in records(layout.report / "scores.csv")} == {
        ("acts-cx", "3")
    }
    assert len(load_results(tmp_path)) == 10


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_a_table_of_nine_tasks_compiles_and_fits_the_page(tmp_path):
    tasks = load_reported().study.tasks
    store(
        tmp_path,
        [result(model, task, seed) for model in ("CO₂-θ_v1", "é&") for task in tasks for seed in (1, 2)],
    )
    report_folder(tmp_path)
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
        r"\input{report/scores}\end{document}"
    )
    process = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, check=True
    )
    assert b"Overfull" not in process.stdout


def test_the_notes_on_the_data_reach_the_table_of_the_added_corpus(tmp_path):
    record = study({"acts": "academic", "blogs": "web"}, ["verdict"])
    record.write(tmp_path / "study.json")
    runs = [result(model, "verdict") for model in ("acts-cx", "acts-blogs-cx")]
    data = runs[0].data.model_copy(update={"notes": [Note(text="A partial copy.")], "splits": "strict"})
    report_folder(store(tmp_path, [run.model_copy(update={"data": data}) for run in runs]))
    assert "A partial copy." in (tmp_path / "report" / "added-corpus.md").read_text()
    assert {row["splits"] for row in records(tmp_path / "report" / "scores.csv")} == {"strict"}


def test_merges_without_a_corpus_are_found_by_their_making_and_not_their_names(tmp_path):
    record = study({"acts": "academic", "blogs": "web", "cases": "web"}, ["x", "y"])
    renamed = {name.replace("soup-drop-", "without-"): variant for name, variant in record.variants.items()}
    layout = finished_run(tmp_path, record.model_copy(update={"variants": renamed}))
    assert report_folder(tmp_path)["dropped-corpus"] is None
    models = {
        line.partition(",")[0] for line in (layout.report / "dropped-corpus.csv").read_text().splitlines()[1:]
    }
    assert models == {"soup", "without-acts", "without-blogs", "without-cases"}


def test_a_folder_of_train_gets_one_table_with_its_baselines_and_nothing_of_the_paper(tmp_path):
    run = result("mine", "frames", kind="multiclass", details={"folds": 5})
    store(
        tmp_path / "elsewhere",
        [result("tfidf", "frames", kind="multiclass", skill=0.3, details={"folds": 5})],
    )
    (tmp_path / "elsewhere" / "results").rename(tmp_path / "baselines")
    assert report_folder(store(tmp_path, [run])) == {"scores": None}
    page = (tmp_path / "report" / "README.md").read_text()
    low, high = score_interval([run])
    assert f"| mine | **{run.score:.1f}** | {low:.1f} to {high:.1f} |\n| tfidf |" in page
    assert "5-fold" in page and "Table" not in page and "Left out" not in page
