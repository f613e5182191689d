"""How many unlabelled outputs each label speaks for, and for which outputs none does."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from judgekit.calibration.design.strata import Profiles, implied_strata, omitted_profiles
from judgekit.calibration.stats.arrays import ratio

# A stratum with no answers is no accident, if the response rate would cause that less often.
UNANSWERED_BY_CHANCE = 0.01


class Design(NamedTuple):
    drawn: pd.DataFrame  # `row`, `stratum`, `probability` and `copies`.
    ineligible: np.ndarray  # The rows that had no chance, such as those added after the draw.


class Weights(NamedTuple):
    stands_for: np.ndarray  # For each label.
    # For each output, how many outputs like it no label speaks for. That is 1 or 0, except that a
    # drawn output carries its weight when its stratum, whose members are unknown, has no answers.
    uncovered: np.ndarray
    # Whether it was left out for its verdict or its stratum, which would distort error rates.
    # Leaving out a whole method, task or length bin still describes the rest truly.
    selective: np.ndarray
    had_no_chance: np.ndarray  # For each output.
    stratum: np.ndarray  # For each profile: within what the weights were scaled.
    # Why outputs are uncovered, as the end of a sentence that starts "9% of these outputs".
    cause: str = "have no labels for their method, task, verdict or stratum"
    # If `stands_for` is itself an estimate, its values at that estimate's two limits.
    bounds: tuple[np.ndarray, ...] = ()

    def for_labelled_alone(self, rows: np.ndarray) -> "Weights":
        """For labels on `rows` that do not look random, and so speak for no other output."""
        uncovered = np.ones_like(self.uncovered)
        uncovered[rows] = 0
        cause = "have no label, and the labelled ones do not look like a random sample"
        return self._replace(uncovered=uncovered, selective=uncovered > 0, cause=cause)


def label_weights(
    profiles: Profiles, rows: np.ndarray, design: Design | None, stratum: np.ndarray | None = None
) -> Weights:
    """Weights for the labels on `rows`, from the design or else from the strata that they imply.

    A label stands for d_i unlabelled outputs::

        d_i = U_h (1/p_i - 1) / sum_{j in h} (1/p_j - 1)

    p_i is its probability of being drawn and answered, h its method, and U_h that method's
    unlabelled outputs. Without a design, h is its implied stratum and all p_i in it are equal. This
    is post-stratification: Sarndal, Swensson and Wretman (1992), Model Assisted Survey Sampling,
    chapter 7. With everything labelled, all d_i are 0.

    Args:
        profiles: The kinds of output in the population.
        rows: The labelled outputs, in order.
        design: The draw, if it is known.
        stratum: Each profile's h, in place of its method.
    """
    profile = profiles.of_output[rows]
    labelled = np.bincount(profile, minlength=len(profiles.size))
    uncovered = np.zeros(len(profiles.of_output), dtype=np.float32)
    raw_weights = np.ones(len(rows))
    if design is not None:
        raw_weights, lost_rows, lost = _design_weights(profiles, rows, design.drawn)
        uncovered[lost_rows] = lost
    omitted, by_verdict = omitted_profiles(profiles, labelled, profile, raw_weights)
    had_no_chance = omitted[profiles.of_output]
    selective = np.where(had_no_chance, by_verdict[profiles.of_output], uncovered > 0)
    if design is not None:
        had_no_chance[design.ineligible], selective[design.ineligible] = True, False
    uncovered[had_no_chance] = 1
    uncovered[rows] = 0

    if stratum is None:
        stratum = profiles.method.astype(int)
    if design is None:
        implied = implied_strata(profiles, np.flatnonzero(~omitted), labelled)
        for code, members in enumerate(implied, stratum.max(initial=0) + 1):
            stratum[members] = code
    left_out = np.bincount(profiles.of_output, uncovered, len(labelled))
    spoken_for = profiles.size - labelled - left_out
    totals = np.maximum(np.bincount(stratum, spoken_for), 0)
    scale = ratio(totals, np.bincount(stratum[profile], raw_weights, len(totals)), 0.0)
    stands_for = raw_weights * scale[stratum[profile]]
    return Weights(stands_for, uncovered, selective, had_no_chance, stratum)


def _design_weights(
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

    for_nonresponse = ratio(total(stratum, weight), total(stratum, weight * answered), 0.0)
    final = weight * answered * for_nonresponse
    orphan = total(stratum, answered) == 0
    silence = (1 - ratio(answered.sum(), len(drawn), 0.0)) ** np.bincount(stratum)[stratum]
    alike = (profiles.method.astype(int) * 4 + profiles.consensus)[profiles.of_output[drawn]]
    passed_on = orphan & (silence >= UNANSWERED_BY_CHANCE) & (total(alike, final) > 0)
    final *= 1 + ratio(total(alike, weight * passed_on), total(alike, final), 0.0)

    raw_weights = np.zeros(len(rows))
    raw_weights[np.searchsorted(rows, drawn[answered])] = final[answered] - 1
    lost = orphan & ~passed_on
    return raw_weights, drawn[lost], weight[lost]
