import copy

import numpy as np
import pytest
import torch
import transformers
from sklearn.metrics import f1_score

from hub_release.artifacts.classifiers import ClassifierRecord
from hub_release.artifacts.results import load_results
from hub_release.classify import finetune
from hub_release.classify.data import load_task_data
from hub_release.classify.finetune import FineTuner
from hub_release.classify.protocols import load_protocol
from hub_release.core.errors import StepError
from hub_release.encoder.checkpoints import load_sequence_classifier, load_tokenizer
from hub_release.encoder.engine import Engine
from hub_release.encoder.runtime import Runtime
from hub_release.encoder.tokens import tokenize
from hub_release.evaluation.evaluation import evaluate_models
from hub_release.tasks.kinds import TASK_KINDS
from hub_release.tasks.loading import load_task
from hub_release.tasks.task import Task
from tests.evaluation.made_up import (
    LABELS,
    altered_copy,
    brief_finetuning,
    make_bert,
    rows_of,
    stock_logits,
    unweighted,
    write_task,
)


@pytest.fixture(scope="module")
def bert(tiny_model, tmp_path_factory):
    return make_bert(tmp_path_factory.mktemp("bert") / "bert", tiny_model)


def batch_of(kind, count):
    rows = rows_of(kind, count, seed=0)[1:]
    return [row[0] for row in rows], [row[1:] if kind == "multilabel" else row[1] for row in rows]


@pytest.mark.parametrize("kind", ["multiclass", "multilabel"])
def test_micro_batches_add_up_to_the_gradient_of_stock_transformers(tiny_model, kind):
    texts, labels = batch_of(kind, 13)
    tokenizer = load_tokenizer(tiny_model)
    ours = load_sequence_classifier(tiny_model, LABELS[kind], TASK_KINDS[kind].problem_type)
    stock = copy.deepcopy(ours).train()
    engine = Engine(ours, Runtime(precision="fp32", micro_batch_tokens=50))
    docs = tokenize(tokenizer, texts)
    assert len(engine.micro_batches(docs)) > 2

    loss = FineTuner(engine, load_protocol("paper"), 1, unweighted(3, kind == "multilabel")).backward(
        docs, labels
    )
    targets = torch.tensor(labels, dtype=torch.float if kind == "multilabel" else torch.long)
    expected = stock(**tokenizer(texts, padding=True, return_tensors="pt"), labels=targets).loss
    expected.backward()

    assert loss == pytest.approx(expected.item(), abs=1e-5)
    for mine, theirs in zip(ours.parameters(), stock.parameters(), strict=True):
        torch.testing.assert_close(mine.grad.cpu(), theirs.grad, atol=1e-5, rtol=1e-3)


def test_steps_move_the_weights_as_the_stock_trainers_do(tiny_model, tmp_path):
    """Decay is made strong, so that applying it to a norm or a bias would show."""
    texts, labels = batch_of("multiclass", 12)
    tokenizer = load_tokenizer(tiny_model)
    ours = load_sequence_classifier(tiny_model, LABELS["multiclass"])
    stock = copy.deepcopy(ours)
    before = copy.deepcopy(ours)
    protocol = load_protocol(
        brief_finetuning(tmp_path, weight_decay=5.0, warmup_share=0.25, max_gradient_norm=0.5)
    )
    trainer = FineTuner(
        Engine(ours, Runtime(precision="fp32", micro_batch_tokens=50)), protocol, 5, unweighted(3)
    )
    for _ in range(5):
        trainer.step(tokenize(tokenizer, texts), labels)

    arguments = transformers.TrainingArguments(
        tmp_path,
        per_device_train_batch_size=12,
        num_train_epochs=5,
        learning_rate=protocol.learning_rate,
        weight_decay=5.0,
        warmup_steps=2,
        max_grad_norm=0.5,
        save_strategy="no",
        disable_tqdm=True,
        use_cpu=True,
    )
    examples = [{**tokenizer(text), "label": label} for text, label in zip(texts, labels, strict=True)]
    transformers.Trainer(stock, arguments, train_dataset=examples, processing_class=tokenizer).train()

    for mine, theirs, start in zip(
        ours.cpu().parameters(), stock.parameters(), before.parameters(), strict=True
    ):
        assert (mine - theirs).norm() < 0.01 * (theirs - start).norm()


def test_it_learns_and_saves_a_classifier_that_stock_transformers_agrees_with(tiny_model, tmp_path):
    task = write_task(tmp_path, "multiclass", train=150)
    protocol = brief_finetuning(tmp_path, epochs=3)
    result, *_ = evaluate_models(
        [tiny_model], tmp_path / "out", tasks=[task], protocol=protocol, save_model=True
    )

    assert result.score > 95
    assert result.score == pytest.approx(100 * f1_score(result.gold, result.predictions, average="macro"))
    [folder] = (tmp_path / "out" / "classifiers").glob("*/*/*")
    test = load_task_data(load_task(task), None).test
    assert stock_logits(folder, test.texts).argmax(1).tolist() == result.predictions
    assert ClassifierRecord.of(folder).tasks[0].score == result.score

    # A model that already has a head is scored under a new one, of another size.
    again, *_ = evaluate_models(
        [folder], tmp_path / "out", tasks=[write_task(tmp_path)], protocol=protocol, epochs=1
    )
    assert again.labels == ["no", "yes"] and again.score > 80


