"""Lists the files that a user names, and reads the documents in them."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hub_release.core.errors import InputError
from hub_release.core.files import files_under
from hub_release.predict.documents import MIN_REPORT_WORDS, FileFacts, InputDocument, Paragraph
from hub_release.readers.documents.blocks import TextBlock, add_lead_ins, mark_sections
from hub_release.readers.documents.paragraphs import (
    LAID_OUT_SUFFIXES,
    ParagraphTooLongError,
    read_document_text,
    split_into_blocks,
    split_paragraphs,
)
from hub_release.readers.documents.unread import unread_notes
from hub_release.readers.repair import replace_surrogates
from hub_release.readers.tables.formats import is_table, open_table
from hub_release.readers.tables.table import Table, UnusedRows, cell_text, choose_text_column, why_not_text

_ROWS_PER_PART = 1000
_KEPT_HEADINGS = 3  # the innermost ones above a paragraph
# The language is detected from the starts of some paragraphs, spread over the file.
_SAMPLE_PARAGRAPHS = 30
_SAMPLE_CHARACTERS = 3000
_MIN_SAMPLE_LETTERS = 100
_CHARACTERS_PER_THE = 250  # a text that says "the" this often is English


class UnusableInput(InputError):
    """A fault of the text, and not of the model. Its message has no path, so the demo can show it."""


class InputFile(NamedTuple):
    """A file that was read without a fault."""

    facts: FileFacts
    parts: Iterator[list[InputDocument]]  # a table comes in several, so that it is never in memory whole


def name_files(
    inputs: Sequence[Path], is_ignored: Callable[[Path], bool] = lambda _: False
) -> dict[str, Path]:
    """Return each file among or under `inputs` once, by a name that the outputs may show.

    The name is the file's path inside the folder that was given, with as many parents as make it unique.
    `is_ignored` applies only to files in folders.
    """
    path_and_depth_by_target: dict[Path, tuple[Path, int]] = {}  # the depth is the number of parts in a name
    for root in inputs:
        if not root.exists():
            raise InputError(f"{root} does not exist. Give PDFs, text files, tables or folders of them.")
        for path in files_under(root):
            if path == root or not is_ignored(path):
                depth = len(path.relative_to(root).parts) or 1
                path_and_depth_by_target.setdefault(path.resolve(), (path, depth))
    if not path_and_depth_by_target:
        raise InputError(
            f"{inputs[0]} holds no files, so there is nothing to label. Give PDFs, texts or tables."
        )
    depths = dict(path_and_depth_by_target.values())
    while True:
        names = {path: _join_last_parts(path, depth) for path, depth in depths.items()}
        name_counts = Counter(names.values())
        if len(name_counts) == len(names):
            return {name: path for path, name in names.items()}
        depths |= {path: depths[path] + 1 for path, name in names.items() if name_counts[name] > 1}


def _join_last_parts(path: Path, count: int) -> str:
    """Join a path's last parts. Bytes that are not UTF-8 become escapes, so that such names stay apart."""
    name = os.fsencode("/".join(path.absolute().parts[-count:]))
    return name.replace(b"\\", b"\\\\").decode(errors="backslashreplace")


def read_file(path: Path, text_column: str | None = None, max_pages: float = math.inf) -> InputFile:
    """Read a document or a table. Any fault of the file is raised here, and not while its parts are taken."""
    if is_table(path):
        return _read_table(path, [text_column] if text_column else [])
    prose_parts = read_document_text(path, max_pages=max_pages)
    blocks = _prepare_blocks(path, [block for part in prose_parts for block in part.blocks])
    document = InputDocument([block_to_paragraph(block) for block in blocks])
    texts = [paragraph.text for paragraph in document.body]
    prose = prose_parts[0]
    if not texts and prose.garbled_pages:
        raise InputError(f"{path} has a garbled text layer, which cannot be read. Run OCR on it first.")
    if not texts:
        raise InputError(f"{path} has no paragraph of text.")
    facts = FileFacts(
        pages=prose.pages,
        unread_notes=unread_notes(prose.empty_pages, prose.garbled_pages, prose.unread),
        language=_detect_language(texts),
        words=sum(len(text.split()) for text in texts),
    )
    return InputFile(facts, iter([[document]]))


