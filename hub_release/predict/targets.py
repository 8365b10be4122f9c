"""Stated targets, found by rules: a percentage or a named goal, its deadline and its base year."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from hub_release.core.settings import Settings

_SENTENCE_BREAK = re.compile(
    r"""(?<!\bvs)(?<!\bp)(?<!\bpg)(?<!\bco)(?<!\bInc)(?<!\bLtd)(?<!\b[A-Z])[.!?]["”’')*]*\s+(?=[^a-z\d\s/,)])|[。\n]"""
)
_LINK = re.compile(r"(?:https?://|www\.)\S+")
_NUMBER = r"\d{1,3}(?:[.,]\d{1,2})?"
_PERCENT = re.compile(  # of a range, the lower end
    rf"(?<![\d.])(?:(\d\d)(?: ?[-–] ?| to )(?=\d\d))?({_NUMBER})\s?(?:%|per\s?cent|pct\b|pro[zc]ent)",
    re.IGNORECASE,
)
_YEAR = re.compile(r"(?:\b[FC]YE? ?)?(?<![\d$€£])(19[89]\d|20\d\d)(?!\d|[.,]\d)|\bFY ?['’]?(\d\d)\b")
_REACH = 45  # characters, within which a word says what a year or a percentage is
_LONGEST_SENTENCE = 1500
_SHORTEST_SPAN = 4  # years; a shorter one without a word of intention is likely a comparison of results


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"{pattern!r} is no regular expression: {error}") from error
    return pattern


Patterns = list[Annotated[str, AfterValidator(_compiles)]]


def _any_of(patterns: Sequence[str], before: str = "(?<![a-z])", after: str = "") -> re.Pattern[str]:
    return re.compile(f"{before}(?:{'|'.join(patterns) or '(?!)'}){after}", re.IGNORECASE)


class TargetWords(Settings):
    """The words of a domain and a language by which targets are known."""

    subjects: Patterns
    other_subjects: Patterns = []
    goals: dict[str, Patterns] = {}
    scope: Patterns = []
    intentions: Patterns
    reductions: Patterns
    achievements: Patterns = []
    forecasts: Patterns = []
    portions: Patterns = []
    same_period: Patterns = []
    before_date: Patterns = []
    before_deadline: Patterns
    after_deadline: Patterns = []
    before_base: Patterns = []
    after_base: Patterns = []
    after_citation: Patterns = []

    @cached_property
    def patterns(self) -> dict[str, re.Pattern[str]]:
        def compiled(key: str, patterns: Sequence[str]) -> re.Pattern[str]:
            if key.startswith("before_"):
                return _any_of(patterns, after=r"[\s:=(]*$")
            return (
                _any_of(patterns, before=r"(?:[/–-]\d{2,4})?[\s’']*")
                if key.startswith("after_")
                else _any_of(patterns)
            )

        lists = {key: value for key, value in dict(self).items() if key in type(self).model_fields}
        goals = {f"goal {name}": patterns for name, patterns in lists.pop("goals").items()}
        return {key: compiled(key, patterns) for key, patterns in (lists | goals).items()}


@dataclass(frozen=True)
class Target:
    kind: str  # a named goal, `reduction` or `other`
    percent: float | None
    target_year: int
    base_year: int | None
    scope: str
    text: str
    opening: str  # the sentence up to it, which is the same in each item if it stands in a list's lead-in


class _Year(NamedTuple):
    at: int
    value: int
    is_cued: bool = True


class _Amount(NamedTuple):
    at: int
    kind: str
    percent: float | None


