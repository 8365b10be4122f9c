import os
from pathlib import Path

import pytest
from filelock import FileLock

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"

from tests.support import run_cli


def pytest_itemcollected(item):
    """The quick tier starts no browser, downloads no model and does not run the demo."""
    if {"browser", "reranker", "demo_run"} & set(item.fixturenames):
        item.add_marker("long")


@pytest.fixture(scope="session")
def real_data():
    """Real documents and benchmarks, which may not be redistributed."""
    folder = os.environ.get("HUB_RELEASE_TEST_DATA")
    if not folder or not Path(folder, "benchmarks").is_dir():
        pytest.skip("set HUB_RELEASE_TEST_DATA to a folder of real documents and benchmarks")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """An untrained ModernBERT checkpoint with a tokenizer. Don't write to it."""
    from hub_release.encoder.tiny import TinyModel, make_tiny_model

    folder = tmp_path_factory.mktemp("tiny") / "tiny"
    make_tiny_model(TinyModel(), folder)
    return folder


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    """The finished demo study. Don't write to it. HUB_RELEASE_TEST_DEMO names one to reuse."""
    if reused := os.environ.get("HUB_RELEASE_TEST_DEMO"):
        return Path(reused)
    base_temp = tmp_path_factory.getbasetemp()
    shared = base_temp.parent if "PYTEST_XDIST_WORKER" in os.environ else base_temp
    out = shared / "demo" / "run"
    finished = shared / "demo.finished"
    with FileLock(shared / "demo.lock"):
        if not finished.exists():
            run_cli("run", "demo", "--out", out, env={"HF_HUB_OFFLINE": "1"})
            finished.touch()
    return out
