"""A draft reply to a referee who asks whether the judge is biased.

Each paragraph has one subject. The reply defines its own terms, and holds no advice for the author.
Its findings are the report's own, so it claims no more than the report does.
"""

import math

from judgekit.calibration.tables.advice import USABLE
from judgekit.records import ALL
from judgekit.report import answers, judges, prose, recommendation
from judgekit.report.caveats import fragile, if_labels_are_wrong
from judgekit.report.concerns import annotators_barely_agree, concerns
from judgekit.report.display import named_rows
from judgekit.report.tables import Tables, where
from judgekit.report.wording import and_list, coefficient, count, in_words, span


def reply(tables: Tables) -> list[str]:
    """The reply's paragraphs."""
    opening = _opening(tables)
    design = [*prose.provenance(tables), prose.judging(tables)]
    design += [note for note in answers.two_roles(tables) if note not in opening]
    if tables.about["n_labelled"]:
        design.append(prose.labelling(tables))
    paragraphs = [opening, design, _result(tables)]
    if tables.about["n_labelled"] and tables.failed_judges != tables.about["judges"]:
        if not tables.has_only_trials:
            faults = _other_faults(tables)
            paragraphs += [faults, _wrong_gaps(tables, any(faults)), _agreement(tables)]
            paragraphs += [_by_method(tables), _by_length(tables)]
        paragraphs.append(_at_equal_length(tables))
    paragraphs.append(_limits(tables))
    texts = [" ".join(filter(None, sentences)) for sentences in paragraphs]
    return [text for text in texts if text]


def _opening(tables: Tables) -> list[str]:
    """The answer to the referee's question, and whether the comparison survives it."""
    about = tables.about
    verb = "is" if len(about["judges"]) == 1 else "are"
    thanks = f"We thank the referee for asking whether {prose.our_judges(tables)} {verb} biased."
    if tables.failed_judges == about["judges"]:
        return [thanks, "We cannot answer that, because no verdict was returned."]
    if not about["n_labelled"]:
        lack = "To answer that, we need labels on a random sample, which we do not have yet."
        return [thanks, lack, *judges.stated(tables, judges.findings(tables))]
    answer = ["We cannot answer that yet.", recommendation.ONLY_TRIALS]
    if not tables.has_only_trials:
        answer = _whether_biased(tables)
    return [thanks, *answer, *_whether_the_gap_remains(tables)]


def _whether_biased(tables: Tables) -> list[str]:
    """Each judge is biased, cleared or neither."""
    words, found = tables.words, judges.findings(tables)
    proven = [one for one in found if not one.doubt]
    biased = [name for name in tables.judges if name in {one.judge for one in proven}]
    usable = where(tables["judge_value"], recommendation=USABLE).judge
    cleared = [name for name in usable if name not in {one.judge for one in found}]
    undecided = [name for name in tables.judges if name not in (*biased, *cleared)]
    is_one = len(tables.about["judges"]) == 1
    tested = f"We compared the verdicts with {words.labels}"
    limit = " ".join(
        [recommendation.accuracy_of(tables, cleared), *recommendation.untested(tables)]
    )

    if biased:
        faults, who = _gravest_faults(tables, proven), tables.judges_named(biased)
        if len(faults) > 1 and len(biased) < len(tables.judges):  # Those sentences name them.
            who = f"{in_words(len(biased))} of the {in_words(len(tables.judges))} judges"
        answer = f"{who} {'is' if len(biased) == 1 else 'are'} biased"
        sentences = [f"{tested}, and found that {'it is biased' if is_one else answer}.", *faults]
    elif undecided:
        sentences = [f"{tested}. The comparison was inconclusive, so we cannot rule out a bias."]
    else:
        return [f"{tested}, and found no bias in {tables.judges_named(cleared)}.", limit]
    if cleared:
        sentences += [f"We found no bias in {tables.judges_named(cleared)}.", limit]
    if undecided and biased:
        sentences.append(f"For {tables.judges_named(undecided)}, the comparison was inconclusive.")
        sentences += _suspicions(tables, [one for one in found if one.judge in undecided])
    if annotators_barely_agree(tables):
        sentences.append(f"These findings need caution, because {words.people} so often disagree.")
    return sentences


