"""What threatens an audit's conclusions, and what its author can do about each threat.

Advice fits how the audit was run. Only a study is given a study's commands.
"""

from collections.abc import Iterator
from typing import NamedTuple

from judgekit.calibration.tables.claims import ADVISED_DOUBLE_LABELS
from judgekit.degeneracy import KINDS
from judgekit.records import ALL
from judgekit.report.answers import on_the_same_questions
from judgekit.report.blocks import Answer
from judgekit.report.display import named_rows
from judgekit.report.tables import Tables, remembered, where
from judgekit.report.wording import and_list, coefficient

MOST_MISSING = 0.05
FEWEST_LABELS, ADVISED_LABELS, LEAST_ADVISED = 20, 40, 200  # The first two are for each method.
LEAST_ALPHA, FEWEST_DOUBLE_LABELS = 0.667, 10  # The first is Krippendorff's own lowest limit.
BARELY_ANY_ALPHA = 0.1
MOST_DEGENERATE = 0.01  # Of some method's outputs.
_IN_THE_STUDY = "In the study's folder, run:"

_FOR_THE_QUEUE = "To see what the queue needs, run this in the study's folder:"


class Advice(NamedTuple):
    """What to do, as a sentence that follows `Next,`, and any more that it takes to do so."""

    step: str
    how: str = ""
    command: str = ""


class Concern(NamedTuple):
    """One threat. `lead` states it, and `text` says why it matters. A referee may read both."""

    lead: str
    text: str
    advice: Advice | None = None


@remembered
def concerns(tables: Tables) -> list[Concern]:
    """The threats to this audit, with the gravest first."""
    if not tables.about["n_labelled"]:
        return [_no_labels(tables), *_missing_verdicts(tables), *_degenerate(tables)]
    return [
        *_not_random(tables),
        *_missing_verdicts(tables),
        *_too_few_labels(tables),
        *_provisional(tables),
        *_other_questions(tables),
        *_annotators_differ(tables),
        *_no_design(tables),
        *_degenerate(tables),
        *_unmeasured_error(tables),
        _shared_mistakes(tables),
    ]


def _more_labels(tables: Tables, wanted: int) -> Advice:
    """Advice to have this many further outputs labelled, or as many as are left."""
    about, words, origin = tables.about, tables.words, tables.origin
    if due := about["n_due"]:
        step = f"have the {due:,} drawn {words.outputs} labelled that still lack a label."
        if origin.is_study:
            return Advice(step, _FOR_THE_QUEUE, "judgekit status")
        return Advice(step, "Then add those labels, and audit again.")
    n = min(wanted, about["n_texts"] - about["n_labelled_texts"])
    if not about["n_audited"]:
        return Advice("check how the answers were graded, since none of them counts as right.")
    by = " by the same model" if about["label_kind"] == "model" else ""
    step = f"have {n:,} {'more ' if about['n_labelled'] else ''}{words.outputs} labelled{by}."
    if origin.is_study:
        return Advice(step, _IN_THE_STUDY, f"judgekit sample -n {n}")
    if about["has_design"]:
        how = (
            "Draw them at random within the design's strata, and raise its probabilities to match."
        )
        return Advice(step, how)
    if about["n_labelled"]:
        return Advice(step, "Pick them at random, add their labels, and audit again.")
    if origin.sample_call:
        how = (
            "The code below picks them at random, and stores the sample in the variable “design”. "
            "Pass that variable and the new labels to the next audit."
        )
        return Advice(step, how, f"design = judgekit.sample({origin.sample_call}, n={n})")
    how = "Draw them with this command, and pass design.csv to the next audit with --design:"
    return Advice(step, how, f"{origin.sample_command} -n {n} --out design.csv")


def _advised_total(tables: Tables) -> int:
    return max(LEAST_ADVISED, ADVISED_LABELS * len(tables.about["methods"]))


def _no_labels(tables: Tables) -> Concern:
    return Concern(
        "The judges' figures may be biased.",
        "A judge may react to the style or length of an output, and not to its quality. Only "
        "labels can reveal that.",
        _more_labels(tables, _advised_total(tables)),
    )


def _not_random(tables: Tables) -> Iterator[Concern]:
    about, words = tables.about, tables.words
    if signs := about["signs_of_selection"]:
        place = "labels_chosen under [audit]" if tables.origin.is_study else "--labels-chosen"
        place = place if tables.origin.is_study or tables.origin.sample_command else "labels_chosen"
        yield Concern(
            f"The labelled {words.outputs} do not look like a random sample.",
            f"The signs are that {'; and that '.join(signs)}. Such labels cannot correct a judge.",
            Advice(
                "say how they were chosen, or have a random sample labelled.",
                f"Set {place} to random, by_verdict or by_label, whichever is true.",
            ),
        )
    elif tables.is_sample_without_design and about["settings"]["labels_chosen"] == "by_label":
        yield Concern(
            f"The labelled {words.outputs} were chosen by their own label.",
            "If they are clearer cases than is usual, every corrected figure can be wrong.",
            Advice(f"have a random sample of {_advised_total(tables):,} labelled in their place."),
        )


