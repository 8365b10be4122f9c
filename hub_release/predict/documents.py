"""Documents and their labels, as they pass from the readers to the outputs."""

from bisect import bisect_right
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
    headings: Sequence[str] = ()  # above it, the outermost first
    page_starts: Sequence[int] = ()  # where in `text` each later page begins

    @property
    def in_context(self) -> str:
        return ". ".join([*self.headings, self.text])

    @property
    def is_truncated(self) -> bool:
        return any(answer.truncated for answer in self.answers.values())

    def page_at(self, offset: int) -> int | None:
        return self.page and self.page + bisect_right(self.page_starts, offset)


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
    unread: Sequence[str] = ()  # other parts, such as "2 pictures"
    columns: Sequence[str] = ()  # a table's other columns
    unused_rows: str = ""
    language: str | None = None  # None if there is too little text to tell
    words: int = 0  # of a file that is no table

    def notes(self, name: str) -> list[str]:
        faults = {
            "{} may be blank, or have text in a picture, which is not read": self.empty_pages,
            "text on {} is garbled or lacks letters; the worst of it is not counted": self.garbled_pages,
        }
        notes = [f"{fault.format(page_list(pages))}." for fault, pages in faults.items() if pages]
        notes += [f"not read: {', '.join(self.unread)}."] if self.unread else []
        return [f"{name}: {note}" for note in (*notes, self.unused_rows) if note]


def page_list(pages: Sequence[int]) -> str:
    """Such as "pages 2, 5–9"."""
    known = set(pages)
    firsts, lasts = ([page for page in sorted(known) if page + step not in known] for step in (-1, 1))
    runs = (str(a) if a == b else f"{a}–{b}" for a, b in zip(firsts, lasts, strict=True))
    return f"{'pages' if len(known) > 1 else 'page'} {', '.join(runs)}"