def _prepare_blocks(path: Path, blocks: list[TextBlock]) -> list[TextBlock]:
    """Return one clean block for each paragraph, with the role that its section gives it."""
    is_laid_out = path.suffix.lower() in LAID_OUT_SUFFIXES
    try:
        if is_laid_out:
            for block in blocks:  # each stays whole, but is cleaned, and refused if it is too long
                block.text = " ".join(split_paragraphs(block.text))
        else:
            blocks = [paragraph for block in blocks for paragraph in split_into_blocks(block.text)]
    except ParagraphTooLongError as error:
        raise InputError(f"{path} has {error}. Put empty lines between its paragraphs.") from error
    # Whoever gives a few bare paragraphs wants each labelled, even one that reads like a disclaimer.
    has_sections = is_laid_out or any(block.role == "heading" for block in blocks)
    if has_sections or sum(len(block.text.split()) for block in blocks) >= MIN_REPORT_WORDS:
        mark_sections(blocks)
    add_lead_ins(blocks)
    return blocks


def block_to_paragraph(block: TextBlock) -> Paragraph:
    """Convert a reader's block. A table's row gets its headers, and a list's item its lead-in."""
    has_headers = block.role == "table" and (block.caption or any(header for header, _ in block.cells))
    text = block.with_headers if has_headers else block.in_context
    return Paragraph(
        text,
        block.page,
        block.role,
        headings=block.headings[-_KEPT_HEADINGS:],
        page_starts=[len(text) - len(block.text) + start for start in block.page_starts],
    )


def _read_table(path: Path, named_columns: Sequence[str]) -> InputFile:
    """Check every row now. The rows are read a second time as they are labelled."""
    table = open_table(path, named_columns)
    text_column = choose_text_column(table, named_columns)
    unused = UnusedRows()
    other_columns: dict[str, str] = {}  # only its keys matter, in their order
    first_texts: list[str] = []
    for document in _read_rows(table, text_column, unused):
        other_columns |= document.other_cells  # a JSON record may bring new keys
        if len(first_texts) < _ROWS_PER_PART:
            first_texts.append(document.paragraphs[0].text[:_SAMPLE_CHARACTERS])
    notes = [str(unused)] if unused else []
    if not first_texts:
        raise InputError(" ".join([f"{path} has no paragraph of text.", *notes]))
    facts = FileFacts(
        other_columns=list(other_columns), unread_notes=notes, language=_detect_language(first_texts)
    )
    return InputFile(facts, _split_into_parts(_read_rows(table, text_column, UnusedRows())))


def _read_rows(table: Table, text_column: str, unused: UnusedRows) -> Iterator[InputDocument]:
    """Yield a document for each row that has a text. A cell stays one paragraph, as it is in training."""
    for row, cells in table.rows():
        cell = cells.pop(text_column, None)
        text = replace_surrogates(cell_text(cell))
        try:
            if cause := why_not_text(cell):
                unused.add(row, cause)
            elif split_paragraphs(text):
                other_cells = {
                    replace_surrogates(column): replace_surrogates(cell_text(cells[column]))
                    for column in cells
                }
                yield InputDocument([Paragraph(text.replace("\0", ""))], row, other_cells)
        except ParagraphTooLongError as error:
            unused.add(row, f"{error},")


def _split_into_parts(documents: Iterator[InputDocument]) -> Iterator[list[InputDocument]]:
    while part := list(islice(documents, _ROWS_PER_PART)):
        yield part


def _detect_language(texts: Sequence[str]) -> str | None:
    """Return the texts' language code, or None if there is too little text to tell."""
    step = max(1, len(texts) // _SAMPLE_PARAGRAPHS)
    characters_per_text = _SAMPLE_CHARACTERS // min(len(texts), _SAMPLE_PARAGRAPHS)
    sample = " ".join(text[:characters_per_text] for text in texts[::step])
    if sum(map(str.isalpha, sample)) < _MIN_SAMPLE_LETTERS:
        return None
    if sample.count(" the ") * _CHARACTERS_PER_THE >= len(sample):
        return "en"  # without the time that loading the detector takes
    import py3langid

    return py3langid.classify(sample)[0]


def why_skipped(error: Exception, name: str, path: Path) -> str:
    """Return the message of a reader's error, with the file's name in place of its path."""
    unforeseen = f"{path} could not be read ({type(error).__name__}: {error})."
    message = str(error) if isinstance(error, InputError) else unforeseen
    return replace_surrogates(message).replace(replace_surrogates(str(path)), name)
