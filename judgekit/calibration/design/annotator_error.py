"""How often an annotator errs, and how often a reference label then does."""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, betaincinv

from judgekit.calibration.design.reference import Labels
from judgekit.calibration.design.verdicts import Verdicts
from judgekit.calibration.stats.arrays import ratio

# With fewer double labels than this, their disagreement says less than the assumed error rate.
MIN_DOUBLE_LABELS = 20

# Claims allow for this posterior quantile of the error rate, since it is only an estimate.
ALLOWED_QUANTILE = 0.8


class AnnotatorError(NamedTuple):
    """The chance that one annotator's label is wrong."""

    rate: float
    allowed: float  # For wrongly accepting, which looks like a judge's false alarm.
    allowed_for_misses: float
    double_labels: int
    assumed: bool


def annotator_error(labels: Labels, verdicts: Verdicts, assumed: float) -> AnnotatorError:
    """Two annotators who each err at the rate e disagree at the rate 2e(1 - e).

    People overlook a flaw more often than they invent one, so the outputs that most judges reject
    get a rate of their own, as do those that most accept. Each counts if it exceeds the pooled one.
    """
    for_valid, for_invalid = labels.first_votes
    votes = for_valid + for_invalid
    doubled = (votes > 1) & labels.is_leader
    if doubled.sum() < MIN_DOUBLE_LABELS:
        return AnnotatorError(assumed, assumed, assumed, int(doubled.sum()), assumed=True)
    split = ratio(2 * for_valid * for_invalid, votes * (votes - 1), 0.0)

    def allowed(among: np.ndarray) -> float:
        if among.sum() < MIN_DOUBLE_LABELS / 2:
            return 0.0
        differing, agreeing = split[among].sum(), (1 - split[among]).sum()
        return _from_disagreement(betaincinv(differing + 0.5, agreeing + 0.5, ALLOWED_QUANTILE))

    against = verdicts.majority(labels.rows)
    return AnnotatorError(
        rate=_from_disagreement(split[doubled].mean()),
        allowed=max(allowed(doubled), allowed(doubled & (against > 0))),
        allowed_for_misses=max(allowed(doubled), allowed(doubled & (against < 0))),
        double_labels=int(doubled.sum()),
        assumed=False,
    )


def _from_disagreement(share: float) -> float:
    return float(1 - np.sqrt(max(1 - 2 * share, 0))) / 2


class Readings(NamedTuple):
    """How each label was arrived at. Arrays end in the axis of labels."""

    voters: np.ndarray
    # The chance that a label like it was rechecked, if it was first valid and if it was invalid.
    rechecked: np.ndarray
    adjudicated: float  # The share of the rechecks' disputes that somebody decided.

    def subset(self, at: np.ndarray) -> "Readings":
        return Readings(self.voters[at], self.rechecked[:, at], self.adjudicated)

    def errors(self, rate: np.ndarray) -> np.ndarray:
        """The chances of wrongly ending as valid, and as invalid, if one reading errs at `rate`.

        Without rechecks both are the chance that a majority is wrong, where two voters are as good
        as one. A recheck mends most wrong labels and spoils a few right ones, but only of the kind
        that gets rechecked: so the two chances differ.
        """
        counts, index = np.unique(self.voters, return_inverse=True)
        odd = counts - 1 + counts % 2
        wrong = bdtrc(odd // 2, odd, rate)[:, index]
        lost_dispute = self.adjudicated * rate + (1 - self.adjudicated) / 2
        mended, spoiled = (1 - rate) * (1 - lost_dispute), rate * lost_dispute
        own, other = self.rechecked[:, None], self.rechecked[::-1, None]
        return wrong * (1 - own * mended) + (1 - wrong) * other * spoiled


def readings_of(labels: Labels, verdicts: Verdicts) -> Readings:
    """Rechecks are taken as random among the single labels with the same verdicts and label."""
    is_single, against = labels.voters == 1, verdicts.majority(labels.rows) + 1
    rechecked = np.zeros((2, len(labels.rows)))
    for first in (0, 1):
        alike = is_single & labels.is_leader & (labels.before_rechecks == first)
        done, due = (np.bincount(against, x, 3) for x in (alike & labels.is_rechecked, alike))
        rechecked[first] = ratio(done, due, 0.0)[against] * is_single
    changed = labels.is_rechecked & labels.is_leader & (labels.invalid != labels.before_rechecks)
    is_open = changed & (labels.invalid == 0.5)
    return Readings(labels.voters, rechecked, 1 - float(ratio(is_open.sum(), changed.sum(), 0.0)))
