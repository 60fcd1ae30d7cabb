"""A table as Markdown or LaTeX. Users' text is escaped, so that it stays text."""

import re
from collections.abc import Sequence

from drsn_jax.report.tables import Table
from drsn_jax.report.terminal import printable

_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
)


def as_markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", printable(text))

    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(escaped, cells))} |"

    rule = ["---", *["--:"] * (len(table.header) - 1)]
    return "\n".join([escaped(table.title), "", *map(line, [table.header, rule, *table.rows]), ""])


def as_latex(table: Table) -> str:
    """A `table` environment, which needs the package booktabs."""

    def escaped(text: str) -> str:
        return printable(text).translate(_LATEX_ESCAPES)

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(escaped, cells)) + r" \\"

    lines = [
        *(r"\begin{table}", r"\centering", rf"\caption{{{escaped(table.title)}}}"),
        rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
        *(r"\toprule", line(table.header), r"\midrule", *map(line, table.rows), r"\bottomrule"),
        *(r"\end{tabular}", r"\end{table}", ""),
    ]
    return "\n".join(lines)
