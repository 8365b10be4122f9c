import copy
import os
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import psutil
import pytest
import torch

from hub_release.artifacts.models import resolve_model
from hub_release.artifacts.results import load_results
from hub_release.classify import side_by_side, timing
from hub_release.classify.examples import TaskLoader
from hub_release.classify.finetune import FineTuner
from hub_release.classify.protocols import load_protocol
from hub_release.classify.runs import FitCost, Run
from hub_release.core.errors import InputError
from hub_release.encoder import hardware
from hub_release.encoder.checkpoints import load_sequence_classifier, load_tokenizer
from hub_release.encoder.classifier import freeze
from hub_release.encoder.engine import Engine
from hub_release.encoder.model import Model
from hub_release.encoder.runtime import Runtime
from hub_release.encoder.tokens import tokenize
from hub_release.evaluation.evaluation import evaluate_models
from hub_release.evaluation.scoring import Scoring
from hub_release.tasks.loading import load_task
from tests.evaluation.made_up import (
    LABELS,
    brief_finetuning,
    make_bert,
    rows_of,
    unweighted,
    write_rows,
    write_task,
)

GB = 10**9
IN_TWO_WORKERS = """
import sys
from hub_release.classify import side_by_side
from hub_release.encoder import hardware
from hub_release.evaluation.evaluation import evaluate_models

side_by_side._MIN_SECONDS = 0
hardware.usable_cores = lambda: 2
model, out, task, protocol = sys.argv[1:]
evaluate_models([model], out, tasks=[task], protocol=protocol, seeds=2, folds=4, baselines=False)
"""


@pytest.mark.parametrize(
    ("seconds", "fits", "free", "workers"),
    [(600, 16, 64, 8), (600, 3, 64, 3), (600, 16, 9, 2), (600, 16, 1, 1), (5, 16, 64, 1)],
)
def test_workers_are_as_many_as_cores_fits_and_memory_allow(monkeypatch, seconds, fits, free, workers):
    monkeypatch.setattr("hub_release.classify.runs.free_memory", lambda: free * GB)
    assert (
        side_by_side.worker_count(FitCost(seconds, fit_count=fits, worker_bytes=4 * GB, cores=8)) == workers
    )


def test_a_single_core_times_no_steps_unless_an_estimate_is_asked_for(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "usable_cores", lambda: 1)
    monkeypatch.setattr(hardware, "visible_gpus", lambda device: [])
    monkeypatch.setattr(
        "hub_release.classify.timing.measure_pace", lambda *_: pytest.fail("steps were timed")
    )
    protocol = load_protocol(brief_finetuning(tmp_path, epochs=1))
    tasks = TaskLoader(None).task_data([load_task(write_task(tmp_path, train=20, test=10))], protocol)
    [result] = Scoring([Run(Model(resolve_model(tiny_model)), tasks, protocol)], tmp_path / "results").run()
    assert len(result.predictions) == 10


@pytest.mark.parametrize(("seeds", "threads_each", "fits_at_once"), [(1, 4, 1), (2, 2, 2), (8, 1, 4)])
def test_steps_are_timed_on_the_threads_that_a_worker_will_have(
    tiny_model, tmp_path, monkeypatch, seeds, threads_each, fits_at_once
):
    thread_counts = [4]
    monkeypatch.setattr(torch, "get_num_threads", lambda: thread_counts[-1])
    monkeypatch.setattr(torch, "set_num_threads", thread_counts.append)
    monkeypatch.setattr(hardware, "use_one_thread", lambda enabled: None)  # as for a wide model
    monkeypatch.setattr(hardware, "usable_cores", lambda: 4)
    monkeypatch.setattr("hub_release.classify.runs.free_memory", lambda: 64 * GB)
    # The one step of each fit takes 100 seconds on one thread.
    monkeypatch.setattr(timing, "measure_pace", lambda *_: timing.Pace(0, 0, 100 / thread_counts[-1]))
    protocol = load_protocol(brief_finetuning(tmp_path, epochs=1, batch_size=64))
    tasks = TaskLoader(None).task_data([load_task(write_task(tmp_path, train=20, test=10))], protocol)
    model = Model(resolve_model(tiny_model), Runtime(device="cpu"))
    scoring = Scoring([Run(model, tasks, protocol, seed) for seed in range(seeds)], tmp_path / "results")
    assert scoring.estimate_seconds() == seeds * 100 / threads_each / fits_at_once
    assert thread_counts == [4, threads_each, 4]


def test_a_long_probe_keeps_its_estimate(tiny_model, tmp_path, monkeypatch):
    write_rows(tmp_path / "rows.csv", [row[:2] for row in rows_of("binary", 40, seed=1)])
    monkeypatch.setattr("hub_release.encoder.classifier.Features.estimate_seconds", lambda *_: 7200)
    with pytest.raises(InputError, match="--yes"):
        evaluate_models([tiny_model], tmp_path / "out", tasks=[tmp_path / "rows.csv"], protocol="probe")


