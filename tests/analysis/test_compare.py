import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from hub_release.analysis.compare import compare_models
from hub_release.analysis.seed_table import read_seed_table
from hub_release.artifacts.registry import load_reported
from hub_release.artifacts.results import BASELINES
from hub_release.core.errors import InputError
from hub_release.tasks.kinds import TASK_KINDS
from tests.analysis.made_up import rescored, result, store, study
from tests.support import run_cli

HEADER = "model,task,seed,f1\n"


def as_printed(value, printed):
    """Tell whether a value rounds to what the paper prints."""
    if printed.startswith("<"):
        return value < float(printed[1:])
    return abs(value - float(printed)) <= 0.5001 * 10 ** -len(printed.partition(".")[2])


def test_the_authors_seeds_give_table_3_but_for_two_cells(real_data):
    process = run_cli("compare", "a-cx", "a-s-cx", "--results", real_data / "seed_scores_cx.csv", "--json")
    ours = {row["task"]: row for row in json.loads(process.stdout)["tasks"]}
    (paper,) = [pair.tasks for pair in load_reported().comparisons if pair.a == "a-cx"]
    assert list(ours) == list(paper)
    different = {
        (task, key): round(ours[task][key], 3)
        for task, printed in paper.items()
        for key, cell in printed._asdict().items()
        if not as_printed(ours[task][key], str(cell))
    }
    # The paper takes the normal approximation for the first, and seems to round the second twice.
    assert different == {("retrieval", "p_w"): 0.301, ("netzero", "delta"): -0.249}


def test_tests_are_scipys_on_the_seeds_that_both_have(tmp_path):
    first = [result("a", task, seed, skill=0.5) for task in "xy" for seed in range(7)]
    second = [
        result("b", task, seed, skill=0.9 if task == "x" else 0.5) for task in "xy" for seed in range(7)
    ]
    extra = [result("a", "x", 99, skill=0.4)]
    comparison = compare_models("a", "b", store(tmp_path, [*first, *second, *extra]))
    a, b = (np.array([run.score for run in runs]).reshape(2, 7) for runs in (first, second))
    for row, x, y in zip(
        [*comparison.tasks, comparison.average], [*a, a.mean(0)], [*b, b.mean(0)], strict=True
    ):
        assert (row.p_t, row.p_w) == pytest.approx(
            (stats.ttest_rel(y, x).pvalue, stats.wilcoxon(y, x).pvalue)
        )
    assert [row.p_holm for row in comparison.tasks] == [2 * comparison.tasks[0].p_t, comparison.tasks[1].p_t]
    assert [comparison.verdict, *(row.verdict for row in comparison.tasks)] == ["better", None, None]
    # The gap is that of the two scores shown, each over all of its seeds.
    assert comparison.tasks[0].delta == pytest.approx(b[0].mean() - np.mean([*a[0], extra[0].score]))


def table(tmp_path, **scores):
    """Compare a and b in a table. Each `model_task` is `{seed: f1}`, or a list for the seeds from 0."""
    path = tmp_path / "scores.csv"
    runs = {name: row if isinstance(row, dict) else dict(enumerate(row)) for name, row in scores.items()}
    lines = [f"{name.replace('_', ',')},{seed},{f1}" for name in runs for seed, f1 in runs[name].items()]
    path.write_text(HEADER + "\n".join(lines))
    return compare_models("a", "b", path)


def test_a_gap_is_that_of_the_scores_shown_when_tasks_differ_in_seeds(tmp_path):
    comparison = table(tmp_path, a_x=[50, 51, 52], b_x=[52, 54], a_y={7: 70, 8: 72}, b_y={8: 73, 9: 77})
    average = comparison.average
    assert (average.a, average.b, average.delta) == pytest.approx((61, 64, 3))


def test_what_cannot_be_tested_is_not_called_noise(tmp_path):
    comparison = table(tmp_path, a_x=[50, 51, 52], b_x=[51, 50, 53], a_y=[10], b_y=[90])
    assert comparison.verdict == "untested"
    assert [row.interval is None for row in comparison.tasks] == [False, True]


