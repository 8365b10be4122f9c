"""A document's targets, each once with all its pages, and the sentences that only may state one."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import NamedTuple

from hub_release.core.settings import Record
from hub_release.predict.documents import Document, Paragraph
from hub_release.predict.target_rules import UNCLEAR, WITHDRAWN, YEAR, Figures, Names, Sentence
from hub_release.predict.target_words import TargetWords

_SENTENCE_BREAK = re.compile(
    r"""(?<!\bvs)(?<!\bp)(?<!\bpg)(?<!\bco)(?<!\bInc)(?<!\bLtd)(?<!\b[A-Z])[.!?]["”’')*]*\s+(?=[^a-z\d\s/,)])"""
    r"|(?<![a-z,] )(?<![a-z,])\n|\n(?=\W|\d{4}:|\d\.|[A-Z][a-z]* [a-z])"  # but no wrapped line
)
_PAST_YEAR = re.compile(r"\b[Ii]n (?:fiscal |FY ?)?(20\d\d)\b")
_IN_ANY_SUBJECT = re.compile("across|within|their|absolute|total|reduc|target|ambition|commit|gases")
_EXCLUSION = re.compile(r"\bexcluding [^.,;()]{3,60}(?=[.,;)]\W*$)")  # at the end of a sentence
_LONGEST_SENTENCE = 1500
_OFTEN = 5  # mentions, from which a name is the author's, and a year that of the report
_SENTENCES, _DISPLAYS = ("body", "footnote"), ("table", "heading", "fragment", "caption")


class Target(Record):
    kind: str  # a named goal, `reduction`, `increase` or `other`
    percent: float | int | None
    amount: str
    target_year: int
    base_year: int | None
    subject: str
    scope: str
    text: str
    pages: list[int]
    row: int | None

    @property
    def headline(self) -> str:
        size = f"{self.percent}%" if self.percent else self.amount
        what = self.kind.capitalize() if not size else size if self.kind == "other" else f"{size} {self.kind}"
        base = re.search(rf"{self.base_year}/\d\d\b", self.text)  # a financial year, as it is written
        since = f", from {base[0] if base else self.base_year}" if self.base_year else ""
        return f"{what} by {self.target_year}{since}"

    @property
    def summary(self) -> str:
        return f"{self.headline}: {self.subject}" if self.subject else self.headline


class PossibleTarget(Record):
    text: str
    doubt: str
    page: int | None
    row: int | None


class Mention(NamedTuple):
    figures: Figures
    text: str
    page: int | None


def find_targets(document: Document, words: TargetWords) -> tuple[list[Target], list[PossibleTarget]]:
    """The targets, and each other sentence that may state one."""
    mentions = list(_mentions(document, words))
    times = Counter(each.text for each in set(mentions))
    withdrawn = [each for each in mentions if each.figures.doubt == WITHDRAWN and times[each.text] == 1]
    groups: list[list[Mention]] = []
    possible: dict[str, Mention] = {}
    for mention in sorted(mentions, key=lambda each: (bool(each.figures.doubt), not each.figures.subject)):
        figures = mention.figures
        same = next(
            (group for group in groups if all(_is_same(figures, each.figures, words) for each in group)), None
        )
        if any(_is_same(figures, each.figures, words) for each in withdrawn):
            possible.setdefault(mention.text, mention._replace(figures=replace(figures, doubt=WITHDRAWN)))
        elif same and (not figures.doubt or (figures.doubt == UNCLEAR and figures.subject)):
            same.append(mention)
        elif figures.doubt:
            possible.setdefault(mention.text, mention)
        else:
            groups.append([mention])
    targets = [_merged(group, document.row) for group in groups]
    targets.sort(key=lambda target: target.pages[:1])
    quoted = {each.text for group in groups for each in group}
    return targets, [
        PossibleTarget(text=text, doubt=figures.doubt, page=page, row=document.row)
        for figures, text, page in sorted(possible.values(), key=lambda each: each.page or 0)
        if text not in quoted
    ]


def table_pages(document: Document, words: TargetWords) -> set[int | None]:
    """Where a table speaks of targets on the subject. Rules do not read a table's figures."""
    rows = (each for each in document.paragraphs if each.role == "table")
    cues = [words.patterns["subjects"], words.patterns["intentions"]]
    return {row.page for row in rows if all(cue.search(row.in_context) for cue in cues)}


def _mentions(document: Document, words: TargetWords) -> Iterator[Mention]:
    whole = " ".join(each.text for each in document.body)
    names, years = _names(whole, words), Counter(map(int, _PAST_YEAR.findall(whole)))
    written = next((year for year, count in years.most_common(1) if count >= _OFTEN), 0)
    for paragraph in document.paragraphs:
        is_prose = paragraph.role in _SENTENCES
        is_display = paragraph.role in _DISPLAYS and words.patterns["intentions"].search(paragraph.in_context)
        if not ((is_prose or is_display) and YEAR.search(paragraph.text)):
            continue
        for at, text, figures in _in_paragraph(paragraph, words, names):
            latest = figures.target_year or max(map(int, re.findall(r"20\d\d", text)), default=0) - 1
            if latest >= written:
                doubt = figures.doubt or ("" if is_prose else UNCLEAR)
                yield Mention(replace(figures, doubt=doubt), text, paragraph.page_at(at))


