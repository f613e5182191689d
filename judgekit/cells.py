"""Turn cells of any type into the text that their author would have typed."""

import json

import numpy as np
import pandas as pd

# Pinned, so that pandas' options cannot change how text is stored or how blanks compare.
TEXT = pd.StringDtype("pyarrow", na_value=np.nan)


def as_text(column: pd.Series) -> pd.Series:
    """Blanks become "", and whole numbers lose the ".0" that a spreadsheet or a NaN gave them.

    >>> as_text(pd.Series([7.0, None, "007", True])).tolist()
    ['7', '', '007', 'True']
    """
    if pd.api.types.infer_dtype(column) in ("string", "integer"):
        try:
            return column.astype(TEXT).fillna("")
        except UnicodeEncodeError:
            pass  # A lone surrogate, which _cell_text replaces.
    texts = [_cell_text(cell) for cell in column.astype(object)]
    return pd.Series(texts, index=column.index, dtype=TEXT)


def as_key(column: pd.Series) -> pd.Series:
    """Text without the differences that nobody can see: outer spaces, and how accents are coded.

    >>> as_key(pd.Series([" e\\u0301\\xa0x "])).tolist()
    ['é x']
    """
    text = as_text(column)
    if not text.str.isascii().all():
        text = text.str.normalize("NFC").str.replace("\xa0", " ")
    return text.str.strip(" \t\r\n\0\ufeff\u200b\u202f\u3000")


def distinct_text(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Codes into the column's distinct values as keys, so that each is parsed once."""
    if column.dtype == object:
        column = as_text(column)
    codes, values = pd.factorize(column, use_na_sentinel=False)
    return codes, as_key(pd.Series(values))


def _cell_text(cell: object) -> str:
    if isinstance(cell, bytes):
        return cell.decode("utf-8", "replace")
    if isinstance(cell, np.ndarray):
        cell = cell.tolist()
    if isinstance(cell, list | tuple | dict):
        cell = json.dumps(cell, ensure_ascii=False, default=str)
    if pd.isna(cell):
        return ""
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    return str(cell).encode("utf-8", "replace").decode()
