"""Models that need completing, that must not be merged, and that transformers would save damaged."""

import json
from dataclasses import replace

import pytest
import torch
import transformers as hf
from safetensors.torch import load_file, save_file

from hub_release import (
    InputError,
    StepError,
    load_classifier,
    merge_models,
    pretrain_model,
    run_study,
    train_classifier,
)
from hub_release.encoder.checkpoints import load_model_and_tokenizer, save_checkpoint
from tests.corpora import sentences, write_corpus, write_recipe
from tests.evaluation.made_up import brief_finetuning, write_task, write_yaml
from tests.families.catalog import FAMILIES
from tests.families.tiny import WORDS, save_model
from tests.study.legal import legal_study

pytestmark = pytest.mark.filterwarnings("ignore")
FAMILY = {family.name: family for family in FAMILIES}


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def weights(folder):
    return load_file(folder / "model.safetensors")


def after_saving(monkeypatch, saved_class, damage):
    """Have transformers call `damage` on the folder whenever it has saved such an object."""
    save = saved_class.save_pretrained

    def save_and_damage(self, folder):
        save(self, folder)
        damage(folder)

    monkeypatch.setattr(saved_class, "save_pretrained", save_and_damage)


def lose_a_weight(folder):
    without_bias = {
        name: weight for name, weight in weights(folder).items() if name != "cls.predictions.bias"
    }
    save_file(without_bias, folder / "model.safetensors", {"format": "pt"})


def lose_lower_casing(folder):
    edit_json(folder / "tokenizer_config.json", do_lower_case=False)


@pytest.mark.parametrize(
    ("saved_class", "damage", "message"),
    [
        ("BertForMaskedLM", lose_a_weight, "its weight cls.predictions.bias differs"),
        ("BertForMaskedLM", lambda out: edit_json(out / "config.json", hidden_act="relu"), "outputs differ"),
        ("BertForMaskedLM", lambda out: (out / "model.safetensors").write_text("cut"), "cannot be loaded"),
        ("BertTokenizer", lose_lower_casing, "splits texts into other tokens"),
    ],
)
def test_a_checkpoint_that_reads_back_otherwise_fails(saved_class, damage, message, tmp_path, monkeypatch):
    model, tokenizer = load_model_and_tokenizer(save_model(FAMILY["BERT"], tmp_path / "model"))
    after_saving(monkeypatch, getattr(hf, saved_class), damage)
    with pytest.raises(StepError, match=message):
        save_checkpoint(model, tokenizer, tmp_path / "saved")


def test_a_tokenizer_that_cannot_be_saved_is_refused_before_training(tmp_path, monkeypatch, capsys):
    model = save_model(FAMILY["BERT"], tmp_path / "model")
    after_saving(monkeypatch, hf.BertTokenizer, lose_lower_casing)
    with pytest.raises(InputError, match="does not read its tokenizer back"):
        train_classifier(model, tmp_path / "out", tasks=[write_task(tmp_path)])
    assert "Training on" not in capsys.readouterr().err


OWN_CODE = """
import transformers

class OwnConfig(transformers.BertConfig):
    model_type = "own"

class OwnForSequenceClassification(transformers.BertForSequenceClassification):
    config_class = OwnConfig
"""


