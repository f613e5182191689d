"""What the first screen says could undo its answers."""

from judgekit.records import COMPRESSED
from judgekit.report.blocks import Answer
from judgekit.report.tables import Tables, where
from judgekit.report.wording import TARGET_WORDS, and_list, other_target


def caveats(tables: Tables, with_advice: bool = True) -> list[Answer]:
    if not tables.about["n_labelled"]:
        return []
    return [
        *_provisional(tables, with_advice),
        *_other_target(tables, with_advice),
        *_fragile(tables),
        *_near_label_error(tables, with_advice),
    ]


def _other_target(tables: Tables, with_advice: bool) -> list[Answer]:
    found = where(tables.analysis.decided_by_other_target, method=COMPRESSED)
    if found.empty:
        return []
    other, verdicts = other_target(tables.about["settings"]["target"]), []
    for (claim, verdict), rows in found.groupby(["claim", "verdict"], sort=False):
        judges = f" for {tables.judges_named(rows.judge)}" if rows.judge.any() else ""
        verdicts.append(f"“{tables.words.claim_titles[claim]}” is {verdict}{judges}")
    text = f"There the labels decide more: {'; '.join(verdicts)}."
    text += f" See --target {other}." if with_advice else ""
    return [Answer(f"And for {TARGET_WORDS[other]}?", text)]


def _near_label_error(tables: Tables, with_advice: bool) -> list[Answer]:
    rows = tables.rows("rates", estimator="corrected", is_near_label_error=True)
    methods = [name for name in rows.method if name in tables.about["methods"]]
    if len(tables.about["methods"]) == 1 and len(rows):
        methods = [f"these {tables.words.outputs}"]
    if not methods or tables.about["n_rechecked"]:
        return []
    errors, labeller = tables.about["label_error"], tables.words.labeller
    basis = "assumed" if errors["assumed"] else "measured"
    text = (
        f"That of {and_list(methods)} is no larger than {labeller} error could plausibly make it "
        f"({errors['rate']:.0%} of labels, {basis})."
    )
    text += " Recheck them: judgekit label recheck." if with_advice else ""
    return [Answer("Is a low rate real?", text)]


def _provisional(tables: Tables, with_advice: bool) -> list[Answer]:
    early = tables.rows("claims", method=tables.headline, provisional=True).claim.unique()
    if not (titles := [f"“{tables.words.claim_titles[name]}”" for name in early]):
        return []
    text = (
        f"Not yet for {and_list(titles)}: drawn outputs still await labels, and a verdict this "
        "narrow could come from looking early. It is provisional."
    )
    text += " Finish the queue before you cite it." if with_advice else ""
    return [Answer("Is this final?", text)]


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
        "without rechecks": "without the rechecks",
        "without degenerate outputs": "without the degenerate outputs",
        "missing verdicts": "in the worst case for missing verdicts",
        "skipped labels": "in the worst case for skipped labels",
    }
    sentences = []
    for check, cause in causes.items():
        changed = where(both, check=check).quantity.unique()
        if titles := [f"“{tables.words.claim_titles[name]}”" for name in changed]:
            sentences.append(f"{and_list(titles)} would change {cause}.")
    return [Answer("What could change this?", " ".join(sentences))] if sentences else []
