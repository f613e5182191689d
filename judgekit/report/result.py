"""What `judgekit.audit` returns."""

import os
from collections.abc import Mapping
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from judgekit.calibration.tables import TABLES
from judgekit.calibration.tables.declaring import ResultTable
from judgekit.report.tables import Tables


class AuditResult:
    """An audit. Each result table is an attribute, computed when it is first read."""

    def __init__(self, tables: Tables, pseudonyms: Mapping[str, str]) -> None:
        self._tables, self._pseudonyms = tables, pseudonyms

    if TYPE_CHECKING:

        def __getattr__(self, table: str) -> pd.DataFrame: ...

    @property
    def study_tables(self) -> dict[str, pd.DataFrame]:
        """What only a study knows, by name: failed requests, probes, annotators' pace and more."""
        return {name: table.copy() for name, table in self._tables.study_tables.items()}

    @property
    def about(self) -> dict[str, Any]:
        """What was audited: counts, the kind of labels, settings, notes and warnings."""
        return deepcopy(self._tables.about)

    @property
    def pseudonyms(self) -> dict[str, str]:
        """What the result calls each annotator, by their real name. It is never saved."""
        return dict(self._pseudonyms)

    def with_truth(self, truth: pd.DataFrame) -> "AuditResult":
        """This audit as that of a simulated study, whose report shows the truth.

        Args:
            truth: What `judgekit.simulation.true_values` gives.

        Returns:
            A new result with the same tables.
        """
        tables = Tables(self._tables.analysis, self._tables.sections, truth)
        return AuditResult(tables, self._pseudonyms)

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Write the report, audit.json, CSVs, LaTeX tables and PDF figures.

        Args:
            folder: Made if it is missing.
            force: Also replace files that judgekit did not write, or that were changed since.

        Returns:
            The path of report.html.
        """
        from judgekit.report.render.files import write_all

        return write_all(self._tables, Path(folder).expanduser(), force)

    def __repr__(self) -> str:
        from judgekit.report.render.terminal import terminal_summary

        return terminal_summary(self._tables)

    def _repr_html_(self) -> str:
        from judgekit.report.render.page import notebook_summary

        return notebook_summary(self._tables)


def _add_attribute(table: ResultTable) -> None:
    attribute = cached_property(lambda result: result._tables.public(table.name))
    attribute.__doc__ = table.description
    attribute.__set_name__(AuditResult, table.name)
    setattr(AuditResult, table.name, attribute)


for _table in TABLES.values():
    _add_attribute(_table)
