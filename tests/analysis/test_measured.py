"""The results that ship with the package."""

import pytest
from sklearn.metrics import f1_score

from hub_release.artifacts.results import load_results
from hub_release.classify.examples import TaskLoader, fitted_together
from hub_release.classify.protocols import load_protocol
from hub_release.core.bundled import bundled
from hub_release.tasks.task import load_tasks

RESULTS = load_results(bundled("eval/measured"))
each_result = pytest.mark.parametrize("result", RESULTS, ids=lambda r: f"{r.model}-{r.task}-{r.seed}")


@pytest.fixture(scope="module")
def loader(real_data):
    return TaskLoader(real_data)


@each_result
def test_a_score_is_scikit_learns_on_its_predictions_under_a_bundled_protocol(result):
    options = {} if result.metric == "f1" else {"average": "macro", "labels": range(len(result.labels))}
    expected = 100 * f1_score(result.gold, result.predictions, zero_division=0, **options)
    assert result.score == pytest.approx(expected)
    assert result.protocol == load_protocol(result.protocol.name).record
    assert (result.source or result.is_baseline) and not (result.demo or result.self_reported)


@each_result
def test_its_rows_are_those_that_the_task_gives_today(result, loader):
    protocol = load_protocol(result.protocol.name)
    [group] = fitted_together(load_tasks([result.task], prefer_suite=protocol.task_suite), protocol)
    [rows] = (data for data in loader.rows(group, protocol) if data.task.name == result.task)
    assert (result.data.hash, result.gold) == (rows.record.hash, rows.test.labels)
