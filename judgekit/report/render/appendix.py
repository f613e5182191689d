"""The files for a paper. Their LaTeX compiles under pdflatex whatever the names in a study."""

import re
from importlib.resources import files

from judgekit.report.display import DisplayTable
from judgekit.report.paper.contents import appendix_tables
from judgekit.report.paper.prose import as_markdown, methods_paragraph, reply
from judgekit.report.render.latex import escaped, footnotes_of, tabular
from judgekit.report.tables import Tables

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


def paper_files(tables: Tables, remark: str) -> dict[str, bytes]:
    prose, found = {"methods": methods_paragraph(tables), "reply": reply(tables)}, {}
    for name, paragraphs in prose.items():
        found[f"latex/{name}.md"] = as_markdown(paragraphs)
        found[f"latex/{name}.tex"] = _settable(f"{{\\sloppy\n{_paragraphs(paragraphs)}\\par}}\n")
    parts = [_OPENING, r"\subsection{Design}", _paragraphs(prose["methods"])]
    parts += [r"\subsection{Findings}", _paragraphs(prose["reply"])]
    parts.append(files("judgekit.report.render").joinpath("templates/method.tex").read_text())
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
    pieces = _LONG_WORD.sub("\\g<0>\0", text).split("\0")
    return r"\allowbreak{}".join(map(escaped, pieces))


def _pieces(table: DisplayTable, remark: str) -> list[str]:
    """Boxes that each fit a page. They do not float, since there can be more than LaTeX holds."""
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
    return _BEYOND_PDFLATEX.sub(lambda found: f"(U+{ord(found[0]):04X})\\allowbreak{{}}", latex)
