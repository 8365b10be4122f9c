import os
import re
import shlex
import subprocess
import sys
from importlib import metadata

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from hub_release import audit_tasks, compare_models, evaluate_models
from hub_release.artifacts.registry import load_reported
from hub_release.artifacts.results import load_results
from hub_release.core.bundled import bundled, bundled_names
from hub_release.core.errors import InputError
from hub_release.core.files import files_under
from hub_release.space.boards import boards_of
from hub_release.space.bundle import write_space
from hub_release.space.guide import HASH_START, joining, load_guide
from hub_release.space.page import static_page
from hub_release.space.snapshot import Snapshot
from tests.analysis.made_up import finished_run, result, store, study
from tests.corpus.samples import pdf_bytes
from tests.space.made_up import LONG, MARKUP, scored_study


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
    assert set(load_reported().cautions) < set(reported.notes)


def test_without_a_folder_the_papers_scores_come_first():
    snapshot = Snapshot.of_release()
    assert boards_of(snapshot)[0].origin == "reported"
    assert "soup" in snapshot.models and "s-f-cx" not in snapshot.models


def test_another_studys_page_says_nothing_of_the_paper(layout):
    page = static_page(Snapshot.of_folder(layout.root))
    assert "Statute encoders" in page
    assert "climate" not in page.lower() and "Reported by" not in page


def test_demo_figures_say_so_on_the_page_and_in_the_export(tmp_path):
    finished_run(tmp_path, study({"acts": "academic"}, ["verdict"], demo=True))
    (board,) = boards_of(Snapshot.of_folder(tmp_path))
    assert board.label.startswith("Demo figures")
    assert ",base,demo,paper," in static_page(Snapshot.of_folder(tmp_path))


@pytest.mark.parametrize(("protocol", "seeds"), [("probe", [1]), ("paper", [1, 2, 3]), ("fast", [1])])
def test_a_score_ties_with_the_best_exactly_where_compare_tests_it_and_finds_no_clear_gap(
    tmp_path, protocol, seeds
):
    runs = [
        result(f"m{number}", task, seed, protocol=protocol, skill=0.9 - 0.035 * number)
        for number in range(10)
        for task in "xyz"
        for seed in seeds
    ]
    [board] = boards_of(Snapshot.of_folder(store(tmp_path, runs)))
    found = set()
    for column in board.columns:
        best = max(board.rows, key=lambda row: row.entries[column].mean)
        for row in board.rows:
            if row is not best:
                compared = compare_models(row.name, best.name, runs)
                [gap] = [each for each in (*compared.tasks, compared.average) if each.task == column]
                assert row.entries[column].ties == (not gap.clear), (row.name, column)
                found.add(row.entries[column].ties)
    assert found == {False, True}


def test_the_guide_has_the_audits_near_duplicates(real_data):
    audits = audit_tasks(bundled_names("eval/tasks"), real_data, tokenizer=None)
    assert load_guide().near_duplicates == {
        each.data.hash[:HASH_START]: each.near_duplicates_in_train for each in audits
    }


def test_the_line_for_joining_puts_a_model_on_that_board(demo_run, tmp_path):
    [board] = boards_of(Snapshot.of_folder(demo_run))
    line = joining(board.ranking, None, str(tmp_path))["commands"][0].replace("OWNER/MODEL", "majority")
    subprocess.run([sys.executable, "-m", "hub_release", *shlex.split(line)[1:]], cwd=bundled(""), check=True)
    scored = {(each.task, each.data.hash, each.protocol.hash) for each in load_results(tmp_path)}
    assert scored == {
        (task, data.hash, board.ranking.protocol.hash) for task, data in board.ranking.data.items()
    }


def test_a_users_scores_stand_beside_the_shipped_ones_of_the_same_rows(real_data, tmp_path):
    evaluate_models(["majority"], tmp_path, tasks=["sentiment"], data=real_data, protocol="fast")
    [board] = boards_of(Snapshot.of_folder(tmp_path))
    assert {"majority", "tfidf", "distilbert/distilroberta-base"} <= {row.name for row in board.rows}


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
    assert {each.model for each in snapshot.results} == {
        "base",
        "soup",
        "acts-lrd",
        "blogs-lrd",
        "tfidf",
        MARKUP,
        LONG,
    }
    assert {key for each in snapshot.results for key in each.details} == {"parameters", "cpu_seconds"}
    assert len({each.data.hash for each in snapshot.results if each.task == "court"}) == 1


@pytest.mark.parametrize(("static", "sdk"), [(False, "gradio"), (True, "static")])
def test_the_front_matter_is_what_the_hub_wants(layout, tmp_path, static, sdk):
    files = written(layout, tmp_path, static)
    settings = yaml.safe_load(files["README.md"].split("---\n")[1])
    assert (settings["title"], settings["sdk"]) == ("Statute encoders", sdk)
    assert settings["app_file"] in files
    assert len(settings["short_description"]) <= 60
    assert static or isinstance(settings["python_version"], str)


def test_the_leaderboard_and_the_report_import_no_torch():
    code = """
import sys
import hub_release.analysis.build
from hub_release.space.app import Snapshot, build_app
build_app(Snapshot.of_release(), None)
sys.exit("torch" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_space_needs_nothing_but_its_requirements(layout, demo_run, tmp_path):
    write_space(layout, tmp_path, static=False, repos={}, revision=None)
    _, *lines = (tmp_path / "requirements.txt").read_text().splitlines()
    needed, waiting = set(), ["gradio", *(Requirement(line).name for line in lines)]
    while waiting:
        if (name := canonicalize_name(waiting.pop())) not in needed:
            needed.add(name)
            requirements = map(Requirement, metadata.requires(name) or ())
            waiting += [
                each.name for each in requirements if not each.marker or each.marker.evaluate({"extra": ""})
            ]
    homes = metadata.packages_distributions()
    absent = [module for module, names in homes.items() if not needed & set(map(canonicalize_name, names))]
    assert "mergekit" in absent
    code = (
        "import sys; sys.modules.update(dict.fromkeys(set(sys.argv[3:]) - {'hub_release', *sys.modules}));"
        "from hub_release.space import app, worker; import trafilatura, spellchecker;"
        "print(worker.predict_documents(sys.argv[1], ['a.pdf'], 'out', data=sys.argv[2], ask=['Why?']).notes)"
    )
    (tmp_path / "a.pdf").write_bytes(pdf_bytes([[(50, 400, 10, "Floods threaten our plants in the north.")]]))
    command = [sys.executable, "-c", code, demo_run / "checkpoints/base", bundled("training/demo"), *absent]
    environment = os.environ | {"HF_ASSETS_CACHE": str(tmp_path / "assets")}
    assert "linear probe" in subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
