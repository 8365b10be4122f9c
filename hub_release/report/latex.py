"""Rows and tables for a LaTeX document that loads booktabs and graphicx."""

from collections.abc import Sequence

from hub_release.report.table import GAP, Cell, Table

_GREEK = {
    "α": "alpha", "β": "beta", "γ": "gamma", "δ": "delta", "ε": "epsilon", "η": "eta", "θ": "theta",
    "λ": "lambda", "μ": "mu", "π": "pi", "ρ": "rho", "σ": "sigma", "τ": "tau", "Δ": "Delta",
}  # fmt: skip
# pdflatex knows accented Latin letters, but not the symbols that names of models and tasks tend to hold.
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {letter: f"$\\{name}$" for letter, name in _GREEK.items()}
    | {chr(ord("₀") + digit): f"$_{digit}$" for digit in range(10)}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # after \\, a bare one would open an optional argument
        "±": r"$\pm$",
        GAP: "--",
    }
)


def latex_row(cells: Sequence[Cell]) -> str:
    return " & ".join(map(_cell, cells)) + r" \\"


def latex_table(table: Table) -> str:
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


def _cell(cell: Cell) -> str:
    text = rf"\textbf{{{_escaped(cell.text)}}}" if cell.bold else _escaped(cell.text)
    return rf"{text}$_{{\pm {cell.sd}}}$" if cell.sd else text


def _escaped(text: str) -> str:
    return " ".join(text.split()).translate(_ESCAPES)