def _in_paragraph(
    paragraph: Paragraph, words: TargetWords, names: Names
) -> Iterator[tuple[int, str, Figures]]:
    """A sentence without amounts may give the base year of its neighbours' targets, or withdraw them."""
    texts = dict(sentences(paragraph.text))
    parsed = [Sentence(text, words, names) for text in texts.values()]
    remarks = [each for each in parsed if not each.amounts]
    bases = {year.value for each in parsed for year in each.bases}
    base = (
        bases.pop()
        if len(bases) == 1 and any(each.bases and each.says("same_period") for each in remarks)
        else None
    )
    is_on_subject = bool(words.patterns["subjects"].search(paragraph.in_context))
    is_dropped = words.patterns["withdrawals"].search(" ".join(paragraph.headings))
    for place, (at, text) in enumerate(texts.items()):
        taken_back = any(each.takes_back for each in parsed[place + 1 : place + 2])
        for figures in parsed[place].figures(base, is_on_subject):
            yield at, text, replace(figures, doubt=WITHDRAWN) if is_dropped or taken_back else figures


def _names(text: str, words: TargetWords) -> Names:
    """A text that says "we" calls itself by its commonest names. In any other, each name may be its own."""
    counts = Counter(re.findall(r"[\w&]{2,}", text))
    names = {word for word in counts if word[0].isupper() and word.lower() not in counts}
    names = {
        name for name in names if not any(words.patterns[what].match(name) for what in ("subjects", "own"))
    }
    most = max(map(counts.__getitem__, names), default=0)
    own = {name for name in names if 3 * counts[name] >= most}
    return Names(own if most >= _OFTEN else (), names - own if re.search(r"\b([Ww]e|[Oo]ur)\b", text) else ())


def _is_same(a: Figures, b: Figures, words: TargetWords) -> bool:
    """Whether two mentions have the same figures, and nothing that tells them apart."""
    sizes = {each.percent or re.split(r"[^\d.,]", each.amount)[0] or each.kind for each in (a, b)}
    if a.target_year != b.target_year or len(sizes) > 1:
        return False
    topics, scopes, bases, stems = zip(_marks(a, words), _marks(b, words), strict=True)
    if any(one and other and not one & other for one, other in (topics, bases)):
        return False
    if all(scopes) and (a.percent or scopes[0] != scopes[1]):
        return scopes[0] == scopes[1]
    shared = len(stems[0] & stems[1])  # a goal is often set for several things, so it must be more alike
    return not all(stems) or shared >= (1 if a.percent or a.amount else len(stems[0] | stems[1]) / 2)


def _marks(figures: Figures, words: TargetWords) -> list[set[str]]:
    """The topics, the scopes' numbers, the base year, and the stems of the subject's other words."""
    implied = (
        key for key in words.scope_numbers if words.patterns[f"scope_numbers {key}"].search(figures.scope)
    )
    scopes = set(re.findall(r"\d", " ".join([figures.scope, *implied])))
    rest = re.findall(r"\b[a-z]{5,}", words.patterns["subjects"].sub("", figures.subject.lower()))
    return [
        {topic for topic in words.subjects if re.search(topic, figures.subject, re.IGNORECASE)},
        scopes,
        {str(figures.base_year)} if figures.base_year else set(),
        {word[:5] for word in rest if not _IN_ANY_SUBJECT.match(word)}
        | (set() if figures.percent else scopes),
    ]


def _merged(mentions: list[Mention], row: int | None) -> Target:
    """The fullest mention is quoted, so that each figure can be seen in its sentence."""
    sure = [each for each in mentions if not each.figures.doubt]
    best = max(
        sure,
        key=lambda each: (
            bool(each.figures.base_year),
            each.figures.kind,
            bool(each.figures.subject),
            -len(each.text),
        ),
    )
    percent = best.figures.percent
    figures = asdict(best.figures)
    figures["percent"] = int(percent) if percent and percent.is_integer() else percent
    del figures["doubt"]
    if (limit := _EXCLUSION.search(best.text)) and limit[0] not in best.figures.subject:
        figures["subject"] += f" ({limit[0]})"
    return Target(
        **figures, text=best.text, pages=sorted({each.page for each in mentions if each.page}), row=row
    )


def sentences(text: str) -> Iterator[tuple[int, str]]:
    """The sentences of a text, each with its offset. A very long one comes in parts."""
    start = 0
    for end in (*(found.end() for found in _SENTENCE_BREAK.finditer(text)), len(text)):
        for at in range(start, end, _LONGEST_SENTENCE):
            if sentence := text[at : min(end, at + _LONGEST_SENTENCE)].strip():
                yield at, sentence
        start = end
