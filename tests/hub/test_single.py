"""One model's folder, published by itself."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from huggingface_hub import ModelCard

from hub_release import (
    InputError,
    evaluate_models,
    merge_models,
    predict_documents,
    publish_model,
    train_classifier,
    verify_model,
)
from hub_release.artifacts.registry import load_registry
from hub_release.encoder.checkpoints import load_encoder, load_tokenizer, save_checkpoint
from tests.harness.made_up import brief_finetuning, write_task
from tests.hub.stand_in import Fault
from tests.hub.support import edit_json, run_python, snippet_of
from tests.merge.test_merges import family
from tests.support import run_cli


@pytest.fixture(scope="module")
def classifier(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("single")
    tasks = [
        write_task(folder, "binary", noise=0.3, license="CC BY-NC 4.0"),
        write_task(folder, "multilabel"),
    ]
    train_classifier(tiny_model, folder / "out", tasks=tasks, protocol=brief_finetuning(folder))
    return folder / "out"


@pytest.fixture
def stranger(tiny_model, tmp_path):
    folder = tmp_path / "stranger"
    save_checkpoint(load_encoder(tiny_model), load_tokenizer(tiny_model), folder)
    edit_json(folder / "config.json", _name_or_path=str(tmp_path))
    for name in (
        "hf_token.json",
        "train.csv",
        "train.py",
        "vocab_notes.txt",
        "manifest.json",
        "optimizer.pt",
    ):
        (folder / name).write_text("private")
    return folder


def released(hub, folder, **options):
    """Publishes and verifies, runs the card's snippet, and returns the files."""
    assert publish_model(folder, "lab/model", **options).repos[0].status == "published"
    repo = hub.repos["model", "lab/model"]
    assert publish_model(folder, "lab/model", **options).repos[0].status == "unchanged"
    assert repo.private and len(hub.requests("POST .*/commit/")) == 1
    assert [checked.problems for checked in verify_model(folder, "lab/model")] == [[]]
    files = repo.files("v1.0")
    print(run_python(snippet_of(files["README.md"].decode())))
    return files


def test_a_trained_classifier_is_released_without_its_rows_and_labels_from_there(
    classifier, hub, tmp_path, capsys
):
    assert (classifier / "errors.csv").is_file()
    files = released(hub, classifier)
    assert "errors.csv" not in files and "Licence: CC BY-NC 4.0" in files["README.md"].decode()
    assert "binary:" in capsys.readouterr().out
    (tmp_path / "a.txt").write_text("a 1 b 1")
    for model, out in ((classifier, "local"), ("lab/model", "hub")):
        predict_documents(model, [tmp_path / "a.txt"], tmp_path / out)
    assert (tmp_path / "hub/paragraphs.csv").read_bytes() == (tmp_path / "local/paragraphs.csv").read_bytes()


def test_a_merges_card_has_its_own_scores_alone_and_a_verdict(tiny_model, hub, tmp_path):
    sources = family(tiny_model, tmp_path)
    hub.add("model", "other/a", {path.name: path.read_bytes() for path in sources[0].iterdir()})
    merged = merge_models("soup", ["other/a", *sources[1:]], base=tiny_model, out=tmp_path / "merged")
    options = {"tasks": [write_task(tmp_path, noise=0.5)], "protocol": "probe", "baselines": True}
    own, *_ = evaluate_models([merged, tiny_model, sources[1]], tmp_path / "scores", **options)
    card = ModelCard(released(hub, merged, results=tmp_path / "scores", license="mit")["README.md"].decode())
    assert [each.metric_value for each in card.data.eval_results] == [round(own.score, 2)]
    assert (card.data.base_model, card.data.license) == (["other/a"], "mit")
    assert "is not shown to score better than the base" in card.text

    other = shutil.copytree(sources[2], tmp_path / "elsewhere/merged")
    publish_model(other, "lab/other", results=tmp_path / "scores")
    assert b"have not been scored" in hub.repos["model", "lab/other"].files()["README.md"]


def test_a_folder_named_like_a_released_checkpoint_is_not_credited_to_it(tiny_model, hub, tmp_path):
    own, other, _ = family(tiny_model, tmp_path)
    released_soup = load_registry().models["soup"].repo_id
    hub.add("model", released_soup, {path.name: path.read_bytes() for path in other.iterdir()})
    own = own.rename(own.with_name("a-lrd"))
    merge_models("soup", [own, "soup"], out=tmp_path / "merged")
    tasks, protocol = [write_task(tmp_path)], brief_finetuning(tmp_path)
    train_classifier(own, tmp_path / "trained", tasks=tasks, protocol=protocol)
    for name, parents in [("merged", [released_soup]), ("trained", None)]:
        publish_model(tmp_path / name, f"lab/{name}")
        card = ModelCard(hub.repos["model", f"lab/{name}"].files()["README.md"].decode())
        assert card.data.base_model == parents and "A_CX_LRD" not in card.text


def test_a_strangers_folder_gives_only_its_model_and_keeps_its_readme(stranger, hub, tmp_path):
    files = released(hub, stranger)
    assert b"private" not in files.values() and str(tmp_path).encode() not in files["config.json"]
    (stranger / "README.md").write_text("# Mine\n")
    with pytest.raises(InputError, match="new --tag"):
        publish_model(stranger, "lab/model")
    publish_model(stranger, "lab/model", tag="v2")
    assert hub.repos["model", "lab/model"].files("v2")["README.md"] == b"# Mine\n"


def test_a_kill_loses_nothing(stranger, hub):
    command, running = ["publish", stranger, "--repo", "lab/model"], []
    for moment in ("PUT /storage/", "POST .*/commit/"):
        hub.faults = [Fault(moment, None, lands=True, then=lambda: running[-1].kill())]
        running.append(subprocess.Popen([sys.executable, "-m", "hub_release", *command], env=os.environ))
        assert running[-1].wait() == -9
    assert json.loads(run_cli(*command, "--json").stdout)["repos"][0]["status"] == "published"
    assert len(hub.requests("PUT /storage/")) == len(hub.requests("POST .*/commit/")) == 1
    assert not verify_model(stranger, "lab/model")[0].problems


def test_a_damaged_classifier_and_a_bad_name_are_refused(classifier, tmp_path):
    with pytest.raises(InputError, match="OWNER/NAME"):
        publish_model(classifier, "model", dry_run=True)
    edit_json(shutil.copytree(classifier, tmp_path / "copy") / "config.json", hidden_activation="relu")
    with pytest.raises(InputError, match="damaged or was edited"):
        publish_model(tmp_path / "copy", "lab/model", dry_run=True)
