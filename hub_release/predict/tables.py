"""The tables that `predict` writes. Each is one pass over the stored documents."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from hub_release.predict.documents import Answers, Document
from hub_release.predict.findings import Finding, Share, Tally, label_shares
from hub_release.predict.labelling import LabelledFile, Labelling
from hub_release.predict.questions import best_passages
from hub_release.predict.targets import Target, TargetWords, find_targets

if TYPE_CHECKING:
    from hub_release.classify.loading import Head
    from hub_release.encoder.classifier import Features

Row = list[object]
_DIGITS = 4
_PARAGRAPH_COLUMNS = ("file", "row", "page", "text", "role")


class Sheet(NamedTuple):
    columns: list[str]
    rows: Iterator[Row]


def document_targets(document: Document, words: TargetWords | None) -> list[tuple[int | None, Target]]:
    """Each target once for each page. A table's cell is read whole, and gives each set of figures once."""
    texts = [(paragraph.page, paragraph.text) for paragraph in document.body]
    if document.row:
        texts = [(None, "\n".join(text for _, text in texts))]
    same: dict[tuple[object, ...], list[tuple[int | None, Target]]] = defaultdict(list)
    for page, text in texts:
        for each in find_targets(text, words) if words else ():
            key = page, each.percent or each.kind, each.target_year, None if document.row else each.opening
            same[key].append((page, each))
    merged = []
    for mentions in same.values():
        bases = dict.fromkeys(each.base_year for _, each in mentions if each.base_year)
        for base in bases or [None]:  # a mention without a base year repeats one that has it
            own = [(page, each) for page, each in mentions if each.base_year == base]
            scopes = {each.scope.lower(): each.scope for _, each in own if each.scope}
            merged.append((own[0][0], replace(own[0][1], scope="; ".join(scopes.values()))))
    return merged


@dataclass
class Tables:
    labelling: Labelling
    heads: "Sequence[Head]"
    shares: Sequence[Share]  # the declared ones that these heads can answer
    target_words: TargetWords | None
    questions: Sequence[str]
    embeddings: "Features | None" = None

    def sheets(self) -> dict[str, Sheet]:
        sheets = {"findings": self._findings(), "targets": self._targets()}
        if self.questions:
            sheets["answers"] = self._answers()
        return sheets | {"summary": self._summary(), "paragraphs": self._paragraphs()}

    @cached_property
    def all_shares(self) -> list[Share]:
        return [*self.shares, *label_shares({head.name: head.labels for head in self.heads})]

    @cached_property
    def findings(self) -> dict[str, list[Finding]]:
        """By file, in the order of `all_shares`. A table's rows are pooled."""
        return {
            file.name: Tally(self.all_shares).add(_answers(self.labelling.documents(file))).findings()
            for file in self.labelling.files
        }

    def totals(self) -> tuple[int, int, int]:
        """The documents, their counted paragraphs, and those of them that were truncated."""
        documents = paragraphs = cut = 0
        for _, document in self._documents():
            documents += 1
            for answers in _answers([document]):
                paragraphs += 1
                cut += any(answer.truncated for answer in answers.values())
        return documents, paragraphs, cut

    def _documents(self) -> Iterator[tuple[LabelledFile, Document]]:
        return ((file, each) for file in self.labelling.files for each in self.labelling.documents(file))

    def _with_cells(self, own: Sequence[str], rows: Iterable[tuple[Row, Document]]) -> Sheet:
        """A table's other columns come last. One that is named as one of ours gets `input_` in front."""
        carried = list(dict.fromkeys(name for file in self.labelling.files for name in file.facts.columns))
        columns = list(own)
        for name in carried:
            while name.casefold() in map(str.casefold, columns):
                name = f"input_{name}"
            columns.append(name)
        return Sheet(columns, ([*row, *map(document.cells.get, carried)] for row, document in rows))

    def _findings(self) -> Sheet:
        rows: Iterator[Row] = (
            [name, finding.name, finding.count, finding.of, finding.share, finding.low, finding.high]
            for name, own in self.findings.items()
            for finding in own
        )
        return Sheet(["file", "finding", "count", "of", "share", "low", "high"], rows)

    def _targets(self) -> Sheet:
        def rows() -> Iterator[tuple[Row, Document]]:
            for file, document in self._documents():
                for page, each in document_targets(document, self.target_words):
                    percent = (
                        int(each.percent) if each.percent and each.percent.is_integer() else each.percent
                    )
                    figures = [percent, each.target_year, each.base_year]
                    yield (
                        [file.name, document.row, page, *figures, each.text, each.scope, each.kind],
                        document,
                    )

        columns = ["file", "row", "page", "percent", "target_year", "base_year", "text", "scope", "kind"]
        return self._with_cells(columns, rows())

    def _answers(self) -> Sheet:
        def rows() -> Iterator[Row]:
            for file in self.labelling.files:
                documents = self.labelling.documents(file)
                body = [
                    (each.page, each.text, document.row) for document in documents for each in document.body
                ]
                best = best_passages(self.questions, [text for _, text, _ in body], self.embeddings)
                for question, places in zip(self.questions, best, strict=True):
                    for rank, at in enumerate(places, 1):
                        yield [file.name, question, rank, *body[at]]

        return Sheet(["file", "question", "rank", "page", "text", "row"], rows())

    def _summary(self) -> Sheet:
        def rows() -> Iterator[tuple[Row, Document]]:
            for file, document in self._documents():
                answers = list(_answers([document]))
                row: Row = [file.name, document.row, file.facts.pages, len(answers)]
                row.append(len(document.paragraphs) - len(answers))
                for head in self.heads:
                    row += _summary_cells(head, answers)
                for finding in Tally(self.shares).add(answers).findings():
                    row += finding.share, finding.low, finding.high
                yield row, document

        columns = ["file", "row", "pages", "paragraphs", "fragments_skipped"]
        for head in self.heads:
            columns += [f"{head.name}_{what}_{label}" for what in ("n", "share") for label in head.labels]
        columns += [f"{share.name}_{what}" for share in self.shares for what in ("share", "low", "high")]
        return self._with_cells(columns, rows())

    def _paragraphs(self) -> Sheet:
        def rows() -> Iterator[tuple[Row, Document]]:
            for file, document in self._documents():
                for each in document.paragraphs:
                    labels = _paragraph_cells(self.heads, each.answers)
                    yield [file.name, document.row, each.page, each.text, *labels, each.role], document

        *columns, role = _PARAGRAPH_COLUMNS
        for head in self.heads:
            columns.append(f"{head.name}_label" if head.name in _PARAGRAPH_COLUMNS else head.name)
            columns += [f"{head.name}_p_{label}" for label in head.labels]
        return self._with_cells([*columns, role], rows())


def _answers(documents: Iterable[Document]) -> Iterator[Answers]:
    return (paragraph.answers for document in documents for paragraph in document.body)


def _paragraph_cells(heads: "Sequence[Head]", known: Answers) -> Iterator[object]:
    for head in heads:
        answer = known.get(head.name)
        yield answer and "; ".join(answer.labels)
        yield from (answer and round(answer.probabilities[label], _DIGITS) for label in head.labels)


def _summary_cells(head: "Head", answers: Sequence[Answers]) -> list[object]:
    """Counts, and then shares of the paragraphs that the task applies to."""
    given = [known[head.name].labels for known in answers if head.name in known]
    counts = Counter(label for labels in given for label in labels)
    shares = [round(counts[label] / len(given), _DIGITS) if given else None for label in head.labels]
    return [*(counts[label] for label in head.labels), *shares]