def test_each_gpu_has_a_worker_that_sees_no_other_and_takes_the_next_fit(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5, GPU-ab")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(hardware, "cuda_fault", lambda: None)
    assert hardware.visible_gpus("cuda:1") == hardware.visible_gpus("cpu") == []
    cost = FitCost(600, fit_count=4, gpus=hardware.visible_gpus("auto"))
    scored = []
    sizes = zip("acbb", (4, 3, 2, 1), strict=True)
    fits = [SimpleNamespace(run=run, training_characters=size, scored=scored) for run, size in sizes]

    def store_fit(fit):
        """Make the longest fit last until the other worker has made all the rest."""
        assert not fit.scored, "what scoring changes must not be sent to a worker"
        deadline = time.monotonic() + 60
        while fit.training_characters == 4 and not (tmp_path / "1").exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        (tmp_path / str(fit.training_characters)).write_text(os.environ["CUDA_VISIBLE_DEVICES"])

    model = SimpleNamespace(clear_tokenizers=lambda: None)
    fitter = SimpleNamespace(unfinished_fits=lambda _: fits, store_fit=store_fit, model=model)
    for run in side_by_side.fit_in_workers(fitter, ["a", "b", "c"], cost):
        scored.append(run)
    assert sorted(scored) == ["a", "b", "c"]
    assert [(tmp_path / name).read_text() for name in "4321"] == ["5", "GPU-ab", "GPU-ab", "GPU-ab"]
    assert side_by_side.seconds_side_by_side(cost) == 300


@pytest.mark.long
def test_a_kill_loses_only_the_fits_in_flight_and_workers_give_the_same_scores(tiny_model, tmp_path):
    write_rows(tmp_path / "rows.csv", [row[:2] for row in rows_of("binary", 160, seed=1)])
    protocol = brief_finetuning(tmp_path, epochs=4)
    task = tmp_path / "rows.csv"
    out = tmp_path / "out"
    command = [sys.executable, "-c", IN_TWO_WORKERS, *map(str, (tiny_model, out, task, protocol))]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as first:
        while not list(out.rglob("*.npz")):
            assert first.poll() is None
            time.sleep(0.02)
        workers = psutil.Process(first.pid).children()
        os.kill(first.pid, signal.SIGKILL)
    _, alive = psutil.wait_procs(workers, timeout=10)
    assert len(workers) >= 2 and all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)
    finished = len(list(out.rglob("*.npz"))) + 4 * len(
        load_results(out) if (out / "results").exists() else []
    )

    second = subprocess.run(command, check=True, capture_output=True, text=True)
    assert 0 < finished < 8
    assert sum(line.rstrip()[-7:-1] == " fold " for line in second.stderr.splitlines()) == 8 - finished

    options = {"tasks": [task], "protocol": protocol, "seeds": 2, "folds": 4, "baselines": False}
    alone = evaluate_models([tiny_model], tmp_path / "alone", **options)
    together = sorted(load_results(out), key=lambda result: result.seed)
    assert [result.predictions for result in together] == [result.predictions for result in alone]
    assert all(result.environment["precision"] and result.details["parameters"] for result in together)


@pytest.mark.parametrize("family", ["modernbert", "bert"])
def test_states_that_frozen_layers_gave_once_train_as_stock_transformers_does(tiny_model, tmp_path, family):
    folder = tiny_model if family == "modernbert" else make_bert(tmp_path / "bert", tiny_model, layers=2)
    rows = rows_of("multiclass", 13, seed=0)[1:]
    texts = [row[0] for row in rows]
    labels = [row[1] for row in rows]
    tokenizer = load_tokenizer(folder)
    ours = load_sequence_classifier(folder, LABELS["multiclass"], "single_label_classification")
    freeze(ours, True, 0.5)
    frozen = ours.config.num_hidden_layers // 2
    for module in ours.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0
    stock = copy.deepcopy(ours).eval()
    engine = Engine(ours, Runtime(precision="fp32"))
    docs = tokenize(tokenizer, texts)
    engine.cache_frozen_states(docs, frozen)
    ours.get_input_embeddings().weight.zero_()  # it would show if the lowest layers ran again

    protocol = load_protocol("fast").model_copy(update={"frozen_layer_share": 0.5})
    loss = FineTuner(engine, protocol, 1, unweighted(3, False)).backward(docs, labels)
    expected = stock(**tokenizer(texts, padding=True, return_tensors="pt"), labels=torch.tensor(labels)).loss
    expected.backward()

    assert frozen and loss == pytest.approx(expected.item(), abs=1e-5)
    for mine, theirs in zip(ours.parameters(), stock.parameters(), strict=True):
        if theirs.requires_grad:
            torch.testing.assert_close(mine.grad, theirs.grad, atol=1e-5, rtol=1e-3)
