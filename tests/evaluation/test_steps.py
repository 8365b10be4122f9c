import json
import shutil

import pytest

from hub_release.artifacts.classifiers import ClassifierRecord
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.models import weights_hash
from hub_release.artifacts.results import load_results
from hub_release.classify import finetune
from hub_release.classify.data import load_task_data
from hub_release.classify.examples import TaskLoader
from hub_release.classify.protocols import load_protocol
from hub_release.core.steps import Step, execute, is_done
from hub_release.encoder.runtime import Runtime
from hub_release.evaluation.steps import evaluate_step, heads_step
from hub_release.tasks.kinds import TASK_KINDS
from hub_release.tasks.task import load_task
from tests.evaluation.made_up import (
    LABELS,
    altered_copy,
    brief_finetuning,
    make_bert,
    rows_of,
    stock_logits,
    write_rows,
    write_task,
)


def common():
    return {"loader": TaskLoader(None), "demo": True, "runtime": Runtime()}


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
            "base", base, layout.results, tasks=tasks, protocol=load_protocol("probe"), seeds=3, **common()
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


def test_a_baseline_in_a_folder_goes_stale_with_its_weights(tiny_model, tmp_path):
    layout, baseline = Layout(tmp_path / "run"), shutil.copytree(tiny_model, tmp_path / "rival")
    options = {
        "tasks": [load_task(write_task(tmp_path, train=20))],
        "protocol": load_protocol("probe"),
        "seeds": 1,
    }
    execute(evaluate_step("rival", str(baseline), layout.results, **options, **common()), layout.work)
    assert is_done(evaluate_step("rival", str(baseline), layout.results, **options, **common()))
    altered_copy(tiny_model, baseline)
    assert not is_done(evaluate_step("rival", str(baseline), layout.results, **options, **common()))


@pytest.mark.parametrize(
    ("architecture", "method"),
    [(None, "probe"), ("Bert", "probe"), ("Roberta", "probe"), ("Bert", "finetune")],
)
def test_stock_transformers_gets_each_heads_recorded_score(tiny_model, tmp_path, architecture, method):
    layout = Layout(tmp_path / "run")
    model = make_bert(tmp_path / "other", tiny_model, architecture) if architecture else tiny_model
    tasks = [load_task(write_task(tmp_path, kind, train=40, noise=0.3)) for kind in LABELS]
    protocol = load_protocol("probe" if method == "probe" else brief_finetuning(tmp_path, epochs=1))
    base = checkpoint_step(layout, model)
    execute(
        heads_step("base", base, layout.heads("base"), tasks=tasks, protocol=protocol, **common()),
        layout.work,
    )

    for task in tasks:
        folder, test = layout.heads("base") / task.name, load_task_data(task, None).test
        record, logits = ClassifierRecord.of(folder).tasks[0], stock_logits(folder, test.texts, test.pairs)
        predictions = logits > 0 if task.kind == "multilabel" else logits.argmax(1)
        assert record.score == pytest.approx(
            TASK_KINDS[task.kind].score(test.labels, predictions, len(task.labels))
        )
        assert record.weights == weights_hash(model)
        config = json.loads((folder / "config.json").read_text())
        assert list(config["id2label"].values()) == task.labels
        assert config["problem_type"].startswith("multi") == (task.kind == "multilabel")
    if method == "probe":
        assert ClassifierRecord.of(layout.heads("base") / "multilabel").tasks[0].score > 70


def test_a_new_title_or_task_trains_no_head_again(tiny_model, tmp_path, monkeypatch):
    layout, protocol = Layout(tmp_path / "run"), load_protocol(brief_finetuning(tmp_path, epochs=1))
    base, trained, fit = checkpoint_step(layout, tiny_model), [], finetune.finetune
    monkeypatch.setattr(finetune, "finetune", lambda run, *rest: trained.append(run.name) or fit(run, *rest))

    def make(*files):
        tasks = list(map(load_task, files))
        execute(
            heads_step("base", base, layout.heads("base"), tasks=tasks, protocol=protocol, **common()),
            layout.work,
        )

    make(write_task(tmp_path, train=20))
    make(write_task(tmp_path, train=20, title="A better title"), write_task(tmp_path, "multiclass", train=20))
    assert trained == ["binary", "multiclass"]
    assert ClassifierRecord.of(layout.heads("base") / "binary").tasks[0].title == "A better title"
    make(write_task(tmp_path, train=22))
    assert trained[2:] == ["binary"]
