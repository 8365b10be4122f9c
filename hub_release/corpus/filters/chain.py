"""The filters that judge one document at a time, cheapest first, and the cleaning among them."""

import re
from dataclasses import dataclass
from functools import cached_property

from hub_release.corpus.datasheet import Tally
from hub_release.corpus.documents import Document, count_tokens
from hub_release.corpus.filters.decontamination import BenchmarkIndex
from hub_release.corpus.filters.keywords import KeywordFilter, Term
from hub_release.corpus.filters.language import language_of, without_foreign_lines
from hub_release.corpus.settings import CorpusSettings
from hub_release.readers.repair import LINE_END_HYPHEN, dehyphenator, join_lines, repair

MAX_CHARACTERS = 20_000_000  # hashing a document takes about 24 bytes a character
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


@dataclass
class FilterChain:
    settings: CorpusSettings
    terms: list[Term]
    benchmarks: BenchmarkIndex | None

    @property
    def names(self) -> list[str]:
        in_use = {
            "keywords": self.terms,
            "cleaning": True,
            "language": self.settings.language,
            "benchmarks": self.benchmarks,
            "length": self.settings.shortest,
        }
        return [name for name, used in in_use.items() if used]

    @cached_property
    def _keywords(self) -> KeywordFilter:
        # Built on first use, because it cannot be sent to a worker process.
        return KeywordFilter(self.terms, self.settings.keyword_rule)

    def apply(self, document: Document, tally: Tally) -> str | None:
        """The cleaned text, or None. `tally` counts what each filter took."""
        settings, raw = self.settings, document.text
        if len(raw) > MAX_CHARACTERS:
            cause = f"is too large: {len(raw):,} characters, over the limit of {MAX_CHARACTERS:,}. Split it."
            tally.skip(document.id, f"{document.id} {cause}")
            return None
        tally.read(raw)
        # Journals and handbooks were chosen for their subject; a news archive was not.
        unselected = document.from_table or settings.kind != "academic"
        if self.terms and unselected and not self._keywords.accepts(raw):
            tally.drop("keywords", document.id, raw)
            return None
        text = clean(raw)
        if not text:
            tally.drop("cleaning", document.id, raw, "no text is left")
            return None
        tally.trim("cleaning", raw, text)
        if settings.language:
            found = language_of(text)
            native = without_foreign_lines(text, found) if found == settings.language else ""
            if not native:
                tally.drop("language", document.id, text, found)
                return None
            tally.trim("language", text, native)
            text = native
        if self.benchmarks and (overlap := self.benchmarks.overlap(text)):
            extent = "the paragraph" if overlap.rest else "the document"
            tally.sample("benchmarks", document.id, overlap.cut, f"{extent}, for text of {overlap.task}")
            if not overlap.rest:
                tally.count("benchmarks", text)
                return None
            tally.trim("benchmarks", text, overlap.rest)
            text = overlap.rest
        if count_tokens(text) < settings.shortest:
            tally.drop("length", document.id, text, f"{count_tokens(text)} tokens")
            return None
        return text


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
