"""Parse one column: names, labels, numbers or a choice of words."""

import math
import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from judgekit.cells import distinct_text
from judgekit.errors import InputError, listed, quoted
from judgekit.io.table import RawTable
from judgekit.ratings import BINARY, PAIRWISE, Scale

BLANKS = ("", "-", "na", "n/a", "#n/a", "<na>", "nan", "null", "none")
_NO_LABEL = dict.fromkeys(
    (*BLANKS, "blank", "skip", "skipped", "cannot tell", "can't tell"), np.nan
)
# The words for a yes or a no: the labels of a binary scale, and the cells of `answer_correct`.
LABEL_WORDS = {
    **dict.fromkeys(("1", "true", "t", "yes", "y", "valid", "correct", "supported"), 1.0),
    **dict.fromkeys(("0", "false", "f", "no", "n", "invalid", "incorrect", "unsupported"), 0.0),
    **dict.fromkeys(("pass", "passed"), 1.0),
    **dict.fromkeys(("fail", "failed"), 0.0),
    **_NO_LABEL,
}
# The words for a pair's winner, Chatbot Arena's among them.
_PAIR_WORDS = {
    **dict.fromkeys(("model a", "output a", "response a", "answer a"), 1.0),
    **dict.fromkeys(("model b", "output b", "response b", "answer b"), 0.0),
    **dict.fromkeys(("tie (bothbad)", "tie (inconsistent)", "both bad", "draw", "equal"), 0.5),
    **_NO_LABEL,
}
# Not a raw string: Arrow, which matches it, knows no \u escapes.
_GROUPED_DIGITS = "[1-9][0-9]{0,2}(?:[, \t\xa0\u2009\u202f'\u2019][0-9]{3})+(?:[.][0-9]+)?"


def words_of(scale: Scale) -> dict[str, float]:
    """The words that are known on a scale, each with its value. One for no label has NaN.

    >>> words_of(BINARY)["yes"], words_of(Scale.named("1-3"))["2"]
    (1.0, 0.5)
    """
    names = {plain_word(level.name): level.value for level in scale.levels}
    usual = {"binary": LABEL_WORDS, "grades": _NO_LABEL, "pairwise": _PAIR_WORDS}
    return usual[scale.kind] | names


def label_words(extra: Mapping[str, object], scale: Scale = BINARY) -> dict[str, float]:
    """The words that the user defined with --label, each with its value. They override ours."""
    known, words = words_of(scale), {}
    for word, meaning in extra.items():
        if plain_word(meaning) not in known:
            levels = "valid (1), invalid (0)" if scale.is_binary else _level_names(scale)
            raise InputError(
                f"The label {quoted(word)} cannot mean {quoted(meaning)}. "
                f"It can mean {levels} or blank."
            )
        words[plain_word(word)] = known[plain_word(meaning)]
    return words


def _level_names(scale: Scale) -> str:
    if scale.is_graded:
        return f"a grade from {scale.worst.name} to {scale.best.name}"
    return ", ".join(level.name for level in reversed(scale.levels))


def unused_labels(given: Mapping[str, object], seen: Collection[str]) -> list[str]:
    """A warning if none of the user's words occurs. It is usual that only some do."""
    if not given or any(plain_word(word) in seen for word in given):
        return []
    return [f"--label has no effect: no label is given as {listed(given)}."]


def plain_word(word: object) -> str:
    """A label without its letter case, and a whole number without its decimals."""
    text = re.sub(r"(?<=[a-z])[_\-\s]+(?=[a-z])", " ", str(word).strip().casefold())
    return re.sub(r"(?<=\d)([.,]0+)?(e\+?0+)?$", "", text).replace("\u2019", "'")


def parse_labels(
    table: RawTable,
    column: str,
    words: Mapping[str, float],
    scale: Scale = BINARY,
    cause: str | None = None,
) -> np.ndarray:
    """Each cell's value on the scale, or NaN where it has no label.

    Args:
        table, column: The cells.
        words: More words, which override those of the scale.
        scale: The levels that a cell can name.
        cause: What the error says of an unknown word, in place of the usual advice.
    """
    codes, texts = distinct_text(table.frame[column])
    plain, words = [plain_word(text) for text in texts], {**words_of(scale), **words}
    table.label_words.update(plain)
    is_unknown = np.array([word not in words for word in plain], dtype=bool)
    if is_unknown.any() and not cause:
        hint = scale_hint(plain) if scale.is_binary and column == "label" else ""
        cause = f"is not a known label.{hint} {_advice(scale)}"
    table.refuse(is_unknown[codes], column, cause or "")
    return np.array([words[word] for word in plain], dtype=float)[codes]


def scale_hint(words: Collection[str]) -> str:
    """A sentence that names --scale, if these labels look like grades or choices within pairs.

    >>> scale_hint(["2", "4.5", "3", ""])
    ' If they are grades, name their scale, as in --scale 1-5 (in Python, scale=).'
    """
    given = pd.Series([word for word in words if word not in _NO_LABEL], dtype=object)
    if given.isin(words_of(PAIRWISE)).mean() > 0.5:
        return " If they choose between two outputs, pass --scale pairwise (in Python, scale=)."
    numbers = pd.to_numeric(given, errors="coerce").dropna()
    numbers = numbers[np.isfinite(numbers)]
    if len(numbers) <= len(given) / 2 or numbers.between(0, 1).all():
        return ""
    low = min(1, math.floor(numbers.quantile(0.15)))  # A judge may stray below the scale.
    high = math.ceil(numbers.max())
    return f" If they are grades, name their scale, as in --scale {low}-{high} (in Python, scale=)."


