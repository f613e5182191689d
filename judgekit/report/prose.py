"""The methods paragraph and the reply, which are written for a referee.

They define their own terms, and hold no advice for the author. Their findings are the report's own
sentences, so they claim no more than it does.
"""

import math
from importlib.metadata import version

from judgekit.calibration.tables.advice import USABLE
from judgekit.records import ALL
from judgekit.report import answers, judges
from judgekit.report.concerns import annotators_barely_agree, concerns, fragile, if_labels_are_wrong
from judgekit.report.display import named_rows
from judgekit.report.tables import Tables, where
from judgekit.report.wording import and_list, capitalised, coefficient, count, in_words

_PREDICTION_POWERED = (
    "We corrected the judges' figures by prediction-powered inference (Angelopoulos et al., 2023), "
    "in which a model predicts each label from the verdicts, and its error on each method's own "
    "labels is added back."
)
_ROGAN_GLADEN = (
    "We corrected each method's rate for the judges' error rates on that method's labelled outputs "
    "(Rogan and Gladen, 1978)."
)


def methods_paragraph(tables: Tables) -> list[str]:
    """How the audit was made, for a paper's section on methods."""
    about, words = tables.about, tables.words
    sentences = [
        *_provenance(tables),
        f"We audited {_our_judges(tables)} with judgekit {version('judgekit-rwac')}.",
        _judging(tables),
    ]
    if not about["n_labelled"]:
        return [" ".join([*sentences, "We have no labels, so no figure is checked or corrected."])]
    sentences.append(_labelling(tables))
    if about["n_known"] < about["n_audited"]:
        is_by_label = about["settings"]["labels_chosen"] == "by_label" and not about["has_design"]
        sentences.append(_ROGAN_GLADEN if is_by_label else _PREDICTION_POWERED)
    if about["compressed"]:
        sentences.append(
            f"The gap is the difference between {tables.pooled_name} and {tables.baseline_name} in "
            f"the {words.measure}."
        )
    reach = "allow for the choice of questions, and treat outputs for one question as dependent"
    if about["settings"]["target"] == "these_outputs":
        reach = f"describe these {words.outputs} alone, and not other questions"
    sentences += [
        f"Agreement is measured by Cohen's {words.kappa}, where 0 is chance and 1 is perfect.",
        f"Intervals are at 95%. They {reach}.",
        "We call a judge biased only if an interval that is widened for the number of judges "
        "excludes zero.",
    ]
    if tables.headline_claims().provisional.any():
        sentences.append("Some findings are provisional, and need more labels to confirm them.")
    return [" ".join(sentences)]


def reply(tables: Tables) -> list[str]:
    """A draft reply to a referee who asks whether the judge is biased."""
    design = [*_provenance(tables), _judging(tables)]
    if not tables.about["n_labelled"]:
        result = answers.main_result(tables).in_full
        return [_opening(tables), " ".join([*design, result]), _limits(tables)]
    design.append(_labelling(tables))
    paragraphs = [_opening(tables), " ".join(design), _result(tables), _length(tables)]
    return [*filter(None, paragraphs), _limits(tables)]


def _our_judges(tables: Tables) -> str:
    return "our judge" if len(tables.about["judges"]) == 1 else "our judges"


def _provenance(tables: Tables) -> list[str]:
    """Say so if the labels are not those of people."""
    if tables.truth is not None:
        return ["This study is simulated."]
    if tables.about["label_kind"] == "model":
        return ["Our reference is model-labelled: the labels come from a model, not from people."]
    return []


