import shutil

import pytest
from huggingface_hub import constants

from hub_release.artifacts.layout import Layout
from hub_release.classify.examples import TaskLoader
from hub_release.classify.protocols import load_protocol
from hub_release.core.steps import Step, execute
from hub_release.encoder.runtime import Runtime
from hub_release.evaluation.steps import heads_step
from hub_release.tasks.task import load_task
from tests.evaluation.made_up import write_task


@pytest.fixture(autouse=True)
def probe_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    return tmp_path / "assets"


@pytest.fixture(scope="package")
def task_files(tmp_path_factory):
    """`grade` applies only where `topic` is yes, though it sorts before it."""
    folder = tmp_path_factory.mktemp("tasks")
    return {
        "grade": write_task(folder, "multiclass", "grade", only_if={"task": "topic", "label": "yes"}),
        "nature": write_task(folder, "multilabel", "nature"),
        "pairs": write_task(folder, "retrieval", "pairs", train=20),
        "topic": write_task(folder, "binary", "topic"),
    }


@pytest.fixture(scope="package")
def study(tiny_model, task_files, tmp_path_factory):
    """A run's folder with the checkpoint `soup` and its heads. Don't write to it."""
    layout = Layout(tmp_path_factory.mktemp("study"))
    shutil.copytree(tiny_model, layout.checkpoint("soup"))
    soup = Step("merge:soup", 1, layout.checkpoint("soup"), run=dict)
    tasks = [load_task(file) for file in task_files.values()]
    options = {
        "protocol": load_protocol("probe"),
        "loader": TaskLoader(None),
        "demo": False,
        "runtime": Runtime(),
    }
    execute(heads_step("soup", soup, layout.heads("soup"), tasks=tasks, **options), layout.work)
    return layout
