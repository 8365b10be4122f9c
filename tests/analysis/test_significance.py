from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score

from hub_release.analysis.compare import compare_models
from hub_release.analysis.gaps import Pair
from hub_release.analysis.scores import build_rankings
from hub_release.analysis.seed_tests import holm
from hub_release.artifacts.intervals import Estimate, fold_dispersion, interval_of, jackknife, mean_over_seeds
from hub_release.artifacts.results import BASELINES
from hub_release.artifacts.scores import outscores, score_interval
from tests.analysis.made_up import result
from tests.analysis.simulated import Setting


@pytest.mark.parametrize(
    "setting",
    [Setting(seeds=(1, 1), folds=2, tasks=6, rows=100, training_sd=0.05), Setting(rows=60, training_sd=0.03)],
    ids=["folds", "seeds"],
)
def test_equal_models_with_unstable_training_are_told_apart_at_most_7_times_in_100(setting):
    verdicts = setting.verdicts(300)
    assert verdicts["better"] + verdicts["worse"] <= 0.07


@pytest.mark.parametrize("setting", [Setting(seeds=(1, 1), folds=2), Setting()], ids=["folds", "seeds"])
def test_eight_points_on_five_tasks_end_in_a_verdict(setting):
    assert replace(setting, tasks=5, gain=0.08).verdicts(20)["better"] >= 0.95


def test_one_seed_on_a_fixed_split_has_no_verdict():
    assert Setting(seeds=(1, 3), gain=0.2).verdicts(3) == {"untested": 1}


def test_holm_steps_down_and_never_falls():
    corrected = holm({"a": 0.01, "b": 0.04, "c": 0.03, "d": 0.005, "e": 0.6, "f": 0.7})
    assert corrected == pytest.approx({"a": 0.05, "b": 0.12, "c": 0.12, "d": 0.03, "e": 1, "f": 1})


def mean_of_rows(values, **fields):
    """Estimate a plain mean, whose variance is known from textbooks."""
    left_out = (values.sum() - values) / (len(values) - 1)
    return Estimate(values.mean(), np.arange(len(values)), jackknife(left_out), **fields)


def test_the_dispersion_of_a_mean_is_the_folds_mean_square_over_the_rows_variance():
    random = np.random.default_rng(0)
    folds = np.repeat([0, 1, 2], [200, 300, 500])
    tasks = [random.normal(np.array([0, 0.1, 0.2])[folds]) for _ in range(4)]
    ratios = [stats.f_oneway(*(values[folds == fold] for fold in range(3))).statistic for values in tasks]
    dispersion = fold_dispersion([mean_of_rows(values, folds=folds) for values in tasks])
    assert dispersion == pytest.approx((np.mean(ratios), 8), rel=0.02)


def test_the_variance_over_rows_and_seeds_is_that_of_a_two_way_analysis_of_variance():
    random = np.random.default_rng(0)
    table = random.normal(size=(4, 1)) + random.normal(0, 5, size=(1, 50)) + random.normal(size=(4, 50))
    seeds = table.mean(axis=1).var(ddof=1) / 4
    rows = table.mean(axis=0).var(ddof=1) / 50
    residuals = table - table.mean(axis=0) - table.mean(axis=1, keepdims=True) + table.mean()
    both = np.square(residuals).sum() / (3 * 49) / table.size
    estimate = mean_over_seeds(dict(enumerate(map(mean_of_rows, table))))
    interval = interval_of(estimate, fold_dispersion([estimate]))
    expected = stats.t.interval(0.95, interval.df, table.mean(), np.sqrt(seeds + rows - both))
    assert interval[:2] == pytest.approx(expected) and 3 < interval.df < 52


def test_folds_that_disagree_widen_the_interval_of_every_task():
    def pair(training_sd):
        runs = Setting(seeds=(1, 1), folds=2, tasks=8, training_sd=training_sd).results(
            np.random.default_rng(0)
        )
        return Pair.of(build_rankings(runs)[0], "a", "b")

    steady = pair(0)
    unstable = pair(0.1)
    assert unstable.dispersion.factor > 3 * steady.dispersion.factor
    for narrow, wide in zip(steady.by_task(), unstable.by_task(), strict=True):
        assert np.ptp(wide.interval) > 1.4 * np.ptp(narrow.interval)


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
    assert (low, high) == pytest.approx((stats.beta.ppf(0.05, 50, 1) * 100, 100))


def copies(run, tasks, **details):
    """Repeat a run as several tasks with the same rows and predictions."""
    return [run.model_copy(update={"task": task, "details": details}) for task in tasks]


def test_tasks_on_the_same_texts_are_no_further_evidence():
    a = result("tfidf", "x", weights=BASELINES["tfidf"])
    b = result("b", "x", skill=0.9)
    alone = np.ptp(compare_models("tfidf", "b", [a, b]).average.interval)
    shared = {"examples": list(range(500, 620)), "fitted_together": list("wxyz")}
    for details, width in [(shared, alone), ({}, alone / 2)]:
        average = compare_models("tfidf", "b", copies(a, "wxyz") + copies(b, "wxyz", **details)).average
        assert np.ptp(average.interval) == pytest.approx(width, rel=0.02)


def test_rows_of_one_text_or_group_count_once():
    run = result("m", "x", skill=0.5)
    twice = {
        "gold": run.gold * 2,
        "predictions": run.predictions * 2,
        "details": {"examples": [*range(120)] * 2},
    }
    assert score_interval([run.model_copy(update=twice)]) == pytest.approx(score_interval([run]))


@pytest.mark.parametrize("key", ["examples", "fold_of_row"])
@pytest.mark.parametrize("ids", ["many", [1, 2], [2**70] * 120, [None] * 120])
def test_a_result_with_malformed_details_is_refused(key, ids):
    with pytest.raises(ValueError, match="details"):
        result("other", "x", self_reported=True, details={key: ids})


def test_a_submissions_details_change_no_interval_of_ours():
    ids = [0] * 120
    ours = result("m", "x")
    details = {"examples": ids, "fold_of_row": ids, "fitted_together": ["x", "y"]}
    theirs = result("other", "x", self_reported=True, details=details)
    assert build_rankings([theirs, ours])[0].models["m"].average.interval == score_interval([ours])
    assert build_rankings([theirs])[0].models["other (self-reported)"].average.interval


@pytest.mark.parametrize(("skill", "expected"), [(0.9, True), (0.42, False)])
def test_a_saved_classifier_is_set_against_a_baseline_without_a_second_seed(skill, expected):
    tfidf = result("tfidf", "x", weights=BASELINES["tfidf"], skill=0.4)
    assert outscores(result("mine", "x", skill=skill), tfidf) == expected
