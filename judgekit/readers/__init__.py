"""Read users' tables, as people really save them, into checked records."""

from judgekit.readers.inputs import read_inputs
from judgekit.readers.sources import TableLike

__all__ = ["TableLike", "read_inputs"]
