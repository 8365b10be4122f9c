import json
import shutil

import numpy as np
import pytest
import torch
import transformers as hf
import yaml
from typer.testing import CliRunner

from hub_release import InputError, merge_models, train_classifier
from hub_release.classify.data import load_task_data
from hub_release.cli.main import app
from hub_release.core.bundled import bundled
from hub_release.core.records import Manifest
from hub_release.encoder.checkpoints import load_as_saved, load_tokenizer, save_checkpoint
from hub_release.encoder.masked_loss import sample_masked_examples
from hub_release.merge.search import best_weights
from hub_release.tasks.loading import load_task
from tests.evaluation.made_up import brief_finetuning, write_rows, write_task
from tests.merge.test_merges import weights


def with_noise(source, folder, scale, keep=1.0):
    torch.manual_seed(len(folder.name))
    model = load_as_saved(source)
    for parameter in model.parameters():
        parameter.data = keep * parameter.data + scale * torch.randn_like(parameter)
    save_checkpoint(model, load_tokenizer(source), folder)
    return folder


@pytest.mark.parametrize("seed", range(20))
def test_the_winner_is_never_worse_than_the_soup_or_a_source(seed):
    random = np.random.default_rng(seed)
    count = int(random.integers(2, 6))
    ideal = random.dirichlet(np.ones(count))
    tried = {}
    best = best_weights(lambda w: tried.setdefault(w, (np.square(w - ideal).sum(),)), count)
    plain = [np.full(count, 1 / count), *np.eye(count)]
    assert tried[best][0] <= min(np.square(candidate - ideal).sum() for candidate in plain) + 1e-3
    assert sum(best) == pytest.approx(1, abs=1e-3) and min(best) >= 0


def test_a_source_of_noise_gets_no_weight_and_test_rows_change_nothing(demo_run, tmp_path):
    checkpoints = demo_run / "checkpoints"
    data = shutil.copytree(bundled("training/demo"), tmp_path / "data")
    models = [
        checkpoints / "a-lrd",
        with_noise(checkpoints / "s-lrd", tmp_path / "noise", 0.3, 0),
        checkpoints / "f-lrd",
    ]
    command = [
        "merge",
        "search",
        *models,
        "--base",
        checkpoints / "base",
        "--task",
        "sentiment",
        "--data",
        data,
    ]

    def search(out, *options):
        return (
            CliRunner()
            .invoke(app, list(map(str, [*command, "--out", out, *options])), catch_exceptions=False)
            .stdout
        )

    facts = json.loads(search(tmp_path / "one", "--json"))
    assert facts["weights"][1] < 0.05 and facts["best"] <= min(facts["soup"], *facts["alone"])
    recipe = yaml.safe_load((tmp_path / "one/mergekit_config.yml").read_text())
    assert [entry["parameters"]["weight"] for entry in recipe["models"]] == facts["weights"]

    # The loss that won is that of the saved merge, in stock transformers.
    model = load_as_saved(tmp_path / "one")
    tokenizer = load_tokenizer(tmp_path / "one")
    examples = sample_masked_examples(
        tokenizer, load_task_data(load_task("sentiment"), data).train.texts, 12_000, 256
    )
    logits = [
        model(torch.tensor(example.tokens.ids)[None]).logits[0, example.positions] for example in examples
    ]
    targets = torch.tensor(np.concatenate([example.targets for example in examples]))
    assert torch.nn.functional.cross_entropy(torch.cat(logits), targets).item() == pytest.approx(
        facts["best"], abs=1e-3
    )

    rows = [["text", "label"], *([f"Quite another text, number {row}.", row % 3] for row in range(9))]
    write_rows(data / "benchmarks/climate_sentiment/test.csv", rows)
    assert "the merge without it" in search(tmp_path / "two")
    assert Manifest.of(tmp_path / "two").facts == Manifest.of(tmp_path / "one").facts


def test_classifiers_are_merged_by_their_validation_score(tiny_model, tmp_path):
    task = write_task(tmp_path, "multiclass", train=150)
    first = tmp_path / "trained"
    train_classifier(tiny_model, first, tasks=[task], protocol=brief_finetuning(tmp_path, epochs=6))
    models = [
        first,
        with_noise(first, tmp_path / "near", 0.002),
        with_noise(first, tmp_path / "noise", 0.3, 0),
    ]
    merged = merge_models("search", models, base=tiny_model, tasks=[task], out=tmp_path / "out")
    search = Manifest.of(merged).facts["search"]
    assert search["weights"][2] < 0.05 and search["best"] >= max(search["alone"]) > 80
    assert hf.pipeline("text-classification", str(merged))("a 2 b 2")[0]["label"] == "high"

    config = json.loads((models[1] / "config.json").read_text())
    config["id2label"] |= {"0": "high", "2": "low"}
    (models[1] / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="same labels in the same order"):
        merge_models("soup", models[:2], out=tmp_path / "refused")
    with pytest.raises(InputError, match="models of one kind"):
        merge_models("soup", [first, tiny_model], out=tmp_path / "refused")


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
