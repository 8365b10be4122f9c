"""What a visitor does on a page."""

import csv


def control(page, name):
    return page.locator(f"[name={name}]")


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def saved(page, name, role="button"):
    with page.expect_download() as download:
        press(page, name, role)
    return list(csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines()))
