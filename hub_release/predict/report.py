"""Writes report.html, one offline page. Jinja escapes every value, so documents' text stays text."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from urllib.parse import quote

import jinja2

from hub_release.core.files import write_atomically
from hub_release.core.progress import format_count
from hub_release.predict.analysis import Analysis
from hub_release.predict.comparison import NO_SHARED_WORD, SHOWN_TARGETS, TOY_WARNING
from hub_release.predict.documents import Paragraph
from hub_release.predict.findings import label_share_name
from hub_release.predict.labelling import LabelledFile
from hub_release.predict.record import PredictRecord

# A browser must be able to hold the page. The CSV files have everything.
MAX_FILES = 200
MAX_PARAGRAPHS = 8000  # of the body, and as many of the other roles
_NUMBER = re.compile(r"\d[\d.,]*%?")


def write_report_page(path: Path, analysis: Analysis, record: PredictRecord, link_from: Path | None) -> None:
    """Write the page. With `link_from`, page numbers link to the PDFs by their paths from that folder."""
    files = analysis.files[:MAX_FILES]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number="{:,}".format, counted=format_count, split_at=_split_at)
    chunks = environment.get_template("report.html").generate(
        record=record,
        files=files,
        pdf_links={file.name: _link_to_pdf(file, link_from) for file in files} if link_from else {},
        counter=analysis.counter,
        tasks={task.name: task for task in analysis.counter.tasks},
        share_counts={
            (file.name, counts.name): counts for file in files for counts in record.findings[file.name]
        },
        label_share_name=label_share_name,
        unread_notes=[note for file in files for note in file.facts.notes(file.name)],
        target_patterns=analysis.settings.targets,
        number_pattern=_NUMBER,
        body_paragraphs=_first_paragraphs(files, is_body=True),
        other_paragraphs=_first_paragraphs(files, is_body=False),
        max_paragraphs=MAX_PARAGRAPHS,
        shown_targets=SHOWN_TARGETS,
        toy_warning=TOY_WARNING.replace("`", ""),
        no_shared_word=NO_SHARED_WORD,
    )
    write_atomically(path, (chunk.encode(errors="replace") for chunk in chunks))


def _first_paragraphs(
    files: list[LabelledFile], is_body: bool
) -> list[tuple[LabelledFile, int | None, Paragraph]]:
    """Return the first paragraphs of the body, or of the other roles, each with its file and its row."""
    paragraphs = (
        (file, document.row, paragraph)
        for file in files
        for document in file.documents()
        for paragraph in document.paragraphs
        if (paragraph.role == "body") == is_body
    )
    return list(islice(paragraphs, MAX_PARAGRAPHS))


def _link_to_pdf(file: LabelledFile, out: Path) -> str | None:
    """Return a relative link to a PDF in or beside `out`. A link to any other would reveal folders' names."""
    path = file.path.resolve()
    # The link may name the folders in the file's shown name, and one more.
    nearest_parents = path.parents[: len(Path(file.name).parts) + 1]
    if path.suffix.lower() != ".pdf" or out.resolve().parent not in nearest_parents:
        return None
    return quote(os.fsencode(Path(os.path.relpath(path, out.resolve())).as_posix()))


def _split_at(text: str, pattern: re.Pattern[str]) -> Iterator[tuple[str, str]]:
    """Yield the text before each match together with that match, and then the rest with no match."""
    start = 0
    for match in pattern.finditer(text):
        yield text[start : match.start()], match[0]
        start = match.end()
    yield text[start:], ""
