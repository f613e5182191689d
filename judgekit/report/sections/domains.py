"""The section on models and tasks. A *domain* is one model, one task, or a model on a task."""

from typing import Any

import pandas as pd

from judgekit.records import ALL, COMPRESSED
from judgekit.report.blocks import Block, Choice, Choosing, Heading, Section
from judgekit.report.display import Column, DisplayTable, described, signed_points
from judgekit.report.sections.agreement import BIAS_CELLS, bias_panels, kappa_panels
from judgekit.report.sections.estimates import claims_tables, gaps_table, rates_table
from judgekit.report.tables import Tables, where
from judgekit.report.wording import capitalised, count, points

# How many domains get a line in the table that compares them, and how many get their own tables.
MAX_COMPARED, MAX_IN_DETAIL = 120, 30


def domains_section(tables: Tables) -> Section | None:
    """The domains side by side, and then the main tables again for one that the reader chooses."""
    domains = _domains(tables)
    if domains.empty:
        return None
    subject = " and ".join(domains.columns)
    chosen = _broadest(domains, MAX_IN_DETAIL).to_dict("records")
    blocks: list[Block] = [domains_table(tables).saved_as("by_model_and_task")]
    blocks.append(Choosing([_choice(tables, subject, one) for one in chosen]))
    if left_out := len(domains) - len(chosen):
        blocks.append(f"The CSV files have these tables for {left_out:,} more.")
    return Section("parts", f"By {subject}", blocks)


def domains_table(tables: Tables) -> DisplayTable:
    """A line for each domain, with its pooled gap or else its rate. The last pools them all."""
    words, domains = tables.words, _domains(tables)
    if domains.empty:
        return DisplayTable("", [], [])
    names = list(domains.columns)
    if tables.about["has_gaps"] and tables.about["compressed"]:
        rows = where(tables["gaps"], method=COMPRESSED, length_controlled=False)
        estimates = tables.estimator_columns(signed_points)
        caption = (
            f"Gap in {words.rate} between the {words.group} methods and {tables.baseline_name}, "
            "in percentage points"
        )
    else:
        rows = where(tables["rates"], method=ALL)
        estimates = tables.estimator_columns(points)
        caption = f"{capitalised(words.rate)} in percent"
    caption += f", by {' and '.join(names)}, with 95% intervals."
    remarks = ["the intervals are not adjusted for the number of rows"]
    if left_out := max(len(domains) - MAX_COMPARED, 0):
        remarks.append(f"the CSV files have {left_out:,} more rows")
    lines = pd.concat([_broadest(domains, MAX_COMPARED), pd.DataFrame(ALL, [0], names)])
    lines = lines.reindex(columns=["model", "task"], fill_value=ALL)
    columns = [
        Column(capitalised(words.outputs), "n", count, estimator="corrected"),
        Column("Labelled", "n_human", count, estimator="corrected"),
        *estimates,
    ]
    keys = {name.capitalize(): name for name in names}
    return described(lines.merge(rows), caption, keys, columns, remarks)


def _domains(tables: Tables) -> pd.DataFrame:
    """The domains, in those of the columns `model` and `task` that have several values."""
    domains = tables["lengths"][["model", "task"]].drop_duplicates()
    varying = [name for name in domains if len(set(domains[name]) - {ALL}) > 1]
    is_pooled = domains == ALL
    # A column's only value would repeat the pooled rows.
    is_own = is_pooled.drop(columns=varying).all(axis=1) & ~is_pooled.all(axis=1)
    return domains.loc[is_own, varying]


def _broadest(domains: pd.DataFrame, most: int) -> pd.DataFrame:
    """At most so many domains: first whole tasks, then whole models, then a model on a task."""
    is_named = domains != ALL
    order = is_named.assign(named=is_named.sum(axis=1)).sort_values(["named", *domains.columns])
    return domains.loc[order.index[:most]]


def _choice(tables: Tables, subject: str, domain: dict[Any, str]) -> Choice:
    """A domain's tables. One menu lists all domains, since not every model has every task."""
    model, task = domain.get("model", ALL), domain.get("task", ALL)
    name = ", ".join(f"all {kind}s" if own == ALL else own for kind, own in domain.items())
    blocks: list[Block] = [Heading(name), rates_table(tables, model, task)]
    if tables.about["has_gaps"]:
        blocks.append(gaps_table(tables, False, model, task))
    if tables.rows("rates", model, task).n_human.any():
        blocks += claims_tables(tables, model, task)
        blocks += ["Kappa, by method and length.", kappa_panels(tables, model, task)]
        blocks += [BIAS_CELLS, bias_panels(tables, model, task)]
    return Choice({subject: [name]}, blocks)
