"""The text blocks that every reader returns, and the two steps that can follow any reader.

`mark_sections` finds the text that is not body text, such as a glossary or a disclaimer.
`add_lead_ins` then gives each list item the words that introduce its list.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from hub_release.readers.documents.back_matter import REFERENCES_HEADING

Role = Literal[
    "body", "heading", "lead-in", "footnote", "caption", "table", "contents", "glossary", "legal",
    "assurance", "references", "navigation", "fragment", "garbled",
]  # fmt: skip

SENTENCE_END = re.compile(r"""[.!?。！？؟।]["”’)\]]{0,2}$""")
_BETWEEN_SENTENCES = re.compile(
    r"""
    (?: (?<= [^\WA-Z]{2} [.!?] )  # after a word or a number, but not after "U.S." or "Mr."
      | (?<= [A-Z]{2}\w [.!?] )   # after "CO2."
      | (?<= \w\ \d [.!?] )       # after "Scope 1."
      | (?<= [%)] [.!?] )
    ) \s+ (?= [A-Z“"‘] )
    """,
    re.VERBOSE,
)

_MIN_SENTENCE_WORDS = 6
_MIN_UNPUNCTUATED_WORDS = 12  # of prose that does not end as a sentence does
_MIN_SENTENCE_WORD_SHARE = 1 / 2  # of a sentence's tokens; the rest may be figures and signs
_MIN_UNPUNCTUATED_WORD_SHARE = 2 / 3
_MIN_LETTER_SHARE = 2 / 3  # of the characters, in a script without spaces
_MAX_MEAN_WORD_LENGTH = 20  # beyond it, the script has no spaces
_MAX_LEAD_IN_CHARACTERS = 500  # every item of the list repeats it
_RANK_TOLERANCE = 0.5  # headings whose ranks are this close are on one level

_SECTION_NUMBER = re.compile(r"^(?:(?:appendix|annex) \w{1,2}|[\d.]{1,8})[.:–\- ]+", re.IGNORECASE)
_SECTION_TITLES: dict[Role, re.Pattern[str]] = {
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
    "assurance": re.compile(
        r".{0,30}independent (?:\w+ ){0,2}(?:auditor|assurance|practitioner|accountant|verification)\S*"
        r" (?:\w+ ){0,2}(?:report|statement|opinion).{0,90}|reports? of (?:the )?(?:independent|statutory) .*"
        r"|(?:\S+ ){0,3}(?:assurance|verification) (?:statement|report|opinion)(?: \(?continued\)?)?"
        r"|basis (?:for|of) (?:our )?opinions?|opinions? on .{0,30}financial .*"
        r"|(?:key|critical) audit matters?"
    ),
    "references": REFERENCES_HEADING,
}
# A heading may be larger than all that follow it, so a section also ends after this many pages, with its own.
# None stands for an ordinary section.
_MAX_SECTION_PAGES = {"contents": 1, "legal": 2, "assurance": 3, "glossary": 6, "references": 20, None: 4}

_FORWARD_LOOKING = re.compile(r"forward.looking (?:statement|information)", re.IGNORECASE)
_CAUTION = re.compile(
    r"differ materially|materially differ|actual results|undue reliance|obligation to|within the meaning"
    r"|safe harbo|uncertaint|not (?:a )?guarantee|caution|(?:contain|include|constitute).{0,30}forward.l",
    re.IGNORECASE,
)
_DEADLINE = re.compile(r"\bby (?:the end of )?(?:FY ?)?20\d\d", re.IGNORECASE)
_AUDITOR_WORDING = re.compile(
    r"nothing has come to our attention|in our opinion, the .{0,200}(?:fairly|true and fair|material resp)"
    r"|we (?:have audited the|conducted our audits? in)|our (?:limited )?assurance (?:opinion|conclusion)",
    re.IGNORECASE,
)
_CROSS_REFERENCE = re.compile(  # such as "For more on water, see page 12."
    r"\(?(?:(?:for|further|more) [^.]{0,80})?(?:please )?\b(?:see|refer to|read more|(?:be )?found)\b"
    r"[^.]{0,100}\b(?:pages?|pp?\.|section|chapter|appendix|note) ?\d[\d.,–\- and]{0,20}\W*",
    re.IGNORECASE,
)
# Such as "2023", "Q1 2024", "2023/24", "FY24" or "31.12.2023".
_TIME_PERIOD = re.compile(
    r"(?:[A-Z]{1,2}\d? ?)?(?:19|20)\d\d(?:[/–-]\d{2,4})?|[FC]Y ?\d\d\b.*|[\d./]{4,6}20\d\d"
)
# Such as "1,200", "US$5m", "(3.1%)", "–" or "n/a".
_VALUE = re.compile(r"[^\w]*(?:[A-Z]{1,3}\$)?\d[\d\W]*\w{0,2}\W*|[–—−x-]|n/?a|n\.[ad]\.", re.IGNORECASE)


