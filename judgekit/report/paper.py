"""What goes into a paper: LaTeX tables, an appendix, a methods paragraph and a reply.

The prose is made of the report's own sentences, so that it claims no more than the report. The
LaTeX needs booktabs, and the appendix compiles under pdflatex whatever the names. Tables are never
shrunk: one that is too wide or too long for a page is set in parts.
"""

import re
import unicodedata
from dataclasses import replace
from importlib.resources import files

from judgekit.report.display import Cell, DisplayTable
from judgekit.report.prose import methods_paragraph
from judgekit.report.reply import reply
from judgekit.report.sections.agreement import BIAS_CELLS, bias_panels, kappa_panels
from judgekit.report.sections.domains import domains_table
from judgekit.report.sections.estimates import (
    claims_tables,
    gaps_table,
    rates_table,
    sensitivity_table,
    value_table,
)
from judgekit.report.sections.leaderboard import leaderboard_table
from judgekit.report.summary import scorecard
from judgekit.report.tables import Tables
from judgekit.report.wording import capitalised, count, printable

# All of a table is in type of 8 points, whatever the size of the paper's text.
_TYPE = r"\fontsize{8}{9.5}\selectfont\setlength{\tabcolsep}{3pt}"
# In ems of that type: the article class's text, and the narrowest of the usual two columns.
_PAGE_WIDTH, _COLUMN_WIDTH = 345 / 8, 215 / 8
# In lines of that type: a page, and what a caption's or a note's characters take of it.
_PAGE_HEIGHT, _CAPTION_LINE, _NOTE_LINE = 52, 36, 70
_FLOATS_AT_ONCE = 12  # LaTeX stops when too many wait for a place.
# The letters that pdflatex can set with no further package.
_LATIN = "\n -~\u00c0-\u00cf\u00d1-\u00dd\u00df-\u00ef\u00f1-\u00fd\u00ff"
_LONG_WORD = re.compile(r"\S{20}(?=\S)")
_OPENING = r"""% Needs \usepackage{booktabs}
% In a paper with two columns, this appendix takes the whole width of its pages.
\makeatletter
\if@twocolumn\onecolumn\def\judgekitend{\twocolumn}\else\def\judgekitend{}\fi
\def\judgekittable{\par\bigskip\noindent\begin{minipage}{\linewidth}\def\@captype{table}}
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
        "\N{LEFT SINGLE QUOTATION MARK}": "`",
        "\N{RIGHT SINGLE QUOTATION MARK}": "'",
        "\N{EN DASH}": r"\textendash{}",
        "\N{EM DASH}": r"\textemdash{}",
        "\N{MULTIPLICATION SIGN}": r"$\times$",
        "±": r"$\pm$",
        "≤": r"$\le$",
        "≥": r"$\ge$",
        "\N{HORIZONTAL ELLIPSIS}": r"\dots{}",
    }
)
_ESCAPES |= {ord(char): "\\" + char for char in "&%$#_{}"}

# From U+03B1 and U+0391 on. TeX takes the Latin letter for a Greek one that looks the same.
_SMALL_GREEK = r"""\alpha \beta \gamma \delta \varepsilon \zeta \eta \theta \iota \kappa \lambda \mu
    \nu \xi o \pi \rho \varsigma \sigma \tau \upsilon \varphi \chi \psi \omega"""
_CAPITAL_GREEK = r"""A B \Gamma \Delta E Z H \Theta I K \Lambda M
    N \Xi O \Pi P \Sigma \Sigma T \Upsilon \Phi X \Psi \Omega"""
_GREEK_ACCENTS = {"\N{COMBINING ACUTE ACCENT}": r"\acute", "\N{COMBINING DIAERESIS}": r"\ddot"}


def _greek_escapes() -> dict[int, str]:
    """Greek letters as symbols of maths, which need no package, with accented and variant forms."""
    letters = dict(enumerate(_SMALL_GREEK.split(), 0x3B1))
    for code, name in enumerate(_CAPITAL_GREEK.split(), 0x391):
        letters[code] = rf"\mathrm{{{name}}}" if len(name) == 1 else name
    escapes = {}
    for code in [*range(0x386, 0x3F6), *map(ord, "\N{MICRO SIGN}\N{OHM SIGN}")]:
        letter, *accents = list(unicodedata.normalize("NFKD", chr(code)))
        if symbol := letters.get(ord(letter)):
            for accent in accents:
                symbol = f"{_GREEK_ACCENTS[accent]}{{{symbol}}}"
            escapes[code] = f"${symbol}$"
    return escapes


_ESCAPES |= _greek_escapes()
_BEYOND_PDFLATEX = re.compile(f"[^{_LATIN}{re.escape(''.join(map(chr, _ESCAPES)))}]")


def paper_files(tables: Tables, remark: str) -> dict[str, bytes]:
    """The appendix, the methods paragraph and the reply, by path. `remark` ends each caption."""
    prose, found = {"methods": methods_paragraph(tables), "reply": reply(tables)}, {}
    for name, paragraphs in prose.items():
        found[f"latex/{name}.md"] = as_markdown(paragraphs)
        found[f"latex/{name}.tex"] = f"{{\\sloppy\n{_paragraphs(paragraphs)}\\par}}\n"
    parts = [_OPENING, r"\subsection{Design}", _paragraphs(prose["methods"])]
    parts += [r"\subsection{Findings}", _paragraphs(prose["reply"])]
    parts.append(files("judgekit.report").joinpath("templates/method.tex").read_text())
    if tables.about["settings"]["labels_chosen"] == "by_label" and not tables.about["has_design"]:
        parts.append(_CHOSEN_BY_LABEL)
    for heading, own in appendix_tables(tables).items():
        parts += _subsection(heading, [table for table in own if not table.is_empty], remark)
    parts.append("\\par\\endgroup\n\\judgekitend\n")
    found["latex/appendix.tex"] = "\n\n".join(parts)
    return {name: text.encode() for name, text in found.items()}


def _subsection(heading: str, tables: list[DisplayTable], remark: str) -> list[str]:
    """A heading and its tables, if it has any. They do not float, as LaTeX holds too few floats."""
    name = "-".join(re.findall("[a-z]+", heading.lower()))
    parts = [rf"\subsection{{{escaped(heading)}}}"] if tables else []
    for number, table in enumerate(tables, 1):
        label = f"audit-{name}-{number}" if len(tables) > 1 else f"audit-{name}"
        for page in _pages(_settable_table(table), label, remark):
            parts.append(f"\\judgekittable\n{page}\n\\end{{minipage}}")
    return parts


def _paragraphs(paragraphs: list[str]) -> str:
    return "\n\n".join(_breakable(_settable(one)) for one in paragraphs)


def _breakable(text: str) -> str:
    """The text as LaTeX, in which very long words may break across lines."""
    pieces = _LONG_WORD.sub("\\g<0>\0", text).split("\0")
    return r"\allowbreak{}".join(map(escaped, pieces))


def _settable(text: str) -> str:
    """Write the letters that pdflatex lacks as their code points."""
    return _BEYOND_PDFLATEX.sub(lambda found: f"(U+{ord(found[0]):04X})", printable(text))


def _settable_table(table: DisplayTable) -> DisplayTable:
    """The same for a table, before its columns are measured."""
    return replace(
        table,
        caption=_settable(table.caption),
        header=list(map(_settable, table.header)),
        header_groups=[(_settable(title), span) for title, span in table.header_groups],
        rows=[[Cell(_settable(x.text), _settable(x.detail)) for x in row] for row in table.cells],
        footnotes=list(map(_settable, table.remarks)),
    )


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
    about, unit = tables.about, tables.words.unit
    found = {"Judges and claims": [scorecard(tables)]}
    if about["n_labelled"]:
        found["Judges and claims"] += [*claims_tables(tables), value_table(tables)]
    if len(about["methods"]) > 1:
        found["Leaderboard"] = [leaderboard_table(tables)]
    if about["has_gaps"] or not tables.scale.is_pairwise:
        found["Mean grades" if tables.scale.is_graded else "Rates"] = [rates_table(tables)]
    if about["length_unit"] != "none":
        found["Length bins"] = [_bins_table(tables)]
    if about["n_labelled"]:
        kappa, by = capitalised(tables.words.kappa), "by method and length."
        found["Kappa by length"] = [
            replace(one, caption=f"{kappa} of {one.caption} with its 95% interval, {by}")
            for one in kappa_panels(tables).tables
        ]
        found["Bias by length"] = [
            replace(one, caption=f"Bias of {one.caption} in {unit}, {by} {BIAS_CELLS}")
            for one in bias_panels(tables).tables
        ]
    if about["has_gaps"]:
        found["Gaps"] = [gaps_table(tables, controlled) for controlled in (False, True)]
        if tables.methods_whose_matched_gap_differs():
            found["Gaps"].append(gaps_table(tables, False, matched=True))
        found["Sensitivity"] = [sensitivity_table(tables)]
    found["Results by model and task"] = [domains_table(tables)]
    return found


def _bins_table(tables: Tables) -> DisplayTable:
    """The lengths that each bin holds."""
    about, rows = tables.about, []
    edges = about["length_edges"]
    for name, low, high in zip(about["length_bins"], [None, *edges], [*edges, None], strict=True):
        limits = {"over": low, "up to": high}
        held = ", ".join(f"{word} {count(at)}" for word, at in limits.items() if at is not None)
        rows.append([name, "none" if held and low == high else held or "any"])
    caption = f"The length bins, whose limits are quantiles of all the {tables.words.outputs}."
    return DisplayTable(caption, ["Bin", f"Length in {about['length_unit']}"], rows)


def latex_table(table: DisplayTable, remark: str) -> str:
    """One table as a float to paste into a paper, or as several. `remark` ends its caption.

    In a paper with two columns, a table that is too wide for one takes both.
    """
    lines = [r"% Needs \usepackage{booktabs}"]
    kind = "table" if table.width(break_words=True) <= _COLUMN_WIDTH else "table*"
    for number, page in enumerate(_pages(table, str(table.latex_name), remark), 1):
        lines += [rf"\begin{{{kind}}}[tp]", page, rf"\end{{{kind}}}"]
        if number % _FLOATS_AT_ONCE == 0:
            lines.append(r"\clearpage")
    return "\n".join(lines) + "\n"


def _pages(table: DisplayTable, label: str, remark: str) -> list[str]:
    """A table in pieces that each fit a page, with their captions and labels. Most have one."""
    caption = f"{table.caption} {remark}".strip()
    notes = " ".join(f"{capitalised(text)}." for text in table.remarks)
    room = _PAGE_HEIGHT - len(caption) // _CAPTION_LINE - len(notes) // _NOTE_LINE - 4
    pages = _paginated(table.for_paper(_PAGE_WIDTH, break_words=True), max(room, _PAGE_HEIGHT // 4))
    pieces = []
    for number, parts in enumerate(pages, 1):
        own_caption = caption if number == 1 else f"{caption} Continued."
        own_label = label if number == 1 else f"{label}-part-{number}"
        lines = [
            rf"\centering\caption{{{_breakable(own_caption)}}}",
            rf"\label{{tab:{own_label}}}\smallskip{_TYPE}",
            "\n\\par\\medskip\n".join(map(_tabular, parts)),
        ]
        if notes and number == len(pages):
            lines.append(rf"\par\smallskip{{\raggedright {_breakable(notes)}\par}}")
        pieces.append("\n".join(lines))
    return pieces


def _paginated(parts: list[DisplayTable], room: int) -> list[list[DisplayTable]]:
    """Deal a table's parts onto pages of `room` lines. Only one that is longer is divided."""
    pages: list[list[DisplayTable]] = []
    left = 0
    for part in parts:
        headings = (part.header, part.groups)
        top = 2 + sum(_height(list(map(Cell, texts))) for texts in headings if any(texts))
        heights = list(map(_height, part.cells))
        runs, used = [list[list[Cell]]()], [top]
        for row, height in zip(part.cells, heights, strict=True):
            if runs[-1] and used[-1] + height > room:
                runs.append([])
                used.append(top)
            runs[-1].append(row)
            used[-1] += height
        for rows, height in zip(runs, used, strict=True):
            if height > left:
                pages.append([])
                left = room
            pages[-1].append(replace(part, rows=rows))
            left -= height
    return pages


