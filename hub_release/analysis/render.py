"""A table of the report, and its Markdown and LaTeX forms. The LaTeX needs booktabs and graphicx."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hub_release.artifacts.markdown import Markdown, escape, pipe_table
from hub_release.artifacts.verdicts import EQUIVALENCE_MARGIN, VerdictLabel

EMPTY_CELL = "–"  # stands in a cell that has no value


@dataclass(frozen=True)
class Cell:
    """One cell of a table."""

    text: str
    sd: str | None = None  # the standard deviation, which follows a ±
    bold: bool = False

    @classmethod
    def of(cls, mean: float, sd: float | None, bold: bool = False) -> "Cell":
        """Make the cell of a score, rounded to one decimal."""
        return cls(f"{mean:.1f}", None if sd is None else f"{sd:.1f}", bold)

    def __str__(self) -> str:
        return f"{self.text} ± {self.sd}" if self.sd else self.text


@dataclass(frozen=True)
class ReportTable:
    """A table with its caption and notes, which can be written as Markdown, LaTeX or CSV."""

    caption: str
    columns: list[str]
    sections: dict[str, list[list[Cell]]]  # the rows under each heading, which may be empty
    records: list[dict[str, object]] = field(default_factory=list)  # the unrounded numbers, for CSV
    notes: list[str] = field(default_factory=list)

    @property
    def rows(self) -> list[list[Cell]]:
        """The rows of all sections."""
        return [row for rows in self.sections.values() for row in rows]


def p_text(p: float | None) -> str:
    """Write a p-value as the paper does."""
    if p is None:
        return EMPTY_CELL
    return "<.001" if p < 0.001 else f"{p:.3f}".removeprefix("0")


def interval_text(interval: tuple[float, float] | None) -> str:
    """Write a score's interval."""
    return f"{interval[0]:.1f} to {interval[1]:.1f}" if interval else EMPTY_CELL


def gap_interval_text(interval: tuple[float, float] | None, digits: int = 1) -> str:
    """Write a gap's interval, with signs."""
    return " to ".join(_interval_end_text(end, digits) for end in interval) if interval else EMPTY_CELL


def _interval_end_text(end: float, digits: int) -> str:
    # The verdict turns on which side of zero or of the margin an end lies, so rounding must not hide it.
    if abs(round(end, digits)) in (0, EQUIVALENCE_MARGIN):
        digits += 1
    return f"{end:+.{digits}f}"


def verdict_text(verdict: VerdictLabel | None) -> str:
    """Write a verdict for a table's cell."""
    return "no verdict" if verdict == "untested" else (verdict or "")


def bullet_list(lines: Sequence[str]) -> str:
    """Write lines of text as a Markdown list."""
    return "\n".join(f"- {escape(line)}" for line in lines)


def markdown_table(table: ReportTable) -> str:
    """Write a table as Markdown, with its caption above and its notes below."""
    rows: list[list[str]] = []
    for heading, section in table.sections.items():
        if heading:
            rows.append([Markdown(f"*{escape(heading)}*"), *[""] * (len(table.columns) - 1)])
        rows += [
            [Markdown(f"**{escape(cell)}**") if cell.bold else str(cell) for cell in row] for row in section
        ]
    paragraphs = [escape(table.caption), pipe_table(table.columns, rows), bullet_list(table.notes)]
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph) + "\n"


def latex_table(table: ReportTable) -> str:
    """Write a table as LaTeX that shrinks to fit the page, with its notes in the caption."""
    column_count = len(table.columns)
    lines = [
        r"\begin{table*}",
        r"\centering\small",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'r' * (column_count - 1)}}}",
        r"\toprule",
        _latex_row([Cell(column) for column in table.columns]),
    ]
    for heading, rows in table.sections.items():
        lines.append(r"\midrule")
        if heading:
            lines.append(rf"\multicolumn{{{column_count}}}{{l}}{{\emph{{{_escape_latex(heading)}}}}} \\")
        lines += map(_latex_row, rows)
    caption = _escape_latex(" ".join([table.caption, *table.notes]))
    lines += [r"\bottomrule", r"\end{tabular}}", rf"\caption{{{caption}}}", r"\end{table*}"]
    return "\n".join(lines) + "\n"


def _latex_row(cells: Sequence[Cell]) -> str:
    return " & ".join(map(_latex_cell, cells)) + r" \\"


def _latex_cell(cell: Cell) -> str:
    text = rf"\textbf{{{_escape_latex(cell.text)}}}" if cell.bold else _escape_latex(cell.text)
    return rf"{text}$_{{\pm {cell.sd}}}$" if cell.sd else text


def _escape_latex(text: str) -> str:
    from pylatexenc.latexencode import unicode_to_latex

    escaped = unicode_to_latex(" ".join(text.split()), unknown_char_warning=False)
    # After a row's \\, a bare [ would open an optional argument. A bare | prints as a dash.
    return escaped.replace("[", "{[}").replace("|", r"{\textbar}")
