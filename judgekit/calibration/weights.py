"""How many unlabelled outputs each label speaks for, and for which outputs none does."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from judgekit.calibration.arrays import ratio
from judgekit.calibration.population import ACCEPTED, REJECTED, Population, Verdicts

REACHED, NO_LABELS, NO_LABELS_WITH_VERDICT = 0, 1, 2

# Each stratum adds noise, so an even-looking one is split only if both parts keep this many labels.
ROOMY_STRATUM = 20
# The labelled shares of two parts are taken to differ beyond this many standard errors.
UNEVEN_BY_VERDICT_OR_LENGTH, UNEVEN_BY_CELL = 2.5, 3.5
# A part with no labels was left out on purpose, if chance does that less often than this.
OMITTED_BY_CHANCE = 1e-4


class Weights(NamedTuple):
    stands_for: np.ndarray  # For each label.
    reach: np.ndarray  # For each output: REACHED, or why it is not.


@dataclass(frozen=True, eq=False)
class Profiles:
    """Outputs grouped by everything that could have guided the choice of what to label."""

    of_output: np.ndarray
    size: np.ndarray
    method: np.ndarray
    traits: np.ndarray  # Profiles by yes-or-no traits, on any of which a stratum may be split.
    trait_kind: np.ndarray


def output_profiles(population: Population, verdicts: Verdicts, length_bin: np.ndarray) -> Profiles:
    codes = population.cell, population.method, length_bin, verdicts.patterns[0]
    key = np.ravel_multi_index(codes, [int(code.max(initial=0)) + 1 for code in codes])
    of_output, distinct = pd.factorize(key, sort=True)
    example = np.zeros(len(distinct), dtype=int)
    example[of_output] = np.arange(len(population))

    said = verdicts.said[:, example]
    cells = np.array(population.cells)[population.cell[example]]
    disputed = (said == REJECTED).any(axis=0) & (said == ACCEPTED).any(axis=0)
    traits, kinds = [], []
    for kind, columns in (
        ("verdict", [*said, disputed]),
        ("length", [length_bin[example]]),
        ("cell", list(cells.T)),
    ):
        for column in columns:
            for level in np.unique(column):
                traits.append(column == level)
                kinds.append(kind)
    matrix = np.array(traits, dtype=float).reshape(len(kinds), len(distinct)).T
    size = np.bincount(of_output, minlength=len(distinct))
    return Profiles(of_output, size, population.method[example], matrix, np.array(kinds))


def label_weights(profiles: Profiles, rows: np.ndarray, design: pd.DataFrame | None) -> Weights:
    """Weights for the labels on `rows`, from the design or else from the strata that they imply.

    In each stratum they add up to its unlabelled outputs, so with everything labelled they are 0.
    """
    profile = profiles.of_output[rows]
    claims = np.ones(len(rows)) if design is None else _design_claims(rows, design)
    labelled = np.bincount(profile, minlength=len(profiles.size))
    reach = _reach(profiles, labelled, profile, claims)

    stratum = profiles.method.astype(int)
    if design is None:
        reached = np.flatnonzero(reach == REACHED)
        for code, members in enumerate(_implied_strata(profiles, reached, labelled)):
            stratum[members] = code
    unlabelled = np.bincount(stratum, (profiles.size - labelled) * (reach == REACHED))
    scale = ratio(unlabelled, np.bincount(stratum[profile], claims, len(unlabelled)), 0.0)
    output_reach = reach[profiles.of_output]
    output_reach[rows] = REACHED
    return Weights(claims * scale[stratum[profile]], output_reach)


def _design_claims(rows: np.ndarray, design: pd.DataFrame) -> np.ndarray:
    """The design's weight, less the output itself. A label outside the design speaks for itself.

    The weight of a drawn output that has no label passes to the others of its stratum.
    """
    weight, stratum = 1 / design["probability"].to_numpy(), design["stratum"].cat.codes.to_numpy()
    answered = np.isin(design["row"], rows)
    response = ratio(np.bincount(stratum, weight * answered), np.bincount(stratum, weight))
    claims = np.zeros(len(rows))
    at = np.searchsorted(rows, design["row"][answered])
    claims[at] = weight[answered] / response[stratum[answered]] - 1
    return claims


def _reach(
    profiles: Profiles, labelled: np.ndarray, profile: np.ndarray, claims: np.ndarray
) -> np.ndarray:
    """Find the methods, and the kinds of output, that the labels leave out."""
    unlabelled = profiles.size - labelled
    claimed, squares = (np.bincount(profile, x, len(labelled)) for x in (claims, claims**2))
    has_voice = np.bincount(profiles.method, claimed) > 0
    reach = np.where(has_voice[profiles.method], REACHED, NO_LABELS).astype(np.int8)
    for within in (reach == REACHED, *(profiles.method == m for m in np.flatnonzero(has_voice))):
        open_outputs = unlabelled * (within & (reach == REACHED))
        share = ratio(open_outputs @ profiles.traits, (open_outputs + labelled * within).sum(), 0.0)
        effective_labels = ratio(claimed[within].sum() ** 2, squares[within].sum(), 0.0)
        omitted = ((claimed * within) @ profiles.traits == 0) & (
            np.maximum(1 - share, 0) ** effective_labels < OMITTED_BY_CHANCE
        )
        for trait in np.flatnonzero(omitted)[::-1]:
            why = NO_LABELS_WITH_VERDICT if profiles.trait_kind[trait] == "verdict" else NO_LABELS
            reach[within & (reach == REACHED) & (profiles.traits[:, trait] > 0)] = why
    return reach


def _implied_strata(
    profiles: Profiles, members: np.ndarray, labelled: np.ndarray
) -> list[np.ndarray]:
    """Split each method by verdict and length, most uneven trait first, as far as labels allow."""
    method = profiles.method[members]
    pending = [(members[method == code], True) for code in np.unique(method)]
    by_cell, by_verdict = profiles.trait_kind == "cell", profiles.trait_kind == "verdict"
    strata = []
    while pending:
        members, whole_method = pending.pop()
        size, count = profiles.size[members].sum(), labelled[members].sum()
        share = profiles.size[members] @ profiles.traits[members] / size
        having = labelled[members] @ profiles.traits[members]
        spread = np.sqrt(count * share * (1 - share) * (1 - count / size))
        unevenness = ratio(np.abs(having - count * share), spread, 0.0)
        smaller = np.minimum(having, count - having)
        uneven = unevenness > np.where(by_cell, UNEVEN_BY_CELL, UNEVEN_BY_VERDICT_OR_LENGTH)
        needed = np.where(by_cell, np.inf, np.where(by_verdict & whole_method, 2, ROOMY_STRATUM))
        allowed = smaller >= np.where(uneven, 1, needed)
        if count < size and allowed.any():
            has = profiles.traits[members, np.argmax(np.where(allowed, unevenness, -1))] > 0
            pending += [(members[has], False), (members[~has], False)]
        else:
            strata.append(members)
    return strata
