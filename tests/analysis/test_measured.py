"""The results that ship with the package."""

from collections import Counter

import pytest
from sklearn.metrics import f1_score

from hub_release.analysis.claims import base_gaps, study_claims
from hub_release.analysis.compare import compare_models
from hub_release.analysis.scores import build_rankings
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.results import load_results, read_results
from hub_release.artifacts.verdicts import claims_in, verdicts_in
from hub_release.classify.examples import TaskLoader, group_by_classifier
from hub_release.classify.protocols import load_protocol
from hub_release.core.bundled import bundled
from hub_release.study.graph import Graph
from hub_release.tasks.loading import load_tasks

pytestmark = pytest.mark.long

RESULTS = load_results(bundled("eval/measured"))


@pytest.fixture(scope="module")
def loader(real_data):
    return TaskLoader(real_data)


def stock_score(result):
    assert not result.absent_classes
    options = {} if result.metric == "f1" else {"average": "macro"}
    return 100 * f1_score(result.gold, result.predictions, zero_division=0, **options)


@pytest.mark.parametrize("folder", ["eval/measured", "eval/measured/small"])
def test_no_shipped_file_is_taken_for_a_damaged_result(folder):
    assert read_results(bundled(folder))[1] == []


def test_each_score_is_scikit_learns_on_its_predictions_and_of_a_public_model():
    for result in RESULTS:
        assert result.score == pytest.approx(stock_score(result))
        assert (result.source or result.is_baseline) and not (result.demo or result.self_reported)


def test_the_default_suite_is_scored_under_todays_protocol_and_with_no_gaps():
    fast = load_protocol("fast")
    for ranking in build_rankings(result for result in RESULTS if result.suite == fast.default_suite):
        assert ranking.protocol == fast.record and ranking.is_whole_suite
        assert all(model.average for model in ranking.models.values())


@pytest.mark.parametrize("ranking", build_rankings(RESULTS), ids=lambda ranking: ranking.label)
def test_a_boards_rows_are_those_that_its_tasks_give_today(ranking, loader):
    protocol = load_protocol(ranking.protocol.name)
    tasks = load_tasks(f"{ranking.suite}/{task}" if ranking.suite else task for task in ranking.data)
    for group in group_by_classifier(tasks, protocol):
        for rows in loader.task_data(group, protocol):
            result = ranking.result_of(rows.task.name)
            assert (result.data.hash, result.gold) == (rows.record.hash, rows.test.labels)


def test_the_small_study_is_todays_and_its_scores_are_those_of_its_predictions():
    layout = Layout(bundled("eval/measured/small"))
    study = layout.study()
    results = load_results(layout.root)
    runs = Counter((result.model, result.task) for result in results)
    graph = Graph("small")
    assert (study.questions, study.tasks) == (graph.record.questions, graph.record.tasks)
    assert study.variants.keys() == {*graph.variants, "search"}  # whose score is why that merge was removed
    for name in study.variants:
        seeds = graph.study.evaluate.seeds_for.get(name, graph.study.evaluate.seeds)
        assert all(runs[name, task] == seeds for task in study.tasks)
    assert len({result.protocol.hash for result in results}) == 1
    for result in results:
        assert result.score == pytest.approx(stock_score(result))


def test_the_small_studys_stored_claims_and_verdicts_are_those_of_its_results():
    layout = Layout(bundled("eval/measured/small"))
    study = layout.study()
    [ranking] = build_rankings(load_results(layout.root), study.tasks)
    stored = claims_in(layout.report)
    for claim, fresh in zip(stored.claims, study_claims(study, ranking, layout).claims, strict=True):
        assert (claim.answer, claim.gap.interval) == (fresh.answer, pytest.approx(fresh.gap.interval))
    for claim in base_gaps(stored):
        [verdict] = verdicts_in([layout.verdict(claim.b)])
        assert (verdict.scores[-1].interval, verdict.scores[-1].verdict) == (
            claim.gap.interval,
            claim.gap.verdict,
        )


def test_the_figure_of_gaps_has_the_verdicts_of_the_questions_on_kinds_of_text_and_no_other():
    stored = claims_in(Layout(bundled("eval/measured/small")).report)
    drawn = {(claim.b, gap.task): gap.verdict for claim in base_gaps(stored) for gap in claim.text_kinds}
    asked = {(claim.b, claim.gap.task): claim.gap.verdict for claim in stored.questions}
    kinds_asked = [("a-s-d-lrd", kind) for kind in ("company", "policy", "debate")]
    assert {key: verdict for key, verdict in drawn.items() if verdict} == {
        key: asked[key] for key in kinds_asked
    }


@pytest.mark.parametrize("names", [("base", "d-lrd"), ("base (small)", "d-lrd (small)")])
def test_compare_on_the_board_knows_the_models_of_the_study(names):
    in_study = compare_models("base", "d-lrd", bundled("eval/measured/small"))
    assert compare_models(*names, bundled("eval/measured")).average == in_study.average