def test_it_learns_several_labels(tiny_model, tmp_path):
    task = write_task(tmp_path, "multilabel", train=120)
    protocol = brief_finetuning(tmp_path, epochs=3)
    result, *_ = evaluate_models([tiny_model], tmp_path / "out", tasks=[task], protocol=protocol)
    assert result.score > 90


def test_bert_learns_from_the_second_half_of_pairs(bert, tmp_path):
    task = write_task(tmp_path, "retrieval", train=120)
    protocol = brief_finetuning(tmp_path, epochs=8, learning_rate=1e-2)
    result, *_ = evaluate_models([bert], tmp_path / "out", tasks=[task], protocol=protocol)
    assert result.score > 90


def test_the_best_epoch_is_scored_and_patience_stops_early(bert, tmp_path, monkeypatch):
    scores = iter([10.0, 30.0, 30.0, 20.0, 30.0])
    head_weights = []
    classify = Engine.classify
    monkeypatch.setattr(Task, "score", lambda *_: next(scores))
    monkeypatch.setattr(Task, "can_score", lambda *_: True)
    monkeypatch.setattr(
        Engine,
        "classify",
        lambda self, docs: (
            head_weights.append(self.model.classifier.weight.detach().clone()) or classify(self, docs)
        ),
    )
    protocol = brief_finetuning(tmp_path, epochs=9, patience=2)
    result, *_ = evaluate_models([bert], tmp_path / "out", tasks=[write_task(tmp_path)], protocol=protocol)

    assert result.details["validation_scores"] == [10, 30, 30, 20]
    assert result.details["best_epoch"] == 2
    assert torch.equal(head_weights[-1], head_weights[1]) and not torch.equal(
        head_weights[-1], head_weights[3]
    )


def test_a_seed_decides_its_run_alone(bert, tmp_path):
    task = write_task(tmp_path)
    both = evaluate_models([bert], tmp_path / "a", tasks=[task], protocol=brief_finetuning(tmp_path), seeds=2)
    alone, *_ = evaluate_models(
        [bert], tmp_path / "b", tasks=[task], protocol=brief_finetuning(tmp_path, seeds=[123])
    )
    assert [result.seed for result in both[:2]] == [42, 123]
    assert both[0].details["losses"] != both[1].details["losses"] == alone.details["losses"]


@pytest.mark.parametrize("damaged", [False, True])
def test_a_stopped_run_ends_as_an_unstopped_one(bert, tmp_path, monkeypatch, damaged):
    options = {
        "tasks": [write_task(tmp_path)],
        "protocol": brief_finetuning(tmp_path, epochs=3),
        "save_model": True,
    }
    whole, *_ = evaluate_models([bert], tmp_path / "whole", **options)
    steps = []
    step = FineTuner.step

    def stop_once_in_the_third_epoch(self, *batch):
        steps.append(self.steps_done)
        if len(steps) == 10:
            raise KeyboardInterrupt
        return step(self, *batch)

    monkeypatch.setattr(finetune, "SAVE_SECONDS", 0)
    monkeypatch.setattr(FineTuner, "step", stop_once_in_the_third_epoch)
    with pytest.raises(KeyboardInterrupt):
        evaluate_models([bert], tmp_path / "stopped", **options)
    [state] = (tmp_path / "stopped").rglob("*.pt")
    if damaged:
        state.write_bytes(state.read_bytes()[:1000])
    resumed, *_ = evaluate_models([bert], tmp_path / "stopped", **options)

    assert steps[10:] == list(range(0 if damaged else 8, 12))
    assert resumed.details.pop("cpu_seconds") > 0 and whole.details.pop("cpu_seconds") > 0
    assert (resumed.predictions, resumed.details) == (whole.predictions, whole.details)
    [first], [second] = ((tmp_path / out).rglob("model.safetensors") for out in ("whole", "stopped"))
    assert first.read_bytes() == second.read_bytes()
    assert not state.exists()


@pytest.mark.parametrize("protocol", ["paper", "probe"])
def test_nan_is_a_failure_and_what_finished_is_kept(tiny_model, tmp_path, protocol):
    broken = altered_copy(tiny_model, tmp_path / "broken", lambda weight: weight * np.nan)
    options = {"epochs": 1, "seeds": 1} if protocol == "paper" else {}
    task = write_task(tmp_path, train=20, test=4)
    with pytest.raises(StepError, match=r"broken on binary.* has no score.*NaN"):
        evaluate_models([tiny_model, broken], tmp_path / "out", tasks=[task], protocol=protocol, **options)
    assert [result.model for result in load_results(tmp_path / "out")] == ["tiny"]
