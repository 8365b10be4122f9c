"""A document's pieces and their roles, whatever its format: sections that are not body text, and lists."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from hub_release.readers.back_matter import REFERENCES

Role = Literal[
    "body", "heading", "lead-in", "footnote", "caption", "table", "contents", "glossary", "legal",
    "references", "navigation", "fragment", "garbled",
]  # fmt: skip

SENTENCE_END = re.compile(r"""[.!?。]["”’)\]]{0,2}$""")
_BETWEEN_SENTENCES = re.compile(r"""(?<=[^\WA-Z]{2}[.!?])\s+(?=[A-Z“"‘])""")
_SENTENCE_WORDS, _PASSAGE_WORDS, _WORD_SHARE = 6, 12, 2 / 3
_LONGEST_LEAD_IN = 500  # characters; each item repeats it
_SECTION_NUMBER = re.compile(r"^(?:(?:appendix|annex) \w{1,2}|[\d.]{1,8})[.:–\- ]+", re.IGNORECASE)
_SECTIONS: dict[Role, re.Pattern[str]] = {
    "contents": re.compile(r"(?:table of )?contents|in(?:side)? this report|what['’]s inside"),
    "glossary": re.compile(
        r"glossary\b.{0,40}|(?:key |reporting |defined )?(?:terms|definitions)(?: and \w+)?"
        r"|(?:list of )?(?:abbreviations|acronyms)\b.{0,30}"
    ),
    "legal": re.compile(
        r".{0,50}forward.looking (?:statements?|information).{0,30}|(?:legal )?disclaimers?"
        r"|(?:important|legal) (?:notices?|information)\b.{0,60}|cautionary (?:statement|note).{0,60}"
        r"|safe harbou?r.{0,20}"
    ),
    "references": re.compile(REFERENCES.pattern, re.IGNORECASE),
}
LEGAL_TEXT = re.compile(r"forward.looking (?:statement|information)|all rights reserved", re.IGNORECASE)
# A title's type may be larger than any that follows it, so in a PDF a section also ends by its length.
_MOST_PAGES: dict[Role, int] = {"contents": 1, "legal": 2, "glossary": 6, "references": 20}


@dataclass
class Piece:
    """A paragraph, a heading, a list item or a table's row."""

    text: str
    page: int | None = None  # on which it starts
    role: Role = "body"
    rank: float = 0  # a heading ends the sections of those whose rank is no higher
    marker: str = ""  # the same for all items of one list
    lead_in: str = ""  # the words before its list

    @property
    def in_context(self) -> str:
        return f"{self.lead_in} {self.text}".lstrip()


def is_prose(text: str) -> bool:
    """Whether a text has enough words, and few enough figures, to be labelled alone."""
    parts = text.split()
    words = sum(any(map(str.isalpha, part)) for part in parts)
    if len(text) > 20 * len(parts):  # a script without spaces
        return sum(map(str.isalpha, text)) > len(text) * _WORD_SHARE
    if SENTENCE_END.search(text):
        return words >= max(_SENTENCE_WORDS, len(parts) / 2)
    return words >= max(_PASSAGE_WORDS, len(parts) * _WORD_SHARE)


def mark_sections(pieces: Sequence[Piece]) -> None:
    """Give the text under a heading such as "Glossary" that section's role."""
    role: Role | None = None
    title = Piece("")
    for piece in pieces:
        if role and (piece.page or 0) - (title.page or 0) >= _MOST_PAGES[role]:
            role = None
        if piece.role == "heading":
            name = _SECTION_NUMBER.sub("", piece.text.lower()).strip(" .:")
            found = next((role for role, pattern in _SECTIONS.items() if pattern.fullmatch(name)), None)
            if role is None or piece.rank >= title.rank - 0.5:
                role, title = found, piece
        is_sentence = SENTENCE_END.search(piece.text)
        if role == "contents" and piece is not title and not is_sentence:
            piece.role = role
        elif role not in (None, "contents") and piece.role in ("body", "fragment"):
            piece.role = role or piece.role
        elif piece.role == "body" and LEGAL_TEXT.search(piece.text):
            piece.role = "legal"


def add_lead_ins(pieces: Sequence[Piece]) -> None:
    """Give each list item the words that introduce its list. Those then do not count by themselves."""
    open_lists: dict[str, str] = {}  # the lead-in by marker, the innermost list last
    before: Piece | None = None
    for piece in pieces:
        if piece.role not in ("body", "heading", "fragment"):
            continue
        if piece.marker and piece.role == "body":
            if piece.marker not in open_lists:
                open_lists[piece.marker] = _lead_in(before, piece)
            while next(reversed(open_lists)) != piece.marker:
                open_lists.popitem()
            piece.lead_in = open_lists[piece.marker]
        else:
            open_lists = {}
        before = piece


def _lead_in(before: Piece | None, item: Piece) -> str:
    if before is None or SENTENCE_END.search(before.text):
        return before.lead_in if before else ""
    *earlier, last = _BETWEEN_SENTENCES.split(before.text)
    lead_in = f"{before.lead_in} {last}".lstrip()
    if len(lead_in) > _LONGEST_LEAD_IN or (item.page or 0) - (before.page or 0) > 1:
        return before.lead_in
    if not last.endswith(":") and before.role != "body":
        needs_title = before.role == "heading" and not SENTENCE_END.search(item.text)
        return f"{lead_in}:" if needs_title else ""
    if not earlier and (last.endswith(":") or not before.marker):
        before.role = "lead-in"
    return lead_in
