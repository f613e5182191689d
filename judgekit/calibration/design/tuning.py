"""Which labels may test a judge. Those that it was tuned on would flatter it."""

from typing import NamedTuple

import numpy as np

from judgekit.calibration.design.population import Population
from judgekit.calibration.design.reference import Labels
from judgekit.calibration.design.verdicts import MISSING, Verdicts
from judgekit.calibration.stats.arrays import ratio
from judgekit.records import Inputs

# Labels were picked for a judge's errors if it errs more on them by this many standard errors.
PICKED_BEYOND = 3.0
# If more of the labels than this were picked so and quoted, the rest cannot test that judge.
MAX_PICKED_SHARE = 0.1


class Tuning(NamedTuple):
    """Arrays end in the axis of outputs, or of judges."""

    is_tune: np.ndarray  # Set apart at random: the other labels stand for these too.
    quoted: np.ndarray  # Judges by outputs: what a judge's prompt quotes.
    seen: np.ndarray  # The same for all that cannot test it, for whatever reason.
    has_leaked: np.ndarray  # It was tuned on labels that were not set apart at random.
    is_trial: np.ndarray  # It judged the labelled outputs, and few others.
    is_split_void: bool

    @property
    def predicts(self) -> np.ndarray:
        """Whether a judge does as well on the test labels as on the outputs without one."""
        return ~(self.has_leaked | self.is_trial)


def tuning_of(inputs: Inputs, population: Population, verdicts: Verdicts, labels: Labels) -> Tuning:
    def marked(sources: np.ndarray) -> np.ndarray:
        mask = np.zeros(len(population), dtype=bool)
        if len(sources):
            rows = population.rows_of(sources)
            mask[population.with_twins(rows[rows >= 0])] = True
        return mask

    human, table = inputs.human, inputs.verdicts
    is_tune = marked(np.zeros(0) if human is None else human["row"][human["is_tune"]].to_numpy())
    quoted = np.zeros(verdicts.said.shape, dtype=bool)
    if "in_prompt" in table:
        for judge, own in table[table["in_prompt"] == 1].groupby("judge", observed=True):
            quoted[verdicts.judges.index(judge)] = marked(own["row"].to_numpy())

    said, tune = verdicts.said[:, labels.rows], is_tune[labels.rows]
    is_void = bool(tune.any()) and bool(tune.all() or _were_picked(tune, said, labels))
    if is_void:
        seen, is_tune = quoted | is_tune, np.zeros_like(is_tune)
    else:
        seen = quoted | is_tune
    leaked = seen[:, labels.rows] & ~is_tune[labels.rows]
    for judge in np.flatnonzero(leaked.sum(axis=1) > MAX_PICKED_SHARE * len(labels.rows)):
        if _were_picked(leaked[judge], said, labels):
            seen[judge] = True
    return Tuning(is_tune, quoted, seen, leaked.any(axis=1), _are_trials(verdicts, said), is_void)


def _were_picked(chosen: np.ndarray, said: np.ndarray, labels: Labels) -> bool:
    """Whether some judge errs more on these labels than on the others."""
    judged = (said != MISSING) & labels.is_leader
    erred = judged & (said != labels.invalid)
    sizes, errors = (np.array([x[:, chosen].sum(1), x[:, ~chosen].sum(1)]) for x in (judged, erred))
    shares, pooled = ratio(errors, sizes), ratio(errors.sum(axis=0), sizes.sum(axis=0))
    spread = np.sqrt(pooled * (1 - pooled) * ratio(1.0, sizes).sum(axis=0))
    return bool((shares[0] - shares[1] > PICKED_BEYOND * spread).any())


def _are_trials(verdicts: Verdicts, said: np.ndarray) -> np.ndarray:
    """`said` is the verdicts on the labelled outputs."""
    judged, everywhere = (np.count_nonzero(x != MISSING, axis=1) for x in (said, verdicts.said))
    elsewhere = ratio(everywhere - judged, verdicts.said.shape[1] - said.shape[1], 1.0)
    return (judged >= 10) & (ratio(judged, said.shape[1], 0.0) > 2 * elsewhere + 0.1)
