"""Studies, heads and classifiers that earlier releases stored open with no training redone.

Weights are not committed, so each release is taken from git and stores a small study of its own.
"""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

from hub_release import plan_study, run_study
from hub_release.cli.main import app
from tests.study.legal import legal_study

pytestmark = pytest.mark.long

RELEASES = ["7e26436", "16bcba3"]
# Training states are left in place, as a stopped run leaves them.
STORE = """
import hub_release, hub_release.pretrain.steps
hub_release.pretrain.steps._prune = lambda state: None
hub_release.run_study("study.yaml", out="run")
hub_release.predict_documents("run/heads/soup", ["test.csv"], out="labels/heads")
if hasattr(hub_release, "train_classifier"):
    hub_release.train_classifier("run/checkpoints/soup", "classifier", tasks=["duty.yaml"])
    hub_release.predict_documents("classifier", ["test.csv"], out="labels/classifier")
"""


@pytest.fixture(scope="module", params=RELEASES)
def stored(request, tmp_path_factory):
    """Don't write to it."""
    command = ["git", "archive", request.param, "hub_release", "training", "eval", "model_cards", "spaces"]
    archive = shutil.which("git") and subprocess.run(
        command, cwd=Path(__file__).parents[2], capture_output=True
    )
    if not archive or archive.returncode:
        pytest.skip(f"needs the commit {request.param} in git's history")
    release = tmp_path_factory.mktemp("release")
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(release, filter="data")
    legal_study(folder, mixtures=[["cases"], ["contracts"]], merges=["soup"], heads={"soup": ["duty.yaml"]})
    environment = os.environ | {"PYTHONPATH": str(release), "HF_HUB_OFFLINE": "1"}
    subprocess.run([sys.executable, "-c", STORE], cwd=folder, env=environment, check=True)
    return folder


@pytest.fixture
def copy(stored, tmp_path):
    return shutil.copytree(stored, tmp_path / "copy")


def cli(*arguments):
    invocation = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert invocation.exit_code == 0, invocation.output
    return json.loads(invocation.stdout)


def test_only_verdicts_the_report_and_cards_may_be_made_again(copy):
    cheap = ("verdict", "report", "card")
    steps = plan_study(copy / "study.yaml", out=copy / "run").steps
    assert {step.name: step.reason for step in steps if not (step.done or step.name.startswith(cheap))} == {}
    assert all(name.startswith(cheap) for name in run_study(copy / "study.yaml", out=copy / "run").ran)
    assert all(step.done for step in plan_study(copy / "study.yaml", out=copy / "run").steps)


def test_pretraining_stays_done_when_its_corpora_and_tokens_were_deleted(copy):
    for folder in ("corpora", "tokens"):
        shutil.rmtree(copy / "run" / folder)
    ran = run_study(copy / "study.yaml", out=copy / "run", until="merge").ran
    assert {name.partition(":")[0] for name in ran} == {"curate", "tokenize"}


def test_stopped_pretraining_goes_on_from_its_saved_state(copy, capfd):
    shutil.rmtree(copy / "run/checkpoints/cases-lrd")
    assert run_study(copy / "study.yaml", out=copy / "run", until="pretrain").ran == ["pretrain:cases-lrd"]
    assert "resumed at step" in capfd.readouterr().err


def test_heads_and_classifiers_give_the_labels_that_they_gave(copy):
    def labelled(folder):
        with (folder / "paragraphs.csv").open(encoding="utf-8-sig") as table:
            return list(csv.DictReader(table))

    for then in (copy / "labels").iterdir():
        model = copy / ("run/heads/soup" if then.name == "heads" else "classifier")
        cli("predict", model, copy / "test.csv", "--out", copy / then.name / "now")
        rows = list(zip(labelled(then), labelled(copy / then.name / "now"), strict=True))
        assert len(rows) == 40
        for old, new in rows:
            assert new["duty"] == old["duty"]
            assert float(new["duty_p_yes"]) == pytest.approx(float(old["duty_p_yes"]), abs=2e-3)


def test_its_results_are_compared_reported_and_published(copy):
    run = copy / "run"
    assert cli("compare", "base", "soup", "--results", run)
    (run / "report/notes.md").write_text("mine")
    cli("report", run)
    assert "soup" in (run / "report/scores.csv").read_text() and (run / "report/notes.md").is_file()
    assert "lab/legal-soup-task-1" in json.dumps(cli("publish", run, "--namespace", "lab", "--dry-run"))
    if (copy / "classifier").is_dir():
        assert cli("publish", copy / "classifier", "--repo", "lab/duty", "--dry-run")
