"""The one reader of ratings, for judges' verdicts and people's labels alike.

`parse_ratings` gives each rating its value on a `Scale`. A rating is a word for a level, a grade,
or a judge's score with the cut that makes a binary verdict of it. Where a table could be meant in
two ways, the reader stops and names the flag that settles it.
"""

import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import replace
from numbers import Real
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from judgekit.cells import as_text, distinct_text
from judgekit.errors import InputError, listed, plural, quoted
from judgekit.io import values
from judgekit.io.schema import plain_name
from judgekit.io.table import RawTable
from judgekit.options import names_of
from judgekit.ratings import Scale
from judgekit.records import MAX_JUDGES

Cuts = Mapping[str, float] | float | None  # By judge, or one for all whose values are no labels.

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
_LEAST_ROWS_FOR_A_SCALE = 20
_LONG_SCALE = 10
_ROUNDING = 1e-9


def parse_ratings(
    table: RawTable,
    rater: Literal["judge", "annotator"],
    scale: Scale,
    words: Mapping[str, float],
    invert: Collection[str] = (),
    cuts: Cuts = None,
) -> pd.DataFrame:
    """Read a table of ratings in long form, whether they are judges' or people's.

    Args:
        table: It has a row for each rating.
        rater: The column that says whose rating it is. Only a judge may give scores.
        scale: The levels that a rater can give.
        words: The user's own words for them, from `values.label_words`.
        invert: The judges whose ratings run from the best to the worst.
        cuts: The least score that earns the best level.

    Returns:
        The column `rater`, and in `label` each rating's value, or NaN if there is none. Where
        judges gave scores, there are also `score` and `cut`.
    """
    raters = values.parse_names(table, rater, MAX_JUDGES if rater == "judge" else None)
    if rater == "judge" and scale.is_binary:
        columns = _levels_or_scores(table, raters, scale, words, invert, cuts)
    elif cuts not in (None, {}):
        raise InputError(
            f"--cut makes binary verdicts of scores, so it cannot go with the scale {scale.name}."
        )
    else:
        read = _grades if scale.is_graded else _levels
        if "score" in table.frame and not table.has_values("label"):  # The score is the rating.
            table.frame = table.frame.assign(label=table.frame["score"].array).drop(columns="score")
            table.headers["label"] = table.headers["score"]
        label = read(table, raters, scale, words)
        is_inverted = raters.isin(as_spelled(invert, raters.categories))
        columns = {"label": np.where(is_inverted, 1 - label, label)}
    _check_guessed_raters(table, raters, columns["label"])
    return pd.DataFrame({rater: raters, **columns}, copy=False)


def _levels(
    table: RawTable, raters: pd.Categorical, scale: Scale, words: Mapping[str, float]
) -> np.ndarray:
    """The values of the words in the column `label`."""
    if scale.is_pairwise:
        _refuse_indicators(table, raters)
    labels = values.parse_labels(table, "label", words, scale)
    if scale.is_binary:
        _check_words_are_clear(table, raters, labels, words)
    return labels


def _refuse_indicators(table: RawTable, raters: pd.Categorical) -> None:
    """Refuse Chatbot Arena's winner_model_a and the like, whose 0 is both a loss and a tie."""
    for name in raters.categories:
        if plain_name(name) in ("winnermodela", "winnermodelb", "winnertie"):
            raise InputError(
                f"{table.source}: the column {quoted(name)} marks only one of the three outcomes. "
                "Join winner_model_a, winner_model_b and winner_tie into one column that holds a, "
                "b or tie, and name that column."
            )


def _grades(
    table: RawTable, raters: pd.Categorical, scale: Scale, words: Mapping[str, float]
) -> np.ndarray:
    """The values of grades, which may be fractional. Only a judge may leave the scale."""
    codes, texts = distinct_text(table.frame["label"])
    own_words = [values.plain_word(text) in words for text in texts]
    texts = texts.where(own_words, texts.str.replace(_out_of_the_top(scale), r"\1", regex=True))
    table = replace(table, frame=table.frame.assign(label=texts.array.take(codes)))
    is_number = values.is_score(table, "label", {*values.words_of(scale), *words})
    if scale.name != "0-1":  # A percent is read as a share, which is a grade on no other scale.
        is_number &= ~texts.str.endswith("%").to_numpy()[codes]
    labels = np.full(len(raters), np.nan)
    labels[~is_number] = values.parse_labels(table.part(~is_number), "label", words, scale)
    labels[is_number] = scale.value_of(values.parse_scores(table.part(is_number), "label"))
    _refuse_shares(table, raters, scale, labels)
    is_outside = (labels < -_ROUNDING) | (labels > 1 + _ROUNDING)
    if "annotator" in table.frame:
        cause = f"is outside the scale {scale.name}. Correct that grade, or change --scale."
        table.refuse(is_outside, "label", cause)
    elif is_outside.any():
        _check_judges_use_the_scale(table, raters, scale, labels, is_outside)
        counts = pd.Series(raters[is_outside]).value_counts(sort=False)
        by_judge = [f"{n:,} from {quoted(judge)}" for judge, n in counts[counts > 0].items()]
        first = int(is_outside.argmax())
        table.warnings.append(
            f"Judges gave {plural(int(is_outside.sum()), 'grade')} outside the scale {scale.name}, "
            f"which the audit treats as missing: {', '.join(by_judge)}. One such grade is "
            f"{scale.score(labels[first]):g} ({table.source.removeprefix('The ')}, "
            f"{table.place(first)})."
        )
    return np.where(is_outside, np.nan, labels.clip(0, 1))


