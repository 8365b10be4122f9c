"""The documents compared in plain text, for the terminal and the workbook's first sheet."""

from hub_release.predict.findings import Finding
from hub_release.predict.questions import Passage
from hub_release.predict.record import Prediction


def place(pages: list[int | None], row: int | None) -> str:
    return f"row {row}" if row else f"p. {', '.join(map(str, pages))}" if any(pages) else ""


def compared(record: Prediction, name: str) -> dict[str, str]:
    """One file's targets, best answers and declared shares, by title."""
    found, cells = record.results[name], {}
    lines = [_cited(each.summary, place([*each.pages], each.row)) for each in found.targets]
    if more := record.targets[name] - len(lines):
        lines.append(f"targets.csv has {more:,} more.")
    if lines or found.about_targets:
        cells["Stated targets"] = "\n".join([*lines, found.about_targets]).strip()
    for title, question in record.questions.items():
        cells[title] = _answer(found.answers[question]) if question in found.answers else "Not asked."
    declared = [each for each in record.findings[name] if ":" not in each.name]
    return cells | {each.title: found.no_shares or _share(each) for each in declared or record.findings[name]}


def _answer(passages: list[Passage]) -> str:
    if not passages:
        return "Not found."
    best = passages[0]
    quote = _cited(
        f"“{best.excerpt}”", ", ".join(filter(None, [place([best.page], best.row), best.headings]))
    )
    return quote if best.is_clear else f"No clear answer. The nearest passage: {quote}"


def _share(finding: Finding) -> str:
    return _cited(*finding.shown())


def _cited(text: str, where: str) -> str:
    return f"{text} ({where})" if where else text
