import json
import os
import shutil
import subprocess
import sys

import pytest
from huggingface_hub import HfApi
from huggingface_hub.errors import HfHubHTTPError

from hub_release.artifacts.layout import Layout
from hub_release.core.errors import InputError, StepError
from hub_release.core.records import Manifest
from hub_release.hub import uploads
from hub_release.hub.publish import publish_study
from hub_release.hub.remote import Remote
from hub_release.hub.uploads import Repo, Upload
from hub_release.hub.verify import verify_release
from tests.hub.stand_in import Fault, StandIn
from tests.hub.support import edit_json, edit_study, pointed_at, release_on, run_python
from tests.support import run_cli

RATE_LIMIT = {"RateLimit": '"api";r=0;t=55'}
WRITES = "(POST|PUT|PATCH) "


@pytest.fixture
def undisturbed(small_run, tmp_path):
    with StandIn() as hub, pointed_at(hub, tmp_path / "other-home"):
        publish_study(small_run, "lab", space="none")
    return release_on(hub)


def test_rate_limits_and_faults_end_in_the_same_release(small_run, undisturbed, hub, waits):
    hub.faults = [
        Fault("GET /api/whoami", 429, headers=RATE_LIMIT),
        Fault("POST /api/repos/create", 429, times=2, headers=RATE_LIMIT),
        Fault("POST .*base/commit/", 429, headers={"Retry-After": "7"}),
        Fault("POST .*base/tag/", 500),
        Fault("POST .*a-cx/commit/", 500, times=2),
        Fault("POST .*a-cx/tag/", 504, lands=True),
        Fault("PUT /storage/", 500, skip=2),
        Fault("POST .*a-lrd/commit/", 504, lands=True),
        Fault("POST .*results/commit/", None, lands=True),
        Fault("GET .*results$", 503),
        Fault("POST .*/items", 429, skip=1),
        Fault("POST .*/items", 500, skip=1, lands=True),
    ]
    publish_study(small_run, "lab", space="none")
    assert not any(fault.times for fault in hub.faults)
    assert release_on(hub) == undisturbed
    assert waits.count(56) == 3 and 7 in waits
    assert len(hub.requests("PUT /storage/")) == 3 + 1  # each model once, and the one that failed


@pytest.mark.long
def test_kills_end_in_the_same_release(small_run, undisturbed, hub):
    command = [sys.executable, "-m", "hub_release", "publish", small_run, "--namespace=lab", "--space=none"]
    running = []
    for moment in ("PUT /storage/", "POST .*a-cx/commit/", "POST /api/repos/create"):
        hub.faults = [Fault(moment, None, lands=True, then=lambda: running[-1].kill())]
        running.append(subprocess.Popen(command, stderr=subprocess.DEVNULL, env=os.environ))
        assert running[-1].wait() == -9
    assert release_on(hub) != undisturbed
    printed = json.loads(run_cli(*command[3:], "--json").stdout)
    assert release_on(hub) == undisturbed
    assert len(hub.requests("PUT /storage/")) == 3
    assert [repo["status"] for repo in printed["repos"]] == ["unchanged"] + ["published"] * 3


def release_dataset(tag):
    """Release four files that only this tag has, and return all that the tag should hold."""
    files = {name: Upload.written(tag) for name in ("README.md", *(f"{tag}/{letter}" for letter in "abcd"))}
    repo = Repo("lab/rows", "dataset", files).finalized("study", tag)
    Remote(HfApi(), repo, tag, public=False).release()
    return {name: file.read() for name, file in repo.files.items()}


@pytest.mark.parametrize("next_tag", ["v2", "v3"])
@pytest.mark.parametrize(
    ("earlier_tags", "commits_made"), [([], 1), ([], 2), *((["v1"], count) for count in range(1, 5))]
)
def test_an_upload_that_stops_between_commits_has_no_tag_and_leaves_nothing_behind(
    hub, monkeypatch, earlier_tags, commits_made, next_tag
):
    monkeypatch.setattr(uploads, "MAX_FILES_PER_COMMIT", 2)
    expected = {tag: release_dataset(tag) for tag in earlier_tags}
    hub.faults = [Fault("POST .*/commit/", 400, skip=commits_made)]
    with pytest.raises(HfHubHTTPError):
        release_dataset("v2")
    dataset = hub.repos["dataset", "lab/rows"]
    assert list(dataset.tags) == earlier_tags

    expected[next_tag] = release_dataset(next_tag)
    attributes = {".gitattributes": dataset.files()[".gitattributes"]}
    assert {tag: dataset.files(tag) for tag in dataset.tags} == {
        tag: files | attributes for tag, files in expected.items()
    }
    assert max(dataset.commit_sizes) == 2


