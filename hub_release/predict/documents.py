"""Documents and their labels, as they pass from the readers to the outputs."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from hub_release.classify.loading import Answers
from hub_release.readers.documents.blocks import Role

MIN_REPORT_WORDS = 1500  # a shorter document is a note or a pasted text, and not a report
_MAX_SENTENCE_CHARACTERS = 1500
_SENTENCE_BREAK = re.compile(
    r"(?<!\bvs)(?<!\bp)(?<!\bpg)(?<!\bco)(?<!\bInc)(?<!\bLtd)(?<!\b[A-Z])"  # except after an abbreviation,
    r"""[.!?]["”’')*]*\s+(?=[^a-z\d\s/,)])"""  # a last mark, before what can start a sentence
    r"|(?<=\w[a-z\d)%])\.(?=[A-Z][a-z])"  # or a full stop whose space was lost
    r"|(?<![a-z,] )(?<![a-z,])\n"  # or a line break that is not in the middle of a sentence
    r"|\n(?=\W|\d{4}:|\d\.|[A-Z][a-z]* [a-z])"  # or one before a list item or a new sentence
)


@dataclass
class Paragraph:
    """A block of text with its labels. Only a paragraph whose role is `body` is labelled."""

    text: str
    page: int | None = None  # on which it starts
    role: Role = "body"
    task_answers: Answers = field(default_factory=dict)  # the classifier's labels, by task
    headings: Sequence[str] = ()  # above it, the outermost first
    page_starts: Sequence[int] = ()  # the offsets in `text` at which later pages begin

    @property
    def with_headings(self) -> str:
        """The text, after the headings that it stands under."""
        return ". ".join([*self.headings, self.text])

    @property
    def is_truncated(self) -> bool:
        """Whether the text was too long for the classifier to read to its end."""
        return any(answer.truncated for answer in self.task_answers.values())

    def page_at(self, offset: int) -> int | None:
        """Return the page of the character at an offset in the text."""
        return self.page + bisect_right(self.page_starts, offset) if self.page else None

    def sentences(self) -> Iterator[tuple[int, str]]:
        """Yield each sentence's offset and text. A very long sentence comes in parts."""
        breaks = [match.end() for match in _SENTENCE_BREAK.finditer(self.text)]
        for start, end in pairwise([0, *breaks, len(self.text)]):
            for offset in range(start, end, _MAX_SENTENCE_CHARACTERS):
                if sentence := self.text[offset : min(end, offset + _MAX_SENTENCE_CHARACTERS)].strip():
                    yield offset, sentence


@dataclass
class InputDocument:
    """A whole file of prose, or one row of a table."""

    paragraphs: list[Paragraph]
    row: int | None = None
    other_cells: dict[str, str] = field(default_factory=dict)  # the rest of the row, by column

    @property
    def body(self) -> list[Paragraph]:
        """The paragraphs that are labelled and counted."""
        return [paragraph for paragraph in self.paragraphs if paragraph.role == "body"]

    def cells(self, columns: Sequence[str]) -> list[str | None]:
        """Return the row's cells in these columns, with None for a column that its table lacks."""
        return [self.other_cells.get(column) for column in columns]


@dataclass
class FileFacts:
    """What is known of a file besides its text: its size, its language, and what could not be read."""

    pages: int | None = None
    unread_notes: Sequence[str] = ()  # on pages, pictures or rows that gave no text
    other_columns: Sequence[str] = ()  # of a table, besides that of its texts
    language: str | None = None  # None if there is too little text to tell
    words: int = 0  # of the body; 0 for a table

    def notes(self, file_name: str) -> list[str]:
        """Say what was not read in the file."""
        return [f"{file_name}: {note}" for note in self.unread_notes]
