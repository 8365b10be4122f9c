"""The engine against stock transformers, on the same weights."""

from unittest import mock

import numpy as np
import pytest
import torch
import transformers as hf
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from hub_release.artifacts.models import resolve_model
from hub_release.encoder import hardware
from hub_release.encoder.checkpoints import load_masked_lm, load_sequence_classifier, load_tokenizer
from hub_release.encoder.engine import Engine
from hub_release.encoder.runtime import Runtime
from hub_release.encoder.tokens import Masked, Tokens, tokenize

FP32 = Runtime(precision="fp32", compile=False, micro_batch_tokens=64)
WINDOW = 16
HALF_WINDOW = 8
LENGTHS = [
    [1],
    [HALF_WINDOW, HALF_WINDOW + 1, HALF_WINDOW + 2],
    [WINDOW - 1, WINDOW, WINDOW + 1],
    [4 * HALF_WINDOW - 1, 4 * HALF_WINDOW, 4 * HALF_WINDOW + 1],
    [40, 40, 1, 1, 97],
    *(np.random.default_rng(seed).integers(1, 70, 6).tolist() for seed in range(3)),
]
SMALL = {"vocab_size": 99, "hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 2}
SPECIAL = {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "cls", "sep")}


def build(auto_class, config):
    """Build a random model. Large weights make attention sharp, so that a wrong mask shows."""
    torch.manual_seed(0)
    model = auto_class.from_config(config).eval()
    for name, parameter in model.named_parameters():
        if parameter.ndim > 1 or name.endswith("bias"):
            torch.nn.init.normal_(parameter, std=0.2)
    return model


def modernbert(layers=4, **extra):
    return hf.ModernBertConfig(**SMALL, **SPECIAL, num_hidden_layers=layers, local_attention=WINDOW, **extra)


def documents(lengths, vocabulary=99):
    random = np.random.default_rng(sum(lengths))
    return [Tokens(random.integers(3, vocabulary, length)) for length in lengths]


def stock_inputs(model, docs):
    ids = pad_sequence([torch.tensor(doc.ids).long() for doc in docs], True, model.config.pad_token_id)
    mask = pad_sequence([torch.ones(len(doc), dtype=torch.long) for doc in docs], True)
    return {"input_ids": ids.to(model.device), "attention_mask": mask.to(model.device)}


def gradients(model):
    by_name = {name: p.grad.clone() for name, p in model.named_parameters() if p.grad is not None}
    model.zero_grad()
    return by_name


def assert_close(ours, stock):
    torch.testing.assert_close(ours, stock, atol=1e-4, rtol=1e-4)


def check_classifier(model, docs, runtime=FP32):
    engine = Engine(model, runtime)
    labels = torch.arange(len(docs), device=model.device) % 2
    stock = model(**stock_inputs(model, docs), labels=labels)
    stock.loss.backward()
    expected = gradients(model)
    total = 0
    for indices in engine.micro_batches(docs):
        logits = engine.class_logits([docs[index] for index in indices])
        assert_close(logits, stock.logits[indices])
        loss = F.cross_entropy(logits, labels[indices], reduction="sum") / len(docs)
        loss.backward()
        total += loss
    assert_close(total, stock.loss)
    assert_close(gradients(model), expected)


def check_masked_lm(model, docs, runtime=FP32):
    engine = Engine(model, runtime)
    inputs = stock_inputs(model, docs)
    positions = [np.arange(index % 2, len(doc), 3) for index, doc in enumerate(docs)]
    labels = torch.full_like(inputs["input_ids"], -100)
    for row, columns in enumerate(positions):
        labels[row, columns] = inputs["input_ids"][row, columns]
    stock = model(**inputs, labels=labels)
    stock.loss.backward()
    expected = gradients(model)
    logits = engine.masked_logits(docs, positions)
    loss = F.cross_entropy(logits, labels[labels >= 0])
    loss.backward()
    assert_close(logits, stock.logits[labels >= 0])
    assert_close(loss, stock.loss)
    assert_close(gradients(model), expected)
    examples = [Masked(doc, masked, doc.ids[masked]) for doc, masked in zip(docs, positions, strict=True)]
    with mock.patch("hub_release.encoder.kernels._LOGIT_CHUNK_SIZE", 16):
        loss = engine.masked_loss(examples) / len(logits)
    loss.backward()
    assert_close(loss, stock.loss)
    assert_close(gradients(model), expected)


