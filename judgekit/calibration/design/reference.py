"""From annotators' votes to one reference label for each output, and how often they err."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtrc, betaincinv

from judgekit.calibration.design.population import Population
from judgekit.calibration.design.verdicts import ACCEPTED, REJECTED, Verdicts
from judgekit.calibration.stats.arrays import ratio

# With fewer double labels than this, their disagreement says less than the assumed error rate.
MIN_DOUBLE_LABELS = 20

# Claims allow for this posterior quantile of the error rate, since it is only an estimate.
ALLOWED_QUANTILE = 0.8


@dataclass(frozen=True, eq=False)
class Labels:
    """The labelled outputs, in the population's order."""

    rows: np.ndarray
    invalid: np.ndarray  # The reference label: 1, 0, or a half for an open tie.
    voters: np.ndarray  # How many votes stand behind it, with an adjudicator's.
    first_votes: np.ndarray  # Annotators' votes for valid and for invalid, before adjudication.
    skipped: np.ndarray  # Outputs that were seen but got no label.


class AnnotatorError(NamedTuple):
    """The chance that one annotator's label is wrong."""

    rate: float
    allowed: float  # For wrongly accepting, which looks like a judge's false alarm.
    allowed_for_misses: float
    double_labels: int
    assumed: bool


def usable_votes(human: pd.DataFrame, population: Population) -> tuple[pd.DataFrame, str]:
    """The votes of one kind, on the population's own rows. Models never vote beside people."""
    cast = human.loc[human["label"].notna(), "kind"]
    kinds = set(cast if len(cast) else human["kind"])
    kind = "model" if kinds == {"model"} else "human"
    votes = human[human["kind"] == kind]
    votes = votes.assign(row=population.rows_of(votes["row"].to_numpy()))
    return votes[votes["row"] >= 0], kind


def reference_labels(votes: pd.DataFrame) -> Labels:
    """The adjudicator's label where there is one, and otherwise the majority."""
    seen, item = np.unique(votes["row"].to_numpy(), return_inverse=True)
    label, decides = votes["label"].to_numpy(), (votes["role"] == "adjudicator").to_numpy()
    first, final = (
        np.array([np.bincount(item[role & (label == x)], minlength=len(seen)) for x in (1, 0)])
        for role in (~decides, decides)
    )
    deciding = np.where(final.any(axis=0), final, first)
    answered = deciding.any(axis=0)
    # Where disagreements go to an adjudicator, two who agree are a majority of three.
    split = first.all(axis=0)
    arbitrated = split.any() and np.mean(final[:, split].sum(axis=0) > 0) >= 0.9
    agreeing_pair = (first.max(axis=0) == 2) & ~split & ~final.any(axis=0)
    return Labels(
        rows=seen[answered],
        invalid=(1 + np.sign(deciding[1] - deciding[0]))[answered] / 2,
        voters=((first + final).sum(axis=0) + (agreeing_pair & arbitrated))[answered],
        first_votes=first[:, answered],
        skipped=seen[~answered],
    )


def annotator_error(labels: Labels, verdicts: Verdicts, assumed: float) -> AnnotatorError:
    """Two annotators who each err at the rate e disagree at the rate 2e(1 - e).

    People overlook a flaw more often than they invent one, so the outputs that most judges reject
    get a rate of their own, as do those that most accept. Each counts if it exceeds the pooled one.
    """
    for_valid, for_invalid = labels.first_votes
    votes = for_valid + for_invalid
    doubled = votes > 1
    if doubled.sum() < MIN_DOUBLE_LABELS:
        return AnnotatorError(assumed, assumed, assumed, int(doubled.sum()), assumed=True)
    split = ratio(2 * for_valid * for_invalid, votes * (votes - 1), 0.0)

    def allowed(among: np.ndarray) -> float:
        if among.sum() < MIN_DOUBLE_LABELS / 2:
            return 0.0
        differing, agreeing = split[among].sum(), (1 - split[among]).sum()
        return _from_disagreement(betaincinv(differing + 0.5, agreeing + 0.5, ALLOWED_QUANTILE))

    said = verdicts.said[:, labels.rows]
    against = (said == REJECTED).sum(axis=0) - (said == ACCEPTED).sum(axis=0)
    return AnnotatorError(
        rate=_from_disagreement(split[doubled].mean()),
        allowed=max(allowed(doubled), allowed(doubled & (against > 0))),
        allowed_for_misses=max(allowed(doubled), allowed(doubled & (against < 0))),
        double_labels=int(doubled.sum()),
        assumed=False,
    )


def _from_disagreement(share: float) -> float:
    return float(1 - np.sqrt(max(1 - 2 * share, 0))) / 2


def reference_error(error: np.ndarray, voters: np.ndarray) -> np.ndarray:
    """The chance that a majority is wrong. With ties halved, two voters are as good as one."""
    odd = voters - 1 + voters % 2
    return bdtrc(odd // 2, odd, error)
