"""From annotators' votes to one reference label for each text, and how often that label errs."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtrc, betaincinv

from judgekit.calibration.design.population import Population
from judgekit.calibration.stats.arrays import ratio
from judgekit.ratings import BINARY, INVALID, TIED, VALID, Ratings, Scale

# With fewer double labels than this, their disagreement says less than the assumed error rate.
MIN_DOUBLE_LABELS = 20
# Claims allow for this posterior quantile of the error rate, since it is only an estimate.
ALLOWED_QUANTILE = 0.8
# Where nothing measures it, a finding is provisional if this error rate could explain it. Real
# annotators of two public data sets err on 18% and 24% of outputs.
UNMEASURED_ERROR = 0.2
MOST_ERROR = 0.499  # At a half, labels would say nothing.


@dataclass(frozen=True, eq=False)
class Labels:
    """The outputs whose text has a reference label. Duplicates of a text have the same label.

    All attributes but the last two have an entry for each such output, in the population's order.

    Attributes:
        rows: The outputs.
        representative: The one among each output's duplicates that stands in for their text.
        value: The reference label, from 0 to 1. On the binary scale, a half is an open tie.
        voters: How many votes stood behind it before any recheck, counting an adjudicator's.
        first_votes: The annotators' votes for valid and for invalid, before any adjudication.
        is_rechecked: Whether somebody read the text again, because the judges disagreed.
        before_rechecks: What `value` would be without that.
        read: The outputs to which the labels were given, without their duplicates.
        skipped: The outputs that somebody saw, but whose text got no label.
    """

    rows: np.ndarray
    representative: np.ndarray
    value: np.ndarray
    voters: np.ndarray
    first_votes: np.ndarray
    is_rechecked: np.ndarray
    before_rechecks: np.ndarray
    read: np.ndarray
    skipped: np.ndarray

    @property
    def is_representative(self) -> np.ndarray:
        """True once for each text."""
        return self.rows == self.representative

    def without(self, is_left_out: np.ndarray) -> "Labels":
        """`is_left_out` has an entry for every output, which is the same for duplicates."""
        kept = ~is_left_out[self.rows]
        by_label = [one.name for one in fields(self) if one.name not in ("read", "skipped")]
        parts = {name: getattr(self, name)[..., kept] for name in by_label}
        return Labels(**parts, read=self.read[~is_left_out[self.read]], skipped=self.skipped)

    def count(self, at: np.ndarray) -> int:
        """How many different texts the labels at these positions are of."""
        return len(np.unique(self.representative[at]))

    def decided(self, n_outputs: int) -> np.ndarray:
        """A label for every output, which is NaN where there is none or the votes are tied."""
        value = np.full(n_outputs, np.nan)
        value[self.rows] = np.where(self.value == TIED, np.nan, self.value)
        return value


def usable_votes(human: pd.DataFrame, population: Population) -> tuple[pd.DataFrame, str]:
    """The votes on the population's outputs, and their kind. Models never vote beside people."""
    cast = human.loc[human["label"].notna(), "kind"]
    kinds = set(cast if len(cast) else human["kind"])
    kind = "model" if kinds == {"model"} else "human"
    votes = human[human["kind"] == kind]
    votes = votes.assign(row=population.rows_of(votes["row"].to_numpy()))
    return votes[votes["row"] >= 0], kind