def test_a_model_with_its_own_code_is_read_back_with_it(tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    model = save_model(FAMILY["BERT"], tmp_path / "model")
    (model / "own.py").write_text(OWN_CODE)
    classes = {
        "AutoConfig": "own.OwnConfig",
        "AutoModelForSequenceClassification": "own.OwnForSequenceClassification",
    }
    edit_json(model / "config.json", model_type="own", auto_map=classes)
    options = {"tasks": [write_task(tmp_path)], "protocol": brief_finetuning(tmp_path, epochs=1)}
    train_classifier(model, tmp_path / "out", trust_remote_code=True, **options)
    assert load_classifier(tmp_path / "out", trust_remote_code=True).predict(["the river"])


def pretrained(model, folder):
    corpus = write_corpus(folder / "corpus", sentences(0, 20, [*WORDS, "netzero"]))
    recipe = write_recipe(folder / "recipe.yaml")
    return pretrain_model(model, [corpus], out=folder / "run", recipe=recipe, decay=False)


def test_added_tokens_get_embeddings_and_the_others_keep_theirs(tmp_path):
    model = save_model(FAMILY["BERT"], tmp_path / "model")
    tokenizer = hf.AutoTokenizer.from_pretrained(model)
    tokenizer.add_tokens(["netzero"])
    tokenizer.save_pretrained(model)
    trained = pretrained(model, tmp_path)
    name = "bert.embeddings.word_embeddings.weight"
    assert torch.equal(weights(trained.with_name("base"))[name][:-1], weights(model)[name])
    output = hf.AutoModelForMaskedLM.from_pretrained(trained)(**tokenizer("netzero", return_tensors="pt"))
    assert output.logits.shape[-1] == len(tokenizer)


def test_a_bare_encoder_gets_a_new_head_and_a_note(tmp_path, capsys):
    model = save_model(replace(FAMILY["BERT"], model_class="BertModel"), tmp_path / "model")
    base = weights(pretrained(model, tmp_path).with_name("base"))
    assert "has no head for masked words, so it gets a new one" in capsys.readouterr().err
    assert all(torch.equal(base[f"bert.{name}"], weight) for name, weight in weights(model).items())


def test_models_with_other_rope_settings_are_not_merged(tmp_path):
    first = save_model(FAMILY["ModernBERT"], tmp_path / "first")
    longer = save_model(FAMILY["ModernBERT"], tmp_path / "longer", global_rope_theta=1e6)
    with pytest.raises(InputError, match=r"in config\.json, rope_parameters is .*160000.*1000000"):
        merge_models("soup", [first, longer], out=tmp_path / "merged")
    with_dropout = save_model(FAMILY["ModernBERT"], tmp_path / "with_dropout", mlp_dropout=0.1)
    assert merge_models("soup", [first, with_dropout], out=tmp_path / "merged")


@pytest.mark.long
def test_models_with_other_pooling_are_not_merged(tmp_path):
    models = [save_model(FAMILY["sentence-transformers on BERT"], tmp_path / name) for name in "ab"]
    edit_json(models[1] / "1_Pooling/config.json", pooling_mode="mean")
    with pytest.raises(InputError, match="pooling_mode is cls in one and mean in the other"):
        merge_models("soup", models, out=tmp_path / "merged")


def test_mergekit_s_slices_are_named_as_unsupported(tmp_path):
    (tmp_path / "stack.yaml").write_text("merge_method: passthrough\nslices: [{sources: [{model: a}]}]")
    with pytest.raises(InputError, match=r"'slices' is not supported.*run `mergekit-yaml` itself"):
        merge_models(tmp_path / "stack.yaml", out=tmp_path / "merged")


@pytest.mark.long
def test_a_study_of_one_corpus_adds_half_of_its_task_vector(tmp_path):
    corpora = {"cases": {"kind": "academic", "sources": ["cases.jsonl"], "min_tokens": 5}}
    save_model(FAMILY["XLM-R"], tmp_path / "xlm-r")
    study = legal_study(tmp_path, base="./xlm-r", corpora=corpora, merges=["ta-0.5"], release={})
    write_recipe(tmp_path / "recipes/pretrain.yaml")
    run_study(study, out=tmp_path / "run", until="merge")
    names = ("base", "cases-lrd", "ta-0.5")
    base, adapted, merged = (weights(tmp_path / "run/checkpoints" / name) for name in names)
    torch.testing.assert_close(merged, {name: base[name] + (adapted[name] - base[name]) / 2 for name in base})


@pytest.mark.parametrize(
    ("family", "other", "changes", "message"),
    [
        ("GPT-2", None, {}, "cannot be pretrained"),
        ("BERT", "RoBERTa", {"merges": ["soup"]}, "cannot be merged"),
        ("BERT", "T5 encoder", {"merges": [], "heads": {"other": ["binary.yaml"]}}, "cannot be fine-tuned"),
    ],
)
def test_a_study_refuses_a_model_before_its_first_step(family, other, changes, message, tmp_path):
    save_model(FAMILY[family], tmp_path / "given")
    if other:
        save_model(FAMILY[other], tmp_path / "other")
        checkpoints = {"same": "./given", "other": "./other"}
        study = write_yaml(
            tmp_path / "study.yaml",
            name="given",
            base="./given",
            checkpoints=checkpoints,
            evaluate={"protocol": "probe", "tasks": [write_task(tmp_path).name]},
            **changes,
        )
    else:
        study = legal_study(tmp_path, base="./given")
    with pytest.raises(InputError, match=message):
        run_study(study, out=tmp_path / "run")
    assert not list(tmp_path.glob("run/**/manifest.json"))
