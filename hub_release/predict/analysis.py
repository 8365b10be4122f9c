"""Quotes each labelled file's targets, answers its questions, and counts its labels."""

from collections.abc import Sequence
from dataclasses import dataclass

from hub_release.core.progress import Progress, stage
from hub_release.predict.documents import MIN_REPORT_WORDS
from hub_release.predict.findings import FindingsFile, ShareCounter
from hub_release.predict.labelling import LabelledFile
from hub_release.predict.questions import PassageSearch
from hub_release.predict.record import FileResults, Quotation, ShareCount
from hub_release.predict.targets import pages_with_target_tables, quote_targets
from hub_release.readers.documents.unread import page_list

_LANGUAGE_NAMES = {
    "de": "German", "en": "English", "es": "Spanish", "fr": "French", "it": "Italian", "ja": "Japanese",
    "ko": "Korean", "nl": "Dutch", "pt": "Portuguese", "sv": "Swedish", "zh": "Chinese",
}  # fmt: skip


@dataclass(frozen=True)
class Analysis:
    """The files of one run, with what was quoted and counted in each."""

    files: list[LabelledFile]
    settings: FindingsFile
    counter: ShareCounter
    questions: dict[str, str]  # by title: the user's, and then the usual ones
    results: dict[str, FileResults]  # by file name
    share_counts: dict[str, list[ShareCount]]  # by file name


def analyse_files(
    files: list[LabelledFile],
    settings: FindingsFile,
    counter: ShareCounter,
    search: PassageSearch,
    user_questions: Sequence[str],
) -> Analysis:
    """Quote and count in every file. Each is asked the user's questions, and a report the usual ones too."""
    results = {}
    share_counts = {}
    progress = Progress("files searched", len(files))
    for index, file in enumerate(files):
        questions = [*user_questions, *_usual_questions(file, settings).values()]
        with stage(f"Searching {file.name}", index, index + 1, len(files)):
            targets, about_targets = _find_targets(file, settings)
            answers = search.answer(file, list(dict.fromkeys(questions))) if questions else {}
        why_not_counted = _why_not_counted(file, counter)
        results[file.name] = FileResults(
            targets=targets, about_targets=about_targets, answers=answers, no_shares=why_not_counted
        )
        share_counts[file.name] = counter.count([] if why_not_counted else file.paragraphs())
        progress.advance(note=file.name)

    usual = settings.questions if any(_usual_questions(file, settings) for file in files) else {}
    # A user's question is its own title.
    by_title = {question: question for question in user_questions if question not in usual.values()}
    return Analysis(files, settings, counter, by_title | usual, results, share_counts)


def _usual_questions(file: LabelledFile, settings: FindingsFile) -> dict[str, str]:
    """Return the findings file's questions if the file is a report in their language, and otherwise none."""
    is_report = file.facts.words >= MIN_REPORT_WORDS
    return settings.questions if is_report and not _is_in_another_language(file, settings.language) else {}


def _find_targets(file: LabelledFile, settings: FindingsFile) -> tuple[list[Quotation], str]:
    """Return the file's possible targets, and a remark on what may be missing from them."""
    if not settings.targets:
        return [], ""
    if _is_in_another_language(file, settings.language):
        return [], f"Not searched: this document is in {_language_name(file.facts.language)}."
    quotations: list[Quotation] = []
    table_pages: list[int | None] = []  # None in a document without pages
    for document in file.documents():
        quotations += quote_targets(document, settings.targets)
        table_pages += pages_with_target_tables(document, settings.targets)
    remarks = [] if quotations else ["No sentence matched the patterns, which miss some targets."]
    if table_pages:
        page_numbers = [page for page in table_pages if page]
        where = f" on {page_list(page_numbers)}" if page_numbers else ""
        remarks.append(f"Tables{where} may hold targets, and are not quoted.")
    return quotations, " ".join(remarks)


def _why_not_counted(file: LabelledFile, counter: ShareCounter) -> str:
    """Say why the file's labels are not counted, or return "" if they are."""
    training_language = next((task.language for task in counter.tasks if task.language), None)
    if not _is_in_another_language(file, training_language):
        return ""
    return (
        f"Not counted: this document is in {_language_name(file.facts.language)}, "
        f"and the classifier was trained on {_language_name(training_language)}."
    )


def _is_in_another_language(file: LabelledFile, language: str | None) -> bool:
    """Return whether both languages are known, and differ."""
    return bool(file.facts.language and language and file.facts.language != language)


def _language_name(code: str | None) -> str:
    return _LANGUAGE_NAMES.get(code or "", f"the language '{code}'")
