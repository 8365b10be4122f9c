"""Text repair: mojibake, markup, links and hyphenation. A slow pattern runs only where it may apply."""

import html
import re
import unicodedata
from collections.abc import Callable, Container, Iterable
from functools import cache
from itertools import pairwise

import ftfy

LINE_END_HYPHEN = "\ufffe"  # as PDFium marks it

_PLAIN = b"\n" + bytes(range(ord(" "), ord("~") + 1))
_GARBLED = re.compile("[ÂÃÄÅÎÏÐÑâãïð][\x80-\xbfŒœŠšŸŽžƒˆ˜–—‘-„†-•…‰‹›€™]|[\x80-\x9f]")
_INVISIBLE = re.compile(
    "\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u200b\u2060\ud800-\uf8ff\ufeff\ufffd-\uffff]"
)
_RING_FOR_DEGREE = re.compile(r"˚(?<=\d˚)")
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_ENTITY = re.compile(r"&(?:[a-zA-Z]{2,8}|#\d{2,6}|#x[\da-fA-F]{2,5});")
_TAG = re.compile(
    r"</?(?:(p|br|div|li|h[1-6])|a|b|i|em|strong|span|img|ul|ol|su[bp])(?: [^<>=]{1,40}=[^<>]{0,500})? ?/?>"
)
_ADDRESS = r"""(?:(?:https?|ftp)://|\bwww\.)[^\s<>"“”]*[^\s<>"“”.,;:!?)\]'’]"""
_LINK = re.compile(rf"[(<\[]{_ADDRESS}[)>\]]|{_ADDRESS}", re.IGNORECASE)
_LETTERS = re.compile(r"[^\W\d_]+")
_WORD_OR_COMPOUND = re.compile(rf"[^\W\d_]+(?:[-{LINE_END_HYPHEN}][^\W\d_]+)*")
_HYPHENATED_PREFIXES = ("non", "self")
_SUFFIXES = ("ing", "ion", "ions", "able", "ability", "less", "ness")  # the dictionary has them as words
_BLANK_LINES = re.compile(r"\n\n\n+")


def repair(text: str) -> str:
    """Mend the encoding, drop markup and links, and collapse spaces. Line and paragraph breaks stay."""
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    text = repair_characters(text)
    if "<" in text:
        text = _TAG.sub(lambda tag: "\n" if tag[1] else "", text)
    if _may_link(text):
        text = "\n".join(_LINK.sub("", line) if _may_link(line) else line for line in text.split("\n"))
    # Every kind of space but the plain one is unprintable.
    if "  " in text or not _unusual(text).isprintable():
        return join_lines(" ".join(line.split()) for line in text.splitlines())
    return join_lines(map(str.strip, text.split("\n")))


def _may_link(text: str) -> bool:
    return "://" in text or "www." in text or "WWW." in text


def join_lines(lines: Iterable[str]) -> str:
    """The lines as one text, with at most one blank line between paragraphs."""
    text = "\n".join(lines).strip()
    return _BLANK_LINES.sub("\n\n", text) if "\n\n\n" in text else text


def _unusual(text: str) -> str:
    """The characters other than printable ASCII: few, so that searching them costs nothing."""
    return text.encode(errors="surrogatepass").translate(None, _PLAIN).decode(errors="surrogatepass")


def repair_characters(text: str) -> str:
    if not (unusual := _unusual(text)):
        return text
    if _GARBLED.search(unusual):
        lines = text.split("\n")
        text = "\n".join(ftfy.fix_encoding(line) if _GARBLED.search(line) else line for line in lines)
        unusual = _unusual(text)
    if _LIGATURE.search(unusual):
        text = _LIGATURE.sub(lambda ligature: unicodedata.normalize("NFKC", ligature[0]), text)
    if "˚" in unusual:
        text = _RING_FOR_DEGREE.sub("°", text)
    if _INVISIBLE.search(unusual):
        text = visible(text)
    return unicodedata.normalize("NFC", text)


def dehyphenator(document: str, use_dictionary: bool = False) -> Callable[[str], str]:
    """A function that joins words broken at LINE_END_HYPHEN, judged by how `document` spells them.

    Where that says nothing, an English dictionary can tell a compound from a broken word.
    """
    spellings = set(_WORD_OR_COMPOUND.findall(document.lower()))
    spellings = {spelling for spelling in spellings if LINE_END_HYPHEN not in spelling}
    words = {word for spelling in spellings for word in spelling.split("-")}

    def keeps_hyphen(before: str, after: str) -> bool:
        if not before or not after or (after[0].isupper() and not before.isupper()):
            return True
        before, after = before.lower(), after.lower()
        if before + after in words:
            return False
        if f"{before}-{after}" in spellings or (before in _HYPHENATED_PREFIXES and len(after) > 4):
            return True
        known = _english() if use_dictionary else ()
        if before + after in known or after in _SUFFIXES:
            return False
        return all(len(word) > 2 and (word in words or word in known) for word in (before, after))

    def mend(text: str) -> str:
        pieces = text.split(LINE_END_HYPHEN)
        mended = pieces[:1]
        for left, right in pairwise(pieces):
            before, after = _LETTERS.match(left[:-50:-1]), _LETTERS.match(right)
            hyphen = keeps_hyphen(before[0][::-1] if before else "", after[0] if after else "")
            mended.append(f"-{right}" if hyphen else right)
        return "".join(mended)

    return mend


@cache
def _english() -> Container[str]:
    from spellchecker import SpellChecker

    return SpellChecker().word_frequency.dictionary


def printable(text: str) -> str:
    """The text without the lone surrogates that JSON and file names can hold, and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def visible(text: str) -> str:
    """The text without control characters, colour codes and the like."""
    return _INVISIBLE.sub("", text)
