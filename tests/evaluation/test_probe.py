import numpy as np
import pytest
import torch
import transformers
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hub_release.artifacts.models import resolve_model
from hub_release.classify.data import load_task_data
from hub_release.classify.probe import fit_linear_head
from hub_release.classify.protocols import load_protocol
from hub_release.encoder.engine import Engine
from hub_release.encoder.model import Model
from hub_release.evaluation.evaluation import evaluate_models
from hub_release.tasks.kinds import TASK_KINDS
from hub_release.tasks.loading import load_task
from tests.evaluation.made_up import LABELS, make_bert, rows_of, write_rows, write_task, write_yaml


def reference(strength):
    return make_pipeline(
        StandardScaler(), LogisticRegression(C=strength, class_weight="balanced", tol=1e-10, max_iter=2000)
    )


def probe(model, folder, *tasks, protocol="probe"):
    return evaluate_models([model], folder, tasks=tasks, protocol=protocol, baselines=False)


@pytest.mark.parametrize("present", [[0, 1, 2, 3], [1, 3], [0, 2, 3]])
def test_the_head_gives_scikit_learns_probabilities(present):
    random = np.random.default_rng(0)
    features = random.normal(3, [1, 10, 0.1], (50, 3))
    labels = random.choice(present, 50).tolist()
    ours = TASK_KINDS["multiclass"].probabilities(fit_linear_head(features, labels, 4, 0.5).logits(features))
    expected = np.zeros((50, 4))
    expected[:, present] = reference(0.5).fit(features, labels).predict_proba(features)
    np.testing.assert_allclose(ours, expected, atol=1e-5)


def test_what_training_shows_always_or_never_is_predicted_so():
    features = np.array([[0.0, 1], [1, 1]])
    one_class = fit_linear_head(features, [2, 2], 3, 1.0)
    flags = fit_linear_head(features, [[1, 0, 0], [1, 0, 1]], 3, 1.0)
    assert TASK_KINDS["multiclass"].decide(one_class.logits(features)) == [2, 2]
    assert TASK_KINDS["multilabel"].decide(flags.logits(features)) == [[1, 0, 0], [1, 0, 1]]


@pytest.mark.parametrize("architecture", [None, "Bert", "Roberta"])
def test_predictions_equal_stock_transformers_with_scikit_learn(tiny_model, tmp_path, architecture):
    model = make_bert(tmp_path / "other", tiny_model, architecture) if architecture else tiny_model
    task = write_task(tmp_path, "multiclass", noise=0.4)
    [result] = probe(model, tmp_path / "out", task)

    rows = load_task_data(load_task(task), None)
    tokenizer, encoder = (
        auto.from_pretrained(model) for auto in (transformers.AutoTokenizer, transformers.AutoModel)
    )
    batch = tokenizer(rows.train.texts + rows.test.texts, padding=True, return_tensors="pt")
    with torch.no_grad():
        real = batch["attention_mask"][..., None]
        train, test = np.split(((encoder(**batch)[0] * real).sum(1) / real.sum(1)).numpy(), [len(rows.train)])
    fitted = reference(load_protocol("probe").inverse_regularization).fit(train, rows.train.labels)
    assert result.predictions == fitted.predict(test).tolist()


def test_each_used_text_is_embedded_once_and_other_tasks_change_nothing(tiny_model, tmp_path, monkeypatch):
    first = write_task(tmp_path, name="first", train=40, noise=0.5)
    second = write_task(tmp_path, name="second", train=70, noise=0.5)  # it begins with the same rows
    [alone] = probe(tiny_model, tmp_path / "alone", second)
    embedded = []
    embed = Engine.embed
    monkeypatch.setattr(Engine, "embed", lambda self, docs: embedded.extend(docs) or embed(self, docs))
    together = probe(tiny_model, tmp_path / "together", first, second)

    all_rows = [load_task_data(load_task(task), None) for task in (first, second)]
    used = [text for rows in all_rows for text in rows.train.texts + rows.test.texts]
    assert len(embedded) == len(set(used)) < len(used)
    assert together[1].predictions == alone.predictions


def test_every_kind_runs_on_two_rows(tiny_model, tmp_path):
    tasks = [write_task(tmp_path, kind) for kind in LABELS]
    tiny = write_yaml(tmp_path / "p.yaml", extends="probe", max_length=8, max_train_rows=2, max_test_rows=1)
    results = probe(tiny_model, tmp_path / "out", *tasks, protocol=tiny)
    assert [len(result.predictions) for result in results] == [1] * 4
    assert all("capped" in [note.topic for note in result.data.notes] for result in results)


def test_cutting_a_pair_leaves_both_halves(tiny_model):
    inputs = Model(resolve_model(tiny_model)).tokenizer(23)
    [doc] = inputs([("q " * 50, "p " * 500)])
    tokens = inputs.stock.convert_ids_to_tokens(doc.ids)
    assert (tokens.count("q"), tokens.count("p")) == (10, 10)


@pytest.mark.parametrize("architecture", ["Bert", "Roberta"])
def test_texts_are_read_whole_beyond_the_positions_that_a_model_has(tiny_model, tmp_path, architecture):
    model = make_bert(tmp_path / "short", tiny_model, architecture, positions=10)
    [result] = probe(model, tmp_path / "out", write_task(tmp_path))
    assert result.details["cut"] == 0
    assert Model(resolve_model(model)).tokenizer(512).window == (10 if architecture == "Bert" else 8)


def _relabelled(rows, spell):
    return [rows[0]] + [[text, spell(label), rest] for text, label, rest in rows[1:]]


RESAVED = {
    "semicolons": lambda path, rows: write_rows(path, rows, delimiter=";"),
    "bom": lambda path, rows: write_rows(path, rows, encoding="utf-8-sig"),
    "utf-16": lambda path, rows: write_rows(path, rows, encoding="utf-16", delimiter="\t"),
    "title row": lambda path, rows: write_rows(path, [["Labelled paragraphs, 2024"], [], *rows]),
    "letter case": lambda path, rows: write_rows(path, [[name.upper() for name in rows[0]], *rows[1:]]),
    "names": lambda path, rows: write_rows(
        path, _relabelled(rows, lambda i: LABELS["multiclass"][i].title())
    ),
    "1.0": lambda path, rows: write_rows(path, _relabelled(rows, float)),
}


@pytest.mark.parametrize("how", RESAVED)
def test_a_task_saved_another_way_scores_the_same(tiny_model, tmp_path, how):
    task = write_task(tmp_path, "multiclass", train=30, test=21, noise=0.5)
    [clean] = probe(tiny_model, tmp_path / "clean", task)
    RESAVED[how](tmp_path / "multiclass-train.csv", rows_of("multiclass", 30, 1, noise=0.5))
    RESAVED[how](tmp_path / "multiclass-test.csv", rows_of("multiclass", 21, 2, noise=0.5))
    [resaved] = probe(tiny_model, tmp_path / "resaved", task)
    assert 0 < clean.score < 100
    assert (resaved.score, resaved.predictions, resaved.data.hash) == (
        clean.score,
        clean.predictions,
        clean.data.hash,
    )
