"""The whole demo study, published once to the stand-in and then used as others would use it."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import HfApi, ModelCard

from hub_release import load
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.results import load_results
from hub_release.hub.publish import publish_study
from hub_release.hub.verify import verify_release
from tests.hub.stand_in import StandIn
from tests.hub.support import pointed_at, run_python, snippet_of
from tests.space.support import run_line

pytestmark = pytest.mark.long

TEXT = "The company will cut its carbon [MASK] by 2030, and report on water every year. " * 5
STOCK_USER = """
import contextlib, io, json, sys
import torch, transformers
from transformers import AutoModelForMaskedLM, AutoModelForSequenceClassification, AutoTokenizer

text, *snippets = sys.argv[1:]
seen = {"version": transformers.__version__, "printed": []}
for repo, kind in (("demo-soup", AutoModelForMaskedLM), ("demo-a-lrd", AutoModelForMaskedLM),
                   ("demo-soup-classifier", AutoModelForSequenceClassification)):
    model, report = kind.from_pretrained(f"lab/{repo}", revision="v1.0", output_loading_info=True)
    assert not any(report.values()), report
    inputs = AutoTokenizer.from_pretrained(f"lab/{repo}", revision="v1.0")(text, return_tensors="pt")
    with torch.no_grad():
        seen[repo] = model(**inputs).logits.tolist()
for snippet in snippets:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(snippet)
    seen["printed"].append(printed.getvalue())
