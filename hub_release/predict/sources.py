"""The paragraphs of the files that a user names."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hub_release.core.errors import InputError
from hub_release.core.files import files_under
from hub_release.core.progress import Progress, say
from hub_release.corpus.documents import printable
from hub_release.corpus.readers import read_paragraphs

# A page's headings, captions and table cells are not what the heads were trained on.
MIN_PDF_WORDS = 12


@dataclass
class Document:
    file: str
    row: int | None  # each row of a table is a document
    paragraphs: list[tuple[int | None, str]] = field(default_factory=list)  # page and text
    last_page: int | None = None
    fragments: int = 0


def read_documents(
    inputs: Sequence[Path], ignored: Collection[Path]
) -> tuple[list[Document], dict[str, str]]:
    """The documents, and why each file that gave none was skipped."""
    documents, skipped = [], {}
    files = _named_files(inputs, {path.resolve() for path in ignored})
    progress = Progress("reading files", len(files))
    for name, path in files.items():
        try:
            documents += _documents_in(name, path)
        except InputError as error:
            skipped[name] = printable(str(error)).replace(printable(str(path)), name)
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


def _documents_in(name: str, path: Path) -> list[Document]:
    documents: dict[str, Document] = {}
    for key, page, text in read_paragraphs(path):
        if key not in documents:
            documents[key] = Document(name, None if key == path.name else int(key.rpartition("#")[2]))
        document = documents[key]
        document.last_page = page
        if page is not None and _word_count(text) < MIN_PDF_WORDS:
            document.fragments += 1
        else:
            document.paragraphs.append((page, printable(text)))
    if not any(document.paragraphs for document in documents.values()):
        raise InputError(f"{path} has no paragraph of text.")
    return list(documents.values())


def _word_count(text: str) -> int:
    return sum(any(map(str.isalpha, word)) for word in text.split())
