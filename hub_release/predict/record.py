"""predict.json: what `predict` quoted and counted."""

from typing import Any, ClassVar

from pydantic import ConfigDict

from hub_release.core.records import Stored
from hub_release.core.settings import Record


class _OpenRecord(Record):
    """A record that keeps unknown keys, since formats up to 3 also stored parsed figures and intervals."""

    model_config = ConfigDict(extra="allow")


class Quotation(_OpenRecord):
    """A sentence that may state a target."""

    text: str
    pages: list[int]  # each page on which it starts
    row: int | None  # if it is from a table's cell


class Passage(_OpenRecord):
    """A paragraph, a footnote or a table's row that is near to a question."""

    text: str
    headings: str  # only in a document without pages
    excerpt: str  # from its sentence that is nearest to the question
    page: int | None  # of the excerpt
    row: int | None
    is_clear: bool  # a strong match: the reranker takes it for an answer

    @property
    def strength(self) -> str:
        """The word for the match in the outputs."""
        return "strong" if self.is_clear else "weak"


class ShareCount(_OpenRecord):
    """How many paragraphs of one file have a label, or all the labels of a declared share."""

    name: str  # a declared share's, or `task:label`
    title: str
    index: bool  # the share is shown from 0 to 1, and not in percent
    count: int  # the numerator
    of: int  # the denominator
    share: float | None = None  # count / of
    precision: float | None = None  # the classifier's on its test rows, in percent, if one label is counted
    recall: float | None = None

    @property
    def is_declared(self) -> bool:
        """Whether the findings file declares this share. The others are those of single labels."""
        return ":" not in self.name

    @property
    def as_text(self) -> str:
        """The counts and their ratio, such as "55 of 62 (89%)"."""
        counts = f"{self.count:,} of {self.of:,}"
        ratio_format = ".2f" if self.index else ".0%"
        return f"{counts} ({self.share:{ratio_format}})" if self.of else counts


class FileResults(_OpenRecord):
    """What is quoted from one file. In predict.json each list is cut short; the CSV files are whole."""

    targets: list[Quotation] = []
    about_targets: str = ""  # where else to look, or why they were not looked for
    answers: dict[str, list[Passage]] = {}  # by question, of those that it was asked; the nearest first
    no_shares: str = ""  # why its labels are not counted, if they are not


class PredictRecord(Stored, _OpenRecord):
    """The content of predict.json: what one run quoted and counted, and with which classifier."""

    FORMAT: ClassVar[int] = 4

    model: str
    is_toy: bool = False
    notes: list[str]
    heads: list[dict[str, Any]]  # the classifier's tasks: each `task`, and a `record` of its test scores
    documents: int  # files of prose, and rows of tables
    pages: int
    paragraphs: int  # that were labelled
    skipped: dict[str, str]  # why, by file
    findings: dict[str, list[ShareCount]]  # by file: the declared shares, and then each label's
    targets: dict[str, int]  # how many rows targets.csv has, by file
    files: list[str]  # the other outputs, which a later run may replace
    results: dict[str, FileResults] = {}  # by file
    questions: dict[str, str] = {}  # by title

    @classmethod
    def migrated(cls, content: dict[str, Any], version: int) -> dict[str, Any]:
        """Convert the content of format `version` to the next format."""
        if version == 1:
            return content | {"findings": {}, "targets": {}, "files": ["paragraphs.csv", "summary.csv"]}
        if version == 3:
            findings = {
                name: list(map(_migrate_share, counts)) for name, counts in content["findings"].items()
            }
            return content | {"findings": findings}
        return content


def _migrate_share(share_count: dict[str, Any]) -> dict[str, Any]:
    """Make `share` the plain ratio. In format 3 it was an estimate, which is kept as `corrected_share`."""
    share = round(share_count["count"] / share_count["of"], 4) if share_count["of"] else None
    return share_count | {"share": share, "corrected_share": share_count.get("share")}
