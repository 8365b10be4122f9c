import json
import shutil

import pytest
from huggingface_hub import HfApi

from hub_release.artifacts.results import load_results
from hub_release.core.errors import InputError
from hub_release.hub import uploads
from hub_release.hub.publish import publish_study
from hub_release.hub.submit import submit_results
from tests.hub.stand_in import Fault
from tests.hub.support import edit_json, edit_study

DATASET = "lab/demo-results"


@pytest.fixture
def dataset(small_run, hub, monkeypatch):
    publish_study(small_run, "lab", space="none", public=True)
    monkeypatch.setenv("HF_TOKEN", "hf_visitor")
    return hub.repos["dataset", DATASET]


@pytest.fixture
def mine(demo_run, tmp_path):
    """Results under a name that the release also has."""
    shutil.copytree(demo_run / "results/a-cx", tmp_path / "mine/results/a-cx")
    return tmp_path / "mine"


def sentiment_of(folder):
    return next(folder.glob("results/a-cx/sentiment/*.json"))


def test_accepted_results_are_marked_and_replace_none_of_the_release(small_run, dataset, mine, tmp_path):
    released = dataset.files()
    submission = submit_results(mine, DATASET, name="a-cx")
    assert submission.pull_request.endswith("/discussions/1") and dataset.files() == released

    HfApi().merge_pull_request(DATASET, 1, repo_type="dataset")
    HfApi().snapshot_download(DATASET, repo_type="dataset", local_dir=tmp_path / "copy")
    results = load_results(tmp_path / "copy")
    assert [result for result in results if not result.self_reported] == load_results(small_run)
    submitted = [result for result in results if result.self_reported]
    assert {result.model for result in submitted} == {"a-cx by visitor"}
    assert [result.predictions for result in submitted] == [
        result.predictions for result in load_results(mine)
    ]

    assert submit_results(mine, DATASET, name="a-cx").pull_request is None
    again = publish_study(small_run, "lab", space="none", public=True)
    assert {repo.status for repo in again.repos} == {"unchanged"}


def test_a_lost_answer_or_a_repeat_opens_no_second_pull_request(dataset, mine, hub, waits):
    hub.faults = [Fault("POST .*/commit/", 429), Fault("POST .*/commit/", 504, lands=True)]
    first = submit_results(mine, DATASET)
    assert submit_results(mine, DATASET) == first and len(dataset.pull_requests) == 1 and len(waits) == 2


def test_a_submission_of_several_commits_is_completed_in_its_pull_request(dataset, mine, hub, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_FILES_PER_COMMIT", 4)
    dataset.commit_sizes.clear()
    hub.faults = [Fault("POST .*/commit/", 400, skip=2)]
    with pytest.raises(InputError, match="400"):
        submit_results(mine, DATASET)
    submission = submit_results(mine, DATASET)
    (pull_request,) = dataset.pull_requests
    assert list(pull_request["files"]) == submission.files and dataset.commit_sizes == [4, 4, 1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"score": 99.9}, "says 99.9, but its predictions score"),
        ({"predictions": [0]}, "gold labels and 1 predictions"),
        ({"predictions": [7]}, "class id"),
        ({"gold": [], "predictions": []}, "each test row"),
        ({"task": "../../README"}, "no task can have that name"),
        ({"model": "two\nlines"}, "one line"),
        ({"fingerprint": "../x"}, "not SHA-256"),
        ({"scores": 1}, "unknown key 'scores'"),
    ],
)
def test_an_unsound_result_is_refused_before_any_request(mine, hub, changes, message):
    edit_json(sentiment_of(mine), **changes)
    with pytest.raises(InputError, match=message):
        submit_results(mine, DATASET)
    assert hub.log == []


def test_gold_labels_that_were_made_to_fit_are_refused(dataset, mine):
    gold = json.loads(sentiment_of(mine).read_text())["gold"][::-1]
    edit_json(sentiment_of(mine), gold=gold, predictions=gold, score=100.0)
    with pytest.raises(InputError, match="other gold labels"):
        submit_results(mine, DATASET)


def test_other_data_is_accepted_with_a_warning(dataset, mine, capsys):
    data = json.loads(sentiment_of(mine).read_text())["data"]
    edit_json(sentiment_of(mine), data=data | {"hash": "0" * 64})
    assert submit_results(mine, DATASET).pull_request
    assert "Results on sentiment have another protocol or other data" in capsys.readouterr().err


def test_a_key_that_is_not_listed_as_public_is_not_sent(dataset, mine):
    edit_json(sentiment_of(mine), details={"log": "new-detail"}, environment={"host": "new-host"})
    texts = submit_results(mine, DATASET, dry_run=True).texts
    assert "sentiment" in texts and not {"new-detail", "new-host"} & set(texts)


def test_demo_figures_do_not_enter_a_real_release(small_run, hub, mine):
    edit_study(small_run, demo=False)
    publish_study(small_run, "lab", space="none")
    with pytest.raises(InputError, match="demo figures"):
        submit_results(mine, DATASET)


def test_wrong_arguments_each_get_a_message(small_run, hub, tmp_path, monkeypatch):
    unchecked = submit_results(small_run, DATASET, models=["a-lrd"], dry_run=True)
    assert (unchecked.models, unchecked.runs, unchecked.checked) == (["a-lrd"], 9, False)
    with pytest.raises(InputError, match="Choose one with --model"):
        submit_results(small_run, DATASET, name="mine")
    with pytest.raises(InputError, match="Did you mean 'a-lrd'"):
        submit_results(small_run, DATASET, models=["a-ldr"])
    with pytest.raises(InputError, match="holds no results"):
        submit_results(small_run / "checkpoints", DATASET)
    with pytest.raises(InputError, match="owner/name"):
        submit_results(small_run, "results")
    with pytest.raises(InputError, match="does not have the dataset lab/demo-results"):
        submit_results(small_run, DATASET)
    monkeypatch.delenv("HF_TOKEN")
    with pytest.raises(InputError, match="hf auth login"):
        submit_results(small_run, DATASET)
