"""Paragraphs that are made of the report's own sentences, so that they claim no more than it."""

import re
from importlib.metadata import version

from judgekit.report.answers import findings, scope_sentence
from judgekit.report.caveats import caveats
from judgekit.report.concerns import concerns
from judgekit.report.scorecard import nearest_judge
from judgekit.report.studied import studied
from judgekit.report.tables import Tables
from judgekit.report.wording import and_list, plural, printable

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
            "undecided unless its whole interval lies on one side of its threshold."
        )
        sentences += _tally(tables)
    else:
        sentences.append(
            "There are no labels, so nothing is corrected and every claim is undecided."
        )
    return [" ".join(sentences)]


def _tally(tables: Tables) -> list[str]:
    claims = tables.rows("claims", method=tables.headline)
    if claims.empty:
        return []
    counts = ((word, sum(claims.verdict == word)) for word in ("yes", "no", "undecided"))
    verdicts = and_list([f"{n} {word}" for word, n in counts if n])
    sentences = [f"The verdicts on {plural(len(claims), 'pooled claim')} are {verdicts}."]
    if early := claims.provisional.sum():
        sentences.append(f"More labels are due, which leaves {early} of them provisional.")
    return sentences


def reply(tables: Tables) -> list[str]:
    """To the question whether the judge is biased."""
    opening = [*_provenance(tables), scope_sentence(tables), nearest_judge(tables)]
    paragraphs = [" ".join(filter(None, opening))]
    paragraphs += [f"{question} {text}" for question, text in findings(tables)]
    limits = [one.text for one in concerns(tables)] + tables.about["warnings"]
    limits += [f"{question} {text}" for question, text in caveats(tables, with_advice=False)]
    return [*paragraphs, f"Limits. {' '.join(limits)}"] if limits else paragraphs


def _provenance(tables: Tables) -> list[str]:
    if tables.truth is not None:
        return ["This study is simulated."]
    if tables.about["label_kind"] == "model":
        return ["The reference is model-labelled: corrected means as that model would label."]
    return []


def as_markdown(paragraphs: list[str]) -> str:
    r"""
    >>> print(as_markdown(["1. a_b <i>"]), end="")
    1\. a\_b \<i\>
    """
    signs = re.compile(r"[\\`*_\[\]<>$&#|~]|(?<=^\d)\.|^[-+=]")
    lines = (signs.sub(r"\\\g<0>", " ".join(printable(one).split())) for one in paragraphs)
    return "\n\n".join(lines) + "\n"