def _missing_verdicts(tables: Tables) -> Iterator[Concern]:
    about, words, n = tables.about, tables.words, tables.about["n_audited"]

    def advice(judges: list[str]) -> Advice:
        step = f"get the missing verdicts of {and_list(judges)}."
        if tables.origin.is_study and set(judges) & tables.facts.get("judge_models", {}).keys():
            return Advice(step, _IN_THE_STUDY, "judgekit judge --retry-failed")
        add = "import them" if tables.origin.is_study else "add them to your data"
        return Advice(
            step,
            f"To get the missing verdicts, run {and_list(judges)} again. Then {add}, and repeat "
            "the audit.",
        )

    if failed := tables.failed_judges:
        subject = f"The judge{'s' if len(failed) > 1 else ''} {and_list(failed)}"
        yield Concern(
            f"{subject} failed, and gave no verdict on any of the {n:,} {words.outputs}.",
            "A judge with no verdicts cannot be tested, so the results leave it out.",
            advice(failed),
        )
    lacking = {
        judge: missing
        for judge, missing in about["n_missing"].items()
        if MOST_MISSING * n < missing < n and judge not in about["trials"]
    }
    if lacking:
        counts = and_list([f"{missing:,} from {judge}" for judge, missing in lacking.items()])
        yield Concern(
            "Many verdicts are missing.",
            f"The {n:,} {words.outputs} lack {counts}. A judge's own figures leave those out.",
            advice(list(lacking)),
        )


def _too_few_labels(tables: Tables) -> Iterator[Concern]:
    about, n_methods = tables.about, len(tables.about["methods"])
    if about["n_known"] < about["n_audited"] and about["n_labelled"] < FEWEST_LABELS * n_methods:
        spread = f", spread over {n_methods:,} methods" if n_methods > 1 else ""
        yield Concern(
            "There are too few labels to decide much.",
            f"The labels cover only {tables.words.counted(about['n_labelled'])}{spread}.",
            _more_labels(tables, _advised_total(tables) - about["n_labelled"]),
        )


def _provisional(tables: Tables) -> Iterator[Concern]:
    about, causes = tables.about, set(tables.headline_claims().provisional_because)
    if about["n_due"]:
        risk = "Some findings could come from looking early, and are therefore provisional."
        text = risk if "labels due" in causes else "They are assumed to be like the labelled ones."
        yield Concern(
            "The labelling is not finished.",
            f"Of the drawn {tables.words.outputs}, {about['n_due']:,} still lack a label. {text}",
            _more_labels(tables, about["n_due"]),
        )
    elif "waves" in causes:
        has_more = about["n_labelled_texts"] < about["n_texts"]
        claims = where(tables.headline_claims(), provisional_because="waves").claim
        topics = and_list(list(dict.fromkeys(tables.words.claim_topics[name] for name in claims)))
        yield Concern(
            f"The evidence is borderline on {topics}.",
            "We treat the finding as provisional until more labels confirm it.",
            _more_labels(tables, about["n_labelled"])
            if has_more
            else Advice("add more questions."),
        )


def _other_questions(tables: Tables) -> Iterator[Concern]:
    if tables.about["compressed"] and (matched := on_the_same_questions(tables)):
        yield Concern(
            "The two sides differ in accuracy, so the gap compares different questions.",
            f"A method that solves only the easy ones can look better than it is. {matched}",
        )


def _annotators_differ(tables: Tables) -> Iterator[Concern]:
    about, words = tables.about, tables.words
    among = tables.rows("human_agreement", method=ALL, length_bin=ALL).dropna(subset="estimate")
    if len(among) < 2:
        return
    alpha, raw_agreement = named_rows(among)
    if alpha.n < FEWEST_DOUBLE_LABELS or alpha.estimate >= LEAST_ALPHA:
        return
    if tables.scale.is_binary:
        text = (
            "When two of them read the same output, their labels differ "
            f"{1 - raw_agreement.estimate:.0%} of the time. Some of what looks like a judge's "
            "error may therefore be an error in the labels."
        )
        if about["compressed"]:
            text += (
                " Random mistakes in the labels also tend to shrink a gap, so the true gap may be "
                "larger."
            )
    else:
        whose = "Each method's" if len(about["methods"]) > 1 else "The overall"
        text = (
            f"Their agreement is {coefficient(alpha.estimate)} by Krippendorff's alpha, where 0 is "
            f"chance and 1 is perfect. A single label is therefore unreliable. {whose} "
            f"{words.rate} is more reliable, because it averages many labels."
        )
    step = f"ask another person to label the {words.counted(about['n_disputed'])} in dispute."
    advice, how_much = None, "often disagree"
    if annotators_barely_agree(tables):
        step = "read some disputed outputs, and make the labelling instructions more precise."
        how = "Then have a random sample labelled afresh before you publish."
        advice, how_much = Advice(step, how), "barely agree"
    elif tables.origin.is_study and about["n_disputed"]:
        advice = Advice(step, _FOR_THE_QUEUE, "judgekit status")
    elif about["n_disputed"] and about["n_labels"] < 2.5 * about["n_labelled"]:
        advice = Advice(step, "Add that person's labels to your data, and audit again.")
    lead = f"The {words.labeller}s {how_much} with each other."
    if alpha.high <= 0:
        lead = f"The {words.labeller}s agree with each other no better than by chance."
    yield Concern(lead, text, advice)


