"""Which judge to use, why, and how far it can be trusted."""

from collections.abc import Collection
from typing import Any

from judgekit.calibration.tables.advice import OF_NO_USE, USABLE
from judgekit.report.blocks import Answer
from judgekit.report.display import named_rows
from judgekit.report.judges import findings, reason_for, stated
from judgekit.report.tables import Tables, remembered, where
from judgekit.report.wording import coefficient, kappa_word

MOST_RIVALS_NAMED = 3
ONLY_TRIALS = (
    "Only the labelled outputs have been judged so far, and the tests of bias need verdicts on all "
    "the outputs."
)


@remembered
def best_judge(tables: Tables) -> Any:
    """The row of `judge_value`, with `kappa`, of the judge to recommend. None if labels cannot say.

    Among the usable judges if there are any, it is one of those that agree about as well as the
    best, and of those the one that compares the methods most truly.
    """
    kappas = tables.kappas.rename(columns={"estimate": "kappa"})[["judge", "kappa", "low"]]
    values = tables.without_trials(tables["judge_value"]).merge(kappas).dropna(subset="kappa")
    for is_preferred in (values.recommendation == USABLE, values.recommendation != OF_NO_USE):
        if is_preferred.any():
            values = values[is_preferred]
            break
    if values.empty:
        return None
    values = values[values.kappa >= values.low[values.kappa.idxmax()]]
    distance = values.judge.map(tables.misordered_pairs.judge.value_counts()).fillna(0)
    if tables.about["compressed"]:
        distance = values.error.abs()
    in_order = values.assign(distance=distance, disagreement=-values.kappa)
    return named_rows(in_order.sort_values(["distance", "disagreement"], kind="stable"))[0]


def agreement_clause(tables: Tables, kappa: float) -> str:
    """As in `agreement with the annotators is moderate (kappa 0.45)`."""
    figure = f"{tables.words.kappa} {coefficient(kappa)}"
    reference = tables.words.people
    if tables.scale.is_graded and tables.about["n_labels"] > tables.about["n_labelled"]:
        reference = f"the mean grade of {reference}"
    return f"agreement with {reference} is {kappa_word(kappa)} ({figure})"


def which_judge(tables: Tables) -> Answer:
    """Whether any judge can be trusted, and which to use."""
    question, failed = "Which judge can be trusted?", tables.failed_judges
    if failed == tables.about["judges"]:
        return Answer(question, "", "No judge gave any verdict, so none can be tested.")
    if not tables.about["n_labelled"]:
        text = "To check a judge, you need labels on some of the outputs that it judged."
        return Answer(question, text, "No judge can be trusted yet.")
    if tables.has_only_trials:
        return Answer(question, ONLY_TRIALS, "No judge can be recommended yet.")
    if (best := best_judge(tables)) is None:
        reason = reason_for(tables.kappas) or "too few labelled outputs have a verdict"
        text = f"Agreement with the labels is undefined, because {reason}."
        return Answer(question, text, "These labels cannot tell whether a judge can be trusted.")

    found, values = findings(tables), tables["judge_value"]
    usable = list(where(values, recommendation=USABLE).judge)
    faulty = {one.judge for one in found if not one.doubt}
    faulty |= set(where(values, recommendation=OF_NO_USE).judge)
    if usable:
        subject = tables.judges_named(usable, starts_sentence=True)
        lead = f"{subject} can be used without correction. {accuracy_of(tables, usable)}"
    elif len(tables.judges) == 1:
        state = "is not" if faulty else "has not been shown to be"
        lead = f"The judge {best.judge} {state} accurate enough to use without correction."
    else:
        state = "is" if faulty >= set(tables.judges) else "has been shown to be"
        lead = f"No judge {state} accurate enough to use without correction."
    sentences = _choice_and_faults(tables, best, usable)
    if usable:
        sentences[1:1] = untested(tables)
    return Answer(question, " ".join(sentences), lead)


def accuracy_of(tables: Tables, usable: Collection[str]) -> str:
    """How large an error remains possible for the judges that are usable without correction."""
    about, words = tables.about, tables.words
    figures = f"the {words.measure}"
    if about["compressed"]:
        figures = f"both the overall {words.measure} and the gap between the methods"
    elif about["has_gaps"]:  # Only without a baseline is each method held to the margin.
        figures = f"the overall {words.measure}"
    elif len(about["methods"]) > 1:
        figures = f"each method's {words.measure}"
    they_estimate = "it estimates" if len(usable) == 1 else "they estimate"
    margin = words.margin(tables.analysis.settings.main_margin)
    return f"We are confident that {they_estimate} {figures} to within {margin}."


