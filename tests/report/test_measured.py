"""The results that ship with the package."""

import pytest
from sklearn.metrics import f1_score

from hub_release.artifacts.results import load_results
from hub_release.core.bundled import bundled
from hub_release.harness.rows import task_rows
from hub_release.harness.settings import load_protocol
from hub_release.report.scores import summarize
from hub_release.tasks.task import load_task

RESULTS = load_results(bundled("eval/measured"))
each_result = pytest.mark.parametrize("result", RESULTS, ids=lambda r: f"{r.model}-{r.task}-{r.seed}")


@each_result
def test_a_score_is_scikit_learns_on_its_predictions_under_a_bundled_protocol(result):
    options = {} if result.metric == "f1" else {"average": "macro", "labels": range(len(result.labels))}
    expected = 100 * f1_score(result.gold, result.predictions, zero_division=0, **options)
    assert result.score == pytest.approx(expected)
    assert result.protocol == load_protocol(result.protocol.name).record
    assert result.source and not (result.demo or result.self_reported)


@each_result
def test_its_rows_are_those_that_the_task_gives_today(result, real_data):
    rows = task_rows(load_task(result.task), load_protocol(result.protocol.name), real_data)
    assert (result.data.hash, result.gold) == (rows.record.hash, rows.test.labels)


def test_the_manual_gives_each_shipped_score():
    page = bundled("docs/reproduction.md").read_text(encoding="utf-8").splitlines()
    scores = [
        (task, score.mean)
        for ranking in summarize(RESULTS)
        for model in ranking.models.values()
        for task, score in model.tasks.items()
    ]
    assert scores
    for task, mean in scores:
        assert any(f"`{task}`" in line and f"| {mean:.1f}" in line for line in page), task
