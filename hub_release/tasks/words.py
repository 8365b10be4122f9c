"""Splits a text into words, also in scripts that put no spaces between them."""

import re

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Chinese characters. Korean has spaces.
_UNSPACED = (
    r"\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f"
    r"\U00020000-\U0003ffff"
)
WORD = re.compile(r"\w+")
# One character of a script without spaces, or a word of any other.
WORD_OR_CHARACTER = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")


def is_unspaced(text: str) -> bool:
    """Return whether most of the text's letters belong to a script without spaces."""
    if text.isascii():
        return False
    return 2 * len(_UNSPACED_CHARACTER.findall(text)) > sum(map(str.isalpha, text))


def split_words(text: str) -> list[str]:
    """Return the text's words. In a script without spaces, each character counts as one."""
    pattern = WORD_OR_CHARACTER if is_unspaced(text) else WORD
    return pattern.findall(text)