def _out_of_the_top(scale: Scale) -> str:
    """A pattern for a grade that names the top of its scale, as 4/5 does, or 80% on 0-100."""
    percent = "|%" if scale.best.name == "100" else ""
    return rf"^([0-9.,]+) ?(?:(?:/|out of) ?{scale.best.name}{percent})$"


def _refuse_shares(
    table: RawTable, raters: pd.Categorical, scale: Scale, labels: np.ndarray
) -> None:
    """Refuse shares from 0 to 1, which would pass for the worst grades of a long scale."""
    if scale.lowest != 0 or scale.span < _LONG_SCALE:
        return
    grades = pd.Series(scale.score(labels)).round(9)
    for rater, own in grades.dropna().groupby(pd.Series(raters), observed=True):
        are_shares = own.between(0, 1).all() and own.between(0, 1, "neither").mean() > 0.5
        if are_shares and len(own) >= _LEAST_ROWS_FOR_A_SCALE:
            raise InputError(
                f"{table.source}, {table.place(own.index[0])}: the grades of {quoted(rater)} run "
                f"from {own.min():g} to {own.max():g}, so they are not on the scale {scale.name}. "
                "A spreadsheet stores 95% as 0.95. Convert them to that scale."
            )


def _check_judges_use_the_scale(
    table: RawTable,
    raters: pd.Categorical,
    scale: Scale,
    labels: np.ndarray,
    is_outside: np.ndarray,
) -> None:
    """Refuse a judge on another scale, whose few grades within ours would mean something else."""
    grades = pd.DataFrame({"judge": raters, "grade": scale.score(labels), "is_outside": is_outside})
    for judge, own in grades.dropna().groupby("judge", observed=True):
        are_shares = scale.lowest >= 1 and own["grade"].between(0, 1).all()
        tolerated = 0.1 if are_shares else 0.5
        if len(own) >= _LEAST_ROWS_FOR_A_SCALE and own["is_outside"].mean() > tolerated:
            raise InputError(
                f"{table.source}, {table.place(own['is_outside'].idxmax())}: the grades of "
                f"{quoted(judge)} run from {own['grade'].min():g} to {own['grade'].max():g}, so "
                f"they are not on the scale {scale.name}. Convert them to that scale."
            )


def _levels_or_scores(
    table: RawTable,
    judge: pd.Categorical,
    scale: Scale,
    words: Mapping[str, float],
    invert: Collection[str],
    cuts: Cuts,
) -> dict[str, np.ndarray]:
    """The column `label`, made from the scores where a judge has a cut, and `score` and `cut`."""
    cut = _cut_of_each(table, judge, {*values.words_of(scale), *words}, cuts)
    is_cut = ~np.isnan(cut)
    label = np.full(len(judge), np.nan)
    if not is_cut.all():
        label[~is_cut] = _levels(table.part(~is_cut), judge[~is_cut], scale, words)
    if table.has_values("cut"):  # A cut in the options overrides one in the table.
        cut = np.where(is_cut, cut, values.parse_scores(table, "cut"))
    has_cut = ~np.isnan(cut)

    score, is_percent = _scores(table, may_be_in_label=is_cut)
    if (to_cut := has_cut & np.isnan(label) & ~np.isnan(score)).any():
        score[to_cut] = _on_the_scale_of_the_cut(
            table.part(to_cut), judge[to_cut], score[to_cut], is_percent[to_cut], cut[to_cut]
        )
        label[to_cut] = np.where(score[to_cut] >= cut[to_cut], scale.best.value, scale.worst.value)
    if (is_no_probability := ~has_cut & ((score < 0) | (score > 1))).any():
        score[~has_cut & _leave_out_scores(table, judge, label, is_no_probability)] = np.nan
    if invert:
        chosen = judge.isin(as_spelled(invert, judge.categories))
        label[chosen], score[chosen & ~has_cut] = 1 - label[chosen], 1 - score[chosen & ~has_cut]

    if has_cut.any():
        return {"label": label, "score": score, "cut": cut}
    return {"label": label, "score": score} if "score" in table.frame else {"label": label}


