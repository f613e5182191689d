"""A table's description finds its cells by name, and serves every form."""

import pandas as pd

from judgekit.report.display import Column, described
from judgekit.report.paper import latex_table
from judgekit.report.wording import points

RATES = pd.DataFrame({"method": [*"aab"], "judge": [*"yxx"], "rate": [0.2, 0.1, 0.3]})


def test_cells_are_picked_by_name_and_a_missing_one_is_empty():
    columns = [Column(name, "rate", points, group="Rate", judge=name) for name in "xy"]
    table = described(RATES, "Rates.", {"Method": "method"}, columns)
    assert table.rows == [["a", "10.0", "20.0"], ["b", "30.0", ""]]
    assert table.as_text().splitlines()[1].split() == ["a", "10.0", "20.0"]
    latex = latex_table(table.saved_as("rates"), "")
    assert r"\multicolumn{2}{c}{Rate}" in latex and "{a} & {10.0} & {20.0}" in latex


def test_rows_with_the_same_keys_stay_apart_if_no_column_picks_among_them():
    table = described(RATES, "Rates.", {"Method": "method"}, [Column("Rate", "rate", points)])
    assert table.rows == [["a", "20.0"], ["a", "10.0"], ["b", "30.0"]]
