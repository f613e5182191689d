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
from judgekit.calibration.stats.arrays import dot, ratio
from judgekit.calibration.stats.logistic import feature_matrix, fit_logistic, indicator_columns
from judgekit.records import Inputs

# The result of two systems is too noisy to weigh as much as the others' if they met less often than
# this, and also less than this share as often as the two that met most.
FEWEST_MEETINGS, LEAST_SHARE = 30, 0.2
# A judge has a win rate if the matchups that it judged hold this much of the weight.
MIN_JUDGED = 0.98
# The precision of the prior on a system's strength, which keeps that of an unbeaten one finite.
STRENGTH_PENALTY = 0.01

NOT_CONNECTED = "it never meets the ranked systems, even through a common opponent"
NEVER_AS_LONG = "its outputs are too seldom as long as its opponents' to compare at equal length"
_OTHER_SIDE = {"method": "opponent", "length": "opponent_length", "output": "opponent_output"}


def with_mirrors(inputs: Inputs) -> Inputs:
    """The tables with a second item for each pair, which follows all the first ones."""
    pairs, n = inputs.outputs, len(inputs.outputs)
    # The two items of a pair are not independent, so they must share a question.
    own = "pair " + pairs["id"]
    if "output" in pairs:  # Rows with the same two texts are one pair, rated several times.
        texts = [pd.util.hash_array(pairs[x].to_numpy()) for x in ("output", "opponent_output")]
        own = own.mask(pairs["output"] != "", pd.Series(texts[0] + texts[1]).astype("str"))
    asked = pairs.get("question_id", pairs.get("question_key", pairs.get("question", own)))
    asked = asked.astype("str").replace("", None).fillna(own)
    pairs = pairs.assign(cluster=pd.factorize(asked)[0], is_mirror=False)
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

    Every matchup is given the same mix of models and tasks, as far as it has them.

    Args:
        population: The items.
        cells: The pairs of model and task to pool.
        expected: A guess at each item's rating.
    """

    def __init__(self, population: Population, cells: Cells, expected: np.ndarray) -> None:
        assert population.pairs is not None
        self.population, self.pairs, self.cells = population, population.pairs, cells
        self._expected, size = expected, len(population.methods)
        self._rows = population.domain(cells, population.whole.methods).rows
        self._matchup = population.method.astype(int) * size + self.pairs.opponent
        self._mass, self.mixes_differ = self._standardised()

        self._counts = 1 - np.eye(size)  # A system's meetings with itself say nothing.
        met = self._by_matchup(np.ones(len(population)))
        _, component = connected_components(met)
        sizes = np.bincount(component, (met * self._counts).sum(axis=1))
        of_baseline = component[population.baseline.methods[0]]
        is_met = population.has_baseline and sizes[of_baseline] > 0
        is_present = component == (of_baseline if is_met else sizes.argmax())
        self._counts *= np.outer(is_present, is_present)
        self.meetings = (met * self._counts).round()
        self._present = np.flatnonzero(self.meetings.any(axis=1))

        among = self.meetings[np.ix_(self._present, self._present)]
        fewest = min(FEWEST_MEETINGS, LEAST_SHARE * among.max(initial=0))
        self.is_complete = bool((among[~np.eye(len(among), dtype=bool)] >= fewest).all())
        is_in_all = self.meetings.sum(axis=1) == self.meetings.sum() / 2
        if population.has_baseline and is_in_all.sum() == 2:
            is_in_all &= np.arange(size) == population.baseline.methods[0]
        self.common_opponent = int(is_in_all.argmax()) if is_in_all.sum() == 1 else None

    @property
    def is_modelled(self) -> bool:
        return not self.is_complete and self.common_opponent is None

    def _standardised(self) -> tuple[np.ndarray, bool]:
        """Each item's mass, which averages 1 in a matchup, and whether some matchup lacks a cell.

        A cell weighs as much as if every matchup that has it had the harmonic mean of their sizes.
        """
        mass, rows = np.ones(len(self.population)), self._rows
        if len(self.cells) == 1:
            return mass, False
        matchup, cell = (pd.factorize(x[rows])[0] for x in (self._matchup, self.population.cell))
        part = pd.factorize(matchup * len(self.cells) + cell)[0]
        in_part = 1 / np.bincount(part)[part]
        n_matchups = np.bincount(cell, in_part)
        weight = (n_matchups**2 / np.bincount(cell, in_part**2))[cell] * in_part
        mass[rows] = weight * (np.bincount(matchup) / np.bincount(matchup, weight))[matchup]
        return mass, bool((n_matchups.round() < matchup.max(initial=0) + 1).any())

    def _by_matchup(self, values: np.ndarray) -> np.ndarray:
        """Weighted sums, by system and opponent."""
        weighted = (self._mass * values)[self._rows]
        sums = np.bincount(self._matchup[self._rows], weighted, self._counts.size)
        return sums.reshape(self._counts.shape) * self._counts

    def win_rate(self, methods: Methods, at_equal_length: bool = False) -> WinRate:
        """The mean win rate of these systems."""
        population = self.population
        present = [code for code in methods if code in self._present]
        scope = population.whole.methods if self.is_modelled else methods
        domain = population.domain(self.cells, scope)
        if not present:
            return WinRate(domain, np.zeros(len(domain.rows)), np.nan, NOT_CONNECTED)
        table = np.mean([self._weights_by_matchup(code) for code in present], axis=0)
        weights = table.take(self._matchup[domain.rows]) * self._mass[domain.rows]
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
        """Factors that take a mean to where `length_advantage` is 0, by a linear regression.

        The slope is found within matchups, or else an opponent's strength could pass for length.
        """
        x, share = self.pairs.length_advantage[rows], weights / weights.sum()
        if abs(mean := dot(share, x)) < 1e-12:
            return np.ones(len(x))
        matchup = self._matchup[rows]
        within = (
            x - ratio(np.bincount(matchup, share * x), np.bincount(matchup, share), 0.0)[matchup]
        )
        return 1 - mean * ratio(within, dot(share, within**2).round(12))

    def by_judge(self, rate: WinRate, is_rated: np.ndarray) -> np.ndarray | None:
        """The weights for a judge with missing verdicts, so that each matchup keeps its own.

        It is None if the judge lacks so many matchups that its figure would mean something else.
        """
        judged = self._by_matchup(is_rated)
        factor = ratio(self.meetings, judged, 0.0)
        kept = rate.weights * factor.take(self._matchup[rate.domain.rows])
        if self.is_modelled:
            is_enough = connected_components(judged[np.ix_(self._present, self._present)])[0] == 1
        else:
            is_enough = rate.weights[kept > 0].sum() >= MIN_JUDGED * rate.weights.sum()
        return kept if is_enough else None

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
