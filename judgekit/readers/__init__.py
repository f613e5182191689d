"""Read users' tables, as people really save them, into checked records."""

from judgekit.readers.cells import as_key
from judgekit.readers.inputs import read_inputs
from judgekit.readers.sources import TableLike

__all__ = ["TableLike", "as_key", "read_inputs"]
