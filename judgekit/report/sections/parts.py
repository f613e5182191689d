"""The main tables again, for each model and task. The page lets its reader choose one."""

from judgekit.records import ALL
from judgekit.report.blocks import Block, Choice, Choosing, Heading, Section
from judgekit.report.sections.agreement import kappa_panels
from judgekit.report.sections.bias import BIAS_CELLS, bias_panels
from judgekit.report.sections.claims import claims_table
from judgekit.report.sections.rates import gaps_table, rates_table
from judgekit.report.tables import Tables

MAX_SCOPES = 24
_POOLED = "All models and tasks together are in the sections above. Choose a model or a task."


def section(tables: Tables) -> Section | None:
    scopes = tables["lengths"][["model", "task"]].drop_duplicates()
    for column in scopes:
        if tables["lengths"][column].nunique() == 2:
            scopes = scopes[scopes[column] == ALL]  # Its one value would repeat the pooled rows.
    scopes = scopes[(scopes != ALL).any(axis=1)]
    if scopes.empty:
        return None
    choices = [_part(tables, *scope) for scope in scopes.to_numpy()[:MAX_SCOPES]]
    if (scopes != ALL).any().all():
        choices.append(Choice({"model": [ALL], "task": [ALL]}, [_POOLED]))
    blocks: list[Block] = [Choosing(choices)]
    if len(scopes) > MAX_SCOPES:
        blocks.append(f"{len(scopes) - MAX_SCOPES} more are in the CSV files.")
    return Section("parts", "By model and task", blocks)


def _part(tables: Tables, model: str, task: str) -> Choice:
    blocks: list[Block] = [Heading(", ".join(name for name in (model, task) if name != ALL))]
    if tables.about["n_labelled"]:
        blocks += ["Kappa, by method and length.", kappa_panels(tables, model, task)]
        blocks += [BIAS_CELLS, bias_panels(tables, model, task)]
    blocks += [claims_table(tables, model, task), rates_table(tables, model, task)]
    if tables.about["has_gaps"]:
        blocks.append(gaps_table(tables, False, model, task))
    return Choice({"model": [model], "task": [task]}, blocks)
