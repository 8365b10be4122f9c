import csv
import json
import os
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from hub_release.analysis.scores import build_rankings
from hub_release.artifacts.registry import load_reported
from hub_release.artifacts.results import load_results
from hub_release.core.bundled import bundled
from hub_release.core.errors import InputError
from hub_release.core.files import files_under
from hub_release.space.boards import boards_of, shared_ranks
from hub_release.space.bundle import write_space
from hub_release.space.commands import submission_commands
from hub_release.space.page import static_page
from hub_release.space.recommendation import recommend
from hub_release.space.snapshot import Snapshot
from hub_release.space.zero_shot import load_zero_shot
from tests.analysis.made_up import finished_run, result, store, study
from tests.corpus.samples import pdf_bytes
from tests.space.made_up import CLIMATE, ENCODERS, LONG, MARKUP, on_climate, scored_study, tuned_study
from tests.space.support import run_line


@pytest.fixture(scope="module")
def layout(tmp_path_factory):
    return scored_study(tmp_path_factory.mktemp("run"))


def written(layout, folder, static=False):
    write_space(layout, folder, static=static, repos={"soup": "lab/statutes-soup"}, revision="v1.0")
    return {
        path.relative_to(folder).as_posix(): path.read_text(encoding="utf-8") for path in files_under(folder)
    }


def test_the_papers_study_has_reported_and_measured_scores_on_separate_boards(tmp_path):
    paper = load_reported().study
    paper.write(tmp_path / "study.json")
    store(tmp_path, [result("soup", task, skill=1) for task in paper.tasks])
    measured, reported = boards_of(Snapshot.of_folder(tmp_path))
    assert [(row.name, row.entries["average"].mean) for row in measured.rows] == [("soup", 100)]
    best = max(reported.rows, key=lambda row: row.entries["average"].mean)
    assert (reported.origin, best.name, best.entries["average"].mean) == ("reported", "soup", 76.3)
    assert set(load_reported().cautions) <= set(reported.notes)


def test_the_shipped_board_has_no_holes_and_every_encoder_on_it_can_be_downloaded():
    snapshot = Snapshot.of_release()
    measured, *_, small, reported = boards_of(snapshot)
    assert (measured.view, small.view, reported.view) == ("board", "study", "checkpoints")
    assert all(list(row.entries) == measured.columns for row in measured.rows)
    for row in measured.rows:
        if row.profile.kind != "baseline":
            assert row.profile.repo_id and row.profile.train and row.entries["average"].cpu_seconds
    assert "soup" in snapshot.models and "s-f-cx" not in snapshot.models


def test_the_zero_shot_scores_are_those_of_their_authors_file(real_data):
    with (real_data / "pinned/toolbox/performances.csv").open(encoding="utf-8") as file:
        published = {(row["model_type"], row["dataset_name"]): row for row in csv.DictReader(file)}
    zero_shot = load_zero_shot()
    for model, scores in zero_shot.scores.items():
        assert list(scores) == [name for names in zero_shot.text_kinds.values() for name in names]
        for data_set, score in scores.items():
            assert score == pytest.approx(100 * float(published[model, data_set]["performance"]), abs=0.005)


def test_another_studys_page_says_nothing_of_the_paper(layout):
    page = static_page(Snapshot.of_folder(layout.root))
    assert "Statute encoders" in page
    assert "climate" not in page.lower() and "Reported by" not in page


def test_demo_figures_say_so_on_the_page_and_in_the_export(tmp_path):
    finished_run(tmp_path, study({"acts": "academic"}, ["verdict"], demo=True))
    (board,) = boards_of(Snapshot.of_folder(tmp_path))
    assert board.label.startswith("Demo figures")
    assert ",base,demo,paper," in static_page(Snapshot.of_folder(tmp_path))


def test_a_rank_is_shared_down_to_the_first_clear_gap_and_never_rises():
    means = {"a": 70.0, "b": 69.0, "c": 68.3, "d": 66.4, "e": 60.04, "f": 60.0}
    verdicts = {("a", "b"): "equivalent", ("a", "c"): "worse", ("a", "d"): "unclear", ("c", "d"): "unclear"}
    ranks = shared_ranks(means, lambda first, second: verdicts.get((first, second), "untested"))
    assert ranks == {"a": 1, "b": 1, "c": 3, "d": 3, "e": 5, "f": 5}


