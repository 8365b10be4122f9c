"""One model's folder, published by itself."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from huggingface_hub import ModelCard, RepoCard

from hub_release import (
    InputError,
    download,
    evaluate_models,
    export_classifier,
    load_classifier,
    merge_models,
    predict_documents,
    publish_model,
    publish_study,
    run_study,
    train_classifier,
    verify_model,
    verify_release,
)
from hub_release.artifacts.registry import load_registry
from hub_release.encoder.checkpoints import load_encoder, load_tokenizer, save_checkpoint
from tests.evaluation.made_up import (
    altered_copy,
    brief_finetuning,
    rows_of,
    write_rows,
    write_task,
    write_yaml,
)
from tests.hub.stand_in import Fault
from tests.hub.support import edit_json, run_python, snippet_of
from tests.merge.test_merges import family
from tests.support import run_cli

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def classifier(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("single")
    tasks = [
        write_task(folder, "binary", noise=0.3, license="CC BY-NC 4.0", public=True),
        write_task(folder, "multilabel", public=True),
    ]
    train_classifier(tiny_model, folder / "out", tasks=tasks, protocol=brief_finetuning(folder))
    return folder / "out"


@pytest.fixture
def stranger(tiny_model, tmp_path):
    folder = tmp_path / "stranger"
    save_checkpoint(load_encoder(tiny_model), load_tokenizer(tiny_model), folder)
    edit_json(folder / "config.json", _name_or_path=str(tmp_path))
    for name in (
        "hf_token.json",
        "train.csv",
        "train.py",
        "vocab_notes.txt",
        "manifest.json",
        "optimizer.pt",
    ):
        (folder / name).write_text("private")
    return folder


def released(hub, folder, **options):
    """Publishes and verifies, runs the card's snippet, and returns the files."""
    assert publish_model(folder, "lab/model", **options).repos[0].status == "published"
    repo = hub.repos["model", "lab/model"]
    assert publish_model(folder, "lab/model", **options).repos[0].status == "unchanged"
    assert repo.private and len(hub.requests("POST .*/commit/")) == 1
    assert [checked.problems for checked in verify_model(folder, "lab/model")] == [[]]
    files = repo.files("v1.0")
    print(run_python(snippet_of(files["README.md"].decode())))
    return files


def test_a_trained_classifier_is_released_without_its_rows_and_labels_from_there(
    classifier, hub, tmp_path, capsys
):
    assert classifier.with_name(f"{classifier.name}-errors.csv").is_file()
    files = released(hub, classifier)
    assert "errors.csv" not in files and "has the licence CC BY-NC 4.0" in files["README.md"].decode()
    printed = capsys.readouterr()
    assert "binary:" in printed.out
    assert "These stay on this machine: baselines/, checksums.json, results/, rows.json\n" in printed.err
    (tmp_path / "a.txt").write_text("a 1 b 1")
    for model, out in ((classifier, "local"), ("lab/model", "hub")):
        predict_documents(model, [tmp_path / "a.txt"], tmp_path / out)
    assert (tmp_path / "hub/paragraphs.csv").read_bytes() == (tmp_path / "local/paragraphs.csv").read_bytes()


def test_a_merges_card_has_its_own_scores_alone_and_a_verdict(tiny_model, hub, tmp_path):
    sources = family(tiny_model, tmp_path)
    hub.add("model", "other/a", {path.name: path.read_bytes() for path in sources[0].iterdir()})
    merged = merge_models("soup", ["other/a", *sources[1:]], base=tiny_model, out=tmp_path / "merged")
    options = {"tasks": [write_task(tmp_path, noise=0.5)], "protocol": "probe", "baselines": True}
    merged_result, *_ = evaluate_models([merged, tiny_model, sources[1]], tmp_path / "scores", **options)
    card = ModelCard(released(hub, merged, results=tmp_path / "scores", license="mit")["README.md"].decode())
    assert [score.metric_value for score in card.data.eval_results] == [round(merged_result.score, 2)]
    assert (card.data.base_model, card.data.license) == (["other/a"], "mit")
    assert "has an unclear gap to the base" in card.text

    other = shutil.copytree(sources[2], tmp_path / "elsewhere/merged")
    publish_model(other, "lab/other", results=tmp_path / "scores")
    assert b"have not been scored" in hub.repos["model", "lab/other"].files()["README.md"]


