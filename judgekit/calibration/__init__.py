"""The statistics: checked tables in, result tables out, and no I/O. See docs/statistics.md."""

from judgekit.calibration.analysis import Analysis

__all__ = ["Analysis"]
