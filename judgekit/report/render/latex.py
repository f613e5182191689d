"""Tables to paste into a paper. They need the packages booktabs and graphicx."""

from judgekit.report.display import Cell, DisplayTable
from judgekit.report.wording import capitalised, printable

_ESCAPES = str.maketrans(
    {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "\n": " ",
        "“": "``",
        "”": "''",
        "\N{MINUS SIGN}": "$-$",
        "\N{EN DASH}": "--",
        "\N{HORIZONTAL ELLIPSIS}": r"\dots{}",
    }
)
_ESCAPES |= {ord(char): "\\" + char for char in "&%$#_{}"}


def latex_table(table: DisplayTable, remark: str) -> str:
    caption = f"{table.caption} {remark}".strip()
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table}[t]",
        r"\centering\small\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{escaped(caption)}}}",
        rf"\label{{tab:{table.latex_name}}}\smallskip",
        *tabular(table, table.cells),
        rf"\par\smallskip{{\scriptsize\raggedright {escaped(footnotes_of(table))}\par}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def footnotes_of(table: DisplayTable) -> str:
    return " ".join(f"{capitalised(text)}." for text in table.remarks)


def tabular(table: DisplayTable, rows: list[list[Cell]]) -> list[str]:
    """Its lines. It shrinks to the width of the text."""
    columns = "l" * table.key_columns + "c" * (len(table.header) - table.key_columns)
    lines = [
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        _spanning(table.header_groups) if table.header_groups else "",
        _line([Cell(name) for name in table.header]),
        r"\midrule",
        *map(_line, rows),
        r"\bottomrule",
        r"\end{tabular}}",
    ]
    return list(filter(None, lines))


def _spanning(groups: list[tuple[str, int]]) -> str:
    cells = (rf"\multicolumn{{{span}}}{{c}}{{{escaped(title)}}}" for title, span in groups)
    return " & ".join(cells) + r" \\"


def _line(cells: list[Cell]) -> str:
    return " & ".join(map(_cell, cells)) + r" \\"


def _cell(cell: Cell) -> str:
    # The braces keep a leading [ or * from being read as part of the previous line break.
    text = f"{{{escaped(cell.text)}}}"
    if not cell.detail:
        return text
    lines = (rf"{{\scriptsize {escaped(line)}}}" for line in cell.detail.splitlines())
    detail = r"\\[-3pt]".join(lines)
    return rf"\begin{{tabular}}[t]{{@{{}}c@{{}}}}{text}\\[-3pt]{detail}\end{{tabular}}"


def escaped(text: str) -> str:
    return printable(text).translate(_ESCAPES)