def test_a_folder_named_like_a_released_checkpoint_is_not_credited_to_it(tiny_model, hub, tmp_path):
    local, other, _ = family(tiny_model, tmp_path)
    released_soup = load_registry().models["soup"].repo_id
    hub.add("model", released_soup, {path.name: path.read_bytes() for path in other.iterdir()})
    local = local.rename(local.with_name("a-lrd"))
    merge_models("soup", [local, "soup"], out=tmp_path / "merged")
    tasks = [write_task(tmp_path)]
    protocol = brief_finetuning(tmp_path)
    train_classifier(local, tmp_path / "trained", tasks=tasks, protocol=protocol)
    for name, parents in [("merged", [released_soup]), ("trained", None)]:
        publish_model(tmp_path / name, f"lab/{name}")
        card = ModelCard(hub.repos["model", f"lab/{name}"].files()["README.md"].decode())
        assert card.data.base_model == parents and "A_CX_LRD" not in card.text


def test_no_private_name_is_published_and_the_dry_run_shows_the_card(tiny_model, hub, tmp_path):
    encoder = shutil.copytree(tiny_model, tmp_path / "secret-encoder")
    tables = [tmp_path / "secret-layoffs.csv", write_task(tmp_path, "multilabel", name="topics", public=True)]
    write_rows(tables[0], [row[:2] for row in rows_of("binary", 80, 1, noise=1)])
    protocol = brief_finetuning(tmp_path, freeze_embeddings=True)
    train_classifier(encoder, folder := tmp_path / "out", tasks=tables, protocol=protocol, folds=2)
    export_classifier(folder)
    shown = run_cli("publish", folder, "--repo", "lab/model", "--dry-run").stdout
    files = released(hub, folder)
    card = files["README.md"].decode()
    assert (
        card in shown and "multi-label" in card and "cross-validation" in card and "whole model" not in card
    )
    assert not [name for name, content in files.items() if b"secret-" in content]
    assert list(load_classifier("lab/model").predict(["a 1"])[0]) == ["task-1", "topics"]

    other = altered_copy(tiny_model, tmp_path / "secret-other")
    merged = merge_models("ties-0.5", [encoder, other], base=tiny_model, out=tmp_path / "merged")
    evaluate_models([merged], tmp_path / "scores", tasks=tables[:1], protocol="probe")
    card = publish_model(merged, "lab/merged", results=tmp_path / "scores", dry_run=True).repos[0].card
    assert "secret-" not in card and "| task-1 |" in card and "(model-2)" in card


def test_an_adapted_study_publishes_neither_its_local_base_nor_its_tables_name(tiny_model, hub, tmp_path):
    write_rows(tmp_path / "secret-layoffs.csv", [row[:2] for row in rows_of("binary", 80, 1)])
    sources = {name: str(path) for name, path in zip("ab", family(tiny_model, tmp_path), strict=False)}
    study = write_yaml(
        tmp_path / "study.yaml",
        name="own",
        base=str(tiny_model),
        checkpoints=sources,
        merges=["soup"],
        evaluate={"protocol": "probe", "tasks": ["secret-layoffs.csv"]},
        heads={"soup": ["secret-layoffs.csv"]},
    )
    run_study(study, out=tmp_path / "run")
    publish_study(tmp_path / "run", "lab")
    assert ("model", "lab/own-base") not in hub.repos and ("model", "lab/own-soup") in hub.repos
    for (_, name), repo in hub.repos.items():
        assert "license" not in RepoCard(repo.files()["README.md"].decode()).data
        assert not [
            path for path, content in repo.files().items() if b"secret-" in f"{name}{path}".encode() + content
        ]
    assert not any(repo.problems for repo in verify_release(tmp_path / "run", "lab"))
    assert list(load_classifier("lab/own-soup@v1.0").predict(["a 1"])[0]) == ["task-1"]


