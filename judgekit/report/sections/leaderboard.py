"""The section that ranks the methods, on any scale."""

from functools import partial
from typing import Any

from judgekit.report import figures
from judgekit.report.answers import best_method
from judgekit.report.blocks import Block, Plot, Section, folded
from judgekit.report.display import (
    Cell,
    Column,
    DisplayTable,
    described,
    estimate,
    estimate_cell,
    footnotes,
)
from judgekit.report.judges import order_in_words
from judgekit.report.tables import Tables, where
from judgekit.report.wording import capitalised, count, rank_range

MAX_METHODS_IN_A_GRID = 15


def leaderboard_plot(tables: Tables) -> Plot:
    description = f"Each method's {tables.words.score}"
    caption = f"{description}, by each judge."
    if tables.about["n_labelled"]:
        caption = (
            f"{description}, {tables.words.corrected.lower()} and by each judge. Lines are 95% "
            "intervals, and the numbers on the right are the ranks that each method could hold."
        )
    return Plot("leaderboard", partial(figures.draw_leaderboard, tables), description, caption)


def leaderboard_section(tables: Tables) -> Section | None:
    """Scores, the ranks that each method could hold, and the difference between every two."""
    about = tables.about
    if len(about["methods"]) < 2:
        return None
    blocks: list[Block] = []
    if about["compressed"]:  # Otherwise the first screen has both.
        blocks += [" ".join(best_method(tables)), leaderboard_plot(tables)]
    if about["n_labelled"]:
        blocks.append(order_in_words(tables))
    blocks.append(leaderboard_table(tables).saved_as("leaderboard"))
    if len(tables["win_rates_at_equal_length"]):
        table = leaderboard_table(tables, "win_rates_at_equal_length")
        blocks += folded("Win rates at equal length", table.saved_as("win_rates_at_equal_length"))
    if about["n_labelled"] and len(about["methods"]) <= MAX_METHODS_IN_A_GRID:
        grids = (_differences_table(tables, controlled) for controlled in (False, True))
        blocks += folded("The difference between every two methods", *grids)
    return Section("leaderboard", "Leaderboard", blocks)


def leaderboard_table(tables: Tables, name: str = "leaderboard") -> DisplayTable:
    """Each method's score by every estimator, in the corrected order."""
    words, board = tables.words, tables.in_order_of_rank(tables.rows(name))
    caption = capitalised(words.score_heading)
    caption += " at equal length" if name != "leaderboard" else ""
    caption += ", with 95% intervals. Higher is better."
    columns = tables.judge_columns(estimate(words.number))
    if tables.about["n_labelled"]:
        caption += " With 95% confidence, every method's true rank is among its possible ones."
        columns[:0] = [
            Column(words.corrected, estimate(words.number, "corrected"), estimator="corrected"),
            Column("Possible ranks", rank_range, estimator="corrected"),
            Column(words.labelled, "n_human", count, estimator="corrected"),
        ]
    remarks = footnotes(where(board, estimator="corrected").dropna(subset="estimate"), "method")
    return described(board, caption, {"Method": "method"}, columns, remarks)


def _differences_table(tables: Tables, controlled: bool) -> DisplayTable:
    words = tables.words
    rows = tables.rows("differences", estimator="corrected", length_controlled=controlled)
    rows = tables.in_order_of_rank(rows)

    def cell(row: Any) -> Cell:
        return estimate_cell(row, words.signed, style="corrected" if row.is_clear else "")

    return described(
        rows,
        f"The row's corrected {words.score} less the column's"
        f"{', at equal length' if controlled else ''}, in {words.unit}, with 95% intervals. "
        "A difference in bold stays clear when all pairs are tested together.",
        {"Method": "method"},
        [Column(name, cell, other_method=name) for name in rows.method.unique()],
    )
