"""`train`, `evaluate`, `merge` and `predict` on one another's output."""

import shutil
from types import SimpleNamespace

import datasets
import numpy as np
import pandas as pd
import pytest
import transformers
from scipy.special import softmax
from sklearn.metrics import f1_score

from hub_release import (
    InputError,
    compare_models,
    evaluate_models,
    load_classifier,
    load_results,
    merge_models,
    train_classifier,
)
from hub_release.analysis.build import report_folder
from hub_release.artifacts.classifiers import ROWS, training_hashes
from hub_release.classify.data import load_task_data
from hub_release.classify.finetune import FineTuner
from hub_release.core.bundled import bundled
from hub_release.space.boards import boards_of
from hub_release.space.snapshot import Snapshot
from hub_release.tasks.loading import load_task
from tests.evaluation.made_up import make_bert, rows_of, stock_logits, write_rows, write_task, write_yaml

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def brief(tmp_path_factory):
    return write_yaml(
        tmp_path_factory.mktemp("protocol") / "brief.yaml", extends="fast", epochs=2, min_steps=0
    )


def with_held_out(table):
    """Return a task file that keeps `train` from scoring the table by folds."""
    task = load_task(table)
    keys = {"name": task.name, "kind": task.kind, "labels": task.labels, "train": table.name}
    return write_yaml(table.with_suffix(".yaml"), held_out=0.2, **keys)


@pytest.fixture
def table(tmp_path):
    write_rows(tmp_path / "mine.csv", [row[:2] for row in rows_of("multiclass", 120, 1, noise=0.3)])
    return tmp_path / "mine.csv"


@pytest.fixture
def steps(monkeypatch):
    taken = []
    step = FineTuner.step
    monkeypatch.setattr(FineTuner, "step", lambda self, *batch: taken.append(1) or step(self, *batch))
    return taken


@pytest.mark.parametrize("folds", [None, 5])
def test_train_and_evaluate_store_the_same_result_and_either_folder_opens(
    tiny_model, brief, table, tmp_path, folds
):
    # Without being told, `train` scores a small table by five folds.
    options = {"tasks": [table if folds else with_held_out(table)], "protocol": brief}
    [task] = train_classifier(tiny_model, tmp_path / "trained", **options).tasks
    [evaluated, _, tfidf] = evaluate_models(
        [tiny_model], tmp_path / "evaluated", seeds=1, folds=folds, **options
    )
    [trained] = load_results(tmp_path / "trained")
    for key in ("fingerprint", "predictions", "score", "data"):
        assert getattr(trained, key) == getattr(evaluated, key)
    assert (task.score, task.baseline, task.scored.predictions) == (
        trained.score,
        tfidf.score,
        trained.predictions,
    )
    if folds:
        assert trained.gold == [row[1] for row in rows_of("multiclass", 120, 1, noise=0.3)[1:]]
        assert sorted(set(trained.details["fold_of_row"])) == [0, 1, 2, 3, 4]
        assert len(training_hashes(tmp_path / "trained")) == 120
        assert trained.score == pytest.approx(
            100 * f1_score(trained.gold, trained.predictions, average="macro")
        )
    for folder in (tmp_path / "trained", tmp_path / "evaluated"):
        assert compare_models("tfidf", "tiny", folder).average.delta == pytest.approx(
            task.score - tfidf.score
        )
        assert "tiny" in {row.name for board in boards_of(Snapshot.of_folder(folder)) for row in board.rows}
        report_folder(folder)
        assert "tiny" in (folder / "report/scores.csv").read_text()
    assert load_classifier(tmp_path / "trained").predict(["a 1 1"])