def as_spelled(names: Collection[str], judges: Collection[str]) -> list[str]:
    """Match the judges that an option names as loosely as headers, unless that is ambiguous.

    >>> as_spelled(["gpt_4", "a", "other"], ["GPT-4", "A", "a"])
    ['GPT-4', 'a', 'other']
    """
    alike: dict[str, list[str]] = {}
    for judge in judges:
        alike.setdefault(plain_name(judge), []).append(judge)
    only = {plain: found[0] for plain, found in alike.items() if len(found) == 1}
    return [only.get(plain_name(name), name) for name in names_of(list(names))]


def _scores(table: RawTable, may_be_in_label: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's score, and whether it was written as a percent, which is read as a share."""
    score = np.full(len(table.frame), np.nan)
    is_percent = np.zeros(len(score), dtype=bool)
    for column, allowed in (("score", True), ("label", may_be_in_label)):
        if column in table.frame and (rows := allowed & np.isnan(score)).any():
            part = table.part(rows)
            score[rows] = values.parse_scores(part, column)
            if not pd.api.types.is_numeric_dtype(part.frame[column]):
                codes, texts = distinct_text(part.frame[column])
                is_percent[rows] = texts.str.endswith("%").to_numpy()[codes]
    return score, is_percent


def _on_the_scale_of_the_cut(
    table: RawTable,
    judge: pd.Categorical,
    score: np.ndarray,
    is_percent: np.ndarray,
    cut: np.ndarray,
) -> np.ndarray:
    """95% is 95 beside a cut of 50, and 0.95 beside one of 0.5. A bare number must fit its cut."""
    score = np.where(is_percent & (cut > 1), np.round(100 * score, 10), score)
    rows = pd.DataFrame({"judge": judge, "score": score, "is_percent": is_percent, "cut": cut})
    for (name, least), own in rows.groupby(["judge", "cut"], observed=True):
        bare = own["score"][~own["is_percent"]]
        are_shares = bare.between(0, 1).all() and bare.between(0, 1, "neither").any()
        are_percents = not bare.between(0, 1, "neither").any() and 10 < bare.median() <= 100
        place = f"{table.source}, {table.place(own.index[0])}: the scores of {quoted(name)}"
        if own["is_percent"].any() and (are_shares if least > 1 else (bare > 1).any()):
            raise InputError(
                f"{place} are partly percents and partly bare numbers, such as {bare.max():g}, "
                "which could run from 0 to 1 or from 0 to 100. Write them all in one way."
            )
        if are_shares and least > 1:
            raise InputError(
                f"{place} run from 0 to 1, but its cut of {least:g} is on a larger scale, such as "
                f"0 to 100. A spreadsheet stores 95% as 0.95. If {least:g}% is meant, pass "
                f"--cut {name}={least / 100:g} (in Python, cuts=)."
            )
        if are_percents and 0 < least < 1:
            raise InputError(
                f"{place} seem to run from 0 to 100, but its cut of {least:g} is on a scale from "
                f"0 to 1. If {least:.0%} is meant, pass --cut {name}={100 * least:g} (in Python, "
                "cuts=). To reject only a score of 0, give a cut of 1."
            )
    return score


def _leave_out_scores(
    table: RawTable, judge: pd.Categorical, label: np.ndarray, is_no_probability: np.ndarray
) -> np.ndarray:
    """Warn of judges whose scores are no probabilities, and return the mask of their rows."""
    names = list(judge[is_no_probability].unique())
    labelling = set(judge[~np.isnan(label)].unique())
    for name in names:
        if name not in labelling:
            _ask_for_a_cut(
                table, "score", judge, int(np.argmax(is_no_probability & (judge == name)))
            )
    table.unscored.update(names)
    table.warnings.append(
        f"{table.source}: the scores of {listed(names)} are not probabilities, so only the labels "
        "are used. To use the scores instead, give the least that is valid with --cut JUDGE=SCORE."
    )
    return judge.isin(names)


def _cut_of_each(
    table: RawTable, judge: pd.Categorical, words: Collection[str], cuts: Cuts
) -> np.ndarray:
    """Each row's cut from the options, or NaN. A judge that gives scores must have one."""
    for cut in cuts.values() if isinstance(cuts, Mapping) else () if cuts is None else [cuts]:
        if not (isinstance(cut, Real) and np.isfinite(float(cut))):
            raise InputError(f"A cut must be a number, not {quoted(cut)}.")
    column = "label" if "label" in table.frame else "score"
    is_score = np.ones(len(judge), dtype=bool)
    if column == "label":
        is_score = values.is_score(table, column, words)
    by_judge = np.full(len(judge.categories), np.nan)
    if isinstance(cuts, Mapping):
        named = dict(zip(as_spelled(cuts, judge.categories), cuts.values(), strict=True))
        by_judge = np.array([named.get(name, np.nan) for name in judge.categories], dtype=float)
    elif cuts is not None:
        by_judge[judge.codes[is_score]] = cuts
    lacking = is_score & np.isnan(by_judge[judge.codes])
    if lacking.any() and not (column == "score" and table.has_values("cut")):
        _ask_for_a_cut(table, column, judge, int(np.argmax(lacking)))
    return by_judge[judge.codes]


def _ask_for_a_cut(table: RawTable, column: str, judge: pd.Categorical, row: int) -> None:
    """Raise an error for this row's judge, which suggests a cut from the range of its scores."""
    name, cells = judge[row], as_text(table.frame[column])
    numbers = cells[judge == name].str.replace(",", ".").str.rstrip("% ")
    own = pd.to_numeric(numbers, errors="coerce")
    if column == "label" and own.notna().sum() < (cells[judge == name] != "").sum() / 2:
        return  # A stray number among words is an unknown label.
    low, high = (own.min(), own.max()) if own.notna().any() else (0, 1)
    middle = 0.5 if 0 <= low <= high <= 1 else 0 if low < 0 < high else round((low + high) / 2, 2)
    raise InputError(
        f"{table.source}, {table.place(row)}: {table.headers[column]} {quoted(cells.iloc[row])} is "
        f"not a known label. The values of {quoted(name)} look like scores from {low:g} to "
        f"{high:g}. Give the least score that is valid, as in --cut {name}={middle:g} (in Python, "
        f"cuts={{{name!r}: {middle:g}}}). Add --invert {name} if a high score is bad. If they "
        "are labels, say what each means with --label WORD=valid (in Python, labels=)."
        f"{values.scale_hint(numbers.unique())}"
    )


def cut_warnings(verdicts: pd.DataFrame, cuts: Cuts) -> list[str]:
    """Warnings of a cut that has no effect, or that all of a judge's scores fall beside."""
    if "cut" not in verdicts:
        return [] if cuts in (None, {}) else ["--cut has no effect: every judge gives labels."]
    scored = verdicts.dropna(subset=["cut", "label"]).groupby("judge", observed=True)
    return [
        f"Every score of {quoted(judge)} ({own['score'].min():g} to {own['score'].max():g}) lies "
        f"on one side of its cut, {own['cut'].iloc[0]:g}."
        for judge, own in scored
        if own["label"].nunique() == 1
    ]


def _check_words_are_clear(
    table: RawTable, raters: pd.Categorical, labels: np.ndarray, own_words: Mapping[str, float]
) -> None:
    """Refuse a built-in word for yes or no that a rater may have meant in another way."""
    if not own_words and table.label_words.isdisjoint({"none", "-", "pass"}):
        return
    codes, texts = distinct_text(table.frame["label"])
    words = [values.plain_word(text) for text in texts]
    used = pd.DataFrame({"rater": raters.codes, "text": codes}).drop_duplicates()
    vocabularies = [{words[text] for text in own} for _, own in used.groupby("rater")["text"]]
    has_both_labels = bool((labels == 0).any() and (labels == 1).any())
    for vocabulary in vocabularies:
        for word in sorted(vocabulary - own_words.keys()):
            if reason := _doubt(word, vocabulary, set(words), own_words, has_both_labels):
                cause = (
                    f"{reason}. Say what it means with --label {word}=valid, {word}=invalid or "
                    f"{word}=blank (in Python, labels=)."
                )
                table.refuse(np.isin(words, [word])[codes], "label", cause)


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


def _check_guessed_raters(table: RawTable, raters: pd.Categorical, labels: np.ndarray) -> None:
    """Refuse a wide table in which a column that we took for a rater may be something else."""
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
    """Raise an error that gives the `sign` against the doubtful columns, and flags to use."""
    option = "judge" if table.wide_by == "judge" else "human"
    likely = [name for name in names if name not in doubtful] or names[:1]
    flags = " ".join(f"--{option}-column {shlex.quote(name)}" for name in likely[:15])
    raise InputError(
        f"{table.source}: there is no {table.wide_by} or label column, so {listed(names)} would "
        f"each be taken for one {table.wide_by}. But {listed(doubtful)} may be something else: "
        f"such a column {sign}. Name every {table.wide_by}'s column, as in {flags} (in Python, "
        f"{option}_columns=)."
    )
