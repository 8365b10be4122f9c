"""Downloads that break off are tried again, and their Slurm jobs are requeued."""

import datasets
import huggingface_hub.file_download
import pytest

from hub_release import StepError
from hub_release.artifacts.models import resolve_model
from hub_release.core import hub_errors, slurm_job
from hub_release.corpus import building
from hub_release.study.graph import Graph
from hub_release.study.slurm import StudyWork
from tests.corpus.samples import rows_of
from tests.corpus.test_hub_dataset import SHARDS, as_parquet
from tests.hub.conftest import hub as hub
from tests.hub.conftest import waits as waits
from tests.hub.stand_in import Fault
from tests.study.legal import legal_study


@pytest.fixture
def run_web_job(hub, tmp_path, monkeypatch):
    """Return a function that runs the job of a streamed corpus. `scontrol` only notes its arguments."""
    monkeypatch.setattr(datasets.config, "HF_ENDPOINT", hub.endpoint)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", False)
    for wait in ("OPEN", "READ", "READ_SERVER_UNAVAILABLE"):  # datasets has retries of its own
        monkeypatch.setattr(datasets.config, f"STREAMING_{wait}_RETRY_INTERVAL", 0)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "datasets")
    hub.add(
        "dataset", "lab/pages", {f"train-{n}.parquet": as_parquet(texts) for n, texts in enumerate(SHARDS)}
    )
    (tmp_path / "scontrol").write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/asked\n')
    (tmp_path / "scontrol").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr(slurm_job, "_WAIT_FOR_REQUEUE_SECONDS", 0)
    monkeypatch.setattr(building, "cpu_count", lambda: 1)
    corpora = {"web": {"kind": "web", "dataset": "lab/pages"}}
    study = legal_study(tmp_path, corpora=corpora, merges=[], release={}, decontaminate_against=[])
    fingerprints = {"curate:web": Graph(study, tmp_path / "run").corpora["web"].fingerprint}
    return StudyWork(study, tmp_path / "run", None, False, False, fingerprints)


@pytest.mark.parametrize("status", [None, 503])
def test_a_stream_outlasts_an_outage(hub, waits, run_web_job, tmp_path, monkeypatch, status):
    hub.faults = [Fault("GET .*train-2.parquet", status, times=10_000)]

    def end_the_outage_after_a_minute(seconds):
        waits.append(seconds)
        # From now on the dataset's list of files cannot be fetched either.
        hub.faults = [Fault("", status, times=10_000)] if sum(waits) < 60 else []

    monkeypatch.setattr(hub_errors, "sleep", end_the_outage_after_a_minute)
    run_web_job()
    assert waits == [15, 30, 60] and not (tmp_path / "asked").exists()
    texts = [row["text"] for row in rows_of(tmp_path / "run/corpora/web")]
    assert texts == [text for shard in SHARDS for text in shard]


def test_a_longer_outage_requeues_the_job_but_not_for_ever(hub, waits, run_web_job, tmp_path, monkeypatch):
    hub.faults = [Fault("GET .*train-2.parquet", None, times=10_000)]
    with pytest.raises(SystemExit):
        run_web_job()
    monkeypatch.setenv("SLURM_RESTART_COUNT", "3")
    with pytest.raises(SystemExit, match="Finished shards are kept"):
        run_web_job()
    assert (tmp_path / "asked").read_text() == "requeue 7\n"


def test_a_refusal_is_neither_retried_nor_requeued(hub, waits, run_web_job, tmp_path):
    hub.faults = [Fault("GET .*train-2.parquet", 403, times=10_000)]
    with pytest.raises(SystemExit, match="403"):
        run_web_job()
    assert not waits and not (tmp_path / "asked").exists()


@pytest.mark.parametrize("fault", [TimeoutError, RuntimeError])
def test_a_broken_xet_download_is_retried_and_ends_in_a_message(hub, waits, monkeypatch, fault):
    for name in ("lab/first", "lab/second"):
        hub.add("model", name, {"config.json": b"{}", "model.safetensors": b"0"})
    http_get = huggingface_hub.file_download.http_get
    failures = [fault("CAS error")] * 2

    def xet_get(url, *arguments, **options):
        if url.endswith("safetensors") and failures:
            raise failures.pop()
        return http_get(url, *arguments, **options)

    monkeypatch.setattr(huggingface_hub.file_download, "http_get", xet_get)
    assert (resolve_model("lab/first").folder / "model.safetensors").read_bytes() == b"0"
    assert waits == [15, 30]
    failures += [fault("CAS error")] * 6
    with pytest.raises(StepError, match=r"lab/second broke off \(CAS error\)"):
        resolve_model("lab/second")
