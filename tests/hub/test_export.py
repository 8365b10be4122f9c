"""The ONNX export against stock transformers, and its use by `predict`, `publish` and `verify`."""

import json
import shutil
from functools import partial

import numpy as np
import pytest
import transformers as hf
from sklearn.metrics import f1_score

from hub_release import (
    InputError,
    Runtime,
    export_classifier,
    load_classifier,
    predict_documents,
    publish_model,
    train_classifier,
    verify_model,
)
from hub_release.artifacts.classifiers import ClassifierRecord, definitions_file
from hub_release.classify import export
from hub_release.encoder import onnx_export, runtime
from hub_release.encoder.onnx_engine import OnnxEngine
from tests.encoder.test_engine import build
from tests.evaluation.made_up import LABELS, altered_copy, brief_finetuning, rows_of, write_rows, write_task
from tests.hub.support import run_python
from tests.support import run_cli

pytestmark = pytest.mark.long

FP32 = "onnx/model.onnx"
INT8 = "onnx/model_quantized.onnx"
SHORT = "a b"
LONG = " ".join("abcdefg"[n % 7] for n in range(290))
FAMILIES = {
    "ModernBert": {"local_attention": 16},
    "Bert": {},
    "Roberta": {},
    "DistilBert": {"hidden_dim": 48},
}


def random_classifier(folder, family, tokenizer_from):
    tokenizer = hf.AutoTokenizer.from_pretrained(tokenizer_from)
    if family == "Bert":
        tokenizer.model_input_names = ["input_ids", "token_type_ids", "attention_mask"]
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 2, "num_hidden_layers": 3}
    special = {f"{name}_token_id": tokenizer.pad_token_id for name in ("pad", "bos", "eos", "cls", "sep")}
    config = getattr(hf, f"{family}Config")(
        vocab_size=len(tokenizer),
        max_position_embeddings=320,
        num_labels=3,
        **sizes,
        **special,
        **FAMILIES[family],
    )
    model = build(hf.AutoModelForSequenceClassification, config)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model, tokenizer


@pytest.mark.parametrize("family", FAMILIES)
def test_an_export_gives_stock_logits_on_short_long_and_padded_batches(family, tiny_model, tmp_path):
    model, tokenizer = random_classifier(tmp_path, family, tiny_model)
    assert export_classifier(tmp_path).graphs == {"fp32": FP32}  # without test rows, int8 cannot be scored
    session = OnnxEngine(tmp_path / FP32).session
    assert [graph_input.name for graph_input in session.get_inputs()] == tokenizer.model_input_names
    for texts, pairs in [([SHORT], None), ([LONG], None), ([SHORT, LONG, "c"], ["d e", "f", "g a b"])]:
        batch = tokenizer(texts, pairs, padding=True, return_tensors="pt")
        (logits,) = session.run(["logits"], {name: value.numpy() for name, value in batch.items()})
        np.testing.assert_allclose(logits, model(**batch).logits.detach(), atol=1e-4)


def probabilities(classifier, texts):
    return [
        [p for answer in row.values() for p in answer.probabilities.values()]
        for row in classifier.predict(texts)
    ]


def test_long_texts_get_the_same_windows_as_in_torch(tiny_model, tmp_path):
    random_classifier(tmp_path, "Roberta", tiny_model)
    texts = [SHORT, LONG, f"{LONG} {'h i ' * 300}", SHORT, ""]
    exact = Runtime(device="cpu", precision="fp32")
    in_torch = probabilities(load_classifier(tmp_path, runtime=exact), texts)
    export_classifier(tmp_path)
    exported = load_classifier(tmp_path, runtime=exact)
    assert "fp32 export" in exported.notes[0]
    np.testing.assert_allclose(probabilities(exported, texts), in_torch, atol=1e-4)


def test_a_graph_that_differs_from_transformers_is_not_written(tiny_model, tmp_path):
    """transformers applies `is_causal` only to a batch without padding, which one graph cannot do."""
    model, _ = random_classifier(tmp_path, "Bert", tiny_model)
    model.config.is_causal = True
    model.save_pretrained(tmp_path)
    with pytest.raises(InputError, match="differ from those of transformers"):
        export_classifier(tmp_path)
    assert not (tmp_path / "onnx").exists()


