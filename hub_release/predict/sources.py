"""The paragraphs of the files that a user names."""

import re
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pypdfium2

from hub_release.core.errors import InputError
from hub_release.core.files import files_under
from hub_release.core.progress import Progress, say
from hub_release.readers.formats import is_table, open_table
from hub_release.readers.paragraphs import read_paragraphs
from hub_release.readers.repair import printable
from hub_release.readers.table import table_texts

_BLANK_LINE = re.compile(r"\n\s*\n")
_SENTENCE_ENDS = (".", "!", "?", '."', ".”")
_SENTENCE_WORDS, _PASSAGE_WORDS, _WORD_SHARE = 6, 12, 2 / 3


@dataclass(frozen=True)
class Document:
    file: str
    row: int | None  # each row of a table is a document
    paragraphs: list[tuple[int | None, str]]  # page and text
    pages: int | None = None
    fragments: int = 0


def read_documents(
    inputs: Sequence[Path], ignored: Collection[Path], text_column: str | None = None
) -> tuple[list[Document], dict[str, str]]:
    """The documents, and why each file that gave none was skipped."""
    documents, skipped = [], {}
    files = _named_files(inputs, {path.resolve() for path in ignored})
    progress = Progress("reading files", len(files))
    for name, path in files.items():
        try:
            documents += _documents_in(name, path, text_column)
        except Exception as error:  # whatever a reader makes of one odd file, the others are labelled
            unforeseen = f"{path} could not be read ({type(error).__name__}: {error})."
            cause = str(error) if isinstance(error, InputError) else unforeseen
            skipped[name] = printable(cause).replace(printable(str(path)), name)
            say(f"Skipped: {skipped[name]}")
        progress.advance()
    if not documents:
        cause = "Every file was skipped" if files else f"{inputs[0]} holds no files"
        raise InputError(f"{cause}, so there is nothing to label. Give PDFs, text files or tables.")
    return documents, skipped


def _named_files(inputs: Sequence[Path], ignored: set[Path]) -> dict[str, Path]:
    """Each file once, by its path inside the folder given, or by its whole path where that is ambiguous."""
    found: dict[Path, tuple[str, Path]] = {}
    for given in inputs:
        if not given.exists():
            raise InputError(f"{given} does not exist. Give PDFs, text files, tables or folders of them.")
        for path in files_under(given):
            name = path.name if path == given else path.relative_to(given).as_posix()
            if path.resolve() not in ignored:
                found.setdefault(path.resolve(), (name, path))
    distinct = len({name for name, _ in found.values()}) == len(found)
    return {printable(name if distinct else path.as_posix()): path for name, path in found.values()}


def _documents_in(name: str, path: Path, text_column: str | None) -> list[Document]:
    if is_table(path):
        columns = [text_column] if text_column else []
        documents = [
            Document(
                name, row, [(None, part) for block in _BLANK_LINE.split(text) for part in _unwrapped(block)]
            )
            for row, text in table_texts(open_table(path, columns), columns)
        ]
    else:
        found = [(page, part) for _, page, block in read_paragraphs(path) for part in _unwrapped(block)]
        kept = [(page, text) for page, text in found if page is None or _is_prose(text)]
        documents = [Document(name, None, kept, _page_count(path), fragments=len(found) - len(kept))]
    if not any(document.paragraphs for document in documents):
        raise InputError(f"{path} has no paragraph of text.")
    return documents


def _unwrapped(block: str) -> list[str]:
    """One paragraph, unless most lines end a sentence: then the writer gave each paragraph a line."""
    lines = [
        " ".join(line.split()) for line in printable(block).replace("\0", "").splitlines() if line.strip()
    ]
    ends = [line.endswith(_SENTENCE_ENDS) for line in lines[:-1]]
    return lines if not ends or 2 * sum(ends) > len(ends) else [" ".join(lines)]


def _is_prose(text: str) -> bool:
    """A PDF's headings, captions and table rows are not what heads are trained on."""
    pieces = text.split()
    words = sum(any(map(str.isalpha, piece)) for piece in pieces)
    enough = _SENTENCE_WORDS if text.endswith(_SENTENCE_ENDS) else _PASSAGE_WORDS
    return words >= max(enough, len(pieces) * _WORD_SHARE)


def _page_count(path: Path) -> int | None:
    if path.suffix.lower() != ".pdf":
        return None
    with closing(pypdfium2.PdfDocument(path)) as pdf:
        return len(pdf)
