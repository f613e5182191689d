"""Plain means of values from 0 to 1, and their changes, which need neither judges nor labels."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from judgekit.calibration.notes import INTERVAL, NO_OUTPUTS, UNDEFINED, Row
from judgekit.calibration.stats.intervals import ALPHA, Interval, Mean, combined, observed_mean
from judgekit.calibration.stats.rank_tests import sign_test
from judgekit.options import AuditOptions
from judgekit.records import ALL, COMPRESSED

CHANGE_COLUMNS = "change_estimate change_low change_high worse better p_value"
# Differences smaller than this come from the order of additions.
_ROUNDING = 1e-12
_UNIT = ["question", "cell"]


def by_method(
    table: pd.DataFrame, settings: AuditOptions, pooled: bool = True
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each method's rows of a table, with the baseline first and `(compressed)` last."""
    parts = dict(iter(table.groupby("method")))
    yield from sorted(parts.items(), key=lambda item: item[0] != settings.baseline)
    if pooled and (members := list(filter(settings.pools, parts))):
        yield COMPRESSED, table[table["method"].isin(members)]


def share(table: pd.DataFrame, column: str) -> Row:
    """The mean of what is not blank, with an interval that allows for repeated questions."""
    values = table[column].to_numpy(dtype=float)
    known = ~np.isnan(values)
    if not known.any():
        return UNDEFINED | {"n": 0, "note": NO_OUTPUTS}
    interval = _interval(values[known], table["question"].to_numpy()[known])
    note = "" if known.all() else "blank values are left out"
    return interval.row(0) | {"n": int(known.sum()), "note": note}


def change(table: pd.DataFrame, reference: pd.DataFrame, column: str) -> Row:
    """The mean difference on the questions that both have, and a sign test over those questions."""
    sides = [part[[*_UNIT, column]].dropna() for part in (table, reference)]
    differences = _means(sides[0], column).sub(_means(sides[1], column)).dropna()
    if differences.empty:
        return dict.fromkeys(CHANGE_COLUMNS.split(), np.nan) | {"n_pairs": 0}
    questions = differences.index.get_level_values("question").to_numpy()
    # On the scale from 0 to 1, a pseudo-observation is a change from nothing to everything.
    halved = _interval((differences.to_numpy() + 1) / 2, questions)
    mine, theirs = (_means(side, column) for side in _as_many_of_each(*sides))
    net = (mine - theirs).groupby(level="question").sum()
    worse, better = int((net < -_ROUNDING).sum()), int((net > _ROUNDING).sum())
    row = Interval(*2 * np.array(halved) - 1).row(0, "change_") | {"n_pairs": len(differences)}
    return row | {"worse": worse, "better": better, "p_value": sign_test(worse, better)}


def _means(table: pd.DataFrame, column: str) -> pd.Series:
    return table.groupby(_UNIT)[column].mean()


def _as_many_of_each(first: pd.DataFrame, second: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """A mean of several against one value has no fair sign, so the extra ones are dropped."""
    for mine, theirs in ((first, second), (second, first)):
        allowed = theirs.groupby(_UNIT).size().reindex(pd.MultiIndex.from_frame(mine[_UNIT]))
        yield mine[mine.groupby(_UNIT).cumcount().to_numpy() < allowed.to_numpy()]


def _interval(values: np.ndarray, questions: np.ndarray) -> Interval:
    distinct, codes = np.unique(questions, return_inverse=True)
    total, mass = np.bincount(codes, values), np.bincount(codes).astype(float)
    return observed_mean(total[None], mass[None], distinct).estimate.interval()


PROBE_STATISTICS = ("agreement", "to_invalid", "to_valid", "net")
_PROBE_COLUMNS = [
    "judge",
    "probe",
    "method",
    "statistic",
    *INTERVAL,
    "count",
    "n",
    "failed",
    "note",
]


def probe_table(pairs: pd.DataFrame) -> pd.DataFrame:
    """How often a judge's verdict flips when it is asked again, or after a harmless edit.

    `pairs` has judge, probe, method, question, request, and the labels `before` and `after`.
    Each statistic is a share of the pairs. `net` is what the edit adds to the judge's invalid rate.
    """
    rows: list[Row] = []
    for (judge, probe), found in pairs.groupby(["judge", "probe"]):
        for method, group in [(ALL, found), *found.groupby("method")]:
            key = {"judge": judge, "probe": probe, "method": method}
            # Equal texts were sent once, and are one observation.
            rows += [key | row for row in _probe_rows(group.drop_duplicates("request"))]
    return pd.DataFrame(rows, columns=_PROBE_COLUMNS)


def _probe_rows(group: pd.DataFrame) -> list[Row]:
    both = group.dropna(subset=["before", "after"])
    counts = {"n": len(both), "failed": len(group) - len(both)}
    if both.empty:
        blank = {**counts, "count": 0, "note": "no output has both verdicts"}
        return [{"statistic": name, **blank} for name in PROBE_STATISTICS]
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
        for name, interval, tally in zip(PROBE_STATISTICS, intervals, tallies, strict=True)
    ]


# The findings of the probe `uniform`, as the notes of its gaps give them.
NO_GAP = "the sample lacks the baseline or the pooled methods"
MENDS = "no conclusion: the rewriter mends outputs that were labelled invalid"
DAMAGES = "no conclusion: the judge now rejects outputs that were labelled valid"
COPIES = "no conclusion: the rewriter copied most outputs"
CHANGES = "rewriting changes the gap"
SURVIVES = "the gap survives rewriting"
UNDECIDED = "neither a change nor a surviving gap is shown"
UNCHECKED = "mending could not be checked without rejected labels"