def reference_labels(votes: pd.DataFrame, population: Population, scale: Scale = BINARY) -> Labels:
    """The adjudicator's label where there is one, and otherwise that of all votes and rechecks.

    That is their majority on the binary scale, and their mean on the others.

    Args:
        votes: A row for each vote, with its output's `row`, `annotator`, `role` and `label`.
        population: The outputs. Duplicates of a text pool their votes.
        scale: That of the labels.
    """
    output, label, role = (votes[name].to_numpy() for name in ("row", "label", "role"))
    texts, text = np.unique(population.representative[output], return_inverse=True)

    def tally(is_counted: np.ndarray) -> np.ndarray:
        """The votes for the best and the worst level on each text. Any other is split."""
        cast = is_counted & ~np.isnan(label)
        parts = label[cast], 1 - label[cast]
        return np.array([np.bincount(text[cast], part, len(texts)) for part in parts])

    def decided(votes: np.ndarray) -> np.ndarray:
        for_best, for_worst = votes
        if scale.is_binary:
            return (1 + np.sign(for_best - for_worst)) / 2
        return ratio(for_best, for_best + for_worst)

    opening, again, final = (tally(role == x) for x in ("annotator", "recheck", "adjudicator"))
    # Someone who labelled a text under two ids is still one annotator.
    voter = votes[["annotator", "role"]].assign(text=text, is_blank=np.isnan(label))
    first = tally((role == "annotator") & ~voter.duplicated().to_numpy())
    deciding = np.where(final.any(axis=0), final, opening + again)
    is_rechecked, is_split = again.sum(axis=0) * opening.sum(axis=0) > 0, first.min(axis=0) > 0
    # An adjudicator who settled a recheck's dispute would not have been asked without it.
    final_before = final * (is_split | ~is_rechecked)
    before = np.where(is_rechecked & ~final_before.any(axis=0), opening, deciding)

    # Where disagreements go to an adjudicator, two who agree are a majority of three.
    is_arbitrated = is_split.any() and np.mean(final[:, is_split].any(axis=0)) >= 0.9
    is_agreeing_pair = (first.max(axis=0) == 2) & ~is_split & ~final_before.any(axis=0)
    voters = np.maximum((first + final_before).sum(axis=0) + (is_agreeing_pair & is_arbitrated), 1)

    is_answered = deciding.sum(axis=0) > 0
    rows = population.with_duplicates(texts[is_answered])
    at = np.searchsorted(texts, population.representative[rows])
    return Labels(
        rows=rows,
        representative=texts[at],
        value=decided(deciding)[at],
        voters=voters[at].round().astype(int),
        first_votes=first[:, at],
        is_rechecked=is_rechecked[at],
        before_rechecks=decided(before)[at],
        read=np.unique(output[~np.isnan(label)]),
        skipped=np.unique(output[~is_answered[text]]),
    )


class AnnotatorError(NamedTuple):
    """The probability that one annotator's label is wrong.

    Attributes:
        rate: Its estimate.
        limit: The most that claims about rates and gaps allow for.
        allowed: The same for wrongly accepting, which looks like a false alarm.
        allowed_for_misses: The same for wrongly rejecting, which looks like a judge's miss.
        double_labels: How many texts two people labelled.
        assumed: Whether those are too few, so that the rate is the option `annotator_error`.
    """

    rate: float
    limit: float
    allowed: float
    allowed_for_misses: float
    double_labels: int
    assumed: bool

    def note(self, allowed: float) -> str:
        basis = "assumed" if self.assumed else f"from {self.double_labels} double labels"
        return f"allows for label errors up to {allowed:.1%} ({basis})"


def annotator_error(
    labels: Labels, verdicts: Ratings, assumed: float, scale: Scale
) -> AnnotatorError:
    """Estimate it from double labels. Two who each err at the rate e disagree at 2e(1 - e).

    People overlook a flaw more often than they invent one, so the outputs that most judges reject
    get a rate of their own, as do those that most accept. Each counts if it exceeds the pooled one.

    Grades and preferences have no true level to miss. Their target is the mean over annotators,
    whose differences are noise that the intervals already hold.
    """
    for_valid, for_invalid = labels.first_votes
    votes = for_valid + for_invalid
    is_doubled = (votes.round() > 1) & labels.is_representative
    if not scale.is_binary:
        n_doubled = int(is_doubled.sum()) // (2 if scale.is_pairwise else 1)
        return AnnotatorError(0.0, 0.0, 0.0, 0.0, n_doubled, assumed=False)
    if is_doubled.sum() < MIN_DOUBLE_LABELS:
        return AnnotatorError(
            assumed, assumed, assumed, assumed, int(is_doubled.sum()), assumed=True
        )
    disagreement = ratio(2 * for_valid * for_invalid, votes * (votes - 1), 0.0)

    def allowed(among: np.ndarray) -> float:
        if among.sum() < MIN_DOUBLE_LABELS / 2:
            return 0.0
        differing, agreeing = disagreement[among].sum(), (1 - disagreement[among]).sum()
        return _error_rate(betaincinv(differing + 0.5, agreeing + 0.5, ALLOWED_QUANTILE))

    majority = verdicts.majority(labels.rows)
    return AnnotatorError(
        rate=_error_rate(disagreement[is_doubled].mean()),
        limit=allowed(is_doubled),
        allowed=max(allowed(is_doubled), allowed(is_doubled & (majority < 0))),
        allowed_for_misses=max(allowed(is_doubled), allowed(is_doubled & (majority > 0))),
        double_labels=int(is_doubled.sum()),
        assumed=False,
    )


