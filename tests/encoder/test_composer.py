"""The real stable-phase file is not used: these are built with upstream's key names."""

import datetime

import numpy as np
import pytest
import torch
import transformers as hf

from hub_release.core.errors import InputError
from hub_release.encoder.checkpoints import load_masked_lm
from hub_release.encoder.composer import convert_composer

RAN = []


def marks_that_it_ran():
    RAN.append(True)


class RunsCode:
    def __reduce__(self):
        return marks_that_it_ran, ()


def composer_file(path, model, change=lambda weights: None, local_theta=-1):
    weights = {
        "model."
        + key.replace("model.layers.", "bert.encoder.layers.").replace("model.", "bert.", 1): value.clone()
        for key, value in model.state_dict().items()
    }
    change(weights)
    flexbert = {
        "rotary_emb_base": 50_000,
        "local_attn_rotary_emb_base": local_theta,
        "sliding_window": 8,
        "global_attn_every_n_layers": 2,
        "num_attention_heads": 2,
    }
    state = {
        "model": weights,
        "integrations": {"huggingface": {"model": {"config": {"content": flexbert}}}},
        "timestamp": {"total_wct": datetime.timedelta(days=3)},
        "callbacks": RunsCode(),
    }
    torch.save({"state": state, "rng": [{"numpy": np.random.RandomState(0).get_state()}]}, path)
    return path


@pytest.mark.parametrize(("stored_theta", "expected_theta"), [(-1, 50_000.0), (700, 700.0)])
def test_the_converted_model_is_the_one_described(tiny_model, tmp_path, stored_theta, expected_theta):
    config = hf.AutoConfig.from_pretrained(tiny_model)
    config.rope_parameters["full_attention"]["rope_theta"] = 50_000.0
    config.rope_parameters["sliding_attention"]["rope_theta"] = expected_theta
    config.local_attention = 8
    config.initializer_range = 0.3
    config.layer_types = ["full_attention", "sliding_attention"] * 2
    original = hf.ModernBertForMaskedLM(config).eval()
    convert_composer(
        composer_file(tmp_path / "c.pt", original, local_theta=stored_theta), tiny_model, tmp_path / "out"
    )

    converted, report = hf.AutoModelForMaskedLM.from_pretrained(tmp_path / "out", output_loading_info=True)
    assert not report["missing_keys"] and not report["unexpected_keys"] and not RAN
    assert converted.decoder.weight is converted.model.embeddings.tok_embeddings.weight
    ids = torch.arange(5, 45)[None]
    torch.testing.assert_close(converted(ids).logits, original(ids).logits)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda w: w["model.bert.final_norm.weight"].fill_(torch.nan), "holds NaN"),
        (lambda w: w.update({"model.bert.pooler.weight": torch.ones(1)}), "pooler.weight' is not a weight"),
        (lambda w: w.pop("model.bert.encoder.layers.1.attn.Wo.weight"), "lacks 1 weights"),
        (lambda w: w["model.decoder.weight"].add_(1), "not tied"),
        (lambda w: w.update({"model.decoder.bias": torch.ones(3)}), "Set `like`"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(tiny_model, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        convert_composer(
            composer_file(tmp_path / "c.pt", load_masked_lm(tiny_model), change), tiny_model, tmp_path
        )


def test_a_file_cut_short_is_refused(tiny_model, tmp_path):
    file = composer_file(tmp_path / "c.pt", load_masked_lm(tiny_model))
    file.write_bytes(file.read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged"):
        convert_composer(file, tiny_model, tmp_path / "out")
