"""What the first screen says could undo its answers."""

from judgekit.records import COMPRESSED
from judgekit.report.blocks import Answer
from judgekit.report.tables import Tables, where
from judgekit.report.wording import CLAIM_TITLES, and_list


def caveats(tables: Tables) -> list[Answer]:
    return [*_provisional(tables), *_fragile(tables), *_assumed(tables)]


def _provisional(tables: Tables) -> list[Answer]:
    early = tables.rows("claims", method=COMPRESSED, provisional=True).claim.unique()
    if not (titles := [f"“{CLAIM_TITLES[name]}”" for name in early]):
        return []
    text = (
        f"Not yet for {and_list(titles)}: drawn outputs still await labels, and a verdict this "
        "narrow could come from looking early. Finish the queue before you cite it."
    )
    return [Answer("Is this final?", text)]


def _assumed(tables: Tables) -> list[Answer]:
    about = tables.about
    if about["has_design"] or about["n_labelled"] == about["n_audited"]:
        return []
    text = (
        "That the labelled outputs were picked at random, at least within method, length and "
        "verdict, because no design was given. If someone picked them by eye, every corrected "
        "figure can be wrong, and a fair judge can look stricter."
    )
    return [Answer("What was assumed?", text)]


def _fragile(tables: Tables) -> list[Answer]:
    """Decided claims that another annotator reverses, or that missing data could undo."""
    rows = tables["sensitivity"].query("verdict != ''")
    reported = where(rows, check="as reported").query("verdict != 'undecided'")
    both = rows.merge(reported, on=["quantity", "judge"], suffixes=("", "_reported"))
    both = both[both.verdict != both.verdict_reported]
    # One annotator has fewer labels, so it is no news that they decide less.
    both = both[(both.check != "annotator alone") | (both.verdict != "undecided")]
    causes = {
        "annotator alone": f"under one {tables.words.labeller} alone",
        "missing verdicts": "in the worst case for missing verdicts",
        "skipped labels": "in the worst case for skipped labels",
    }
    sentences = []
    for check, cause in causes.items():
        changed = where(both, check=check).quantity.unique()
        if titles := [f"“{CLAIM_TITLES[name]}”" for name in changed]:
            sentences.append(f"{and_list(titles)} would change {cause}.")
    return [Answer("What could change this?", " ".join(sentences))] if sentences else []