def _opening(tables: Tables) -> str:
    """The answer to the referee's question."""
    about, words = tables.about, tables.words
    is_one = len(about["judges"]) == 1
    thanks = (
        f"We thank the referee for asking whether {_our_judges(tables)} "
        f"{'is' if is_one else 'are'} biased."
    )
    if tables.failed_judges == about["judges"]:
        return f"{thanks} We cannot answer that, because no verdict was returned."
    found = judges.findings(tables)
    if not about["n_labelled"]:
        position = judges.stated(tables, found)
        return " ".join(
            [
                thanks,
                "Answering that takes labels on a random sample, which we do not have yet.",
                *position,
            ]
        )

    biased = list(dict.fromkeys(one.judge for one in found if not one.doubt))
    usable = where(tables["judge_value"], recommendation=USABLE).judge
    cleared = [name for name in usable if name not in {one.judge for one in found}]
    suspected = {one.judge for one in found}
    undecided = [name for name in tables.judges if name not in (*suspected, *cleared)]
    tested = f"We tested this with {words.labels}"
    if biased:
        named = tables.judges_named([name for name in tables.judges if name in biased])
        answer = "it is" if is_one else f"{named} {'is' if len(biased) == 1 else 'are'} biased"
        sentences = [f"{tested}, and found that {answer}."]
    elif undecided or found:
        sentences = [f"{tested}. The test was inconclusive, so we cannot rule out a bias."]
    else:
        answer = "it is not" if is_one else "they are not"
        sentences = [f"{tested}, and found that {answer}, to within the limits given below."]
    sentences += _whether_the_gap_remains(tables)
    if found and (both := [name for name in tables.judges if name in about["methods"]]):
        verb = "is the name" if len(both) == 1 else "are each the name"
        sentences.append(f"Here {and_list(both)} {verb} of both a method and a judge.")
    sentences += judges.stated(tables, found)
    if biased and about["compressed"] and not any(one.topic == "gap_off" for one in found):
        # An error that all methods share cancels in the gap, so the referee needs this as well.
        sentences.append(judges.claim_in_words(tables, "gap_off"))
    if cleared and (found or undecided):
        margin = words.margin(tables.analysis.settings.main_margin)
        sentences.append(
            f"We found no bias in {tables.judges_named(cleared)}, although one of under {margin} "
            "remains possible."
        )
    if undecided and biased:
        named = tables.judges_named(undecided)
        sentences.append(f"For {named}, the labels neither establish a bias nor rule one out.")
    if annotators_barely_agree(tables):
        sentences.append(
            f"Each finding on a judge is uncertain, because {words.people} so often disagree."
        )
    return " ".join([thanks, *sentences])


def _whether_the_gap_remains(tables: Tables) -> list[str]:
    if not tables.about["compressed"]:
        return []
    (claim,) = named_rows(tables.headline("gap_exists"))
    measure, pool = tables.words.measure, tables.pooled_name
    baseline = f"the baseline, {tables.baseline_name}"
    size, way = (
        tables.words.amount(abs(claim.estimate)),
        "higher" if claim.estimate > 0 else "lower",
    )
    gap = f"gap in the {measure} between {pool} and {baseline}"
    if claim.verdict == "yes" and len(tables.about["compressed"]) > 1:
        pool += " together"
    basis = (
        "By the labels" if tables.words.is_census else "Once errors in the judging are corrected"
    )
    sentence = {
        "yes": f"{basis}, the {measure} is {size} {way} for {pool} than for {baseline}",
        "no": f"The labels show no notable {gap}",
        "undecided": f"The labels neither establish nor rule out a {gap}",
    }[claim.verdict]
    sentences = [f"{sentence}{judges.provisionally(claim.provisional_because)}."]
    return [*sentences, "We call that difference the gap."] if claim.verdict == "yes" else sentences


def _judging(tables: Tables) -> str:
    about, words = tables.about, tables.words
    models = tables.facts.get("judge_models", {})
    names = [f"{name} ({models[name]})" if name in models else name for name in about["judges"]]
    asked = (
        f"We asked the judge{'s' if len(names) > 1 else ''} {and_list(names)} {words.criterion}."
    )
    sentences = [asked, f"This covered {answers.audited_phrase(tables)}."]
    if failed := tables.failed_judges:
        sentences.append(f"We got no verdict from {and_list(failed)}.")
    missing = about["n_missing"]
    if lacking := [f"{n:,} from {x}" for x, n in missing.items() if n and x not in failed]:
        sentences.append(f"Some verdicts are missing or unusable: {and_list(lacking)}.")
    return " ".join(sentences)


def _labelling(tables: Tables) -> str:
    """Which outputs were labelled, by whom, and how well those people agree."""
    about, words = tables.about, tables.words
    n, total = about["n_labelled"], about["n_audited"]
    n_people = about["n_annotators"]
    who = f"{capitalised(in_words(n_people))} {words.labeller}{'s' if n_people > 1 else ''}"
    if about["label_kind"] == "model" and n_people == 1:
        who = "The labelling model"
    which = f"{'all ' if n == total else ''}{n:,} {'' if n == total else 'of the '}{words.outputs}"
    sentences = [f"{who} labelled {which}."]
    if about["n_labels"] > n:
        sentences = [f"{who} gave {about['n_labels']:,} labels between them, which cover {which}."]
    if n < total:
        sentences.append(_how_chosen(tables))
    if about["n_labelled_texts"] < n < total:
        sentences.append(
            f"Those {n:,} hold {about['n_labelled_texts']:,} distinct texts, since methods can "
            "give the same output."
        )
    agreement = tables.rows("human_agreement", method=ALL, length_bin=ALL).dropna(subset="estimate")
    for row in named_rows(where(agreement, statistic="raw_agreement")):
        counted = words.outputs if about["n_texts"] == total else "distinct texts"
        when = " in the first reading" if about["n_rechecked"] or about["n_adjudicated"] else ""
        weighted = ", after weighting" if n < total else ""
        sentences.append(
            f"On the {row.n:,} {counted} that were labelled more than once{when}, two "
            f"{words.labeller}s gave the same label {row.estimate:.0%} of the time{weighted}."
        )
    return " ".join([*sentences, *_later_readings(tables)])


