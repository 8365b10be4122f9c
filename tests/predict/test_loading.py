import json
import shutil
from contextlib import nullcontext

import numpy as np
import pytest
import transformers
from scipy.special import expit, softmax

from hub_release.artifacts.classifiers import CHECKSUMS
from hub_release.artifacts.layout import Layout
from hub_release.classify.data import load_task_data
from hub_release.classify.loading import Classifier
from hub_release.classify.sources import find_classifier
from hub_release.core.bundled import bundled
from hub_release.core.errors import InputError
from hub_release.core.records import MANIFEST
from hub_release.encoder.engine import Engine
from hub_release.evaluation.evaluation import evaluate_models
from hub_release.predict.masks import fill_mask
from hub_release.tasks.task import load_task
from tests.evaluation.made_up import altered_copy, rows_of, stock_logits, write_task

TEXTS = ["a b 1 c d 1 e", "f 0 g h 0 i", "1 j k l 1 m n o"]


def loaded(*arguments, **options):
    return Classifier(find_classifier(*arguments, **options))


def labels(predictor, texts):
    return list(predictor.label(texts))


def names(predictor):
    return [head.name for head in predictor.heads]


@pytest.mark.parametrize("place", [Layout.checkpoint, Layout.heads])
def test_a_studys_heads_answer_as_in_stock_transformers(study, place):
    predictor = loaded(str(place(study, "soup")))
    answers = labels(predictor, TEXTS)

    assert names(predictor) == ["nature", "topic", "grade"]
    assert [known["topic"].labels for known in answers] == [["yes"], ["no"], ["yes"]]
    assert ["grade" in known for known in answers] == [True, False, True]
    for task, squash in (("grade", softmax), ("nature", expit)):
        expected = squash(stock_logits(study.heads("soup") / task, TEXTS[2:])[0])
        np.testing.assert_allclose(list(answers[2][task].probabilities.values()), expected, atol=1e-4)
    assert "pairs is left out" in predictor.notes[0]
    assert labels(predictor, []) == []


def test_a_chosen_task_brings_the_one_that_it_depends_on(study):
    assert names(loaded(study.checkpoint("soup"), tasks=["grade"])) == ["topic", "grade"]
    with pytest.raises(InputError, match=r"no head 'grades'. Did you mean 'grade'"):
        loaded(study.heads("soup"), tasks=["grades"])


def test_a_head_without_its_condition_labels_everything_and_says_so(study):
    predictor = loaded(study.heads("soup") / "grade")
    assert all("grade" in known for known in labels(predictor, TEXTS))
    assert "applied to every text" in predictor.notes[0]


def test_any_sequence_classifier_is_taken_but_not_a_regression(study, tmp_path):
    folder = shutil.copytree(study.heads("soup") / "topic", tmp_path / "theirs")
    (folder / "classifier.json").unlink()
    predictor = loaded(folder)
    expected = transformers.pipeline("text-classification", model=str(folder), device="cpu")(TEXTS)
    for known, stock in zip(labels(predictor, TEXTS), expected, strict=True):
        assert known["label"].labels == [stock["label"]]
        assert known["label"].probabilities[stock["label"]] == pytest.approx(stock["score"], abs=1e-4)
    assert "No test score" in predictor.notes[0]

    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"problem_type": "regression"}))
    with pytest.raises(InputError, match="gives a number"):
        loaded(folder)


def test_heads_of_earlier_weights_are_not_used(study, tiny_model, task_files, tmp_path):
    layout = Layout(shutil.copytree(study.root, tmp_path / "run"))
    altered_copy(tiny_model, layout.checkpoint("soup"))
    predictor = loaded(layout.checkpoint("soup"), tasks=[task_files["topic"]])
    assert [head.is_probe for head in predictor.heads] == [True]
    assert "made from other weights" in predictor.notes[0]


def test_an_encoder_gets_the_probe_and_says_its_score(tiny_model, tmp_path):
    task = write_task(tmp_path, "multiclass", noise=0.4)
    result, *_ = evaluate_models([tiny_model], tmp_path / "out", tasks=[task], protocol="quick")
    predictor = loaded(tiny_model, tasks=[task])
    answers = labels(predictor, load_task_data(load_task(task), None).test.texts)
    assert [known["multiclass"].labels for known in answers] == [
        [result.labels[i]] for i in result.predictions
    ]
    assert (
        "a linear probe" in predictor.notes[-1]
        and f"{result.score:.1f} macro-F1 on 30 rows" in predictor.notes[-1]
    )


