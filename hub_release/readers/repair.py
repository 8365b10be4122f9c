"""Repair text: mojibake, leftover markup, links, and words that a line break has hyphenated.

Whole corpora pass through here, so a cheap test comes before each slow pattern.
"""

import html
import re
import unicodedata
from collections.abc import Callable, Container, Iterable
from functools import cache
from itertools import pairwise

import ftfy

LINE_END_HYPHEN = "\ufffe"  # as PDFium marks it

_PLAIN_ASCII = b"\n" + bytes(range(ord(" "), ord("~") + 1))
_MOJIBAKE = re.compile("[ÂÃÄÅÎÏÐÑâãïð][\x80-\xbfŒœŠšŸŽžƒˆ˜–—‘-„†-•…‰‹›€™]|[\x80-\x9f]")
_INVISIBLE = re.compile(
    "\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u200b\u2060\ud800-\uf8ff\ufeff\ufffd-\uffff]"
)
_RING_AFTER_DIGIT = re.compile(r"˚(?<=\d˚)")  # typed in place of a degree sign
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_ENTITY = re.compile(r"&(?:[a-zA-Z]{2,8}|#\d{2,6}|#x[\da-fA-F]{2,5});")
_TAG = re.compile(
    r"</?(?:(?P<block>p|br|div|li|h[1-6])|a|b|i|em|strong|span|img|ul|ol|su[bp])"
    r"(?: [^<>=]{1,40}=[^<>]{0,500})? ?/?>"
)
_URL = r"""(?:(?:https?|ftp)://|\bwww\.)[^\s<>"“”]*[^\s<>"“”.,;:!?)\]'’]"""
_LINK = re.compile(rf"[(<\[]{_URL}[)>\]]|{_URL}", re.IGNORECASE)
_BLANK_LINES = re.compile(r"\n\n\n+")

_LETTERS = re.compile(r"[^\W\d_]+")
_WORD_OR_COMPOUND = re.compile(rf"[^\W\d_]+(?:[-{LINE_END_HYPHEN}][^\W\d_]+)*")
_MAX_WORD_LETTERS = 49
_HYPHENATED_PREFIXES = ("non", "self")
_SUFFIXES = ("ing", "ion", "ions", "able", "ability", "less", "ness")  # the dictionary has them as words


def repair(text: str) -> str:
    """Fix the encoding, drop markup and links, and collapse spaces. Line and paragraph breaks stay."""
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    text = repair_characters(text)
    if "<" in text:
        text = _TAG.sub(lambda tag: "\n" if tag["block"] else "", text)
    if _may_have_link(text):
        text = "\n".join(_LINK.sub("", line) if _may_have_link(line) else line for line in text.split("\n"))
    # Every kind of space but the plain one is unprintable.
    if "  " in text or not _unusual_characters(text).isprintable():
        return join_lines(" ".join(line.split()) for line in text.splitlines())
    return join_lines(map(str.strip, text.split("\n")))


def _may_have_link(text: str) -> bool:
    return "://" in text or "www." in text or "WWW." in text


def join_lines(lines: Iterable[str]) -> str:
    """Join lines into one text, with at most one blank line between paragraphs."""
    text = "\n".join(lines).strip()
    return _BLANK_LINES.sub("\n\n", text) if "\n\n\n" in text else text


def _unusual_characters(text: str) -> str:
    """Return the characters other than printable ASCII. They are few, so searching them is cheap."""
    return text.encode(errors="surrogatepass").translate(None, _PLAIN_ASCII).decode(errors="surrogatepass")


def repair_characters(text: str) -> str:
    """Fix mojibake, ligatures and degree signs, drop invisible characters, and normalise to NFC."""
    unusual = _unusual_characters(text)
    if not unusual:
        return text
    if _MOJIBAKE.search(unusual):
        lines = text.split("\n")
        text = "\n".join(ftfy.fix_encoding(line) if _MOJIBAKE.search(line) else line for line in lines)
        unusual = _unusual_characters(text)
    if _LIGATURE.search(unusual):
        text = _LIGATURE.sub(lambda ligature: unicodedata.normalize("NFKC", ligature[0]), text)
    if "˚" in unusual:
        text = _RING_AFTER_DIGIT.sub("°", text)
    if _INVISIBLE.search(unusual):
        text = remove_invisible(text)
    return unicodedata.normalize("NFC", text)


def make_dehyphenator(document: str, use_dictionary: bool = False) -> Callable[[str], str]:
    """Return a function that removes each `LINE_END_HYPHEN` from a text, or makes it a real hyphen.

    It follows the spelling elsewhere in `document`. Where that says nothing, an English dictionary can
    tell a compound from a broken word.
    """
    spellings = set(_WORD_OR_COMPOUND.findall(document.lower()))
    spellings = {spelling for spelling in spellings if LINE_END_HYPHEN not in spelling}
    words = {word for spelling in spellings for word in spelling.split("-")}

    def keeps_hyphen(before: str, after: str) -> bool:
        if not before or not after or (after[0].isupper() and not before.isupper()):
            return True
        before = before.lower()
        after = after.lower()
        if before + after in words:
            return False
        if f"{before}-{after}" in spellings or (before in _HYPHENATED_PREFIXES and len(after) > 4):
            return True
        dictionary = _load_english_words() if use_dictionary else ()
        if before + after in dictionary or after in _SUFFIXES:
            return False
        return all(len(word) > 2 and (word in words or word in dictionary) for word in (before, after))

    def dehyphenate(text: str) -> str:
        parts = text.split(LINE_END_HYPHEN)
        joined = parts[:1]
        for left, right in pairwise(parts):
            is_compound = keeps_hyphen(_trailing_letters(left), _leading_letters(right))
            joined.append(f"-{right}" if is_compound else right)
        return "".join(joined)

    return dehyphenate


def _leading_letters(text: str) -> str:
    match = _LETTERS.match(text)
    return match[0] if match else ""


def _trailing_letters(text: str) -> str:
    backwards = text[-_MAX_WORD_LETTERS:][::-1]
    return _leading_letters(backwards)[::-1]


@cache
def _load_english_words() -> Container[str]:
    from spellchecker import SpellChecker

    return SpellChecker().word_frequency.dictionary


def replace_surrogates(text: str) -> str:
    """Replace with "?" the lone surrogates that JSON and file names can hold, and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def remove_invisible(text: str) -> str:
    """Remove control characters, terminal colour codes and other characters that show nothing."""
    return _INVISIBLE.sub("", text)
