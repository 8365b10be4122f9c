"""The paper's study, as far as it goes without a GPU or a network."""

import shutil
import sys
from collections import namedtuple

import pytest
from typer.testing import CliRunner

from hub_release import InputError, plan_study, run_study
from hub_release.cli import studies
from hub_release.core.steps import execute
from hub_release.study.commands import prefetch_study
from hub_release.study.copying import copy_study
from hub_release.study.estimates import disk_needed
from hub_release.study.graph import Graph
from hub_release.study.preflight import check_disk
from tests.hub.stand_in import StandIn
from tests.hub.support import pointed_at
from tests.study.legal import legal_study

INT4 = "Qwen/Qwen3.5-122B-A10B-GPTQ-Int4"
BF16 = "Qwen/Qwen3.5-122B-A10B"
GB = 1e9


@pytest.fixture(autouse=True)
def hub(tmp_path):
    with StandIn() as hub, pointed_at(hub, tmp_path / "hf-home"):
        yield hub


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data/corpus/academic").mkdir(parents=True)
    (tmp_path / "data/corpus/academic/paper.txt").write_text("The glaciers retreat. " * 1000)
    return tmp_path / "data"


def edited_paper(folder, old, new):
    file = copy_study("paper", folder)
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))
    return file


def finish(step):
    step.run = lambda _: {"tokens": 1}
    step.cleanup = None
    execute(step, step.folder.parents[1] / "work")


def test_with_only_the_academic_corpus_each_step_has_a_time_gpus_downloads_and_disk(hub, data, tmp_path):
    plan = plan_study("paper", out=tmp_path / "run", data=data)
    steps = {step.name: step for step in plan.steps}
    assert all(step.seconds and step.disk and step.download is not None for step in plan.steps)
    assert [steps[name].gpus for name in ("curate:f", "pretrain:f-cx", "evaluate:soup")] == [0, 4, 1]
    # 15B tokens of a model of 150M weights, on four GPUs of 60 TFLOP/s.
    assert steps["pretrain:f-cx"].seconds == pytest.approx(15e9 * 6 * 150e6 / 240e12, rel=0.01)
    assert (steps["synthesize:s"].download, steps["curate:f"].download) == (75 * GB, 80 * GB)
    assert steps["evaluate:answerdotai/ModernBERT-base"].download == 0  # the base has fetched it
    assert plan.cache_needed == sum(step.download for step in plan.steps) - 80 * GB
    both_phases = steps["pretrain:a-s-f-cx"].seconds + steps["pretrain:a-s-f-lrd"].seconds
    assert both_phases < plan.seconds_on_cluster < sum(step.seconds for step in plan.steps) / 2
    assert not hub.log and not (tmp_path / "run").exists()

    arguments = ["plan", "paper", "--data", str(data), "--out", str(tmp_path / "run")]
    shown = CliRunner().invoke(studies.app, arguments, catch_exceptions=False).stdout
    assert shown.split()[:7] == ["step", "state", "tokens", "time", "GPUs", "download", "disk"]
    assert "GPU-hours" in shown and "not measured" in shown


def test_twice_the_nodes_halve_the_time_of_pretraining(data, tmp_path):
    two_nodes = edited_paper(tmp_path, "pretrain: {hours: 24,", "pretrain: {nodes: 2, hours: 24,")
    one, two = (
        next(step for step in plan_study(study, out=tmp_path / "run", data=data).steps if "f-cx" in step.name)
        for study in ("paper", two_nodes)
    )
    assert two.gpus == 8 and two.seconds == pytest.approx(one.seconds / 2, rel=0.01)


def test_a_generator_that_does_not_fit_is_refused(data, tmp_path):
    study = edited_paper(tmp_path, f"model: {INT4}", f"model: {BF16}")
    study.write_text(study.read_text().replace("gpu_memory_gb: 40", "gpu_memory_gb: 80"))
    with pytest.raises(InputError, match=r"needs about 292\.8 GB of GPU memory"):
        plan_study(study, out=tmp_path / "run", data=data)
    study.write_text(study.read_text().replace("gpu_memory_gb: 80", "gpu_memory_gb: 141"))
    assert plan_study(study, out=tmp_path / "run", data=data).cache_needed > 244 * GB