@pytest.mark.long
def test_the_shipped_boards_command_scores_a_model_on_its_rows(real_data, tmp_path, monkeypatch):
    """The pinned files are found in `real_data` by their hashes, in place of their download."""
    before = boards_of(Snapshot.of_release())[0]
    monkeypatch.chdir(tmp_path)
    evaluate, serve = submission_commands(before.ranking, None, None).commands
    run_line(f"{evaluate.replace('OWNER/MODEL', 'majority')} --data {real_data}")
    assert all(map(before.ranking.accepts, load_results("runs/mine")))
    after = boards_of(Snapshot.of_folder(Path(serve.split()[-1])))[0]
    assert [(row.name, row.entries) for row in after.rows] == [(row.name, row.entries) for row in before.rows]


def test_a_users_rows_join_the_shipped_board_and_change_no_score(shipped, tmp_path):
    def scores(board):
        return {row.name: [(cell.mean, cell.interval) for cell in row.entries.values()] for row in board.rows}

    before = scores(boards_of(Snapshot.of_release())[0])
    roberta = "FacebookAI/roberta-base"
    runs = on_climate("mine", 0.99, 1) + on_climate("tfidf", 0.6, 1)
    runs += on_climate(roberta, 0.1, 1, source=f"{roberta}@new", weights="new")
    [board] = boards_of(Snapshot.of_folder(store(tmp_path, runs)))
    assert scores(board).keys() - before.keys() == {"mine", f"{roberta} (yours)"}
    assert all(scores(board)[name] == row for name, row in before.items())


def test_a_studys_models_are_not_ranked_among_the_public_ones(shipped, tmp_path):
    run = tuned_study(tmp_path, {"base": (0.5, 1), "soup": (0.8, 1)}, CLIMATE, on_climate)
    [board] = boards_of(Snapshot.of_folder(run.root))
    assert [row.name for row in board.rows] == ["soup", "base"]


def test_weights_that_the_user_scored_again_have_one_row(shipped, tmp_path):
    original, *others = ENCODERS
    runs = on_climate("copy", 0.9, 1, weights=result(original, "x").weights)
    [board] = boards_of(Snapshot.of_folder(store(tmp_path, runs)))
    assert {row.name for row in board.rows} == {"copy", *others, "tfidf"}


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        ({"near": (0.99, 15), "nearer": (0.995, 20), "far": (0.9, 6)}, "near"),
        ({"far": (0.9, 6), "slow": (0.995, 40)}, "best"),
        ({"same-size": (0.995, 28.9)}, None),
        ({}, None),
    ],
)
def test_the_model_for_a_laptop_is_the_quickest_within_two_points_of_the_best(tmp_path, others, expected):
    models = {"best": (1, 29), "tfidf": (0.995, 0.1)} | others
    store(tmp_path, [run for name, arguments in models.items() for run in on_climate(name, *arguments)])
    [board] = boards_of(Snapshot.of_folder(tmp_path))
    choice = recommend(board)
    assert (choice.best.name, choice.laptop and choice.laptop.name) == ("best", expected)


def test_a_snapshot_keeps_its_claims_and_earlier_formats_make_a_page(layout, tmp_path):
    snapshot = Snapshot.to_publish(layout, {}, None, None)
    snapshot.write(tmp_path / "snapshot.json")
    assert Snapshot.read(tmp_path / "snapshot.json").claims == snapshot.claims is not None
    as_text = {"caption": "", "columns": [], "sections": {}, "notes": [], "gaps": {}}
    third = snapshot.model_dump(mode="json") | {"format": 3, "claims": as_text}
    assert Snapshot.model_validate(third).claims == snapshot.claims
    assert "Does the soup help?" in static_page(Snapshot.model_validate(third))
    for version, later in [(2, {"claims"}), (1, {"claims", "parameters", "dataset"})]:
        content = snapshot.model_dump(mode="json", exclude=later) | {"format": version}
        (tmp_path / f"{version}.json").write_text(json.dumps(content))
        assert "Statute encoders" in static_page(Snapshot.read(tmp_path / f"{version}.json"))


def test_a_snapshot_as_the_first_release_stored_it_makes_a_page():
    [path] = Path(__file__).parents[1].glob("promises/*/snapshot.json")
    snapshot = Snapshot.read(path)
    assert f'"name":"{snapshot.results[0].model}"' in static_page(snapshot)


def test_the_command_for_a_users_table_names_that_table_and_its_folds():
    run = result("mine", "My-labels", details={"folds": 5})
    data = run.data.model_copy(update={"origin": "My labels.xlsx", "from_table": True})
    [ranking] = build_rankings([run.model_copy(update={"data": data})])
    assert "--task 'My labels.xlsx' --folds 5" in submission_commands(ranking, None, None).commands[0]


