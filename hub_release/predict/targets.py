"""Quotes the sentences that may state a target. Nothing is concluded from them."""

import re
from collections.abc import Iterator
from functools import cached_property

from hub_release.core.settings import Settings
from hub_release.predict.documents import InputDocument
from hub_release.predict.record import Quotation
from hub_release.readers.documents.blocks import SENTENCE_END

_QUOTED_ROLES = ("body", "footnote", "heading", "fragment", "caption")


class TargetPatterns(Settings):
    """Regular expressions that match from the start of a word, in any letter case."""

    subjects: list[re.Pattern[str]]  # a sentence is quoted if it matches one pattern of each list
    years: list[re.Pattern[str]]  # a sentence is quoted if it matches one pattern of each list
    figures: list[re.Pattern[str]]  # a sentence is quoted if it matches one pattern of each list
    intentions: list[re.Pattern[str]]  # a sentence is quoted if it matches one pattern of each list

    @cached_property
    def joined(self) -> dict[str, re.Pattern[str]]:
        """Each list as one pattern. Years come first, since they rule out most sentences."""
        return {key: _join(getattr(self, key)) for key in ("years", "subjects", "figures", "intentions")}

    @cached_property
    def highlighted(self) -> re.Pattern[str]:
        """The pattern of what the report marks in a quotation: figures and years."""
        return _join([*self.figures, *self.years])


def _join(patterns: list[re.Pattern[str]]) -> re.Pattern[str]:
    alternatives = "|".join(pattern.pattern for pattern in patterns)
    return re.compile(rf"(?<!\w)(?:{alternatives})", re.IGNORECASE)


def quote_targets(document: InputDocument, patterns: TargetPatterns) -> list[Quotation]:
    """Return each sentence that matches all four patterns once, with every page that it starts on."""
    quotations: dict[str, Quotation] = {}  # by their text without case, spaces and last mark
    for paragraph in document.paragraphs:
        if paragraph.role not in _QUOTED_ROLES:
            continue
        for offset, sentence in paragraph.sentences():
            if all(pattern.search(sentence) for pattern in patterns.joined.values()):
                key = re.sub(r"\s+|\W$", "", sentence.casefold())
                quotation = quotations.setdefault(key, Quotation(text=sentence, pages=[], row=document.row))
                page = paragraph.page_at(offset)
                if page and page not in quotation.pages:
                    quotation.pages.append(page)
    return sorted(quotations.values(), key=lambda quotation: _sort_key(quotation.text, patterns))


def _sort_key(text: str, patterns: TargetPatterns) -> tuple[bool, float]:
    """Put whole sentences before labels of charts, and among each the densest in figures first."""
    is_label = not SENTENCE_END.search(text)  # and so it may not say whose target it is
    figure_density = sum(len(match[0]) for match in patterns.highlighted.finditer(text)) / len(text)
    return is_label, -figure_density


def pages_with_target_tables(document: InputDocument, patterns: TargetPatterns) -> Iterator[int | None]:
    """Yield the pages that name a subject and have a table's row with a year and a word of intention."""
    joined = patterns.joined
    paragraphs = document.paragraphs
    pages_with_subject = {
        paragraph.page for paragraph in paragraphs if joined["subjects"].search(paragraph.text)
    }
    for paragraph in paragraphs:
        is_candidate = paragraph.role == "table" and paragraph.page in pages_with_subject
        if is_candidate and all(
            joined[key].search(paragraph.with_headings) for key in ("years", "intentions")
        ):
            yield paragraph.page