def _height(row: list[Cell]) -> int:
    return max(len(_lines_of(cell)) for cell in row)


def _lines_of(cell: Cell) -> list[str]:
    return [*cell.text.split("\n"), *cell.detail.splitlines()]


def _tabular(table: DisplayTable) -> str:
    columns = "l" * table.key_columns + "c" * (len(table.header) - table.key_columns)

    def line(cells: list[Cell], level: str = "t") -> str:
        stacks = (_stack(x, side, level) for x, side in zip(cells, columns, strict=True))
        return " & ".join(stacks) + r" \\"

    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule"]
    if table.header_groups:
        spanning = (
            rf"\multicolumn{{{span}}}{{c}}{_stack(Cell(title), 'c', 'b')}"
            for title, span in table.header_groups
        )
        lines.append(" & ".join(spanning) + r" \\")
    lines += [line(list(map(Cell, table.header)), "b"), r"\midrule", *map(line, table.cells)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def _stack(cell: Cell, side: str, level: str) -> str:
    """A cell's lines, flush with `side`. Its top or bottom line is level with its neighbours."""
    # The braces keep a leading [ or * from being read as part of the previous line break.
    lines = [f"{{{escaped(line)}}}" for line in _lines_of(cell)]
    if len(lines) == 1:
        return lines[0]
    stacked = r"\\".join(lines)
    return rf"{{\begin{{tabular}}[{level}]{{@{{}}{side}@{{}}}}{stacked}\end{{tabular}}}}"


def escaped(text: str) -> str:
    r"""The text as LaTeX that prints it.

    >>> print(escaped("λ_1 --seed"))
    $\lambda$\_1 -{}-seed
    """
    return re.sub("-(?=-)", "-{}", printable(text).translate(_ESCAPES))
