"""The paragraphs of the files that a user names."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hub_release.core.errors import InputError
from hub_release.core.files import files_under
from hub_release.core.progress import Progress, say
from hub_release.readers.formats import is_table, open_table
from hub_release.readers.paragraphs import SENTENCE_ENDS, LongParagraph, read_prose, split_paragraphs
from hub_release.readers.repair import printable
from hub_release.readers.table import UnusedRows, table_texts

_SENTENCE_WORDS, _PASSAGE_WORDS, _WORD_SHARE = 6, 12, 2 / 3


@dataclass(frozen=True, slots=True)
class InputDocument:
    file: str
    row: int | None  # each row of a table is a document
    paragraphs: list[tuple[int | None, str]]  # page and text
    pages: int | None = None
    fragments: int = 0


def read_documents(
    files: Mapping[str, Path], text_column: str | None = None
) -> tuple[list[InputDocument], dict[str, str], list[str]]:
    """The documents, why each file that gave none was skipped, and a note of each table's unused rows."""
    documents, skipped, notes = [], {}, []
    progress = Progress("reading files", len(files))
    for name, path in files.items():
        unused = UnusedRows()
        try:
            found = _rows(name, path, text_column, unused) if is_table(path) else [read_document(name, path)]
            documents += found
            notes += [f"{name}: {unused}"] * bool(unused)
        except Exception as error:  # whatever a reader makes of one odd file, the others are labelled
            unforeseen = f"{path} could not be read ({type(error).__name__}: {error})."
            cause = str(error) if isinstance(error, InputError) else unforeseen
            skipped[name] = printable(cause).replace(printable(str(path)), name)
            say(f"Skipped: {skipped[name]}")
        progress.advance()
    if not documents:
        raise InputError(
            f"Every file was skipped, so there is nothing to label. {next(iter(skipped.values()))}"
        )
    return documents, skipped, notes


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


def read_document(name: str, path: Path, max_pages: float = math.inf) -> InputDocument:
    """A PDF, XML or text file."""
    parts = read_prose(path, max_pages=max_pages)
    try:
        found = [
            (page, text) for part in parts for page, block in part.blocks for text in split_paragraphs(block)
        ]
    except LongParagraph as error:
        raise InputError(f"{path} has {error}. Put empty lines between its paragraphs.") from error
    kept = [(page, text) for page, text in found if page is None or _is_prose(text)]
    if not kept:
        raise InputError(f"{path} has no paragraph of text.")
    return InputDocument(name, None, kept, parts[0].pages, fragments=len(found) - len(kept))


def _rows(name: str, path: Path, text_column: str | None, unused: UnusedRows) -> list[InputDocument]:
    columns, documents = [text_column] if text_column else [], []
    for row, text in table_texts(open_table(path, columns), columns, unused):
        try:
            documents.append(InputDocument(name, row, [(None, part) for part in split_paragraphs(text)]))
        except LongParagraph as error:
            unused.add(row, f"{error},")
    if not documents:
        raise InputError(f"{path} has no paragraph of text. {unused or ''}".strip())
    return documents


def _is_prose(text: str) -> bool:
    """A PDF's headings, captions and table rows are not what heads are trained on."""
    pieces = text.split()
    words = sum(any(map(str.isalpha, piece)) for piece in pieces)
    enough = _SENTENCE_WORDS if text.endswith(SENTENCE_ENDS) else _PASSAGE_WORDS
    return words >= max(enough, len(pieces) * _WORD_SHARE)