def uniform_table(pairs: pd.DataFrame, settings: AuditOptions) -> pd.DataFrame:
    """The rows of `probe_table` for rewritten outputs, then each judge's gaps and their checks.

    Args:
        pairs: As for `probe_table`, with the annotators' `label`, with `is_copy` for a rewrite
            that repeats its original, and with `is_random`. The other outputs were rewritten
            because they have a label, and count only in the checks.
        settings: They name the baseline and the pooled methods.
    """
    pairs = pairs.assign(
        question=pd.factorize(pairs["question"])[0], rejected_more=pairs["before"] - pairs["after"]
    )
    by_judge = dict(iter(pairs.groupby("judge")))
    adjusted = ALPHA / len(by_judge)  # Bonferroni's correction.
    # All judges read the same rewrites, so mending that one of them reveals spoils every gap.
    is_mending = any(_against_label(own, 0, adjusted)["low"] > 0 for own in by_judge.values())
    rows: list[Row] = []
    for judge, own in by_judge.items():
        mended, damaged = (_against_label(own, label, ALPHA) for label in (0, 1))
        sample = own[own["is_random"]]
        finding = _finding(_gaps(sample, settings, adjusted))
        if finding != NO_GAP and (is_mending or mended["low"] > 0):
            finding = MENDS
        elif finding != NO_GAP and damaged["low"] > 0:
            finding = DAMAGES
        elif finding in (SURVIVES, UNDECIDED) and _is_mostly_copied(sample, settings):
            finding = COPIES
        note = finding if mended["n"] else f"{finding}; {UNCHECKED}"
        key = {"judge": judge, "probe": "uniform", "method": COMPRESSED, "note": note}
        rows += [key | {"statistic": x} | row for x, row in _gaps(sample, settings, ALPHA).items()]
        key |= {"method": ALL, "note": ""}
        mended["note"] = "" if mended["n"] else UNCHECKED
        rows.append(key | {"statistic": "rejected_to_valid"} | mended)
        rows.append(key | {"statistic": "accepted_to_invalid"} | damaged)
    tables = [probe_table(pairs[pairs["is_random"]]), pd.DataFrame(rows, columns=_PROBE_COLUMNS)]
    return pd.concat([table for table in tables if len(table)], ignore_index=True)


def _is_mostly_copied(sample: pd.DataFrame, settings: AuditOptions) -> bool:
    """Whether both sides kept their own styles, in which case any gap would survive."""
    judged = sample.dropna(subset="rejected_more")
    sides = judged["method"] == settings.baseline, judged["method"].map(settings.pools)
    return all(judged.loc[side, "is_copy"].mean() > 0.5 for side in sides)


def _finding(gaps: dict[str, Row]) -> str:
    before, after, change = gaps.values()
    if np.isnan(change["estimate"]):
        return NO_GAP
    if change["low"] > 0 or change["high"] < 0:
        return CHANGES
    is_above = after["low"] > 0 and before["estimate"] > 0
    is_below = after["high"] < 0 and before["estimate"] < 0
    return SURVIVES if is_above or is_below else UNDECIDED


def _gaps(sample: pd.DataFrame, settings: AuditOptions, alpha: float) -> dict[str, Row]:
    """The pooled methods' invalid rate less the baseline's: before, after, and its change."""
    is_baseline = sample["method"] == settings.baseline
    compared = sample[is_baseline | sample["method"].map(settings.pools).astype(bool)]
    both = compared.dropna(subset="rejected_more")
    counts = {"count": 0, "n": len(both), "failed": len(compared) - len(both)}
    baseline = both[both["method"] == settings.baseline]
    pooled = both.drop(baseline.index)
    if baseline.empty or pooled.empty:
        return dict.fromkeys(("gap_before", "gap_after", "gap_change"), UNDEFINED | counts)
    rows = {}
    for when in ("before", "after"):
        valid_in_baseline = _question_mean(baseline[when], baseline["question"])
        valid_in_pool = _question_mean(pooled[when], pooled["question"])
        rows[f"gap_{when}"] = (
            combined(valid_in_baseline, valid_in_pool).interval(alpha).row(0) | counts
        )
    # A change from -1 to 1 is halved to fit the scale from 0 to 1, and the interval is doubled.
    pooled_change, baseline_change = (
        _question_mean((part["rejected_more"] + 1) / 2, part["question"])
        for part in (pooled, baseline)
    )
    halved = combined(pooled_change, baseline_change).interval(alpha)
    flips = {"count": int(both["rejected_more"].abs().sum())}
    return rows | {"gap_change": Interval(*2 * np.array(halved)).row(0) | counts | flips}


def _against_label(pairs: pd.DataFrame, label: int, alpha: float) -> Row:
    """Among the outputs with a label, the net share whose verdict moves away from that label."""
    labelled = pairs[pairs["label"] == label].drop_duplicates("request")
    both = labelled.dropna(subset="rejected_more")
    away = both["rejected_more"] if label else -both["rejected_more"]
    counts = {"count": int(away.sum()), "n": len(both), "failed": len(labelled) - len(both)}
    if both.empty:
        return UNDEFINED | counts
    one_way, other_way = (_question_mean(away == step, both["question"]) for step in (1, -1))
    return combined(one_way, other_way).interval(alpha).row(0) | counts


def _question_mean(values: pd.Series, questions: pd.Series) -> Mean:
    """The mean of values from 0 to 1, with each question's part in its error."""
    by_question = values.groupby(questions)
    total, mass = by_question.sum(), by_question.size()
    codes = total.index.to_numpy()
    return observed_mean(total.to_numpy(float)[None], mass.to_numpy(float)[None], codes)
