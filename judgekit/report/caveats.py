"""How far an audit's findings could move, with wrong labels, more labels or other choices."""

from judgekit.errors import plural
from judgekit.records import ALL
from judgekit.report.blocks import Answer
from judgekit.report.display import named_rows
from judgekit.report.tables import Tables, where
from judgekit.report.wording import MAIN_CLAIMS, and_list, other_target

LITTLE_NARROWER = 0.9  # Of an interval's present width.


def caveats(tables: Tables) -> list[Answer]:
    """Each such question that this audit can answer, with its answer."""
    if not tables.about["n_labelled"]:
        return []
    found = {
        "What if some labels are wrong?": if_labels_are_wrong(tables),
        "Is a low rate real?": _near_label_error(tables),
        "What could change a verdict?": fragile(tables),
        "Would more labels help?": _forecast(tables),
        "Would another target decide more?": _other_target(tables),
    }
    return [Answer(question, text) for question, text in found.items() if text]


def if_labels_are_wrong(tables: Tables) -> str:
    """How far the labels' own errors could move the headline figure."""
    words, is_gap = tables.words, bool(tables.about["compressed"])
    figure, method = ("gap", tables.pool) if is_gap else ("rate", ALL)
    rows = tables.rows("annotator_error", quantity=figure, method=method).dropna(subset="estimate")
    if rows.empty or (not is_gap and len(tables.about["methods"]) > 1):
        return ""
    (row,) = named_rows(rows)
    wrong = f"up to {max(row.error_rate, 0.01):.0%} of the labels"
    basis = (
        f"We could not measure how reliable the labels are. As a check, suppose {wrong} are wrong."
    )
    if row.is_measured:
        basis = f"Given how often the {words.labeller}s disagree, {wrong} could be wrong."
    effect = "pull a rate toward 50%"
    reach = f"run from {words.level(row.low)} to {words.level(row.high)}"
    if is_gap:
        effect = "make a gap look smaller than it is"
        start = "reach up" if row.low > 0 else f"run from {words.number(row.low)}"
        reach = f"{start} to {words.amount(row.high)}"
    return (
        f"{basis} Random errors in the labels {effect}. With that many errors, the confidence "
        f"interval for the true {figure} would {reach}."
    )


def _near_label_error(tables: Tables) -> str:
    """The rates that are so low that errors in the labels could explain them."""
    about, words = tables.about, tables.words
    rows = tables.rows("annotator_error", is_near_label_error=True)
    methods = [name for name in rows.method if name in about["methods"]]
    if len(about["methods"]) == 1 and len(rows):
        methods = [f"these {words.outputs}"]
    if not methods or about["n_rechecked"]:
        return ""
    errors = about["label_error"]
    return (
        f"For {and_list(methods)}, the rate is so low that wrong labels alone could explain half "
        f"of it, if {errors['rate']:.0%} of labels are wrong. A second reading of the outputs "
        "that the labels reject and the judges accept would settle that."
    ) + (" In the study, judgekit label recheck queues them." if tables.origin.is_study else "")


def fragile(tables: Tables) -> str:
    """Decided claims that another annotator reverses, or that missing data could undo."""
    rows = tables["sensitivity"]
    rows = rows[(rows.verdict != "") & (rows.quantity != "rate_off")]  # Its headline is `(all)`.
    reported = rows[(rows.check == "as reported") & (rows.verdict != "undecided")]
    both = rows.merge(reported, on=["quantity", "judge"], suffixes=("", "_reported"))
    both = both[both.verdict != both.verdict_reported]
    # One annotator has fewer labels, so it is no news that they decide less.
    changes = named_rows(both[(both.check != "annotator alone") | (both.verdict != "undecided")])
    conditions = {
        "annotator alone": f"With one {tables.words.labeller}'s labels alone",
        "without rechecks": "Without the second readings",
        "without degenerate outputs": "Without the broken or incomplete outputs",
        "missing verdicts": "In the worst case for the missing verdicts",
        "skipped labels": "In the worst case for the skipped labels",
    }
    sentences = []
    for check, condition in conditions.items():
        changed = dict.fromkeys(row.quantity for row in changes if row.check == check)
        if topics := list(dict.fromkeys(tables.words.claim_topics[name] for name in changed)):
            sentences.append(f"{condition}, the answer would change on {and_list(topics)}.")
    return " ".join(sentences)


def _forecast(tables: Tables) -> str:
    """What more labels would do for the first main question that is undecided."""
    words = tables.words
    undecided = where(tables.headline_claims(), verdict="undecided").dropna(subset="estimate")
    if (forecasts := tables.forecasts_of(undecided)).empty:
        return ""
    first = min(named_rows(forecasts), key=lambda row: MAIN_CLAIMS.index(row.claim))
    now, *later = named_rows(where(forecasts, claim=first.claim, judge=first.judge))
    subject = "the corrected gap"
    if first.judge:
        subject = f"the error in the {first.claim.removesuffix('_off')} of {first.judge}"
    text = f"The 95% interval of {subject} is now {words.amount(now.width)} wide."
    if not later:
        return f"{text} Every output is labelled already, so only more questions would narrow it."
    if later[-1].width > LITTLE_NARROWER * now.width:
        return f"{text} More labels would hardly narrow it, but more questions would."
    widths = [f"{words.number(row.width)} with {row.labels:,}" for row in later]
    return f"{text} It would be about {and_list(widths)} labelled {words.outputs}."


def _other_target(tables: Tables) -> str:
    """The claims that are undecided here, but decided for the other target."""
    found = where(tables.decided_by_other_target, method=tables.pool)
    if found.empty:
        return ""
    other = other_target(tables.about["settings"]["target"])
    now = (
        "also allow for the choice of questions" if other == "these_outputs" else "ignore new ones"
    )
    topics = list(dict.fromkeys(tables.words.claim_topics[name] for name in found.claim))
    return (
        f"The intervals {now}. With the target {other}, the same labels decide "
        f"{plural(len(found), 'more claim')}, on {and_list(topics)}."
    )
