"""The filters that judge one document at a time, cheapest first, and the cleaning among them."""

import re
from dataclasses import dataclass
from functools import cached_property

from hub_release.corpus.datasheet import Tally
from hub_release.corpus.documents import Document, count_tokens
from hub_release.corpus.filters.decontamination import BenchmarkIndex
from hub_release.corpus.filters.keywords import KeywordFilter, Term
from hub_release.corpus.filters.language import identify_language, remove_foreign_lines
from hub_release.corpus.settings import CorpusSettings
from hub_release.readers.repair import LINE_END_HYPHEN, join_lines, make_dehyphenator, repair

MAX_CHARACTERS = 20_000_000  # hashing a document takes about 24 bytes a character
_WRAPPED_WORD = re.compile(r"-\n(?<=[a-z]{2}-\n)(?=[a-z]{2})")
_MAX_BOILERPLATE_CHARACTERS = 300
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
    """The filters of one corpus, except deduplication, which needs all its documents."""

    settings: CorpusSettings
    terms: list[Term]
    benchmarks: BenchmarkIndex | None

    @property
    def names(self) -> list[str]:
        """The filters that are in use, in the order in which they run."""
        in_use = {
            "keywords": self.terms,
            "cleaning": True,
            "language": self.settings.language,
            "benchmarks": self.benchmarks,
            "length": self.settings.effective_min_tokens,
        }
        return [name for name, is_used in in_use.items() if is_used]

    def apply(self, document: Document, tally: Tally) -> str | None:
        """Return the document's cleaned text, or None if a filter drops it. Count all removals in `tally`."""
        size = len(document.text)
        if size > MAX_CHARACTERS:
            cause = f"is too large: {size:,} characters, over the limit of {MAX_CHARACTERS:,}. Split it."
            tally.skip(document.id, f"{document.id} {cause}")
            return None
        tally.count_read(document.text)
        if not self._is_on_topic(document):
            tally.drop("keywords", document.id, document.text)
            return None
        text = document.text
        # Each returns the text that is left, which is empty if it drops the document.
        for apply_filter in (self._clean, self._filter_language, self._decontaminate, self._filter_length):
            text = apply_filter(document.id, text, tally)
            if not text:
                return None
        return text

    @cached_property
    def _keyword_filter(self) -> KeywordFilter:
        # Built on first use, because it cannot be sent to a worker process.
        return KeywordFilter(self.terms, self.settings.keyword_rule)

    def _is_on_topic(self, document: Document) -> bool:
        # Journals and handbooks were chosen for their subject; a table of news was not.
        is_preselected = self.settings.kind == "academic" and not document.from_table
        return not self.terms or is_preselected or self._keyword_filter.accepts(document.text)

    def _clean(self, document_id: str, text: str, tally: Tally) -> str:
        cleaned = clean(text)
        if cleaned:
            tally.count_trimmed("cleaning", text, cleaned)
        else:
            tally.drop("cleaning", document_id, text, "no text is left")
        return cleaned

    def _filter_language(self, document_id: str, text: str, tally: Tally) -> str:
        if not self.settings.language:
            return text
        language = identify_language(text)
        remaining = remove_foreign_lines(text, language) if language == self.settings.language else ""
        if remaining:
            tally.count_trimmed("language", text, remaining)
        else:
            tally.drop("language", document_id, text, language)
        return remaining

    def _decontaminate(self, document_id: str, text: str, tally: Tally) -> str:
        overlap = self.benchmarks.find_overlap(text) if self.benchmarks else None
        if not overlap:
            return text
        extent = "the paragraph" if overlap.remaining else "the document"
        tally.add_sample("benchmarks", document_id, overlap.removed, f"{extent}, for text of {overlap.task}")
        if overlap.remaining:
            tally.count_trimmed("benchmarks", text, overlap.remaining)
        else:
            tally.count_dropped("benchmarks", text)
        return overlap.remaining

    def _filter_length(self, document_id: str, text: str, tally: Tally) -> str:
        if count_tokens(text) >= self.settings.effective_min_tokens:
            return text
        tally.drop("length", document_id, text, f"{count_tokens(text)} tokens")
        return ""


def clean(text: str) -> str:
    """Repair a text's encoding and its hyphenated words, and remove lines of boilerplate."""
    text = repair(text)
    if "-\n" in text:
        marked = _WRAPPED_WORD.sub(LINE_END_HYPHEN, text)
        dehyphenate = make_dehyphenator(marked)  # it learns from the text which words keep their hyphen
        text = dehyphenate(marked)
    return join_lines(line for line in text.split("\n") if not _is_boilerplate(line))


def _is_boilerplate(line: str) -> bool:
    if not line or len(line) > _MAX_BOILERPLATE_CHARACTERS:
        return False
    line = line.lower()
    if "@" in line and _EMAIL.search(line):
        return True
    return bool(_BOILERPLATE_START.match(line)) or any(phrase in line for phrase in _BOILERPLATE_PHRASES)
