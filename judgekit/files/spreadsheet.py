"""Keep users' text from running as a formula when a CSV file is opened in a spreadsheet.

Such text gets a leading apostrophe, which the readers take off again. Text that already starts
with apostrophes before such a character gets one more, so that nothing is lost on the way back.
"""

import csv
from collections.abc import Iterator
from itertools import chain

import pandas as pd

_FORMULA = r"'*(?:\s*[=+\-@]|[\t\r])"


def guarded_csv(table: pd.DataFrame) -> str:
    """The table as CSV, in which no text can run as a formula."""
    # Quoting all text keeps its outer spaces, and keeps it in one cell under any list separator.
    return _guarded(table).to_csv(index=False, lineterminator="\r\n", quoting=csv.QUOTE_NONNUMERIC)


def guarded_csv_of_texts(table: pd.DataFrame) -> Iterator[bytes]:
    """The same row by row, for long texts, on which the csv module is ten times slower."""
    for row in chain([list(table)], _guarded(table).itertuples(index=False)):
        yield (",".join(map(_cell, row)) + "\r\n").encode()


def _cell(value: str | float) -> str:
    if isinstance(value, str):
        return '"{}"'.format(value.replace('"', '""'))
    return '""' if pd.isna(value) else str(value)


def _guarded(table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        return table
    safe = {}
    for name, text in table.select_dtypes("str").items():
        if (is_formula := text.str.match(_FORMULA)).any():
            safe[name] = text.mask(is_formula, "'" + text)
    return table.assign(**safe)


def unguarded(text: pd.Series) -> pd.Series:
    """Take off the apostrophes that guard against formulas.

    >>> unguarded(pd.Series(["'=1+1", "''-2", "'tis"])).tolist()
    ['=1+1', "'-2", "'tis"]
    """
    if not text.str.startswith("'").any():
        return text
    return text.mask(text.str.match("'" + _FORMULA), text.str.slice(1))
