"""A study: a folder with study.toml and one SQLite file."""

from judgekit.study.folder import Study

__all__ = ["Study"]
