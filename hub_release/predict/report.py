"""report.html: one offline page. Jinja escapes every value, so documents' text stays text."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import jinja2

from hub_release.core.files import write_atomically
from hub_release.predict import trust
from hub_release.predict.documents import Paragraph
from hub_release.predict.labelling import LabelledFile
from hub_release.predict.record import Prediction
from hub_release.predict.tables import Row, Sheet, Tables

# A browser must hold the page, and memory must not grow with the documents. The tables have everything.
MAX_FILES, MAX_PIECES, MAX_ROWS = 200, 8000, 2000
_MOST_STRETCHES = 80


@dataclass
class _Stretch:
    """A page or a run of pages, or in other files a run of paragraphs."""

    name: str
    first: int
    paragraphs: int = 0
    counted: int = 0


class Report:
    """It keeps the first rows of the targets and the answers as they pass on their way to the files."""

    def __init__(self, tables: Tables) -> None:
        self._tables, self.target_counts = tables, Counter[str]()
        self._kept: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self._roles, self._pieces = Counter[str](), list[tuple[int, int | None, Paragraph, list[int]]]()

    def watching(self, name: str, sheet: Sheet) -> Iterator[Row]:
        for row in sheet.rows:
            if name == "targets":
                self.target_counts[str(row[0])] += 1
            if name in ("targets", "answers") and len(self._kept[name]) < MAX_ROWS:
                self._kept[name].append(dict(zip(sheet.columns, row, strict=True)))
            yield row

    def write(self, path: Path, record: Prediction, is_toy: bool) -> None:
        tables, files = self._tables, self._tables.labelling.files
        targets: dict[str, dict[tuple[object, ...], list[Any]]] = defaultdict(lambda: defaultdict(list))
        for row in sorted(self._kept["targets"], key=lambda row: row["target_year"]):
            figures = (row[key] for key in ("kind", "percent", "target_year", "base_year"))
            targets[row["file"]][(*figures, row["scope"].lower())].append(row)
        answers = defaultdict(list)
        for row in self._kept["answers"]:
            answers[row["file"], row["question"]].append(row)
        sections = {
            ("findings", "Findings"): True,
            ("where", "Where it lies"): tables.shares,
            ("targets", "Targets"): tables.target_words,
            ("answers", "Answers"): tables.questions,
            ("labels", "Labels and trust"): True,
            ("paragraphs", "Paragraphs"): True,
        }
        page = _environment.get_template("report.html").generate(
            title=f"Findings for {files[0].name if len(files) == 1 else f'{len(files):,} documents'}",
            record=record,
            toy=trust.TOY.replace("`", "") if is_toy else "",
            sections=[section for section, is_there in sections.items() if is_there],
            files=[self._described(place, file) for place, file in enumerate(files[:MAX_FILES])],
            gaps=[
                *record.skipped.values(),
                *(note for file in files for note in file.facts.notes(file.name)),
            ],
            shares=tables.shares,
            all_shares=tables.all_shares,
            seeks_targets=bool(tables.target_words),
            targets=targets,
            questions=tables.questions,
            answers=answers,
            shown={
                "targets": len(self._kept["targets"]),
                "answers_cut": len(self._kept["answers"]) == MAX_ROWS,
            },
            tasks=list(self._tasks(is_toy)),
            paragraphs=self._pieces,
            roles=self._roles,
        )
        write_atomically(path, (part.encode(errors="replace") for part in page))

    def _described(self, place: int, file: LabelledFile) -> dict[str, Any]:
        """A file's counts and its map. Its pieces join the list while there is room."""
        shares, marks = self._tables.all_shares, bytearray()
        pages: list[int] = []
        for document in self._tables.labelling.documents(file):
            for each in document.paragraphs:
                self._roles[each.role] += 1
                if len(self._pieces) < MAX_PIECES:
                    matched = [at for at, share in enumerate(shares) if share.counts(each.answers)]
                    self._pieces.append((place, document.row, each, matched))
                if each.role == "body":
                    marks.append(shares[0].counts(each.answers))
                    pages += [each.page] if each.page else []
        unit, length = ("page", file.facts.pages) if file.facts.pages else ("paragraph", len(marks))
        stretches = _stretches(unit, length, pages or range(1, length + 1), marks)
        return {
            "name": file.name,
            "pages": file.facts.pages,
            "paragraphs": len(marks),
            "stretches": stretches,
        }

    def _tasks(self, is_toy: bool) -> Iterator[dict[str, Any]]:
        heads = self._tables.heads
        titles = {head.name: trust.title(head) for head in heads}
        starts = accumulate((len(head.labels) for head in heads), initial=len(self._tables.shares))
        for head, start in zip(heads, starts, strict=False):
            yield {
                "name": head.name,
                "title": titles[head.name],
                "labels": head.labels,
                "findings": slice(start, start + len(head.labels)),
                "grade": trust.grade(head, is_toy),
                "sentences": list(trust.sentences(head, titles)),
                "by_label": list(trust.by_label(head)),
            }


def _stretches(unit: str, length: int, places: Sequence[int], marks: bytearray) -> list[_Stretch]:
    step = math.ceil(length / _MOST_STRETCHES)
    stretches = [
        _Stretch(f"{unit} {first}" + f" to {min(first + step - 1, length)}" * (step > 1), first)
        for first in range(1, length + 1, step)
    ]
    for place, is_counted in zip(places, marks, strict=True):
        stretch = stretches[(place - 1) // step]
        stretch.paragraphs += 1
        stretch.counted += is_counted
    return stretches


_environment = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=jinja2.select_autoescape(["html"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters["number"] = "{:,}".format
