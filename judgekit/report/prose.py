"""The methods paragraph and the reply, which are written for a referee."""

from importlib.metadata import version

from judgekit.report.answers import findings, recommendation, scope_sentence
from judgekit.report.summary import caveats, concerns, studied
from judgekit.report.tables import Tables
from judgekit.report.wording import and_list, plural, tally

_PREDICTION_POWERED = (
    "Corrected figures are prediction-powered estimates (Angelopoulos et al., 2023): a logistic "
    "model predicts each label from the verdicts, and its weighted error on each method's own "
    "labels is added back."
)
_ROGAN_GLADEN = (
    "Corrected figures are Rogan-Gladen estimates (Rogan and Gladen, 1978): each method's rate by "
    "the judges is adjusted for their error rates on that method's labelled outputs."
)


def methods_paragraph(tables: Tables) -> list[str]:
    """How the audit was made, for a paper's section on methods."""
    about, words = tables.about, tables.words
    sentences = [
        *_provenance(tables),
        f"We audited the judges with judgekit {version('judgekit-rwac')}.",
    ]
    sentences += [scope_sentence(tables), *(f"{name}: {text}" for name, text in studied(tables))]
    if about["graded"]:
        sentences.append(words.definition)
    if about["n_labelled"]:
        is_by_label = about["settings"]["labels_chosen"] == "by_label" and not about["has_design"]
        sentences.append(_ROGAN_GLADEN if is_by_label else _PREDICTION_POWERED)
        sentences.append(
            "Intervals are 95%, and treat the outputs of one question as dependent. A claim is "
            "undecided unless its interval, adjusted for the number of judges, settles it."
        )
        sentences += _verdict_sentences(tables)
    else:
        sentences.append(
            "There are no labels, so nothing is corrected and every claim is undecided."
        )
    return [" ".join(sentences)]


def _verdict_sentences(tables: Tables) -> list[str]:
    claims = tables.headline_claims()
    if claims.empty:
        return []
    verdicts = and_list(tally(claims.verdict))
    sentences = [f"The verdicts on {plural(len(claims), 'pooled claim')} are {verdicts}."]
    if early := claims.provisional.sum():
        sentences.append(f"Of these, {early} {'is' if early == 1 else 'are'} provisional.")
    return sentences


def reply(tables: Tables) -> list[str]:
    """A draft reply to a referee who asks whether the judge is biased."""
    opening = [*_provenance(tables), scope_sentence(tables), recommendation(tables)]
    paragraphs = [" ".join(filter(None, opening))]
    paragraphs += [f"{question} {text}" for question, text in findings(tables)]
    limits = [one.text for one in concerns(tables)] + tables.about["warnings"]
    limits += [f"{question} {text}" for question, text in caveats(tables, with_advice=False)]
    return [*paragraphs, f"Limits. {' '.join(limits)}"] if limits else paragraphs


def _provenance(tables: Tables) -> list[str]:
    """Say so if the labels are not those of people."""
    if tables.truth is not None:
        return ["This study is simulated."]
    if tables.about["label_kind"] == "model":
        return ["The reference is model-labelled: corrected means as that model would label."]
    return []
