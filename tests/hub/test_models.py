import hashlib
import json

import pytest
from huggingface_hub import constants
from typer.testing import CliRunner

from hub_release import load
from hub_release.artifacts.models import resolve_model, weights_hash
from hub_release.classify.data import load_task_data
from hub_release.cli.main import app
from hub_release.core.bundled import bundled
from hub_release.core.errors import InputError, StepError
from hub_release.hub.catalog import download, list_models
from hub_release.study import commands
from hub_release.tasks.loading import load_task
from tests.hub.stand_in import Fault, StandIn
from tests.hub.support import pointed_at, run_python
from tests.support import run_cli

SOUP = "CMB-ClimateModernBERT/Merge_Soup_LRD"
FILES = {"config.json": b"{}", "tokenizer.json": b"{}", "model.safetensors": b"first"}


def test_list_needs_no_heavy_import_and_shows_what_was_never_released():
    code = "import atexit, sys; from hub_release.cli.main import main\n"
    code += "atexit.register(lambda: print({'huggingface_hub', 'torch', 'numpy'} & set(sys.modules))); main()"
    lines = run_python(code, "list", env={"HF_HUB_OFFLINE": "1"}).splitlines()
    assert lines[-1] == "set()" and any("may be too high" in line for line in lines)
    assert all(
        part in next(line for line in lines if SOUP in line) for part in ("soup *", "76.3", "~598.6 MB")
    )
    never = [line.split()[0] for line in lines if "  never released" in line]
    assert never == ["base", "s-f-cx", "a-s-f-cx", "ta-0.5-cx"]


def test_list_as_json_has_the_25_released_repositories():
    models = json.loads(CliRunner().invoke(app, ["list", "--json"]).stdout)["models"]
    assert len({model["repo_id"] for model in models} - {None}) == 25
    assert [(model["name"], model["repo_id"]) for model in models if model["recommended"]] == [("soup", SOUP)]
    assert [model.name for model in list_models()] == [model["name"] for model in models]


def test_download_pins_a_commit_and_takes_only_what_loads_the_model(hub):
    unneeded = dict.fromkeys(("pytorch_model.bin", "onnx/config.json", "model.onnx", "optimizer.pt"), b"x")
    repo = hub.add("model", SOUP, FILES | unneeded)
    repo.tags["v1"] = first = repo.history[0]
    repo.accept({"files": {"model.safetensors": b"second"}})

    latest = download("soup")
    tagged = download("soup@v1")
    assert (latest.source, tagged.source) == (f"{SOUP}@{repo.history[1]}", f"{SOUP}@{first}")
    assert weights_hash(latest.folder) == hashlib.sha256(b"second").hexdigest()
    assert {path.name: path.read_bytes() for path in tagged.folder.iterdir()} == FILES
    assert download(tagged.source).folder == tagged.folder
    assert hub.requests(".*/resolve/(main|v1)/") == []


def test_older_and_sharded_weights_are_fetched_too(hub):
    hub.add("model", "lab/old", {"config.json": b"{}", "pytorch_model.bin": b"old"})
    shards = {f"model-0000{n}-of-00002.safetensors": bytes([n]) for n in (1, 2)}
    hub.add("model", "lab/large", {"config.json": b"{}", "model.safetensors.index.json": b"{}", **shards})
    assert weights_hash(download("lab/old").folder) == hashlib.sha256(b"old").hexdigest()
    assert len(list(download("lab/large").folder.iterdir())) == 4


def test_a_downloaded_model_serves_offline(hub, monkeypatch):
    hub.add("model", SOUP, FILES)
    online = download("soup")
    hub.log.clear()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert resolve_model("soup") == online and hub.log == []
    with pytest.raises(InputError, match="HF_HUB_OFFLINE is set"):
        resolve_model("a-cx")


def test_download_to_a_folder_overwrites_nothing(hub, tmp_path):
    repo = hub.add("model", SOUP, FILES)
    folder = tmp_path / "my models" / "soup"
    download("soup", folder)
    printed = json.loads(CliRunner().invoke(app, ["download", "soup", "--to", str(folder), "--json"]).stdout)
    assert printed == {"name": "soup", "source": f"{SOUP}@{repo.history[0]}", "folder": str(folder)}
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == FILES
    (folder / "model.safetensors").write_bytes(b"my fine-tuning")
    with pytest.raises(InputError, match="would be lost"):
        download("soup", folder)
    assert (folder / "model.safetensors").read_bytes() == b"my fine-tuning"


