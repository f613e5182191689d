"""How verdicts changed when a sample was judged again."""

import pandas as pd

from judgekit.records import ALL
from judgekit.report.blocks import Section
from judgekit.report.display import Cell, DisplayTable, estimate_cell, grouped, signed_points
from judgekit.report.wording import count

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


def section(table: pd.DataFrame) -> Section:
    rows = []
    for (judge, probe), found in grouped(table[table["method"] == ALL], "judge", "probe"):
        *shares, net = found
        pairs = Cell(count(net.n), f"{count(net.failed)} failed" if net.failed else "")
        figures = [*map(estimate_cell, shares), estimate_cell(net, signed_points)]
        rows.append([judge, _PROBE_TITLES[probe], pairs, *figures])
    header = ["Judge", "Probe", "Pairs", "Same verdict", "To invalid", "To valid", "Net"]
    shown = DisplayTable("Percent of pairs, with 95% intervals", header, rows, 2)
    return Section("probes", "Probes", [_EXPLANATION, shown], tables={"probes": table})
