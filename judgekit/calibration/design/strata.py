"""The strata that labels imply when there is no design, and the outputs that no label represents.

Outputs are first grouped into *covariate patterns*, by everything that could have guided the choice
of what to label: method, model, task, length bin, verdicts and any opponent. An *indicator* is one
yes-or-no property of a pattern, such as being of one task, or being rejected by one judge.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from judgekit.calibration.design.population import Population
from judgekit.calibration.stats.arrays import ratio
from judgekit.ratings import Ratings

# Each stratum adds noise, so an even-looking one is split only if both parts keep this many labels.
FEWEST_LABELS = {"length": 5, "verdict": 20, "unjudged": 20, "cell": np.inf}
# The labelled shares of two parts are taken to differ beyond this many standard errors.
UNEVEN_BY_VERDICT_OR_LENGTH, UNEVEN_BY_CELL = 2.5, 3.5
# An indicator with no labels was left out on purpose, if chance would do that less often than this.
# People often choose by verdict, and it biases most, so there little evidence is enough.
OMITTED_BY_CHANCE = {"verdict": 0.02, "unjudged": 1e-3, "length": 1e-3, "cell": 1e-4}

# What the judges together said of an output.
UNJUDGED, ACCEPTED, REJECTED, DISPUTED = CONSENSUS = range(4)


@dataclass(frozen=True, eq=False)
class CovariatePatterns:
    """Outputs grouped by their covariates.

    Attributes:
        of_output: Each output's pattern, as a code.
        size: Each pattern's number of outputs.
        method: Each pattern's method.
        consensus: Each pattern's `CONSENSUS`.
        indicators: For each pattern, the codes of the indicators that it has. There can be
            thousands of indicators, and a pattern has only a few.
        indicator_kind: For each indicator, a key of `FEWEST_LABELS`.
    """

    of_output: np.ndarray
    size: np.ndarray
    method: np.ndarray
    consensus: np.ndarray
    indicators: np.ndarray
    indicator_kind: np.ndarray

    def totals(self, members: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """For each indicator, the sum of `amounts` over the `members` that have it."""
        repeated = np.repeat(amounts[members], self.indicators.shape[1])
        return np.bincount(self.indicators[members].ravel(), repeated, len(self.indicator_kind))


def covariate_patterns(
    population: Population, verdicts: Ratings, length_bin: np.ndarray
) -> CovariatePatterns:
    codes: tuple[np.ndarray, ...]
    codes = population.cell, population.method, length_bin, verdicts.patterns.of_item
    if population.pairs is not None:
        codes = (*codes, population.pairs.opponent)
    key = np.ravel_multi_index(codes, [int(code.max(initial=0)) + 1 for code in codes])
    of_output, distinct = pd.factorize(key, sort=True)
    example = np.zeros(len(distinct), dtype=int)
    example[of_output] = np.arange(len(population))

    votes = verdicts.votes[:, example]
    by_judge = ACCEPTED * (votes > 0) + REJECTED * (votes < 0)
    consensus = ACCEPTED * (votes > 0).any(axis=0) + REJECTED * (votes < 0).any(axis=0)
    model, task = np.array(population.cells)[population.cell[example]].T
    covariates = {
        "verdict": [*by_judge, np.where(consensus == DISPUTED, DISPUTED, ACCEPTED)],
        "length": [length_bin[example]],
        "cell": [model, task],
    }
    if population.pairs is not None:
        covariates["cell"].append(population.pairs.opponent[example])
    indicators, kinds = [], list[str]()
    for kind, columns in covariates.items():
        for column in columns:
            levels, code = np.unique(column, return_inverse=True)
            indicators.append(len(kinds) + code)
            kinds += ["unjudged" if kind == "verdict" and x == UNJUDGED else kind for x in levels]
    return CovariatePatterns(
        of_output=of_output,
        size=np.bincount(of_output, minlength=len(distinct)),
        method=population.method[example],
        consensus=np.asarray(consensus),
        indicators=np.array(indicators, dtype=np.int32).T,
        indicator_kind=np.array(kinds),
    )


def omitted_patterns(
    patterns: CovariatePatterns, of_label: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Find the patterns that were left out of the labelling, so that no label represents them.

    A method without labels is left out. So is an indicator without labels, overall or within a
    method, if a random sample of that effective size would seldom have missed it.

    Args:
        patterns: The population's.
        of_label: Each label's pattern.
        weights: Each label's weight for unlabelled outputs, in any unit.

    Returns:
        For each pattern, whether it was left out, and whether that was for its verdict.
    """
    labelled = np.bincount(of_label, minlength=len(patterns.size))
    unlabelled = patterns.size - labelled
    totals = np.bincount(of_label, weights, len(labelled))
    squares = np.bincount(of_label, weights**2, len(labelled))
    has_weight = np.bincount(patterns.method, totals) > 0
    omitted, by_verdict = ~has_weight[patterns.method], np.zeros(len(labelled), dtype=bool)
    rarest = np.array([OMITTED_BY_CHANCE[kind] for kind in patterns.indicator_kind])
    by_method = [patterns.method == method for method in np.flatnonzero(has_weight)]
    for within in map(np.flatnonzero, (~omitted, *by_method)):
        effective_labels = ratio(totals[within].sum() ** 2, squares[within].sum(), 0.0)
        is_unseen = patterns.totals(within, totals) == 0
        # Verdicts come last: a task that was left out may be all that explains a missing verdict.
        for are_verdicts in (False, True):
            remaining = within[~omitted[within]]
            size = unlabelled[remaining].sum() + labelled[within].sum()
            share = ratio(patterns.totals(remaining, unlabelled), size, 0.0)
            is_left_out = is_unseen & (np.maximum(1 - share, 0) ** effective_labels < rarest)
            is_left_out &= (patterns.indicator_kind == "verdict") == are_verdicts
            found = remaining[is_left_out[patterns.indicators[remaining]].any(axis=1)]
            omitted[found] = True
            by_verdict[found] |= are_verdicts
    return omitted, by_verdict


