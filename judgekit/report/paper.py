"""What goes into a paper: LaTeX tables, an appendix, a methods paragraph and a reply.

The prose is made of the report's own sentences, so that it claims no more than the report. The
LaTeX needs booktabs and graphicx, and the appendix compiles under pdflatex whatever the names.
"""

import re
from dataclasses import replace
from importlib.resources import files

from judgekit.report.display import Cell, DisplayTable
from judgekit.report.prose import methods_paragraph, reply
from judgekit.report.sections.agreement import bias_panels, kappa_panels
from judgekit.report.sections.estimates import (
    claims_tables,
    gaps_table,
    rates_table,
    sensitivity_table,
    value_table,
)
from judgekit.report.summary import scorecard
from judgekit.report.tables import Tables
from judgekit.report.wording import capitalised, printable

_LINES_ON_A_PAGE = 36
# The letters that pdflatex can set with no further package.
_BEYOND_PDFLATEX = re.compile("[^\n -~\u00c0-\u00cf\u00d1-\u00dd\u00df-\u00ef\u00f1-\u00fd\u00ff]")
_LONG_WORD = re.compile(r"\S{20}(?=\S)")
_OPENING = r"""% Needs \usepackage{booktabs,graphicx}
% In a paper with two columns, this appendix takes the whole width of its pages.
\makeatletter
\if@twocolumn\onecolumn\def\judgekitend{\twocolumn}\else\def\judgekitend{}\fi
\def\judgekittable{\par\medskip\noindent\begin{minipage}{\linewidth}\def\@captype{table}}
\makeatother
\section{Audit of the judges}\label{sec:judge-audit}
\begingroup\sloppy\raggedbottom"""
_CHOSEN_BY_LABEL = r"""\paragraph{Labels chosen by their own value.}
In this audit, each method's corrected rate is instead $(p-b)/(a-b)$. Here $p$ is the judges' mean
rejection rate on all its outputs, and $a$ and $b$ are that rate on the outputs that the labels
reject and accept (Rogan and Gladen 1978, \emph{American Journal of Epidemiology} 107, 71--76)."""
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


def paper_files(tables: Tables, remark: str) -> dict[str, bytes]:
    """The appendix, the methods paragraph and the reply, by path. `remark` ends each caption."""
    prose, found = {"methods": methods_paragraph(tables), "reply": reply(tables)}, {}
    for name, paragraphs in prose.items():
        found[f"latex/{name}.md"] = as_markdown(paragraphs)
        found[f"latex/{name}.tex"] = _settable(f"{{\\sloppy\n{_paragraphs(paragraphs)}\\par}}\n")
    parts = [_OPENING, r"\subsection{Design}", _paragraphs(prose["methods"])]
    parts += [r"\subsection{Findings}", _paragraphs(prose["reply"])]
    parts.append(files("judgekit.report").joinpath("templates/method.tex").read_text())
    if tables.about["settings"]["labels_chosen"] == "by_label" and not tables.about["has_design"]:
        parts.append(_CHOSEN_BY_LABEL)
    for heading, own in appendix_tables(tables).items():
        parts.append(rf"\subsection{{{heading}}}")
        parts += [piece for table in own for piece in _pieces(table, remark)]
    parts.append("\\par\\endgroup\n\\judgekitend\n")
    found["latex/appendix.tex"] = _settable("\n\n".join(parts))
    return {name: text.encode() for name, text in found.items()}


def _paragraphs(paragraphs: list[str]) -> str:
    return "\n\n".join(map(_breakable, paragraphs))


def _breakable(text: str) -> str:
    """The text as LaTeX, in which very long words may break across lines."""
    pieces = _LONG_WORD.sub("\\g<0>\0", text).split("\0")
    return r"\allowbreak{}".join(map(escaped, pieces))


def _pieces(table: DisplayTable, remark: str) -> list[str]:
    """A table in boxes that each fit a page. They do not float, as LaTeX holds too few floats."""
    lines = max(
        (1 + len(cell.detail.splitlines()) for row in table.cells for cell in row), default=1
    )
    size, pieces = _LINES_ON_A_PAGE // lines, []
    for start in range(0, len(table.rows), size):
        caption = f"{table.caption} {remark}" + (" Continued." if start else "")
        is_last = start + size >= len(table.rows)
        notes = _breakable(footnotes_of(table)) if is_last else ""
        parts = [
            rf"\judgekittable\centering\small\setlength{{\tabcolsep}}{{4pt}}\caption{{{_breakable(caption)}}}",
            r"\smallskip",
            *tabular(table, table.cells[start : start + size]),
            rf"\par\smallskip{{\scriptsize\raggedright {notes}\par}}\end{{minipage}}",
        ]
        pieces.append("\n".join(parts))
    return pieces


def _settable(latex: str) -> str:
    """Write the letters that pdflatex lacks as their code points."""
    return _BEYOND_PDFLATEX.sub(lambda found: f"(U+{ord(found[0]):04X})\\allowbreak{{}}", latex)


def as_markdown(paragraphs: list[str]) -> str:
    r"""The paragraphs as Markdown, with all signs of markup escaped.

    >>> print(as_markdown(["1. a_b <i>"]), end="")
    1\. a\_b \<i\>
    """
    signs = re.compile(r"[\\`*_\[\]<>$&#|~]|(?<=^\d)\.|^[-+=]")
    lines = (signs.sub(r"\\\g<0>", " ".join(printable(one).split())) for one in paragraphs)
    return "\n\n".join(lines) + "\n"


def appendix_tables(tables: Tables) -> dict[str, list[DisplayTable]]:
    """The appendix's tables, by the heading that they stand under."""
    about = tables.about
    found = {"Judges and claims": [scorecard(tables), *claims_tables(tables), value_table(tables)]}
    found["Rates"] = [rates_table(tables)]
    if about["n_labelled"]:
        by = f"by method and length in {about['length_unit']}, with 95% intervals."
        counts = "Under each are the false alarms : misses, of how many labels."
        found["Kappa in each bucket"] = [
            replace(one, caption=f"Kappa of {one.caption}, {by}")
            for one in kappa_panels(tables).tables
        ]
        found["Bias in each bucket"] = [
            replace(one, caption=f"Points by which {one.caption} is stricter, {by} {counts}")
            for one in bias_panels(tables).tables
        ]
    if about["has_gaps"]:
        found["Gaps"] = [gaps_table(tables, controlled) for controlled in (False, True)]
        if tables.methods_whose_matched_gap_differs():
            found["Gaps"].append(gaps_table(tables, False, matched=True))
        found["Sensitivity"] = [sensitivity_table(tables)]
    return found


def latex_table(table: DisplayTable, remark: str) -> str:
    """One table as a float to paste into a paper. `remark` ends its caption."""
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
    """The lines of a tabular with these rows, which shrinks to the width of the text."""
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
    """The text as LaTeX that prints it."""
    return printable(text).translate(_ESCAPES)
