"""One browser, and one Space that runs from its published files and loads models from a stand-in Hub."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import psutil
import pytest

from hub_release.artifacts.classifiers import HEAD, TaskRecord
from hub_release.artifacts.models import weights_hash
from hub_release.artifacts.release import RELEASE, ReleaseRecord
from hub_release.core.files import files_under
from hub_release.space.bundle import write_space
from tests.analysis.made_up import result
from tests.hub.stand_in import StandIn
from tests.space.made_up import REPOS, scored_study, ship

DATASET = "lab/statutes-results"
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


@pytest.fixture
def visit(browser):
    """Opens a page, and fails in the end if it had an error or asked for anything from elsewhere."""
    faults = []
    pages = []

    def open_page(address, view="", width=1280):
        page = browser.new_page(viewport={"width": width, "height": 800})
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        page.set_default_timeout(60_000)
        page.route(
            lambda url: not url.startswith(address),
            lambda route: (faults.append(route.request.url), route.abort()),
        )
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.goto(f"{address}#{view}")
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture(scope="session")
def made_up_package(tmp_path_factory):
    return ship(tmp_path_factory.mktemp("package"))


@pytest.fixture
def shipped(made_up_package, monkeypatch):
    """Made-up results in the place of those in the package."""
    monkeypatch.setattr("hub_release.space.snapshot.bundled", made_up_package.joinpath)
    return made_up_package / "eval/measured"


@pytest.fixture(scope="module")
def static_space(tmp_path_factory):
    folder = tmp_path_factory.mktemp("static")
    layout = scored_study(folder / "run")
    write_space(layout, folder, static=True, repos=REPOS, revision="v1.0", dataset=DATASET)
    return SimpleNamespace(address=(folder / "index.html").as_uri(), run=layout.root)


@pytest.fixture(scope="module")
def space(tiny_model, tmp_path_factory):
    root = tmp_path_factory.mktemp("space")
    layout = scored_study(root / "run")
    head = layout.heads("soup") / "verdict"
    make_head(tiny_model, head)
    shutil.copytree(head, layout.heads("acts-lrd") / "verdict")
    for name in REPOS:
        layout.checkpoint(name).mkdir(parents=True)
        shutil.copy(tiny_model / "config.json", layout.checkpoint(name))
    write_space(layout, root / "space", static=False, repos=REPOS, revision="v1.0", dataset=DATASET)
    with StandIn() as hub:
        release = {RELEASE: ReleaseRecord(study="statutes", tag="v1.0", files={}).as_bytes()}
        for kind, name, files in [
            ("model", "lab/statutes-soup", contents(tiny_model) | release),
            ("model", "lab/statutes-soup-verdict", contents(head)),
            ("dataset", DATASET, {"study.json": layout.study_file.read_bytes()}),
        ]:
            repo = hub.add(kind, name, files)
            repo.tags["v1.0"] = repo.history[-1]
        environment = hub.environment(root / "home")
        with serving([sys.executable, "app.py"], root / "space", environment) as address:
            yield SimpleNamespace(
                address=address,
                hub=hub,
                run=layout.root,
                head=head,
                files=root / "space",
                environment=environment,
            )


@contextmanager
def serving(command, folder, environment):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    settings = {"GRADIO_SERVER_NAME": "127.0.0.1", "GRADIO_SERVER_PORT": str(port)}
    with subprocess.Popen(
        command, cwd=folder, env=os.environ | environment | settings, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            assert f"127.0.0.1:{port}" in server.stdout.readline()
            yield f"http://127.0.0.1:{port}/"
        finally:
            for process in [*psutil.Process(server.pid).children(recursive=True), server]:
                process.kill()


def contents(folder):
    return {path.name: path.read_bytes() for path in files_under(folder)}


def make_head(encoder, folder):
    """A classifier that says "upheld" of every text, with probability 0.75."""
    import torch

    from hub_release.encoder.checkpoints import load_sequence_classifier, load_tokenizer, save_checkpoint

    labels = ["dismissed", "upheld"]
    model = load_sequence_classifier(encoder, labels)
    model.classifier.load_state_dict(
        {"weight": torch.zeros_like(model.classifier.weight), "bias": torch.tensor([1.0, 3.0]).log()}
    )
    save_checkpoint(model, load_tokenizer(encoder), folder)
    run = result("soup", "verdict", protocol="probe")
    TaskRecord(
        **run.model_dump(include={"task", "kind", "metric", "score", "protocol", "seed"}),
        title="Verdict",
        language="en",
        labels=labels,
        max_length=64,
        data=run.data.model_copy(update={"rows": {"train": 10, "test": 10}}),
        weights=weights_hash(encoder),
    ).write(folder / HEAD)
