"""One module for each section of the report. Its `section` gives None without its data."""

from importlib import import_module

from judgekit.report.blocks import Section
from judgekit.report.tables import Tables

# The modules' names, in order. A study makes its own sections, since only it has their data.
_BEFORE_A_STUDYS = """
    answer truth claims rates agreement scores bias length sensitivity outputs fairness quality
    retrieval matched perturbation budgets rankings brevity end_to_end parts
"""
_WITHOUT_GAPS = """
    answer claims rates agreement scores bias sensitivity outputs quality retrieval parts
"""
_AFTER_A_STUDYS = "pairs disagreements method"


def sections_of(tables: Tables) -> list[Section]:
    def made(names: str) -> list[Section]:
        found = (import_module(f"{__name__}.{name}").section(tables) for name in names.split())
        return list(filter(None, found))

    first = _BEFORE_A_STUDYS if tables.about["has_gaps"] else _WITHOUT_GAPS
    return [*made(first), *tables.sections, *made(_AFTER_A_STUDYS)]
