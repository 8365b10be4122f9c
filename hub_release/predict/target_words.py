"""The words of a domain and a language by which targets are known, as a findings file lists them."""

import re
from functools import cached_property
from typing import Annotated

from pydantic import AfterValidator

from hub_release.core.settings import Settings


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"{pattern!r} is no regular expression: {error}") from error
    return pattern


Patterns = list[Annotated[str, AfterValidator(_compiles)]]


class TargetWords(Settings):
    """eval/findings/climate.yaml explains each list."""

    subjects: Patterns
    other_subjects: Patterns = []
    goals: dict[str, Patterns] = {}
    units: Patterns = []
    scope: Patterns = []
    scope_numbers: dict[str, Patterns] = {}
    intentions: Patterns
    reductions: Patterns
    increases: Patterns = []
    achievements: Patterns = []
    forecasts: Patterns = []
    withdrawals: Patterns = []
    own: Patterns = []
    others: Patterns = []
    clause_breaks: Patterns = []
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
        """One pattern for each list. It matches from the start of a word, in any letter case."""

        def compiled(key: str, patterns: list[str]) -> re.Pattern[str]:
            before = r"[\s’']*" if key.startswith("after_") else r"(?:(?<![a-z])|(?![a-z]))"
            after = r"[\s:=(]*$" if key.startswith("before_") else ""
            return re.compile(f"{before}(?:{'|'.join(patterns) or '(?!)'}){after}", re.IGNORECASE)

        lists = {key: getattr(self, key) for key in type(self).model_fields}
        named = {
            f"{key} {name}": own for key in ("goals", "scope_numbers") for name, own in lists.pop(key).items()
        }
        return {key: compiled(key, patterns) for key, patterns in (lists | named).items()}
