"""Results as they are packed, as an earlier release stored them, and as an undone edit leaves them."""

import json

import pytest

from hub_release import compare_models, load_results
from hub_release.analysis.build import report_folder
from hub_release.artifacts.packing import add_to_board
from hub_release.artifacts.results import Result, mark_as_latest, read_results, result_path
from hub_release.core.errors import InputError
from tests.analysis.made_up import finished_run, result, store, study


def test_a_packed_model_is_one_file_and_opens_as_it_was_stored(tmp_path):
    runs = [result("lab/model-1.5", task, seed) for task in "xy" for seed in (1, 2)]
    add_to_board(store(tmp_path / "run", runs), tmp_path / "board")
    assert [path.name for path in (tmp_path / "board").iterdir()] == ["lab--model-1.5.jsonl.gz"]
    assert load_results(tmp_path / "board") == runs


def test_packing_again_replaces_a_models_results_on_that_suite_alone(tmp_path):
    stored = result("m", "x", suite="disclosure", data="own")
    new = result("m", "x", 2)
    add_to_board(store(tmp_path / "first", [stored, result("m", "x", 1)]), tmp_path / "board")
    add_to_board(store(tmp_path / "second", [new]), tmp_path / "board")
    assert load_results(tmp_path / "board") == [new, stored]


def test_a_packed_study_keeps_its_report_and_its_comparisons(tmp_path):
    run = finished_run(tmp_path / "run", study({"a": "web"}, ["x"], name="small"))
    report_folder(run.root)
    add_to_board(run.root, tmp_path / "board")
    packed = tmp_path / "board/small"
    assert (packed / "report/claims.csv").read_bytes() == (run.report / "claims.csv").read_bytes()
    assert compare_models("base", "a-lrd", packed) == compare_models("base", "a-lrd", run.root)


def test_a_packed_file_that_was_cut_is_named_and_the_others_still_open(tmp_path):
    cut, _ = add_to_board(store(tmp_path / "run", [result("a", "x"), result("b", "x")]), tmp_path / "board")
    cut.write_bytes(cut.read_bytes()[:50])
    results, [problem] = read_results(tmp_path / "board")
    assert [run.model for run in results] == ["b"] and str(cut) in problem


def first_format(path, run, **changes):
    content = run.model_dump(mode="json", exclude={"suite", "last_evaluated"}) | {"format": 1} | changes
    path.write_text(json.dumps(content))
    return Result.read(path)


def test_an_earlier_result_that_counted_an_absent_class_is_scored_again(tmp_path):
    run = result("m", "x", kind="multiclass", skill=1)
    assert first_format(tmp_path / "r.json", run, labels=list("abcd"), score=75).score == 100
    with pytest.raises(InputError, match="damaged"):
        first_format(tmp_path / "r.json", run, labels=list("abcd"), score=70)


def test_an_earlier_result_of_the_disclosure_suite_gets_its_name(tmp_path):
    five = ["detection", "sentiment", "specificity", "commitments", "tcfd"]
    for together, suite in [(five, "disclosure"), (five[:2], None)]:
        run = result("m", "sentiment", details={"fitted_together": together})
        assert first_format(tmp_path / "r.json", run).suite == suite


def test_compare_answers_for_the_rows_that_were_evaluated_last(tmp_path):
    first = [result(model, "x") for model in "ab"]
    edited = [result(model, "x", data="v2", finished="2026-02-01T00:00:00+00:00") for model in "ab"]
    store(tmp_path, first + edited)
    assert compare_models("a", "b", tmp_path).average.a == edited[0].score
    for run in first:
        folder = result_path(tmp_path / "results", run.model, "x", run.fingerprint, 1).parent
        store(tmp_path, [mark_as_latest(run, folder)])
    assert compare_models("a", "b", tmp_path).average.a == first[0].score