@pytest.mark.parametrize("lengths", LENGTHS, ids=str)
@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_classifier_equals_stock(lengths, pooling):
    model = build(hf.AutoModelForSequenceClassification, modernbert(classifier_pooling=pooling))
    check_classifier(model, documents(lengths))


@pytest.mark.parametrize("lengths", LENGTHS, ids=str)
@pytest.mark.parametrize("layers", [3, 4], ids=["last layer local", "last layer global"])
def test_masked_lm_equals_stock(lengths, layers):
    check_masked_lm(build(hf.AutoModelForMaskedLM, modernbert(layers)), documents(lengths))


def test_checkpointing_changes_nothing():
    runtime = Runtime(precision="fp32", gradient_checkpointing=True)
    check_masked_lm(build(hf.AutoModelForMaskedLM, modernbert()), documents([50, 9, 20]), runtime)


@pytest.mark.slow
def test_compiling_changes_nothing():
    runtime = Runtime(precision="fp32", compile=True, micro_batch_tokens=64)
    check_classifier(
        build(hf.AutoModelForSequenceClassification, modernbert()), documents([50, 9, 20]), runtime
    )


BERT_FAMILY = ["bert", "roberta", "xlm-roberta", "camembert", "distilbert"]


def bert_like(family, **extra):
    return hf.AutoConfig.for_model(family, **SMALL | {"num_hidden_layers": 2, "hidden_dim": 48} | extra)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("lengths", [[30, 3, 17, 17, 25], *LENGTHS[-2:]], ids=str)
@pytest.mark.parametrize("family", [*BERT_FAMILY, "deberta-v2"])
def test_other_encoders_equal_stock(family, lengths):
    classifier = build(hf.AutoModelForSequenceClassification, bert_like(family))
    assert ("padding-free" in Engine(classifier).description["engine"]) == (family in BERT_FAMILY)
    check_classifier(classifier, documents(lengths))
    check_masked_lm(build(hf.AutoModelForMaskedLM, bert_like(family)), documents(lengths))


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_a_pairs_halves_and_a_spelt_out_padding_token_are_read_as_by_stock(family):
    model = build(hf.AutoModel, bert_like(family))
    doc = Tokens(np.array([5, 6, model.config.pad_token_id, 7, 8]), np.array([0, 0, 0, 1, 1]))
    stock = model(
        **stock_inputs(model, [doc]), token_type_ids=torch.tensor(doc.type_ids, device=model.device)[None]
    )
    assert_close(torch.from_numpy(Engine(model, FP32).embed([doc])), stock[0].mean(1).cpu())


def test_a_model_with_code_of_its_own_keeps_its_forward_pass():
    class Theirs(hf.BertModel):
        pass

    assert "stock" in Engine(Theirs(bert_like("bert"))).description["engine"]


@pytest.mark.parametrize("key", ["hidden_dropout_prob", "attention_probs_dropout_prob"])
def test_dropout_spreads_the_states_as_stocks_does(key):
    rates = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0, key: 0.3}
    model = build(hf.AutoModelForMaskedLM, bert_like("bert", **rates)).train()
    docs = documents([12]) * 1500
    with torch.no_grad():
        ours = Engine(model, FP32).masked_logits(docs, [np.array([4])] * len(docs))
        stock = model(**stock_inputs(model, docs)).logits[:, 4]
    assert (ours.mean(0) - stock.mean(0)).abs().max() < 0.2 * stock.std(0).max()
    assert ours.std(0).mean().item() == pytest.approx(stock.std(0).mean().item(), rel=0.03)


