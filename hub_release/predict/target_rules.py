"""The rules that read one sentence: which figures belong to one target, whose it is, and what it is of."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from hub_release.predict.target_words import TargetWords

YEAR = re.compile(
    r"(?:\b[FC]YE? ?)?(?<![\d$€£])(19[89]\d|20\d\d)(?:[/–-]\d\d)?(?![\ds]|[.,]\d)|\bFY ?['’]?(\d\d)\b"
)
_LINK = re.compile(r"(?:https?://|www\.)\S+")
_PERCENT = re.compile(  # of a range, the lower end
    r"(?<![\d.])(?:(?<!from )(\d\d)%?(?: ?[-–] ?| to )(?=\d\d))?(\d{1,3}(?:[.,]\d{1,2})?)"
    r"\s?(?:%|per\s?cent|pct\b)|\bhalv(?:e|ing)\b|\b(?:by|in) half\b",
    re.IGNORECASE,
)
_QUANTITY = re.compile(r"(?<![\d.,])\d[\d.,]* ?(?:(?:million|billion|thousand|m|bn) )?")
_NAME = re.compile(r"\b([A-Z][\w&.]+)(?:['’]s\b|(?= (?:ha[sd]|will|aims|plans|commit|pledge|announce|set)))")
_STARTING_VALUE = re.compile(r"\bfrom (\w+ )?[-−]?$", re.IGNORECASE)
_FILLER = re.compile(  # at either end of what a target is of
    r"^(?:\W|\b(?:an?|the|our|its|in|of|to|by|and|for|or more|(?:reduction|cut|decrease)s?)\b)+"
    r"|(?:[^\w)]|\b(?:an?|the|our|in|of|to|by|and|at least|more than|over|around"
    r"|about|approximately|(?:reduction )?(?:target|goal|ambition|commitment))\b)+$",
    re.IGNORECASE,
)
_PHRASE_END = re.compile(
    r"[.,:](?!\S| \d| [a-z]+(?:,| and))|[;(]"
    r"| (?:which|through|by \w+ing|from \d+|subject to|ha[sd]|is|covers|in line with)\b"
)
_REMAINDER = re.compile(r"to \S+ ?(?:%|per ?cent) of .{0,20}\d{4}")  # "to 40% of 2015 levels"
_REACH = 45  # characters, within which a word says what a year or a percentage is
_LONGEST_SUBJECT = 120
UNCLEAR, WITHDRAWN, NOT_OWN = "unclear", "may be denied, met or withdrawn", "may be somebody else's"


@dataclass(frozen=True)
class Figures:
    kind: str  # a named goal, `reduction`, `increase` or `other`
    percent: float | None
    amount: str  # with its unit, as written, where there is no percentage
    target_year: int | None
    base_year: int | None
    subject: str
    scope: str
    doubt: str  # why the sentence is quoted without these figures, or nothing


class Names(NamedTuple):
    own: Collection[str]
    others: Collection[str]


class _Year(NamedTuple):
    at: int
    value: int


class _Amount(NamedTuple):
    at: int
    end: int
    goal: str = ""
    percent: float | None = None


class Sentence:
    """A parsed sentence. Subjects are quoted from `_undated`, in which years and their cues are blank."""

    def __init__(self, text: str, words: TargetWords, names: Names) -> None:
        self._words, self._names = words, names
        self._plain = self._undated = " ".join(unicodedata.normalize("NFKC", _LINK.sub("", text)).split())
        self._deadlines, self.bases, self._other_years = list[_Year](), list[_Year](), list[_Year]()
        self._said: dict[str, list[re.Match[str]]] = {}
        self._sort_years()
        found = sorted(self._amounts())
        self.amounts = found[:1] + [each for before, each in pairwise(found) if each.at >= before.end]

    def says(self, what: str, start: int = 0, end: int | None = None) -> list[re.Match[str]]:
        """The words of one of the lists that begin in this part of the sentence."""
        if what not in self._said:
            self._said[what] = list(self._words.patterns[what].finditer(self._plain))
        return [
            each for each in self._said[what] if start <= each.start() and (end is None or each.start() < end)
        ]

    @property
    def takes_back(self) -> bool:
        """Whether it withdraws what the sentence before it said."""
        refers = re.search(r"\b(it|(this|that|these) (\w+ )?(target|goal|commitment)s?)\b", self._plain, re.I)
        return bool(refers and not self.amounts and self.says("withdrawals"))

    def figures(self, base_nearby: int | None, is_on_subject: bool) -> Iterator[Figures]:
        """The figures of each amount that is, or may be, a target on the subject."""
        breaks = [0, *(each.start() for each in self.says("clause_breaks")), len(self._plain)]
        edges = [_Amount(0, 0), *self.amounts, _Amount(len(self._plain), 0)]
        last: Figures | None = None
        if not self.amounts and self._deadlines and all(map(self.says, ("intentions", "subjects", "own"))):
            yield Figures("other", None, "", self._deadlines[0].value, None, "", "", UNCLEAR)
        for before, amount, after in zip(edges, self.amounts, edges[2:], strict=False):
            start, end = next(clause for clause in pairwise(breaks) if clause[1] > amount.at)
            left, right = max(start, before.end), min(end, after.at)
            if not (described := self._describe(amount, left, right, last, is_on_subject)):
                continue
            kind, subject, scope = described
            deadline = self._deadline(amount, start, right if amount.goal else end, last)
            base = None
            if kind in ("reduction", "increase"):
                base = self._base(amount, start, end) or base_nearby
            doubt = self._doubt(amount, right)
            if doubt == "" and (not deadline or (base or 0) >= deadline):
                doubt = UNCLEAR
            written = "" if amount.goal or amount.percent else self._plain[amount.at : amount.end]
            last = Figures(kind, amount.percent, written, deadline, base, subject, scope, doubt or "")
            if doubt is not None and (
                deadline or self._deadlines or (self._other_years and self.says("intentions"))
            ):
                yield last

    def _sort_years(self) -> None:
        """Sort the years into deadlines, base years and unexplained ones. Dates of events are left out."""
        cues = self._words.patterns
        for found in YEAR.finditer(self._plain):
            year, reach = _Year(found.start(), int(found[1] or f"20{found[2]}")), found.start() - _REACH
            due, since, dated = (
                cues[f"before_{what}"].search(self._plain, max(0, reach), found.start())
                for what in ("deadline", "base", "date")
            )
            level, named, cited = (
                cues[f"after_{what}"].match(self._plain, found.end())
                for what in ("base", "deadline", "citation")
            )
            is_label = self._plain.startswith(":", found.end()) and not re.search(
                r"[\d;]", self._plain[: year.at]
            )
            if not due and (level or (since and not named)):
                self.bases.append(year)
            elif due or ((named or is_label) and not dated):
                self._deadlines.append(year)
            elif not (dated or cited):
                self._other_years.append(year)
            start, end = (due or since or found).start(), (level if level and not due else found).end()
            self._undated = self._undated[:start] + " " * (end - start) + self._undated[end:]

    def _amounts(self) -> Iterator[_Amount]:
        """Each goal, percentage and quantity, but for starting values and mere parts of a whole."""
        for name in self._words.goals:
            yield from (_Amount(*goal.span(), goal=name) for goal in self.says(f"goals {name}"))
        found = [
            _Amount(*each.span(), percent=float((each[1] or each[2] or "50").replace(",", ".")))
            for each in _PERCENT.finditer(self._plain)
        ]
        for number in _QUANTITY.finditer(self._undated) if not found else ():
            if unit := self._words.patterns["units"].match(self._plain[number.end() :]):
                found.append(_Amount(number.start(), number.end() + unit.end()))
        for amount in found:
            is_part = self.says("portions", max(0, amount.at - _REACH // 2), amount.at)
            is_start = _STARTING_VALUE.search(self._plain, 0, amount.at)
            if not (is_part or is_start) and (amount.percent is None or 0 < amount.percent <= 100):
                yield amount

    def _describe(
        self, amount: _Amount, left: int, right: int, last: Figures | None, is_on_subject: bool
    ) -> tuple[str, str, str] | None:
        """The kind, the subject and the scope. None if the amount is about something else."""
        cuts, rises = self.says("reductions", left, amount.at + 1), self.says("increases", left, amount.at)
        verb = max(cuts + rises, key=re.Match.start, default=None)
        head = self._phrase(self._plain.find(" ", verb.start()), amount.at) if verb else ""
        tail = "" if re.match(r" *,| +and ", self._undated[amount.end :]) else self._phrase(amount.end, right)
        subject = head if self._is_subject(head) and not (amount.goal and tail) else tail or head
        if head and tail and subject == head and self._plain.startswith(" in ", amount.end):
            subject = f"{head} in {tail}"
        if not self._is_subject(subject) and not amount.goal:
            named = self.says("subjects", left, amount.at)
            if self.says("other_subjects", left, right) or (head and not named):
                return None
            if named:
                subject = self._phrase(named[0].start(), amount.at)
            elif last:
                subject = last.subject
            elif tail or not is_on_subject:
                return None
            elif earlier := self.says("subjects", 0, amount.at):
                subject = re.split(r"\W*\s", self._plain[earlier[-1].start() :])[0].lower()
        is_cut = verb in cuts or self._plain[amount.at - 1 : amount.at] in ("-", "−", "▲")
        is_cut |= not verb and not self._is_subject(tail) and last is not None and last.kind == "reduction"
        is_cut |= not verb and bool(self.says("reductions", 0, amount.at)) and not self._is_subject(tail)
        after = self._plain[amount.end : min(right, amount.end + _REACH)]
        if (
            amount.percent
            and re.match(r" (of|renewable|clean|green|electric)\b", after)
            and (head or verb not in cuts)
        ):
            is_cut = False  # a share, as in "65% of our suppliers"
        elif self.says("reductions", amount.end, amount.end + len(after)):
            is_cut = True
        is_rise = self._plain.endswith("by ", 0, amount.at) and bool(rises)
        is_rise |= not verb and last is not None and (last.kind, last.subject) == ("increase", subject)
        near = self.says("scope", max(left, amount.at - 2 * _REACH), min(right, amount.end + _REACH))
        scopes = [each[0] for each in self.says("scope") if each[0] in subject] + [each[0] for each in near]
        kind = amount.goal or ("reduction" if is_cut else "increase" if is_rise else "other")
        return kind, subject, scopes[0] if scopes else ""

    def _phrase(self, start: int, end: int) -> str:
        words = _FILLER.sub("", " ".join(re.sub(r"\([^()]*\)", "", self._undated[start:end]).split()))
        phrase = _FILLER.sub("", _PHRASE_END.split(words)[0])
        return (
            phrase if len(phrase) <= _LONGEST_SUBJECT else phrase[:_LONGEST_SUBJECT].rsplit(" ", 1)[0] + "…"
        )

    def _is_subject(self, phrase: str) -> bool:
        """Whether it is a subject: "energy use", but not "energy costs". A word in both lists is."""
        subject = self._words.patterns["subjects"].search(phrase)
        other = self._words.patterns["other_subjects"].search(phrase)
        if subject and other and other.start() != subject.start():
            return len(phrase[subject.start() : other.start()].split()) > 1
        return bool(subject)

    def _deadline(self, amount: _Amount, start: int, end: int, last: Figures | None) -> int | None:
        """The next deadline in the amount's clause, or else one that opens the clause or the sentence."""
        first = next(each.at for each in self.amounts if each.at >= start)
        opening = [
            year for year in self._deadlines if start <= year.at < first or year.at < self.amounts[0].at
        ]
        following = [year for year in self._deadlines if amount.at < year.at < end]
        if "respectively" in self._plain and len(self._deadlines) > 1:
            return None
        if opening and following and following[0].at > amount.end + _REACH / 2:
            if not any(amount.at < each.at < following[0].at for each in self.amounts):
                return None  # either may be its own
            following = []
        if following or opening:
            return (following[0] if following else opening[-1]).value
        if last and self.says("same_period", amount.end, end):
            return last.target_year
        unexplained = [
            year for year in self._other_years if amount.at - 8 < year.at < min(end, amount.end + _REACH)
        ]
        return unexplained[0].value if unexplained and self.says("intentions") else None

    def _base(self, amount: _Amount, start: int, end: int) -> int | None:
        """The sentence's only base year, or else the next in the amount's clause."""
        if len({year.value for year in self.bases}) == 1:
            return self.bases[0].value
        own = [year for year in self.bases if start <= year.at < end]
        return next(
            (year.value for year in own if year.at > amount.at), own[0].value if len(own) == 1 else None
        )

    def _doubt(self, amount: _Amount, right: int) -> str | None:
        """Why it may be no target: "" if it surely is one, and None for a result, forecast or another's."""
        aims, done = self.says("intentions", 0, amount.at), self.says("achievements", 0, amount.at)
        if done and (not aims or done[-1].start() > aims[-1].start()):
            return None
        if done and re.search(r"\bwith an? $", self._plain[: amount.at]):  # "beat our goal with a 60% cut"
            return None
        aims = aims or self.says("intentions", amount.end, right)
        if self.says("forecasts", aims[-1].end() if aims else 0, amount.at if aims else None):
            return None
        until = aims[-1].end() if aims else amount.at
        others = self.says("others", 0, until)
        named = [each for each in _NAME.finditer(self._plain) if each.start() < until]
        actor = max(others + self.says("own", 0, until) + named, key=re.Match.end, default=None)
        if actor in others:
            return None
        if actor in named and actor and actor[1] in self._names.others:
            return NOT_OWN
        for word in self.says("withdrawals"):  # one that stands before a later amount is about that one
            if word.start() < amount.at or word.start() > self.amounts[-1].at:
                return WITHDRAWN
        if _REMAINDER.match(self._plain, max(0, amount.at - 3)):
            return UNCLEAR
        if aims:
            is_own = self.says("own") or any(name in self._plain for name in self._names.own)
            return "" if is_own or self.bases or aims[-1][0] != "will be" else UNCLEAR
        verbs = self.says("reductions") + self.says("increases")
        opening = self._undated[: min([amount.at, *map(re.Match.start, verbs)])].rpartition(":")[2]
        return "" if len(re.findall(r"[a-z]{3,}", opening)) < 2 else UNCLEAR
