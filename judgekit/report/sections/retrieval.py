"""The ranked passages of each method."""

from judgekit.report.blocks import Block, Section
from judgekit.report.display import DisplayTable, estimate_cell, footnotes, grouped
from judgekit.report.sections.quality import change_cell
from judgekit.report.tables import Tables
from judgekit.report.wording import capitalised, count


def section(tables: Tables) -> Section | None:
    metrics, baseline = tables.rows("retrieval_metrics"), tables.baseline
    if metrics.empty:
        return None
    names = metrics.metric.unique()
    titles = {one: capitalised(one).replace("Mrr", "MRR").replace("Ndcg", "nDCG") for one in names}
    levels, changes = [], []
    for (method,), found in grouped(metrics, "method"):
        levels.append([method, count(found[0].n), *map(estimate_cell, found)])
        if method != baseline:
            changes.append([method, count(found[0].n_pairs), *map(change_cell, found)])
    header = ["Method", "Questions", *titles.values()]
    known = metrics.assign(title=metrics.metric.map(titles)).dropna(subset="estimate")
    remarks = footnotes(known, "method", "title")
    paired = f"The change from {baseline} on the same questions, with paired 95% intervals."
    blocks: list[Block] = [
        "These figures are of the ranked passages alone, and say nothing of the answers. A passage "
        "without a relevance label counts as irrelevant.",
        DisplayTable(
            "Retrieval in percent, with 95% intervals.",
            header,
            levels,
            footnotes=remarks,
            latex_name="retrieval",
        ),
        DisplayTable(paired, header, changes, latex_name="retrieval_changes"),
    ]
    return Section("retrieval", "Retrieval", blocks)
