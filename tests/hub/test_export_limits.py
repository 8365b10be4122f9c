"""An export without held-out rows, on a full disk, after a kill, and from an earlier release."""

import errno
import json
import shutil
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from hub_release import (
    InputError,
    Runtime,
    export_classifier,
    load_classifier,
    publish_model,
    train_classifier,
)
from hub_release.artifacts.exports import ExportRecord
from hub_release.classify import export
from hub_release.cli.main import app
from hub_release.encoder import onnx_export
from tests.evaluation.made_up import brief_finetuning, rows_of, write_rows
from tests.hub.test_export import INT8, spoil_int8

pytestmark = pytest.mark.long

ROWS = rows_of("multiclass", 45, seed=1, noise=0.3)


@pytest.fixture(scope="module")
def trained_by_folds(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("folds")
    write_rows(folder / "rows.csv", [row[:2] for row in ROWS])
    protocol = brief_finetuning(folder, epochs=8)
    train_classifier(tiny_model, folder / "out", tasks=[folder / "rows.csv"], folds=2, protocol=protocol)
    return folder / "out"


@pytest.fixture
def classifier(trained_by_folds, tmp_path):
    return shutil.copytree(trained_by_folds, tmp_path / "classifier")


def labels(folder, precision):
    model = load_classifier(folder, runtime=Runtime(device="cpu", precision=precision))
    return [answers["rows"].labels for answers in model.predict([text for text, *_ in ROWS[1:]])]


def test_a_classifier_of_every_row_gets_its_agreement_and_no_score(classifier, monkeypatch):
    spoil_int8(monkeypatch)
    monkeypatch.setattr(export, "MIN_INT8_AGREEMENT", 0)
    printed = CliRunner().invoke(app, ["export", str(classifier)]).stdout
    same = [a == b for a, b in zip(labels(classifier, "auto"), labels(classifier, "fp32"), strict=True)]
    agreement = 100 * sum(same) / len(same)
    assert agreement < 98
    assert f"int8 gives {agreement:.1f}% of rows the label of fp32" in printed and "Measured" not in printed
    scores = ExportRecord.read(classifier / "onnx/export.json").scores
    assert [task.score for tasks in scores.values() for task in tasks] == [None, None]
    card = publish_model(classifier, "lab/model", dry_run=True).repos[0].card
    assert f"{agreement:.1f}% of the training rows" in card and "on the test rows |" not in card


def test_an_int8_that_changes_many_labels_is_dropped(classifier, monkeypatch):
    assert "int8" in export_classifier(classifier).graphs
    spoil_int8(monkeypatch)
    assert "int8" not in export_classifier(classifier).graphs and not (classifier / INT8).exists()


def test_what_a_killed_export_left_is_cleared(classifier):
    (classifier / ".export-k1lled/onnx").mkdir(parents=True)
    (classifier / ".export-k1lled/onnx/model.onnx").write_bytes(b"half")
    export_classifier(classifier)
    assert not list(classifier.glob(".export-*"))


def test_a_full_disk_is_named_before_and_during_the_work(classifier, monkeypatch):
    disk = SimpleNamespace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: disk)
    with pytest.raises(InputError, match=r"The export needs .* Free some space"):
        export_classifier(classifier)

    def quantize_as_the_disk_fills(source, target, quantize=onnx_export.quantize):
        disk.free = 0
        source.write_bytes(source.read_bytes()[:1000])  # as ONNX leaves its own copy, without an error
        quantize(source, target)

    disk.free = 10**9
    monkeypatch.setattr(onnx_export, "quantize", quantize_as_the_disk_fills)
    with pytest.raises(OSError) as caught:
        export_classifier(classifier)
    assert caught.value.errno == errno.ENOSPC
    assert not (classifier / "onnx").exists() and not list(classifier.glob(".export-*"))


def test_a_record_of_format_1_opens(tmp_path):
    task = {"task": "risk", "score": 70.0, "low": 60.0, "high": 80.0, "agreement": 99.0, "classes": []}
    stored_task = task | {"scored": {"texts": "0f", "gold": [1], "predictions": [1]}}
    record = {"format": 1, "model": "0a", "window": 512, "files": {}, "scores": {"fp32": [stored_task]}}
    (tmp_path / "export.json").write_text(json.dumps(record))
    assert ExportRecord.read(tmp_path / "export.json").scores["fp32"][0].model_dump() == task
