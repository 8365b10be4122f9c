"""Every string that a user controls holds its own marker. Only those that the manual lists may be sent."""

import json
import random
import re
import shutil
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from huggingface_hub import HfApi, ModelCard, constants

from hub_release import (
    evaluate_models,
    export_classifier,
    load_classifier,
    load_results,
    merge_models,
    publish_model,
    publish_study,
    run_study,
    submit_results,
    train_classifier,
    verify_release,
)
from hub_release.analysis.gaps import Pair
from hub_release.analysis.scores import build_rankings
from hub_release.core.bundled import ROOT, bundled
from hub_release.core.files import files_under
from hub_release.public.names import is_public_task
from tests.corpora import write_recipe
from tests.evaluation.made_up import altered_copy, text_of, write_rows, write_yaml
from tests.hub.support import edit_json

pytestmark = pytest.mark.long

MANUAL = (ROOT / "docs/releasing.md").read_text().partition("## What is public")[2].partition("\n## ")[0]
# Each public marker, with the words by which the manual's table lists it.
LISTED = {
    "repo": "`--repo`",
    "owner": "`--namespace`",
    "tag": "`--tag`",
    "basemodel": "`--base-model`",
    "dataset": "`--dataset`",
    "groups": "`--groups`",
    "submitted": "`--name`",
    "hubmodel": "Hub ids of models",
    "urlclass": "class names",
    "tableclass": "class names",
    "headclass": "class names",
    "study": "`name`",
    "corpus": "names and `description` of its corpora",
    "corpusdescription": "names and `description` of its corpora",
    "merge": "names of its checkpoints and merges",
    "question": "`questions`",
    **dict.fromkeys(["title", "description", "cardtag", "example", "limit", "citation"], "`release` block"),
    "openname": "name, title",
    "opentitle": "name, title",
    "openclass": "classes",
    "openlicense": "licence and citation",
    "opencitation": "licence and citation",
    "openfile": "file's name or its address",
    "opensignature": "file's name or its address",
    "opengroup": "group column",
}


def mark(name):
    return f"mk{name}km"


def markers_in(*contents):
    return {name.decode() for content in contents for name in re.findall(rb"mk([a-z]+?)km", content.lower())}


def sent_to(hub):
    """Commits carry their files in base64, so the stored files are read too."""
    stored = [files for repo in hub.repos.values() for files in repo.commits.values()]
    files = [name.encode() + content for commit in stored for name, content in commit.items()]
    everything = [*hub.received, *files]
    for folder in (ROOT, sys.prefix, sys.base_prefix):
        assert not any(f"{folder}/".encode() in content for content in everything), folder
    return markers_in(*everything)


def assert_only_listed(hub, expected):
    assert sent_to(hub) == set(expected)
    public_column = " ".join(line.split("|")[2] for line in MANUAL.splitlines() if line.startswith("| "))
    assert [name for name in expected if LISTED[name] not in public_column] == []


def write_table(path, prefix, rows=60):
    """Write a table whose columns, classes, texts and groups are markers that start with `prefix`."""
    draw = random.Random(prefix)
    header = [mark(f"{prefix}{column}") for column in ("textcolumn", "labelcolumn", "group")]
    content = []
    for row in range(rows):
        label = draw.randrange(2)
        text = f"{text_of([label if draw.random() < 0.7 else 1 - label], draw)} {mark(f'{prefix}text')}"
        content.append([text, f"{mark(f'{prefix}class')}{label}", f"{mark(f'{prefix}member')}{row // 3}"])
    write_rows(path, [header, *content])
    return header


def write_task(folder, prefix, url=None, **keys):
    table = folder / f"{mark(f'{prefix}file')}.csv"
    text, label, group = write_table(table, prefix)
    source = {"train": table.name}
    if url:
        login = f"{mark(f'{prefix}user')}:{mark(f'{prefix}password')}"
        source = {"url": f"http://{login}@{url}/{table.name}?sig={mark(f'{prefix}signature')}"}
    words = {key: mark(f"{prefix}{key}") for key in ("name", "title", "description", "license", "citation")}
    labels = [f"{mark(f'{prefix}class')}{number}" for number in range(2)]
    columns = {"text": text, "label": label, "group": group}
    return write_yaml(
        folder / f"{mark(f'{prefix}taskfile')}.yaml",
        kind="binary",
        labels=labels,
        **source | words | columns | keys,
    )


