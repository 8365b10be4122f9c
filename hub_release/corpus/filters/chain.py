"""The filters that judge one document at a time, cheapest first."""

from dataclasses import dataclass
from functools import cached_property

from hub_release.corpus.datasheet import Tally
from hub_release.corpus.documents import Document, count_tokens
from hub_release.corpus.filters.cleaning import clean
from hub_release.corpus.filters.decontamination import BenchmarkIndex
from hub_release.corpus.filters.keywords import KeywordFilter, Term
from hub_release.corpus.filters.language import language_of, without_foreign_lines
from hub_release.corpus.settings import CorpusSettings

MAX_CHARACTERS = 20_000_000  # hashing a document takes about 24 bytes a character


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