@pytest.mark.parametrize(
    ("gaps", "verdict"),
    [
        ([0.1, -0.1, 0.2, -0.2], "equivalent"),
        ([2, -2, 1, -1], "unclear"),
        ([0.2, 0.3, 0.2, 0.3], "better"),
        ([-3, -4, -3, -4], "worse"),
    ],
)
def test_the_four_verdicts(tmp_path, gaps, verdict):
    comparison = table(tmp_path, a_x=[50] * 4, b_x=[50 + gap for gap in gaps])
    assert (comparison.verdict, comparison.average.clear) == (verdict, verdict in ("better", "worse"))
    assert verdict in comparison.conclusion


def test_a_table_of_scores_is_decided_by_scipys_paired_t_test(tmp_path):
    a = [50, 51, 52.5, 49]
    b = [52, 52.5, 55, 50]
    row = table(tmp_path, a_x=a, b_x=b).average
    assert row.interval == pytest.approx(tuple(stats.ttest_rel(b, a).confidence_interval()))
    assert row.verdict == "better"


def test_a_tiny_clear_gap_is_not_called_zero(tmp_path):
    assert (
        "is under 0.1 points better" in table(tmp_path, a_x=[50] * 3, b_x=[50.02, 50.021, 50.022]).conclusion
    )


def test_equal_gaps_tie_in_wilcoxons_test_whatever_their_rounding(tmp_path):
    a = [70.1, 50.1, 10.3, 33.3, 81.7, 64.9, 20.0]
    tenths = [2, -2, 2, 5, -2, 7, 9]
    b = [round(f1 + gap / 10, 1) for f1, gap in zip(a, tenths, strict=True)]
    assert table(tmp_path, a_x=a, b_x=b).tasks[0].p_w == pytest.approx(stats.wilcoxon(tenths).pvalue)


def test_a_score_below_one_percent_is_taken_with_its_sign(tmp_path):
    assert table(tmp_path, a_x=["0.5%"], b_x=[60]).tasks[0].delta == 59.5