def test_a_folder_of_evaluate_has_a_board_for_each_version_of_the_data(tmp_path):
    with pytest.raises(InputError, match="holds no results"):
        Snapshot.of_folder(tmp_path)
    store(tmp_path, [result("mine", "x"), result("theirs", "x", data="v2", source="lab/theirs@abc")])
    snapshot = Snapshot.of_folder(tmp_path)
    assert len({board.label for board in boards_of(snapshot)}) == 2
    assert snapshot.models == {"theirs": "lab/theirs@abc"}


def test_a_space_carries_its_code_and_scores_and_nothing_private(tmp_path):
    layout = scored_study(tmp_path / "run")
    store(layout.root, [result("unreleased", "court"), result("soup", "court", data="earlier")])
    files = written(layout, tmp_path / "space")
    assert files == written(layout, tmp_path / "again")
    assert all(re.search(r"\.(py|html|css|js|yaml)$", name) for name in files if "/" in name)
    assert not any("training/" in name or str(tmp_path) in text for name, text in files.items())
    imported = {name for text in files.values() for name in re.findall(r"from hub_release\.(\w+)\.", text)}
    assert all(f"hub_release/{name}/__init__.py" in files for name in imported)
    assert {"torch", "transformers", "scipy"} <= set(re.findall(r"^[\w-]+", files["requirements.txt"], re.M))
    assert "vllm" not in files["requirements.txt"]

    snapshot = Snapshot.read(tmp_path / "space" / "snapshot.json")
    assert snapshot.models == {"soup": "lab/statutes-soup@v1.0"}
    assert {run.model for run in snapshot.results} == {
        "base",
        "soup",
        "acts-lrd",
        "blogs-lrd",
        "tfidf",
        MARKUP,
        LONG,
    }
    assert {key for run in snapshot.results for key in run.details} == {"parameters", "cpu_seconds"}
    assert len({run.data.hash for run in snapshot.results if run.task == "court"}) == 1


@pytest.mark.parametrize(("static", "sdk"), [(False, "gradio"), (True, "static")])
def test_the_front_matter_is_what_the_hub_wants(layout, tmp_path, static, sdk):
    files = written(layout, tmp_path, static)
    settings = yaml.safe_load(files["README.md"].split("---\n")[1])
    assert (settings["title"], settings["sdk"]) == ("Statute encoders", sdk)
    assert settings["app_file"] in files
    assert len(settings["short_description"]) <= 60
    assert static or isinstance(settings["python_version"], str)


@pytest.mark.long
def test_the_leaderboard_and_the_report_import_no_torch():
    code = """
import sys
import hub_release.analysis.build
from pathlib import Path
from hub_release.space.app import Demo, Snapshot, build_app
snapshot = Snapshot.of_release()
demo = Demo(snapshot, {}, None, Path())
build_app(snapshot, demo)
demo.close()
sys.exit("torch" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_space_needs_nothing_but_its_requirements(layout, demo_run, tmp_path):
    write_space(layout, tmp_path, static=False, repos={}, revision=None)
    _, *lines = (tmp_path / "requirements.txt").read_text().splitlines()
    needed = set()
    waiting = ["gradio", *(Requirement(line).name for line in lines)]
    while waiting:
        if (name := canonicalize_name(waiting.pop())) not in needed:
            needed.add(name)
            for requirement in map(Requirement, metadata.requires(name) or ()):
                if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
                    waiting.append(requirement.name)
    homes = metadata.packages_distributions()
    absent = [module for module, names in homes.items() if not needed & set(map(canonicalize_name, names))]
    assert "mergekit" in absent
    code = (
        "import sys; sys.modules.update(dict.fromkeys(set(sys.argv[3:]) - {'hub_release', *sys.modules}));"
        "from hub_release.space import app, masks; import trafilatura, spellchecker;"
        "from hub_release.predict.command import predict_documents;"
        "print(predict_documents(sys.argv[1], ['a.pdf'], 'out', data=sys.argv[2], ask=['Why?']).notes)"
    )
    (tmp_path / "a.pdf").write_bytes(pdf_bytes([[(50, 400, 10, "Floods threaten our plants in the north.")]]))
    command = [sys.executable, "-c", code, demo_run / "checkpoints/base", bundled("training/demo"), *absent]
    environment = os.environ | {"HF_ASSETS_CACHE": str(tmp_path / "assets")}
    assert "was fine-tuned" in subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
