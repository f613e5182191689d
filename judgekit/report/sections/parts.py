"""The main tables again, for each model and task."""

from judgekit.records import ALL
from judgekit.report.blocks import Block, Folded, Heading, Section
from judgekit.report.sections.agreement import kappa_panels
from judgekit.report.sections.claims import claims_table
from judgekit.report.sections.rates import gaps_table, rates_table
from judgekit.report.tables import Tables

MAX_SCOPES = 24


def section(tables: Tables) -> Section | None:
    scopes = tables["lengths"][["model", "task"]].drop_duplicates()
    for column in scopes:
        if tables["lengths"][column].nunique() == 2:
            scopes = scopes[scopes[column] == ALL]  # Its one value would repeat the pooled rows.
    scopes = scopes[(scopes != ALL).any(axis=1)]
    blocks: list[Block] = [_part(tables, *scope) for scope in scopes.to_numpy()[:MAX_SCOPES]]
    if len(scopes) > MAX_SCOPES:
        blocks.append(f"{len(scopes) - MAX_SCOPES} more are in the CSV files.")
    return Section("parts", "By model and task", blocks) if blocks else None


def _part(tables: Tables, model: str, task: str) -> Folded:
    blocks: list[Block] = [claims_table(tables, model, task), rates_table(tables, model, task)]
    if tables.about["has_gaps"]:
        blocks.append(gaps_table(tables, False, model, task))
    if tables.about["n_labelled"]:
        blocks += [Heading("Kappa in each bucket"), kappa_panels(tables, model, task)]
    return Folded(", ".join(name for name in (model, task) if name != ALL), blocks)