def test_a_hub_that_stays_down_ends_in_one_message(small_run, hub, waits):
    hub.faults = [Fault("POST .*/commit/", 500, times=100)]
    with pytest.raises(StepError, match="still fails with status 500 for the model lab/demo-base"):
        publish_study(small_run, "lab", space="none")
    assert waits == [15, 30, 60, 120, 240]


def test_a_rate_limit_is_waited_for_up_to_two_hours_and_uses_up_no_try_for_an_outage(small_run, hub, waits):
    hub.faults = [
        Fault("POST .*/commit/", 429, times=6, headers={"Retry-After": "1000"}),
        Fault("POST .*/commit/", 500),
        Fault("POST .*/commit/", 429, times=100, headers={"Retry-After": "1000"}),
    ]
    with pytest.raises(StepError, match="still limits requests for the model lab/demo-base"):
        publish_study(small_run, "lab", space="none")
    assert waits == [*[1000] * 6, 15, 1000]


def test_a_refused_gradio_space_gives_way_to_the_static_page(small_run, hub, capsys):
    hub.paid = False
    publication = publish_study(small_run, "lab")
    (collection,) = hub.collections.values()
    space = hub.repos["space", "lab/demo-leaderboard"]
    assert "paid plan" in capsys.readouterr().err and len(collection["items"]) == 5
    assert space.sdk == "static" and set(publication.repos[-1].files) == {
        "README.md",
        "index.html",
        "release.json",
    }
    assert {repo.status for repo in publish_study(small_run, "lab").repos} == {"unchanged"}
    assert not any(repo.problems for repo in verify_release(small_run, "lab"))

    publish_study(small_run, "lab", tag="v2")
    assert "index.html" in space.files("v2") and "app.py" not in space.files("v2")
    hub.paid = True
    publish_study(small_run, "lab", tag="v3")
    assert "app.py" in space.files("v3") and "index.html" not in space.files("v3")