def test_a_disclosure_score_does_not_depend_on_which_task_was_asked_for(tiny_model, brief, tmp_path, steps):
    options = {"data": bundled("training/demo"), "protocol": brief, "seeds": 1, "baselines": False}
    suite = evaluate_models([tiny_model], tmp_path / "suite", suite="disclosure", **options)
    one_fit = len(steps)
    [alone] = evaluate_models([tiny_model], tmp_path / "alone", tasks=["disclosure/sentiment"], **options)
    assert (alone.fingerprint, alone.details["confidence"]) == (
        suite[1].fingerprint,
        suite[1].details["confidence"],
    )
    assert len(steps) == 2 * one_fit
    assert (
        evaluate_models([tiny_model], tmp_path / "alone", tasks=["disclosure/tcfd"], **options)[0].score
        == suite[4].score
    )
    assert len(steps) == 2 * one_fit
    record = train_classifier(tiny_model, tmp_path / "trained", data=options["data"], protocol=brief)
    assert [task.score for task in record.tasks] == [result.score for result in suite]


def test_fast_scores_the_last_epoch(tiny_model, brief, table, tmp_path):
    results = evaluate_models([tiny_model], tmp_path, tasks=[table], protocol=brief, baselines=False)
    assert [(result.details["best_epoch"], result.details["validation_scores"]) for result in results] == [
        (2, [])
    ]


@pytest.mark.parametrize("folds", [None, 3])
def test_a_classifier_is_not_scored_on_the_table_that_it_learnt(tiny_model, brief, table, tmp_path, folds):
    classifier = tmp_path / "classifier"
    train_classifier(tiny_model, classifier, tasks=[table if folds else with_held_out(table)], protocol=brief)
    renamed = shutil.copy(table, tmp_path / "renamed.csv")
    with pytest.raises(InputError, match="was trained on rows of the task renamed"):
        evaluate_models([classifier], tmp_path / "out", tasks=[renamed], protocol="probe")
    write_rows(tmp_path / "other.csv", [row[:2] for row in rows_of("multiclass", 60, 7)])
    assert evaluate_models([classifier], tmp_path / "out", tasks=[tmp_path / "other.csv"], protocol="probe")
    (classifier / ROWS).unlink()  # as on the Hub
    with pytest.raises(InputError, match="was trained on rows of the task mine"):
        evaluate_models([classifier], tmp_path / "out", tasks=[table], protocol="probe")


@pytest.mark.parametrize("kinds", [["binary", "multiclass"], ["binary"]])
def test_a_soup_of_classifiers_keeps_their_tasks_without_their_scores(tiny_model, brief, tmp_path, kinds):
    only_if = {"multiclass": {"only_if": {"task": "binary", "label": "yes"}}}
    tasks = [write_task(tmp_path, kind, **only_if.get(kind, {})) for kind in kinds]
    for seed in (1, 2):
        train_classifier(tiny_model, tmp_path / f"c{seed}", tasks=tasks, protocol=brief, seed=seed)
    merge_models("soup", [tmp_path / "c1", tmp_path / "c2"], out=tmp_path / "soup")
    soup = load_classifier(tmp_path / "soup")
    texts = [row[0] for row in rows_of("binary", 20, 9)[1:]]
    assert [(task.name, task.record) for task in soup.tasks] == [(kind, None) for kind in kinds]
    for answers, logits in zip(soup.predict(texts), stock_logits(tmp_path / "soup", texts), strict=True):
        np.testing.assert_allclose(
            list(answers["binary"].probabilities.values()), softmax(logits[:2]), atol=1e-4
        )
        assert ("multiclass" in answers) == (len(kinds) > 1 and answers["binary"].labels == ["yes"])
    assert evaluate_models([tmp_path / "soup"], tmp_path / "out", tasks=tasks, protocol="probe")
    with pytest.raises(InputError, match="was trained on rows"):
        evaluate_models([tmp_path / "soup"], tmp_path / "out", tasks=[tmp_path / "binary-train.csv"])


def test_a_corrected_licence_refreshes_the_record_with_no_training(tiny_model, brief, tmp_path, steps):
    out = tmp_path / "out"
    train_classifier(tiny_model, out, tasks=[write_task(tmp_path, license="MIT")], protocol=brief)
    steps.clear()
    (out / "example.py").write_text("print('mine')")
    train_classifier(tiny_model, out, tasks=[write_task(tmp_path, license="CC BY 4.0")], protocol=brief)
    assert not steps and load_classifier(out).tasks[0].record.data_license == "CC BY 4.0"


