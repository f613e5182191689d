"""One model for everything that judges and people say about outputs.

A *scale* is an ordered list of levels, each with a value from 0 to 1. A *rating* is one rater's
level for one item, and is held as that value. An *item* is an output, with an opponent if it is a
pair. A *design* says which items were drawn to be rated by people, and with what probability.

Higher is better everywhere, so a valid output, the top grade and a win all have the value 1. Only
the result tables leave that range, by `Scale.figure`.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from judgekit.errors import InputError, quoted

# The values of the two levels of a binary scale, and of a tie between its raters.
VALID, INVALID, TIED = 1.0, 0.0, 0.5
MAX_LEVELS = 101

Number = TypeVar("Number", float, np.ndarray)


class Level(NamedTuple):
    name: str
    value: float


@dataclass(frozen=True)
class Scale:
    """The levels that a rater can give, from the worst to the best.

    >>> grades = Scale.named("1-5")
    >>> grades.best, grades.value_of(4.5), grades.figure(0.5)
    (Level(name='5', value=1.0), 0.875, 3.0)
    >>> PAIRWISE.name_of(0.5), BINARY.figure(0.75)
    ('tie', 0.25)
    """

    kind: Literal["binary", "grades", "pairwise"]
    levels: tuple[Level, ...]

    @classmethod
    def of(cls, kind: Literal["binary", "grades", "pairwise"], *names: str) -> Self:
        """Levels with these names, at equal steps from 0 to 1."""
        steps = len(names) - 1
        return cls(kind, tuple(Level(name, at / steps) for at, name in enumerate(names)))

    @staticmethod
    def named(name: str) -> "Scale":
        """The scale that a user calls `binary`, `pairwise`, or by its ends, as in `1-5`."""
        text = str(name).strip().lower()
        if text in ("binary", "pairwise"):
            return BINARY if text == "binary" else PAIRWISE
        ends = re.fullmatch(r"(-?\d{1,9}) ?(?:-|\N{EN DASH}|to|\.\.) ?\+?(-?\d{1,9})", text)
        grades = range(int(ends[1]), int(ends[2]) + 1) if ends else range(0)
        if not 2 <= len(grades) <= MAX_LEVELS:
            raise InputError(
                "scale must be binary, pairwise, or the lowest and the highest of at most "
                f"{MAX_LEVELS} whole grades, as in 1-5. It cannot be {quoted(name)}."
            )
        return Scale.of("grades", *map(str, grades))

    @property
    def name(self) -> str:
        return f"{self.worst.name}-{self.best.name}" if self.is_graded else self.kind

    @property
    def is_binary(self) -> bool:
        return self.kind == "binary"

    @property
    def is_graded(self) -> bool:
        return self.kind == "grades"

    @property
    def is_pairwise(self) -> bool:
        return self.kind == "pairwise"

    @property
    def worst(self) -> Level:
        return self.levels[0]

    @property
    def best(self) -> Level:
        return self.levels[-1]

    @property
    def lowest(self) -> int:
        """The worst level as users count it, which is 0 unless they give grades."""
        return int(self.worst.name) if self.is_graded else 0

    @property
    def span(self) -> int:
        """The distance from the worst level to the best, as users count it."""
        return len(self.levels) - 1 if self.is_graded else 1

    def value_of(self, grade: Number) -> Number:
        return (grade - self.lowest) / self.span

    def score(self, value: Number) -> Number:
        """A rating or a mean of ratings as users count it, where higher is still better."""
        return self.lowest + self.span * value

    def figure(self, value: Number) -> Number:
        """A mean rating as a *rate* of the tables: the invalid share, or else its `score`."""
        return 1 - value if self.is_binary else self.score(value)

    def name_of(self, value: float) -> str:
        """A rating in words. One between two levels is a fractional grade, or else the nearer."""
        if self.is_graded:
            return f"{self.score(value):.3g}"
        return min(self.levels, key=lambda level: abs(level.value - value)).name


BINARY = Scale.of("binary", "invalid", "valid")
# A pair's rating is that of its output a, which loses, ties or wins.
PAIRWISE = Scale.of("pairwise", "b", "tie", "a")


class Patterns(NamedTuple):
    """The distinct combinations of ratings, which are usually far fewer than the items."""

    of_item: np.ndarray  # Each item's pattern, as a code.
    value: np.ndarray  # Raters by patterns.


@dataclass(frozen=True, eq=False)
class Ratings:
    """What several raters said of the same items, whether they are judges or people.

    Attributes:
        raters: Their names.
        value: Raters by items. It is NaN where a rater gave no rating.
        score: In the same shape, the finer scores that some judges give, on their own scales.
    """

    raters: tuple[str, ...]
    value: np.ndarray
    score: np.ndarray | None = None

    @classmethod
    def from_table(cls, table: pd.DataFrame, rater: str, n_items: int) -> Self:
        """From a row for each rating, with its item's `row`, its `label` and the column `rater`."""
        raters = tuple(table[rater].cat.categories)
        where = table[rater].cat.codes.to_numpy(), table["row"].to_numpy()
        value, score = np.full((len(raters), n_items), np.nan), None
        value[where] = table["label"].to_numpy()
        if "score" in table and table["score"].notna().any():
            # A score with a cut is shown again, so it keeps all its digits.
            score = np.full(value.shape, np.nan, dtype=float if "cut" in table else np.float32)
            score[where] = table["score"].to_numpy()
        return cls(raters, value, score)

    @cached_property
    def is_rated(self) -> np.ndarray:
        return ~np.isnan(self.value)

    @cached_property
    def votes(self) -> np.ndarray:
        """The ratings from -1 for the worst level to 1 for the best, with 0 for no rating."""
        return np.nan_to_num(2 * self.value - 1).astype(np.float32)

    def majority(self, items: np.ndarray) -> np.ndarray:
        """For these items: 1 where most raters accept, -1 where most reject, and otherwise 0."""
        return np.sign(self.votes[:, items].sum(axis=0)).astype(int)

    @cached_property
    def patterns(self) -> Patterns:
        """They are numbered in a fixed order, whatever the order of the items."""
        codes, n_codes = np.zeros(self.value.shape[1], dtype=np.int64), 1
        for own in self.value:
            level, levels = pd.factorize(-own, sort=True)  # A missing rating gets -1.
            if n_codes > 2**31:  # Renumber before the codes could overflow.
                codes, distinct = pd.factorize(codes, sort=True)
                n_codes = len(distinct)
            codes = codes * (len(levels) + 1) + level + 1
            n_codes *= len(levels) + 1
        codes, distinct = pd.factorize(codes, sort=True)
        example = np.zeros(len(distinct), dtype=int)
        example[codes] = np.arange(len(codes))
        return Patterns(codes.astype(np.int32), self.value[:, example])

    def halved(self) -> "Ratings":
        """As verdicts, where each rater accepts what it rates more highly than is usual for it.

        Strata and tests of randomness take these in place of grades.
        """
        value = np.full(self.value.shape, np.nan)
        for own, is_rated, verdict in zip(self.value, self.is_rated, value, strict=True):
            if is_rated.any():
                rated = own[is_rated]
                above, at_least = rated > np.median(rated), rated >= np.median(rated)
                is_more_even = abs(above.mean() - 0.5) <= abs(at_least.mean() - 0.5)
                verdict[is_rated] = above if is_more_even else at_least
        return Ratings(self.raters, value)

    def cut_into_levels(self) -> "Ratings":
        """As the verdicts of four raters for each, with cuts at equal steps along the scale."""
        cuts = np.array([0.125, 0.375, 0.625, 0.875])[:, None, None]
        value = np.where(self.is_rated, self.value > cuts, np.nan)
        return Ratings(self.raters * len(cuts), np.concatenate(value))

    def averaged(self) -> "Ratings":
        """As those of one rater, who gives each item the mean of its ratings."""
        n_ratings = self.is_rated.sum(axis=0)
        mean = np.nansum(self.value, axis=0) / np.where(n_ratings, n_ratings, np.nan)
        return Ratings(("mean",), mean[None])

    def only_of(self, is_kept: np.ndarray) -> "Ratings":
        """As if the other raters had rated nothing."""
        if is_kept.all():
            return self
        value = np.where(is_kept[:, None], self.value, np.nan)
        return Ratings(self.raters, value, None if self.score is None else self.score[is_kept])

    def subset(self, items: np.ndarray) -> "Ratings":
        score = None if self.score is None else self.score.take(items, axis=1)
        return Ratings(self.raters, self.value.take(items, axis=1), score)


class Design(NamedTuple):
    """Which items were drawn for labelling.

    Attributes:
        drawn: A row for each drawn item, with its `row`, its `stratum`, the `probability` that it
            had of being drawn, and the number of `copies` of its text that the draw knew of.
        ineligible: The items that could not have been drawn, such as those added afterwards.
    """

    drawn: pd.DataFrame
    ineligible: np.ndarray
