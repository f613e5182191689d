"""The result tables by name, shared by every form of the report."""

from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from judgekit.calibration import Analysis
from judgekit.records import ALL

TABLE_NAMES = (
    *("rates", "rwac", "accuracy", "gaps", "claims", "agreement", "bias", "judge_agreement"),
    *("human_agreement", "binned_test", "binned_rates", "flips", "lengths", "missing"),
    *("sensitivity", "disagreements"),
)


class Tables:
    def __init__(self, analysis: Analysis) -> None:
        self.truth: pd.DataFrame | None = None  # Known only for a simulated study.
        self._analysis = analysis
        self._computed: dict[str, pd.DataFrame] = {}

    @cached_property
    def about(self) -> dict[str, Any]:
        analysis = self._analysis
        settings = asdict(analysis.settings)
        return analysis.facts() | {"settings": settings, "warnings": analysis.warnings}

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._computed:
            table = getattr(self._analysis, name)()
            if self._analysis.label_kind == "model":
                # The names `human` and `n_human` are fixed, so each row says whose labels they are.
                marked = ("model-labelled; " + table["note"]).str.removesuffix("; ")
                table["note"] = table["note"].mask(table["n_human"] > 0, marked)
            self._computed[name] = table
        return self._computed[name]

    def rows(self, name: str, model: str = ALL, task: str = ALL, **equal: object) -> pd.DataFrame:
        """The rows of a table that have these values; by default, the pooled ones."""
        return where(self[name], model=model, task=task, **equal)


def where(table: pd.DataFrame, **equal: object) -> pd.DataFrame:
    keep = np.ones(len(table), dtype=bool)
    for column, value in equal.items():
        keep &= (table[column] == value).to_numpy()
    return table[keep]