def _error_rate(disagreement: float) -> float:
    return float(1 - np.sqrt(max(1 - 2 * disagreement, 0))) / 2


class LabelErrors(NamedTuple):
    """The probabilities that reference labels are wrong, as error rates by labels."""

    wrongly_valid: np.ndarray
    wrongly_invalid: np.ndarray


class LabelProcess(NamedTuple):
    """How each reference label was arrived at, which decides how often it is wrong.

    Attributes:
        voters: As in `Labels`.
        rechecked_if_valid: The probability of a recheck, for a label like it that was first valid.
        rechecked_if_invalid: The same for one that was first invalid.
        adjudicated: The share of the rechecks' disputes that somebody decided.
    """

    voters: np.ndarray
    rechecked_if_valid: np.ndarray
    rechecked_if_invalid: np.ndarray
    adjudicated: float

    def subset(self, at: np.ndarray) -> "LabelProcess":
        by_label = self.voters[at], self.rechecked_if_valid[at], self.rechecked_if_invalid[at]
        return LabelProcess(*by_label, self.adjudicated)

    def errors(self, rate: np.ndarray | float) -> LabelErrors:
        """Equation 14, if one reading errs at `rate`. Several rates give a row each.

        Without rechecks, both are the probability that a majority is wrong, where two voters are as
        good as one. A recheck mends most wrong labels and spoils a few right ones, but only of the
        kind that gets rechecked. So the two probabilities differ.
        """
        rate = np.reshape(rate, (-1, 1))
        counts, index = np.unique(self.voters, return_inverse=True)
        odd = counts - 1 + counts % 2
        wrong = bdtrc(odd // 2, odd, rate)[:, index]
        lost_dispute = self.adjudicated * rate + (1 - self.adjudicated) / 2
        mended, spoiled = (1 - rate) * (1 - lost_dispute), rate * lost_dispute
        if_valid, if_invalid = self.rechecked_if_valid, self.rechecked_if_invalid
        return LabelErrors(
            wrongly_valid=wrong * (1 - if_valid * mended) + (1 - wrong) * if_invalid * spoiled,
            wrongly_invalid=wrong * (1 - if_invalid * mended) + (1 - wrong) * if_valid * spoiled,
        )


def label_process(labels: Labels, verdicts: Ratings) -> LabelProcess:
    """Rechecks are taken as random among the single labels with the same verdicts and label."""
    is_single, majority = labels.voters == 1, verdicts.majority(labels.rows) + 1

    def rechecked(first_label: float) -> np.ndarray:
        alike = is_single & labels.is_representative & (labels.before_rechecks == first_label)
        done, due = (np.bincount(majority, x, 3) for x in (alike & labels.is_rechecked, alike))
        return ratio(done, due, 0.0)[majority] * is_single

    is_changed = labels.value != labels.before_rechecks
    is_disputed = labels.is_rechecked & labels.is_representative & is_changed
    left_open = ratio(np.sum(is_disputed & (labels.value == TIED)), is_disputed.sum(), 0.0)
    return LabelProcess(labels.voters, rechecked(VALID), rechecked(INVALID), 1 - float(left_open))
