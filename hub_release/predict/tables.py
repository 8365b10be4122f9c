"""The tables that `predict` writes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hub_release.classify.loading import Answers, Head
from hub_release.predict.analysis import Analysis
from hub_release.predict.documents import Document
from hub_release.predict.labelling import LabelledFile

Row = list[object]
_DIGITS = 4
_BEFORE_LABELS, _AFTER_LABELS = ("file", "row", "page", "text"), ("role", "truncated")  # in paragraphs.csv
_TARGET_FIELDS = ("percent", "target_year", "base_year", "text", "scope", "kind", "subject", "amount")


class Sheet(NamedTuple):
    columns: list[str]
    rows: Iterator[Row]
    carried: Sequence[str] = ()  # the other columns of a user's table, whose cells end each row


@dataclass
class Tables:
    analysis: Analysis

    def sheets(self) -> dict[str, Sheet]:
        sheets = {"targets": self._targets(), "possible_targets": self._possible_targets()}
        if self.analysis.questions:
            sheets["answers"] = self._answers()
        return sheets | {
            "findings": self._findings(),
            "summary": self._summary(),
            "paragraphs": self._paragraphs(),
        }

    def documents(self) -> Iterator[tuple[LabelledFile, Document]]:
        labelling = self.analysis.labelling
        return ((file, each) for file in labelling.files for each in labelling.documents(file))

    def _with_cells(self, own: list[str], rows: Iterable[tuple[Row, Document]]) -> Sheet:
        """A sheet that ends with the input tables' other columns. One named like ours gets `input_`."""
        others = list(
            dict.fromkeys(name for file in self.analysis.labelling.files for name in file.facts.columns)
        )
        carried: list[str] = []
        for name in others:
            while name.casefold() in map(str.casefold, own + carried):
                name = f"input_{name}"
            carried.append(name)
        return Sheet(own, ([*row, *map(document.cells.get, others)] for row, document in rows), carried)

    def _findings(self) -> Sheet:
        rows: Iterator[Row] = (
            [name, finding.name, finding.count, finding.of, finding.share, finding.low, finding.high]
            for name, own in self.analysis.findings.items()
            for finding in own
        )
        return Sheet(["file", "finding", "count", "of", "share", "low", "high"], rows)

    def _targets(self) -> Sheet:
        by_document = defaultdict(list)
        for name, found in self.analysis.results.items():
            for each in found.targets:
                fields = [getattr(each, key) for key in _TARGET_FIELDS]
                first, pages = min(each.pages, default=None), "; ".join(map(str, each.pages))
                by_document[name, each.row].append([name, each.row, first, *fields, pages])
        rows = (
            (row, each)
            for file, each in self.documents()
            for row in by_document.get((file.name, each.row), ())
        )
        return self._with_cells(["file", "row", "page", *_TARGET_FIELDS, "pages"], rows)

    def _possible_targets(self) -> Sheet:
        rows: Iterator[Row] = (
            [name, each.row, each.page, each.text, each.doubt]
            for name, found in self.analysis.results.items()
            for each in found.possible_targets
        )
        return Sheet(["file", "row", "page", "text", "doubt"], rows)

    def _answers(self) -> Sheet:
        def rows() -> Iterator[Row]:
            for name, found in self.analysis.results.items():
                for question, passages in found.answers.items():
                    for rank, each in enumerate(passages, 1):
                        match = "clear" if each.is_clear else "near"
                        yield [name, question, rank, each.page, each.text, each.row, each.headings, match]

        return Sheet(["file", "question", "rank", "page", "text", "row", "headings", "match"], rows())

    def _summary(self) -> Sheet:
        heads, shares = self.analysis.heads, self.analysis.declared.shares

        def rows() -> Iterator[tuple[Row, Document]]:
            for file, document in self.documents():
                findings = {each.name: each for each in self.analysis.findings_of(file, document)}
                body, pieces = len(document.body), len(document.paragraphs)
                row: Row = [file.name, document.row, file.facts.pages, body, pieces - body]
                for head in heads:
                    own = [findings[f"{head.name}:{label}"] for label in head.labels]
                    row += [each.count for each in own] + [each.share for each in own]
                row += (
                    getattr(findings[share.name], what)
                    for share in shares
                    for what in ("share", "low", "high")
                )
                yield row, document

        columns = ["file", "row", "pages", "paragraphs", "fragments_skipped"]
        for head in heads:
            columns += [f"{head.name}_{what}_{label}" for what in ("n", "share") for label in head.labels]
        columns += [f"{share.name}_{what}" for share in shares for what in ("share", "low", "high")]
        return self._with_cells(columns, rows())

    def _paragraphs(self) -> Sheet:
        def rows() -> Iterator[tuple[Row, Document]]:
            for file, document in self.documents():
                for each in document.paragraphs:
                    labels = _paragraph_cells(self.analysis.heads, each.answers)
                    cut = "yes" if each.is_truncated else None
                    yield [file.name, document.row, each.page, each.text, *labels, each.role, cut], document

        columns = list(_BEFORE_LABELS)
        for head in self.analysis.heads:
            columns.append(f"{head.name}_label" if head.name in _BEFORE_LABELS + _AFTER_LABELS else head.name)
            columns += [f"{head.name}_p_{label}" for label in head.labels]
        return self._with_cells([*columns, *_AFTER_LABELS], rows())


def _paragraph_cells(heads: Sequence[Head], known: Answers) -> Iterator[object]:
    for head in heads:
        answer = known.get(head.name)
        yield answer and "; ".join(answer.labels)
        yield from (answer and round(answer.probabilities[label], _DIGITS) for label in head.labels)
