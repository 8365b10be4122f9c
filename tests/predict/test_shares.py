"""Corrected shares, on made-up classifiers whose rates of mistakes are known."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from hub_release.artifacts.classifiers import ClassScore, ScoredRows
from hub_release.predict.findings import Share, label_shares
from hub_release.predict.shares import Estimator
from hub_release.tasks.kinds import TASK_KINDS
from hub_release.tasks.task import OnlyIf

[YES] = label_shares({"topic": ["yes"]})


def head(name, gold=None, predictions=None, texts="same", only_if=None, classes=()):
    scored = None if gold is None else ScoredRows(texts=texts, gold=gold, predictions=predictions)
    record = SimpleNamespace(scored=scored, classes=classes)
    return SimpleNamespace(
        name=name, kind=TASK_KINDS["binary"], labels=["no", "yes"], only_if=only_if, record=record
    )


def labelled(random, size, share, recall=0.8, false_alarms=0.15):
    gold = random.random(size) < share
    predictions = random.random(size) < np.where(gold, recall, false_alarms)
    return gold.astype(int).tolist(), predictions.astype(int).tolist()


def counts(estimator, **predictions):
    rows = zip(*predictions.values(), strict=True)
    labels = ({task: [["no", "yes"][at]] for task, at in zip(predictions, row, strict=True)} for row in rows)
    return estimator.counts(Counter(map(estimator.class_of, labels)))


def known_rates():
    """It finds 80%, and takes 10% of the others for yes."""
    return Estimator(YES, [head("topic", [1] * 1000 + [0] * 1000, [1] * 800 + [0] * 1100 + [1] * 100)])


def test_the_share_is_rogan_and_gladens():
    found = known_rates().finding((690, 310))
    assert (found.count, found.of, found.share) == (
        310,
        1000,
        pytest.approx((0.31 - 0.1) / (0.8 - 0.1), abs=1e-3),
    )


@pytest.mark.parametrize(("share", "recall"), [(0.1, 0.8), (0.3, 0.8), (0.9, 0.8), (0.05, 0.02)])
def test_intervals_hold_the_true_share(share, recall):
    random, held = np.random.default_rng(1), 0
    for _ in range(40):
        estimator = Estimator(YES, [head("topic", *labelled(random, 300, 0.3, recall, recall / 6))])
        gold, predictions = labelled(random, 400, share, recall, recall / 6)
        found = estimator.finding(counts(estimator, topic=predictions))
        held += found.low <= np.mean(gold) <= found.high
    assert held >= 35


def test_fewer_hits_than_mistakes_alone_would_give_leave_no_empty_interval():
    found = known_rates().finding((970, 30))
    assert (found.share, found.low) == (0, 0) and found.high > 0.03


def test_an_index_is_corrected_through_the_joint_labels():
    random, kind = (
        np.random.default_rng(2),
        Share(name="i", title="I", count={"vague": "yes"}, among={"topic": "yes"}),
    )

    def drawn(size, on_topic, vague):
        topic, said = labelled(random, size, on_topic)
        gold, predictions = labelled(random, size, vague, 0.9, 0.1)
        # Off the topic there is no label, and the classifier always says yes.
        gold, predictions = np.where(topic, gold, None).tolist(), np.where(topic, predictions, 1).tolist()
        return topic, said, gold, predictions

    test = drawn(4000, 0.8, 0.5)
    estimator = Estimator(
        kind, [head("topic", *test[:2]), head("vague", *test[2:], only_if=OnlyIf(task="topic", label="yes"))]
    )
    _, said, _, predictions = drawn(8000, 0.3, 0.2)
    found = estimator.finding(counts(estimator, topic=said, vague=predictions))
    assert found.count / found.of > 0.45 and found.low < 0.2 < found.high < 0.4
    apart = Estimator(kind, [head("topic", *test[:2]), head("vague", *test[2:], texts="others")])
    assert apart.finding(counts(apart, topic=said, vague=predictions)).low is None


def test_an_older_records_matrix_is_used_and_without_one_there_is_no_interval():
    scores = {"rows": 1000, "precision": 0, "recall": 0, "f1": 0}
    classes = [
        ClassScore(label="no", predicted_as=[900, 100], **scores),
        ClassScore(label="yes", predicted_as=[200, 800], **scores),
    ]
    assert Estimator(YES, [head("topic", classes=classes)]).finding((690, 310)) == known_rates().finding(
        (690, 310)
    )
    bare = Estimator(YES, [head("topic")]).finding((690, 310))
    assert (bare.share, bare.low, bare.high) == (0.31, None, None)


def test_documents_are_told_apart_by_their_difference_though_their_intervals_overlap():
    estimator = Estimator(YES, [head("topic", *labelled(np.random.default_rng(3), 80, 0.5))])
    documents = {"low": (1200, 800), "alike": (1195, 805), "high": (1000, 1000)}
    assert estimator.finding(documents["low"]).high > estimator.finding(documents["high"]).low
    assert estimator.told_apart(documents) == [("high", "low"), ("high", "alike")]
