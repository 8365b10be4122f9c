"""A table of the report, and its Markdown and LaTeX forms. The LaTeX needs booktabs and graphicx."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hub_release.artifacts.markdown import Markdown, escape, pipe_table
from hub_release.artifacts.verdicts import EQUIVALENCE_MARGIN, VerdictLabel

GAP = "–"


@dataclass(frozen=True)
class Cell:
    text: str
    sd: str | None = None
    bold: bool = False

    @classmethod
    def of(cls, mean: float, sd: float | None, bold: bool = False) -> "Cell":
        return cls(f"{mean:.1f}", None if sd is None else f"{sd:.1f}", bold)

    def __str__(self) -> str:
        return f"{self.text} ± {self.sd}" if self.sd else self.text


@dataclass(frozen=True)
class ReportTable:
    """`sections` are for reading, under their headings. `records` hold the unrounded numbers, for CSV."""

    caption: str
    columns: list[str]
    sections: dict[str, list[list[Cell]]]
    records: list[dict[str, object]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def rows(self) -> list[list[Cell]]:
        return [row for rows in self.sections.values() for row in rows]


def p_text(p: float | None) -> str:
    if p is None:
        return GAP
    return "<.001" if p < 0.001 else f"{p:.3f}".removeprefix("0")


def interval_text(interval: tuple[float, float] | None) -> str:
    return f"{interval[0]:.1f} to {interval[1]:.1f}" if interval else GAP


def gap_interval_text(interval: tuple[float, float] | None, digits: int = 1) -> str:
    """Write a gap's interval, with one more digit for an end that would round to a limit of the verdicts."""
    if interval is None:
        return GAP
    limits = (0, EQUIVALENCE_MARGIN)
    ends = [f"{end:+.{digits + (abs(round(end, digits)) in limits)}f}" for end in interval]
    return " to ".join(ends)


def verdict_text(verdict: VerdictLabel | None) -> str:
    return "no verdict" if verdict == "untested" else verdict or ""


def bullet_list(lines: Sequence[str]) -> str:
    """Write lines of text as a Markdown list."""
    return "\n".join(f"- {escape(line)}" for line in lines)


def markdown_table(table: ReportTable) -> str:
    rows: list[list[str]] = []
    for heading, section in table.sections.items():
        if heading:
            rows.append([Markdown(f"*{escape(heading)}*"), *[""] * (len(table.columns) - 1)])
        rows += [
            [Markdown(f"**{escape(cell)}**") if cell.bold else str(cell) for cell in row] for row in section
        ]
    notes = "\n".join(f"- {escape(note)}" for note in table.notes)
    return "\n\n".join(filter(None, [escape(table.caption), pipe_table(table.columns, rows), notes])) + "\n"


def latex_row(cells: Sequence[Cell]) -> str:
    return " & ".join(map(_latex_cell, cells)) + r" \\"


def latex_table(table: ReportTable) -> str:
    width = len(table.columns)
    lines = [
        r"\begin{table*}",
        r"\centering\small",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'r' * (width - 1)}}}",
        r"\toprule",
    ]
    lines.append(latex_row([Cell(column) for column in table.columns]))
    for heading, rows in table.sections.items():
        lines.append(r"\midrule")
        if heading:
            lines.append(rf"\multicolumn{{{width}}}{{l}}{{\emph{{{_escaped(heading)}}}}} \\")
        lines += map(latex_row, rows)
    caption = _escaped(" ".join([table.caption, *table.notes]))
    lines += [r"\bottomrule", r"\end{tabular}}", rf"\caption{{{caption}}}", r"\end{table*}"]
    return "\n".join(lines) + "\n"


def _latex_cell(cell: Cell) -> str:
    text = rf"\textbf{{{_escaped(cell.text)}}}" if cell.bold else _escaped(cell.text)
    return rf"{text}$_{{\pm {cell.sd}}}$" if cell.sd else text


def _escaped(text: str) -> str:
    from pylatexenc.latexencode import unicode_to_latex

    escaped = unicode_to_latex(" ".join(text.split()), unknown_char_warning=False)
    # After a row's \\, a bare [ would open an optional argument. A bare | prints as a dash.
    return escaped.replace("[", "{[}").replace("|", r"{\textbar}")
