"""One browser, and one Space that runs from its published files and loads models from a stand-in Hub."""

import os
import shutil
import socket
import subprocess
import sys

import pytest

from hub_release.artifacts.heads import HEAD, HeadRecord
from hub_release.artifacts.models import weights_hash
from hub_release.artifacts.release import RELEASE, ReleaseRecord
from hub_release.core.files import files_under
from hub_release.space.bundle import write_space
from tests.hub.stand_in import StandIn
from tests.report.made_up import result
from tests.space.made_up import scored_study

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture(scope="module")
def visit(browser):
    """Opens a page, and fails in the end if it had an error or asked for anything from elsewhere."""
    faults = []

    def open_page(address):
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.set_default_timeout(60_000)
        page.route(
            lambda url: not url.startswith(address),
            lambda route: (faults.append(route.request.url), route.abort()),
        )
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.goto(address)
        return page

    yield open_page
    assert faults == []


@pytest.fixture(scope="module")
def static_page(visit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("static")
    write_space(scored_study(tmp_path_factory.mktemp("run")), folder, static=True, repos={}, revision=None)
    return visit((folder / "index.html").as_uri())


@pytest.fixture(scope="module")
def app_page(visit, tiny_model, tmp_path_factory):
    root = tmp_path_factory.mktemp("space")
    layout = scored_study(root / "run")
    head = layout.heads("soup") / "verdict"
    make_head(tiny_model, head)
    repos = {"soup": "lab/statutes-soup", "acts-lrd": "lab/statutes-gone"}
    write_space(layout, root / "space", static=False, repos=repos, revision="v1.0")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]

    with StandIn() as hub:
        release = {RELEASE: ReleaseRecord(study="statutes", tag="v1.0", files={}).as_bytes()}
        for kind, name, files in [
            ("model", "lab/statutes-soup", contents(tiny_model) | release),
            ("model", "lab/statutes-soup-verdict", contents(head)),
            ("dataset", "lab/statutes-results", {"study.json": layout.study_file.read_bytes()}),
        ]:
            repo = hub.add(kind, name, files)
            repo.tags["v1.0"] = repo.history[-1]
        settings = {
            "GRADIO_SERVER_NAME": "127.0.0.1",
            "GRADIO_SERVER_PORT": str(port),
            "GRADIO_TEMP_DIR": str(root / "uploads"),
        }
        environment = os.environ | hub.environment(root / "home") | settings
        with subprocess.Popen(
            [sys.executable, "app.py"], cwd=root / "space", env=environment, stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                assert f"127.0.0.1:{port}" in server.stdout.readline()
                yield visit(f"http://127.0.0.1:{port}/")
            finally:
                server.kill()


def contents(folder):
    return {path.name: path.read_bytes() for path in files_under(folder)}


def make_head(encoder, folder):
    """A classifier that says "upheld" of every text, with probability 0.75."""
    import torch

    from hub_release.encoder.checkpoints import load_classifier, load_tokenizer, save_checkpoint

    labels = ["dismissed", "upheld"]
    model = load_classifier(encoder, labels)
    model.classifier.load_state_dict(
        {"weight": torch.zeros_like(model.classifier.weight), "bias": torch.tensor([1.0, 3.0]).log()}
    )
    save_checkpoint(model, load_tokenizer(encoder), folder)
    run = result("soup", "verdict", protocol="probe")
    HeadRecord(
        **run.model_dump(include={"task", "kind", "metric", "score", "protocol", "seed"}),
        title="Verdict",
        labels=labels,
        max_length=64,
        data=run.data.model_copy(update={"rows": {"train": 10, "test": 10}}),
        weights=weights_hash(encoder),
    ).write(folder / HEAD)
