"""The paper's study from its first step to its release, at a tiny size, on a real Slurm.

The tests are its stages, in order. To go on after a failure, name a folder in HUB_RELEASE_TEST_REHEARSAL:
stages that finished there are then skipped.
"""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from hub_release import load_results, plan_study, publish_study, run_study, verify_release
from hub_release.core.bundled import bundled
from hub_release.core.records import Manifest
from tests.corpus import chat_server
from tests.corpus.samples import prose, texts_of
from tests.corpus.test_hub_dataset import as_parquet
from tests.hub.stand_in import Fault, StandIn
from tests.hub.support import pointed_at
from tests.study.cluster import (
    log_of,
    needs_slurm,
    restart_once_requeued,
    slurm,
    wait_for,
    wait_for_job,
    wait_for_training,
)

pytestmark = [pytest.mark.slow, needs_slurm]

DATA = bundled("training/demo")
PAPER = bundled("training/studies/paper.yaml")
WEB_PAGES = [prose(number, 12, topic="climate" if number % 2 else "cats") for number in range(120)]


def read_yaml(path):
    return yaml.safe_load(path.read_text())


def write_study(folder, pretraining_nodes=1):
    """Write paper.yaml and its recipe again, with a tiny base and smaller sizes."""
    recipe = read_yaml(bundled("training/pretrain/paper.yaml"))
    recipe["tokens"] |= {"max_length": 64, "heldout_share": 0.1, "max_tokens": 2000}
    recipe["batch_size"] = 4
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    protocol = {"extends": "paper", "epochs": 1, "max_length": 24, "max_train_rows": 32}
    (folder / "protocol.yaml").write_text(yaml.safe_dump(protocol))

    study = read_yaml(PAPER)
    study["base"] = {"tiny": {"layers": 1}}
    study["corpora"]["a"]["min_tokens"] = 20
    study["corpora"]["s"]["seeds"] = 4
    study["corpora"]["f"]["max_documents"] = 50
    study["expected_tokens"] = {}
    study["expected_gb"] = {}
    study["pretrain"] = "recipe.yaml"
    study["evaluate"] |= {"protocol": "protocol.yaml", "seeds": 1}
    study["evaluate"]["seeds_for"] = dict.fromkeys(study["evaluate"]["seeds_for"], 2)
    study["slurm"] = {"default": {"hours": 0.5, "cpus": 2}, "pretrain": {"nodes": pretraining_nodes}}
    (folder / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    return folder / "study.yaml"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = Path(os.environ.get("HUB_RELEASE_TEST_REHEARSAL") or tmp_path_factory.mktemp("rehearsal"))
    folder.mkdir(exist_ok=True)
    return folder


@pytest.fixture(scope="module", autouse=True)
def hub(folder, tiny_model):
    """A stand-in Hub with all that paper.yaml names, and a `vllm` that starts the stand-in chat server."""
    study = read_yaml(PAPER)
    # It is called as: vllm serve MODEL --host HOST --port PORT ...
    (folder / "vllm").write_text(
        f'#!/bin/sh\nexec {sys.executable} {chat_server.__file__} "$6" {folder}/pid\n'
    )
    (folder / "vllm").chmod(0o755)
    with StandIn() as hub, pointed_at(hub, folder / "hf-home"), pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=os.pathsep)
        patch.setenv("OMP_NUM_THREADS", "1")
        for baseline in study["baselines"]:
            hub.add("model", baseline, {file.name: file.read_bytes() for file in tiny_model.iterdir()})
        generator = study["corpora"]["s"]["server"]["model"]
        hub.add("model", generator, {"config.json": b"{}", "model.safetensors": b"0"})
        files = {f"train-{index}.parquet": as_parquet(WEB_PAGES[index::3]) for index in range(3)}
        hub.add("dataset", study["corpora"]["f"]["dataset"], files)
        yield hub


def run_on_slurm(study, until=None):
    return run_study(study, out=study.with_name("run"), data=DATA, until=until, executor="slurm")


def skip_if_finished(step_folder):
    if (step_folder / "manifest.json").is_file():
        pytest.skip("an earlier attempt finished this stage")


def test_the_web_corpus_is_streamed_through_an_outage_of_a_minute(hub, folder):
    corpus = folder / "run/corpora/f"
    skip_if_finished(corpus)
    outage = Fault("", status=None, times=10**6)  # hangs up on every request
    with ThreadPoolExecutor() as background:
        running = background.submit(run_on_slurm, write_study(folder), "curate:f")
        wait_for(lambda: running.done() or any(folder.glob("run/.work/curate-f/*/.stage/*.json")), 0.05)
        hub.faults.append(outage)
        time.sleep(60)
        hub.faults.clear()
        running.result()
    assert outage.times < 10**6
    assert len(texts_of(corpus)) == 50 and set(texts_of(corpus)) < set(WEB_PAGES[1::2])
    assert Manifest.of(corpus).facts["workers"] == 2  # one for each core that the job was bound to


def test_the_synthetic_corpus_is_written_by_a_server_that_its_job_starts(folder):
    run_on_slurm(write_study(folder), "tokenize")
    facts = Manifest.of(folder / "run/corpora/s").facts
    assert facts["documents"] == 12
    with pytest.raises(ProcessLookupError):
        os.kill(int((folder / "pid").read_text()), 0)


def test_pretraining_on_two_nodes_goes_on_after_it_is_preempted(folder):
    run = folder / "run"
    skip_if_finished(run / "checkpoints/a-s-f-cx")
    with ThreadPoolExecutor() as background:
        running = background.submit(run_on_slurm, write_study(folder, 2), "pretrain:a-s-f-cx")
        job_id = wait_for_job("climate-modernbert:pretrain:a-s-f-cx")
        wait_for_training(run, "a-s-f-cx")
        slurm("sbatch", "--partition=urgent", "--output=/dev/null", "--wrap=true")
        restart_once_requeued(job_id)
        running.result()
    log = log_of(run, job_id)
    assert "PREEMPTION" in log and "saved at step" in log and "resumed at step" in log
    assert Manifest.of(run / "checkpoints/a-s-f-cx").facts["processes"] == 2


def test_all_21_checkpoints_are_made_and_scored(folder):
    study = write_study(folder)  # on one node each, which is quicker
    run_on_slurm(study)
    steps = plan_study(study, out=folder / "run", data=DATA).steps
    assert all(step.done for step in steps)
    assert sum(step.name.startswith(("pretrain:", "merge:")) for step in steps) == 21
    # With the base and two baselines; four models have a second seed.
    assert len(load_results(folder / "run")) == (24 + 4) * 9


def test_the_release_is_published_and_verified(hub, folder):
    publish_study(folder / "run", "lab")
    checked = verify_release(folder / "run", "lab")
    assert [problem for repo in checked for problem in repo.problems] == []
    assert sum(repo.repo_type == "model" for repo in checked) >= 21
