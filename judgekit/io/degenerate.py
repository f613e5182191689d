"""Say of each output of an audit whether it is degenerate."""

import pandas as pd

from judgekit.cells import as_key
from judgekit.degeneracy import KINDS
from judgekit.io.table import RawTable
from judgekit.io.values import BLANKS


def given_kinds(table: RawTable) -> pd.Categorical | None:
    """The column `degenerate`, unless it is a column of the user's that means something else."""
    if "degenerate" not in table.frame:
        return None
    words = as_key(table.frame["degenerate"]).str.lower()
    if not words.isin([*KINDS, *BLANKS]).all():
        return None
    return pd.Categorical(words.where(words.isin(KINDS)), KINDS)
