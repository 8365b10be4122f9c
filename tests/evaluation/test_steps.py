import json
import shutil
from dataclasses import replace

import pytest

from hub_release import train_classifier
from hub_release.artifacts.classifiers import ClassifierRecord
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.models import weights_hash
from hub_release.artifacts.results import load_results
from hub_release.classify import finetune
from hub_release.classify.examples import TaskLoader
from hub_release.classify.protocols import load_protocol
from hub_release.core.steps import Step, execute, is_done
from hub_release.encoder.runtime import Runtime
from hub_release.evaluation.steps import StudyContext, classifier_names, evaluate_step, heads_step
from hub_release.tasks.loading import load_task
from hub_release.tasks.task import Task
from tests.evaluation.made_up import (
    LABELS,
    altered_copy,
    brief_finetuning,
    rows_of,
    write_rows,
    write_task,
)


def context(layout):
    return StudyContext(layout, TaskLoader(None), Runtime(), demo=True)


def checkpoint_step(layout, model):
    def copy(work):
        shutil.copytree(model, work, dirs_exist_ok=True)
        return {}

    step = Step("base", 1, layout.checkpoint("base"), copy)
    execute(step, layout.work)
    return step


def test_evaluation_is_redone_only_as_far_as_something_changed(tiny_model, tmp_path):
    layout = Layout(tmp_path / "run")
    base = checkpoint_step(layout, tiny_model)
    files = [write_task(tmp_path, kind, train=20, test=9) for kind in ("binary", "multiclass")]

    def step():
        tasks = [load_task(file) for file in files]
        return evaluate_step(
            "base", base, context(layout), tasks=tasks, protocol=load_protocol("probe"), seeds=3
        )

    manifest = execute(step(), layout.work)
    assert is_done(step()) and str(tmp_path) not in json.dumps(manifest.settings)
    assert [(r.model, r.task, r.demo) for r in load_results(layout.root)] == [
        ("base", "binary", True),
        ("base", "multiclass", True),
    ]
    write_rows(tmp_path / "binary-test.csv", rows_of("binary", 9, seed=5))
    assert not is_done(step())
    untouched = {
        name
        for name, record in execute(step(), layout.work).outputs.items()
        if manifest.outputs.get(name) == record
    }
    assert [name.partition("/")[0] for name in untouched if "/" in name] == ["multiclass"]


@pytest.mark.parametrize("address", ["me:{}@127.0.0.1/rows.csv", "127.0.0.1/rows.csv?signature={}"])
@pytest.mark.parametrize("source", ["url", "downloads"])
def test_the_manifest_among_the_results_holds_no_secret_of_an_address(tmp_path, address, source):
    def settings(secret):
        url = f"http://{address.format(secret)}"
        keys = {"url": url} if source == "url" else {"downloads": {"train": {"url": url, "sha256": "0" * 64}}}
        task = Task(name="mine", kind="binary", labels=["no", "yes"], **keys)
        options = {"tasks": [task], "protocol": load_protocol("probe"), "seeds": 1}
        return json.dumps(evaluate_step("tfidf", "tfidf", context(Layout(tmp_path)), **options).settings)

    assert "sesame" not in settings("sesame")
    assert settings("sesame") != settings("barley")


def test_a_baseline_in_a_folder_goes_stale_with_its_weights(tiny_model, tmp_path):
    layout = Layout(tmp_path / "run")
    baseline = shutil.copytree(tiny_model, tmp_path / "rival")
    options = {
        "tasks": [load_task(write_task(tmp_path, train=20))],
        "protocol": load_protocol("probe"),
        "seeds": 1,
    }
    execute(evaluate_step("rival", str(baseline), context(layout), **options), layout.work)
    assert is_done(evaluate_step("rival", str(baseline), context(layout), **options))
    altered_copy(tiny_model, baseline)
    assert not is_done(evaluate_step("rival", str(baseline), context(layout), **options))


@pytest.fixture
def brief_heads(tmp_path, monkeypatch):
    protocol = brief_finetuning(tmp_path, epochs=1)
    monkeypatch.setattr("hub_release.evaluation.steps.TRAINING_PROTOCOL", protocol)
    return protocol


def test_a_studys_classifier_is_the_one_that_train_makes(tiny_model, tmp_path, brief_heads):
    layout = Layout(tmp_path / "run")
    files = [write_task(tmp_path, kind, train=20, noise=0.3) for kind in LABELS]
    base = checkpoint_step(layout, tiny_model)
    step = heads_step("base", base, context(layout), tasks=list(map(load_task, files)))
    execute(step, layout.work)
    trained = train_classifier(tiny_model, tmp_path / "trained", tasks=files, protocol=brief_heads)

    folder = layout.heads("base") / "classifier"
    assert weights_hash(folder) == weights_hash(tmp_path / "trained")
    assert [task.score for task in ClassifierRecord.of(folder).tasks] == [
        task.score for task in trained.tasks
    ]
    assert is_done(step)


def test_a_new_title_trains_nothing_again_and_new_rows_do(tiny_model, tmp_path, monkeypatch, brief_heads):
    layout = Layout(tmp_path / "run")
    base = checkpoint_step(layout, tiny_model)
    trained = []
    real_finetune = finetune.finetune
    monkeypatch.setattr(
        finetune, "finetune", lambda fit, *rest: trained.append(fit.run.name) or real_finetune(fit, *rest)
    )

    def make(file):
        step = heads_step("base", base, context(layout), tasks=[load_task(file)])
        assert not is_done(step)
        execute(step, layout.work)

    make(write_task(tmp_path, train=20))
    make(write_task(tmp_path, train=20, title="A better title"))
    assert trained == ["binary"]
    assert ClassifierRecord.of(layout.heads("base") / "classifier").tasks[0].title == "A better title"
    make(write_task(tmp_path, train=22))
    assert trained == ["binary", "binary"]


@pytest.mark.parametrize(("method", "folder"), [("multitask", "classifier"), ("probe", "binary")])
def test_heads_that_were_finished_under_another_protocol_stay_done(tiny_model, tmp_path, method, folder):
    layout = Layout(tmp_path / "run")
    base = checkpoint_step(layout, tiny_model)
    tasks = [load_task(write_task(tmp_path, train=20))]

    def step():
        return heads_step("base", base, context(layout), tasks=tasks)

    earlier_settings = step().settings | {"protocol": {"name": "earlier", "method": method}, "seed": 42}
    execute(replace(step(), settings=earlier_settings, run=lambda work: {}), layout.work)
    assert is_done(step()) and classifier_names(step(), tasks) == [folder]
    write_task(tmp_path, train=22)
    assert not is_done(step()) and classifier_names(step(), tasks) == ["classifier"]
