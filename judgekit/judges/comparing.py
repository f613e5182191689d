"""Compare two judges on the same labels, for `judgekit compare`."""

from dataclasses import dataclass

import pandas as pd

from judgekit.calibration.analysis import Analysis
from judgekit.context import Context
from judgekit.errors import InputError, did_you_mean, listed, plural, quoted
from judgekit.io.snapshot import snapshot
from judgekit.judges import storage as judging
from judgekit.report.wording import aligned, coefficient, dollars, plain, points, wrapped

MOST_IDS = 10
_TITLES = {
    "kappa": "Kappa",
    "false_alarm_rate": "Wrongly rejected %",
    "miss_rate": "Wrongly accepted %",
}
_ERRORS = {"false alarm": "Wrongly rejected by the other", "miss": "Wrongly accepted by the other"}
_CHANGES = {"mended": "Only the second judge is right", "broken": "Only the first judge is right"}


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """Two judges side by side. It prints as a table.

    Attributes:
        judges: The two names.
        differences: Kappa, false alarms and misses, as the second's figure less the first's.
        changes: The outputs on which only one of the two agrees with the label.
        costs: Each judge's dollars for 1,000 outputs, where the price is known.
        notes: Which labels were used, and which were left out.
    """

    judges: tuple[str, str]
    differences: pd.DataFrame
    changes: pd.DataFrame
    costs: tuple[float | None, ...]
    notes: list[str]

    def __repr__(self) -> str:
        rows: list[tuple[str, ...]] = [
            ("", *self.judges, "difference", "95% interval", "the second is")
        ]
        for row in self.differences.itertuples():
            form, sign = (coefficient, 1) if row.statistic == "kappa" else (points, -1)
            change = sign * ((row.low > 0) - (row.high < 0))
            figures = map(form, (row.first, row.second, row.estimate))
            verdict = {1: "better", -1: "worse", 0: "undecided"}[change]
            interval = f"[{form(row.low)}, {form(row.high)}]"
            rows.append((_TITLES[row.statistic], *figures, interval, verdict))
        rows.append(("Cost of 1,000", *map(dollars, self.costs), "", "", ""))
        lines = []
        for change, said in _CHANGES.items():
            own = self.changes[self.changes["change"] == change]
            lines.append(f"{said} on {plural(len(own), 'output')}.")
            for error, ids in own.groupby("error")["id"]:
                lines.append(wrapped(f"{_ERRORS[str(error)]}: {listed(ids, MOST_IDS)}", "  "))
        return plain("\n\n".join([aligned(rows), "\n".join(lines), *map(wrapped, self.notes)]))


def compare(study: Context, first: str, second: str) -> Comparison:
    """Compare two sets of verdicts, on the tune labels if the study has any."""
    if not study.scale.is_binary:
        raise InputError(
            "`judgekit compare` counts wrongly rejected and wrongly accepted outputs, so it needs "
            f"a binary rubric. This study has the scale {study.scale.name}. `judgekit audit` gives "
            "each judge's weighted kappa and bias."
        )
    with study.open() as db:
        inputs, sets = snapshot(study, db), judging.sets_in_use(db)
    known = list(inputs.verdicts["judge"].cat.categories)
    for name in (first, second):
        if name not in known:
            raise InputError(
                f"The study has no verdicts of {quoted(name)}.{did_you_mean(name, known)} "
                f"It has those of {listed(known) or 'no judge'}."
            )
    if first == second:
        raise InputError(f"Name two different judges. The study has {listed(known)}.")
    analysis = Analysis(inputs, study.audit_settings())
    if not (about := analysis.facts())["n_labelled"]:
        raise InputError("Judges are compared on labels, and the study has none on a right answer.")
    found = analysis.compared(first, second)
    kind = "model-labelled" if about["label_kind"] == "model" else "labelled"
    notes = [
        f"On {found.n:,} {kind} texts{' of the tune split' if found.is_of_tune else ''}, weighted "
        "to stand for all outputs. `judgekit show ID` prints one."
    ]
    if found.n_quoted:
        notes.append(
            f"Left out, because a prompt quotes them: {found.n_quoted:,}. If those were the other "
            "judge's errors, the rest flatters that judge."
        )
    if found.n_unjudged:
        notes.append(f"Left out, for want of a verdict from both: {found.n_unjudged:,}.")
    if not found.is_of_tune:
        notes.append(
            "These are the audit's own labels. Before you change or choose a judge for what they "
            "show, set some apart with `judgekit label split`."
        )
    costs = {
        row["name"]: 1000 * row["cost"] * row["settings"].get("samples", 1) / row["replies"]
        for row in sets
        if row["cost"] is not None
    }
    both = costs.get(first), costs.get(second)
    return Comparison((first, second), found.differences, found.changes, both, notes)
