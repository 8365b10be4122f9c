"""What a visitor does on a page, and in a terminal."""

import csv
import shlex

from typer.testing import CliRunner

from hub_release.cli.main import app


def control(page, name):
    return page.locator(f"[name={name}]:visible")


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def saved(page, name, role="button"):
    with page.expect_download() as download:
        press(page, name, role)
    return list(csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines()))


def run_cli(*arguments):
    outcome = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    return outcome.stdout


def run_line(line):
    """Run a command as the page prints it."""
    program, *arguments = shlex.split(line)
    assert program == "hub-release"
    return run_cli(*arguments)
