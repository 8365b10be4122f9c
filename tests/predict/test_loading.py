import json
import shutil
from contextlib import nullcontext

import numpy as np
import pytest
import transformers
from scipy.special import expit, softmax

from hub_release import load_classifier, train_classifier
from hub_release.artifacts.classifiers import CHECKSUMS, HEAD, ClassifierRecord
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.models import weights_hash
from hub_release.classify import finetune
from hub_release.classify.protocols import load_protocol
from hub_release.core.bundled import bundled
from hub_release.core.errors import InputError
from hub_release.core.records import MANIFEST
from hub_release.evaluation.on_demand import load_or_train
from tests.evaluation.made_up import altered_copy, stock_logits, write_task, write_yaml

TEXTS = ["a b 1 c d 1 e", "f 0 g h 0 i", "1 j k l 1 m n o"]


@pytest.fixture(autouse=True)
def fits(tmp_path, monkeypatch):
    """Record the runs that are fine-tuned, and make training on demand brief."""
    runs = []
    fit = finetune.finetune
    monkeypatch.setattr(finetune, "finetune", lambda run, *rest: runs.append(run) or fit(run, *rest))
    brief = write_yaml(tmp_path / "brief.yaml", extends="fast", epochs=1, min_steps=0)
    monkeypatch.setattr("hub_release.evaluation.on_demand.TRAINING_PROTOCOL", brief)
    return runs


def task_names(classifier):
    return [task.name for task in classifier.tasks]


@pytest.mark.parametrize("folder_of", [Layout.checkpoint, Layout.heads])
def test_a_studys_heads_answer_as_in_stock_transformers(study, folder_of):
    classifier = load_classifier(str(folder_of(study, "soup")))
    answers = classifier.predict(TEXTS)

    assert task_names(classifier) == ["nature", "topic", "grade"]
    assert [text_answers["topic"].labels for text_answers in answers] == [["yes"], ["no"], ["yes"]]
    assert ["grade" in text_answers for text_answers in answers] == [True, False, True]
    for task, squash in (("grade", softmax), ("nature", expit)):
        expected = squash(stock_logits(study.heads("soup") / task, TEXTS[2:])[0])
        np.testing.assert_allclose(list(answers[2][task].probabilities.values()), expected, atol=1e-4)
    assert "pairs is left out" in classifier.notes[0]
    assert classifier.predict([]) == []


def test_a_chosen_task_brings_the_one_that_it_depends_on(study):
    assert task_names(load_or_train(study.checkpoint("soup"), tasks=["grade"])) == ["topic", "grade"]
    with pytest.raises(InputError, match=r"no task 'grades'. Did you mean 'grade'"):
        load_or_train(study.heads("soup"), tasks=["grades"])


def test_a_head_without_its_condition_labels_everything_and_says_so(study):
    classifier = load_classifier(study.heads("soup") / "grade")
    assert all("grade" in text_answers for text_answers in classifier.predict(TEXTS))
    assert "applied to every text" in classifier.notes[0]


def test_any_sequence_classifier_is_taken_but_not_a_regression(study, tmp_path):
    folder = shutil.copytree(study.heads("soup") / "topic", tmp_path / "theirs")
    (folder / "classifier.json").unlink()
    classifier = load_classifier(folder)
    expected = transformers.pipeline("text-classification", model=str(folder), device="cpu")(TEXTS)
    for text_answers, stock in zip(classifier.predict(TEXTS), expected, strict=True):
        assert text_answers["label"].labels == [stock["label"]]
        assert text_answers["label"].probabilities[stock["label"]] == pytest.approx(stock["score"], abs=1e-4)
    assert "No test score" in classifier.notes[0]

    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"problem_type": "regression"}))
    with pytest.raises(InputError, match="gives a number"):
        load_classifier(folder)


def test_heads_of_earlier_weights_are_not_used(study, tiny_model, task_files, tmp_path):
    layout = Layout(shutil.copytree(study.root, tmp_path / "run"))
    altered_copy(tiny_model, layout.checkpoint("soup"))
    with pytest.raises(InputError, match=r"hub-release train.*made from other weights"):
        load_classifier(layout.checkpoint("soup"))
    [task] = load_or_train(layout.checkpoint("soup"), tasks=[task_files["topic"]]).tasks
    assert task.record.weights == weights_hash(layout.checkpoint("soup")) != weights_hash(tiny_model)


def test_an_encoder_gets_the_classifier_that_train_makes(tiny_model, tmp_path, classifier_cache, capsys):
    data = bundled("training/demo")
    classifier = load_or_train(tiny_model, data=data)
    assert "will take about" in capsys.readouterr().err
    train_classifier(tiny_model, tmp_path / "trained", data=data, protocol=tmp_path / "brief.yaml")

    [kept] = classifier_cache.rglob("model.safetensors")
    assert kept.read_bytes() == (tmp_path / "trained/model.safetensors").read_bytes()
    assert classifier.predict(TEXTS) == load_classifier(tmp_path / "trained").predict(TEXTS)
    conditional = {task.name for task in classifier.tasks if task.only_if}
    assert task_names(classifier)[0] == "detection" and conditional == {
        "sentiment",
        "specificity",
        "commitments",
    }
    assert task_names(load_or_train(tmp_path / "trained", tasks=["disclosure/tcfd"])) == ["tcfd"]


