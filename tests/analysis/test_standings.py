"""What `evaluate` prints in the end: a ranking, and each model's place on the shipped board."""

import json

import pytest
from typer.testing import CliRunner

from hub_release import compare_models, evaluate_models
from hub_release.artifacts.packing import add_to_board
from hub_release.cli.main import app
from hub_release.space.boards import boards_of
from hub_release.space.snapshot import Snapshot
from hub_release.tasks.suites import suite_text_kinds, suites
from tests.analysis.made_up import result, store
from tests.space.made_up import fine_tuned

BOARD = {"maker/large": 0.8, "maker/medium": 0.6, "maker/small": 0.4}


def on_climate(name, skill, **fields):
    details = {"folds": 2, "fold_of_row": [0, 1] * 60}
    fields = {"skill": skill, "protocol": "fast", "suite": "climate", "details": details} | fields
    return [result(name, task, **fields) for task in suites()["climate"]]


@pytest.fixture
def board(tmp_path, monkeypatch):
    runs = [run for name, skill in BOARD.items() for run in on_climate(name, skill, source=f"{name}@abc")]
    older = [run for name in "abcdefghij" for run in fine_tuned(name, 0.5, 1, seeds=[1], source="a/b@c")]
    add_to_board(store(tmp_path / "runs", runs + older), tmp_path / "eval/measured")
    for module in ("analysis.standings", "space.snapshot"):
        monkeypatch.setattr(f"hub_release.{module}.bundled", tmp_path.joinpath)
    return runs


@pytest.fixture
def evaluate(monkeypatch):
    def printed(results, *options):
        monkeypatch.setattr("hub_release.evaluation.evaluation.evaluate_models", lambda *_, **__: results)
        models = dict.fromkeys(run.model for run in results)
        return CliRunner().invoke(app, ["evaluate", *models, *options], catch_exceptions=False).stdout

    return printed


def test_evaluate_ends_with_the_models_place_on_the_board(board, evaluate):
    mine = on_climate("mine", 0.6)
    [standing] = json.loads(evaluate(mine, "--json"))["standings"]
    placement = standing["board"]
    assert (placement["trails"], placement["ties"], placement["beats"]) == tuple([name] for name in BOARD)
    for rival in BOARD:
        gap = compare_models(rival, "mine", board + mine).average
        assert placement["gaps"][rival]["interval"] == list(gap.interval)
    for kind, tasks in suite_text_kinds("climate").items():
        scores = [run.score for run in mine if run.task in tasks]
        assert standing["text_kinds"][kind] == pytest.approx(sum(scores) / len(scores))

    ending = evaluate(mine).splitlines()[-8:]
    labels = ["average", "company", "policy", "debate", "place", "trails", "ties", "beats"]
    assert [line.split()[0] for line in ending] == labels
    assert f"{placement['rank']} of 4" in ending[4] and "maker/small" in ending[-1]


def test_a_model_of_the_board_is_not_its_own_rival(board, evaluate):
    [standing] = json.loads(evaluate(board[:13], "--json"))["standings"]
    assert (standing["same_weights_as"], standing["board"]["rank"], standing["board"]["of"]) == (
        "maker/large",
        1,
        3,
    )


@pytest.mark.parametrize("change", [{"protocol": "probe"}, {"data": "other"}])
def test_other_settings_or_rows_have_no_place_on_the_board(board, evaluate, change):
    [standing] = json.loads(evaluate(on_climate("mine", 0.6, **change), "--json"))["standings"]
    assert standing["board"] is None


def test_several_models_are_ranked_with_every_tie_and_a_whole_latex_table(evaluate):
    skills = {"a_1": 0.2, "b": 0.9, "c": 0.9}
    printed = evaluate([result(name, "x", seed, skill=skills[name]) for name in skills for seed in (1, 2, 3)])
    table = printed[printed.index(r"\begin{table*}") : printed.index(r"\end{table*}")]
    assert "95\\% interval & ties with" in table and r"3. a\_1 &" in table
    ranking = [
        line.split() for line in printed.splitlines() if line[:2] in ("1.", "2.", "3.") and "&" not in line
    ]
    assert [row[-1] for row in ranking] == ["2", "1", "–"]
    assert printed.count("points better than a_1") == 2 and printed.count("unclear whether") == 1


def test_the_page_opens_on_the_suite_with_the_most_tasks_and_shows_its_kinds_of_text(board):
    first = boards_of(Snapshot.of_release())[0]
    assert (first.key, first.columns[:4]) == ("fast-climate", ["average", "company", "policy", "debate"])


def test_after_an_edit_is_undone_compare_answers_for_the_restored_table(tmp_path):
    table = tmp_path / "mine.csv"
    rows = [f"{word} {number},{word}" for number in range(40) for word in ("water", "carbon")]
    scores = []
    for scored_rows in (rows, rows[::2] + rows[1:40:2], rows):
        table.write_text("\n".join(["text,label", *scored_rows]))
        evaluate_models(["majority", "tfidf"], tmp_path / "out", tasks=[table], folds=2)
        scores.append(compare_models("majority", "tfidf", tmp_path / "out").average.a)
    assert scores[2] == scores[0] != scores[1]
