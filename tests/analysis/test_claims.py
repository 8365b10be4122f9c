import shutil

import pytest

from hub_release.analysis.build import report_folder
from hub_release.analysis.claims import claims
from hub_release.analysis.compare import compare_models
from hub_release.analysis.scores import summarize
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.results import load_results
from tests.analysis.made_up import finished_run, result, study
from tests.analysis.simulated import Setting

CORPORA = {"a": "academic", "s": "synthetic", "f": "web"}
PLANNED = ["base", "f-lrd", "soup", "a-s-f-lrd"]


@pytest.fixture(scope="module")
def tested(tmp_path_factory):
    """Only the corpus f helps, and the soup has half of its gain. The rows of claims.csv, and the runs."""
    record = study(CORPORA, ["x", "y"], planned=PLANNED)
    skills = {name: 0.5 + 0.3 * ("f" in variant.corpora) for name, variant in record.variants.items()}
    runs = [
        result(name, task, seed, skill=skill, rows=1000)
        for name, skill in (skills | {"soup": 0.65}).items()
        for task in record.tasks
        for seed in range(10 if name in PLANNED else 3)
    ]
    item = claims(record, summarize(runs)[0], Layout(tmp_path_factory.mktemp("none")))
    return {(row["claim"], row["model_a"], row["model_b"]): row for row in item.table.records}, runs


@pytest.mark.parametrize(
    ("question", "verdict"),
    [
        (("adaptation", "base", "f-lrd"), "better"),
        (("adaptation", "base", "a-lrd"), "unclear"),
        (("joint", "a-s-f-lrd", "soup"), "worse"),
        (("joint", "a-s-f-cx", "soup-cx"), "unclear"),
        (("source", "f-lrd", "soup"), "worse"),
        (("decay", "f-cx", "f-lrd"), "unclear"),
        (("decay", "mean of CX", "mean of LRD"), "unclear"),
        (("drop", "soup", "soup-drop-f"), "worse"),
        (("drop", "soup", "soup-drop-a"), "better"),
    ],
)
def test_each_claim_finds_what_was_put_in(tested, question, verdict):
    assert tested[0][question]["verdict"] == verdict


def test_a_merge_is_shown_beside_its_best_source_alone(tested):
    assert {key[1:] for key in tested[0] if key[0] == "source"} == {("f-lrd", "soup"), ("f-cx", "soup-cx")}


def test_a_claim_has_the_gap_of_compare_and_a_verdict_that_its_interval_bears_out(tested):
    rows, runs = tested
    for row in rows.values():
        assert (row["verdict"] == "unclear") == (row["low"] <= 0 <= row["high"]) == (row["p"] >= 0.05)
    alone, row = compare_models("base", "a-lrd", runs).average, rows["adaptation", "base", "a-lrd"]
    assert (row["delta"], row["seeds"]) == (pytest.approx(alone.delta), 3)
    assert row["level"] > alone.level


def test_planned_comparisons_are_a_family_of_their_own(tested):
    rows, _ = tested
    planned = {key: row for key, row in rows.items() if row["planned"]}
    assert len(planned) == 5 and all({a, b} <= set(PLANNED) for _, a, b in planned)
    assert {row["level"] for row in planned.values()} == {0.95}  # all five are clear
    assert all(row["level"] > 0.99 for row in rows.values() if not row["planned"])


def test_a_study_of_equal_models_claims_a_difference_at_most_6_times_in_100():
    assert Setting(rows=100).false_claims(60) <= 0.06


def test_a_source_that_is_not_shown_still_widens_the_intervals(tmp_path):
    record = study(CORPORA, ["x"])
    runs = [result(name, "x", seed) for name in ("soup", "a-lrd", "s-lrd", "f-lrd") for seed in range(3)]
    (row,) = claims(record, summarize(runs)[0], Layout(tmp_path)).table.records
    assert row["level"] == pytest.approx(1 - 0.05 / 3)


def test_results_without_weights_give_the_same_claims(tmp_path):
    run = finished_run(tmp_path / "run", study(CORPORA, ["x"], name="small", base="maker/tiny"))
    report_folder(run.root)
    small = shutil.copytree(
        run.root, tmp_path / "small", ignore=shutil.ignore_patterns("checkpoints", "manifest.json")
    )

    report_folder(small)
    for file in run.report.iterdir():
        assert (small / "report" / file.name).read_bytes() == file.read_bytes(), file.name
    assert load_results(small) == load_results(run.root)
    assert compare_models("base", "soup", small) == compare_models("base", "soup", run.root)
