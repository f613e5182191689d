"""The section on models and tasks. A *domain* is one model, one task, or a model on a task."""

from typing import Any

import pandas as pd

from judgekit.records import ALL
from judgekit.report.blocks import Block, Choice, Choosing, Heading, Section
from judgekit.report.display import Column, DisplayTable, described, estimate
from judgekit.report.sections.agreement import BIAS_CELLS, bias_panels, kappa_panels
from judgekit.report.sections.estimates import claims_tables, gaps_table, rates_table
from judgekit.report.tables import Tables, where
from judgekit.report.wording import capitalised, coefficient, count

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
    """A line for each domain, with its main figure. The last pools them all."""
    words, domains = tables.words, _domains(tables)
    if domains.empty:
        return DisplayTable("", [], [])
    names = list(domains.columns)
    rows, estimates, caption = _main_figure(tables)
    caption += f", by {' and '.join(names)}, with 95% intervals."
    remarks = ["the intervals are not adjusted for the number of rows"]
    if left_out := max(len(domains) - MAX_COMPARED, 0):
        remarks.append(f"the CSV files have {left_out:,} more rows")
    lines = pd.concat([_broadest(domains, MAX_COMPARED), pd.DataFrame(ALL, [0], names)])
    lines = lines.reindex(columns=["model", "task"], fill_value=ALL)
    of_all = {"estimator": "corrected"} if "estimator" in rows else {}
    columns = [Column(capitalised(words.outputs), "n", count, **of_all)]
    if tables.about["n_labelled"]:
        columns.append(Column(words.labelled, "n_human", count, **of_all))
    keys = {name.capitalize(): name for name in names}
    return described(lines.merge(rows), caption, keys, columns + estimates, remarks)


def _main_figure(tables: Tables) -> tuple[pd.DataFrame, list[Column], str]:
    """The rows of the figure by which domains are compared, its columns, and its name."""
    words = tables.words
    if tables.about["has_gaps"] and tables.about["compressed"]:
        rows = where(tables["gaps"], method=tables.pool, length_controlled=False)
        sides = f"{tables.pooled_name} and {tables.baseline_name}"
        name = f"Gap in {words.rate} between {sides}, in {words.unit}"
        return rows, tables.estimator_columns(words.signed), name
    if tables.scale.is_pairwise:  # All methods together win half of their pairs, in any domain.
        keys = {"method": ALL, "length_bin": ALL, "statistic": tables.kappa_statistic}
        columns = tables.judge_columns(estimate(coefficient))
        return where(tables["agreement"], **keys), columns, f"Each judge's {words.kappa}"
    rows = where(tables["rates"], method=ALL)
    return rows, tables.estimator_columns(), capitalised(words.rate_heading)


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
        blocks += [f"{capitalised(tables.words.kappa)} by method and length:"]
        blocks += [kappa_panels(tables, model, task)]
        blocks += [f"Bias by method and length. {BIAS_CELLS}", bias_panels(tables, model, task)]
    return Choice({subject: [name]}, blocks)
