"""PDF step 7: run steps 3 to 6 on a document's lines, and make each group a `TextBlock` with a role.

The lines come from `pdf_lines`. The blocks go back to `pdf`, or to `html_positioned`.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from hub_release.readers.documents.blocks import Role, TextBlock, is_disclaimer, is_prose
from hub_release.readers.documents.pdf_groups import (
    LineGroup,
    drop_running_lines,
    have_same_size,
    is_numeric,
    stack_lines,
)
from hub_release.readers.documents.pdf_joins import join_cut_paragraphs
from hub_release.readers.documents.pdf_lines import UNREADABLE, Layer, Line, group_into_rows
from hub_release.readers.documents.pdf_order import order_page
from hub_release.readers.documents.pdf_tables import extract_table_rows
from hub_release.readers.documents.typography import LARGE_TYPE, SMALL_TYPE, could_be_heading, marker_kind
from hub_release.readers.repair import LINE_END_HYPHEN, make_dehyphenator, repair

_CAPTION = re.compile(r"(?:Fig|Figure|Table|Chart|Exhibit)\.? \d[\d.]*[a-z]?(?:[.:|]| [–—|-]| [A-Z]|$)")
_FOOTNOTE_START = re.compile(r"(?:\(?\d{1,3}[.)]? ?[A-Z‘“]|\(?[a-z]\) |[*†‡#^]|(?:Source|Note)s?:)")
_DOTS_AND_PAGE_NUMBER = re.compile(r"(?:[.…·] ?){4}\s*\d+(?: |$)")
_BOLD_FONT = re.compile(r"bold|black|heavy|medium|semi|demi|-(?:bd|md)", re.IGNORECASE)
_LEADING_BULLET = re.compile(r"^[^\w\s(“\"‘$€£] ?|^o ")
_MIN_FOOTNOTE_WORDS = 3
_MIN_CALLOUT_WORDS = 5  # of a callout that counts as body text

# Garbled text.
_MISSING_LETTER = "□"  # what the user sees in place of UNREADABLE
_BROKEN_WORD = re.compile(rf"[^\W\d]{UNREADABLE}|{UNREADABLE}[^\W\d]|{UNREADABLE}{{3}}")
_MAX_BROKEN_WORD_SHARE = 0.1
_LATIN_WORD = re.compile(r"[a-zà-ž]{3,}", re.IGNORECASE)
_CONSONANT = re.compile("[b-df-hj-np-tv-xz]", re.IGNORECASE)
_MIN_VOWEL_SHARE = 0.27  # in languages of the Latin script, a third or more of the letters are vowels
_MIN_LETTERS_TO_JUDGE = 60
_MAX_OVERLAP_SHARE = 0.2  # of a page's lines
_HARMLESS_OVERLAPS = 4


class _BodyStyle(NamedTuple):
    """The size and the font of most of a document's running text."""

    size: float
    font: str


def build_blocks(pages: Sequence[Sequence[Layer]]) -> list[TextBlock]:
    """Turn each page's layers into text blocks in reading order. The layers lose their running lines."""
    scrambled_pages = {
        number for number, layers in enumerate(pages, 1) if layers and _is_scrambled(layers[0].lines)
    }
    drop_running_lines(pages)
    groups_by_layer = [
        stack_lines(number, layer.lines) for number, layers in enumerate(pages, 1) for layer in layers
    ]
    body_style = _find_body_style([group for groups in groups_by_layer for group in groups])
    ordered_groups = []
    for groups in groups_by_layer:
        _mark_side_text(groups, body_style)
        other_groups, table_rows = extract_table_rows(groups)
        ordered_groups += order_page(other_groups, table_rows)
    groups = join_cut_paragraphs(ordered_groups)

    texts = [_clean_text(group) for group in groups]
    dehyphenate = make_dehyphenator(" ".join(texts), use_dictionary=True)
    blocks = []
    for group, hyphenated_text in zip(groups, texts, strict=True):
        if text := dehyphenate(hyphenated_text):
            role = "garbled" if group.page in scrambled_pages else _choose_role(group, text, body_style)
            blocks.append(_to_block(group, text, role, dehyphenate))
    _mark_legal_small_print(blocks, body_style)
    return blocks


def has_broken_words(lines: Sequence[Line]) -> bool:
    """Return whether any word has a glyph that its font does not map to a character."""
    return any(_BROKEN_WORD.search(line.text) for line in lines)


def _is_scrambled(lines: Sequence[Line]) -> bool:
    """Return whether a page was printed in strips, which leaves its lines in scraps that overlap."""
    overlaps = sum(
        second.left < first.right < second.right and have_same_size(first, second)
        for row in group_into_rows(lines)
        for first, second in pairwise(row)
    )
    return overlaps > max(_HARMLESS_OVERLAPS, _MAX_OVERLAP_SHARE * len(lines))


