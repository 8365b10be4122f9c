import csv
import json
import shutil

import numpy as np
import pytest
import torch
from scipy.special import expit, softmax
from sklearn.metrics import confusion_matrix, f1_score, precision_recall_fscore_support

from hub_release import InputError, predict_documents, train_classifier
from hub_release.classify import finetune
from hub_release.classify.calibration import fit_temperature
from hub_release.classify.finetune import FineTuner
from hub_release.encoder.engine import Engine
from hub_release.encoder.loss import UNLABELLED, TaskLoss, multitask_loss
from hub_release.tasks.loading import load_task
from tests.evaluation.made_up import (
    LABELS,
    make_bert,
    rows_of,
    stock_logits,
    write_rows,
    write_task,
    write_yaml,
)
from tests.support import run_cli

KINDS = ("binary", "multiclass", "multilabel")


def read_csv(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def brief(folder, **changes):
    return write_yaml(folder / "brief.yaml", extends="fast", **{"min_steps": 0, "epochs": 2} | changes)


@pytest.fixture(scope="module")
def trained(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    only_if = {"multiclass": {"only_if": {"task": "binary", "label": "yes"}}}
    tasks = [
        write_task(folder, kind, train=120, test=60, noise=0.2, **only_if.get(kind, {})) for kind in KINDS
    ]
    return folder, train_classifier(tiny_model, folder / "out", tasks=tasks)


def test_stock_transformers_gives_the_recorded_scores_and_errors(trained):
    folder, record = trained
    config = json.loads((folder / "out/config.json").read_text())
    assert list(config["id2label"].values()) == [f"{kind}:{name}" for kind in KINDS for name in LABELS[kind]]
    errors = read_csv(folder / "out-errors.csv")
    for task, columns in zip(record.tasks, (slice(0, 2), slice(2, 5), slice(5, 8)), strict=True):
        rows = rows_of(task.task, 60, 2, 0.2)[1:]
        logits = stock_logits(folder / "out", [row[0] for row in rows])[:, columns]
        is_multilabel = task.task == "multilabel"
        gold = np.array([row[1:] if is_multilabel else row[1] for row in rows])
        predicted = (logits > 0).astype(int) if is_multilabel else logits.argmax(1)
        average = "binary" if task.task == "binary" else "macro"
        assert task.score == pytest.approx(100 * f1_score(gold, predicted, average=average))
        assert task.score > 60 and task.low <= task.score <= task.high
        by_class = [
            [scores.precision, scores.recall, scores.f1, 100 * scores.rows] for scores in task.classes
        ]
        expected = precision_recall_fscore_support(gold, predicted, zero_division=0)
        np.testing.assert_allclose(by_class, 100 * np.array(expected).T)
        if not is_multilabel:
            assert [scores.predicted_as for scores in task.classes] == confusion_matrix(
                gold, predicted
            ).tolist()
        wrong = np.flatnonzero((gold != predicted).reshape(60, -1).any(1))
        listed = {(int(row["row"]), row["text"]) for row in errors if row["task"] == task.task}
        assert listed == {(index + 2, rows[index][0]) for index in wrong}
    confidence = [float(row["confidence"]) for row in errors]
    assert confidence and confidence == sorted(confidence, reverse=True)


def test_predict_answers_every_task_in_one_pass(trained, tmp_path, monkeypatch):
    folder, _ = trained
    texts = [row[0] for row in rows_of("multiclass", 12, 5)[1:]]
    write_rows(tmp_path / "new.csv", [["text"], *([text] for text in texts)])
    passes = []
    classify = Engine.classify
    monkeypatch.setattr(
        Engine, "classify", lambda self, docs: passes.append(len(docs)) or classify(self, docs)
    )
    predict_documents(folder / "out", [tmp_path / "new.csv"], tmp_path / "all")
    assert passes == [12]
    predict_documents(folder / "out", [tmp_path / "new.csv"], tmp_path / "one", tasks=["multilabel"])

    logits = stock_logits(folder / "out", texts)
    tables = (read_csv(tmp_path / out / "paragraphs.csv") for out in ("all", "one"))
    for row, alone, row_logits in zip(*tables, logits, strict=True):
        assert float(row["binary_p_yes"]) == pytest.approx(softmax(row_logits[:2])[1], abs=1e-3)
        assert row["multiclass"] == (
            LABELS["multiclass"][row_logits[2:5].argmax()] if row["binary"] == "yes" else ""
        )
        assert float(alone["multilabel_p_soil"]) == pytest.approx(expit(row_logits[7]), abs=1e-3)


def test_a_classifier_is_reused_never_replaced_and_refused_when_edited(trained, tiny_model, tmp_path):
    folder, record = trained
    out = shutil.copytree(folder / "out", tmp_path / "out")
    tasks = [folder / f"{kind}.yaml" for kind in KINDS]
    assert train_classifier(tiny_model, out, tasks=tasks) == record
    with pytest.raises(InputError, match="would be lost"):
        train_classifier(tiny_model, out, tasks=tasks, seed=1)
    with pytest.raises(InputError, match="not this command's output"):
        train_classifier(tiny_model, tiny_model, tasks=tasks)
    (out / "config.json").write_text((out / "config.json").read_text() + " ")
    with pytest.raises(InputError, match="damaged or was edited"):
        predict_documents(out, [tasks[0]], tmp_path / "labels")


def test_stopped_folds_go_on_to_the_same_weights_and_score_every_row(tiny_model, tmp_path, monkeypatch):
    bert = make_bert(tmp_path / "bert", tiny_model)
    write_rows(tmp_path / "mine.csv", [row[:2] for row in rows_of("binary", 48, 1)])
    options = {"tasks": [tmp_path / "mine.csv"], "folds": 3, "protocol": brief(tmp_path)}
    whole = train_classifier(bert, tmp_path / "whole", **options)
    steps = []
    step = FineTuner.step

    def stop_in_the_second_epoch_of_the_second_fold(self, *batch):
        steps.append(self.steps_done)
        if len(steps) == 8:
            raise KeyboardInterrupt
        return step(self, *batch)

    monkeypatch.setattr(finetune, "SAVE_SECONDS", 0)
    monkeypatch.setattr(FineTuner, "step", stop_in_the_second_epoch_of_the_second_fold)
    with pytest.raises(KeyboardInterrupt):
        train_classifier(bert, tmp_path / "stopped", **options)
    resumed = train_classifier(bert, tmp_path / "stopped", **options)

    assert steps[8:] == [2, 3, *range(4), *range(6)]
    assert resumed.tasks == whole.tasks
    assert whole.tasks[0].data.rows == {"train": 48, "validation": 0, "test": 48}
    first, second = ((tmp_path / out / "model.safetensors").read_bytes() for out in ("whole", "stopped"))
    assert first == second


@pytest.mark.long
def test_the_command_warns_of_a_classifier_that_learnt_nothing(tiny_model, tmp_path):
    for name, seed in (("mine", 1), ("held", 2)):
        rows = [[f"{'a ' * 8}{seed} {row}", "Yes" if row % 5 == 0 else "no"] for row in range(40)]
        write_rows(tmp_path / f"{name}.csv", [["Statement", "Verdict"], *rows], delimiter=";")
    arguments = ["train", tiny_model, "--out", tmp_path / "out", "--task", tmp_path / "mine.csv"]
    arguments += [
        "--test",
        tmp_path / "held.csv",
        "--text-column",
        "statement",
        "--protocol",
        brief(tmp_path, max_length=8),
    ]
    shown = run_cli(*arguments)
    assert "will take about" in shown.stderr
    assert "same answer" in shown.stdout and "TF-IDF" in shown.stdout and "as Yes" in shown.stdout
    [task] = json.loads(run_cli(*arguments, "--json").stdout)["tasks"]
    assert task.keys() >= {"task", "score", "low", "high", "baseline"} and task["task"] == "mine"


def test_the_loss_is_each_tasks_weighted_loss_on_the_rows_that_it_labels(tmp_path):
    multiclass, multilabel = (load_task(write_task(tmp_path, kind)) for kind in ("multiclass", "multilabel"))
    ids = [0, 0, 0, 0, 1, 2]
    flags = [[1, 0, 0], [1, 1, 0], [1, 0, 1], [0, 0, 0], [1, 0, 0]]
    losses = [TaskLoss.weighted(multiclass, ids, 0.5), TaskLoss.weighted(multilabel, flags, 0.5)]
    logits = torch.randn(8, 6, generator=torch.manual_seed(0))
    targets = torch.full((8, 4), UNLABELLED)
    targets[:6, 0] = torch.tensor(ids)
    targets[3:, 1:] = torch.tensor(flags)

    weights = torch.tensor([0.75, 1.5, 1.5])
    positive = torch.tensor([0.5, 2, 2])
    truth = torch.tensor(flags)
    first = -(weights * logits[:6, :3].log_softmax(1))[range(6), ids].sum()
    shares = logits[3:, 3:].sigmoid()
    second = -(positive * truth * shares.log() + (1 - truth) * (1 - shares).log()).mean(1).sum()
    torch.testing.assert_close(multitask_loss(losses, logits, targets), first + second)


@pytest.mark.parametrize("kind", ["multiclass", "multilabel"])
def test_calibration_finds_the_temperature_that_made_the_labels(tmp_path, kind):
    draw = np.random.default_rng(0)
    logits = draw.normal(size=(5000, 3)) * 2
    if kind == "multilabel":
        labels = (draw.random(logits.shape) < expit(logits)).astype(int)
    else:
        labels = (logits + draw.gumbel(size=logits.shape)).argmax(1)
    task = load_task(write_task(tmp_path, kind))
    assert fit_temperature(task, 3 * logits, labels.tolist()) == pytest.approx(3, rel=0.06)


def test_more_than_ten_labels_are_saved_in_the_order_of_their_logits(tiny_model, tmp_path):
    write_rows(tmp_path / "t.csv", [["text", "label"], *([f"text {row}", row % 12] for row in range(48))])
    train_classifier(tiny_model, tmp_path / "out", tasks=[tmp_path / "t.csv"], protocol=brief(tmp_path))
    saved = json.loads((tmp_path / "out/config.json").read_text())["id2label"]
    assert list(saved.items()) == [(str(index), str(index)) for index in range(12)]
