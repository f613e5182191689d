"""What undermines an audit. It stands before the answer, with the command that mends it."""

from collections.abc import Iterator
from typing import NamedTuple

from judgekit.degeneracy import KINDS
from judgekit.records import ALL
from judgekit.report.tables import Tables
from judgekit.report.wording import and_list, coefficient, plural

MOST_MISSING = 0.05
FEWEST_LABELS = 20  # For each method, on average.
LEAST_ALPHA, FEWEST_DOUBLE_LABELS = 0.667, 10  # The first is Krippendorff's own lowest limit.
MOST_DEGENERATE = 0.01  # Of some method's outputs.


class Concern(NamedTuple):
    text: str
    remedy: str


def concerns(tables: Tables) -> list[Concern]:
    return [*_of_judges(tables), *_of_labels(tables), *_of_outputs(tables)]


def _of_judges(tables: Tables) -> Iterator[Concern]:
    about, remedy = tables.about, "judgekit judge --retry-failed"
    for judge in tables.failed_judges:
        text = f"The judge {judge} failed: it has no verdict on any of {about['n_audited']:,}"
        yield Concern(
            f"{text} {tables.words.outputs}, and is left out of the claims, tables and figures.",
            remedy,
        )
    lacking = [
        f"{missing:,} ({judge})"
        for judge, missing in about["n_missing"].items()
        if MOST_MISSING * about["n_audited"] < missing < about["n_audited"]
        and judge not in about["trials"]
    ]
    if lacking:
        text = f"Of {about['n_audited']:,} {tables.words.outputs}, verdicts are missing on"
        yield Concern(f"{text} {and_list(lacking)}.", remedy)


def _of_labels(tables: Tables) -> Iterator[Concern]:
    about, words, draw = tables.about, tables.words, "judgekit sample -n N"
    labels, is_partial = about["n_labelled"], about["n_known"] < about["n_audited"]
    if not labels:
        yield Concern(f"None of the {about['n_audited']:,} {words.outputs} has a label.", draw)
        return
    if is_partial and labels < FEWEST_LABELS * len(about["methods"]):
        methods = plural(len(about["methods"]), "method")
        yield Concern(f"{plural(labels, 'label')} for {methods} can decide little.", draw)
    if signs := about["signs_of_selection"]:
        text = (
            f"The labelled outputs do not look like a random sample: {'; and '.join(signs)}. They "
            "cannot correct the judges until it is known how they were chosen."
        )
        yield Concern(text, "--labels-chosen random, by_verdict or by_label")
    elif (
        is_partial and not about["has_design"] and about["settings"]["labels_chosen"] == "by_label"
    ):
        text = (
            f"The {labels:,} labelled outputs were chosen by their own label. If those of each "
            "class are clearer cases than is usual, every corrected figure can be wrong."
        )
        yield Concern(text, draw)
    elif is_partial and not about["has_design"]:
        text = (
            f"No design was given, so the {labels:,} labelled outputs are assumed to be picked at "
            "random, at least within method, length and verdict. If someone picked them by eye, "
            "every corrected figure can be wrong, and a fair judge can look stricter."
        )
        yield Concern(text, f"--design FILE, or {draw}")
    alpha = tables.annotators_alpha
    if alpha is not None and alpha.n >= FEWEST_DOUBLE_LABELS and alpha.estimate < LEAST_ALPHA:
        text = (
            f"The {words.labeller}s agree poorly: alpha is {coefficient(alpha.estimate)} on "
            f"{alpha.n:,} outputs that were labelled twice."
        )
        yield Concern(text, "judgekit label adjudicate")


def _of_outputs(tables: Tables) -> Iterator[Concern]:
    rows = tables.rows("degenerate_outputs")
    counts = rows[list(KINDS)].sum(axis=1)
    if (counts > MOST_DEGENERATE * rows.n).any():
        total, audited = counts[rows.method == ALL].item(), rows.audited[rows.method == ALL].item()
        text = (
            f"{total:,} outputs loop, are empty or never end their thought, and {audited:,} of "
            f"those count among the {tables.words.outputs}."
        )
        yield Concern(text, "judgekit status counts them by method")
