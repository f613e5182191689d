"""The short summary for a terminal."""

import textwrap
from collections.abc import Sequence

from judgekit.calibration.estimators.evidence import CORRECTED, JUDGES
from judgekit.records import ALL
from judgekit.report.answers import answers, scope_sentence
from judgekit.report.display import estimate_cell, grouped, signed_points
from judgekit.report.tables import Tables
from judgekit.report.wording import UNDEFINED, coefficient, points, printable, span

WIDTH = 88
_ASCII = str.maketrans({"\N{MINUS SIGN}": "-", UNDEFINED: "-", "“": '"', "”": '"'})


def terminal_summary(tables: Tables) -> str:
    blocks = [wrapped(scope_sentence(tables))]
    answered = [f"{question}\n{wrapped(text, '  ')}" for question, text in answers(tables)]
    blocks.append("\n".join(answered))
    if tables.about["has_gaps"]:
        blocks.append(_gap_table(tables))
    elif tables.about["n_labelled"]:
        blocks.append(_judge_table(tables))
    blocks.append("\n".join(wrapped(f"Note: {note}") for note in tables.about["notes"]))
    return plain("\n\n".join(filter(None, blocks)))


def plain(text: str) -> str:
    """For any terminal."""
    return printable(text.translate(_ASCII))


def wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def _gap_table(tables: Tables) -> str:
    rows = [("Gap in points", "judges", "corrected", "95% interval")]
    for (method,), found in grouped(tables.rows("gaps", length_controlled=False), "method"):
        judges = span((row.estimate for row in found[JUDGES]), signed_points)
        corrected = estimate_cell(found[CORRECTED], signed_points)
        rows.append((method, judges, corrected.text, corrected.detail))
    return aligned(rows)


def _judge_table(tables: Tables) -> str:
    rows = [("Judge", "kappa", "95% interval", "false alarms %", "misses %")]
    for (judge,), found in grouped(tables.rows("agreement", method=ALL, length_bin=ALL), "judge"):
        kappa, *_, false_alarms, misses = found
        cell = estimate_cell(kappa, coefficient)
        errors = points(false_alarms.estimate), points(misses.estimate)
        rows.append((judge, cell.text, cell.detail, *errors))
    return aligned(rows)


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """A table with names on the left and figures on the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]).rstrip()
        for name, *figures in rows
    )
