"""A study: a folder with study.toml and one SQLite file."""

from judgekit.study.study import Study

__all__ = ["Study"]
