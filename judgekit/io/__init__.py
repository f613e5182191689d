"""Read users' tables, as people really save them, into checked records."""

from judgekit.io.inputs import read_inputs
from judgekit.io.sources import TableLike

__all__ = ["TableLike", "read_inputs"]
