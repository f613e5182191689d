"""All that was said of the labelled outputs, and which judge was nearest."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from judgekit.calibration.design.verdicts import MISSING
from judgekit.calibration.estimators.data import AuditData, shared
from judgekit.calibration.stats.clusters import Clusters
from judgekit.calibration.stats.paired_judges import paired_difference


class Reading(NamedTuple):
    reader: str
    role: str  # `judge`, or an annotator's role.
    label: float
    failure: str
    reason: str


def readings(data: AuditData, ids: pd.Series) -> dict[str, list[Reading]]:
    """By id: the labels that were given to an output or its twins, and then its verdicts."""
    inputs, population = data.inputs, data.population
    if ids.empty:
        return {}
    sources = np.flatnonzero(inputs.outputs["id"].isin(ids))
    names = inputs.outputs["id"].iloc[sources].tolist()
    by_text: dict[int, list[Reading]] = {}
    columns = ["annotator", "role", "label", "failure", "note"]
    votes = pd.DataFrame({name: data.votes.get(name, "") for name in columns}, data.votes.index)
    # A label that was given alike to several twins is one reading.
    votes = votes.assign(text=population.leader[data.votes["row"].to_numpy(int)]).drop_duplicates()
    for *said, text in votes.itertuples(index=False):
        by_text.setdefault(text, []).append(Reading(*said))
    leaders = population.leader[population.rows_of(sources)]
    found = {row: list(by_text.get(text, ())) for row, text in zip(sources, leaders, strict=True)}
    verdicts = inputs.verdicts[inputs.verdicts["row"].isin(sources)].sort_values("judge")
    for one in verdicts.itertuples():
        reason = getattr(one, "explanation", "")
        found[one.row].append(Reading(one.judge, "judge", one.label, "", reason))
    return dict(zip(names, found.values(), strict=True))


@shared
def is_nearer(data: AuditData, first: str, second: str) -> bool:
    """Whether the first's kappa is clearly the higher, on the labels that can test both."""
    codes = [data.verdicts.judges.index(name) for name in (first, second)]
    labels = data.labels.without(np.logical_or(*data.tuning.seen[codes]))
    said = data.verdicts.said[codes][:, labels.rows]
    at = np.flatnonzero((said != MISSING).all(axis=0))
    if len(np.unique(labels.invalid[at])) < 2:
        return False
    clusters = Clusters.of(data.population.question[labels.rows[at]])
    weight, seed = data.weights_of(labels)[at], data.settings.seed
    _, difference = paired_difference(said[:, at], labels.invalid[at], weight, clusters, seed)
    return bool(difference.high[0] < 0)