def _find_body_style(groups: Sequence[LineGroup]) -> _BodyStyle:
    sizes: Counter[float] = Counter()
    fonts: Counter[str] = Counter()
    for group in groups:
        # Footnotes and tables may hold most of the text, but must not decide the style.
        is_running_text = is_prose(group.text) and not _FOOTNOTE_START.match(group.text)
        weight = 1 + len(group.text) if is_running_text else 1
        sizes[round(group.size, 1)] += weight
        middle_line = group.lines[len(group.lines) // 2]
        for font in middle_line.fonts:
            fonts[font] += weight
    return _BodyStyle(
        size=max(sizes, key=lambda size: sizes[size], default=0),
        # A tie goes to a font that is not bold, and then by name, since a set's order varies between runs.
        font=max(fonts, key=lambda font: (fonts[font], not _BOLD_FONT.search(font), font), default=""),
    )


def _mark_side_text(groups: Sequence[LineGroup], body_style: _BodyStyle) -> None:
    """Give contents, captions and footnotes their roles early, which keeps them out of tables and joins."""
    for group in groups:
        if _DOTS_AND_PAGE_NUMBER.search(group.text):
            group.role = "contents"
        elif _CAPTION.match(group.text):
            group.role = "caption"
        elif group.size < SMALL_TYPE * body_style.size and _reads_like_footnote(group):
            group.role = "footnote"


def _reads_like_footnote(group: LineGroup) -> bool:
    has_mark = group.marker.isdigit() or bool(_FOOTNOTE_START.match(group.text))
    return has_mark and not is_numeric(group.lines[0]) and len(group.text.split()) >= _MIN_FOOTNOTE_WORDS


def _clean_text(group: LineGroup) -> str:
    """Return a group's repaired text, without its bullet, and with a sign for each unreadable letter."""
    text = group.text
    if group.marker and group.role is None:
        text = _LEADING_BULLET.sub("", text, count=1)
    text = _BROKEN_WORD.sub(lambda match: match[0].replace(UNREADABLE, _MISSING_LETTER), text)
    # Repair comes before hyphens are judged, so that a word with a ligature is known in its plain spelling.
    return LINE_END_HYPHEN.join(repair(part) for part in text.split(LINE_END_HYPHEN))


def _to_block(group: LineGroup, text: str, role: Role, dehyphenate: Callable[[str], str]) -> TextBlock:
    texts_before_breaks = [_clean_text(LineGroup(group.page, group.lines[:end])) for end in group.page_breaks]
    return TextBlock(
        text,
        group.page,
        role,
        rank=round(group.size, 1),
        marker=_list_marker(group),
        page_starts=[len(dehyphenate(text_before)) for text_before in texts_before_breaks],
        cells=[(header, cell.text) for header, cell in zip(group.column_headers, group.lines, strict=False)],
    )


def _list_marker(group: LineGroup) -> str:
    """Return the kind of list that a group is an item of. A bare number marks a footnote or a heading."""
    return "" if group.marker.isdigit() else marker_kind(group.marker)


def _choose_role(group: LineGroup, text: str, body_style: _BodyStyle) -> Role:
    if group.role:
        return group.role
    if _is_garbled(text):
        return "garbled"
    if all(is_numeric(line) for line in group.lines):
        return "fragment"
    is_callout = group.lines[0].size > LARGE_TYPE * group.size
    if is_callout:
        return "body" if len(text.split()) >= _MIN_CALLOUT_WORDS else "fragment"

    fonts = {font for line in group.lines for font in line.fonts}
    is_bold = body_style.font not in fonts and all(_BOLD_FONT.search(font) for font in fonts)
    is_large = group.size > LARGE_TYPE * body_style.size
    is_numbered_heading = is_bold and group.marker[:1].isdigit()
    if _list_marker(group) and not is_large and not is_numbered_heading:
        return "body"
    if (is_large or is_bold or text.isupper()) and could_be_heading(text):
        return "heading"
    return "body" if is_prose(text) else "fragment"


def _is_garbled(text: str) -> bool:
    """Return whether many words lack letters, or the font maps its glyphs to the wrong letters."""
    words = text.split()
    if sum(_MISSING_LETTER in word for word in words) > max(1, _MAX_BROKEN_WORD_SHARE * len(words)):
        return True
    letters = "".join(_LATIN_WORD.findall(text))
    vowels = _CONSONANT.sub("", letters)
    return len(letters) >= _MIN_LETTERS_TO_JUDGE and len(vowels) < _MIN_VOWEL_SHARE * len(letters)


def _mark_legal_small_print(blocks: Sequence[TextBlock], body_style: _BodyStyle) -> None:
    """Give all the small print of a page the role `legal`, if some of it is a disclaimer."""
    small_print = [
        block for block in blocks if block.role == "body" and block.rank < SMALL_TYPE * body_style.size
    ]
    legal_pages = {block.page for block in small_print if is_disclaimer(block.text)}
    for block in small_print:
        if block.page in legal_pages:
            block.role = "legal"
