import numpy as np
import pandas as pd
import pytest

from judgekit.files.spreadsheet import guarded_csv, guarded_csv_of_texts


@pytest.mark.parametrize("rows", [0, 4])
def test_long_texts_are_written_as_any_table_is(rows):
    texts = ['a "b",\r\n é ', "=1+1", "", None]
    table = pd.DataFrame({"text": texts, "n": range(4), "length": [1, 0.1, np.nan, 1e20]})[:rows]
    assert b"".join(guarded_csv_of_texts(table)) == guarded_csv(table).encode()
