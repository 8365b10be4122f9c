import shutil

import pytest
from huggingface_hub import constants

from hub_release.artifacts.layout import Layout
from hub_release.core.steps import Step, execute
from hub_release.evaluation.training import train_classifier
from tests.evaluation.made_up import brief_finetuning, write_task


@pytest.fixture(autouse=True)
def classifier_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    return tmp_path / "assets"


@pytest.fixture(scope="package")
def task_files(tmp_path_factory):
    """Write a task of each kind. `grade` applies only where `topic` is yes, though it sorts before it."""
    folder = tmp_path_factory.mktemp("tasks")
    return {
        "grade": write_task(folder, "multiclass", "grade", only_if={"task": "topic", "label": "yes"}),
        "nature": write_task(folder, "multilabel", "nature"),
        "pairs": write_task(folder, "retrieval", "pairs", train=20),
        "topic": write_task(folder, "binary", "topic"),
    }


@pytest.fixture(scope="package")
def study(tiny_model, task_files, tmp_path_factory):
    """Build a run's folder with the checkpoint `soup` and a classifier for each task. Do not write to it."""
    layout = Layout(tmp_path_factory.mktemp("study"))
    shutil.copytree(tiny_model, layout.checkpoint("soup"))
    protocol = brief_finetuning(tmp_path_factory.mktemp("protocol"), epochs=8, keep_epoch="last")

    def train(work):
        for name, file in task_files.items():
            train_classifier(layout.checkpoint("soup"), work / name, tasks=[file], protocol=protocol)
        return {}

    execute(Step("heads:soup", 1, layout.heads("soup"), train), layout.work)
    return layout