def _suspicions(tables: Tables, found: list[judges.Finding]) -> list[str]:
    """The overall rates that are off, unless the labels are what is off."""
    sentences = []
    for way in ("strict", "lenient"):
        if names := [one.judge for one in found if _is_suspicion(one) and one.way == way]:
            sentences.append(
                f"There are signs that {judges.they_are(tables, names)} too {way}, but no proof."
            )
    return sentences


def _is_suspicion(finding: judges.Finding) -> bool:
    return bool(finding.way) and finding.doubt == "annotator error"


def _gravest_faults(tables: Tables, found: list[judges.Finding]) -> list[str]:
    """The gravest fault that all these judges share, or else each one's own."""
    everyone = {one.judge for one in found}
    for fault in found:
        if {one.judge for one in found if one.phrase == fault.phrase} == everyone:
            subject = "It" if len(everyone) == 1 else "They"
            return [f"{subject} {_in_the_opening(fault, len(everyone))}."]
    gravest: dict[str, judges.Finding] = {}
    for one in found:
        gravest.setdefault(one.judge, one)
    alike: dict[str, list[judges.Finding]] = {}
    for one in gravest.values():
        alike.setdefault(one.phrase, []).append(one)
    sentences = answers.two_roles(tables)
    for own in alike.values():
        subject = judges.as_subject(tables, [one.judge for one in own])
        sentences.append(f"{subject} {_in_the_opening(own[0], len(own))}.")
    return sentences


def _in_the_opening(fault: judges.Finding, n_judges: int) -> str:
    """What is said of judges with this fault, before the reply has defined the gap."""
    said = fault.phrase if n_judges == 1 else fault.plural_phrase
    if said.endswith("the gap"):
        return f"{said.removesuffix('gap')}difference in quality between the methods"
    return said


def _whether_the_gap_remains(tables: Tables) -> list[str]:
    if not tables.about["compressed"]:
        return []
    (claim,) = named_rows(tables.headline("gap_exists"))
    if math.isnan(claim.estimate):
        return ["The labels give no corrected gap between the methods, for the reason given below."]
    pool, baseline = tables.pooled_name, tables.the_baseline
    basis = "After we use the labels to correct the verdicts"
    if tables.words.is_census:
        basis = "According to the labels"
    on_average = " on average" if len(tables.about["compressed"]) > 1 else ""
    way = answers.better_or_worse(tables, -claim.estimate)
    finding = {
        "yes": f"{baseline} does {way} than {pool}{on_average}",
        "no": f"there is no notable difference between {baseline} and {pool}",
        "undecided": f"we cannot tell whether there is a difference between {baseline} and {pool}",
    }[claim.verdict]
    return [
        "We also rechecked our comparison of the methods.",
        f"{basis}, {finding}{judges.provisionally(claim.provisional_because)}.",
        answers.caveat_on_length(tables),
    ]


def _result(tables: Tables) -> list[str]:
    """The corrected figure, and then the judges' own."""
    about = tables.about
    if tables.scale.is_pairwise and len(about["methods"]) == 1:
        return []
    sentences = [answers.main_result(tables, with_length=False).in_full]
    if tables.failed_judges == about["judges"]:
        return sentences
    if about["compressed"]:
        rows = tables.rows("gaps", method=tables.pool, length_controlled=False)
        subject = "the overall gap" if len(about["compressed"]) > 1 else "this gap"
    elif len(about["methods"]) == 1:
        rows, subject = tables.rows("rates", method=ALL), "this figure"
    else:
        return sentences
    if where(rows, estimator="corrected").estimate.notna().all():
        own = answers.by_the_judges(tables, rows, subject, is_difference=bool(about["compressed"]))
        sentences.append(own)
    return sentences


