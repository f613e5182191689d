"""The report's sections on the sets of verdicts, their failed replies, and the probes."""

from typing import Any

import pandas as pd

from judgekit.calibration.estimators import shares
from judgekit.config.judges import REWRITER
from judgekit.errors import plural
from judgekit.judges.records import FAILURES
from judgekit.options import AuditOptions
from judgekit.records import ALL
from judgekit.report.blocks import Block, Heading, Section
from judgekit.report.display import Cell, DisplayTable, estimate_cell, grouped, signed_points
from judgekit.report.wording import count, dollars, points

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
    sets = [row for row in sets if row["name"] != REWRITER]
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
    "uniform": "One style and length",
}
_EXPLANATION = (
    "A random sample was judged again, unchanged or after an edit that leaves the reasoning as "
    "it was. Flips both ways are noise. A net change whose interval leaves out 0 shows that "
    "the judge responds to the edit. No other figure uses these verdicts."
)


def probes_section(table: pd.DataFrame, rewritten: pd.DataFrame, settings: AuditOptions) -> Section:
    """Show how verdicts changed when a sample was judged again.

    Args:
        table: The table `probes`.
        rewritten: The rows of `rewriting.judged_rewrites`.
        settings: They name the baseline and the pooled methods.
    """
    rows = []
    noted = table.assign(remarks=[(note,) if note else () for note in table["note"]])
    is_flip = table["statistic"].isin(shares.PROBE_STATISTICS)
    flips = noted[is_flip & (table["method"] == ALL)].sort_values(["judge", "probe"], kind="stable")
    for (judge, probe), found in grouped(flips, "judge", "probe"):
        *parts, net = found
        pairs = Cell(count(net.n), f"{count(net.failed)} failed" if net.failed else "")
        figures = [*map(estimate_cell, parts), estimate_cell(net, signed_points)]
        rows.append([judge, _PROBE_TITLES[probe], pairs, *figures])
    header = ["Judge", "Probe", "Pairs", "Same verdict", "To invalid", "To valid", "Net"]
    shown = DisplayTable("Percent of pairs, with 95% intervals", header, rows, 2)
    blocks: list[Block] = [_EXPLANATION, shown]
    if not is_flip.all():
        blocks += _uniform_blocks(noted[~is_flip], settings.baseline)
        blocks += _lengths(rewritten, settings)
    return Section("probes", "Probes", blocks, tables={"probes": table})


def _uniform_blocks(table: pd.DataFrame, baseline: str) -> list[Block]:
    """Say for each judge whether its gap survives when all outputs have one style and length."""
    paragraphs, rows = [], []
    for (judge,), found in grouped(table, "judge"):
        before, after, change, mended, _ = found
        paragraphs.append(f"{_conclusion(judge, before, after, change)} {_check(mended)}")
        rows.append([judge, *(estimate_cell(row, signed_points) for row in found)])
    explanation = (
        "A model that was not told the method rewrote a random sample to one style and about one "
        "length, and was asked to keep every step and mistake. A judge's gap is how much more "
        f"often it rejects the pooled methods' outputs than those of {baseline}. The conclusions "
        "allow for the number of judges, and the intervals are each judge's own."
    )
    header = ["Judge", "Gap before", "Gap after", "Change"]
    header += ["Labelled invalid: more accepted", "Labelled valid: more rejected"]
    shown = DisplayTable("Percentage points, with 95% intervals", header, rows)
    return [Heading("One style and one length"), explanation, *paragraphs, shown]


def _lengths(rewritten: pd.DataFrame, settings: AuditOptions) -> list[Block]:
    """Say how long the rewrites came out, since a model may not keep to the length it is given."""
    sample = rewritten[rewritten["is_random"]].drop_duplicates("output")
    sides = sample["method"].map(settings.pools), sample["method"] == settings.baseline
    pooled, baseline = (sample.loc[side.astype(bool), "words"].mean() for side in sides)
    if pd.isna(pooled) or pd.isna(baseline):
        return []
    return [
        f"The rewrites average {pooled:,.0f} words for the pooled methods and {baseline:,.0f} for "
        f"{settings.baseline}. Any difference that remains could still affect a judge."
    ]


_CONCLUSIONS = {
    shares.COPIES: "No conclusion can be drawn about {}, because the rewriter copied most outputs "
    "word for word. Choose a stronger model under [rewriter].",
    shares.NO_GAP: "No gap can be given for {}, because the sample has no pair of verdicts for "
    "the baseline, or none for the pooled methods.",
    shares.MENDS: "No conclusion can be drawn about {}, because the rewriter appears to mend "
    "outputs: a judge accepts clearly more of those that were labelled invalid.",
    shares.DAMAGES: "No conclusion can be drawn about {}, because it rejects clearly more of the "
    "outputs that were labelled valid. The rewriter damages them, or this judge dislikes its "
    "style.",
    shares.CHANGES: "Rewriting changes the gap of {}. If the rewrites kept every step and "
    "mistake, this judge responds to style or length.",
    shares.SURVIVES: "The gap of {} survives rewriting.",
    shares.UNDECIDED: "The sample shows neither that rewriting changes the gap of {} nor that a "
    "gap survives it.",
}


def _conclusion(judge: str, before: Any, after: Any, change: Any) -> str:
    finding = change.note.removesuffix(f"; {shares.UNCHECKED}")
    sentences = [_CONCLUSIONS[finding].format(judge)]
    if finding != shares.NO_GAP:
        sentences.append(
            f"On the same {plural(change.n, 'output')}, its gap is {points(before.estimate)} "
            f"percentage points before rewriting and {points(after.estimate)} after, a change of "
            f"{_with_interval(change)}."
        )
    if change.failed:
        sentences.append(
            f"The sample leaves out {plural(change.failed, 'output')} whose rewrite or verdict "
            "failed."
        )
    return " ".join(sentences)


def _check(mended: Any) -> str:
    if not mended.n:
        return (
            "Whether the rewriter mends outputs could not be checked, because no output that is "
            "labelled invalid was rewritten and judged. Run the probes again once the study has "
            "such labels."
        )
    return (
        f"Among {plural(mended.n, 'output')} labelled invalid, the percentage that this judge "
        f"accepts changes by {_with_interval(mended)}."
    )


def _with_interval(row: Any) -> str:
    return f"{signed_points(row.estimate)} (95% interval {points(row.low)} to {points(row.high)})"