def test_the_generator_is_fetched_and_counted_before_any_step(hub, tmp_path):
    files = {"config.json": b"{}", "model.safetensors": b"0" * 5000, "original/model.safetensors": b"1"}
    hub.add("model", "lab/writer", files)
    server = {"model": "lab/writer", "command": [sys.executable, "{model}"]}
    corpora = {
        "cases": {"kind": "academic", "sources": ["cases.jsonl"]},
        "written": {"kind": "synthetic", "seeds_from": "cases", "server": server},
    }
    study = legal_study(tmp_path, corpora=corpora, slurm={"synthesize": {"gpus": 1, "gpu_memory_gb": 4e-6}})
    with pytest.raises(InputError, match="needs about 6 kB of GPU memory"):
        run_study(study, out=tmp_path / "run", until="synthesize")
    assert not (tmp_path / "run/corpora").exists() and not hub.requests(".*original")
    assert "lab/writer" in prefetch_study(study)


def test_a_corpus_that_the_former_generator_wrote_stays_done(data, tmp_path):
    former = Graph(edited_paper(tmp_path, f"model: {INT4}", f"model: {BF16}"), tmp_path / "run", data)
    finish(former.corpora["s"])
    assert Graph("paper", tmp_path / "run", data).corpora["s"].fingerprint == former.corpora["s"].fingerprint
    assert Graph("paper", tmp_path / "new", data).corpora["s"].settings["server"]["model"] == INT4


def test_a_web_corpus_that_was_filtered_by_any_keyword_stays_done(data, tmp_path):
    study = edited_paper(tmp_path, "keywords: climate-authors", "keywords: climate")
    study.write_text(study.read_text().replace("keyword_rule: weighted", "keyword_rule: any"))
    former = Graph(study, tmp_path / "run", data).corpora["f"]
    finish(former)
    assert Graph("paper", tmp_path / "run", data).corpora["f"].fingerprint == former.fingerprint
    assert Graph("paper", tmp_path / "new", data).corpora["f"].settings["keyword_rule"] == "weighted"


def test_a_run_that_has_pretrained_without_a_warm_up_goes_on_without(data, tmp_path):
    study = copy_study("paper", tmp_path)
    recipe = tmp_path / "recipes/pretrain.yaml"
    recipe.write_text(recipe.read_text().replace("warmup_share: 0.05", "warmup_share: 0"))
    former = Graph(study, tmp_path / "run", data)
    finish(former.models["s-cx"])
    assert (
        Graph("paper", tmp_path / "run", data).models["soup"].fingerprint == former.models["soup"].fingerprint
    )
    assert Graph("paper", tmp_path / "new", data).models["s-cx"].settings["warmup_share"] == 0.05


def test_the_plan_of_small_is_sized_for_its_own_base(tmp_path):
    plan = plan_study("small", out=tmp_path / "run")
    assert plan.steps[0].disk == pytest.approx(4 * 4.4e6, rel=0.05)  # BERT-Tiny's weights
    assert plan.disk_needed < 2 * GB


def test_a_small_base_on_the_hub_is_not_refused_for_the_disk_of_a_large_one(
    hub, tiny_model, tmp_path, monkeypatch
):
    hub.add("model", "lab/bert", {path.name: path.read_bytes() for path in tiny_model.iterdir()})
    study = legal_study(tmp_path, base="lab/bert")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: namedtuple("Usage", "free")(0.1 * GB))
    assert run_study(study, out=tmp_path / "run", until="base").ran == ["base"]

    weight_bytes = (tmp_path / "run/checkpoints/base/model.safetensors").stat().st_size
    assert plan_study(study, out=tmp_path / "new").steps[0].disk == pytest.approx(weight_bytes, rel=0.05)


def test_the_disk_check_counts_staging_the_states_of_fits_and_downloads(data, tmp_path, monkeypatch):
    graph = Graph("paper", tmp_path / "run", data)
    assert disk_needed(graph, [graph.corpora["f"]]) == 5e9 * (2.5 + 4.5)
    scoring = [step for step in graph.steps if step.kind == "evaluate"]
    assert disk_needed(graph, scoring, at_once=True) > len(scoring) * 2.4 * GB
    monkeypatch.setattr(shutil, "disk_usage", lambda path: namedtuple("Usage", "free")(50 * GB))
    check_disk(graph, [graph.corpora["f"]])
    with pytest.raises(InputError, match=r"need about 75\.\d GB"):
        check_disk(graph, [graph.corpora["s"]])