def untested(tables: Tables) -> list[str]:
    """What a reader must know before trusting a judge of pairs that saw only one order."""
    if tables.scale.is_pairwise and tables.rows("position_bias").estimate.isna().all():
        return ["We could not test whether a judge favours whichever output of a pair comes first."]
    return []


def _choice_and_faults(tables: Tables, best: Any, usable: list[str]) -> list[str]:
    """The judge to use, and the two gravest faults. The judges' table names all the others."""
    found, choice = findings(tables), _choice(tables, best, usable)
    own = [one for one in found if one.judge == best.judge]
    if len(tables.judges) == 1:
        return [choice, *stated(tables, own, "It")[:2]]
    # Nobody should choose a judge without hearing of its own worst fault.
    subject = "It" if own and own[0].doubt else "However, it"
    rivals = equals_in_words(tables, best) or _rival(tables, best)
    sentences = [choice, *stated(tables, own[:1], subject), rivals]
    told = {one.rest for one in own[:1]}
    others = stated(tables, [one for one in found if one.rest not in told])
    return [*filter(None, sentences), *others[: 1 if own else 2]]


def _choice(tables: Tables, best: Any, usable: list[str]) -> str:
    agreement = agreement_clause(tables, best.kappa)
    if best.recommendation == OF_NO_USE:
        whose = "Its" if len(tables.judges) == 1 else f"The best is {best.judge}, whose"
        return f"{whose} {agreement}, so the verdicts add almost nothing to the labels."
    if len(tables.judges) == 1 or usable == [best.judge]:
        return f"Its {agreement}."
    choice = f"If you keep one, choose {best.judge}, because it {why_the_best(tables, best)}."
    how = "" if usable else " You will still need labels to correct its results."
    return f"{choice}{how} Its {agreement}."


def equals_in_words(tables: Tables, best: Any) -> str:
    """Which judges could be as good as the best."""
    if best.recommendation == OF_NO_USE or not (alike := _as_good_as(tables, best)):
        return ""
    others = tables.judges_named(alike, starts_sentence=True)
    others = others if len(alike) <= MOST_RIVALS_NAMED else "Several others"
    return f"{others} could be as good as {best.judge}."


def _rival(tables: Tables, best: Any) -> str:
    """Why a judge with a higher kappa is not the one to use."""
    if best.recommendation == OF_NO_USE:
        return ""
    rival = tables.kappas.judge[tables.kappas.estimate.idxmax()]
    error = abs(where(tables["judge_value"], judge=rival).error.item())
    if not (tables.about["compressed"] and error > abs(best.error)):
        return ""
    kappa = coefficient(tables.kappas.estimate.max())
    return f"The judge {rival} has a higher kappa ({kappa}), but is further off on the gap."


def _as_good_as(tables: Tables, best: Any) -> list[str]:
    """The other judges whose kappa, and whose gap if there is one, are within the best's noise."""
    values = where(tables.without_trials(tables["judge_value"]), recommendation=best.recommendation)
    kappas = values.judge.map(tables.kappas.set_index("judge").estimate)
    is_alike = (values.judge != best.judge) & (kappas >= best.low)
    faulty = {one.judge for one in findings(tables) if not one.doubt}
    if best.judge not in faulty:  # A judge with a proven fault is no equal of one without.
        is_alike &= ~values.judge.isin(faulty)
    if tables.about["compressed"]:
        width = tables.rows("forecast", quantity="gap_off", judge=best.judge).width.head(1).sum()
        is_alike &= values.error.abs() <= abs(best.error) + width / 2
    return list(values.judge[is_alike])


def why_the_best(tables: Tables, best: Any) -> str:
    """What sets the recommended judge apart, as in `matches the labels best`."""
    values = tables.without_trials(tables["judge_value"])
    if tables.about["compressed"] and abs(best.error) == values.error.abs().min():
        if tables.words.is_census:
            return "comes closest to the gap measured by the labels"
        return "comes closest to the corrected estimate of the gap"
    if best.kappa == tables.kappas.estimate.max():
        return "matches the labels best"
    kappas = tables.without_trials(tables.kappas)
    if best.kappa == kappas.estimate.max():
        return "matches the labels best among the judges that rated all the outputs"
    closest = where(values, judge=kappas.judge[kappas.estimate.idxmax()])
    if closest.recommendation.item() == best.recommendation:
        return "compares the methods best among the judges that agree about equally with the labels"
    if best.recommendation == USABLE:
        return "has been shown to give accurate averages"
    return "is the most useful for correcting the figures"
