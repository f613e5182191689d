"""Keep users' text from running as a formula when a CSV file is opened in a spreadsheet.

Such text gets a leading apostrophe, which the readers take off again. Text that already starts
with apostrophes before such a character gets one more, so that nothing is lost on the way back.
"""

import csv

import pandas as pd

_FORMULA = r"'*(?:\s*[=+\-@]|[\t\r])"


def guarded_csv(table: pd.DataFrame) -> str:
    texts = table.select_dtypes("str")
    safe = {name: text.mask(text.str.match(_FORMULA), "'" + text) for name, text in texts.items()}
    # Quoting all text keeps its outer spaces, and keeps it in one cell under any list separator.
    return table.assign(**safe).to_csv(
        index=False, lineterminator="\r\n", quoting=csv.QUOTE_NONNUMERIC
    )


def unguarded(text: pd.Series) -> pd.Series:
    """
    >>> unguarded(pd.Series(["'=1+1", "''-2", "'tis"])).tolist()
    ['=1+1', "'-2", "'tis"]
    """
    if not text.str.startswith("'").any():
        return text
    return text.mask(text.str.match("'" + _FORMULA), text.str.slice(1))
