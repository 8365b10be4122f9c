"""A user's own study: another domain, and the mistakes that stop it early."""

import json
import shutil
from collections import namedtuple

import pytest

from hub_release import (
    InputError,
    compare_models,
    load_results,
    merge_models,
    predict_documents,
    publish_model,
    publish_study,
    run_study,
)
from hub_release.artifacts.layout import Layout
from hub_release.core.files import file_lock
from hub_release.space.bundle import write_space
from hub_release.study.graph import Graph
from tests.study.legal import legal_study
from tests.support import run_cli

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def legal(tmp_path_factory):
    folder = tmp_path_factory.mktemp("legal")
    run_study(legal_study(folder), out=folder / "run")
    return folder


def test_another_domain_runs_to_a_dry_run_and_never_says_climate(legal, tmp_path):
    assert len(load_results(legal / "run")) == 1 + 6 + 2
    process = run_cli("publish", legal / "run", "--namespace", "firm", "--dry-run", "--json")
    assert "firm/legal-soup" in [repo["repo_id"] for repo in json.loads(process.stdout)["repos"]]
    write_space(Layout(legal / "run"), tmp_path / "space", static=True, repos={}, revision=None)
    shown = [
        *legal.glob("run/cards/*/README.md"),
        *legal.glob("run/report/*.md"),
        *tmp_path.glob("space/*.*"),
    ]
    assert len(shown) > 10
    assert [file for file in shown if "climate" in file.read_text().lower()] == []


def test_a_changed_corpus_is_redone_under_redo_and_the_other_is_kept(legal, tmp_path):
    folder = shutil.copytree(legal, tmp_path / "copy")
    lines = (folder / "cases.jsonl").read_text().splitlines()
    (folder / "cases.jsonl").write_text("\n".join(lines[3:]))
    ran = run_study(folder / "study.yaml", out=folder / "run", redo=True, until="merge:soup").ran
    assert ran == ["curate:cases", "tokenize:cases", "pretrain:cases-cx", "pretrain:cases-lrd", "merge:soup"]


def test_a_task_that_is_now_split_as_published_is_scored_and_trained_on_again(tmp_path):
    study = legal_study(
        tmp_path, evaluate={"tasks": ["duty.yaml", "other.yaml"]}, heads={"soup": ["duty.yaml"]}
    )
    task = (tmp_path / "duty.yaml").read_text()
    (tmp_path / "other.yaml").write_text(task.replace("duty", "other"))

    def fingerprints():
        return {step.name: step.fingerprint for step in Graph(study, tmp_path / "run").steps}

    before = fingerprints()
    (tmp_path / "duty.yaml").write_text(task + "as_published: true\n")
    changed = {name for name, fingerprint in fingerprints().items() if fingerprint != before[name]}
    assert {"evaluate:soup", "heads:soup"} <= changed and "merge:soup" not in changed


def test_a_tilde_means_the_home_folder_wherever_a_run_is_used(legal, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(legal))
    monkeypatch.chdir(tmp_path)
    (legal / "asked.txt").write_text("Who agreed?")
    assert compare_models("base", "soup", "~/run") == compare_models("base", "soup", legal / "run")
    assert publish_study("~/run", "firm", space="none", dry_run=True).repos
    [model] = publish_model("~/run/checkpoints/soup", "firm/soup", results="~/run", dry_run=True).repos
    assert "## Scores" in model.card
    options = {"tasks": ["~/duty.yaml"], "questions": "~/asked.txt", "ask_model": "none"}
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(legal / "assets"))
    predict_documents("~/run/checkpoints/soup", ["~/cases.jsonl"], "~/findings", **options)
    assert (legal / "findings/answers.csv").is_file() and not any(tmp_path.iterdir())


def test_deleted_tokens_are_made_again_and_the_training_is_kept(legal, tmp_path):
    folder = shutil.copytree(legal, tmp_path / "copy")
    shutil.rmtree(folder / "run/tokens/cases")
    assert run_study(folder / "study.yaml", out=folder / "run").ran == ["tokenize:cases"]


def test_another_masked_language_model_can_be_the_base(tiny_model, tmp_path):
    import transformers as hf

    tokenizer = hf.AutoTokenizer.from_pretrained(tiny_model)
    config = hf.BertConfig(
        vocab_size=len(tokenizer), hidden_size=24, num_hidden_layers=2, intermediate_size=24
    )
    hf.BertForMaskedLM(config).save_pretrained(tmp_path / "bert")
    tokenizer.save_pretrained(tmp_path / "bert")
    study = legal_study(
        tmp_path, base="bert", mixtures=[["cases"], ["contracts"]], baselines=[str(tiny_model)]
    )
    run_study(study, out=tmp_path / "run")
    assert len({result.weights for result in load_results(tmp_path / "run")}) == 1 + 4 + 2 + 1