@pytest.fixture
def user(tiny_model, hub, tmp_path, monkeypatch):
    """A user's folder, with an encoder, a protocol file, and a server of its tables."""
    folder = tmp_path / mark("folder")
    encoder = shutil.copytree(tiny_model, folder / mark("encoder"))
    edit_json(encoder / "config.json", _name_or_path=mark("loadedfrom"))
    edit_json(encoder / "tokenizer_config.json", name_or_path=str(encoder))
    for variable in ("USER", "LOGNAME", "HOSTNAME", "SLURM_JOB_NAME", "WANDB_PROJECT", "MY_SECRET"):
        monkeypatch.setenv(variable, mark(variable.lower().replace("_", "")))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / mark("cache")))
    monkeypatch.chdir(folder)
    settings = {"extends": "fast", "epochs": 2, "min_steps": 0, "default_seeds": 1}
    protocol = write_yaml(folder / f"{mark('protocol')}.yaml", **settings)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield SimpleNamespace(
            folder=folder, encoder=encoder, protocol=protocol, url=f"127.0.0.1:{server.server_port}"
        )
        server.shutdown()


def shown_by(dry_run):
    parts = [[repo.repo_id, repo.card, *repo.files, *repo.texts] for repo in dry_run.repos]
    return markers_in(json.dumps([dry_run.tag, parts]).encode())


def test_a_classifier_takes_only_its_class_names_and_its_public_task(user, hub):
    table = user.folder / f"{mark('tablefile')}.csv"
    write_table(table, "table")
    write_rows(table, [line.split(",")[:2] for line in table.read_text().splitlines()])
    tasks = [
        write_task(user.folder, "url", user.url),
        table,
        write_task(user.folder, "open", user.url, public=True),
    ]
    out = user.folder / mark("out")
    train_classifier(user.encoder, out, tasks=tasks, protocol=user.protocol, folds=2)
    export_classifier(out)

    in_folder = markers_in(*(path.read_bytes() for path in files_under(out)))
    hidden = r"folder|cache|.*(text|member|user|password)|urlsignature"
    assert [name for name in in_folder if re.fullmatch(hidden, name)] == []

    repo = f"lab/{mark('repo')}"
    options = {"base_model": f"lab/{mark('basemodel')}", "dataset": mark("dataset"), "tag": mark("tag")}
    dry_run = publish_model(out, repo, dry_run=True, **options)
    assert hub.log == []
    publish_model(out, repo, **options)
    public = ["repo", "basemodel", "dataset", "tag", "urlclass", "tableclass"]
    public += ["openname", "opentitle", "openclass", "openlicense", "opencitation"]
    public += ["openfile", "opensignature", "opengroup"]
    assert_only_listed(hub, public)
    assert shown_by(dry_run) == set(public)
    files = hub.repos["model", repo].files()
    assert {*dry_run.repos[0].files, ".gitattributes"} == set(files)
    assert b'"gold"' not in files["classifier.json"] + files["onnx/export.json"]

    [local], [published] = (load_classifier(model).predict(["a 1 1"]) for model in (out, repo))
    assert list(published) == ["task-1", "task-2", mark("openname")]
    assert [answer.labels for answer in published.values()] == [answer.labels for answer in local.values()]


def test_a_merge_of_classifiers_takes_only_their_class_names(user, hub):
    task = write_task(user.folder, "table")
    outs = [user.folder / mark(name) for name in ("first", "second")]
    for seed, out in enumerate(outs):
        train_classifier(user.encoder, out, tasks=[task], protocol=user.protocol, seed=seed)
    merged = merge_models("soup", outs, out=user.folder / mark("merged"))
    publish_model(merged, "lab/merged")
    assert_only_listed(hub, ["tableclass"])
    publish_model(outs[0], "lab/first", groups=mark("groups"))
    assert_only_listed(hub, ["tableclass", "groups"])


