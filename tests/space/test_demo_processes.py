"""The demo's workers and uploads end with their request, and with the server."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from huggingface_hub.utils import httpx

from hub_release.space import jobs
from hub_release.space.bundle import write_space
from tests.space.made_up import REPOS, scored_study

pytestmark = pytest.mark.long


@pytest.fixture
def silent_hub(monkeypatch, tmp_path):
    """It keeps a worker busy, before any import of torch."""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    root = tmp_path_factory.mktemp("space")
    layout = scored_study(root / "run")
    write_space(
        layout,
        root / "space",
        static=False,
        repos=REPOS,
        revision="v1.0",
        edit=lambda snapshot: snapshot.model_copy(update={"classifiers": ["soup"]}),
    )
    return root / "space"


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return value


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_request_that_hears_nothing_is_stopped_with_its_worker(silent_hub, monkeypatch, tmp_path):
    monkeypatch.setattr(jobs, "SILENT_SECONDS", 2)
    (folder := tmp_path / "home/request").joinpath("in").mkdir(parents=True)
    (folder / "in/a.txt").write_text("The court met.")
    request = jobs.DemoRequest(folder, "sender", "a.txt", {"model": "lab/silent", "data": None, "ask": []})
    others = set(psutil.Process().children())

    def workers():
        return set(psutil.Process().children()) - others

    jobs.RequestQueue(folder.parent).add(request)
    [stalled] = eventually(workers)
    [successor] = eventually(lambda: workers() - {stalled})
    successor.kill()
    assert has_ended(stalled)
    assert request.state == "failed" and "no progress" in request.message


@pytest.mark.parametrize("name", ["SIGHUP", "SIGTERM", "SIGKILL"])
def test_a_stopped_server_leaves_no_upload_and_no_worker(published, silent_hub, tmp_path, name):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {"GRADIO_SERVER_NAME": "127.0.0.1", "GRADIO_SERVER_PORT": str(port), "TMPDIR": str(tmp_path)}
    with psutil.Popen(
        [sys.executable, "app.py"],
        cwd=published,
        env=os.environ | settings,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # the tests may run under nohup
    ) as server:
        try:
            server.stdout.readline()
            with httpx.Client(
                base_url=f"http://127.0.0.1:{port}/demo/", timeout=60, trust_env=False
            ) as client:
                upload = {"files": ("minutes.txt", b"The board met.")}
                key = client.post("report", data={"model": "soup"}, files=upload).json()["id"]
                eventually(lambda: "model" in client.get(key).json()["message"])
            workers = server.children(recursive=True)
            assert workers and list(tmp_path.rglob("minutes.txt"))
            server.send_signal(signal.Signals[name])
            server.wait(60)
            assert name == "SIGKILL" or not list(tmp_path.glob("hub-release-demo-*"))
            eventually(lambda: all(map(has_ended, workers)))
            assert not list(tmp_path.glob("hub-release-demo-*"))
        finally:
            with suppress(psutil.NoSuchProcess):
                server.kill()