class _Sentence:
    def __init__(self, text: str, words: TargetWords) -> None:
        self.text, self.words = text, words
        self.plain = " ".join(unicodedata.normalize("NFKC", _LINK.sub("", text)).split())
        self.is_intended = bool(self.says("intentions"))
        self.deadlines, self.bases = self._years()
        self.amounts = self._amounts()

    def says(self, what: str) -> list[re.Match[str]]:
        return list(self.words.patterns[what].finditer(self.plain))

    def scope_near(self, at: int) -> str:
        scopes = self.says("scope")
        earlier = [scope for scope in scopes if scope.start() < at + _REACH / 2]
        return earlier[-1][0] if earlier else scopes[0][0] if scopes else ""

    def _years(self) -> tuple[list[_Year], list[_Year]]:
        """The deadlines and the base years. Of years that no word explains, the earliest is the base."""
        cues, deadlines, bases, others = self.words.patterns, list[_Year](), list[_Year](), list[_Year]()
        for found in _YEAR.finditer(self.plain):
            before, after = (
                self.plain[max(0, found.start() - _REACH) : found.start()],
                self.plain[found.end() :],
            )
            year = _Year(found.start(), int(found[1] or f"20{found[2]}"))
            if cues["before_deadline"].search(before):
                deadlines.append(year)
            elif cues["after_base"].match(after) or cues["before_base"].search(before):
                bases.append(year)
            elif cues["after_deadline"].match(after):
                deadlines.append(year)
            elif not (cues["after_citation"].match(after) or cues["before_date"].search(before)):
                others.append(year._replace(is_cued=False))
        values = [year.value for year in deadlines + bases + others]
        if not bases and others and min(values) <= max(values) - _SHORTEST_SPAN:
            bases = [year for year in others if year.value == min(values)]
        start = max((year.value for year in bases), default=0)
        soonest = start + (1 if self.is_intended else _SHORTEST_SPAN)
        if bases or self.is_intended:
            deadlines += [year for year in others if year.value >= soonest]
        return sorted(deadlines), bases

    def _amounts(self) -> list[_Amount]:
        """Each goal, and each percentage that is neither an achievement nor a mere part."""
        found = [
            _Amount(goal.start(), name, None)
            for name in self.words.goals
            for goal in self.says(f"goal {name}")
        ]
        verbs = sorted(
            [(word.start(), False) for what in ("intentions", "reductions") for word in self.says(what)]
            + [(word.start() + 1, True) for word in self.says("achievements")]
        )
        percents = list(_PERCENT.finditer(self.plain))
        for percent, following in zip_longest(percents, percents[1:]):
            at, value = percent.start(), float((percent[1] or percent[2]).replace(",", "."))
            end = min(following.start() if following else len(self.plain), percent.end() + _REACH)
            is_due = any(year.is_cued and at < year.at < end for year in self.deadlines)
            is_past = not is_due and next((past for place, past in reversed(verbs) if place < at), False)
            is_portion = any(0 < at - word.start() < _REACH / 3 for word in self.says("portions"))
            is_cut = self.says("reductions") or self.plain[at - 1 : at] in ("-", "−", "▲")
            if value <= 100 and not (is_past or is_portion):
                found.append(_Amount(at, "reduction" if is_cut else "other", value))
        return sorted(found, key=lambda amount: amount.at)


def find_targets(text: str, words: TargetWords) -> Iterator[Target]:
    """A text that names no subject at all gives only reductions with both their years."""
    is_on_subject = words.patterns["subjects"].search(text)
    if not _YEAR.search(text) or (not is_on_subject and words.patterns["other_subjects"].search(text)):
        return
    sentences = [_Sentence(part, words) for part in _sentences(text)]
    for place, sentence in enumerate(sentences):
        nearby = [*reversed(sentences[max(0, place - 3) : place]), *sentences[place + 1 : place + 4]]
        if sentence.amounts and (sentence.is_intended or not sentence.says("forecasts")):
            for target in _targets_of(sentence, nearby):
                if is_on_subject or (target.kind == "reduction" and target.base_year):
                    yield target


def _targets_of(sentence: _Sentence, nearby: Sequence[_Sentence]) -> Iterator[Target]:
    """A reduction may take a year from a sentence nearby, unless that year belongs to another target."""
    amounts, deadlines = sentence.amounts, sentence.deadlines
    years_lead = bool(deadlines) and deadlines[0].at < amounts[0].at and deadlines[-1].at < amounts[-1].at
    shares_period = bool(sentence.says("same_period"))
    lenders = [other for other in nearby if shares_period or not any(each.percent for each in other.amounts)]
    goals_seen = set[tuple[str, int]]()
    for at, kind, percent in amounts:
        base = _nearest(sentence.bases, at, prefer_later=True)
        deadline = _nearest([year for year in deadlines if percent or year.is_cued], at, not years_lead)
        if kind == "reduction":
            if base or sentence.is_intended or shares_period:
                deadline = deadline or next(
                    (each.deadlines[0].value for each in lenders if each.deadlines), None
                )
            base = base or next((each.bases[0].value for each in lenders if each.bases), None)
        elif not (sentence.is_intended or (percent and any(year.is_cued for year in deadlines) and base)):
            continue
        base = base if percent else None
        if deadline and (base or 0) < deadline and (kind, deadline) not in goals_seen:
            goals_seen |= set() if percent else {(kind, deadline)}
            yield Target(
                kind, percent, deadline, base, sentence.scope_near(at), sentence.text, sentence.plain[:at]
            )


def _sentences(text: str) -> Iterator[str]:
    start = 0
    for end in (*(found.end() for found in _SENTENCE_BREAK.finditer(text)), len(text)):
        for at in range(start, end, _LONGEST_SENTENCE):
            if sentence := text[at : min(end, at + _LONGEST_SENTENCE)].strip():
                yield sentence
        start = end


def _nearest(years: Sequence[_Year], at: int, prefer_later: bool) -> int | None:
    later, earlier = [year for year in years if year.at > at], [year for year in years if year.at < at][::-1]
    return next((year.value for year in (later + earlier if prefer_later else earlier + later)), None)
