"""One module for each section of the report. Its `section` gives None without its data."""

from judgekit.report.blocks import Section
from judgekit.report.sections import (
    agreement,
    answer,
    bias,
    brevity,
    budgets,
    claims,
    disagreements,
    end_to_end,
    fairness,
    length,
    matched,
    method,
    parts,
    perturbation,
    quality,
    rankings,
    rates,
    retrieval,
    sensitivity,
    truth,
)
from judgekit.report.tables import Tables

_OPENING = (
    answer,
    truth,
    claims,
    rates,
    agreement,
    bias,
    length,
    sensitivity,
    fairness,
    quality,
    retrieval,
    matched,
    perturbation,
    budgets,
    rankings,
    brevity,
    end_to_end,
    parts,
)
_CLOSING = (disagreements, method)


def sections_of(tables: Tables) -> list[Section]:
    """In order. A study has made its own already, since only it has their data."""
    opening, closing = ([one.section(tables) for one in part] for part in (_OPENING, _CLOSING))
    return list(filter(None, [*opening, *tables.sections, *closing]))
