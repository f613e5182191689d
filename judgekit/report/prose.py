"""How the audit was made, in words for a referee: the methods paragraph, and parts of the reply."""

from importlib.metadata import version

from judgekit.errors import plural
from judgekit.records import ALL
from judgekit.report import answers
from judgekit.report.display import named_rows
from judgekit.report.tables import Tables, where
from judgekit.report.wording import and_list, capitalised, in_words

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
        *provenance(tables),
        f"We audited {our_judges(tables)} with judgekit {version('judgekit-rwac')}.",
        judging(tables),
    ]
    if not about["n_labelled"]:
        return [" ".join([*sentences, "We have no labels, so no figure is checked or corrected."])]
    sentences.append(labelling(tables))
    if about["n_known"] < about["n_audited"]:
        is_by_label = about["settings"]["labels_chosen"] == "by_label" and not about["has_design"]
        sentences.append(_ROGAN_GLADEN if is_by_label else _PREDICTION_POWERED)
    if about["compressed"]:
        sentences.append(
            f"The gap is the difference between {tables.pooled_name} and {tables.the_baseline} in "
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
        sentences.append(
            "Because labels can be added and tests repeated, a finding is final only if it also "
            "passes a stricter test, which allows for that and for unmeasured errors in the "
            "labels. Some findings do not pass it yet, and we call those provisional."
        )
    return [" ".join(sentences)]


def our_judges(tables: Tables) -> str:
    return "our judge" if len(tables.about["judges"]) == 1 else "our judges"


def provenance(tables: Tables) -> list[str]:
    """Say so if the labels are not those of people."""
    if tables.truth is not None:
        return ["This study is simulated."]
    if tables.about["label_kind"] == "model":
        return ["This study is model-labelled: the labels come from a model, not from people."]
    return []


def judging(tables: Tables) -> str:
    about, words = tables.about, tables.words
    models = tables.facts.get("judge_models", {})
    names = [f"{name} ({models[name]})" if name in models else name for name in about["judges"]]
    sentences = [answers.what_is_covered(tables)]
    asked = f"the judge{'s' if len(names) > 1 else ''} {and_list(names)}"
    sentences.append(f"We asked {asked} {words.criterion}.")
    if failed := tables.failed_judges:
        sentences.append(f"We got no verdict from {and_list(failed)}.")
    missing = about["n_missing"]
    if lacking := [f"{n:,} from {x}" for x, n in missing.items() if n and x not in failed]:
        sentences.append(f"Some verdicts are missing or unusable: {and_list(lacking)}.")
    return " ".join(sentences)


def labelling(tables: Tables) -> str:
    """Which outputs were labelled, by whom, and how well those people agree."""
    about, words = tables.about, tables.words
    n, total = about["n_labelled"], about["n_audited"]
    n_people = about["n_annotators"]
    who = f"{capitalised(in_words(n_people))} {words.labeller}{'s' if n_people > 1 else ''}"
    if about["label_kind"] == "model" and n_people == 1:
        who = "The labelling model"
    which = f"all {n:,} {words.outputs}" if n == total > 1 else f"{n:,} of the {words.outputs}"
    sentences = [f"{who} labelled {which}."]
    if about["n_labels"] > n:
        sentences = [f"{who} gave {about['n_labels']:,} labels between them, which cover {which}."]
    if n < total:
        sentences.append(_how_chosen(tables))
    if about["n_labelled_texts"] < n:
        sentences.append(
            f"Those {n:,} include duplicates, so there are "
            f"{plural(about['n_labelled_texts'], 'distinct text')}."
        )
    agreement = tables.rows("human_agreement", method=ALL, length_bin=ALL).dropna(subset="estimate")
    for row in named_rows(where(agreement, statistic="raw_agreement")):
        counted = (
            words.counted(row.n) if about["n_texts"] == total else plural(row.n, "distinct text")
        )
        when = " in the first reading" if about["n_rechecked"] or about["n_adjudicated"] else ""
        weighted = ", after weighting" if n < total else ""
        where_twice = f"On the {counted} with more than one label{when},"
        if row.n == about["n_texts"] and not when:
            where_twice = f"All the {words.outputs} were labelled at least twice, and"
        who_agreed = f"{'the two' if n_people == 2 else 'different'} {words.labeller}s"
        sentences.append(
            f"{where_twice} {who_agreed} gave the same label {row.estimate:.0%} of the "
            f"time{weighted}."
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
            f"On {about['n_tied']:,} of the {words.outputs}, the labels are evenly split. We count "
            f"each of those as half {words.valid} and half {words.invalid}."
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
