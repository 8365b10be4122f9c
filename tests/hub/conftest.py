import shutil
import time
from types import SimpleNamespace

import pytest
from huggingface_hub.utils import _http

from hub_release.artifacts.layout import Layout
from hub_release.core import hub_errors
from tests.hub.stand_in import StandIn
from tests.hub.support import edit_study, pointed_at


@pytest.fixture
def hub(tmp_path):
    """An empty stand-in, and this process's client pointed at it."""
    with StandIn() as hub, pointed_at(hub, tmp_path / "hf-home"):
        yield hub


@pytest.fixture
def waits(monkeypatch):
    """The seconds that our retries would have slept. The client's own retries do not sleep either."""
    seconds = []
    monkeypatch.setattr(hub_errors, "sleep", seconds.append)
    monkeypatch.setattr(_http, "time", SimpleNamespace(**vars(time) | {"sleep": lambda _: None}))
    return seconds


@pytest.fixture
def small_run(demo_run, tmp_path):
    """A copy of the demo study that a test may change, cut down to three checkpoints."""
    demo = Layout(demo_run)
    layout = Layout(tmp_path / "run")
    variants = {name: demo.study().variants[name] for name in ("base", "a-cx", "a-lrd")}
    for name in variants:
        shutil.copytree(demo.checkpoint(name), layout.checkpoint(name))
        shutil.copytree(demo.results / name, layout.results / name)
    shutil.copyfile(demo.study_file, layout.study_file)
    edit_study(layout.root, variants=variants, heads={}, release={"recommended": "a-lrd"})
    return layout.root
