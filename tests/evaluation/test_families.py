"""Encoders that do not behave as BERT does, against stock transformers on one text at a time."""

import numpy as np
import pytest
import torch
import transformers as hf

from hub_release.artifacts.models import resolve_model
from hub_release.core.errors import InputError
from hub_release.encoder.classifier import Features
from hub_release.encoder.engine import Engine
from hub_release.encoder.model import Model
from hub_release.encoder.runtime import Runtime
from hub_release.evaluation.evaluation import evaluate_models
from tests.evaluation.made_up import brief_finetuning, make_bert, write_task

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
TEXTS = ["a b", "c d e f g h i j k", "l m n", "o p " * 40]
INPUTS = [(text, None) for text in TEXTS]
BERT = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
SHORT = BERT | {"max_position_embeddings": 40}
T5 = {"d_model": 32, "d_kv": 16, "d_ff": 32, "num_layers": 1, "num_heads": 2, "decoder_start_token_id": 0}
SIZES = {
    "BertModel": SHORT,
    "AlbertModel": SHORT | {"embedding_size": 8},
    "FNetModel": SHORT,
    "ConvBertModel": SHORT | {"embedding_size": 32},
    "Data2VecTextModel": SHORT,
    "XLNetModel": {"d_model": 32, "d_inner": 32, "n_layer": 1, "n_head": 2},
    "DPRQuestionEncoder": SHORT,
    "T5EncoderModel": T5,
    "T5ForConditionalGeneration": T5,
}


def saved(architecture, tokenizer_from, folder):
    tokenizer = hf.AutoTokenizer.from_pretrained(tokenizer_from)
    model_class = getattr(hf, architecture)
    config = model_class.config_class(vocab_size=len(tokenizer), pad_token_id=1, **SIZES[architecture])
    torch.manual_seed(0)
    model = model_class(config).eval()
    for parameter in model.parameters():
        if parameter.ndim > 1:
            torch.nn.init.normal_(parameter, std=0.2)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model, Model(resolve_model(folder))


@torch.no_grad()
def stock(model, doc):
    ids = torch.tensor(doc.ids)[None]
    return model(input_ids=ids, attention_mask=torch.ones_like(ids))[0][0]


@pytest.mark.parametrize("architecture", SIZES)
def test_a_text_has_the_embedding_that_stock_gives_it_alone(architecture, tiny_model, tmp_path):
    model, subject = saved(architecture, tiny_model, tmp_path)
    encoder = model.encoder if architecture.startswith("T5") else model.base_model
    features = Features.load(subject, 512)
    docs = features.tokenizer(INPUTS)
    alone = [np.mean([stock(encoder, window).mean(0) for window in doc.windows], 0) for doc in docs]
    np.testing.assert_allclose(features.embed(INPUTS), np.stack(alone), atol=1e-4)
    misled = architecture in ("FNetModel", "ConvBertModel")
    assert ("without padding" in features.engine.description["engine"]) == misled


@pytest.mark.parametrize("architecture", ["XLNetModel", "FNetModel", "Data2VecTextModel"])
def test_a_text_has_the_logits_that_stock_gives_it_alone(architecture, tiny_model, tmp_path):
    _, subject = saved(architecture, tiny_model, tmp_path / "model")
    model = hf.AutoModelForSequenceClassification.from_pretrained(subject.folder)
    docs = subject.tokenizer(512)(INPUTS)
    alone = [np.mean([stock(model, window) for window in doc.windows], 0) for doc in docs]
    np.testing.assert_allclose(Engine(model, Runtime()).classify(docs), np.stack(alone), atol=1e-4)

    options = {"tasks": [write_task(tmp_path, train=20, test=10)], "protocol": brief_finetuning(tmp_path)}
    result, *_ = evaluate_models([subject.folder], tmp_path / "out", **options)
    assert len(result.predictions) == 10


def test_a_model_of_pictures_is_refused(tiny_model, tmp_path):
    hf.ViTModel(hf.ViTConfig(**BERT, image_size=16)).save_pretrained(tmp_path)
    hf.AutoTokenizer.from_pretrained(tiny_model).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="cannot be run as an encoder of text"):
        Features.load(Model(resolve_model(tmp_path)), 512)


def test_a_token_without_an_embedding_is_explained(tiny_model, tmp_path):
    tokenizer = hf.AutoTokenizer.from_pretrained(make_bert(tmp_path, tiny_model))
    tokenizer.add_tokens(["permafrost"])
    tokenizer.save_pretrained(tmp_path)
    inputs = Model(resolve_model(tmp_path)).tokenizer(512)
    assert inputs([("a b", None)])
    with pytest.raises(InputError, match="resize its embeddings"):
        inputs([("a permafrost", None)])
