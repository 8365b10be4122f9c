import random

import numpy as np
import pytest
import torch
import transformers

from hub_release import evaluate_models, load_classifier, train_classifier
from hub_release.artifacts.models import resolve_model
from hub_release.encoder import checkpoints
from hub_release.encoder.engine import Engine
from hub_release.encoder.model import Model
from hub_release.encoder.runtime import Runtime
from tests.evaluation.made_up import make_bert, write_rows, write_yaml


def letters(draw, count):
    return " ".join(draw.choices("abcdefgh", k=count))


@pytest.fixture(scope="module")
def bert(tiny_model, tmp_path_factory):
    """Make a BERT that takes 32 tokens at once."""
    return make_bert(tmp_path_factory.mktemp("bert"), tiny_model, positions=32)


@pytest.mark.parametrize("seed", range(20))
def test_windows_hold_every_token_once_and_each_is_a_stock_input(bert, seed):
    draw = random.Random(seed)
    text = letters(draw, draw.randint(1, 150))
    question = letters(draw, draw.randint(1, 5))
    tokenizer = Model(resolve_model(bert)).tokenizer(None)
    stock = tokenizer.stock
    for row in ((text, None), (question, text)):
        [doc] = tokenizer([row])
        fixed = len(stock(question, "a").input_ids) - 2 if row[1] else 1
        window_texts = [stock.decode(window.ids[fixed:-1]) for window in doc.windows]
        assert [
            token for window_text in window_texts for token in window_text.split()
        ] == text.split() and not doc.truncated
        for window_text, window in zip(window_texts, doc.windows, strict=True):
            expected = stock(question, window_text.strip()) if row[1] else stock(window_text.strip())
            assert len(window) <= 32 and len(window) == len(expected.input_ids)
            assert window.ids[:fixed].tolist() == expected.input_ids[:fixed]


def test_a_cut_is_marked_and_a_length_above_the_models_is_kept(bert):
    model = Model(resolve_model(bert))
    text = "a " * 100
    whole = len(model.tokenizer(None).stock(text).input_ids)
    docs = [model.tokenizer(most)([(text, None)])[0] for most in (20, 62, whole)]
    assert [(len(doc.windows), doc.truncated) for doc in docs] == [(1, True), (2, True), (4, False)]
    [pair] = model.tokenizer(None)([(text, text)])
    assert pair.truncated and len(pair) == 32


@pytest.mark.parametrize("micro_batch_tokens", [40, 4000])
def test_logits_and_gradients_are_the_mean_of_stock_transformers_over_windows(bert, micro_batch_tokens):
    draw = random.Random(0)
    docs = Model(resolve_model(bert)).tokenizer(None)([(letters(draw, n), None) for n in (5, 100, 45)])
    model = checkpoints.load_sequence_classifier(bert, ["a", "b"]).eval()
    weight = model.bert.encoder.layer[0].output.dense.weight
    by_window = ([model(torch.tensor(window.ids)[None]).logits[0] for window in doc.windows] for doc in docs)
    expected = torch.stack([torch.stack(logits).mean(0) for logits in by_window])
    engine = Engine(model, Runtime(precision="fp32", micro_batch_tokens=micro_batch_tokens))
    actual = engine.class_logits(docs)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(logits.sin().sum(), weight) for logits in (actual, expected))
    )
    np.testing.assert_allclose(engine.classify(docs), expected.detach(), atol=1e-6)


@pytest.mark.long
def test_a_label_at_the_end_of_a_long_text_is_learnt_unless_it_is_cut(bert, tmp_path):
    draw = random.Random(0)
    rows = [[f"{letters(draw, 70)} {f'{row % 2} ' * 6}", "ab"[row % 2]] for row in range(200)]
    write_rows(tmp_path / "t.csv", [["text", "label"], *rows])
    protocol = write_yaml(
        tmp_path / "p.yaml",
        extends="fast",
        epochs=1,
        min_steps=150,
        learning_rate=2e-4,
        freeze_embeddings=False,
    )
    keys = {"name": "t", "kind": "multiclass", "labels": ["a", "b"], "train": "t.csv", "held_out": 0.2}
    options = {"tasks": [write_yaml(tmp_path / "t.yaml", **keys)], "protocol": protocol}
    [whole] = train_classifier(bert, tmp_path / "whole", **options).tasks
    [cut] = train_classifier(bert, tmp_path / "cut", max_length=40, **options).tasks
    assert whole.score == 100 and cut.score < 80
    assert "20 of 20 test texts were cut at 40" in " ".join(cut.warning_lines)
    for name, truncated in (("whole", False), ("cut", True)):
        [answers] = load_classifier(tmp_path / name).predict([rows[0][0]])
        assert answers["t"].truncated == truncated
    assert transformers.pipeline("text-classification", model=str(tmp_path / "whole"))(
        rows[0][0], truncation=True
    )
    [result, *_] = evaluate_models(
        [bert], tmp_path / "out", tasks=options["tasks"], protocol="probe", max_length=9
    )
    assert (result.details["cut"], result.protocol.name) == (20, "probe-9-token")