def test_a_probe_is_kept_and_a_text_is_embedded_once_for_all_tasks(
    tiny_model, task_files, tmp_path, probe_cache, monkeypatch
):
    tasks = [task_files[name] for name in ("grade", "topic", "nature")]
    first = labels(loaded(tiny_model, tasks=tasks), TEXTS)
    embedded, embed = [], Engine.embed
    monkeypatch.setattr(Engine, "embed", lambda self, docs: embedded.extend(docs) or embed(self, docs))
    assert labels(loaded(tiny_model, tasks=tasks), TEXTS) == first
    assert len(embedded) == len(TEXTS)

    for file in probe_cache.rglob("*.json"):
        file.write_text("{")
    assert labels(loaded(tiny_model, tasks=tasks[1:2]), TEXTS)[0]["topic"].labels == first[0]["topic"].labels
    embedded.clear()
    loaded(altered_copy(tiny_model, tmp_path / "other"), tasks=tasks[1:2])
    assert len(embedded) > len(rows_of("binary", 60, 1))


def test_the_default_tasks_fit_on_the_demo_data(tiny_model):
    predictor = loaded(tiny_model, bundled("training/demo"))
    conditional = {head.name for head in predictor.heads if head.only_if}
    assert names(predictor)[0] == "detection" and conditional == {"sentiment", "specificity", "commitments"}
    assert all("demo rows" in note for note in predictor.notes[1:])


@pytest.mark.parametrize(
    ("only_if", "message"),
    [({"task": "topic", "label": "yess"}, "Did you mean 'yes'"), ({"task": "mine", "label": "no"}, "circle")],
)
def test_a_condition_that_can_never_hold_is_refused(tiny_model, task_files, tmp_path, only_if, message):
    mine = write_task(tmp_path, name="mine", train=20, only_if=only_if)
    with pytest.raises(InputError, match=message):
        loaded(tiny_model, tasks=[task_files["topic"], mine])


def test_what_predict_cannot_fit_is_refused(tiny_model, task_files, tmp_path):
    with pytest.raises(InputError, match="needs labelled rows"):
        loaded(tiny_model, data=tmp_path)
    with pytest.raises(InputError, match="pairs of texts"):
        loaded(tiny_model, tasks=[task_files["pairs"]])
    with pytest.raises(InputError, match="--save-model"):
        loaded(tiny_model, tasks=[task_files["topic"]], protocol="paper")


def test_masks_are_filled_as_by_the_stock_pipeline(tiny_model):
    text = "The company will cut its [MASK] this year."
    expected = transformers.pipeline("fill-mask", model=str(tiny_model), device="cpu")(text, top_k=3)
    assert fill_mask(str(tiny_model), text, top_k=3) == [
        (guess["token_str"].strip(), pytest.approx(guess["score"], rel=1e-3)) for guess in expected
    ]


@pytest.mark.parametrize(
    "text", ["No mask.", "[MASK] [MASK]", "a " * 600 + "[MASK]"], ids=["none", "two", "late"]
)
def test_a_text_needs_one_mask_within_reach(tiny_model, text):
    with pytest.raises(InputError, match="MASK"):
        fill_mask(str(tiny_model), text)


@pytest.mark.parametrize("record", [MANIFEST, CHECKSUMS])
@pytest.mark.parametrize("file", ["model.safetensors", "config.json"])
def test_a_damaged_head_is_refused(study, tmp_path, record, file):
    heads = shutil.copytree(study.heads("soup"), tmp_path / "heads")
    (heads / "topic" / CHECKSUMS if record == MANIFEST else heads / MANIFEST).unlink()
    content = (heads / "topic" / file).read_bytes()
    (heads / "topic" / file).write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    for model in (heads, heads / "topic"):
        with pytest.raises(InputError, match=f"{file} is damaged"):
            find_classifier(model)


def test_a_setfit_model_is_told_that_its_head_is_not_used(tiny_model, task_files, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "setfit")
    (folder / "model_head.pkl").write_bytes(b"never read")
    assert "Its own head is not used" in find_classifier(folder, tasks=[task_files["topic"]]).notes[-1]


def test_a_probe_follows_conditions_all_the_way(tiny_model, tmp_path):
    mine = write_task(tmp_path, name="mine", only_if={"task": "sentiment", "label": "risk"})
    assert names(loaded(tiny_model, bundled("training/demo"), [mine])) == ["detection", "sentiment", "mine"]


def test_probe_heads_run_in_the_precision_of_their_scores(study, monkeypatch):
    expected = labels(loaded(study.heads("soup")), TEXTS)
    monkeypatch.setattr("hub_release.encoder.hardware._WIDE", 0)
    monkeypatch.setattr("hub_release.encoder.hardware.has_fast_bf16", lambda device: True)
    assert labels(loaded(study.heads("soup")), TEXTS) == expected


@pytest.mark.parametrize(
    ("name", "harmless"), [("example.py", True), ("vocabulary notes.txt", True), ("added_tokens.json", False)]
)
def test_a_file_beside_a_classifier_matters_only_if_it_would_be_loaded(study, tmp_path, name, harmless):
    folder = shutil.copytree(study.heads("soup") / "topic", tmp_path / "topic")
    (folder / name).write_text("{}")
    with nullcontext() if harmless else pytest.raises(InputError, match=name):
        assert labels(loaded(folder), TEXTS)[0]["topic"].labels == ["yes"]
