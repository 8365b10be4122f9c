import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score

from hub_release.analysis.scores import build_rankings, cautions
from hub_release.artifacts.registry import load_reported
from hub_release.core.errors import InputError
from hub_release.tasks.kinds import TASK_KINDS
from hub_release.tasks.suites import suite_tasks, suites
from tests.analysis.made_up import result, study


def test_means_and_deviations_are_numpys_and_an_average_spreads_over_the_seeds_averages():
    results = [result("m", task, seed) for task in "xy" for seed in (1, 2, 3)]
    table = np.array([run.score for run in results]).reshape(2, 3)
    (ranking,) = build_rankings(results)
    model = ranking.models["m"]
    assert (model.tasks["x"].mean, model.tasks["x"].sd) == pytest.approx(
        (table[0].mean(), table[0].std(ddof=1))
    )
    assert (model.average.mean, model.average.sd) == pytest.approx((table.mean(), table.mean(0).std(ddof=1)))
    assert model.average.seeds == [1, 2, 3]


@pytest.mark.parametrize("kind", ["binary", "retrieval", "multiclass", "multilabel"])
def test_the_interval_over_rows_is_as_wide_as_scipys_bootstrap(kind):
    run = result("m", "x", kind=kind, protocol="probe", skill=0.6)
    gold = np.array(run.gold)
    predictions = np.array(run.predictions)
    expected = stats.bootstrap(
        [np.arange(len(gold))],
        lambda rows: TASK_KINDS[kind].score(gold[rows], predictions[rows], len(run.labels)),
        method="percentile",
        n_resamples=2000,
        rng=0,
    ).confidence_interval
    measured = build_rankings([run])[0].models["m"].tasks["x"]
    assert measured.sd is None
    assert np.ptp(measured.interval) == pytest.approx(np.ptp(expected), rel=0.06)


@pytest.mark.parametrize(
    ("kind", "average"), [("binary", "binary"), ("multiclass", "macro"), ("multilabel", "macro")]
)
def test_a_draw_scores_as_scikit_learn_does(kind, average):
    run = result("m", "x", kind=kind, rows=30)
    counts = np.random.default_rng(0).integers(3, size=30)
    sums = np.tensordot(counts, TASK_KINDS[kind].statistics(run.gold, run.predictions, len(run.labels)), 1)
    expected = 100 * f1_score(run.gold, run.predictions, average=average, sample_weight=counts)
    assert TASK_KINDS[kind].score_of_sums(sums) == pytest.approx(expected)


def test_an_interval_does_not_depend_on_the_other_models_or_their_order():
    mine = [result("m", "x", seed) for seed in (1, 2)]
    alone = build_rankings(mine)[0].models["m"].average.interval
    assert build_rankings([result("a", "x"), *reversed(mine)])[0].models["m"].average.interval == alone


def test_an_average_needs_every_task():
    results = [result("whole", "x", skill=0), result("whole", "y", skill=0), result("part", "x", skill=1)]
    (ranking,) = build_rankings(results)
    assert list(ranking.models) == ["whole", "part"]
    assert ranking.models["part"].average is None
    assert build_rankings(results, ["x", "y", "z"])[0].models["whole"].average is None
    assert build_rankings(results, ["x"])[0].models["part"].average.mean == 100


def test_other_protocols_data_and_demo_figures_are_ranked_apart():
    results = [result(model, task) for model in "abc" for task in "xy"]
    results += [result("d", "x", data="v2"), result("d", "y"), result("e", "x", protocol="probe")]
    results += [result("f", "x", demo=True)]
    scored = [
        {name: list(model.tasks) for name, model in ranking.models.items()}
        for ranking in build_rankings(results)
    ]
    assert scored[0] == {"a": ["x", "y"], "b": ["x", "y"], "c": ["x", "y"], "d": ["y"]}
    assert sorted(scored[1:], key=list) == [{"d": ["x", "y"]}, {"e": ["x"]}, {"f": ["x"]}]


def test_scores_of_other_weights_or_of_a_submission_are_never_pooled():
    new = result("m", "x", 2, weights="new", finished="2026-02-01T00:00:00+00:00")
    (ranking,) = build_rankings([new, result("m", "x", 1), result("m", "x", 3, self_reported=True)])
    seeds = {name: model.tasks["x"].seeds for name, model in ranking.models.items()}
    assert seeds == {"m": [2], "m (self-reported)": [3]}