def test_a_classifiers_card_names_its_nearest_public_ancestor_and_what_ran(tiny_model, hub, tmp_path):
    published, local, _ = family(tiny_model, tmp_path)
    hub.add("model", "other/a", {path.name: path.read_bytes() for path in published.iterdir()})
    encoder = merge_models("soup", ["other/a", local], out=tmp_path / "encoder")
    header, *rows = rows_of("binary", 48, 1)
    write_rows(tmp_path / "rows.csv", [[*header, "land"], *([*row, n // 4] for n, row in enumerate(rows))])
    keys = {"name": "own", "kind": "binary", "labels": ["no", "yes"], "train": "rows.csv", "group": "land"}
    # 48 rows are 3 batches, so 12 steps take 4 epochs. The encoder is half as wide as the reference.
    protocol = brief_finetuning(tmp_path, epochs=1, min_steps=12, reference_width=128, keep_epoch="last")
    task = write_yaml(tmp_path / "own.yaml", **keys)
    train_classifier(encoder, folder := tmp_path / "out", tasks=[task], protocol=protocol, folds=3)
    shutil.rmtree(encoder)

    def card_with(**options):
        return ModelCard(publish_model(folder, "lab/model", dry_run=True, **options).repos[0].card)

    card = card_with()
    assert (
        card.data.base_model == ["other/a"]
        and "an unpublished encoder, which was itself made from" in card.text
    )
    assert "| epochs | 4 |" in card.text and "| peak learning rate | 0.002 |" in card.text
    assert "3-fold cross-validation" in card.text and "on 12 groups of rows" in card.text
    assert "--folds" not in card.text and "Label more rows" not in card.text

    card = card_with(base_model="lab/encoder", dataset="lab/rows", groups="countries")
    assert (card.data.base_model, card.data.datasets) == (["lab/encoder"], ["lab/rows"])
    assert "on 12 countries" in card.text and "huggingface.co/datasets/lab/rows" in card.text
    with pytest.raises(InputError, match="OWNER/NAME"):
        card_with(base_model="./encoder")

    write_yaml(task, **keys, public=True)
    merge_models("soup", ["other/a", local], out=encoder)
    train_classifier(encoder, folder, tasks=[task], protocol=protocol, folds=3)
    assert "on 12 values of `land`" in card_with().text


@pytest.mark.parametrize("family_name", ["Electra", "DebertaV2"])
def test_a_discriminator_gets_an_encoders_card_and_passes_verify(family_name, tiny_model, hub, tmp_path):
    import transformers

    tokenizer = load_tokenizer(tiny_model)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = getattr(transformers, f"{family_name}Config")(vocab_size=len(tokenizer), **sizes)
    model_class = (
        transformers.ElectraForPreTraining if family_name == "Electra" else transformers.DebertaV2Model
    )
    model_class(config).save_pretrained(folder := tmp_path / "model")
    tokenizer.save_pretrained(folder)
    if family_name == "DebertaV2":  # as DeBERTa-v3 is published
        edit_json(folder / "config.json", architectures=None)
    card = ModelCard(publish_model(folder, "lab/model").repos[0].card)
    assert card.data.pipeline_tag == "feature-extraction" and "mask" not in card.content.lower()
    assert verify_model(folder, "lab/model")[0].problems == []


def test_a_study_says_when_a_hub_model_has_moved_and_keeps_its_results(tiny_model, hub, tmp_path, capsys):
    repo = hub.add("model", "other/a", {path.name: path.read_bytes() for path in tiny_model.iterdir()})
    study = write_yaml(
        tmp_path / "study.yaml",
        name="own",
        base=str(tiny_model),
        checkpoints={"a": str(altered_copy(tiny_model, tmp_path / "a"))},
        baselines=["other/a"],
        evaluate={"protocol": "probe", "tasks": [write_task(tmp_path).name]},
    )
    for _ in range(2):
        run_study(study, out=tmp_path / "run", until="evaluate:other/a")
    assert "has changed on the Hub" not in capsys.readouterr().err
    repo.history.append(repo.store(repo.files() | {"README.md": b"New"}))
    assert run_study(study, out=tmp_path / "run", until="evaluate:other/a").ran == []
    assert f"write other/a@{repo.history[-1]}" in capsys.readouterr().err


def test_a_strangers_folder_gives_only_its_model_and_keeps_its_readme(stranger, hub, tmp_path):
    files = released(hub, stranger)
    assert b"private" not in files.values() and str(tmp_path).encode() not in files["config.json"]
    (stranger / "README.md").write_text("# Mine\n")
    with pytest.raises(InputError, match="new --tag"):
        publish_model(stranger, "lab/model")
    publish_model(stranger, "lab/model", tag="v2")
    assert hub.repos["model", "lab/model"].files("v2")["README.md"] == b"# Mine\n"


def test_a_sentence_transformers_model_keeps_its_modules_and_is_loaded_as_one(stranger, hub, tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, Normalize

    model = SentenceTransformer(str(stranger), device="cpu")
    model.extend([Dense(64, 8), Normalize()])
    model.save(str(folder := tmp_path / "st"), create_model_card=False)
    (folder / "2_Dense/notes.txt").write_text("private")
    files = released(hub, folder)
    assert ModelCard(files["README.md"].decode()).data.library_name == "sentence-transformers"
    assert "2_Dense/model.safetensors" in files and b"private" not in files.values()
    copy = download("lab/model", tmp_path / "copy").folder
    np.testing.assert_allclose(SentenceTransformer(str(copy)).encode("a b"), model.encode("a b"), atol=1e-5)

    del files["2_Dense/model.safetensors"]
    assert (
        "cannot be loaded as a sentence-transformers model"
        in verify_model(folder, "lab/model")[0].problems[1]
    )
    shutil.rmtree(folder / "2_Dense")
    with pytest.raises(InputError, match="lacks the folder 2_Dense"):
        publish_model(folder, "lab/model", dry_run=True)


def test_a_models_own_code_goes_with_what_it_imports(stranger):
    edit_json(
        stranger / "config.json", auto_map={"AutoModel": "modeling_x.Model", "AutoConfig": "lab/m--train.C"}
    )
    edit_json(stranger / "tokenizer_config.json", auto_map={"AutoTokenizer": [None, "tokens_x.Fast"]})
    (stranger / "tokens_x.py").write_text("from .tokens_x import Fast\n")
    (stranger / "modeling_x.py").write_text("from .layers import Block\n")
    (stranger / "layers.py").write_text("Block = None\n")
    files = publish_model(stranger, "lab/model", dry_run=True).repos[0].files
    assert [name for name in files if name.endswith(".py")] == ["layers.py", "modeling_x.py", "tokens_x.py"]


def test_a_licence_that_the_hub_would_refuse_is_refused_first(stranger, hub):
    with pytest.raises(InputError, match=r"Did you mean 'apache-2\.0'"):
        publish_model(stranger, "lab/model", license="Apache 2.0")
    (stranger / "README.md").write_text("---\nlicense: MIT\n---\n# Mine\n")
    with pytest.raises(InputError, match="Did you mean 'mit'"):
        publish_model(stranger, "lab/model")
    assert hub.log == []


def test_a_kill_loses_nothing(stranger, hub):
    command = ["publish", stranger, "--repo", "lab/model"]
    running = []
    for moment in ("PUT /storage/", "POST .*/commit/"):
        hub.faults = [Fault(moment, None, lands=True, then=lambda: running[-1].kill())]
        running.append(subprocess.Popen([sys.executable, "-m", "hub_release", *command], env=os.environ))
        assert running[-1].wait() == -9
    assert json.loads(run_cli(*command, "--json").stdout)["repos"][0]["status"] == "published"
    assert len(hub.requests("PUT /storage/")) == len(hub.requests("POST .*/commit/")) == 1
    assert not verify_model(stranger, "lab/model")[0].problems


def test_a_damaged_classifier_and_a_bad_name_are_refused(classifier, tmp_path):
    with pytest.raises(InputError, match="OWNER/NAME"):
        publish_model(classifier, "model", dry_run=True)
    edit_json(shutil.copytree(classifier, tmp_path / "copy") / "config.json", hidden_activation="relu")
    with pytest.raises(InputError, match="damaged or was edited"):
        publish_model(tmp_path / "copy", "lab/model", dry_run=True)
