"""The statistics: checked tables in, result tables out, and no I/O. See docs/statistics.md."""

from judgekit.calibration.tables.analysis import Analysis
from judgekit.calibration.tables.registry import TABLES

__all__ = ["TABLES", "Analysis"]
