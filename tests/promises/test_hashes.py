"""Stored results and finished pretraining are found by these hashes, which 7e26436 wrote."""

import json
from pathlib import Path

import pytest

from hub_release.classify.data import load_task_data
from hub_release.classify.protocols import load_protocol
from hub_release.core.bundled import bundled
from hub_release.study.copying import copy_study
from hub_release.study.graph import Graph
from hub_release.tasks.loading import load_task

STORED = json.loads(Path(__file__).with_name("hashes.json").read_text())
DEMO = bundled("training/demo")


@pytest.mark.parametrize("name", STORED["protocols"])
def test_a_protocol_keeps_its_hash(name):
    assert load_protocol(name).record.hash == STORED["protocols"][name]


@pytest.mark.parametrize("name", STORED["rows"])
def test_a_task_s_rows_keep_their_hash(name):
    for splits, stored in STORED["rows"][name].items():
        assert load_task_data(load_task(name), DEMO, splits).record.hash == stored


def test_the_soups_of_the_bundled_studies_keep_their_fingerprints(tmp_path):
    """A soup's fingerprint covers those of the base, the corpora and their pretraining."""
    paper = copy_study("paper", tmp_path)  # which read its web corpus in order, and generated in bf16
    text = paper.read_text().replace("    dataset:", "    sample_seed: null\n    dataset:")
    text = text.replace("climate-authors", "climate").replace(
        "rule: weighted", "rule: any"
    )  # for any keyword
    paper.write_text(text.replace("model: Qwen/Qwen3.5-122B-A10B-GPTQ-Int4", "model: Qwen/Qwen3.5-122B-A10B"))
    recipe = tmp_path / "recipes/pretrain.yaml"  # and had no warm-up
    recipe.write_text(recipe.read_text().replace("warmup_share: 0.05", "warmup_share: 0"))
    for study, stored in (("demo", "c0f254dc275d21f2"), (paper, "087cea9cb1b63f30")):
        assert Graph(study, tmp_path / "run", DEMO).models["soup"].fingerprint.startswith(stored)