def implied_strata(
    patterns: CovariatePatterns, members: np.ndarray, labelled: np.ndarray
) -> list[np.ndarray]:
    """Split each method by its most unevenly labelled indicator, again and again, as labels allow.

    Args:
        patterns: The population's.
        members: Those that labels represent.
        labelled: Each pattern's number of labels.

    Returns:
        The patterns of each stratum.
    """
    kind, method = patterns.indicator_kind, patterns.method[members]
    methods = [members[method == code] for code in np.unique(method)]
    limit = np.where(kind == "cell", UNEVEN_BY_CELL, UNEVEN_BY_VERDICT_OR_LENGTH)

    def spread_of_labels(members: np.ndarray) -> np.ndarray:
        """By indicator: the labels that have it, their excess over chance, and its variance."""
        size, count = patterns.size[members].sum(), labelled[members].sum()
        share = patterns.totals(members, patterns.size) / size
        having = patterns.totals(members, labelled)
        variance = count * share * (1 - share) * (1 - count / size)
        return np.array([having, having - count * share, variance])

    # What no single method has the labels to show may be plain in all of them together.
    is_uneven_overall = np.zeros(len(kind), dtype=bool)
    by_consensus = [patterns.consensus == code for code in (ACCEPTED, REJECTED, DISPUTED)]
    for alike in (patterns.size > 0, *by_consensus):
        parts = [spread_of_labels(own[alike[own]]) for own in methods if alike[own].any()]
        _, excess, variance = sum(parts, np.zeros((3, len(kind))))
        is_uneven_overall |= np.abs(excess) > limit * np.sqrt(variance) + 1e-6

    strata, pending = [], [(own, True) for own in methods]
    fewest_if_even = np.array([FEWEST_LABELS[one] for one in kind])
    while pending:
        members, is_whole_method = pending.pop()
        size, count = patterns.size[members].sum(), labelled[members].sum()
        having, excess, variance = spread_of_labels(members)
        unevenness = ratio(np.abs(excess), np.sqrt(variance), 0.0)
        is_suspect = is_uneven_overall | ((kind == "verdict") & is_whole_method)
        fewest = np.where(unevenness > limit, 1, np.where(is_suspect, 2, fewest_if_even))
        is_allowed = np.minimum(having, count - having) >= fewest
        if count < size and is_allowed.any():
            indicator = np.argmax(np.where(is_allowed, unevenness, -1))
            has_it = (patterns.indicators[members] == indicator).any(axis=1)
            pending += [(members[has_it], False), (members[~has_it], False)]
        else:
            strata.append(members)
    return strata