def _advice(scale: Scale) -> str:
    usual = (
        "1/0, true/false, yes/no, valid/invalid, correct/incorrect, supported/unsupported, "
        "pass/fail"
    )
    return (
        f"Use {usual if scale.is_binary else _level_names(scale)} or a blank, or say what it means "
        f"with --label WORD={scale.best.name}, WORD={scale.worst.name} or WORD=blank (in Python, "
        "labels=)."
    )


def parse_keys(table: RawTable, column: str) -> pd.Categorical:
    """A column of identifiers as they were typed, with sorted categories. A blank is missing."""
    codes, texts = distinct_text(table.frame[column])
    merged, names = pd.factorize(texts.where(texts != ""), sort=True)
    return pd.Categorical.from_codes(merged[codes], names, validate=False)


def parse_names(table: RawTable, column: str, limit: int | None = None) -> pd.Categorical:
    """A column of names that every row must fill in, with at most `limit` different ones."""
    names = parse_keys(table, column)
    table.refuse(names.isna(), column, "is blank.")
    if limit and len(names.categories) > limit:
        raise InputError(
            f"{table.source}: {table.headers[column]} has {len(names.categories):,} different "
            f"values ({listed(names.categories, 3)}), and the limit is {limit}."
        )
    alike = names.categories[names.categories.str.lower().duplicated(keep=False)]
    if len(alike):
        table.warnings.append(
            f"{table.source}: the {column} names {listed(alike)} differ only in letter case, "
            "and are kept apart."
        )
    return names


def parse_choice(table: RawTable, column: str, choices: tuple[str, ...]) -> pd.Categorical:
    """A column that holds one of `choices`. A blank or absent cell means the first."""
    if column not in table.frame:
        return pd.Categorical.from_codes(np.zeros(len(table.frame), dtype=int), choices)
    codes, texts = distinct_text(table.frame[column])
    chosen = pd.Index(choices).get_indexer(texts.str.lower().replace("", choices[0]))[codes]
    table.refuse(chosen < 0, column, f"is neither {' nor '.join(choices)}.")
    return pd.Categorical.from_codes(chosen, choices)


def parse_shares(table: RawTable, column: str) -> np.ndarray:
    """Numbers from 0 to 1, among which a comma can only be a decimal mark."""
    if _is_numeric(table.frame[column]):
        shares = table.frame[column].to_numpy(dtype=float, na_value=np.nan)
    else:
        codes, texts = distinct_text(table.frame[column])
        shares = _numbers(table, column, codes, texts.str.replace(r"\s*%$", "e-2", regex=True))
    table.refuse((shares < 0) | (shares > 1), column, "is not a probability from 0 to 1.")
    return shares


def parse_scores(table: RawTable, column: str) -> np.ndarray:
    """Numbers on any scale."""
    if _is_numeric(table.frame[column]):
        scores = table.frame[column].to_numpy(dtype=float, na_value=np.nan)
    else:
        codes, texts = distinct_text(table.frame[column])
        texts = texts.str.replace(r"\s*%$", "e-2", regex=True).str.replace("\N{MINUS SIGN}", "-")
        scores = _numbers(table, column, codes, texts)
    table.refuse(np.isinf(scores), column, "is not a finite number.")
    return scores


def is_score(table: RawTable, column: str, known: Collection[str]) -> np.ndarray:
    """For each row, whether it holds a number that is no label."""
    codes, texts = distinct_text(table.frame[column])
    is_number = texts.str.fullmatch("[-+\N{MINUS SIGN}]?[0-9]*[.,]?[0-9]+([eE][-+]?[0-9]+| ?%)?")
    found = np.array(is_number)
    found[found] = [plain_word(text) not in known for text in texts[found]]
    return found[codes]


def parse_counts(table: RawTable, column: str) -> np.ndarray:
    """Counts, whose thousands may be grouped."""
    if _is_numeric(table.frame[column]):
        counts = table.frame[column].to_numpy(dtype=float, na_value=np.nan)
    else:
        codes, texts = distinct_text(table.frame[column])
        is_ambiguous = texts.str.fullmatch(r"[1-9]\d{0,2}\.\d{3}").to_numpy()[codes]
        cause = "is ambiguous: its point could mark decimals or thousands. Write a whole number."
        table.refuse(is_ambiguous, column, cause)
        grouped = texts.str.fullmatch(_GROUPED_DIGITS)
        texts = texts.mask(grouped, texts.str.replace(r"[^\d.]", "", regex=True))
        counts = _numbers(table, column, codes, texts)
    table.refuse((counts < 0) | np.isinf(counts), column, "is not a count of 0 or more.")
    return counts


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def _numbers(table: RawTable, column: str, codes: np.ndarray, texts: pd.Series) -> np.ndarray:
    """Each row's number, from the column's distinct `texts` and the `codes` into them."""
    texts = texts.mask(texts.str.lower().isin(BLANKS), "nan").str.replace(",", ".")
    readable = texts.str.fullmatch(r"nan|[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
    table.refuse(~readable.to_numpy()[codes], column, "is not a number.")
    return texts.astype(float).to_numpy()[codes]
