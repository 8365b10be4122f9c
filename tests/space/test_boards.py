import csv
import os
import re
import subprocess
import sys
from importlib import metadata

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from hub_release.artifacts.registry import load_reported
from hub_release.core.bundled import bundled
from hub_release.core.errors import InputError
from hub_release.core.files import files_under
from hub_release.space import demo
from hub_release.space.boards import boards_of
from hub_release.space.bundle import write_space
from hub_release.space.pages import static_page
from hub_release.space.snapshot import Snapshot
from tests.corpus.samples import pdf_bytes
from tests.report.made_up import finished_run, result, store, study
from tests.space.made_up import MARKUP, SUBMITTED, scored_study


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
    best = reported.view("average")[0]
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
    assert {row["origin"] for row in csv.DictReader(board.csv(board.rows).splitlines())} == {"demo"}


def test_only_scores_within_noise_of_the_best_tie_with_it(layout):
    board, _ = boards_of(Snapshot.of_folder(layout.root))
    assert {row.name for row in board.view("court")[:-1] if row.entries["court"].leads} == {
        "base",
        "acts-lrd",
    }


def test_filters_combine(layout):
    board, _ = boards_of(Snapshot.of_folder(layout.root))
    assert [row.name for row in board.view("verdict", corpus="acts")] == ["soup", "acts-lrd"]
    assert [row.name for row in board.view("verdict", " LRD", corpus="blogs")] == ["blogs-lrd"]
    assert [row.name for row in board.view("verdict", kinds=["self-reported"])] == [SUBMITTED]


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
    assert {each.model for each in snapshot.results} == {"base", "soup", "acts-lrd", "blogs-lrd", MARKUP}
    assert len({each.data.hash for each in snapshot.results if each.task == "court"}) == 1


@pytest.mark.parametrize(("static", "sdk"), [(False, "gradio"), (True, "static")])
def test_the_front_matter_is_what_the_hub_wants(layout, tmp_path, static, sdk):
    files = written(layout, tmp_path, static)
    settings = yaml.safe_load(files["README.md"].split("---\n")[1])
    assert (settings["title"], settings["sdk"]) == ("Statute encoders", sdk)
    assert settings["app_file"] in files
    assert len(settings["short_description"]) <= 60
    assert static or isinstance(settings["python_version"], str)


@pytest.mark.parametrize(
    ("text", "message"),
    [("no mask", "once"), ("[MASK] [MASK]", "once"), ("[MASK]" + "x" * 1000, "over 1,000 characters")],
)
def test_a_bad_sentence_is_refused_before_a_model_loads(text, message):
    assert message in demo.fill_masks([("none", "no/such/folder")], text)


@pytest.mark.parametrize(
    ("text", "pdf", "message"),
    [
        (" ", None, "Paste a text"),
        ("x" * 20_001, None, "over 20,000 characters"),
        ("", pdf_bytes([[]] * 151), "report.pdf has 151 pages"),
        ("", pdf_bytes([[]]), "report.pdf has no text layer"),
        ("", b"not a PDF", "report.pdf"),
    ],
    ids=["empty", "long", "many pages", "scanned", "broken"],
)
def test_a_bad_document_is_refused_before_a_model_loads(tmp_path, text, pdf, message):
    path = tmp_path / "report.pdf"
    path.write_bytes(pdf or b"")
    page = demo.analyse("no/such/folder", None, text, path if pdf else None)
    assert message in page and str(tmp_path) not in page


def test_the_leaderboard_and_the_report_import_no_torch():
    code = """
import sys
import hub_release.report.build
from hub_release.space.app import Snapshot, build_app
build_app(Snapshot.of_release())
sys.exit("torch" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_demo_splits_pasted_text_as_predict_does(demo_run):
    lines = "Floods threaten two plants.\nThe board met.\nProfits rose."
    assert "out of 3:" in demo.analyse(str(demo_run / "checkpoints/soup"), None, lines, None)


def test_a_space_pins_what_it_needs_and_needs_nothing_else(layout, demo_run, tmp_path):
    write_space(layout, tmp_path, static=False, repos={}, revision=None)
    _, torch, *others = (tmp_path / "requirements.txt").read_text().splitlines()
    assert torch.endswith("+cpu") and all("==" in line for line in others)
    needed, waiting = set(), ["gradio", "torch", *(line.partition("==")[0] for line in others)]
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
        "from pathlib import Path; from hub_release.space import app, demo;"
        "print(demo.analyse(sys.argv[1], Path(sys.argv[2]), 'Floods threaten our plants.', None))"
    )
    command = [sys.executable, "-c", code, demo_run / "checkpoints/base", bundled("training/demo"), *absent]
    environment = os.environ | {"HF_ASSETS_CACHE": str(tmp_path / "assets")}
    assert "quick fit" in subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