@dataclass(eq=False)
class TextBlock:
    """A paragraph, a heading, a list item or a table's row."""

    text: str
    page: int | None = None  # on which it starts
    role: Role = "body"
    rank: float = 0  # higher for a more prominent heading: the font size in a PDF, or minus the level
    marker: str = ""  # the kind of bullet or number, which is the same for all items of one list
    lead_in: str = ""  # the words that introduce its list
    headings: Sequence[str] = ()  # above it, the outermost first
    page_starts: Sequence[int] = ()  # the offsets in `text` at which later pages begin
    cells: Sequence[tuple[str, str]] = ()  # of a table's row: the column's header, if any, and the text
    caption: str = ""  # of its table

    @property
    def in_context(self) -> str:
        """The text, after the lead-in of its list if it has one."""
        return f"{self.lead_in} {self.text}".lstrip()

    @property
    def with_headers(self) -> str:
        """A table's row as it can be read alone, such as "Table 2: Scope 1; 2023: 410; 2024: 395"."""
        row = "; ".join(f"{header}: {text}" if header else text for header, text in self.cells) or self.text
        return f"{self.caption.rstrip('.:')}: {row}" if self.caption else row


class DocumentText(NamedTuple):
    """A document's text blocks, and what could not be read of it."""

    name: str
    blocks: list[TextBlock]
    pages: int | None = None  # None if the format has no pages
    empty_pages: Sequence[int] = ()  # blank pages and scans, and those where a large picture may hold text
    garbled_pages: Sequence[int] = ()  # some or all of their letters cannot be read
    unread: Sequence[str] = ()  # other parts, such as "2 pictures"


class _Section(NamedTuple):
    heading: TextBlock
    role: Role | None  # that its text gets; None for an ordinary section


def is_period(cell: str) -> bool:
    """Return whether a table's cell names a year, a quarter or a date, such as "FY24" or "2023/24"."""
    return bool(_TIME_PERIOD.fullmatch(cell))


def is_value(cell: str) -> bool:
    """Return whether a table's cell holds figures or "n/a". A year does not count, as it may be a header."""
    parts = cell.split()
    is_numeric = bool(_VALUE.fullmatch(cell)) or all(_VALUE.fullmatch(part) for part in parts)
    return is_numeric and not all(is_period(part) for part in parts)


def is_disclaimer(text: str) -> bool:
    """Return whether a text warns about forward-looking statements, or is a copyright notice.

    A text with a deadline, such as "by 2030", never counts, since it may state a target as well.
    """
    if _DEADLINE.search(text):
        return False
    is_warning = bool(_FORWARD_LOOKING.search(text) and _CAUTION.search(text))
    return is_warning or "all rights reserved" in text.lower()


def count_letters(text: str) -> int:
    """Count the letters of any script."""
    return sum(map(str.isalpha, text))


def has_letters(text: str) -> bool:
    """Return whether a text has a letter of any script."""
    return any(map(str.isalpha, text))


def is_prose(text: str) -> bool:
    """Return whether a text has enough words, and few enough figures, to be labelled alone."""
    tokens = text.split()
    if len(text) > _MAX_MEAN_WORD_LENGTH * len(tokens):
        return count_letters(text) > len(text) * _MIN_LETTER_SHARE
    word_count = sum(has_letters(token) for token in tokens)
    if SENTENCE_END.search(text):
        return word_count >= max(_MIN_SENTENCE_WORDS, len(tokens) * _MIN_SENTENCE_WORD_SHARE)
    return word_count >= max(_MIN_UNPUNCTUATED_WORDS, len(tokens) * _MIN_UNPUNCTUATED_WORD_SHARE)


