"""How many unlabelled outputs each label speaks for, and for which outputs none does."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from judgekit.calibration.arrays import ratio
from judgekit.calibration.profiles import Profiles, implied_strata, omitted_profiles

# A stratum with no answers is no accident, if the response rate would cause that less often.
UNANSWERED_BY_CHANCE = 0.01


class Design(NamedTuple):
    drawn: pd.DataFrame  # `row`, `stratum` and `probability`.
    uncovered: np.ndarray  # The rows that had no chance, such as those added after the draw.


class Weights(NamedTuple):
    stands_for: np.ndarray  # For each label.
    # For each output, how many outputs like it no label speaks for. That is 1 or 0, except that a
    # drawn output carries its weight when its stratum, whose members are unknown, has no answers.
    unreached: np.ndarray
    # Whether it was left out for its verdict or its stratum, which would distort error rates.
    # Leaving out a whole method, task or length bin still describes the rest truly.
    selective: np.ndarray


def label_weights(profiles: Profiles, rows: np.ndarray, design: Design | None) -> Weights:
    """Weights for the labels on `rows`, from the design or else from the strata that they imply.

    In each stratum they add up to its unlabelled outputs, so with everything labelled they are 0.
    """
    profile = profiles.of_output[rows]
    labelled = np.bincount(profile, minlength=len(profiles.size))
    unreached = np.zeros(len(profiles.of_output), dtype=np.float32)
    claims = np.ones(len(rows))
    if design is not None:
        claims, lost_rows, lost = _design_claims(profiles, rows, design.drawn)
        unreached[lost_rows] = lost
    omitted, by_verdict = omitted_profiles(profiles, labelled, profile, claims)
    selective = np.where(omitted[profiles.of_output], by_verdict[profiles.of_output], unreached > 0)
    unreached[omitted[profiles.of_output]] = 1
    if design is not None:
        unreached[design.uncovered], selective[design.uncovered] = 1, False
    unreached[rows] = 0

    stratum = profiles.method.astype(int)
    if design is None:
        for code, members in enumerate(
            implied_strata(profiles, np.flatnonzero(~omitted), labelled)
        ):
            stratum[members] = code
    spoken_for = (
        profiles.size - labelled - np.bincount(profiles.of_output, unreached, len(labelled))
    )
    totals = np.maximum(np.bincount(stratum, spoken_for), 0)
    scale = ratio(totals, np.bincount(stratum[profile], claims, len(totals)), 0.0)
    return Weights(claims * scale[stratum[profile]], unreached, selective)


def _design_claims(
    profiles: Profiles, rows: np.ndarray, design: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each label's weight, less the output itself; then the rows and weights that found no heir.

    A drawn output that has no label leaves its weight to the others of its stratum. If chance left
    the whole stratum unanswered, its heirs are the labels with the same method and verdicts.
    A label outside the design speaks for itself alone.
    """
    drawn, weight = design["row"].to_numpy(), 1 / design["probability"].to_numpy()
    stratum, answered = design["stratum"].cat.codes.to_numpy(), np.isin(drawn, rows)

    def total(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.bincount(groups, values)[groups]

    final = (
        weight * answered * ratio(total(stratum, weight), total(stratum, weight * answered), 0.0)
    )
    orphan = total(stratum, answered) == 0
    silence = (1 - ratio(answered.sum(), len(drawn), 0.0)) ** np.bincount(stratum)[stratum]
    alike = (profiles.method.astype(int) * 4 + profiles.consensus)[profiles.of_output[drawn]]
    passed_on = orphan & (silence >= UNANSWERED_BY_CHANCE) & (total(alike, final) > 0)
    final *= 1 + ratio(total(alike, weight * passed_on), total(alike, final), 0.0)

    claims = np.zeros(len(rows))
    claims[np.searchsorted(rows, drawn[answered])] = final[answered] - 1
    lost = orphan & ~passed_on
    return claims, drawn[lost], weight[lost]
