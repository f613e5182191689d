"""Weights when some outputs have the same text, and so share one label."""

import numpy as np
import pandas as pd

from judgekit.calibration.design.population import Population
from judgekit.calibration.design.reference import Labels
from judgekit.calibration.design.strata import Profiles
from judgekit.calibration.design.weights import Design, Weights, label_weights


def text_weights(
    population: Population, profiles: Profiles, labels: Labels, design: Design | None
) -> Weights:
    """`label_weights` for every output of a labelled text, whichever of them was drawn.

    A text of m outputs had m chances to be drawn, or one if the draw knew them for k = m copies.
    With p the drawn output's probability, its text stands for::

        d = (1 / (k p) - 1) k / m

    unlabelled ones, or for none if it was drawn twice. On average that is its chance of having no
    label, whatever the other outputs' probabilities. It is a form of weight sharing: Lavallee
    (2007), Indirect Sampling.

    Args:
        population: The outputs, with their twins.
        profiles: The kinds of output among them.
        labels: The labelled texts.
        design: The draw, if it is known.
    """
    by_output = label_weights(profiles, labels.read, design)
    if not population.has_twins:
        return by_output

    if design is None:
        drawn = pd.DataFrame({"row": labels.read, "probability": 1 / (1 + by_output.stands_for)})
        drawn = drawn.assign(copies=1, stratum=pd.Categorical([""] * len(drawn)))
    else:
        drawn = design.drawn
    chances = np.bincount(population.leader, ~by_output.had_no_chance)
    texts = _drawn_texts(population, drawn[~by_output.had_no_chance[drawn["row"]]], chances)
    rows = population.with_twins(texts.index.to_numpy())
    shared = texts.loc[population.leader[rows]].assign(row=rows)
    ineligible = np.flatnonzero(chances[population.leader] == 0)
    weights = label_weights(profiles, labels.rows, Design(shared, ineligible), by_output.stratum)
    weights.selective[ineligible] = by_output.selective[ineligible]
    return weights


def _drawn_texts(population: Population, drawn: pd.DataFrame, chances: np.ndarray) -> pd.DataFrame:
    """By leader, each drawn text's stratum, and 1 / (1 + d) as its probability."""
    leader = population.leader[drawn["row"]]
    # A copy whose text was replaced since the draw is a copy no more.
    copies = np.minimum(drawn["copies"].to_numpy(), np.bincount(population.leader)[leader])
    times_drawn, share = np.bincount(leader)[leader], np.minimum(copies / chances[leader], 1)
    odds = np.maximum(1 / (copies * drawn["probability"].to_numpy()) - 1, 0)
    texts = drawn.assign(probability=1 / (1 + odds * share * (times_drawn == 1))).set_axis(leader)
    return texts[~texts.index.duplicated()]
