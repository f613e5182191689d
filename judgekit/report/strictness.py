"""The reply's paragraphs on whether a judge is stricter on some methods, or on short outputs."""

import math

from judgekit.records import ALL
from judgekit.report import judges, recommendation
from judgekit.report.display import named_rows
from judgekit.report.tables import Tables, where
from judgekit.report.wording import and_list, count


def by_method(tables: Tables) -> list[str]:
    """The evidence that a judge is stricter on one side of the gap."""
    if not (tables.about["compressed"] and tables.scale.is_binary):
        return []
    claim = "stricter_on_compressed"
    how = "" if tables.about["length_unit"] == "none" else ", comparing outputs of equal length"
    question = (
        f"We tested whether {treats(tables)} {tables.pooled_name} more strictly than the "
        f"baseline{how}."
    )
    excess = _excess_of_rejections(tables, claim)
    return [question, _outcome(tables, claim), excess, _errors_by_method(tables)]


def by_length(tables: Tables) -> list[str]:
    """The evidence on length, with what counts as short."""
    about, claim = tables.about, "stricter_on_short"
    if about["length_unit"] == "none":
        return []
    if not tables.scale.is_binary:
        return _preference_for_length(tables)
    question = f"We also tested whether {treats(tables)} short outputs more strictly than long ones"
    return [
        f"{question} from the same method." if len(about["methods"]) > 1 else f"{question}.",
        _outcome(tables, claim),
        _excess_of_rejections(tables, claim),
        _errors_by_length(tables),
    ]


def _preference_for_length(tables: Tables) -> list[str]:
    """For grades and pairs, where one figure measures a preference in either direction."""
    favour = "our judge favours" if len(tables.judges) == 1 else "our judges favour"
    short = "its length is at or below the median for its method"
    if tables.scale.is_pairwise:
        short = "it is the shorter of its pair"
    sentences = [
        f"We also tested whether {favour} either long or short outputs.",
        f"An output counts as short if {short}.",
    ]
    rows = tables.without_trials(tables.headline("stricter_on_short"))
    if rows.empty or rows.estimate.isna().any():
        return [*sentences, judges.claim_in_words(tables, "stricter_on_short")]
    found = [one for one in judges.findings(tables) if one.topic == "stricter_on_short"]
    sentences += judges.stated(tables, found)
    if len(rest := rows[~rows.judge.isin([one.judge for one in found])]):
        most = tables.words.amount(max(rest.high.max(), -rest.low.min()))
        size = f"{most} in the win rate" if tables.scale.is_pairwise else most
        they = "It" if len(rest) == 1 else "They"
        sentences += [
            f"For {tables.judges_named(rest.judge)}, we found no significant preference.",
            f"{they} could still favour long or short outputs by up to {size}.",
        ]
    return sentences


def treats(tables: Tables) -> str:
    return "our judge treats" if len(tables.judges) == 1 else "our judges treat"


def _outcome(tables: Tables, claim: str) -> str:
    """The verdicts on a claim of strictness, after a sentence that has named the test."""
    rows = tables.without_trials(tables.headline(claim))
    is_open = (rows.verdict == "undecided") & ~rows.is_reversed & rows.estimate.notna()
    if len(rows) and is_open.all():
        whom = f" for {tables.judges_named(rows.judge)}" if len(tables.judges) > 1 else ""
        return f"This test was inconclusive{whom}."
    return judges.claim_in_words(tables, claim)


def _excess_of_rejections(tables: Tables, claim: str) -> str:
    """The figure behind a claim of strictness, for the recommended judge."""
    best, words = recommendation.best_judge(tables), tables.words
    if best is None:
        return ""
    rows = where(tables.headline(claim), judge=best.judge).dropna(subset="estimate")
    if rows.empty:
        return ""
    (row,), judge = named_rows(rows), tables.judges_named([best.judge])
    if row.low <= 0 <= row.high:  # An estimate would suggest a direction that the data do not show.
        return ""
    first, second = "the shortest quarter of the outputs", "the longest quarter"
    if claim == "stricter_on_compressed":
        first, second = f"outputs of {tables.pooled_name}", "those of the baseline"
    sign, way = (-1, "less") if row.estimate < 0 else (1, "more")
    low, high = map(words.number, sorted([sign * row.low, sign * row.high]))
    return (
        f"In that test, {judge} wrongly rejects {first} {way} often than {second}, by "
        f"{words.amount(abs(row.estimate))}. The 95% interval runs from {low} to {high}, "
        "after adjusting for the number of tests."
    )


def _errors_by_method(tables: Tables) -> str:
    """The recommended judge's wrong rejections on each side of the gap."""
    sides = {
        f"of the {tables.words.valid} outputs from {tables.pooled_name}": (tables.pool, ALL),
        "from the baseline": (tables.baseline, ALL),
    }
    rates = _wrong_rejections(tables, sides)
    if not rates or tables.about["length_unit"] == "none":
        return rates
    return f"As a simpler check, we counted wrong rejections without regard to length. {rates}"


def _errors_by_length(tables: Tables) -> str:
    """The recommended judge's wrong rejections in the first and the last length bin."""
    about = tables.about
    shortest, longest = about["length_bins"][0], about["length_bins"][-1]
    sides = {
        f"of the {tables.words.valid} outputs in the short group": (ALL, shortest),
        "in the long group": (ALL, longest),
    }
    rates = _wrong_rejections(tables, sides)
    if shortest == longest or not rates:
        return ""
    edges, unit = about["length_edges"], about["length_unit"]
    groups = (
        f"compared the shortest outputs (up to {count(edges[0])} {unit}) with the longest (over "
        f"{count(edges[-1])} {unit})"
    )
    # Methods differ in length, so these rates can hide a bias that each method shows.
    how = "pooled all the methods, and " if len(about["methods"]) > 1 else ""
    return f"As a simpler check, we {how}{groups}. {rates}"


def _wrong_rejections(tables: Tables, sides: dict[str, tuple[str, str]]) -> str:
    """The rates of two groups of outputs. `sides` has each one's words, method and length bin."""
    if (best := recommendation.best_judge(tables)) is None:
        return ""
    rows = tables.rows("agreement", judge=best.judge, statistic="false_alarm_rate")
    parts: list[str] = []
    for words, (method, length_bin) in sides.items():
        (row,) = named_rows(where(rows, method=method, length_bin=length_bin))
        if math.isnan(row.estimate):
            return ""
        interval = f"{'' if parts else '95% interval '}{row.low:.0%} to {row.high:.0%}"
        parts.append(f"{row.estimate:.0%} {words} ({interval})")
    return (
        f"{tables.judges_named([best.judge], starts_sentence=True)} wrongly rejects "
        f"{and_list(parts)}."
    )
