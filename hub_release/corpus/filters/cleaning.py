"""The cleaning filter: repairs a text, joins wrapped words and drops boilerplate lines."""

import re

from hub_release.readers.repair import LINE_END_HYPHEN, dehyphenator, join_lines, repair

_WRAPPED_WORD = re.compile(r"-\n(?<=[a-z]{2}-\n)(?=[a-z]{2})")
_LONGEST_BOILERPLATE = 300
_BOILERPLATE_START = re.compile(
    r"(?:©|copyright (?:©|\(c\)|\d{4})|advertisement\W*$|skip (?:to|advert)|click (?:here|to )|read more\b"
    r"|share (?:this|on)\b|follow (?:us|me)\b"
    r"|(?:follow|find) .{1,60} on (?:facebook|twitter|instagram)"
    r"|(?:sign up|subscribe) (?:now|here|today|(?:for|to) our)"
    r"|(?:photo|image|picture)(?:graph)?(?: credit| source| caption)?:|(?:story|article) continues"
    r"|continue reading|leave a (?:comment|reply)|downloaded from|this article is (?:licensed|an open))"
)
_EMAIL = re.compile(r"\w@[\w-]+\.[a-z]{2}")
_BOILERPLATE_PHRASES = (
    "all rights reserved",
    "uses cookies",
    "we use cookies",
    "enable javascript",
    "your browser does not support",
)


def clean(text: str) -> str:
    text = repair(text)
    if "-\n" in text:
        marked = _WRAPPED_WORD.sub(LINE_END_HYPHEN, text)
        text = dehyphenator(marked)(marked)
    return join_lines(line for line in text.split("\n") if not _is_boilerplate(line))


def _is_boilerplate(line: str) -> bool:
    if not line or len(line) > _LONGEST_BOILERPLATE:
        return False
    line = line.lower()
    if "@" in line and _EMAIL.search(line):
        return True
    return bool(_BOILERPLATE_START.match(line)) or any(phrase in line for phrase in _BOILERPLATE_PHRASES)
