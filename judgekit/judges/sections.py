"""The report's sections on the sets of verdicts, their failed replies, and the probes."""

from typing import Any

import pandas as pd

from judgekit.judges.records import FAILURES
from judgekit.records import ALL
from judgekit.report.blocks import Block, Section
from judgekit.report.display import Cell, DisplayTable, estimate_cell, grouped, signed_points
from judgekit.report.wording import count, dollars

_FAILED = (
    "A reply that failed gives no verdict. If one method's replies fail more often, its raw "
    "rate may be off by as much as the sensitivity section shows. failed_replies.csv has them."
)


def judges_section(
    sets: list[dict[str, Any]],
    failures: list[dict[str, Any]],
    failed: pd.DataFrame,
    warnings: list[str],
) -> Section:
    """Describe each set of verdicts, and count its failed replies.

    Args:
        sets: The rows of `storage.sets_in_use`.
        failures: The rows of `storage.failure_counts`.
        failed: The replies that failed.
        warnings: They are shown with the section.
    """
    described = []
    for row in sets:
        settings = [row["settings"][name] for name in ("model", "rubric", "text")]
        described.append([row["name"], *settings, dollars(row["cost"])])
    counts = pd.DataFrame(failures, columns=["judge", "method", "replies", *FAILURES])
    counted = [[judge, method, *map(count, ns)] for judge, method, *ns in counts.to_numpy()]
    header = [name.replace("_", " ").capitalize() for name in counts]
    blocks: list[Block] = [
        _FAILED if failures else "Every reply gave a verdict.",
        DisplayTable(
            "Sets of verdicts", ["Judge", "Model", "Rubric", "Text", "Cost"], described, 4
        ),
        DisplayTable("Failed replies", header, counted, 2),
    ]
    tables = {
        "failures": counts,
        "failed_replies": failed[["id", "method", "judge", "probe", "outcome", "raw"]],
    }
    facts = {
        "costs": {row["name"]: row["cost"] for row in sets},
        "judge_models": {row["name"]: row["settings"]["model"] for row in sets},
        "rubrics": {row["name"]: row["settings"]["rubric"] for row in sets},
    }
    return Section("judges", "Judges", blocks, tables=tables, warnings=warnings, facts=facts)


_PROBE_TITLES = {
    "repeat": "Asked again",
    "padded": "Padded",
    "stripped": "Filler removed",
    "restyled": "Restyled",
}
_EXPLANATION = (
    "A random sample was judged again, unchanged or after an edit that leaves the reasoning as "
    "it was. Flips both ways are noise. A net change whose interval leaves out 0 shows that "
    "the judge responds to the edit. No other figure uses these verdicts."
)


def probes_section(table: pd.DataFrame) -> Section:
    """Show how verdicts changed when a sample was judged again."""
    rows = []
    for (judge, probe), found in grouped(table[table["method"] == ALL], "judge", "probe"):
        *shares, net = found
        pairs = Cell(count(net.n), f"{count(net.failed)} failed" if net.failed else "")
        figures = [*map(estimate_cell, shares), estimate_cell(net, signed_points)]
        rows.append([judge, _PROBE_TITLES[probe], pairs, *figures])
    header = ["Judge", "Probe", "Pairs", "Same verdict", "To invalid", "To valid", "Net"]
    shown = DisplayTable("Percent of pairs, with 95% intervals", header, rows, 2)
    return Section("probes", "Probes", [_EXPLANATION, shown], tables={"probes": table})