def test_results_that_name_one_data_and_hold_other_rows_are_refused():
    with pytest.raises(InputError, match=r"'edited'.*'x'"):
        build_rankings([result("a", "x"), result("edited", "x", gold=[0] * 120)])


def test_exactly_the_reported_averages_that_miss_their_rows_mean_are_flagged():
    models = load_reported().models
    means = {name: np.mean([score.mean for score in model.scores.values()]) for name, model in models.items()}
    off = {name for name, model in models.items() if abs(means[name] - model.average.mean) > 0.1}
    flagged = {
        name for name, model in models.items() if any("not the mean" in text for text in model.cautions)
    }
    assert off == flagged == {"climatebert", "soup-cx", "norm-cx"}


def test_only_the_papers_study_shows_the_papers_scores():
    reported = load_reported()
    assert reported.is_about(reported.study)
    assert not reported.is_about(study({"a": "academic"}, reported.study.tasks))
    assert not reported.is_about(study({"a": "academic"}, ["verdicts"], name=reported.study.name))


def test_one_more_task_takes_no_average_away():
    first = [result(model, task) for model in "ab" for task in ("x", "y")]
    later = "2026-02-01T00:00:00+00:00"
    [before] = build_rankings(first)
    [after] = build_rankings([*first, result("a", "z", finished=later)])
    assert after.tasks == ["x", "y", "z"]
    assert [after.models[name].average.mean for name in "ab"] == [
        before.models[name].average.mean for name in "ab"
    ]
    [both] = build_rankings([*first, *(result(model, "z", finished=later) for model in "ab")])
    assert both.averaged == ["x", "y", "z"]


def test_each_suite_has_its_own_average():
    paper = suite_tasks("paper")
    extended = suite_tasks("extended")
    runs = [result("a", task) for task in {*paper, *extended, "mine"}] + [
        result("b", task) for task in extended
    ]
    first, second = build_rankings(runs)
    assert (first.tasks, first.averaged, second.tasks) == ([*paper, "mine"], paper, extended)
    assert first.models["b"].average is None and "extended suite" in second.label
    assert second.models["b"].average.mean == pytest.approx(np.mean([run.score for run in runs[-7:]]))
    assert [ranking.suite for ranking in build_rankings(runs[-7:], paper)] == ["extended"]


def test_the_disclosure_suite_is_told_by_its_results_and_never_by_its_tasks_names():
    five = suites()["disclosure"]
    paper = suites()["paper"]
    hub = [result("a", task) for task in paper] + [result("b", task) for task in five]
    joint = [
        result(model, task, data="own", suite="disclosure") for model in ("a", "b", "tfidf") for task in five
    ]
    for study_tasks in ((), paper):
        rankings = {ranking.suite: ranking for ranking in build_rankings(hub + joint, study_tasks)}
        assert {suite: ranking.averaged for suite, ranking in rankings.items()} == {
            None: paper,
            "disclosure": five,
        }
        for runs, ranking in [(hub[:9], rankings[None]), (joint[:5], rankings["disclosure"])]:
            assert ranking.models["a"].average.mean == pytest.approx(np.mean([run.score for run in runs]))
        assert rankings["disclosure"].models["tfidf"].average
    assert [ranking.suite for ranking in build_rankings(hub[9:])] == [None]
    [part] = build_rankings(joint[:1])
    assert part.averaged == five[:1] and "part of the disclosure suite" in part.label
    named_alike = [result("a", task, details={"fitted_together": five}) for task in five]
    assert [ranking.suite for ranking in build_rankings(named_alike)] == [None]


def test_a_class_with_no_test_row_is_left_out_of_the_score_and_named():
    run = result("m", "x", kind="multiclass", skill=1, labels=["a", "b", "c"])
    [ranking] = build_rankings([run.model_copy(update={"labels": ["a", "b", "c", "rare"]})])
    assert "'rare'" in ranking.notes[0]


def test_texts_that_were_cut_are_counted_beside_the_score():
    runs = [result("m", task, details={"cut": cut, "max_length": 256}) for task, cut in [("x", 37), ("y", 0)]]
    (note,) = cautions(build_rankings(runs)[0], ["m"])
    assert "256" in note and note.endswith("x (37 of 120).")
