"""A study's pre-specified questions, and the one answer that each gets wherever it is shown."""

import csv
import json
import re
import shutil

import pytest
import yaml
from typer.testing import CliRunner

from hub_release import InputError, plan_study
from hub_release.analysis.render import gap_interval_text
from hub_release.artifacts.markdown import escape
from hub_release.cli.main import app
from hub_release.space.page import static_page
from hub_release.space.snapshot import Snapshot
from hub_release.study.copying import copy_study
from hub_release.study.graph import Graph


def cli(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_a_gap_and_its_verdict_are_the_same_wherever_they_are_shown(demo_run, tmp_path):
    run = shutil.copytree(demo_run, tmp_path / "run")
    printed = cli("run", "demo", "--out", run)
    as_json = json.loads(cli("run", "demo", "--out", run, "--json"))
    claims = list(csv.DictReader((run / "report/claims.csv").read_text("utf-8-sig").splitlines()))
    page = static_page(Snapshot.of_folder(run))
    [board] = json.loads(re.search(r"const content = (.*);", page)[1])["boards"]
    rows = [row["name"] for row in board["rows"]]

    for number, a in enumerate(["base", "a-s-f-lrd"]):
        comparison = json.loads(cli("compare", a, "soup", "--results", run, "--json"))
        gap = comparison["average"]
        sentence = comparison["conclusion"]
        assert gap["verdict"] in ("better", "worse", "equivalent", "unclear")
        assert sentence in printed
        assert escape(sentence) in (run / "report/README.md").read_text()
        assert escape(sentence) in (run / "cards/soup/README.md").read_text()
        assert as_json["questions"][number]["gap"] == gap
        assert f'<p class="sentence">{sentence}' in page
        claim = claims[number]
        assert [float(claim[key]) for key in ("delta", "low", "high")] == [gap["delta"], *gap["interval"]]
        assert claim["verdict"] == gap["verdict"]
        compared = board["compared"][f"{rows.index(a)} {rows.index('soup')}"]
        assert compared["rows"][-1][3:] == [
            f"{gap['delta']:+z.1f}",
            gap_interval_text(gap["interval"]),
            gap["verdict"],
        ]
        shown = {row["name"]: row["entries"]["average"]["mean"] for row in board["rows"]}
        assert shown["soup"] - shown[a] == pytest.approx(gap["delta"], abs=1e-3)

    verdicts = {verdict["model"]: verdict["scores"][-1] for verdict in as_json["verdicts"]}
    to_base = as_json["questions"][0]["gap"]
    assert (verdicts["soup"]["interval"], verdicts["soup"]["verdict"]) == (
        to_base["interval"],
        to_base["verdict"],
    )
    assert {name for name, gap in verdicts.items() if gap["verdict"]} == {"soup"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model": "sop"}, "question 1 names 'sop'.*Did you mean 'soup'"),
        ({"against": "soup"}, "with itself"),
        ({"tasks": "company"}, "one of: average"),
        ({"tasks": ["sentimnt"]}, "Did you mean 'sentiment'"),
        ({"tasks": ["tcfd", "tcfd"]}, "twice"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused_before_any_work(tmp_path, keys, message):
    file = copy_study("demo", tmp_path / "demo")
    question = {"ask": "Does it help?", "model": "soup"} | keys
    file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | {"questions": [question]}))
    with pytest.raises(InputError, match=message):
        plan_study(file, out=tmp_path / "run")


def test_a_finished_extra_stays_in_the_study_without_the_option(demo_run, tmp_path):
    run = shutil.copytree(demo_run, tmp_path / "run")
    assert "norm" not in Graph("demo", run).record.variants
    cli("run", "demo", "--out", run, "--extras", "--until", "merge:norm")
    cli("run", "demo", "--out", run)
    scored = (run / "report/scores.csv").read_text()
    assert "\nnorm," in scored and "soup-cx" not in scored and (run / "cards/norm/README.md").is_file()


def test_a_replicate_differs_from_its_model_only_by_the_pretraining_seed(tmp_path):
    file = copy_study("demo", tmp_path / "demo")
    file.write_text(
        yaml.safe_dump(yaml.safe_load(file.read_text()) | {"replicates": [["s", "a"]]}, sort_keys=False)
    )
    graph = Graph(file, tmp_path / "run")
    for name in ("a-s-cx", "a-s-lrd"):
        original = graph.models[name].settings
        replicate = graph.models[f"{name}-replicate"].settings
        assert replicate == original | {"seed": original["seed"] + 1}
        assert graph.variants[f"{name}-replicate"].replicate_of == name
    assert graph.models["a-s-cx-replicate"] in graph.models["a-s-lrd-replicate"].needs
    assert all("replicate" not in parent for parent in graph.variants["soup"].parents)