def test_an_encoder_is_trained_again_only_after_damage_or_new_weights(
    tiny_model, task_files, tmp_path, classifier_cache, fits
):
    tasks = [task_files["topic"]]
    first = load_or_train(tiny_model, tasks=tasks).predict(TEXTS)
    assert load_or_train(tiny_model, tasks=tasks).predict(TEXTS) == first
    assert len(fits) == 1

    [weights] = classifier_cache.rglob("model.safetensors")
    weights.write_bytes(weights.read_bytes()[:1000])
    assert load_or_train(tiny_model, tasks=tasks).predict(TEXTS) == first
    assert load_or_train(altered_copy(tiny_model, tmp_path / "other"), tasks=tasks).predict(TEXTS) != first
    assert len(fits) == 3


def test_over_an_hour_of_training_needs_consent(tiny_model, task_files, monkeypatch, fits):
    monkeypatch.setattr("hub_release.core.progress.MAX_SECONDS_WITHOUT_YES", 0)
    with pytest.raises(InputError, match="--yes"):
        load_or_train(tiny_model, tasks=[task_files["topic"]])
    assert not fits
    assert task_names(load_or_train(tiny_model, tasks=[task_files["topic"]], yes=True)) == ["topic"]


@pytest.mark.parametrize(
    ("only_if", "message"),
    [({"task": "topic", "label": "yess"}, "Did you mean 'yes'"), ({"task": "mine", "label": "no"}, "circle")],
)
def test_a_condition_that_can_never_hold_is_refused(tiny_model, task_files, tmp_path, only_if, message):
    mine = write_task(tmp_path, name="mine", train=20, only_if=only_if)
    with pytest.raises(InputError, match=message):
        load_or_train(tiny_model, tasks=[task_files["topic"], mine])


def test_what_predict_cannot_fit_is_refused(tiny_model, task_files, tmp_path):
    with pytest.raises(InputError, match="needs labelled rows"):
        load_or_train(tiny_model, data=tmp_path / "absent")
    with pytest.raises(InputError, match="pairs of texts"):
        load_or_train(tiny_model, tasks=[task_files["pairs"]])


@pytest.mark.parametrize("record", [MANIFEST, CHECKSUMS])
@pytest.mark.parametrize("file", ["model.safetensors", "config.json"])
def test_a_damaged_head_is_refused(study, tmp_path, record, file):
    heads = shutil.copytree(study.heads("soup"), tmp_path / "heads")
    (heads / "topic" / CHECKSUMS if record == MANIFEST else heads / MANIFEST).unlink()
    content = (heads / "topic" / file).read_bytes()
    (heads / "topic" / file).write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    for model in (heads, heads / "topic"):
        with pytest.raises(InputError, match=f"{file} is damaged"):
            load_classifier(model)


def test_a_setfit_model_is_told_that_its_head_is_not_used(tiny_model, task_files, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "setfit")
    (folder / "model_head.pkl").write_bytes(b"never read")
    assert "is not used: it is SetFit's" in load_or_train(folder, tasks=[task_files["topic"]]).notes[0]


def test_training_follows_conditions_all_the_way(tiny_model, tmp_path):
    mine = write_task(tmp_path, name="mine", only_if={"task": "sentiment", "label": "risk"})
    classifier = load_or_train(tiny_model, data=bundled("training/demo"), tasks=[mine])
    assert task_names(classifier) == ["detection", "sentiment", "mine"]


def test_a_stored_probe_runs_in_the_precision_of_its_scores(study, tmp_path, monkeypatch):
    folder = shutil.copytree(study.heads("soup") / "topic", tmp_path / "probe")
    [record] = ClassifierRecord.of(folder).tasks
    (folder / "classifier.json").unlink()
    record.model_copy(update={"protocol": load_protocol("probe").record}).write(folder / HEAD)
    expected = load_classifier(folder).predict(TEXTS)
    monkeypatch.setattr("hub_release.encoder.hardware._MIN_WIDE_HIDDEN_SIZE", 0)
    monkeypatch.setattr("hub_release.encoder.hardware.has_fast_bf16", lambda device: True)
    assert load_classifier(folder).predict(TEXTS) == expected


@pytest.mark.parametrize(
    ("name", "harmless"), [("example.py", True), ("vocabulary notes.txt", True), ("added_tokens.json", False)]
)
def test_a_file_beside_a_classifier_matters_only_if_it_would_be_loaded(study, tmp_path, name, harmless):
    folder = shutil.copytree(study.heads("soup") / "topic", tmp_path / "topic")
    (folder / name).write_text("{}")
    with nullcontext() if harmless else pytest.raises(InputError, match=name):
        assert load_classifier(folder).predict(TEXTS)[0]["topic"].labels == ["yes"]
