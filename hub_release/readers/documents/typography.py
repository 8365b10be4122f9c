"""Recognise list markers, headings and footnote marks, by rules that the PDF and HTML readers share."""

import re
from collections.abc import Iterable
from itertools import groupby

from hub_release.readers.documents.blocks import has_letters

BULLETS = "•▪■●◦‣○□❑➢➤►▶✓✔·‧›»→"
ENUMERATOR = r"\(?(?:\d{1,2}|[a-z]|[ivx]{2,4})\)|(?:\d{1,2}|[a-z]|[ivx]{2,4})\."  # "(a)", "iv)" or "2."
# A list marker that is typed into the text. Symbol fonts have their bullets in the private use area.
TYPED_MARKER = re.compile(rf"[{BULLETS}\uf000-\uf0ff] ?|[–—−*o-] |(?P<number>{ENUMERATOR}) ")
SMALL_TYPE = 0.93  # as a multiple of the body text's size
LARGE_TYPE = 1.08

_MAX_HEADING_WORDS = 16
_HEADING_WITH_FULL_STOP = re.compile(r"^(?:Item|Note|Part) \d|\b(?:[a-z]|Inc|Ltd)\.$", re.IGNORECASE)
_FOOTNOTE_SIGNS = "*†‡"
_FOOTNOTE_MARK = re.compile(  # such as "3", "(4, 5)", "*" or "b"
    rf"[ (\[]*(?:[\d{_FOOTNOTE_SIGNS}][\d{_FOOTNOTE_SIGNS},– ()\[\]]*|(?P<letter>[a-z])[)\] ]*)"
)
_ENDS_IN_YEAR_OR_PUNCTUATION = re.compile(r"\d{4}\Z|[.,%]$")
_ENDS_IN_TEN = re.compile(r"(?<![\d.,])10$")
_ENDS_IN_LENGTH_UNIT = re.compile(r"(?<![^\W\d])(?:[kcdN]?m|ft|mi)$")
_CONTEXT_CHARACTERS = 9  # before a superscript: enough for the three patterns above


def marker_kind(marker: str) -> str:
    """Return what the markers of one list have in common: "1." for "12.", and "(a)" for "(iv)"."""
    return re.sub(r"\d+", "1", re.sub(r"[a-z]+", "a", marker))


def could_be_heading(text: str) -> bool:
    """Return whether a text is worded like a heading: it is short, and is not a sentence."""
    is_sentence = text.endswith((".", "!")) and not _HEADING_WITH_FULL_STOP.search(text)
    return has_letters(text) and len(text.split()) <= _MAX_HEADING_WORDS and not is_sentence


def remove_footnote_marks(parts: Iterable[tuple[bool, str]]) -> tuple[str, str]:
    """Join parts of text, each given as (is it a superscript, text), and leave out the footnote marks.

    Return the text and the mark that starts it, if any. That mark stays, as it numbers a footnote.
    """
    text = ""
    leading_mark = ""
    for is_superscript, same_height in groupby(parts, key=lambda part: part[0]):
        part = "".join(characters for _, characters in same_height)
        context = text[-_CONTEXT_CHARACTERS:]
        if not is_superscript or not _looks_like_mark(part, context):
            text += part
        elif not text.strip():
            leading_mark = part.strip()
            text = f"{part} " if leading_mark in _FOOTNOTE_SIGNS else part
        else:
            text += _replace_mark(part, context)
    return " ".join(text.split()), leading_mark


def _looks_like_mark(superscript: str, context: str) -> bool:
    match = _FOOTNOTE_MARK.fullmatch(superscript)
    if match and match["letter"]:  # a bare letter may also belong to a word or a formula
        return superscript.startswith("(") or bool(_ENDS_IN_YEAR_OR_PUNCTUATION.search(context))
    return bool(match)


def _replace_mark(superscript: str, context: str) -> str:
    """Return what stays of a superscript after `context`: an exponent, as in 10^6 or m2, or its space."""
    if _ENDS_IN_TEN.search(context):
        return f"^{superscript}"
    if _ENDS_IN_LENGTH_UNIT.search(context):
        return superscript if superscript.rstrip() in ("2", "3") else ""
    return " " if superscript.endswith(" ") else ""