def test_a_full_disk_is_found_before_training(tiny_model, brief, table, tmp_path, steps, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    with pytest.raises(InputError, match="Free some space"):
        train_classifier(tiny_model, tmp_path / "out", tasks=[table], protocol=brief)
    assert not steps


@pytest.mark.parametrize("convert", [lambda frame: frame, datasets.Dataset.from_pandas])
def test_a_frame_is_a_task_and_a_loaded_classifier_labels_its_column(
    tiny_model, brief, table, tmp_path, convert
):
    frame = convert(pd.read_csv(table))
    [ours] = train_classifier(tiny_model, tmp_path / "frame", tasks=frame, protocol=brief).tasks
    [theirs] = train_classifier(tiny_model, tmp_path / "file", tasks=[table], protocol=brief).tasks
    assert (ours.data.hash, ours.score) == (theirs.data.hash, theirs.score)
    classifier = load_classifier(tmp_path / "frame")
    stock = transformers.pipeline("text-classification", model=str(tmp_path / "frame"))(list(frame["text"]))
    for answers, expected in zip(classifier.predict(frame["text"]), stock, strict=True):
        assert answers["table"].labels == [expected["label"]]
        assert answers["table"].probabilities[expected["label"]] == pytest.approx(expected["score"], abs=1e-4)
    for wrong in ("one text", ["a", None]):
        with pytest.raises(InputError, match="text"):
            classifier.predict(wrong)


@pytest.mark.parametrize("family", ["XLMRoberta", "Camembert", "Roberta", "Electra", "MPNet", "GPT2"])
def test_every_family_is_trained_calibrated_and_loaded(tiny_model, brief, table, tmp_path, family):
    if family == "GPT2":  # its head has no bias
        stock = transformers.AutoTokenizer.from_pretrained(tiny_model)
        config = {"n_embd": 16, "n_layer": 1, "n_head": 2, "pad_token_id": stock.pad_token_id}
        transformers.GPT2Model(transformers.GPT2Config(vocab_size=len(stock), **config)).save_pretrained(
            tmp_path / "m"
        )
        stock.save_pretrained(tmp_path / "m")
    else:
        make_bert(tmp_path / "m", tiny_model, family)
    [task] = train_classifier(
        tmp_path / "m", tmp_path / "out", tasks=[with_held_out(table)], protocol=brief
    ).tasks
    [result] = load_results(tmp_path / "out")
    texts = load_task_data(load_task(table), None).test.texts
    expected = softmax(stock_logits(tmp_path / "out", texts), axis=1)
    assert task.temperature != 1 and result.predictions == expected.argmax(1).tolist()
    np.testing.assert_allclose(result.details["confidence"], expected.max(1), atol=1e-3)
    answers = load_classifier(tmp_path / "out").predict(texts)
    np.testing.assert_allclose(
        [list(answer["mine"].probabilities.values()) for answer in answers], expected, atol=1e-4
    )


def test_many_classes_get_their_commonest_confusions_and_no_matrix(tiny_model, brief, tmp_path):
    write_rows(tmp_path / "t.csv", [["text", "label"], *([f"text n{n}x", f"c{n % 30}"] for n in range(300))])
    tasks = [with_held_out(tmp_path / "t.csv")]
    [task] = train_classifier(tiny_model, tmp_path / "out", tasks=tasks, protocol=brief).tasks
    assert not any(scores.predicted_as for scores in task.classes)
    wrong = [
        (task.labels[a], task.labels[b])
        for a, b in zip(task.scored.gold, task.scored.predictions, strict=True)
        if a != b
    ]
    assert sorted(wrong) == sorted(
        (scores.label, other) for scores in task.classes for other in scores.mistaken_for
    )
