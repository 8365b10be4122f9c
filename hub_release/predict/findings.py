"""Findings: shares of paragraphs that a YAML file declares, with Wilson confidence intervals."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

from pydantic import Field

from hub_release.core.bundled import find
from hub_release.core.errors import InputError, suggest
from hub_release.core.settings import Record, Settings, parse
from hub_release.core.yaml_files import read_lineage, read_yaml
from hub_release.predict.documents import Answers
from hub_release.predict.targets import TargetWords

_FOLDER = "eval/findings"
_Z = 1.959964  # for 95%


class Share(Settings):
    name: str = Field(pattern=r"^[^\W\d]\w*$")
    title: str
    explanation: str = ""
    count: dict[str, str] = Field(min_length=1)
    among: dict[str, str] = {}
    index: bool = False

    def applies_to(self, answers: Answers) -> bool:
        return self.count.keys() <= answers.keys() and _has(answers, self.among)

    def counts(self, answers: Answers) -> bool:
        return self.applies_to(answers) and _has(answers, self.count)


def _has(answers: Answers, labels: Mapping[str, str]) -> bool:
    return all(task in answers and label in answers[task].labels for task, label in labels.items())


class FindingsFile(Settings):
    shares: list[Share] = []
    targets: TargetWords | None = None


class Finding(Record):
    """One share of one file."""

    name: str
    title: str
    index: bool  # it is shown from 0 to 1, and not in percent
    count: int
    of: int
    share: float | None = None  # None where there is nothing to count
    low: float | None = None
    high: float | None = None

    @classmethod
    def counted(cls, kind: Share, count: int, of: int) -> Self:
        bare = cls(name=kind.name, title=kind.title, index=kind.index, count=count, of=of)
        if not of:
            return bare
        centre = (count + _Z**2 / 2) / (of + _Z**2)
        half = _Z * math.sqrt(count * (of - count) / of + _Z**2 / 4) / (of + _Z**2)
        figures = {"share": count / of, "low": centre - half, "high": centre + half}
        return bare.model_copy(update={key: abs(round(value, 4)) for key, value in figures.items()})

    def shown(self) -> tuple[str, str]:
        """The share and its interval, for reading."""
        if self.share is None:
            return "none", ""
        style = ".2f" if self.index else ".0%"
        return f"{self.share:{style}}", f"{self.low:{style}} to {self.high:{style}}"


class Tally:
    """Counts paragraphs as they pass."""

    def __init__(self, shares: Sequence[Share]) -> None:
        self._shares, self._count, self._of = shares, Counter[str](), Counter[str]()

    def add(self, paragraphs: Iterable[Answers]) -> "Tally":
        for answers in paragraphs:
            for share in self._shares:
                if share.applies_to(answers):
                    self._of[share.name] += 1
                    self._count[share.name] += _has(answers, share.count)
        return self

    def findings(self) -> list[Finding]:
        return [Finding.counted(each, self._count[each.name], self._of[each.name]) for each in self._shares]


def load_findings(name: str | Path) -> FindingsFile:
    """A file that `extends` another replaces its shares, and only those target words that it gives."""
    path = find("findings file", name, _FOLDER)
    content: dict[str, object] = {}
    for own in read_lineage(path, "findings file", _FOLDER, lambda file: read_yaml(file, True)):
        inherited, words = content.get("targets"), own.get("targets")
        content |= own
        if isinstance(inherited, dict) and isinstance(words, dict):
            content["targets"] = inherited | words
    found = parse(FindingsFile, content, path)
    if len({share.name for share in found.shares}) < len(found.shares):
        raise InputError(f"{path} has two shares of one name. Rename one.")
    return found


def why_unanswered(share: Share, labels: Mapping[str, Sequence[str]]) -> str | None:
    """What a model with these labels, by task, lacks for the share."""
    for task, label in (*share.count.items(), *share.among.items()):
        if task not in labels:
            return f"it needs the task '{task}'. {suggest(task, labels)}"
        if label not in labels[task]:
            return f"{task} has no label '{label}'. {suggest(label, labels[task])}"
    return None


def label_shares(labels: Mapping[str, Sequence[str]]) -> list[Share]:
    """A share for each label, of the paragraphs to which its task applies."""
    return [
        Share.model_construct(name=f"{task}:{label}", title=f"{task}: {label}", count={task: label})
        for task, own in labels.items()
        for label in own
    ]