def _wrong_gaps(tables: Tables, follows_a_fault: bool) -> list[str]:
    """The judges that distort the gap, if any does."""
    if not (found := [one for one in judges.findings(tables) if one.topic == "gap_off"]):
        return []
    distortion = judges.distortion_in_words(tables, only_decided=True)
    whose = "each judge's" if len(tables.judges) > 1 else "the judge's"
    question = f"We compared {whose} gap with the gap from the labels."
    if follows_a_fault and not tables.scale.is_pairwise:
        question = (
            "A judge can be too strict or too lenient and still get the gap right. So we also "
            f"compared {whose} gap with the gap from the labels."
        )
    return [question, *judges.stated(tables, found), distortion, *_larger_gaps(tables)]


def _other_faults(tables: Tables) -> list[str]:
    """What else the judges get wrong, and whether that affects the comparison of the methods."""
    about, found = tables.about, judges.findings(tables)
    distorting = {one.judge for one in found if one.topic == "gap_off"}
    # An error on a single method is part of a judge's wrong gap, which has its own paragraph.
    found = [
        one
        for one in found
        if one.topic in ("rate_off", "position") and not (one.levels and one.judge in distorting)
    ]
    proven = {one.judge for one in found if one.topic == "rate_off" and not one.doubt}
    if proven:  # The opening has then told the suspicions against judges that are not biased.
        biased = {one.judge for one in judges.findings(tables) if not one.doubt}
        found = [one for one in found if one.judge in biased or not _is_suspicion(one)]
    sentences = judges.stated(tables, found)
    is_overall = any(one.topic == "rate_off" and not one.levels for one in found)
    if distorting and len(proven) > 1:
        sentences.insert(0, "Some judges are too strict or too lenient.")
    elif about["compressed"] and not distorting:
        sentences += _effect_on_the_gap(tables, follows_a_fault=is_overall)
    is_ranking = not about["compressed"] and len(about["methods"]) > 1
    if is_ranking or any(one.topic == "order" for one in judges.findings(tables)):
        sentences.append(judges.order_in_words(tables))
    if tables.scale.is_pairwise:
        sentences.append(judges.position_in_words(tables, with_findings=False))
    return sentences


def _effect_on_the_gap(tables: Tables, follows_a_fault: bool) -> list[str]:
    """For when no judge was shown to distort the gap."""
    if tables.headline("gap_exists").estimate.isna().any():
        return []
    rows = tables.without_trials(tables.headline("gap_off"))
    sentences = [judges.claim_in_words(tables, "gap_off")]
    if follows_a_fault:
        if len(rows) and (rows.verdict == "undecided").all() and rows.estimate.notna().all():
            sentences = [f"We cannot tell whether {_treats(tables)} the methods equally."]
        sentences.insert(
            0,
            "A judge that is too strict or too lenient can still measure the gap between the "
            "methods correctly, provided that it treats all methods equally.",
        )
    return [*sentences, judges.distortion_in_words(tables, only_decided=True)]


def _larger_gaps(tables: Tables) -> list[str]:
    """Why a judge whose gap is far larger than the labels' is not said to exaggerate it."""
    (gap,) = named_rows(tables.headline("gap_exists"))
    rows = where(tables.without_trials(tables.headline("gap_off")), verdict="undecided")
    accused = [one.judge for one in judges.findings(tables) if one.topic == "gap_off"]
    excess = rows.estimate * math.copysign(1, gap.estimate)
    is_large = (excess >= tables.analysis.settings.main_margin) & ~rows.judge.isin(accused)
    if gap.verdict != "yes" or not tables.scale.is_binary or not is_large.any():
        return []
    named = tables.judges_named(rows.judge[is_large], starts_sentence=True)
    number, size = tables.words.number, abs(gap.estimate)
    theirs = f"{span(size + excess[is_large], number)} {tables.words.unit}"
    verb, they = "put", "these judges overstate"
    if is_large.sum() == 1:
        verb, they = "puts", "this judge overstates"
    return [
        f"{named} {verb} the gap at {theirs}, while the labels put it at {number(size)}.",
        f"Either {they} the gap, or noise in the labels makes it look smaller than it is.",
    ]