print(json.dumps(seen))
"""


@pytest.fixture(scope="module")
def hub(demo_run, tmp_path_factory):
    with StandIn() as hub, pointed_at(hub, tmp_path_factory.mktemp("hf-home")):
        publish_study(demo_run, "lab")
        yield hub


def card_of(hub, name):
    return hub.repos["model", f"lab/{name}"].files("v1.0")["README.md"].decode()


def as_a_stock_user(hub, folder, **env):
    snippets = [snippet_of(card_of(hub, name)) for name in ("demo-soup", "demo-soup-classifier")]
    return json.loads(
        run_python(STOCK_USER, TEXT, *snippets, env={"HF_HOME": str(folder), **env}, cwd=folder)
    )


@pytest.fixture(scope="module")
def in_transformers_5(hub, tmp_path_factory):
    return as_a_stock_user(hub, tmp_path_factory.mktemp("user"))


def test_the_results_cards_commands_give_scores_that_the_release_takes(
    hub, tiny_model, tmp_path, monkeypatch
):
    card = hub.repos["dataset", "lab/demo-results"].files("v1.0")["README.md"].decode()
    lines = [line for line in card.splitlines() if line.startswith("hub-release ") and " serve " not in line]
    *scoring, submit = lines
    monkeypatch.chdir(tmp_path)
    for line in [*scoring, f"{submit} --dry-run"]:
        run_line(line.replace("OWNER/MODEL", str(tiny_model)))
    assert {(result.protocol.name, result.demo) for result in load_results("runs/mine")} == {("probe", True)}


def test_every_repository_is_private_and_tagged_and_no_commit_has_over_100_files(hub, demo_run):
    study = Layout(demo_run).study()
    expected = {("model", f"lab/demo-{name}") for name in study.variants}
    expected |= {("model", f"lab/demo-soup-{task}") for task in study.heads["soup"]}
    expected |= {("dataset", "lab/demo-results"), ("space", "lab/demo-leaderboard")}
    assert set(hub.repos) == expected and len(study.variants) == 22
    for repo in hub.repos.values():
        assert repo.private and repo.tags == {"v1.0": repo.history[-1]}
        assert max(repo.commit_sizes) <= 100 and (len(repo.commit_sizes) == 1) == (repo.kind == "model")
    (collection,) = hub.collections.values()
    assert collection["private"] and {(item["type"], item["id"]) for item in collection["items"]} == expected
    assert collection["items"][0]["id"] == "lab/demo-soup"


def test_a_model_holds_only_what_loads_it_and_describes_it(hub):
    usual = {".gitattributes", "README.md", "release.json", "config.json", "model.safetensors"}
    usual |= {"tokenizer.json", "tokenizer_config.json"}
    assert set(hub.repos["model", "lab/demo-soup"].files()) == usual
    assert set(hub.repos["model", "lab/demo-a-cx"].files()) == usual
    assert set(hub.repos["model", "lab/demo-soup-classifier"].files()) == usual | {"classifier.json"}


def test_no_path_and_no_text_of_a_corpus_or_benchmark_is_uploaded(hub, demo_run):
    import pyarrow.parquet

    from hub_release.classify.data import task_passages
    from hub_release.core.bundled import ROOT, bundled
    from hub_release.tasks.loading import load_task

    texts = [
        pyarrow.parquet.read_table(path)["text"][0].as_py() for path in demo_run.glob("corpora/*/*.parquet")
    ]
    for task in Layout(demo_run).study().tasks:
        texts += task_passages(load_task(task), bundled("training/demo"))[-2:]
    assert len(texts) >= 21
    uploaded = {content for repo in hub.repos.values() for content in repo.files().values()}
    for secret in (str(demo_run.resolve()), str(ROOT), f"{Path.home()}/", *(text[:50] for text in texts)):
        assert not any(secret.encode() in content for content in uploaded), secret


def test_cards_name_their_parents_on_the_hub(hub):
    def lineage(name):
        metadata = ModelCard(card_of(hub, name)).data
        return metadata.base_model, metadata.base_model_relation

    assert lineage("demo-a-cx") == (["lab/demo-base"], "finetune")
    assert lineage("demo-a-lrd") == (["lab/demo-a-cx"], "finetune")
    assert lineage("demo-ties-0.5") == (["lab/demo-a-lrd", "lab/demo-s-lrd", "lab/demo-f-lrd"], "merge")
    assert lineage("demo-soup-classifier") == (["lab/demo-soup"], "finetune")


def test_the_downloaded_dataset_holds_the_runs_results(hub, demo_run, tmp_path):
    HfApi().snapshot_download("lab/demo-results", repo_type="dataset", revision="v1.0", local_dir=tmp_path)
    assert load_results(tmp_path) == load_results(demo_run)
    assert len((tmp_path / "scores.csv").read_text().splitlines()) == 1 + 22 * 9


def test_a_second_publish_only_looks(hub, demo_run):
    hub.log.clear()
    again = publish_study(demo_run, "lab")
    assert {repo.status for repo in again.repos} == {"unchanged"}
    assert hub.requests("(?!GET)") == ["POST /api/collections"]  # which answers that it exists


def test_verify_finds_nothing_wrong(hub, demo_run):
    checked = verify_release(demo_run, "lab")
    assert {(repo.repo_type, repo.repo_id): repo.commit for repo in checked} == {
        key: repo.tags["v1.0"] for key, repo in hub.repos.items()
    }
    assert [problem for repo in checked for problem in repo.problems] == []


def test_stock_transformers_loads_the_runs_weights_by_tag(in_transformers_5, demo_run):
    model, tokenizer = load(Layout(demo_run).checkpoint("soup"))
    expected = model(**tokenizer(TEXT, return_tensors="pt")).logits.detach()
    np.testing.assert_allclose(in_transformers_5["demo-soup"], expected, atol=1e-5)
    assert not np.allclose(in_transformers_5["demo-a-lrd"], expected, atol=1e-3)


def test_the_cards_snippets_run(in_transformers_5):
    guesses, labels = in_transformers_5["printed"]
    assert len(guesses.splitlines()) == 5
    assert [line.partition(":")[0] for line in labels.split()] == [
        "detection",
        "sentiment",
        "specificity",
        "commitments",
    ]


def test_transformers_4_57_gives_the_same_logits(hub, in_transformers_5, tmp_path):
    old = os.environ.get("HUB_RELEASE_TEST_OLD_TRANSFORMERS")
    if not old:
        pytest.skip("`make test` installs transformers 4.57 for this")
    in_4 = as_a_stock_user(hub, tmp_path, PYTHONPATH=str(Path(old).resolve()))
    assert in_4["version"].startswith("4.57.") and in_transformers_5["version"].startswith("5.")
    for repo in ("demo-soup", "demo-a-lrd", "demo-soup-classifier"):
        np.testing.assert_allclose(in_4[repo], in_transformers_5[repo], atol=1e-5)
    assert in_4["printed"][0] == in_transformers_5["printed"][0]
