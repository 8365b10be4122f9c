import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score

from hub_release.analysis.compare import compare_models
from hub_release.analysis.scores import summarize
from hub_release.artifacts.results import BASELINES
from hub_release.artifacts.significance import (
    Estimate,
    Spread,
    decide,
    decide_together,
    holm,
    score_interval,
    task_scores,
)
from tests.analysis.made_up import result
from tests.analysis.simulated import Setting


@pytest.mark.parametrize(
    "setting",
    [
        Setting(seeds=(1, 1), tasks=3, rows=100),
        Setting(rows=60),
        Setting(seeds=(1, 1), shares=(0.97, 0.03), guesses=True),
    ],
)
def test_models_of_equal_skill_are_told_apart_at_most_6_times_in_100(setting):
    found = setting.trials(400)
    assert found["better"] + found["worse"] <= 0.06 and found["any task"] <= 0.06


@pytest.mark.parametrize("seeds", [1, 3])
def test_eight_points_on_five_tasks_end_in_a_verdict(seeds):
    assert Setting(seeds=(seeds, seeds), tasks=5, rows=320, gain=0.08).trials(20)["better"] == 1


def test_holm_steps_down_and_never_falls():
    corrected = holm({"a": 0.01, "b": 0.04, "c": 0.03, "d": 0.005, "e": 0.6, "f": 0.7})
    assert corrected == pytest.approx({"a": 0.05, "b": 0.12, "c": 0.12, "d": 0.03, "e": 1, "f": 1})


def test_an_interval_leaves_out_zero_exactly_where_holms_procedure_rejects():
    random = np.random.default_rng(0)
    for size in random.integers(1, 9, 200):
        samples = random.normal(random.normal(0, 2, (size, 1)), 1, (size, 4))
        gaps = {
            place: Estimate.of(each.mean(), Spread(each.var(ddof=1), 3), np.zeros((4, 0)))
            for place, each in enumerate(samples)
        }
        expected = holm(dict(enumerate(stats.ttest_1samp(samples, 0, axis=1).pvalue)))
        for place, decision in decide_together(gaps).items():
            low, high = decision.interval
            assert (decision.verdict == "unclear") == (low <= 0 <= high) == (expected[place] >= 0.05)


def test_the_interval_is_the_jackknifes_of_scikit_learns_score():
    run = result("m", "x", kind="multiclass", rows=40)
    left_out = [
        100 * f1_score(np.delete(run.gold, row), np.delete(run.predictions, row), average="macro")
        for row in range(40)
    ]
    expected = stats.t.interval(0.95, 39, run.score, np.sqrt(39 * np.var(left_out)))
    assert score_interval([run]) == pytest.approx(expected)


def test_a_perfect_score_on_few_rows_is_not_certain():
    low, high = score_interval([result("m", "x", kind="multiclass", skill=1, rows=50)])
    assert (low, high) == pytest.approx((100 * 0.05 ** (1 / 50), 100), abs=0.5)


def copies(run, tasks, **details):
    return [run.model_copy(update={"task": task, "details": details}) for task in tasks]


def test_tasks_on_the_same_texts_are_no_further_evidence():
    a, b = result("tfidf", "x", weights=BASELINES["tfidf"]), result("b", "x", skill=0.9)
    alone = np.ptp(decide([a], [b]).interval)
    shared = {"examples": list(range(500, 620)), "fitted_together": list("wxyz")}
    for details, width in [(shared, alone), ({}, alone / 2)]:
        average = compare_models("tfidf", "b", copies(a, "wxyz") + copies(b, "wxyz", **details)).average
        assert np.ptp(average.interval) == pytest.approx(width, rel=0.02)


def test_rows_of_one_text_count_once():
    run = result("m", "x", skill=0.5)
    twice = {
        "gold": run.gold * 2,
        "predictions": run.predictions * 2,
        "details": {"examples": [*range(120)] * 2},
    }
    assert score_interval([run.model_copy(update=twice)]) == pytest.approx(score_interval([run]))


@pytest.mark.parametrize("examples", [[0] * 120, "many", [1, 2], [2**70] * 120, [None] * 120])
def test_a_submissions_details_change_no_interval_of_ours(examples):
    ours, details = result("m", "x"), {"examples": examples, "fitted_together": ["x", "y"]}
    theirs = result("other", "x", self_reported=True, details=details)
    assert summarize([theirs, ours])[0].models["m"].average.interval == score_interval([ours])
    assert summarize([theirs])[0].models["other (self-reported)"].average.interval


def test_a_pool_of_models_narrows_an_interval_unless_the_model_is_far_less_stable():
    def runs(name, spread):
        return [result(name, "x", seed, skill=0.6 + spread * seed, rows=400) for seed in (0, 1, 2)]

    scores = task_scores({name: runs(name, 0) for name in "abcdefgh"} | {"unstable": runs("unstable", -0.3)})
    pooled = Spread.pooled(list(scores.values()))
    assert scores["b"].minus(scores["a"], pooled).freedom > scores["b"].minus(scores["a"]).freedom
    assert scores["unstable"].minus(scores["a"], pooled) == scores["unstable"].minus(scores["a"])