def _later_readings(tables: Tables) -> list[str]:
    """Rechecks, adjudication and ties, which shape the labels that judges are tested on."""
    about, words, sentences = tables.about, tables.words, []
    if about["n_rechecked"]:
        sentences.append(
            f"We then had {about['n_rechecked']:,} of the {words.outputs} labelled again, to check "
            "the labels that contradicted the verdicts. That step can raise the agreement between "
            "labels and verdicts, since it misses errors that both share."
        )
    if about["n_adjudicated"]:
        sentences.append(
            f"An adjudicator gave the final label to {about['n_adjudicated']:,} of the "
            f"{words.outputs}."
        )
    if about["n_tied"]:
        sentences.append(
            f"The labels remain tied on {about['n_tied']:,} of the {words.outputs}, and we count a "
            f"tie as half {words.valid}."
        )
    return sentences


def _how_chosen(tables: Tables) -> str:
    about, words = tables.about, tables.words
    if about["has_design"]:
        return "We drew those as a stratified random sample, and weighted them accordingly."
    if about["signs_of_selection"]:
        return "Those do not appear to be a random sample."
    return {
        "by_label": f"We chose set numbers of {words.valid} and {words.invalid} ones.",
        "by_verdict": "We chose those at random among the outputs with each verdict.",
        "random": "We chose those at random.",
    }.get(about["settings"]["labels_chosen"], "We treat those as a random sample.")


def _result(tables: Tables) -> str:
    """The corrected figure, the judges' own, and how well they agree with the labels."""
    about, main = tables.about, answers.main_result(tables)
    has_no_figure = tables.scale.is_pairwise and len(about["methods"]) == 1
    sentences = [] if has_no_figure else [main.in_full]
    is_corrected = tables.rows("rates", estimator="corrected").estimate.notna().any()
    if tables.failed_judges == about["judges"] or not is_corrected:
        return " ".join(sentences)
    if about["compressed"]:
        gaps = tables.rows("gaps", method=tables.pool, length_controlled=False)
        if where(gaps, estimator="corrected").estimate.notna().all():
            gap = "the overall gap" if len(about["compressed"]) > 1 else "this gap"
            sentences.append(answers.by_the_judges(tables, gaps, gap, is_difference=True))
            sentences.append(judges.distortion_in_words(tables, only_decided=True))
        if tables.scale.is_binary:
            sentences.append(
                judges.claim_in_words(tables, "stricter_on_compressed", with_findings=False)
            )
            sentences.append(_excess_of_rejections(tables, "stricter_on_compressed"))
    elif len(about["methods"]) > 1:
        sentences.append(judges.order_in_words(tables))
    elif not has_no_figure:
        rates = tables.rows("rates", method=ALL)
        sentences.append(answers.by_the_judges(tables, rates, "it", is_difference=False))
    if (best := judges.best_judge(tables)) is not None:
        is_faulty = any(one.judge == best.judge for one in judges.findings(tables))
        subject = "Despite its faults, the judge" if is_faulty else "The judge"
        whose = f"{subject} {best.judge} {judges.why_the_best(tables, best)}. Its"
        whose = whose if len(tables.judges) > 1 else "The judge's"
        sentence = f"{whose} {judges.agreement_clause(tables, best.kappa)}"
        sentences.append(f"{sentence}, on a scale where 0 is chance and 1 is perfect.")
        sentences += _kappa_on_both_sides(tables, best.judge)
    if tables.scale.is_pairwise:
        sentences.append(judges.position_in_words(tables, with_findings=False))
    return " ".join(filter(None, sentences))