@pytest.mark.parametrize("family", ["Bert", "Albert"])
def test_a_trained_pooler_stays_through_pretraining_and_merging(tiny_model, tmp_path, family):
    import torch
    import transformers as hf

    tokenizer = hf.AutoTokenizer.from_pretrained(tiny_model)
    sizes = {"hidden_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 24}
    config = getattr(hf, f"{family}Config")(vocab_size=len(tokenizer), **sizes)
    for name, kind in (("hub", "PreTraining"), ("bare", "MaskedLM")):
        getattr(hf, f"{family}For{kind}")(config).save_pretrained(tmp_path / name)
        tokenizer.save_pretrained(tmp_path / name)
    merges = ["soup", "ties-0.5", "dare-0.5"]
    study = legal_study(tmp_path, base="hub", mixtures=[["cases"], ["contracts"]], merges=merges)
    run_study(study, out=tmp_path / "run", until="merge")

    def classifier(folder):
        torch.manual_seed(1)
        return hf.AutoModelForSequenceClassification.from_pretrained(folder).state_dict()

    original = classifier(tmp_path / "hub")
    checkpoints = tmp_path / "run/checkpoints"
    torch.testing.assert_close(classifier(checkpoints / "base"), original, rtol=0, atol=0)
    for folder in checkpoints.iterdir():
        state = classifier(folder)
        for key in (key for key in original if "pooler" in key):
            torch.testing.assert_close(state[key], original[key])
    # Earlier runs' checkpoints have no pooler, and still merge with those that have one.
    mixed = merge_models("soup", [checkpoints / "base", tmp_path / "bare"], out=tmp_path / "mixed")
    assert hf.AutoModelForMaskedLM.from_pretrained(mixed)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"merge": ["soup"]}, r"study\.yaml: unknown key 'merge'\. Did you mean 'merges'"),
        ({"evaluate": {"tasks": ["duty.yaml"], "protocl": "probe"}}, "Did you mean 'protocol'"),
        ({"evaluate": {"tasks": ["sentimnt"]}}, "Did you mean 'sentiment'"),
        ({"merges": ["suop"]}, "Did you mean 'soup'"),
        ({"merges": ["soup", "soup"]}, "makes 'soup' twice"),
        ({"merges": ["soup", "soup-drop"]}, "needs 3 or more corpora"),
        ({"mixtures": [["cases"]]}, "names 'contracts-lrd', which the study does not make"),
        ({"heads": {"sop": ["duty.yaml"]}}, "Did you mean 'soup'"),
        ({"base": "./nowhere"}, "nowhere is not a folder"),
    ],
)
def test_a_mistake_in_the_file_stops_before_any_work(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        run_study(legal_study(tmp_path, **changes), out=tmp_path / "run")
    assert not list(tmp_path.glob("run/**/manifest.json"))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "contracts.jsonl").unlink(), "contracts.jsonl, which does not exist"),
        (lambda folder: (folder / "contracts.jsonl").write_text(""), "contracts"),
        (
            lambda folder: (folder / "test.csv").write_text("text,label\nA clause.,maybe\n"),
            "test.csv.* 2.*maybe",
        ),
        (lambda folder: write_batch_of_576(folder), "fewer than one batch of 576"),
    ],
)
def test_bad_data_stops_before_any_training(tmp_path, spoil, message):
    study = legal_study(tmp_path)
    spoil(tmp_path)
    with pytest.raises(InputError, match=message):
        run_study(study, out=tmp_path / "run")
    assert not (tmp_path / "run/state").exists()


def write_batch_of_576(folder):
    recipe = folder / "recipes/pretrain.yaml"
    recipe.write_text(recipe.read_text().replace("batch_size: 8", "batch_size: 576"))


def test_a_length_beyond_the_model_s_stops_before_curation(tmp_path):
    study = legal_study(tmp_path, pretrain="paper")
    with pytest.raises(InputError, match="max_length is 8192, and the base model reads at most 1024"):
        run_study(study, out=tmp_path / "run")
    assert not (tmp_path / "run/corpora").exists()


def test_the_disk_is_checked_first(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: namedtuple("Usage", "free")(1e6))
    with pytest.raises(InputError, match=r"need about .* has 1\.0 MB free"):
        run_study(legal_study(tmp_path), out=tmp_path / "run")


def test_a_folder_of_the_user_s_own_is_not_taken_over(tmp_path):
    (tmp_path / "report").mkdir()
    (tmp_path / "report/thesis.tex").write_text("mine")
    with pytest.raises(InputError, match="is not this command's output"):
        run_study(legal_study(tmp_path), out=tmp_path)


def test_a_second_run_on_a_folder_is_refused(legal):
    with file_lock(legal / "run/.lock", "held by the test"):
        process = run_cli("run", legal / "study.yaml", "--out", legal / "run", status=2)
    assert "Another run is using" in process.stderr


def test_what_evaluation_would_refuse_is_refused_before_any_step(tiny_model, tmp_path):
    baseline = shutil.copytree(tiny_model, tmp_path / "rival")
    (baseline / "tokenizer.json").write_text("{}")
    study = legal_study(tmp_path, baselines=["rival"])
    with pytest.raises(InputError, match="cannot be loaded as a tokenizer"):
        run_study(study, out=tmp_path / "run")
    (tmp_path / "test.csv").write_text((tmp_path / "test.csv").read_text().replace(",yes", ",no"))
    with pytest.raises(InputError, match="has no positive row"):
        run_study(study, out=tmp_path / "run")
    assert not (tmp_path / "run/checkpoints").exists()
