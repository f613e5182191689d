"""Parse one column: names, labels, numbers or a choice of words."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from judgekit.cells import distinct_text
from judgekit.errors import InputError, listed, quoted
from judgekit.io.table import RawTable

BLANKS = ("", "-", "na", "n/a", "#n/a", "<na>", "nan", "null", "none")
LABEL_WORDS = {
    **dict.fromkeys(("1", "true", "t", "yes", "y", "valid", "correct", "supported"), 1.0),
    **dict.fromkeys(("0", "false", "f", "no", "n", "invalid", "incorrect", "unsupported"), 0.0),
    **dict.fromkeys(("pass", "passed"), 1.0),
    **dict.fromkeys(("fail", "failed"), 0.0),
    **dict.fromkeys((*BLANKS, "blank", "skip", "skipped", "cannot tell", "can't tell"), np.nan),
}
# Not a raw string: Arrow, which matches it, knows no \u escapes.
_GROUPED_DIGITS = "[1-9][0-9]{0,2}(?:[, \t\xa0\u2009\u202f'\u2019][0-9]{3})+(?:[.][0-9]+)?"


def label_words(extra: Mapping[str, object]) -> dict[str, float]:
    """The user's own label words, each with its value. They take precedence over ours."""
    words = {}
    for word, meaning in extra.items():
        if plain_word(meaning) not in LABEL_WORDS:
            raise InputError(
                f"The label {quoted(word)} cannot mean {quoted(meaning)}. "
                "It can mean valid (1), invalid (0) or blank."
            )
        words[plain_word(word)] = LABEL_WORDS[plain_word(meaning)]
    return words


def unused_labels(given: Mapping[str, object], seen: Collection[str]) -> list[str]:
    """A warning if no word was of use. That only some occur in one file is usual."""
    if not given or any(plain_word(word) in seen for word in given):
        return []
    return [f"--label has no effect: no label is given as {listed(given)}."]


def plain_word(word: object) -> str:
    """A label without its letter case, and a whole number without its decimals."""
    text = re.sub(r"(?<=[a-z])[_\-\s]+(?=[a-z])", " ", str(word).strip().casefold())
    return re.sub(r"(?<=\d)([.,]0+)?(e\+?0+)?$", "", text).replace("\u2019", "'")


def parse_labels(
    table: RawTable, column: str, words: Mapping[str, float], cause: str | None = None
) -> np.ndarray:
    codes, texts = distinct_text(table.frame[column])
    plain, words = [plain_word(text) for text in texts], {**LABEL_WORDS, **words}
    table.label_words.update(plain)
    table.refuse(
        np.array([word not in words for word in plain], dtype=bool)[codes],
        column,
        cause
        or "is not a known label. Use 1/0, true/false, yes/no, valid/invalid, correct/incorrect, "
        "supported/unsupported, pass/fail or a blank, or say what it means with --label "
        "WORD=valid, WORD=invalid or WORD=blank (in Python, labels=).",
    )
    return np.array([words[word] for word in plain], dtype=float)[codes]


def parse_keys(table: RawTable, column: str) -> pd.Categorical:
    """Text as typed, with sorted categories. A blank is missing."""
    codes, texts = distinct_text(table.frame[column])
    merged, names = pd.factorize(texts.where(texts != ""), sort=True)
    return pd.Categorical.from_codes(merged[codes], names, validate=False)


def parse_names(table: RawTable, column: str, limit: int | None = None) -> pd.Categorical:
    """Keys that every row must have, and that people read."""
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
    """One of some words, of which the first is the default."""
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


def is_score(table: RawTable, column: str, words: Mapping[str, float]) -> np.ndarray:
    """For each row, whether it holds a number that is no label."""
    codes, texts = distinct_text(table.frame[column])
    is_number = texts.str.fullmatch("[-+\N{MINUS SIGN}]?[0-9]*[.,]?[0-9]+([eE][-+]?[0-9]+| ?%)?")
    found = np.array(is_number)
    known = {*LABEL_WORDS, *words}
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
    texts = texts.mask(texts.str.lower().isin(BLANKS), "nan").str.replace(",", ".")
    readable = texts.str.fullmatch(r"nan|[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
    table.refuse(~readable.to_numpy()[codes], column, "is not a number.")
    return texts.astype(float).to_numpy()[codes]