def _kappa_on_both_sides(tables: Tables, judge: str) -> list[str]:
    rows = tables.rows("agreement", judge=judge, length_bin=ALL, statistic=tables.kappa_statistic)
    sides = [named_rows(where(rows, method=method)) for method in tables.sides]
    if not tables.about["compressed"] or any(math.isnan(row.estimate) for (row,) in sides):
        return []
    on_baseline, on_pool = (
        f"{coefficient(row.estimate)} ({coefficient(row.low)} to {coefficient(row.high)})"
        for (row,) in sides
    )
    return [
        f"Its {tables.words.kappa} is {on_pool} on {tables.pooled_name}, and {on_baseline} on "
        f"{tables.baseline_name}. A difference in kappa need not be a bias, since kappa falls "
        "wherever one outcome is rare."
    ]


def _length(tables: Tables) -> str:
    """The evidence on length, with what counts as short."""
    about = tables.about
    if about["length_unit"] == "none" or tables.failed_judges == about["judges"]:
        return ""
    subject = "our judge treats" if len(about["judges"]) == 1 else "our judges treat"
    meaning = {
        "binary": "within each method",
        "grades": "meaning those up to the median length of their method",
        "pairwise": "meaning the shorter one of each pair",
    }[tables.scale.kind]
    sentences = [
        f"We also tested whether {subject} short outputs differently, {meaning}.",
        judges.claim_in_words(tables, "stricter_on_short"),
        _excess_of_rejections(tables, "stricter_on_short"),
        _errors_by_length(tables),
    ]
    if about["compressed"]:
        sentences.append(answers.at_equal_length(tables))
    return " ".join(filter(None, sentences))


def _excess_of_rejections(tables: Tables, claim: str) -> str:
    """The figure behind a claim of strictness, for the recommended judge."""
    best, words = judges.best_judge(tables), tables.words
    if best is None or not tables.scale.is_binary:
        return ""
    rows = where(tables.headline(claim), judge=best.judge).dropna(subset="estimate")
    if rows.empty:
        return ""
    (row,) = named_rows(rows)
    first, second = "the shortest quarter of the outputs", "the longest quarter"
    if claim == "stricter_on_compressed":
        first = f"outputs of {tables.pooled_name}"
        second = f"equally long outputs of {tables.baseline_name}"
    if row.low < 0 < row.high:  # An estimate would suggest a direction that the data do not show.
        most = f"up to {words.amount(max(-row.low, row.high))}"
        judge = tables.judges_named([best.judge])
        sides = "short and long outputs" if claim == "stricter_on_short" else "those two groups"
        bound = (
            f"Between {sides}, the rate at which {judge} wrongly rejects could differ by {most}."
        )
        return bound if row.verdict == "undecided" else ""
    sign, way = (-1, "less") if row.estimate < 0 else (1, "more")
    low, high = map(words.number, sorted([sign * row.low, sign * row.high]))
    return (
        f"We estimate that {tables.judges_named([best.judge])} wrongly rejects {first} {way} often "
        f"than {second}, by {words.amount(abs(row.estimate))}. The 95% interval runs from {low} to "
        f"{high}, and allows for wrong labels and for the number of tests."
    )


def _errors_by_length(tables: Tables) -> str:
    """The recommended judge's wrong rejections in the first and the last length bin."""
    about, best = tables.about, judges.best_judge(tables)
    if best is None or not tables.scale.is_binary:
        return ""
    rows = tables.rows("agreement", method=ALL, judge=best.judge, statistic="false_alarm_rate")
    short, long = (where(rows, length_bin=about["length_bins"][at]).estimate for at in (0, -1))
    if short.isna().any() or long.isna().any():
        return ""
    edges, unit = about["length_edges"], about["length_unit"]
    # Methods differ in length, so these rates can hide a bias that each method shows.
    subject = tables.judges_named([best.judge])
    if len(about["methods"]) > 1:
        subject = f"with all the methods mixed, {subject}"
    return (
        f"{capitalised(subject)} rejected {short.item():.0%} of the short outputs that are "
        f"labelled {tables.words.valid} (up to {count(edges[0])} {unit}), and {long.item():.0%} of "
        f"the long ones (over {count(edges[-1])} {unit})."
    )


def _limits(tables: Tables) -> str:
    sentences = ["These results have limits."]
    sentences += [f"{one.lead} {one.text}" for one in concerns(tables)]
    if tables.about["n_labelled"]:
        sentences += [if_labels_are_wrong(tables), fragile(tables)]
    if len(unfair := tables["mismatches"]):
        differences = and_list(sorted(set(unfair.difference)))
        sentences.append(f"Some compared outputs differ in more than their method: {differences}.")
    return " ".join(filter(None, sentences))
