"""Kinds of output, and what the labels' spread over them says about how they were drawn."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from judgekit.calibration.design.population import Population
from judgekit.calibration.design.verdicts import ACCEPTED, MISSING, REJECTED, Verdicts
from judgekit.calibration.stats.arrays import ratio

# Each stratum adds noise, so an even-looking one is split only if both parts keep this many labels.
ROOMY_STRATUM = {"length": 5, "verdict": 20, "unjudged": 20, "cell": np.inf}
# The labelled shares of two parts are taken to differ beyond this many standard errors.
UNEVEN_BY_VERDICT_OR_LENGTH, UNEVEN_BY_CELL = 2.5, 3.5
# A trait with no labels was left out on purpose, if chance would do that less often than this.
# People often choose by verdict, and it biases most, so there little evidence is enough.
OMITTED_BY_CHANCE = {"verdict": 0.02, "unjudged": 1e-3, "length": 1e-3, "cell": 1e-4}


@dataclass(frozen=True, eq=False)
class Profiles:
    """Outputs grouped by everything that could have guided the choice of what to label."""

    of_output: np.ndarray
    size: np.ndarray
    method: np.ndarray
    consensus: np.ndarray  # 0: no verdict; 1: accepted; 2: rejected; 3: disputed.
    # A stratum may be split on any yes-or-no trait, such as being of one task. There can be
    # thousands, so each profile lists the few that it has.
    traits: np.ndarray
    trait_kind: np.ndarray

    def totals(self, members: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """For each trait, the sum of `amounts` over the profiles among `members` that have it."""
        repeated = np.repeat(amounts[members], self.traits.shape[1])
        return np.bincount(self.traits[members].ravel(), repeated, len(self.trait_kind))


def output_profiles(population: Population, verdicts: Verdicts, length_bin: np.ndarray) -> Profiles:
    codes = population.cell, population.method, length_bin, verdicts.patterns[0]
    key = np.ravel_multi_index(codes, [int(code.max(initial=0)) + 1 for code in codes])
    of_output, distinct = pd.factorize(key, sort=True)
    example = np.zeros(len(distinct), dtype=int)
    example[of_output] = np.arange(len(population))

    said = verdicts.said[:, example]
    cells = np.array(population.cells)[population.cell[example]]
    consensus = (said == ACCEPTED).any(axis=0) + 2 * (said == REJECTED).any(axis=0)
    traits, kinds = [], list[str]()
    by_kind = {"verdict": [*said, consensus == 3], "length": [length_bin[example]]}
    by_kind["cell"] = list(cells.T)
    for kind, columns in by_kind.items():
        for column in columns:
            levels, code = np.unique(column, return_inverse=True)
            traits.append(len(kinds) + code)
            kinds += ["unjudged" if kind == "verdict" and x == MISSING else kind for x in levels]
    matrix = np.array(traits, dtype=np.int32).T
    size = np.bincount(of_output, minlength=len(distinct))
    return Profiles(of_output, size, population.method[example], consensus, matrix, np.array(kinds))


def omitted_profiles(
    profiles: Profiles, labelled: np.ndarray, profile: np.ndarray, raw_weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The profiles for which no label speaks, and those among them that a verdict marks.

    `labelled` counts each profile's labels. `profile` and `raw_weights` are by label.
    """
    totals = np.bincount(profile, raw_weights, len(labelled))
    squares = np.bincount(profile, raw_weights**2, len(labelled))
    has_weight = np.bincount(profiles.method, totals) > 0
    omitted, by_verdict = ~has_weight[profiles.method], np.zeros(len(labelled), dtype=bool)
    unlabelled = profiles.size - labelled
    rarest = np.array([OMITTED_BY_CHANCE[kind] for kind in profiles.trait_kind])
    by_method = [profiles.method == method for method in np.flatnonzero(has_weight)]
    for within in map(np.flatnonzero, (~omitted, *by_method)):
        effective_labels = ratio(totals[within].sum() ** 2, squares[within].sum(), 0.0)
        unseen = profiles.totals(within, totals) == 0
        # Verdicts come last: a task that was left out may be all that explains a missing verdict.
        for are_verdicts in (False, True):
            remaining = within[~omitted[within]]
            size = unlabelled[remaining].sum() + labelled[within].sum()
            share = ratio(profiles.totals(remaining, unlabelled), size, 0.0)
            left_out = unseen & (np.maximum(1 - share, 0) ** effective_labels < rarest)
            left_out &= (profiles.trait_kind == "verdict") == are_verdicts
            found = remaining[left_out[profiles.traits[remaining]].any(axis=1)]
            omitted[found] = True
            by_verdict[found] |= are_verdicts
    return omitted, by_verdict


def implied_strata(
    profiles: Profiles, members: np.ndarray, labelled: np.ndarray
) -> list[np.ndarray]:
    """Split each method by verdict and length, most uneven trait first, as far as labels allow."""
    method = profiles.method[members]
    pending = [(members[method == code], True) for code in np.unique(method)]
    by_cell, by_verdict = profiles.trait_kind == "cell", profiles.trait_kind == "verdict"
    limit = np.where(by_cell, UNEVEN_BY_CELL, UNEVEN_BY_VERDICT_OR_LENGTH)

    def spread_of_labels(members: np.ndarray) -> np.ndarray:
        """For each trait: the labels that have it, their excess over chance, and its variance."""
        size, count = profiles.size[members].sum(), labelled[members].sum()
        share = profiles.totals(members, profiles.size) / size
        having = profiles.totals(members, labelled)
        variance = count * share * (1 - share) * (1 - count / size)
        return np.array([having, having - count * share, variance])

    # What no single method has the labels to show may be plain in all of them together.
    uneven_overall = np.zeros(len(limit), dtype=bool)
    for alike in (profiles.size > 0, *(profiles.consensus == code for code in range(1, 4))):
        parts = [spread_of_labels(part[alike[part]]) for part, _ in pending if alike[part].any()]
        _, excess, variance = sum(parts, np.zeros((3, len(limit))))
        uneven_overall |= np.abs(excess) > limit * np.sqrt(variance) + 1e-6
    strata = []
    roomy = np.array([ROOMY_STRATUM[kind] for kind in profiles.trait_kind])
    while pending:
        members, whole_method = pending.pop()
        size, count = profiles.size[members].sum(), labelled[members].sum()
        having, excess, variance = spread_of_labels(members)
        unevenness = ratio(np.abs(excess), np.sqrt(variance), 0.0)
        smaller, uneven = np.minimum(having, count - having), unevenness > limit
        needed = np.where(uneven_overall | (by_verdict & whole_method), 2, roomy)
        allowed = smaller >= np.where(uneven, 1, needed)
        if count < size and allowed.any():
            trait = np.argmax(np.where(allowed, unevenness, -1))
            has = (profiles.traits[members] == trait).any(axis=1)
            pending += [(members[has], False), (members[~has], False)]
        else:
            strata.append(members)
    return strata
