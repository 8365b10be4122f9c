"""The findings file, which declares the shares, questions and targets to report."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import Field

from hub_release.classify.loading import Answers
from hub_release.core.bundled import find
from hub_release.core.errors import InputError, suggest
from hub_release.core.settings import Record, Settings, parse
from hub_release.core.yaml_files import read_lineage, read_yaml
from hub_release.predict.target_words import TargetWords

_FOLDER = "eval/findings"
_WIDEST = 0.5  # a wider interval says next to nothing


class Share(Settings):
    name: str = Field(pattern=r"^[^\W\d]\w*$")  # for the CSV columns
    title: str  # for the report
    explanation: str = ""  # for the report
    count: dict[str, str] = Field(min_length=1)  # by task, the labels that a counted paragraph has
    among: dict[str, str] = {}  # the same, for the paragraphs that it is a share of
    index: bool = False  # shows it from 0 to 1, not in percent

    def counts(self, answers: Answers) -> bool:
        wanted = (*self.among.items(), *self.count.items())
        return all(task in answers and label in answers[task].labels for task, label in wanted)


class FindingsFile(Settings):
    shares: list[Share] = []  # the shares of paragraphs to report
    language: str | None = None  # of the questions and the targets' words
    questions: dict[str, str] = {}  # the usual questions, by title
    targets: TargetWords | None = None  # lists of regular expressions


class Finding(Record):
    """One share of one file."""

    name: str
    title: str
    index: bool  # it is shown from 0 to 1, and not in percent
    count: int  # as labelled, before any correction
    of: int
    share: float | None = None  # None where there is nothing to count
    low: float | None = None  # None too where the classifier's mistakes were not measured
    high: float | None = None

    def shown(self) -> tuple[str, str]:
        """The share and its interval, for reading."""
        style = ".2f" if self.index else ".0%"
        if self.share is None:
            return "none", ""
        if self.low is None or self.high is None:
            return f"{self.share:{style}}", "not corrected for mistakes"
        interval = f"{self.low:{style}} to {self.high:{style}}"
        return "cannot say" if self.high - self.low > _WIDEST else f"{self.share:{style}}", interval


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
