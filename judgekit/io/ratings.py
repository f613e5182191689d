"""Read raters' labels, and stop where a table could be meant in two ways."""

import re
import shlex
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from judgekit.cells import distinct_text
from judgekit.errors import InputError, listed, quoted
from judgekit.io import values
from judgekit.io.table import RawTable

_OPPOSITES = {"1": "0", "true": "false", "yes": "no", "y": "n", "t": "f"}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}
_NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?")
# What people call a column that says something about a label, and is nobody's own label.
_REMARK = re.compile(
    r"(?:is|has|was|needs?|to) .+|flag(?:ged)?|review(?:ed)?|(?:re)?check(?:ed)?|done|seen"
    r"|(?:low |high )?confiden(?:t|ce)|(?:un)?(?:sure|certain|clear)|ambiguous|difficult|hard"
    r"|skip(?:ped)?|keep|(?:in|ex)cluded?|duplicate|truncated|discuss(?:ed)?|verified"
    r"|(?:dis)?agree(?:d|ment)?|majority(?: vote)?|consensus"
)
_LEAST_ROWS_TO_CORRELATE = 30
_LEAST_CORRELATION = 0.1


def parse_ratings(
    table: RawTable, raters: pd.Categorical, own_words: Mapping[str, float]
) -> np.ndarray:
    """The column `label` as 1, 0 or NaN. `own_words` are those that the user has defined."""
    labels = values.parse_labels(table, "label", own_words)
    if not own_words and table.label_words.isdisjoint({"none", "-", "pass"}):
        return labels
    codes, texts = distinct_text(table.frame["label"])
    words = [values.plain_word(text) for text in texts]
    used = pd.DataFrame({"rater": raters.codes, "text": codes}).drop_duplicates()
    vocabularies = [{words[text] for text in own} for _, own in used.groupby("rater")["text"]]
    has_both_labels = bool((labels == 0).any() and (labels == 1).any())
    for vocabulary in vocabularies:
        for word in sorted(vocabulary - own_words.keys()):
            if reason := _doubt(word, vocabulary, set(words), own_words, has_both_labels):
                _ask_what_it_means(table, np.isin(words, [word])[codes], word, reason)
    return labels


def _doubt(
    word: str,
    vocabulary: set[str],
    in_the_table: set[str],
    own_words: Mapping[str, float],
    has_both_labels: bool,
) -> str | None:
    """Why a built-in word may not have its usual meaning for a rater with this `vocabulary`."""
    opposite = _OPPOSITES.get(word, "")
    if opposite and own_words.get(opposite) == values.LABEL_WORDS[word]:
        reason = f"would mean the same as {quoted(opposite)}, which you have redefined"
        hint = " (to read one judge's 1 and 0 as usual, pass --cut JUDGE=1)"
        return reason + hint if word.isdigit() else reason
    usual = {one for one in vocabulary - own_words.keys() if not np.isnan(values.LABEL_WORDS[one])}
    if word == "pass" and usual - {"pass", "passed"} and not in_the_table & {"fail", "failed"}:
        return f"may mean a skip, beside {listed(sorted(usual - {word}))}"

    defined = {one for one in in_the_table & own_words.keys() if not np.isnan(own_words[one])}
    gives_both = len({values.LABEL_WORDS[one] for one in usual}) == 2
    if gives_both and not vocabulary & defined:
        return None  # This rater keeps to the built-in words.
    grades = [float(one) for one in defined if _NUMBER.fullmatch(one)]
    has_signs = any(re.fullmatch(r"[-+/]+", one) for one in defined)
    may_be_the_users = {
        "1": any(grade > 1 for grade in grades),
        "0": any(grade > 1 or grade < 0 for grade in grades),
        "none": True,
        "-": has_signs or not has_both_labels,
        "no": not has_both_labels,
    }
    if defined and may_be_the_users.get(word):
        return f"may belong with your own labels {listed(sorted(defined), 5)}"
    if word in ("none", "-") and usual and not has_both_labels:
        return f"may be the opposite of {listed(sorted(usual))}, since no other label is"
    return None


def _ask_what_it_means(table: RawTable, rows: np.ndarray, word: str, reason: str) -> None:
    table.refuse(
        rows,
        "label",
        f"{reason}. Say what it means with --label {word}=valid, {word}=invalid or {word}=blank "
        "(in Python, labels=).",
    )


def check_guessed_raters(table: RawTable, raters: pd.Categorical, labels: np.ndarray) -> None:
    """In a wide table whose raters were not named, a column of 0 and 1 may be something else."""
    names = list(raters.categories)
    if not table.wide_by or len(names) < 2:
        return
    votes = pd.DataFrame({"id": table.frame["id"].array, "rater": raters, "label": labels}).dropna()
    of_the_output = votes.groupby("id")["label"]
    others = of_the_output.transform("count") - 1
    votes = votes.assign(others=(of_the_output.transform("sum") - votes["label"]) / others)
    by_rater = dict(iter(votes[others > 0].groupby("rater", observed=True)))

    remarks = [name for name in names if _REMARK.fullmatch(_as_words(name))]
    if 0 < len(remarks) < len(names):
        _ask_for_the_raters(table, names, remarks, "is named like a remark on the labels")
    if contrary := [name for name, own in by_rater.items() if _contradicts(own)]:
        _ask_for_the_raters(table, names, contrary, "mostly contradicts the others")
    # A judge that is no better than chance is a finding, and is reported under its own name.
    if table.wide_by == "annotator" and (unrelated := _unrelated(by_rater)):
        _ask_for_the_raters(table, names, unrelated, "agrees with the others only by chance")


def _as_words(header: str) -> str:
    """A header as lower-case words.

    >>> _as_words("needsReview?"), _as_words("IS_LONG")
    ('needs review', 'is long')
    """
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header))).lower()


def _contradicts(votes: pd.DataFrame) -> bool:
    """Whether it opposes the others' majority more often than not, by a sign test at 5%."""
    distance = (votes["label"] - votes["others"]).abs()
    against, along = int((distance > 0.5).sum()), int((distance < 0.5).sum())
    return against > along and bdtrc(against - 1, against + along, 0.5) < 0.05


def _unrelated(by_rater: Mapping[str, pd.DataFrame]) -> list[str]:
    """The columns whose correlation with the others could be chance, and is far below the best."""
    correlations = {
        name: own["label"].corr(own["others"]) if own["label"].nunique() > 1 else 0.0
        for name, own in by_rater.items()
        if len(own) >= _LEAST_ROWS_TO_CORRELATE and 0.1 <= own["others"].mean() <= 0.9
        if own["others"].nunique() > 1
    }
    least = max(_LEAST_CORRELATION, max(correlations.values(), default=0) / 3)
    return [
        name
        for name, correlation in correlations.items()
        if correlation < min(least, 3 / np.sqrt(len(by_rater[name])))
    ]


def _ask_for_the_raters(
    table: RawTable, names: list[str], doubtful: Collection[str], sign: str
) -> None:
    option = "judge" if table.wide_by == "judge" else "human"
    likely = [name for name in names if name not in doubtful] or names[:1]
    flags = " ".join(f"--{option}-column {shlex.quote(name)}" for name in likely[:15])
    raise InputError(
        f"{table.source}: there is no {table.wide_by} or label column, so {listed(names)} would "
        f"each be taken for one {table.wide_by}. But {listed(doubtful)} may be something else: "
        f"such a column {sign}. Name every {table.wide_by}'s column, as in {flags} (in Python, "
        f"{option}_columns=)."
    )