def test_a_dry_run_needs_no_token_no_hub_and_no_torch(small_run, hub, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    code = "import atexit, sys; from hub_release.cli.main import main\n"
    code += "atexit.register(lambda: print('torch' in sys.modules)); main()"
    printed = run_python(code, "publish", small_run, "--namespace", "lab", "--dry-run", "--json")
    document, _, imported_torch = printed.strip().rpartition("\n")
    assert imported_torch == "False" and hub.log == []

    with pytest.raises(InputError, match="hf auth login"):
        publish_study(small_run, "lab")
    monkeypatch.setenv("HF_TOKEN", "hf_maintainer")
    publish_study(small_run, "lab")
    planned = {
        (repo["repo_type"], repo["repo_id"]): set(repo["files"]) for repo in json.loads(document)["repos"]
    }
    assert planned == {key: set(repo.files()) - {".gitattributes"} for key, repo in hub.repos.items()}
    for repo in json.loads(document)["repos"]:
        assert repo["card"].encode() == hub.repos[repo["repo_type"], repo["repo_id"]].files()["README.md"]


def test_no_network_is_one_message_and_no_wait(small_run, tmp_path, waits):
    with StandIn() as gone:
        pass
    with pointed_at(gone, tmp_path), pytest.raises(InputError, match="does not answer"):
        publish_study(small_run, "lab", space="none")
    assert waits == []


def test_a_private_release_is_made_public_without_a_commit_and_never_the_other_way(small_run, hub):
    publish_study(small_run, "lab", space="none")
    publish_study(small_run, "lab", space="none", public=True)
    assert [(repo.private, len(repo.history)) for repo in hub.repos.values()] == [(False, 2)] * 4
    assert [collection["private"] for collection in hub.collections.values()] == [False]
    with pytest.raises(InputError, match="already public"):
        publish_study(small_run, "lab", space="none", tag="v2")


def test_a_changed_release_needs_a_new_tag_and_sends_only_the_change(small_run, hub):
    publish_study(small_run, "lab", space="none")
    dataset = hub.repos["dataset", "lab/demo-results"]
    dataset.accept({"files": {"results/submitted--ann--m/t/0-0.json": b"{}"}})
    first = dataset.files("v1.0")
    variants = {name: Layout(small_run).study().variants[name] for name in ("base", "a-cx")}
    edit_study(small_run, variants=variants, release={"recommended": "a-cx"})
    hub.log.clear()
    with pytest.raises(InputError, match="new --tag"):
        publish_study(small_run, "lab", space="none")
    assert hub.requests(WRITES) == []

    publish_study(small_run, "lab", space="none", tag="v1.1")
    assert hub.requests(".*(storage|lfs)") == [] and dataset.files("v1.0") == first
    folders = {name.split("/")[1] for name in dataset.files("v1.1") if "/" in name}
    assert folders == {"base", "a-cx", "submitted--ann--m"}


def test_somebody_elses_repository_stops_everything(small_run, hub):
    hub.add("model", "lab/demo-a-lrd", {"model.safetensors": b"years of work"}, private=True)
    with pytest.raises(InputError, match="did not publish"):
        publish_study(small_run, "lab", space="none")
    assert hub.requests(WRITES) == []


def make_twins(run):
    shutil.rmtree(run / "checkpoints/a-lrd")
    shutil.copytree(run / "checkpoints/a-cx", run / "checkpoints/a-lrd")


def retrain_only_the_parent(run):
    manifest = Manifest.of(run / "checkpoints/a-cx")
    manifest.outputs["model.safetensors"] = manifest.outputs["config.json"]
    manifest.write(run / "checkpoints/a-cx/manifest.json")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (make_twins, "'a-cx' and 'a-lrd' have the same weights"),
        (retrain_only_the_parent, "earlier result of pretrain:a-cx"),
        (lambda run: shutil.rmtree(run / "checkpoints/a-lrd"), "not finished"),
        (lambda run: shutil.rmtree(run / "results/a-cx"), "not finished"),
        (lambda run: (run / "checkpoints/a-cx/model.safetensors").write_bytes(b"x"), "has changed"),
        (lambda run: edit_json(next(run.glob("results/base/*/*.json")), score=99.0), "has changed"),
        (lambda run: edit_study(run, release={"limits": [f"See {run}/notes."]}), "local path"),
        (lambda run: edit_study(run, release={"license": "Apache 2.0"}), "Did you mean 'apache-2.0'"),
        (lambda run: (run / "checkpoints/a-cx/tokenizer_config.json").unlink(), "is missing"),
        (lambda run: edit_study(run, name="a study"), "not one that the Hub accepts"),
        (lambda run: (run / "study.json").unlink(), "no study.json"),
    ],
)
def test_an_unsound_run_is_refused_before_any_request(small_run, hub, spoil, message):
    spoil(small_run)
    with pytest.raises(InputError, match=message):
        publish_study(small_run, "lab", space="none")
    assert hub.log == []


@pytest.mark.parametrize(
    ("namespace", "tag"), [("lab/x", "v1"), ("", "v1"), ("lab", "main"), ("lab", "v 1"), ("lab", "a..b")]
)
def test_bad_names_are_refused(tmp_path, namespace, tag):
    with pytest.raises(InputError, match=r"is not a namespace|cannot be a release's tag"):
        publish_study(tmp_path, namespace, tag=tag, dry_run=True)


def test_stray_files_stay_behind(small_run):
    before = publish_study(small_run, "lab", space="none", dry_run=True)
    for name in ("checkpoints/a-cx/.env", "checkpoints/a-cx/optimizer.pt", "results/a-cx/texts.csv"):
        (small_run / name).write_text("private")
    assert publish_study(small_run, "lab", space="none", dry_run=True) == before