def test_a_study_and_a_submission_take_only_what_is_listed(user, hub):
    folder = user.folder
    draw = random.Random(0)
    hub_model = f"other/{mark('hubmodel')}"
    weights = altered_copy(user.encoder, folder / mark("uploaded"), lambda weight: weight * 0.9)
    files = {path.name: path.read_bytes() for path in weights.iterdir()}
    hub.add(
        "model", hub_model, {name: re.sub(rb"mk[a-z]+km", b"x", content) for name, content in files.items()}
    )
    documents = [{"text": f"{text_of([], draw)} {mark('document')} {text_of([], draw)}"} for _ in range(30)]
    (folder / f"{mark('corpusfile')}.jsonl").write_text("\n".join(map(json.dumps, documents)))
    write_recipe(folder / f"{mark('recipe')}.yaml", tokens={"max_length": 64, "heldout_share": 0.1})
    variants = [f"{mark('corpus')}-{phase}" for phase in ("cx", "lrd")]
    models = [{"model": name, "parameters": {"weight": 0.5}} for name in variants]
    write_yaml(folder / f"{mark('merge')}.yaml", merge_method="linear", models=models)
    private = write_task(folder, "url", user.url).name
    public = write_task(folder, "open", public=True).name
    head = write_task(folder, "head").name
    baseline = altered_copy(user.encoder, folder / mark("baseline"))
    protocol = write_yaml(folder / f"{mark('probe')}.yaml", extends="probe")
    corpus = {"kind": "web", "sources": [f"{mark('corpusfile')}.jsonl"], "language": None}
    release = {key: mark(key) for key in ("title", "description", "citation")}
    release |= {"tags": [mark("cardtag")], "example": f"{mark('example')} [MASK]", "limits": [mark("limit")]}
    question = {"ask": mark("question"), "model": variants[1], "against": baseline.name}
    study = write_yaml(
        folder / f"{mark('studyfile')}.yaml",
        name=mark("study"),
        base=f"./{user.encoder.name}",
        baselines=[f"./{baseline.name}", hub_model],
        corpora={mark("corpus"): corpus | {"description": mark("corpusdescription")}},
        pretrain=f"{mark('recipe')}.yaml",
        merges=[f"{mark('merge')}.yaml"],
        evaluate={"protocol": protocol.name, "tasks": [private, public]},
        questions=[question, question | {"tasks": [mark("urlname")]}],
        heads={variants[1]: [head]},
        slurm={"default": {"account": mark("account"), "setup": [mark("setup")]}},
        release=release,
    )
    run = folder / mark("run")
    run_study(study, out=run)
    dry_run = publish_study(run, mark("owner"), dry_run=True)
    publish_study(run, mark("owner"), public=True)
    listed = ["owner", "hubmodel", "study", "corpus", "corpusdescription", "merge", "question", "headclass"]
    listed += ["title", "description", "cardtag", "example", "limit", "citation"]
    listed += ["openname", "openclass", "openfile"]
    assert_only_listed(hub, listed)
    assert shown_by(dry_run) == set(listed)
    assert not any(repo.problems for repo in verify_release(run, mark("owner")))
    publish_study(run, f"{mark('owner')}-static", space="static")
    assert_only_listed(hub, listed)

    dataset = f"{mark('owner')}/{mark('study')}-results"
    copy = Path(HfApi().snapshot_download(dataset, repo_type="dataset", local_dir=folder.parent / "copy"))
    assert_same_gaps_from_sorted_rows(load_results(run), load_results(copy), variants[1])

    mine = altered_copy(user.encoder, folder / mark("mine"), lambda weight: weight * 1.3)
    scores = folder / mark("scores")
    tasks = [private, public, head, write_task(folder, "other", public=True)]
    evaluate_models([mine], scores, tasks=tasks, protocol=protocol)
    planned = submit_results(scores, dataset, dry_run=True)
    assert planned.checked and {Path(name).parent.name for name in planned.files} == {
        "task-1",
        mark("openname"),
    }
    assert submit_results(scores, dataset).texts == [
        text.replace("YOU", "maintainer") for text in planned.texts
    ]
    assert_only_listed(hub, listed)
    submit_results(scores, dataset, name=mark("submitted"))
    assert_only_listed(hub, [*listed, "submitted"])


def assert_same_gaps_from_sorted_rows(local, published, variant):
    private = [result for result in published if result.task == "task-1"]
    assert private and all(result.gold == sorted(result.gold) for result in private)
    assert not any(result.gold == sorted(result.gold) for result in local)
    assert not any({"row_numbers", "confidence"} & set(result.details) for result in private)
    ours, theirs = (
        Pair.of(build_rankings(results)[0], "base", variant).on_average() for results in (local, published)
    )
    assert (theirs.delta, *theirs.interval) == pytest.approx((ours.delta, *ours.interval))


def test_an_address_that_an_earlier_release_recorded_is_not_sent(user, hub):
    out = user.folder / "out"
    train_classifier(user.encoder, out, tasks=[write_task(user.folder, "table")], protocol=user.protocol)
    [task] = json.loads((out / "classifier.json").read_text())["tasks"]
    task["data"]["origin"] = f"http://{mark('user')}:{mark('password')}@host/rows.csv?sig={mark('signature')}"
    task["data"]["notes"] = [f"3 of 6 test rows share a '{mark('column')}' with training.", mark("note")]
    edit_json(out / "classifier.json", format=2, tasks=[task])
    publish_model(out, "lab/model")
    assert_only_listed(hub, ["tableclass"])
    card = ModelCard(hub.repos["model", "lab/model"].files()["README.md"].decode())
    assert "3 of 6 test rows share a group with training." in card.text and "--splits" not in card.text


def test_every_shipped_result_is_on_a_public_task():
    results = load_results(bundled("eval/measured"))
    assert results and all(map(is_public_task, results))
