"""The documents in the files that a user names."""

import math
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hub_release.core.errors import InputError
from hub_release.core.files import files_under
from hub_release.predict.documents import Document, FileFacts, Paragraph
from hub_release.readers.formats import is_table, open_table
from hub_release.readers.paragraphs import (
    LAID_OUT_SUFFIXES,
    LongParagraph,
    read_prose,
    split_paragraphs,
    text_pieces,
)
from hub_release.readers.pieces import Piece, add_lead_ins, mark_sections
from hub_release.readers.repair import printable
from hub_release.readers.table import UnusedRows, cell_text, choose_text_column, why_not_text

_PARAGRAPHS_A_PART = 1000


class InputFile(NamedTuple):
    facts: FileFacts
    parts: Iterator[list[Document]]  # a table comes in several, so that it is never in memory whole


def named_files(inputs: Sequence[Path], ignored: Collection[Path] = ()) -> dict[str, Path]:
    """Each file once, by its path inside the folder given, or by its whole path where that is ambiguous."""
    found: dict[Path, tuple[str, Path]] = {}
    for given in inputs:
        if not given.exists():
            raise InputError(f"{given} does not exist. Give PDFs, text files, tables or folders of them.")
        for path in files_under(given):
            name = path.name if path == given else path.relative_to(given).as_posix()
            if path.resolve() not in ignored:
                found.setdefault(path.resolve(), (name, path))
    if not found:
        raise InputError(
            f"{inputs[0]} holds no files, so there is nothing to label. Give PDFs, texts or tables."
        )
    distinct = len({name for name, _ in found.values()}) == len(found)
    return {printable(name if distinct else path.as_posix()): path for name, path in found.values()}


def read_file(path: Path, text_column: str | None = None, max_pages: float = math.inf) -> InputFile:
    """Any fault of the file is raised here, and not while its parts are taken."""
    if is_table(path):
        return _read_table(path, [text_column] if text_column else [])
    parts = read_prose(path, max_pages=max_pages)
    pieces = [piece for part in parts for piece in part.pieces]
    try:
        if path.suffix.lower() in LAID_OUT_SUFFIXES:
            pieces = [_checked(piece) for piece in pieces]
        else:
            pieces = [piece for block in pieces for piece in text_pieces(block.text)]
    except LongParagraph as error:
        raise InputError(f"{path} has {error}. Put empty lines between its paragraphs.") from error
    mark_sections(pieces)
    add_lead_ins(pieces)
    document = Document([Paragraph(piece.in_context, piece.page, piece.role) for piece in pieces])
    if not document.body and parts[0].garbled_pages:
        raise InputError(f"{path} has a garbled text layer, which cannot be read. Run OCR on it first.")
    if not document.body:
        raise InputError(f"{path} has no paragraph of text.")
    return InputFile(
        FileFacts(parts[0].pages, parts[0].empty_pages, parts[0].garbled_pages), iter([[document]])
    )


def _checked(piece: Piece) -> Piece:
    piece.text = " ".join(split_paragraphs(piece.text))
    return piece


def _read_table(path: Path, named: Sequence[str]) -> InputFile:
    table = open_table(path, named)
    column, unused = choose_text_column(table, named), UnusedRows()

    def documents(unused: UnusedRows) -> Iterator[Document]:
        for row, cells in table.rows():
            try:
                if cause := why_not_text(cell := cells.pop(column, None)):
                    unused.add(row, cause)
                elif texts := split_paragraphs(cell_text(cell)):
                    others = {printable(key): printable(cell_text(value)) for key, value in cells.items()}
                    yield Document(list(map(Paragraph, texts)), row, others)
            except LongParagraph as error:
                unused.add(row, f"{error},")

    columns, count = dict[str, str](), 0
    for document in documents(unused):
        columns |= document.cells  # a JSON record may bring new keys
        count += 1
    if not count:
        raise InputError(f"{path} has no paragraph of text. {unused or ''}".strip())
    facts = FileFacts(columns=list(columns), unused_rows=str(unused or ""))
    return InputFile(facts, _in_parts(documents(UnusedRows())))


def _in_parts(documents: Iterator[Document]) -> Iterator[list[Document]]:
    part, size = [], 0
    for document in documents:
        part.append(document)
        if (size := size + len(document.paragraphs)) >= _PARAGRAPHS_A_PART:
            yield part
            part, size = [], 0
    if part:
        yield part


def why_skipped(error: Exception, name: str, path: Path) -> str:
    unforeseen = f"{path} could not be read ({type(error).__name__}: {error})."
    return printable(str(error) if isinstance(error, InputError) else unforeseen).replace(
        printable(str(path)), name
    )
