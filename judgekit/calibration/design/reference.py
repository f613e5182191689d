"""From annotators' votes to one reference label for each text."""

from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from judgekit.calibration.design.population import Population


@dataclass(frozen=True, eq=False)
class Labels:
    """The outputs whose text has a label, in the population's order. Twins have the same."""

    rows: np.ndarray
    leader: np.ndarray  # Each one's `Population.leader`, which is among the rows.
    invalid: np.ndarray  # The reference label: 1, 0, or a half for an open tie.
    voters: np.ndarray  # How many votes stood behind it before any recheck, with an adjudicator's.
    first_votes: np.ndarray  # Annotators' votes for valid and for invalid, before adjudication.
    is_rechecked: np.ndarray
    before_rechecks: np.ndarray  # What `invalid` would be without them.
    read: np.ndarray  # The outputs to which the labels were given.
    skipped: np.ndarray  # Outputs that were seen, but whose text got no label.

    @property
    def is_leader(self) -> np.ndarray:
        return self.rows == self.leader

    def without(self, is_left_out: np.ndarray) -> "Labels":
        """`is_left_out` is by output, and equal for twins."""
        kept = ~is_left_out[self.rows]
        by_label = [one.name for one in fields(self) if one.name not in ("read", "skipped")]
        parts = {name: getattr(self, name)[..., kept] for name in by_label}
        return Labels(**parts, read=self.read[~is_left_out[self.read]], skipped=self.skipped)

    def count(self, at: np.ndarray) -> int:
        """How many different texts these labels are of."""
        return len(np.unique(self.leader[at]))


def usable_votes(human: pd.DataFrame, population: Population) -> tuple[pd.DataFrame, str]:
    """The votes of one kind, on the population's own rows. Models never vote beside people."""
    cast = human.loc[human["label"].notna(), "kind"]
    kinds = set(cast if len(cast) else human["kind"])
    kind = "model" if kinds == {"model"} else "human"
    votes = human[human["kind"] == kind]
    votes = votes.assign(row=population.rows_of(votes["row"].to_numpy()))
    return votes[votes["row"] >= 0], kind


def reference_labels(votes: pd.DataFrame, population: Population) -> Labels:
    """The adjudicator's label where there is one, and otherwise the majority, with rechecks."""
    own, label, role = (votes[name].to_numpy() for name in ("row", "label", "role"))
    texts, item = np.unique(population.leader[own], return_inverse=True)

    def tally(counted: np.ndarray) -> np.ndarray:
        parts = [item[counted & (label == x)] for x in (1, 0)]
        return np.array([np.bincount(part, minlength=len(texts)) for part in parts])

    opening, again, final = (tally(role == x) for x in ("annotator", "recheck", "adjudicator"))
    # Someone who labelled a text under two ids is still one annotator.
    voter = votes[["annotator", "role"]].assign(item=item, is_blank=np.isnan(label))
    first = tally((role == "annotator") & ~voter.duplicated().to_numpy())
    deciding = np.where(final.any(axis=0), final, opening + again)
    is_rechecked, split = again.sum(axis=0) * opening.sum(axis=0) > 0, first.all(axis=0)
    final_before = final * (split | ~is_rechecked)
    before = np.where(is_rechecked & ~final_before.any(axis=0), opening, deciding)

    # Where disagreements go to an adjudicator, two who agree are a majority of three.
    arbitrated = split.any() and np.mean(final[:, split].sum(axis=0) > 0) >= 0.9
    agreeing_pair = (first.max(axis=0) == 2) & ~split & ~final_before.any(axis=0)
    voters = np.maximum((first + final_before).sum(axis=0) + (agreeing_pair & arbitrated), 1)

    answered = deciding.sum(axis=0) > 0
    rows = population.with_twins(texts[answered])
    at = np.searchsorted(texts, population.leader[rows])
    return Labels(
        rows=rows,
        leader=texts[at],
        invalid=_majority(deciding)[at],
        voters=voters[at],
        first_votes=first[:, at],
        is_rechecked=is_rechecked[at],
        before_rechecks=_majority(before)[at],
        read=np.unique(own[~np.isnan(label)]),
        skipped=np.unique(own[~answered[item]]),
    )


def _majority(votes: np.ndarray) -> np.ndarray:
    return (1 + np.sign(votes[1] - votes[0])) / 2
