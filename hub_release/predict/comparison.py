"""Compares the files in plain text, for the terminal and the workbook's first sheet."""

from hub_release.predict.record import FileResults, Passage, PredictRecord, ShareCount

TOY_WARNING = (
    "WARNING: this is a demo model, a toy. Its labels and their counts mean nothing, whatever its scores "
    "say. Make a real one with `hub-release train`."
)
NO_SHARED_WORD = "No passage shares a word with the question. Try other words."
SHOWN_TARGETS = 3


def summarize_file(record: PredictRecord, file_name: str) -> dict[str, str]:
    """Return one file's part of the comparison, by heading: its first targets, best answers and counts."""
    results = record.results[file_name]
    targets = _describe_targets(results, total=record.targets[file_name])
    summary = {"Possible targets": targets} if targets else {}
    for title, question in record.questions.items():
        summary[title] = _describe_answer(results.answers.get(question))
    share_counts = record.findings[file_name]
    declared_shares = [share_count for share_count in share_counts if share_count.is_declared]
    for share_count in declared_shares or share_counts:
        summary[share_count.title] = results.no_shares or _describe_count(share_count)
    return summary


def _describe_targets(results: FileResults, total: int) -> str:
    lines = [_quote(target.text, target.pages, target.row) for target in results.targets[:SHOWN_TARGETS]]
    if total > len(lines):
        lines.append(f"targets.csv has {total - len(lines):,} more.")
    return "\n".join([*lines, results.about_targets]).strip()


def _describe_answer(passages: list[Passage] | None) -> str:
    if not passages:
        return "Not asked." if passages is None else NO_SHARED_WORD
    best = passages[0]
    quotation = _quote(best.excerpt, [best.page] if best.page else [], best.row)
    return f"{best.strength.capitalize()} match: {quotation}"


def _describe_count(share_count: ShareCount) -> str:
    if share_count.precision is None:
        return share_count.as_text
    return f"{share_count.as_text}; precision {share_count.precision:.0f}%, recall {share_count.recall:.0f}%"


def _quote(text: str, pages: list[int], row: int | None) -> str:
    if row:
        return f"“{text}” (row {row})"
    return f"“{text}” (p. {', '.join(map(str, pages))})" if pages else f"“{text}”"