def test_load_returns_a_stock_model_and_tokenizer(hub, tiny_model):
    from transformers import ModernBertForMaskedLM

    hub.add("model", SOUP, {path.name: path.read_bytes() for path in tiny_model.iterdir()})
    model, tokenizer = load("soup")
    assert type(model) is ModernBertForMaskedLM and not model.training
    assert model(**tokenizer("a [MASK]", return_tensors="pt")).logits.shape == (1, 4, len(tokenizer))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("sop", "Did you mean 'soup'"),
        ("s-f-cx", "never released"),
        ("lab/nothing", "does not have the model lab/nothing"),
        ("lab/private", "hf auth login"),
        ("lab/empty@v9", "no such revision"),
        ("lab/empty", "no config.json"),
        ("lab/no-weights", "no model.safetensors"),
        ("./no/such/folder", "is not a folder"),
        ("", "no released model"),
    ],
)
def test_a_wrong_name_gets_one_message(hub, monkeypatch, name, message):
    monkeypatch.delenv("HF_TOKEN")
    hub.add("model", "lab/private", FILES, private=True)
    hub.add("model", "lab/empty", {"notes.txt": b""})
    hub.add("model", "lab/no-weights", {"config.json": b"{}"})
    with pytest.raises(InputError, match=message):
        resolve_model(name)


def test_a_hub_that_fails_or_is_gone_gets_one_message(tmp_path):
    with StandIn() as hub, pointed_at(hub, tmp_path):
        hub.faults = [Fault("GET", 503), Fault("GET", None)]
        with pytest.raises(StepError, match="503"):
            resolve_model("soup")
        with pytest.raises(InputError, match="does not answer"):
            resolve_model("soup")


def test_a_bare_name_means_the_release_even_beside_a_folder_of_that_name(hub, tmp_path, monkeypatch):
    hub.add("model", SOUP, FILES)
    download("soup", tmp_path / "soup")
    monkeypatch.chdir(tmp_path)
    assert resolve_model("soup").source and resolve_model("./soup").source is None


def test_downloaded_benchmarks_serve_offline(hub, monkeypatch):
    task = load_task("sentiment")
    tables = (bundled("training/demo/benchmarks") / task.local).iterdir()
    repo = hub.add("dataset", task.dataset, {path.name: path.read_bytes() for path in tables})
    monkeypatch.setattr(commands, "bundled_names", lambda _: [task.name])
    monkeypatch.setattr(commands, "suites", dict)  # the other tasks are not on the stand-in
    printed = CliRunner().invoke(app, ["download", "benchmarks"]).stdout
    assert printed == f"sentiment: {task.dataset}@{repo.history[0]}\n"
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert load_task_data(task, None).test == load_task_data(task, bundled("training/demo")).test


def test_a_study_downloads_into_a_home_that_another_machine_can_use(hub, tmp_path, monkeypatch):
    repo = hub.add("model", "lab/bert", FILES)
    study = tmp_path / "law.yaml"
    study.write_text(
        f"name: law\nbase: lab/bert\ndata: {bundled('training/demo')}\npretrain: demo\n"
        "corpora: {a: {kind: academic, sources: [corpus/academic]}}\n"
        "evaluate: {protocol: probe, tasks: [sentiment]}\n"
    )
    assert f"lab/bert@{repo.history[0]}" in run_cli("download", study, "--to", tmp_path / "home").stdout
    moved = (tmp_path / "home").rename(tmp_path / "moved")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(moved / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert (resolve_model("lab/bert").folder / "model.safetensors").read_bytes() == b"first"


def test_a_misspelt_bundle_gets_the_nearest_name():
    assert "Did you mean 'benchmarks'" in str(CliRunner().invoke(app, ["download", "benchmark"]).exception)


def test_every_file_that_defines_a_model_is_downloaded(hub, tiny_model):
    files = {path.name: path.read_bytes() for path in tiny_model.iterdir()} | {
        "bpe.codes": b"a b 1",
        "notes.pdf": b"",
    }
    hub.add("model", "lab/tweets", files)
    assert {path.name for path in download("lab/tweets").folder.iterdir()} == set(files) - {"notes.pdf"}
