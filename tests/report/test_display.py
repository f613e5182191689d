"""A table's description finds its cells by name, and serves every form."""

import pandas as pd

from judgekit.report.display import Cell, Column, DisplayTable, described
from judgekit.report.paper import latex_table
from judgekit.report.wording import UNDEFINED, points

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


def test_a_table_is_empty_unless_it_has_a_value():
    dash = Cell(UNDEFINED, note="no labels", style="undefined")
    empty = [[], [["a", ""]], [["a", dash]], [["a", "0", dash]]]
    filled = [[["a", "0"]], [["a", "3", dash]], [["a", dash], ["b", "0.0"]]]
    assert all(DisplayTable("", [], rows).is_empty for rows in empty)
    assert not any(DisplayTable("", [], rows).is_empty for rows in filled)


def test_a_wide_table_is_divided_evenly_and_each_part_names_its_rows():
    names = [f"judge{n}" for n in range(7)]
    groups = [("", 1), ("First", 5), ("Last", 2)]
    table = DisplayTable("", ["Method", *names], [["a", *"0123456"]], header_groups=groups)
    assert table.for_paper(table.width()) == [table.for_paper(1000)[0]]
    first, second = table.for_paper(table.width() - 1)
    assert [[cell.text for cell in x.cells[0]] for x in (first, second)] == [[*"a0123"], [*"a456"]]
    assert second.header == ["Method", *names[4:]]
    assert second.header_groups == [("", 1), ("First", 1), ("Last", 2)]
