"""From annotators' votes to one reference label for each output, and how often they slip."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtrc, betaincinv

from judgekit.calibration.arrays import ratio
from judgekit.calibration.population import Population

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


class SlipRate(NamedTuple):
    """The chance that one annotator's label is wrong."""

    rate: float
    allowed: float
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
    return Labels(
        rows=seen[answered],
        invalid=(1 + np.sign(deciding[1] - deciding[0]))[answered] / 2,
        voters=(first + final).sum(axis=0)[answered],
        first_votes=first[:, answered],
        skipped=seen[~answered],
    )


def slip_rate(labels: Labels, assumed: float) -> SlipRate:
    """Two annotators who each slip at the rate e disagree at the rate 2e(1 - e)."""
    for_valid, for_invalid = labels.first_votes
    votes = for_valid + for_invalid
    doubles = int(np.sum(votes > 1))
    split = float(ratio(2 * for_valid * for_invalid, votes * (votes - 1), 0.0).sum())
    seen = _from_disagreement(split / max(doubles, 1))
    if doubles < MIN_DOUBLE_LABELS:
        return SlipRate(assumed, assumed, doubles, assumed=True)
    high = betaincinv(split + 0.5, doubles - split + 0.5, ALLOWED_QUANTILE)
    return SlipRate(seen, _from_disagreement(high), doubles, assumed=False)


def _from_disagreement(share: float) -> float:
    return float(1 - np.sqrt(max(1 - 2 * share, 0))) / 2


def reference_error(slip: np.ndarray, voters: np.ndarray) -> np.ndarray:
    """The chance that a majority is wrong. With ties halved, two voters are as good as one."""
    odd = voters - 1 + voters % 2
    return bdtrc(odd // 2, odd, slip)