def test_the_first_token_alone_gets_the_attention_dropout_that_it_gets_among_others():
    config = bert_like("bert", num_hidden_layers=1, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.3)
    model = build(hf.AutoModelForSequenceClassification, config).train()
    docs = documents([12]) * 1500
    with torch.no_grad():
        ours = Engine(model, FP32).class_logits(docs)
        stock = model(**stock_inputs(model, docs)).logits
    assert (ours.mean(0) - stock.mean(0)).abs().max() < 0.2 * stock.std(0).max()
    assert ours.std(0).mean().item() == pytest.approx(stock.std(0).mean().item(), rel=0.1)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_checkpointing_draws_the_same_dropout_again(precision):
    model = build(hf.AutoModelForSequenceClassification, bert_like("roberta")).train()
    gradients_by_run = []
    for checkpointing in (False, True):
        torch.manual_seed(1)
        engine = Engine(model, Runtime(precision=precision, gradient_checkpointing=checkpointing))
        engine.class_logits(documents([30, 9])).sum().backward()
        gradients_by_run.append(gradients(model))
    torch.testing.assert_close(*gradients_by_run, atol=0.02 if precision == "bf16" else 1e-5, rtol=0.05)


@pytest.mark.parametrize("config", [modernbert(), bert_like("bert")], ids=["modernbert", "bert"])
def test_onednns_products_equal_stock(config, monkeypatch):
    monkeypatch.setattr("hub_release.encoder.hardware._MIN_WIDE_HIDDEN_SIZE", 0)
    monkeypatch.setattr("hub_release.encoder.hardware.prefers_onednn", lambda device, _: device.type == "cpu")
    check_masked_lm(build(hf.AutoModelForMaskedLM, config), documents([30, 3, 17]))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["distilbert/distilroberta-base", "sentence-transformers/all-MiniLM-L6-v2"])
def test_real_bert_models_equal_stock(name):
    folder, docs = real_model_and_documents(300, 100, 30, 30, 3, name=name)
    torch.manual_seed(0)
    check_classifier(load_sequence_classifier(folder, ["a", "b"]), docs, Runtime(precision="fp32"))
    if "roberta" in name:  # MiniLM has no language-model head
        check_masked_lm(load_masked_lm(folder), docs, Runtime(precision="fp32"))


@pytest.mark.parametrize(
    "config", [modernbert(), bert_like("bert"), bert_like("electra")], ids=lambda config: config.model_type
)
def test_an_embedding_is_the_stock_mean_whatever_its_neighbours(config):
    model = build(hf.AutoModel, config)
    docs = documents([5, 60, 1, 17, 17, 33])
    together = Engine(model, Runtime(precision="fp32")).embed(docs)
    for doc, row in zip(docs, together, strict=True):
        alone = model(**stock_inputs(model, [doc])).last_hidden_state[0].mean(0)
        assert_close(torch.from_numpy(row), alone.cpu())


def test_bf16_stays_near_fp32():
    model = build(hf.AutoModelForMaskedLM, modernbert())
    docs = documents([50, 20, 4])
    exact, rounded = (Engine(model, Runtime(precision=name)).embed(docs) for name in ("fp32", "bf16"))
    assert 0 < np.abs(exact - rounded).max() < 0.2
    Engine(model, Runtime(precision="bf16")).masked_logits(docs, [np.array([1])] * 3).sum().backward()
    assert all(gradient.isfinite().all() for gradient in gradients(model).values())


@pytest.mark.skipif(not hardware.has_fast_bf16(torch.device("cpu")), reason="needs a CPU with bf16")
@pytest.mark.parametrize("family", ["bert", "modernbert"])
@pytest.mark.parametrize("lengths", [[5, 9], [64, 64], [100, 30, 300]], ids=str)
def test_a_narrow_model_trains_with_bf16_linears_near_the_stock_gradient(family, lengths):
    torch.manual_seed(0)
    shape = {**SMALL, **SPECIAL, "hidden_size": 128, "num_hidden_layers": 2}
    model = hf.AutoModelForMaskedLM.from_config(hf.AutoConfig.for_model(family, **shape)).eval()
    docs = documents(lengths)
    inputs = stock_inputs(model, docs)
    labels = inputs["input_ids"].masked_fill(inputs["attention_mask"] == 0, -100)
    stock_loss = model(**inputs, labels=labels).loss
    stock_loss.backward()
    expected = torch.cat([gradient.flatten() for gradient in gradients(model).values()])

    engine = Engine(model, Runtime(device="cpu"), expected_tokens=1000)
    loss = engine.masked_loss([Masked(doc, np.arange(len(doc)), doc.ids) for doc in docs]) / sum(lengths)
    loss.backward()
    actual = torch.cat([gradient.flatten() for gradient in gradients(model).values()])
    assert engine.description["precision"] == "bf16"
    assert loss.item() == pytest.approx(stock_loss.item(), rel=0.005)
    assert 1e-4 < (actual - expected).norm() / expected.norm() < 0.03
    assert Engine(model, Runtime(device="cpu")).description["precision"] == "fp32"