def test_a_gap_that_seeds_settle_and_rows_do_not_is_unclear():
    a = result("a", "x")
    # Each seed mends the same row or two.
    runs = [
        run.model_copy(update={"seed": seed}) for seed in range(8) for run in (a, corrected(a, 1 + seed // 7))
    ]
    row = compare_models("a", "b", runs).average
    assert row.p_t < 0.001 and row.verdict == "unclear"


@pytest.mark.parametrize(
    ("protocol", "seeds", "one_seed"), [("fast", 1, True), ("fast", 3, False), ("probe", 1, False)]
)
def test_a_wide_gap_has_a_verdict_unless_nothing_measures_the_variance_of_training(protocol, seeds, one_seed):
    perfect = [result("b", "x", seed, protocol=protocol, skill=1) for seed in range(seeds)]
    useless = [rescored(run, [0] * 120).model_copy(update={"model": "a"}) for run in perfect]
    comparison = compare_models("a", "b", perfect + useless)
    assert (comparison.verdict, comparison.one_seed) == ("untested" if one_seed else "better", one_seed)
    assert ("seed" in comparison.conclusion) == one_seed
    assert compare_models("b", "a", perfect + useless).verdict == ("untested" if one_seed else "worse")


def test_a_baseline_that_ran_once_stands_beside_every_seed():
    runs = [result("m", "x", seed) for seed in (1, 2, 3)]
    comparison = compare_models("tfidf", "m", [*runs, result("tfidf", "x", 9, weights=BASELINES["tfidf"])])
    assert (comparison.average.seeds, comparison.one_seed) == (3, False)
    assert comparison.average.b == pytest.approx(np.mean([run.score for run in runs]))


def test_a_task_may_be_called_average():
    comparison = compare_models(
        "a", "b", [result(model, task) for model in "ab" for task in ("average", "x")]
    )
    assert comparison.average.delta == pytest.approx(np.mean([row.delta for row in comparison.tasks]))
    assert len(comparison.tasks) == 2


def corrected(run, rows):
    """Make the run of a model b that gets so many of this one's wrong rows right."""
    gold = np.array(run.gold)
    predictions = np.array(run.predictions)
    wrong = np.flatnonzero((gold != predictions).reshape(len(gold), -1).any(axis=1))[:rows]
    predictions[wrong] = gold[wrong]
    return rescored(run, predictions).model_copy(update={"model": "b"})


@pytest.mark.parametrize(("rows", "clear"), [(0, False), (1, False), (4, False), (8, True)])
def test_a_probe_needs_enough_differing_rows_for_a_verdict(rows, clear):
    # All of n rows fall to one model by chance 2 times in 2**n.
    a = result("a", "x", protocol="probe")
    comparison = compare_models("a", "b", [a, corrected(a, rows)])
    assert (comparison.tasks[0].clear, comparison.average.clear) == (False, clear)


def test_fine_tuning_is_compared_unless_another_protocol_is_asked_for(tmp_path):
    later = {"protocol": "probe", "finished": "2026-02-01T00:00:00+00:00"}
    store(tmp_path, [result(model, "x", **how) for model in "ab" for how in ({}, later)])
    comparison = compare_models("a", "b", tmp_path)
    assert "paper protocol" in comparison.basis
    assert comparison.notes[-1].endswith("give --protocol probe --splits paper.")
    process = run_cli("compare", "a", "b", "--results", tmp_path, "--protocol", "probe", "--splits", "paper")
    assert "probe protocol" in process.stdout
    with pytest.raises(InputError, match="Choose --protocol probe --splits paper or --protocol paper"):
        compare_models("a", "b", tmp_path, splits="strict")


def test_two_versions_of_one_protocol_file_have_names_of_their_own():
    results = [result(model, "x", protocol=version) for model in "ab" for version in ("111111", "222222")]
    for run in results:
        run.protocol.__dict__["name"] = "mine"
    for name in ("mine@111111", "mine@222222"):
        assert name in compare_models("a", "b", results, protocol=name).basis
    assert "mine@" in compare_models("a", "b", results, protocol="mine").basis


def test_a_deterministic_protocol_gets_a_paired_interval_over_rows_and_no_p_value():
    a = result("a", "x", protocol="probe", skill=0.4, rows=200)
    gold = np.array(a.gold)
    first = np.array(a.predictions)
    second = np.where(np.arange(200) < 30, gold, first)  # a gain too small for unpaired intervals to show
    b = result(
        "b",
        "x",
        5,
        protocol="probe",
        rows=200,
        predictions=second.tolist(),
        score=TASK_KINDS["binary"].score(gold, second, 2),
    )
    expected = stats.bootstrap(
        [np.arange(200)],
        lambda rows: (
            TASK_KINDS["binary"].score(gold[rows], second[rows], 2)
            - TASK_KINDS["binary"].score(gold[rows], first[rows], 2)
        ),
        method="percentile",
        n_resamples=2000,
        rng=0,
    ).confidence_interval
    row = compare_models("a", "b", [a, b]).average
    assert row.interval == pytest.approx(tuple(expected), abs=0.5)
    assert (row.p_t, row.p_w, row.p_holm, row.clear) == (None, None, None, True)


@pytest.mark.parametrize(
    ("second", "p_t", "verdict"),
    [([50, 60], 1, "untested"), ([55, 65], None, "untested"), ([90], None, "untested")],
)
def test_scores_without_spread_claim_nothing(tmp_path, second, p_t, verdict):
    path = tmp_path / "scores.csv"
    path.write_text(
        HEADER + "a,x,0,50\na,x,1,60\n" + "".join(f"b,x,{i},{f1}\n" for i, f1 in enumerate(second))
    )
    comparison = compare_models("a", "b", path)
    assert (comparison.tasks[0].p_t, comparison.tasks[0].clear) == (p_t, False)
    assert comparison.verdict == verdict
    json.dumps(comparison.as_json(), allow_nan=False)


def test_a_task_on_other_data_is_left_out_and_takes_the_average_with_it():
    results = [result("a", "x"), result("b", "x"), result("a", "y"), result("b", "y", data="v2")]
    comparison = compare_models("a", "b", results)
    assert [row.task for row in comparison.tasks] == ["x"]
    assert comparison.average is None
    assert any(note.startswith("y is left out") for note in comparison.notes)


@pytest.mark.parametrize(
    ("b", "message"),
    [
        ("probed", "same protocol and data"),
        ("prbed", "Did you mean 'probed'"),
        ("a", "two different"),
    ],
)
def test_models_that_cannot_be_compared_are_refused(b, message):
    results = [result("a", "x"), result("probed", "x", protocol="probe")]
    with pytest.raises(InputError, match=message):
        compare_models("a", b, results)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,x,1,nan", "row 2: 'nan' is not a score"),
        ("a,x,1,101", "row 2: '101' is not a score"),
        ("a,x,1.5,50", "row 2: '1.5' is not a seed"),
        ("a,x,1,50\nb,x,1,", "row 3: 'f1' is empty"),
        ("a,x,1,50\na,x,1,51", "row 3: a has another score"),
        ("a,x,1,50\na,X,2,51", "row 3: the task 'X' was written 'x' before"),
        ("a,x,1,0.5\nb,x,1,0.6", "multiply them by 100"),
        ("a,x,1,50\nb,x,1,0.6", "no score of the model 'b' is above 1"),
        ("a,x,1,50\nb,x,1,60\na,y,1,0.5\nb,y,1,0.6", "no score of the task 'y' is above 1"),
        ("a,x,1,50\na,Average,1,50", "row 3: 'Average' is not a task"),
    ],
)
def test_a_bad_table_names_the_row(tmp_path, rows, message):
    path = tmp_path / "scores.csv"
    path.write_text(HEADER + rows)
    with pytest.raises(InputError, match=message):
        compare_models("a", "b", path)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.dictionaries(st.integers(0, 10**6), st.floats(2, 100), min_size=1, max_size=4),
    st.sampled_from([(",", "."), (";", ","), ("\t", ",")]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path_factory, scores, marks, encoding):
    separator, point = marks
    rows = [["Model", "TASK", "Seed", "F1"]]
    rows += [["a", "x", f"{seed}{point}0", repr(f1).replace(".", point)] for seed, f1 in scores.items()]
    path = tmp_path_factory.mktemp("table") / "scores.csv"
    path.write_text("\n".join(map(separator.join, rows)), encoding=encoding)
    assert read_seed_table(path)["a"]["x"].runs == scores


def test_two_models_of_a_study_are_averaged_over_its_tasks_even_from_several_suites(tmp_path):
    study({"a": "web"}, ["sentiment", "mine"]).write(tmp_path / "study.json")
    suites = {"sentiment": "disclosure", "tcfd": "disclosure", "mine": None}
    runs = [result(model, task, suite=suites[task]) for model in ("base", "a-lrd") for task in suites]
    comparison = compare_models("base", "a-lrd", store(tmp_path, runs))
    assert comparison.average.a == pytest.approx((runs[0].score + runs[2].score) / 2)


def test_an_accent_is_the_same_whether_or_not_it_is_composed(tmp_path):
    table = tmp_path / "scores.csv"
    table.write_text(HEADER + "caf\u00e9,\u00e9t\u00e9,1,70\ncafe\u0301,e\u0301te\u0301,2,80\n", "utf-8")
    means = {
        (model, task): score.mean
        for model, tasks in read_seed_table(table).items()
        for task, score in tasks.items()
    }
    assert means == {("caf\u00e9", "\u00e9t\u00e9"): 75}
