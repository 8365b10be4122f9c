"""Merges against their formulas in plain torch."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import transformers as hf
from safetensors.torch import load_file, save_file

from hub_release import InputError, merge_models
from hub_release.core.bundled import bundled_names
from hub_release.core.records import Manifest
from hub_release.encoder.checkpoints import load_masked_lm, load_tokenizer, save_checkpoint
from hub_release.encoder.tiny import TinyModel, make_tiny_model
from hub_release.merge.methods import check_recipe
from hub_release.merge.recipes import load_merge_recipe
from tests.support import run_cli

SCALES = {"a": 0.01, "s": 0.02, "f": 0.05}


def weights(folder):
    return load_file(folder / "model.safetensors")


def family(base, folder, seed=0):
    torch.manual_seed(seed)
    for name, scale in SCALES.items():
        model = load_masked_lm(base)
        for parameter in model.parameters():
            parameter.data += scale * torch.randn_like(parameter)
        save_checkpoint(model, load_tokenizer(base), folder / name)
    return [folder / name for name in SCALES]


@pytest.fixture(scope="module")
def models(tiny_model, tmp_path_factory):
    return family(tiny_model, tmp_path_factory.mktemp("family"))


def task_vectors(base, models):
    start = weights(base)
    ends = [weights(model) for model in models]
    return start, {key: torch.stack([end[key] - start[key] for end in ends]) for key in start}


def ties(deltas, dropped):
    flat = deltas.flatten(1)
    largest = flat.abs().topk(int(round(1 - dropped, 6) * flat.shape[1])).indices
    trimmed = torch.zeros_like(flat).scatter(1, largest, flat.gather(1, largest))
    agrees = trimmed * trimmed.sum(0) > 0
    return ((trimmed * agrees).sum(0) / agrees.sum(0).clamp(min=1)).view_as(deltas[0])


def weighted(deltas, shares):
    return torch.tensordot(torch.tensor(shares) / sum(shares), deltas, 1)


FORMULAS = {
    "soup": lambda deltas, norms: deltas.mean(0),
    "ta-0.5": lambda deltas, norms: 0.5 * deltas.sum(0),
    "ta-1.0": lambda deltas, norms: deltas.sum(0),
    "ties-0.5": lambda deltas, norms: ties(deltas, 0.5),
    "ties-0.7": lambda deltas, norms: ties(deltas, 0.7),
    "norm": lambda deltas, norms: weighted(deltas, [1 / norm for norm in norms]),
    "authors-ta-0.5": lambda deltas, norms: 0.5 * deltas.mean(0),
    "authors-ties-0.7": lambda deltas, norms: ties(deltas, 0.3),
    "authors-norm": lambda deltas, norms: weighted(deltas, [2.7, 2.7, 1.0]),
}


@pytest.mark.parametrize("recipe", FORMULAS)
def test_a_merge_is_its_formula(recipe, models, tiny_model, tmp_path):
    merged = weights(merge_models(recipe, models, base=tiny_model, out=tmp_path / "out"))
    start, deltas = task_vectors(tiny_model, models)
    norms = torch.cat([delta.flatten(1) for delta in deltas.values()], 1).double().norm(dim=1).tolist()
    assert merged.keys() == start.keys()
    wrong = sum(
        ((merged[key] - start[key] - FORMULAS[recipe](deltas[key], norms)).abs() > 1e-6).sum()
        for key in start
    )
    assert wrong <= (2 if "ties" in recipe else 0)  # equal magnitudes at the cut may go either way


@pytest.mark.parametrize("dropped", [0.5, 0.7])
def test_dare_drops_its_share_rescales_and_elects_a_sign(dropped, tiny_model, tmp_path):
    """Each task vector has one value, so every entry of the merge shows which of them were kept."""
    values = torch.tensor([0.01, 0.03, -0.09])
    key = "model.embeddings.tok_embeddings.weight"
    start = weights(tiny_model)
    folders = []
    for name, value in zip(SCALES, values, strict=True):
        folders.append(shutil.copytree(tiny_model, tmp_path / name))
        save_file({key: tensor + value for key, tensor in start.items()}, folders[-1] / "model.safetensors")
    merged = weights(merge_models(f"dare-{dropped}", folders, base=tiny_model, out=tmp_path / "out"))
    delta = merged[key] - start[key]
    kept_share = 1 - dropped
    a, s, f = values / kept_share / 3
    shares = {
        f: kept_share,
        a + s: dropped * kept_share**2,
        a: dropped**2 * kept_share,
        s: dropped**2 * kept_share,
        0: dropped**3,
    }
    for value, share in shares.items():
        assert ((delta - value).abs() <= 1e-6 + 0.02 * abs(value)).float().mean() == pytest.approx(
            share, abs=0.01
        )


@pytest.mark.long
def test_dare_gives_the_same_bytes_in_another_process_and_place(models, tiny_model, tmp_path):
    here = merge_models("dare-0.5", models, base=tiny_model, out=tmp_path / "here")
    moved = [
        shutil.copytree(model, tmp_path / parent / model.name)
        for model, parent in zip(models, "zyx", strict=True)
    ]
    run_cli("merge", "dare-0.5", *moved, "--base", tiny_model, "--out", tmp_path / "there")
    assert Manifest.of(here).facts["weights"] == Manifest.of(tmp_path / "there").facts["weights"]


@pytest.mark.long
def test_stock_mergekit_accepts_the_written_recipe(models, tiny_model, tmp_path):
    ours = merge_models("ties-0.7", models, base=tiny_model, out=tmp_path / "ours")
    program = Path(sys.executable).with_name("mergekit-yaml")
    subprocess.run(
        [program, ours / "mergekit_config.yml", tmp_path / "stock"], check=True, capture_output=True
    )
    torch.testing.assert_close(weights(tmp_path / "stock"), weights(ours), atol=0, rtol=0)
    again = merge_models(ours / "mergekit_config.yml", out=tmp_path / "again")
    assert Manifest.of(again).facts["weights"] == Manifest.of(ours).facts["weights"]


@pytest.mark.parametrize("seed", range(3))
def test_a_rewritten_model_is_read_again(seed, tiny_model, tmp_path_factory):
    folder = tmp_path_factory.getbasetemp() / "rewritten"
    models = family(tiny_model, folder, seed)
    merged = weights(merge_models("soup", models, out=folder / "soup"))
    for key, tensor in merged.items():
        torch.testing.assert_close(tensor, torch.stack([weights(model)[key] for model in models]).mean(0))


def test_another_architecture_keeps_its_whole_head(tiny_model, tmp_path):
    tokenizer = load_tokenizer(tiny_model)
    config = hf.BertConfig(
        vocab_size=len(tokenizer), hidden_size=24, num_hidden_layers=2, intermediate_size=8
    )
    save_checkpoint(hf.BertForMaskedLM(config), tokenizer, tmp_path / "bert")
    models = family(tmp_path / "bert", tmp_path)
    merged = weights(merge_models("ta-1.0", models, base=tmp_path / "bert", out=tmp_path / "out"))
    start, deltas = task_vectors(tmp_path / "bert", models)
    torch.testing.assert_close(merged, {key: start[key] + deltas[key].sum(0) for key in start})


def test_the_formula_on_the_card_is_the_recipe_s(models, tiny_model, tmp_path):
    facts = Manifest.of(merge_models("ta-0.5", models, base=tiny_model, out=tmp_path / "out")).facts
    assert facts["formula"] == "θ = θ(base) + 0.5·(δ(a) + δ(s) + δ(f)), where δ(m) = θ(m) − θ(base)"
    assert str(models[0].parent) not in str(facts)


def test_a_mergekit_recipe_may_list_its_base(models, tiny_model, tmp_path):
    listed = f"[{{model: base}}, {{model: {models[0]}, parameters: {{weight: 0.5}}}}]"
    (tmp_path / "mine.yaml").write_text(f"merge_method: task_arithmetic\nbase_model: base\nmodels: {listed}")
    merged = merge_models(tmp_path / "mine.yaml", base=tiny_model, out=tmp_path / "out")
    start, deltas = task_vectors(tiny_model, models)
    torch.testing.assert_close(weights(merged), {key: start[key] + deltas[key][0] / 2 for key in start})
    assert Manifest.of(merged).facts["formula"].startswith("θ = θ(base) + (0.5·δ(a)),")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda tensors: tensors.pop("head.norm.weight"), "missing .* head.norm.weight"),
        (lambda tensors: tensors["head.dense.weight"][3].fill_(torch.nan), "head.dense.weight holds NaN"),
    ],
)
def test_damaged_models_are_refused(damage, message, models, tmp_path):
    broken = shutil.copytree(models[0], tmp_path / "broken")
    tensors = weights(models[0])
    damage(tensors)
    save_file(tensors, broken / "model.safetensors")
    with pytest.raises(InputError, match=message):
        merge_models("soup", [models[1], broken], out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_models_of_another_size_and_a_missing_base_are_refused(models, tmp_path):
    make_tiny_model(TinyModel(heads=1), tmp_path / "narrow")
    with pytest.raises(InputError, match="a and narrow cannot be merged"):
        merge_models("soup", [models[0], tmp_path / "narrow"], out=tmp_path / "out")
    with pytest.raises(InputError, match="--base"):
        merge_models("ties-0.5", models, out=tmp_path / "out")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("merge_method: ties\nbase_model: base\nparameters: {densty: 0.5}", "Did you mean 'density'"),
        ("merge_method: ties\nbase_model: base\nparameters: {density: 50}", "share kept"),
        ("merge_method: ties", "needs a base_model"),
        ("merge_method: tise", "Did you mean 'ties'"),
        ("merge_method: linear\nbase_model: base", "average the base_model in"),
        ("merge_method: linear\nparamters: {}", "Did you mean 'parameters'"),
    ],
)
def test_a_mistaken_recipe_is_refused(text, message, models, tiny_model, tmp_path):
    (tmp_path / "mine.yaml").write_text(f"{text}\nsources: {{}}\n")
    with pytest.raises(InputError, match=message):
        merge_models(tmp_path / "mine.yaml", models, base=tiny_model, out=tmp_path / "out")


@pytest.mark.parametrize("name", bundled_names("training/merges"))
def test_mergekit_accepts_each_bundled_recipe(name):
    from mergekit.config import MergeConfiguration

    recipe = load_merge_recipe(name)[1].with_models({corpus: corpus for corpus in SCALES})
    check_recipe(name, recipe)
    assert len(MergeConfiguration.model_validate(recipe.for_mergekit()).models) == 3


def test_bare_encoders_are_merged_even_from_a_pickle(tiny_model, tmp_path):
    tokenizer = load_tokenizer(tiny_model)
    states = []
    for name in "ab":
        model = hf.BertModel(
            hf.BertConfig(vocab_size=len(tokenizer), hidden_size=24, num_hidden_layers=1, intermediate_size=8)
        )
        save_checkpoint(model, tokenizer, tmp_path / name)
        states.append(model.state_dict())
    (tmp_path / "b/model.safetensors").unlink()
    torch.save(states[1], tmp_path / "b/pytorch_model.bin")
    merged = weights(merge_models("soup", [tmp_path / "a", tmp_path / "b"], out=tmp_path / "out"))
    torch.testing.assert_close(merged, {key: (states[0][key] + states[1][key]) / 2 for key in states[0]})