def mark_sections(blocks: Sequence[TextBlock]) -> None:
    """Give each block its headings, its table's caption and its final role.

    Text under a heading such as "Glossary" gets the role of that section.
    """
    open_sections: list[_Section] = []
    caption = ""
    for block in blocks:
        open_sections = [section for section in open_sections if not _is_past_section(block, section)]
        block.headings = [section.heading.text for section in open_sections]
        section_role = next((section.role for section in open_sections if section.role), None)
        if block.role == "heading":
            open_sections.append(_Section(block, _find_section_role(block.text)))
        if block.cells:
            block.caption = block.caption or caption
        elif block.role == "caption":
            caption = block.text
        elif block.role in ("heading", "body"):
            caption = ""
        block.role = _choose_final_role(block, section_role)


def _pages_between(earlier: TextBlock, later: TextBlock) -> int:
    return (later.page or 0) - (earlier.page or 0)


def _is_past_section(block: TextBlock, section: _Section) -> bool:
    if _pages_between(section.heading, block) >= _MAX_SECTION_PAGES[section.role]:
        return True
    if block.role == "heading":
        return block.rank >= section.heading.rank - _RANK_TOLERANCE
    # In a document without pages, the first sentence ends a table of contents.
    is_sentence = block.role == "body" and bool(SENTENCE_END.search(block.text))
    return section.role == "contents" and not block.page and is_sentence


def _find_section_role(heading: str) -> Role | None:
    title = _SECTION_NUMBER.sub("", heading.lower()).strip(" .:")
    return next((role for role, pattern in _SECTION_TITLES.items() if pattern.fullmatch(title)), None)


def _choose_final_role(block: TextBlock, section_role: Role | None) -> Role:
    if section_role == "contents":
        if block.role != "navigation" and not SENTENCE_END.search(block.text):
            return "contents"
    elif section_role and block.role in ("body", "fragment"):
        return section_role
    if block.role != "body":
        return block.role
    if is_disclaimer(block.text):
        return "legal"
    if _AUDITOR_WORDING.search(block.text):
        return "assurance"
    if _CROSS_REFERENCE.fullmatch(block.text) and not _DEADLINE.search(block.text):
        return "navigation"
    return "body"


def add_lead_ins(blocks: Sequence[TextBlock]) -> None:
    """Give each list item the words that introduce its list."""
    open_lists: dict[str, str] = {}  # each list's lead-in by its marker, the innermost list last
    previous: TextBlock | None = None
    for block in blocks:
        if block.role not in ("body", "heading", "fragment"):
            continue
        if block.marker and block.role == "body":
            if block.marker not in open_lists:
                open_lists[block.marker] = _take_lead_in(previous, block) if previous else ""
            while list(open_lists)[-1] != block.marker:  # an item closes the lists nested in its list
                open_lists.popitem()
            block.lead_in = open_lists[block.marker]
        else:
            open_lists = {}
        previous = block


def _take_lead_in(previous: TextBlock, first_item: TextBlock) -> str:
    """Return a new list's lead-in: the unfinished sentence before it, after the outer list's lead-in.

    If that sentence is all of `previous`, its role becomes `lead-in`, so that it is not counted twice.
    """
    if SENTENCE_END.search(previous.text):
        return previous.lead_in
    *earlier_sentences, last_sentence = _BETWEEN_SENTENCES.split(previous.text)
    lead_in = f"{previous.lead_in} {last_sentence}".lstrip()
    if len(lead_in) > _MAX_LEAD_IN_CHARACTERS or _pages_between(previous, first_item) > 1:
        return previous.lead_in
    ends_with_colon = last_sentence.endswith(":")
    if not ends_with_colon and previous.role != "body":
        # Without a colon, only a heading introduces a list, and only one whose items are not sentences.
        item_needs_heading = previous.role == "heading" and not SENTENCE_END.search(first_item.text)
        return f"{lead_in}:" if item_needs_heading else ""
    if not earlier_sentences and (ends_with_colon or not previous.marker):
        previous.role = "lead-in"
    return lead_in