def annotators_barely_agree(tables: Tables) -> bool:
    among = tables.rows("human_agreement", method=ALL, length_bin=ALL, statistic="alpha")
    return bool(((among.n >= FEWEST_DOUBLE_LABELS) & (among.estimate < BARELY_ANY_ALPHA)).any())


def _no_design(tables: Tables) -> Iterator[Concern]:
    about = tables.about
    is_stated = about["signs_of_selection"] or about["settings"]["labels_chosen"]
    if tables.is_sample_without_design and not is_stated:
        yield Concern(
            f"The labelled {tables.words.outputs} are assumed to be a random sample.",
            "If they were picked in another way, every corrected figure can be wrong.",
        )


def _degenerate(tables: Tables) -> Iterator[Concern]:
    rows = tables.rows("degenerate_outputs")
    counts = rows[list(KINDS)].sum(axis=1)
    if (counts > MOST_DEGENERATE * rows.n).any():
        total, audited = counts[rows.method == ALL].item(), rows.audited[rows.method == ALL].item()
        text = f"In all, {total:,} end in a loop, are empty, or have a thought that never ends."
        if tables.about["graded"]:
            text += f" Of those, {audited:,} count among the right answers."
        yield Concern("Some outputs are broken or incomplete.", text)


def _unmeasured_error(tables: Tables) -> Iterator[Concern]:
    about, words = tables.about, tables.words
    if not about["label_error"]["assumed"] or about["label_kind"] == "model":
        return
    text = f"Too few {words.outputs} were labelled twice to show how often a label is wrong."
    if "annotator error" in set(tables.headline_claims().provisional_because):
        text += " Some findings against a judge are therefore provisional."
    n = min(ADVISED_DOUBLE_LABELS, about["n_labelled"])
    step = f"have a second person label {n} of the labelled {words.outputs}, picked at random."
    yield Concern("Errors in the labels have not been measured.", text, Advice(step))


def _shared_mistakes(tables: Tables) -> Concern:
    """The limit that every audit with labels has."""
    words = tables.words
    if tables.about["label_kind"] == "model":
        n = min(LEAST_ADVISED, tables.about["n_texts"])
        return Concern(
            "The study is model-labelled, and no person has checked the labels.",
            "The correction treats the labelling model as right, so any mistakes of that model "
            "remain in the results.",
            Advice(
                f"have people label {n:,} {words.outputs}, picked at random, before you publish."
            ),
        )
    return Concern(
        "The labels could have a bias of their own.",
        f"If {words.people} consistently misjudged some kind of output, that mistake would "
        "remain in the results, and this audit could not detect it.",
    )


def next_step(tables: Tables) -> Answer:
    """The one thing to do now: mend the gravest threat, settle the main question, or publish."""
    advice = next((one.advice for one in concerns(tables) if one.advice), None)
    about = tables.about
    if tables.has_only_trials:
        advice = Advice("have the remaining outputs judged, and audit again.")
    if advice is None and _is_main_result_open(tables):
        if about["n_labelled_texts"] < about["n_texts"]:
            advice = _more_labels(tables, about["n_labelled"])
        else:
            how = f"All the {tables.words.outputs} are labelled, so more labels would not help."
            advice = Advice("add more questions, if you need to tell the methods apart.", how)
    how = "The saved file latex/reply.md is a draft for a referee who asks about the judges."
    has_figure = len(about["methods"]) > 1 or not tables.scale.is_pairwise
    figures = "the numbers from the labels" if tables.words.is_census else "the corrected numbers"
    what = f"your results, using {figures}" if has_figure else "these findings"
    step, how, command = advice or Advice(f"write up {what}.", how)
    if advice in [one.advice for one in _missing_verdicts(tables)]:
        # Verdicts alone would leave a provisional finding as it is.
        pending = list(_provisional(tables))
        if pending and about["label_kind"] == "model":
            pending = [_shared_mistakes(tables)]
        steps = [step, *(one.advice.step for one in pending if one.advice)]
        step = " Also ".join(steps)
    return Answer("What should be done next?", how, f"Next, {step}", command)


def _is_main_result_open(tables: Tables) -> bool:
    if tables.about["compressed"]:
        return tables.headline("gap_exists").verdict.item() == "undecided"
    board = tables.rows("leaderboard", estimator="corrected")
    return len(board) > 1 and not (board.worst_rank == 1).any()
