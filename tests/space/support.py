"""What a visitor does on a page."""

import csv
import shlex

from typer.testing import CliRunner

from hub_release.cli.main import app


def control(page, name):
    return page.locator(f"[name={name}]")


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def saved(page, name, role="button"):
    with page.expect_download() as download:
        press(page, name, role)
    return list(csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines()))


def run_line(line):
    """A command as the page prints it."""
    program, *arguments = shlex.split(line)
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert (program, done.exit_code) == ("hub-release", 0), done.output
