"""How often a judge's verdict flips when it is asked again, or after a harmless edit."""

import numpy as np
import pandas as pd

from judgekit.calibration.rows import INTERVAL, Row
from judgekit.calibration.stats.means import Mean, combined, observed_mean
from judgekit.records import ALL

STATISTICS = ("agreement", "to_invalid", "to_valid", "net")


def probe_table(pairs: pd.DataFrame) -> pd.DataFrame:
    """`pairs` has judge, probe, method, question, request, and the labels `before` and `after`.

    Each statistic is a share of the pairs. `net` is what the edit adds to the judge's invalid rate.
    """
    rows: list[Row] = []
    for (judge, probe), found in pairs.groupby(["judge", "probe"]):
        for method, group in [(ALL, found), *found.groupby("method")]:
            key = {"judge": judge, "probe": probe, "method": method}
            # Equal texts were sent once, and are one observation.
            rows += [key | row for row in _rows(group.drop_duplicates("request"))]
    columns = ["judge", "probe", "method", "statistic", *INTERVAL, "count", "n", "failed", "note"]
    return pd.DataFrame(rows, columns=columns)


def _rows(group: pd.DataFrame) -> list[Row]:
    both = group.dropna(subset=["before", "after"])
    counts = {"n": len(both), "failed": len(group) - len(both)}
    if both.empty:
        blank = {**counts, "count": 0, "note": "no output has both verdicts"}
        return [{"statistic": name, **blank} for name in STATISTICS]
    question = pd.factorize(both["question"])[0]
    sizes = np.bincount(question)[None].astype(float)
    questions = np.arange(sizes.size)
    change = (both["before"] - both["after"]).to_numpy()

    def share(value: int) -> Mean:
        return observed_mean(np.bincount(question, change == value)[None], sizes, questions)

    same, worse, better = map(share, (0, 1, -1))
    intervals = [mean.estimate.interval() for mean in (same, worse, better)]
    intervals.append(combined(worse, better).interval())
    tallies = [*(np.sum(change == value) for value in (0, 1, -1)), change.sum()]
    return [
        {"statistic": name, **interval.row(0), "count": int(tally), **counts, "note": ""}
        for name, interval, tally in zip(STATISTICS, intervals, tallies, strict=True)
    ]
