"""The report's sections in their order, and those that frame the rest.

A section is a function that takes the audit's `Tables` and returns a `Section`, or None if the
audit lacks its data. One without a table, a figure or a template to show is left out too.
To add one, write it in the file whose subject it shares, and list it here.
The stages of a study make their own sections, since only they have the data.
"""

from collections.abc import Callable
from functools import partial
from itertools import product

import pandas as pd

from judgekit.records import ALL
from judgekit.report import figures
from judgekit.report.blocks import Block, Plot, Section, Template
from judgekit.report.display import Column, DisplayTable, Format, described, estimate, signed_points
from judgekit.report.sections import (
    agreement,
    comparisons,
    domains,
    estimates,
    evidence,
    examples,
    leaderboard,
)
from judgekit.report.summary import in_brief, other_concerns, scorecard, studied
from judgekit.report.tables import Tables, where
from judgekit.report.wording import points


def sections_of(tables: Tables) -> list[Section]:
    """The sections that this audit has, in the order of the page."""
    # Each section, and whether it needs a baseline and other methods.
    before_the_stages: dict[Callable[[Tables], Section | None], bool] = {
        _first_screen: False,
        _truth_section: True,
        leaderboard.leaderboard_section: False,
        estimates.claims_section: False,
        estimates.rates_section: False,
        agreement.agreement_section: False,
        agreement.scores_section: False,
        agreement.bias_section: False,
        estimates.length_section: True,
        estimates.sensitivity_section: False,
        evidence.outputs_section: False,
        comparisons.fairness_section: True,
        evidence.quality_section: False,
        evidence.retrieval_section: False,
        comparisons.matched_section: True,
        evidence.perturbation_section: True,
        evidence.budgets_section: True,
        comparisons.rankings_section: True,
        comparisons.brevity_section: True,
        comparisons.end_to_end_section: True,
        domains.domains_section: False,
    }
    sections = [
        make(tables)
        for make, needs_gaps in before_the_stages.items()
        if tables.about["has_gaps"] or not needs_gaps
    ]
    sections += tables.sections
    sections += [examples.pairs_section(tables), examples.explorer_section(tables)]
    values = {"about": tables.about, "words": tables.words, "options": tables.analysis.settings}
    method = Template("method.html", values)
    blocks: list[Block] = [Template("answers.html", {"answers": studied(tables)}), method]
    sections.append(Section("method", "Method and assumptions", blocks, link="Method"))
    return [section for section in sections if section and section.has_content]


def _first_screen(tables: Tables) -> Section:
    """The audit's answer in plain sentences, its main figure, and a line for each judge."""
    brief, rest = (
        Template("answers.html", {"answers": some})
        for some in (in_brief(tables), other_concerns(tables))
    )
    judges = scorecard(tables).saved_as("judges")
    return Section("answer", "", [brief, first_plot(tables), judges, rest])


def first_plot(tables: Tables) -> Plot:
    """The figure of the gaps, or else of the leaderboard, or else of the one method's rate."""
    about, words = tables.about, tables.words
    if not about["compressed"] and len(about["methods"]) > 1:
        return leaderboard.leaderboard_plot(tables)
    if tables.scale.is_pairwise and not about["has_gaps"]:
        description = "Each judge's agreement with the labels, and its two biases"
        caption = f"{description}. Lines are 95% intervals."
        return Plot("judges", partial(figures.draw_judges_of_pairs, tables), description, caption)
    name, draw = ("gap", figures.draw_gap) if about["has_gaps"] else ("rate", figures.draw_rate)
    figure = "each method's gap to the baseline" if about["has_gaps"] else f"the {words.rate}"
    description = f"The plot shows {figure}, as estimated by each judge"
    terms = [words.definition]
    if about["has_gaps"]:
        terms.append(f"A gap is a method's {words.rate} minus that of {tables.the_baseline}.")
    if words.is_census:
        description += " and by the labels"
    elif about["n_labelled"]:
        description += " and after correction"
        terms.append(
            f"The corrected {name} is our estimate of the {name} if every output were labelled."
        )
    if len(about["compressed"]) > 1:
        terms.append(f"The top row is for {tables.pooled_name} together.")
        terms.append("No interval is adjusted for multiple comparisons.")
    caption = " ".join(filter(None, [f"{description}, with 95% intervals.", *terms]))
    return Plot(f"{name}s", partial(draw, tables), description, caption)


def _truth_section(tables: Tables) -> Section | None:
    """A simulated study's estimates beside its true values."""
    if tables.truth is None:
        return None
    truth = tables.with_the_pools_name(where(tables.truth, task=ALL, length_bin=ALL))
    gaps = tables.rows("gaps", estimator="corrected")
    corrected = [
        tables.rows("rates", estimator="corrected").assign(quantity="rate"),
        where(gaps, length_controlled=False).assign(quantity="gap"),
        where(gaps, length_controlled=True).assign(quantity="length_controlled_gap"),
    ]
    of_methods = _beside_the_truth(
        pd.concat(corrected).merge(truth, on=["quantity", "method", "judge"]),
        "The corrected rates and gaps.",
        pd.DataFrame({"method": [*tables.about["methods"], tables.pool]}),
        {
            "rate": ("RWAC/correct %", points),
            "gap": ("Gap", signed_points),
            "length_controlled_gap": ("Gap at equal length", signed_points),
        },
    )
    errors = tables.rows("agreement", length_bin=ALL).rename(columns={"statistic": "quantity"})
    of_judges = _beside_the_truth(
        errors.merge(truth, on=["quantity", "method", "judge"]),
        "The judges' errors, with the planted faults.",
        pd.DataFrame(product(tables.judges, tables.sides), columns=["judge", "method"]),
        {name: agreement.STATISTICS[name] for name in ("false_alarm_rate", "miss_rate", "kappa")},
    )
    return Section("truth", "Estimates beside the truth", [of_methods, of_judges], link="")


def _beside_the_truth(
    rows: pd.DataFrame, caption: str, lines: pd.DataFrame, quantities: dict[str, tuple[str, Format]]
) -> DisplayTable:
    """A table with these `lines`, and two columns for each quantity, under its title."""
    columns = []
    for name, (title, form) in quantities.items():
        cell = estimate(form, style="corrected")
        columns.append(Column("Truth", "truth", form, group=title, quantity=name))
        columns.append(Column("Estimate", cell, group=title, quantity=name))
    keys = {name.capitalize(): name for name in lines}
    return described(lines.merge(rows, how="left"), caption, keys, columns)
