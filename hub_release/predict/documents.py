"""Documents and their labels, as they pass from the readers to the outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hub_release.classify.loading import Answers
from hub_release.readers.pieces import Role


@dataclass
class Paragraph:
    text: str
    page: int | None = None
    role: Role = "body"
    answers: Answers = field(default_factory=dict)  # only the body is labelled


@dataclass
class Document:
    """A file, or a row of a table."""

    paragraphs: list[Paragraph]
    row: int | None = None
    cells: dict[str, str] = field(default_factory=dict)  # the row's other columns

    @property
    def body(self) -> list[Paragraph]:
        return [paragraph for paragraph in self.paragraphs if paragraph.role == "body"]


@dataclass
class FileFacts:
    pages: int | None = None
    empty_pages: Sequence[int] = ()
    garbled_pages: Sequence[int] = ()
    columns: Sequence[str] = ()  # a table's other columns
    unused_rows: str = ""

    def notes(self, name: str) -> list[str]:
        faults = {
            "no text was found on {}, which may be scanned, a picture or blank": self.empty_pages,
            "text on {} is garbled or lacks letters; the worst of it is not counted": self.garbled_pages,
        }
        notes = [f"{fault.format(page_list(pages))}." for fault, pages in faults.items() if pages]
        return [f"{name}: {note}" for note in (*notes, self.unused_rows) if note]


def page_list(pages: Sequence[int]) -> str:
    """Such as "pages 2, 5–9"."""
    known = set(pages)
    firsts, lasts = ([page for page in sorted(known) if page + step not in known] for step in (-1, 1))
    runs = (str(a) if a == b else f"{a}–{b}" for a, b in zip(firsts, lasts, strict=True))
    return f"page{'s' * (len(known) > 1)} {', '.join(runs)}"
