"""The package as users install it."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.long

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet"]
OWN_FILES_ONLY = ["--no-deps", "--no-build-isolation", "--no-index"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([*PIP, "wheel", *OWN_FILES_ONLY, "--wheel-dir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_one_package_and_all_its_data(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == {"hub_release"}
    for folder in ("training", "eval", "model_cards", "spaces"):
        files = [file for file in (ROOT / folder).rglob("*") if file.is_file() and file.suffix != ".pyc"]
        assert {f"hub_release/_bundled/{file.relative_to(ROOT)}" for file in files} <= names


@pytest.mark.parametrize(
    ("origin", "until"),
    [
        ("wheel", ["--until", "curate"]),
        pytest.param("wheel", [], marks=pytest.mark.slow),
        pytest.param("git", [], marks=pytest.mark.slow),
    ],
)
def test_installed_outside_the_checkout_it_runs_the_demo(wheel, tmp_path, origin, until):
    source = wheel if origin == "wheel" else f"git+{ROOT.as_uri()}"
    subprocess.run([*PIP, "install", *OWN_FILES_ONLY, "--target", tmp_path / "site", source], check=True)
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "HF_HUB_OFFLINE": "1"}

    def output(*command):
        process = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr
        return process.stdout

    where = output(sys.executable, "-c", "from hub_release.core.bundled import ROOT; print(ROOT)")
    assert where.startswith(str(tmp_path))
    output(tmp_path / "site/bin/hub-release", "run", "demo", *until)
    assert len(list(tmp_path.glob("runs/demo/corpora/*/manifest.json"))) == 3
    assert len(list(tmp_path.glob("runs/demo/cards/*/README.md"))) == (0 if until else 22)


def test_help_imports_nothing_heavy():
    script = (
        "import sys, hub_release.cli.main; print({'torch', 'numpy', 'pydantic', 'gradio'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
