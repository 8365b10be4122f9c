import csv
import json
from itertools import cycle, product

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline

from hub_release import evaluate_models, load_results
from hub_release.classify import baselines
from hub_release.classify.data import load_task_data
from hub_release.space.boards import boards_of
from hub_release.space.snapshot import Snapshot
from hub_release.tasks.loading import load_task
from tests.evaluation.made_up import rows_of, write_rows, write_task, write_yaml
from tests.support import run_cli


@pytest.mark.parametrize("kind", ["binary", "multiclass", "multilabel"])
def test_tfidf_predicts_as_scikit_learn_does(tmp_path, kind):
    task = write_task(tmp_path, kind, train=61, noise=0.4)
    _, tfidf = evaluate_models(
        ["majority", "tfidf"], tmp_path / "out", tasks=[task], protocol="fast", seeds=1
    )
    rows = load_task_data(load_task(task), None)
    solver = LogisticRegression(C=10, class_weight="balanced", tol=1e-10, max_iter=1000)
    stock = make_pipeline(
        TfidfVectorizer(token_pattern=r"\S+", ngram_range=(1, 2), sublinear_tf=True),
        OneVsRestClassifier(solver) if kind == "multilabel" else solver,
    )
    assert (
        tfidf.predictions == stock.fit(rows.train.texts, rows.train.labels).predict(rows.test.texts).tolist()
    )


def test_tfidf_keeps_the_commonest_terms_and_of_equally_common_ones_the_first(tmp_path, monkeypatch):
    monkeypatch.setattr(baselines, "_MAX_TERMS", 21)
    words = [f"w{number:03}" for number in range(300)]
    write_rows(tmp_path / "train.csv", [["text", "label"], *zip([*words, "z", "z"], cycle("ab"))])
    write_rows(tmp_path / "test.csv", [["text", "label"], ["x", "a"], ["y", "b"]])
    files = {"train": "train.csv", "validation": "test.csv", "test": "test.csv"}
    task = write_yaml(tmp_path / "t.yaml", name="t", kind="multiclass", labels=["a", "b"], **files)
    data = load_task_data(load_task(task), None, draw=())
    probabilities = baselines._tfidf_probabilities(data, [(word, None) for word in words])
    is_kept = abs(probabilities[:, 0] - 0.5) > 0.1
    assert np.flatnonzero(is_kept).tolist() == list(range(20))


@pytest.mark.long
def test_baselines_stand_beside_a_useless_run_which_is_flagged(tiny_model, tmp_path):
    write_rows(
        tmp_path / "t.csv",
        [["text", "label"], *([f"=same {'a ' * 8}n{row}x", "ab"[row % 4 == 0]] for row in range(80))],
    )
    out = tmp_path / "out"
    arguments = ["evaluate", tiny_model, "--task", tmp_path / "t.csv", "--protocol", "fast", "--out", out]
    arguments += ["--seeds", 1, "--epochs", 1, "--max-length", 8]
    shown = run_cli(*arguments, "--errors")
    assert "same answer" in shown.stderr and "tiny gives every row the same answer" in shown.stdout
    assert "tiny does not beat majority on t." in shown.stdout and "precision" in shown.stdout
    wrong = list(csv.DictReader((out / "errors/tiny/errors.csv").read_text().splitlines()))
    assert [(row["text"][:6], row["label"], int(row["row"]) % 4) for row in wrong] == [("'=same", "b", 2)] * 2

    printed = json.loads(run_cli(*arguments, "--json").stdout)
    assert (
        [result["model"] for result in printed["results"]]
        == [result.model for result in load_results(out)]
        == ["tiny"]
    )
    assert [result["model"] for result in printed["baselines"]] == ["majority", "tfidf"]
    [board] = boards_of(Snapshot.of_folder(out))
    assert {row.name for row in board.rows if row.profile.kind == "baseline"} == {"majority", "tfidf"}


def test_frozen_weights_stay_and_the_others_move(tiny_model, tmp_path):
    protocol = write_yaml(tmp_path / "half.yaml", extends="fast", frozen_layer_share=0.5, epochs=1)
    options = {"tasks": [write_task(tmp_path)], "protocol": protocol, "save_model": True, "seeds": 1}
    evaluate_models([tiny_model], tmp_path / "out", **options)
    [saved] = (tmp_path / "out").rglob("model.safetensors")
    before = load_file(tiny_model / "model.safetensors")
    after = load_file(saved)
    for key in before.keys() & after.keys():
        assert torch.equal(before[key], after[key]) == (
            "embeddings" in key or "layers.0." in key or "layers.1." in key
        ), key


@pytest.mark.parametrize("kind", ["binary", "multiclass", "multilabel"])
def test_no_constant_answer_beats_majority(tmp_path, kind):
    header, *rows = rows_of(kind, 150, 1)
    rows = [row for index, row in enumerate(rows) if row[1] == 0 or index % 5 == 0]
    write_rows(tmp_path / "t.csv", [row[: 4 if kind == "multilabel" else 2] for row in (header, *rows)])
    result, _ = evaluate_models(["majority"], tmp_path, tasks=[tmp_path / "t.csv"], seeds=1, folds=2)
    answers = map(list, product([0, 1], repeat=3)) if kind == "multilabel" else range(len(result.labels))
    options = {"average": "binary" if kind == "binary" else "macro", "zero_division": 0}
    best = max(f1_score(result.gold, [answer] * len(rows), **options) for answer in answers)
    assert result.score == pytest.approx(100 * best)


def test_majority_gives_one_answer_in_every_fold_when_classes_tie(tmp_path):
    rows = [[f"text number {row}", "abc"[row % 3]] for row in range(240)]
    write_rows(tmp_path / "t.csv", [["text", "label"], *rows])
    result, _ = evaluate_models(["majority"], tmp_path, tasks=[tmp_path / "t.csv"], seeds=1, folds=3)
    assert result.score == pytest.approx(100 * f1_score(result.gold, [0] * 240, average="macro"))


@pytest.mark.parametrize("first_letter", ["一", "ぁ", "ก"])
def test_tfidf_reads_a_script_without_spaces_as_scikit_learn_reads_characters(tmp_path, first_letter):
    generator = np.random.default_rng(0)
    letters = [chr(ord(first_letter) + offset) for offset in range(40)]
    rows = [["".join(generator.choice(letters[3:], 12)) + letters[row % 3], row % 3] for row in range(90)]
    write_rows(tmp_path / "t.csv", [["text", "label"], *rows])
    data = load_task_data(load_task(tmp_path / "t.csv"), None)
    stock = make_pipeline(
        TfidfVectorizer(analyzer="char", ngram_range=(1, 2), sublinear_tf=True),
        LogisticRegression(C=10, class_weight="balanced", tol=1e-10, max_iter=1000),
    )
    expected = stock.fit(data.train.texts, data.train.labels).predict_proba(data.test.texts)
    assert baselines._tfidf_probabilities(data, data.test.inputs) == pytest.approx(expected, abs=1e-4)