def _agreement(tables: Tables) -> list[str]:
    """The best judge, and how well it agrees with the labels."""
    if (best := recommendation.best_judge(tables)) is None:
        return []
    agreement = recommendation.agreement_clause(tables, best.kappa)
    scale = "on a scale where 0 is chance and 1 is perfect"
    details = [_error_rates(tables, best.judge), _kappa_on_both_sides(tables, best.judge)]
    if len(tables.judges) == 1:
        return [f"The judge's {agreement}, {scale}.", *details]
    return [
        f"Of our judges, {best.judge} {recommendation.why_the_best(tables, best)}.",
        f"Its {agreement}, {scale}.",
        *details,
        recommendation.equals_in_words(tables, best),
    ]


def _error_rates(tables: Tables, judge: str) -> str:
    if not tables.scale.is_binary:
        return ""
    rows = tables.rows("agreement", judge=judge, method=ALL, length_bin=ALL)
    rates = rows.set_index("statistic").estimate[["false_alarm_rate", "miss_rate"]]
    if rates.isna().any():
        return ""
    return (
        f"According to the labels, it wrongly rejects {rates.false_alarm_rate:.0%} of the "
        f"{tables.words.valid} outputs, and wrongly accepts {rates.miss_rate:.0%} of the "
        f"{tables.words.invalid} ones."
    )


def _kappa_on_both_sides(tables: Tables, judge: str) -> str:
    rows = tables.rows("agreement", judge=judge, length_bin=ALL, statistic=tables.kappa_statistic)
    sides = [named_rows(where(rows, method=method)) for method in tables.sides]
    if not tables.about["compressed"] or any(math.isnan(row.estimate) for (row,) in sides):
        return ""
    on_baseline, on_pool = (
        f"{coefficient(row.estimate)} ({coefficient(row.low)} to {coefficient(row.high)})"
        for (row,) in sides
    )
    cause = "how much the labels vary"
    if tables.scale.is_binary:
        cause = f"how common {tables.words.invalid} outputs are"
    return (
        f"Its {tables.words.kappa} is {on_pool} on {tables.pooled_name}, and {on_baseline} on the "
        f"baseline. These two kappas can differ without any bias, because kappa also depends on "
        f"{cause}."
    )


def _by_method(tables: Tables) -> list[str]:
    """The evidence that a judge is stricter on one side of the gap."""
    if not (tables.about["compressed"] and tables.scale.is_binary):
        return []
    claim = "stricter_on_compressed"
    how = "" if tables.about["length_unit"] == "none" else ", comparing outputs of equal length"
    question = (
        f"We tested whether {_treats(tables)} {tables.pooled_name} more strictly than the "
        f"baseline{how}."
    )
    excess = _excess_of_rejections(tables, claim)
    return [question, _outcome(tables, claim), excess, _errors_by_method(tables)]


def _by_length(tables: Tables) -> list[str]:
    """The evidence on length, with what counts as short."""
    about, claim = tables.about, "stricter_on_short"
    if about["length_unit"] == "none":
        return []
    if not tables.scale.is_binary:
        return _preference_for_length(tables)
    question = (
        f"We also tested whether {_treats(tables)} short outputs more strictly than long ones"
    )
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


def _treats(tables: Tables) -> str:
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


def _at_equal_length(tables: Tables) -> list[str]:
    if not tables.about["compressed"] or tables.about["length_unit"] == "none":
        return []
    question = "Finally, we checked how much of the gap between the methods is due to length."
    return [question, answers.at_equal_length(tables, with_partial_figure=False)]


def _limits(tables: Tables) -> list[str]:
    sentences = ["These results have limits."]
    sentences += [f"{one.lead} {one.text}" for one in concerns(tables)]
    if tables.about["n_labelled"]:
        # Random errors in the labels can hide a gap, but do not threaten one that is established.
        if not (tables.headline("gap_exists").verdict == "yes").any():
            sentences.insert(-1, if_labels_are_wrong(tables))  # Before the errors that all share.
        sentences.append(fragile(tables))
    if len(unfair := tables["mismatches"]):
        differences = and_list(sorted(set(unfair.difference)))
        sentences.append(f"Some compared outputs differ in more than their method: {differences}.")
    return sentences
