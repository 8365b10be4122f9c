"""A LoRA adapter is part of its model. The truth is what peft itself computes."""

import shutil

import peft
import pytest
import torch
import transformers as hf

from hub_release.core.errors import InputError
from hub_release.encoder.checkpoints import load_encoder, load_model_and_tokenizer
from hub_release.evaluation.evaluation import evaluate_models
from tests.evaluation.made_up import brief_finetuning, write_task

IDS = torch.tensor([[2, 20, 21, 22, 3]])


def adapted(base, folder, auto_class=hf.AutoModelForMaskedLM, seed=0, task_type=None, **config):
    torch.manual_seed(seed)
    settings = peft.LoraConfig(target_modules=["Wqkv"], init_lora_weights=False, task_type=task_type)
    model = peft.get_peft_model(auto_class.from_pretrained(base, **config), settings).eval()
    model.save_pretrained(folder)
    return model


@pytest.mark.parametrize("whole", [False, True], ids=["adapter only", "beside the weights"])
@pytest.mark.parametrize("auto_class", [hf.AutoModel, hf.AutoModelForMaskedLM])
def test_the_adapter_is_merged_on_loading(tiny_model, tmp_path, auto_class, whole):
    folder = shutil.copytree(tiny_model, tmp_path / "mine") if whole else tmp_path / "mine"
    expected = adapted(tiny_model, folder, auto_class).get_base_model().base_model(IDS)[0]
    torch.testing.assert_close(load_encoder(folder)(IDS)[0], expected, atol=1e-4, rtol=1e-4)
    assert not torch.allclose(load_encoder(tiny_model)(IDS)[0], expected, atol=1e-2)


def test_a_classifiers_adapter_brings_its_head(tiny_model, tmp_path):
    model = adapted(
        tiny_model, tmp_path, hf.AutoModelForSequenceClassification, task_type="SEQ_CLS", num_labels=3
    )
    torch.testing.assert_close(
        load_model_and_tokenizer(tmp_path)[0](IDS).logits, model(IDS).logits, atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize("whole", [False, True], ids=["adapter only", "beside the weights"])
def test_a_changed_adapter_is_fine_tuned_and_scored_again(tiny_model, tmp_path, whole):
    folder = shutil.copytree(tiny_model, tmp_path / "mine") if whole else tmp_path / "mine"
    options = {"tasks": [write_task(tmp_path, train=20)], "protocol": brief_finetuning(tmp_path, epochs=1)}
    results = []
    for seed in (0, 1):
        adapted(tiny_model, folder, seed=seed)
        results += evaluate_models([folder], tmp_path / "out", **options)
    assert results[0].weights != results[1].weights and results[0].details != results[1].details


def test_an_adapter_without_its_base_says_which_it_needs(tiny_model, tmp_path):
    adapted(shutil.copytree(tiny_model, tmp_path / "base"), tmp_path / "mine")
    shutil.rmtree(tmp_path / "base")
    with pytest.raises(InputError, match="needs its base model"):
        evaluate_models([tmp_path / "mine"], tmp_path / "out", tasks=[write_task(tmp_path)], protocol="probe")