@pytest.fixture(scope="module")
def trained(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    tasks = [
        write_task(folder, "multiclass", test=60, noise=0.3, public=True),
        write_task(folder, "multilabel", public=True),
    ]
    train_classifier(tiny_model, folder / "out", tasks=tasks, protocol=brief_finetuning(folder, epochs=6))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(export, "MAX_INT8_LOSS", 100)  # on so few rows, one label is over a point
        export_classifier(folder / "out")
    return folder / "out"


@pytest.fixture
def exported(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "classifier")


def spoil_int8(monkeypatch):
    import onnx

    def quantize(source, target):
        graph = onnx.load(source)
        for weight in graph.graph.initializer:
            weight.raw_data = bytes(len(weight.raw_data))
        onnx.save(graph, target)

    monkeypatch.setattr(onnx_export, "quantize", quantize)


def test_predict_quotes_the_score_that_its_own_labels_have(exported, monkeypatch):
    spoil_int8(monkeypatch)  # so that the file's score is not the record's
    monkeypatch.setattr(export, "MAX_INT8_LOSS", 100)
    record = export_classifier(exported)
    rows = rows_of("multiclass", 60, 2, 0.3)[1:]
    recorded_scores = [task.score for task in ClassifierRecord.of(exported).tasks]
    assert [task.score for task in record.scores["fp32"]] == pytest.approx(recorded_scores)
    for precision, name in (("auto", "int8"), ("fp32", "fp32")):
        classifier = load_classifier(exported, runtime=Runtime(device="cpu", precision=precision))
        labels = [row["multiclass"].labels[0] for row in classifier.predict([text for text, *_ in rows])]
        score = 100 * f1_score([LABELS["multiclass"][label] for _, label, _ in rows], labels, average="macro")
        assert f"{name} export" in classifier.notes[0]
        assert classifier.tasks[0].record.score == pytest.approx(score)
        assert (score == pytest.approx(recorded_scores[0])) == (name == "fp32")


def test_an_int8_that_loses_a_point_is_dropped_and_the_users_files_stay(exported, monkeypatch):
    (exported / "onnx/notes.txt").write_text("mine")
    spoil_int8(monkeypatch)
    record = export_classifier(exported)
    assert record.int8_loss > 1 and not (exported / INT8).exists() and (exported / "onnx/notes.txt").is_file()
    assert "no int8 file" in publish_model(exported, "lab/model", dry_run=True).repos[0].card
    for has_bf16 in (True, False):
        monkeypatch.setattr(runtime, "_cpu_has_bf16", lambda has_bf16=has_bf16: has_bf16)
        notes = load_classifier(exported, runtime=Runtime(device="cpu")).notes
        assert ("fp32 export" in notes[0]) != has_bf16


def test_the_command_labels_without_torch_or_telemetry(exported, tmp_path):
    (tmp_path / "a.txt").write_text("a 1 b 1 c d e f")
    code = "import atexit, os, sys; from hub_release.cli.main import main\n"
    code += "os.environ.pop('ORT_DISABLE_TELEMETRY', None)\n"
    code += "heavy = lambda: {'torch', 'transformers', 'sklearn'} & set(sys.modules)\n"
    code += "atexit.register(lambda: print(heavy(), os.environ['ORT_DISABLE_TELEMETRY'])); main()"
    printed = run_python(
        code, "predict", exported, tmp_path / "a.txt", "--out", tmp_path / "out", "--device", "cpu"
    )
    assert "int8 export" in printed and printed.endswith("set() 1\n")


def test_documents_that_were_labelled_before_load_no_weights(exported, tmp_path, monkeypatch):
    (tmp_path / "a.txt").write_text("a 1 b 1 c d e f")
    predict = partial(predict_documents, exported, [tmp_path / "a.txt"], tmp_path / "out")
    assert predict(runtime=Runtime(device="cpu")).paragraphs == 1
    monkeypatch.delattr(OnnxEngine, "__init__")
    assert predict(runtime=Runtime(device="cpu")).paragraphs == 1


def test_an_export_is_published_verified_and_used_from_the_hub(exported, hub):
    card = publish_model(exported, "lab/model").repos[0].card
    files = hub.repos["model", "lab/model"].files()
    scores = json.loads((exported / "onnx/export.json").read_text())
    for exact, rounded in zip(*scores["scores"].values(), strict=True):
        assert f"| {exact['task']} | {exact['score']:.1f} | {rounded['score']:.1f} |" in card
    assert {FP32, INT8} <= files.keys() and not any(
        str(exported.parent).encode() in content for content in files.values()
    )
    assert not verify_model(exported, "lab/model")[0].problems
    local, remote = (load_classifier(name, runtime=Runtime(device="cpu")) for name in (exported, "lab/model"))
    assert "int8 export" in remote.notes[0] and remote.predict([LONG]) == local.predict([LONG])
    files[INT8] = files[FP32]
    assert f"logits of {INT8} differ" in verify_model(exported, "lab/model")[0].problems[1]


def test_an_export_of_other_weights_is_neither_run_nor_published(tiny_model, tmp_path):
    random_classifier(tmp_path / "old", "ModernBert", tiny_model)
    export_classifier(tmp_path / "old")
    new = altered_copy(tmp_path / "old", tmp_path / "new")
    assert "export" not in " ".join(load_classifier(new, runtime=Runtime(precision="fp32")).notes)
    assert FP32 not in publish_model(new, "lab/model", dry_run=True).repos[0].files


def test_bad_input_is_refused_and_loses_nothing(exported, tiny_model, tmp_path):
    assert "not a classifier" in run_cli("export", tiny_model, status=2).stderr
    (exported / INT8).write_bytes(b"cut")
    with pytest.raises(InputError, match="damaged"):
        load_classifier(exported, runtime=Runtime(device="cpu"))
    with pytest.raises(InputError, match="has changed"):
        publish_model(exported, "lab/model", dry_run=True)
    (exported / "onnx/export.json").unlink()
    with pytest.raises(InputError, match="would be lost"):
        export_classifier(exported)

    rows = json.loads(definitions_file(exported).read_text())
    rows["tasks"][0]["test"] = str(
        write_task(tmp_path, "multiclass", test=40).with_name("multiclass-test.csv")
    )
    definitions_file(exported).write_text(json.dumps(rows))
    with pytest.raises(InputError, match="are not those"):
        export_classifier(exported)


def test_a_task_that_is_split_as_published_is_scored_on_its_own_rows(tiny_model, tmp_path):
    task = write_task(tmp_path, as_published=True)
    header, *rows = rows_of("binary", 60, 1)
    write_rows(tmp_path / "binary-test.csv", [header, *rows[:20]])  # any other task would drop them
    trained = train_classifier(
        tiny_model, tmp_path / "out", tasks=[task], protocol=brief_finetuning(tmp_path)
    )
    assert export_classifier(tmp_path / "out").scores["fp32"][0].score == pytest.approx(
        trained.tasks[0].score
    )
