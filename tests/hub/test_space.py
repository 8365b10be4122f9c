"""The Gradio Space, as the Hub's builder would take it."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.specifiers import SpecifierSet

from hub_release.artifacts.layout import Layout
from hub_release.space.bundle import write_space
from tests.space.conftest import browser as browser

pytestmark = pytest.mark.long

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
PYTHONS = list(SpecifierSet(PROJECT["requires-python"]).filter(f"3.{minor}" for minor in range(9, 20)))
# What the builder adds to its one call of pip, by Spaces' public build logs.
BUILDER = [
    "gradio[oauth,mcp]=={sdk_version}",
    "uvicorn>=0.14.0",
    "websockets>=10.4",
    "spaces",
    "torch<=2.13.0",
]


@pytest.fixture(scope="module")
def space(demo_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("space")
    write_space(Layout(demo_run), folder, static=False, repos={}, revision=None)
    return folder


def resolve(space, python, *more):
    """Against the package index alone: the extra one only has other builds of the same torch versions."""
    settings = yaml.safe_load((space / "README.md").read_text().split("---\n")[1])
    assert settings["python_version"] in PYTHONS
    requirements = [
        line for line in (space / "requirements.txt").read_text().splitlines() if not line.startswith("--")
    ]
    all_requirements = "\n".join([*requirements, *more, *(line.format(**settings) for line in BUILDER)])
    command = [sys.executable, "-m", "uv", "pip", "compile", "-", "--no-config", "--system-certs"]
    command += [
        "--python",
        sys.executable,
        "--python-version",
        python,
        "--python-platform",
        "x86_64-manylinux_2_36",
    ]
    return subprocess.run(
        [*command, "--only-binary", ":all:"], input=all_requirements, capture_output=True, text=True
    )


@pytest.mark.parametrize("python", PYTHONS)
def test_the_requirements_resolve_with_what_the_builder_adds(space, python):
    process = resolve(space, python)
    assert process.returncode == 0, process.stderr
    assert all(f"\n{name}==" in process.stdout for name in ("torch", "transformers", "pypdfium2", "mcp"))
    assert "\nmergekit==" not in process.stdout


def test_a_pin_that_gradios_extras_exclude_would_be_noticed(space):
    assert "No solution found" in resolve(space, PYTHONS[0], "pydantic==2.14.4").stderr


def test_a_copied_link_lacks_the_token_of_a_private_space(demo_run, tmp_path, browser):
    write_space(Layout(demo_run), tmp_path, static=True, repos={}, revision=None)
    page = browser.new_page()
    address = (tmp_path / "index.html").as_uri()
    page.add_init_script("navigator.clipboard.writeText = async (text) => { window.copied = text; }")
    page.goto(f"{address}?__sign=secret#q=soup")
    page.get_by_text("Copy link").click()
    assert page.evaluate("copied") == f"{address}#q=soup"
    page.close()
