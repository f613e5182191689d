"""Pairs as items, and the weights that make a win rate of their ratings.

Each pair becomes two items, one for each of its outputs, whose ratings sum to 1. The item of b is
the *mirror* of the item of a. A system's win rate is then a weighted mean of ratings, like any
other figure, and needs no estimator of its own.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from judgekit.calibration.design.population import Cells, Domain, Methods, Population
from judgekit.calibration.stats.arrays import count_by, dot, ratio
from judgekit.calibration.stats.logistic import feature_matrix, fit_logistic, indicator_columns
from judgekit.records import Inputs

# Two systems that met less often than this have too noisy a result to weigh as much as the others.
FEWEST_MEETINGS = 5
# The precision of the prior on a system's strength, which keeps that of an unbeaten one finite.
STRENGTH_PENALTY = 0.01

NOT_CONNECTED = "some systems never meet the others, even through a common opponent"
NEVER_AS_LONG = "its outputs are too seldom as long as its opponents' to compare at equal length"
_OTHER_SIDE = {"method": "opponent", "length": "opponent_length", "output": "opponent_output"}


def with_mirrors(inputs: Inputs) -> Inputs:
    """The tables with a second item for each pair, which follows all the first ones."""
    pairs, n = inputs.outputs, len(inputs.outputs)
    # The two items of a pair are not independent, so they must share a question.
    own = "pair " + pairs["id"]
    asked = pairs.get("question_id", pairs.get("question_key", pairs.get("question", own)))
    asked = asked.astype("str").replace("", None).fillna(own)
    pairs = pairs.assign(question_id=pd.Categorical(asked), is_mirror=False)
    mirrors = pairs.rename(columns=_OTHER_SIDE | {b: a for a, b in _OTHER_SIDE.items()})
    mirrors = mirrors.assign(id=pairs["id"] + " (b)", is_mirror=True)

    def doubled(table: pd.DataFrame | None) -> pd.DataFrame | None:
        if table is None:
            return None
        mirrored = table.assign(row=table["row"] + n)
        if "label" in table:
            mirrored["label"] = 1 - table["label"]
        return pd.concat([table, mirrored], ignore_index=True)

    return replace(
        inputs,
        outputs=pd.concat([pairs, mirrors], ignore_index=True),
        verdicts=doubled(inputs.verdicts),
        human=doubled(inputs.human),
        design=doubled(inputs.design),
    )


class WinRate(NamedTuple):
    """A win rate as `offset` plus a weighted sum of the ratings in `domain`."""

    domain: Domain
    weights: np.ndarray
    offset: float
    note: str = ""  # Why it is undefined.


class Tournament:
    """Who met whom in some cells. A win rate does not depend on how often they did.

    - If every two systems met, it is the mean over opponents of the share won against each::

          win rate_m = sum_o p_mo / (M - 1)

    - If all met only one system, it is the share won against that one, which itself has a half.
    - Otherwise p_mo is logistic(theta_m - theta_o), with the strengths of Bradley and Terry (1952),
      Biometrika 39, 324-345. That is linearised in the ratings, around `expected`.

    Args:
        population: The items.
        cells: The pairs of model and task to pool.
        expected: A guess at each item's rating.
    """

    def __init__(self, population: Population, cells: Cells, expected: np.ndarray) -> None:
        assert population.pairs is not None
        self.population, self.pairs, self.cells = population, population.pairs, cells
        self._expected = expected
        self._rows = population.domain(cells, population.whole.methods).rows
        self.meetings = self._by_matchup(np.ones(len(population)))
        self._present = np.flatnonzero(self.meetings.any(axis=1))
        among = self.meetings[np.ix_(self._present, self._present)]
        matchups = among[~np.eye(len(among), dtype=bool)]
        self.is_complete = bool((matchups >= min(FEWEST_MEETINGS, among.max(initial=0))).all())
        is_in_all = self.meetings.sum(axis=1) == self.meetings.sum() / 2
        self.common_opponent = int(is_in_all.argmax()) if is_in_all.sum() == 1 else None
        self._is_connected = connected_components(among)[0] <= 1

    @property
    def is_modelled(self) -> bool:
        return not self.is_complete and self.common_opponent is None

    def _by_matchup(self, values: np.ndarray) -> np.ndarray:
        """Sums by system and opponent. A system's meetings with itself say nothing."""
        rows, size = self._rows, len(self.population.methods)
        axes = (self.population.method[rows], size), (self.pairs.opponent[rows], size)
        return count_by(*axes, weights=values[rows]) * (1 - np.eye(size))

    def win_rate(self, methods: Methods, at_equal_length: bool = False) -> WinRate:
        """The mean win rate of these systems."""
        population = self.population
        present = [code for code in methods if code in self._present]
        scope = population.whole.methods if self.is_modelled else methods
        domain = population.domain(self.cells, scope)
        if not present or not self._is_connected:
            note = NOT_CONNECTED if present else "it meets no other system here"
            return WinRate(domain, np.zeros(len(domain.rows)), np.nan, note)
        table = np.mean([self._weights_by_matchup(code) for code in present], axis=0)
        weights = table[population.method[domain.rows], self.pairs.opponent[domain.rows]]
        offset = 0.5 * (self.common_opponent in present) / len(present)
        if self.is_modelled:
            at_the_guess = self.modelled(self._expected)[present].mean()
            offset = at_the_guess - float(dot(weights, self._expected[domain.rows]))
        if at_equal_length and weights.any():
            weights = weights * self._to_equal_length(weights, domain.rows)
            if not (weights >= 0).all():
                return WinRate(domain, np.zeros(len(weights)), np.nan, NEVER_AS_LONG)
        return WinRate(domain, weights, offset)

    def _weights_by_matchup(self, method: int) -> np.ndarray:
        """The weight of one item in this system's win rate, by its own system and its opponent."""
        weights = np.zeros(self.meetings.shape)
        if self.is_modelled:
            # A rating that lowers the win rate counts through its mirror, which raises it.
            pull = self._pulls[method]
            return np.maximum(pull[:, None] - pull, 0) * (self.meetings > 0)
        if method != self.common_opponent:
            met = self.meetings[method]
            weights[method] = ratio(1.0, met, 0.0) / np.count_nonzero(met)
        return weights

    def _to_equal_length(self, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Factors that turn a mean into the intercept of its regression on `length_advantage`."""
        x, share = self.pairs.length_advantage[rows], weights / weights.sum()
        mean = dot(share, x)
        if abs(mean) < 1e-12:
            return np.ones(len(x))
        return 1 - mean * ratio(x - mean, dot(share, (x - mean) ** 2).round(12))

    def by_judge(self, weights: np.ndarray, rows: np.ndarray, is_rated: np.ndarray) -> np.ndarray:
        """The weights for a judge with missing verdicts, so that each matchup keeps its own."""
        factor = ratio(self.meetings, self._by_matchup(is_rated), 0.0)
        return weights * factor[self.population.method[rows], self.pairs.opponent[rows]]

    def modelled(self, ratings: np.ndarray) -> np.ndarray:
        """Each system's win rate by the strengths that fit these ratings, which may be NaN."""
        wins = self._win_probabilities(ratings)[:, self._present]
        return (wins.sum(axis=1) - 0.5) / (len(self._present) - 1)

    def _win_probabilities(self, ratings: np.ndarray) -> np.ndarray:
        size, met = len(self.meetings), self._by_matchup(~np.isnan(ratings))
        first, second = np.nonzero(np.triu(met))
        sides = [indicator_columns(np.ones(len(first)), side, size) for side in (first, second)]
        won = self._by_matchup(np.nan_to_num(ratings))[first, second]
        features, penalty = feature_matrix([sides[0] - sides[1]]), np.full(size, STRENGTH_PENALTY)
        strength = fit_logistic(features, won, met[first, second], penalty)
        return expit(strength[:, None] - strength)

    @cached_property
    def _pulls(self) -> np.ndarray:
        """How far one more win for the column's system would move the row's win rate."""
        wins = self._win_probabilities(self._expected)
        slopes = wins * (1 - wins) * np.isin(np.arange(len(wins)), self._present)
        information = self.meetings * slopes
        hessian = np.diag(information.sum(axis=1) + STRENGTH_PENALTY) - information
        gradients = (np.diag(slopes.sum(axis=1)) - slopes) / (len(self._present) - 1)
        return np.linalg.solve(hessian, gradients.T).T