@pytest.mark.parametrize("seed", range(20))
def test_micro_batches_hold_each_document_once_within_the_budget(seed):
    lengths = np.random.default_rng(seed).integers(1, 90, 30).tolist()
    batches = Engine(build(hf.AutoModel, modernbert(1)), FP32).micro_batches(documents(lengths))
    assert sorted(index for batch in batches for index in batch) == list(range(30))
    assert all(len(batch) == 1 or sum(lengths[index] for index in batch) <= 64 for batch in batches)


def real_model_and_documents(*lengths, name="answerdotai/ModernBERT-base"):
    folder = resolve_model(name).folder
    text = " ".join(f"Station {n} measured {n * 7 % 31} millimetres of rain." for n in range(40))
    docs = [tokenize(load_tokenizer(folder), [text], max_length=max(length, 3))[0] for length in lengths]
    return folder, [Tokens(doc.ids[:length]) for doc, length in zip(docs, lengths, strict=True)]


@pytest.mark.slow
@pytest.mark.parametrize("lengths", [[1], [127], [128], [129], [100, 30]], ids=str)
def test_modernbert_base_equals_stock(lengths, monkeypatch):
    monkeypatch.setattr(hardware, "prefers_onednn", lambda *_: False)  # see the next test
    folder, docs = real_model_and_documents(*lengths)
    torch.manual_seed(0)
    check_classifier(load_sequence_classifier(folder, ["a", "b"]), docs, Runtime(precision="fp32"))
    check_masked_lm(load_masked_lm(folder), docs, Runtime(precision="fp32"))


@pytest.mark.slow
@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("lengths", [[127], [100, 30]], ids=str)
def test_on_modernbert_base_onednn_is_about_as_near_to_fp64_as_stock(lengths, monkeypatch):
    """Its products add up in another order, and this model magnifies that beyond 1e-4."""
    monkeypatch.setattr(hardware, "prefers_onednn", lambda *_: True)
    folder, docs = real_model_and_documents(*lengths)
    torch.manual_seed(0)
    model = load_sequence_classifier(folder, ["a", "b"])

    def gradient(logits):
        F.cross_entropy(logits, torch.arange(len(docs)) % 2).backward()
        return torch.cat([part.flatten() for part in gradients(model).values()])

    ours = gradient(Engine(model, Runtime(device="cpu", precision="fp32")).class_logits(docs))
    stock = gradient(model(**stock_inputs(model, docs)).logits)
    exact = gradient(model.double()(**stock_inputs(model, docs)).logits)
    assert (ours - exact).norm() <= 3 * (stock - exact).norm()


@pytest.mark.slow
def test_on_modernbert_base_banding_rounds_no_worse_than_stock_s_other_attention(monkeypatch):
    """Blocks add up in another order, and this model magnifies that beyond 1e-4, as it does stock's own."""
    monkeypatch.setattr(hardware, "prefers_onednn", lambda *_: False)
    folder, docs = real_model_and_documents(260)
    model = load_masked_lm(folder)
    positions = np.arange(0, 260, 3)
    engine = Engine(model, Runtime(precision="fp32"))
    inputs = stock_inputs(model, docs)

    def logits_and_gradients(attention):
        if attention == "ours":
            logits = engine.masked_logits(docs, [positions])
        else:
            model.set_attn_implementation(attention)
            logits = model(**inputs).logits[0, positions]
        F.cross_entropy(logits, inputs["input_ids"][0, positions]).backward()
        return logits.detach(), torch.cat([gradient.flatten() for gradient in gradients(model).values()])

    for sdpa, eager, ours in zip(*map(logits_and_gradients, ("sdpa", "eager", "ours")), strict=True):
        assert (ours - sdpa).norm() <= 3 * (eager - sdpa).norm()
