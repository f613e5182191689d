"""The labelled outputs on which a judge is wrong, and which of two judges is wrong less often."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from judgekit.calibration.estimators.data import AuditData
from judgekit.calibration.stats.agreement import AGREEMENT, paired_difference
from judgekit.calibration.stats.arrays import Clusters
from judgekit.calibration.tables.declaring import whole_table
from judgekit.errors import InputError, quoted
from judgekit.ratings import INVALID, TIED
from judgekit.records import TEXT_COLUMNS

COMPARED = ("kappa", "false_alarm_rate", "miss_rate")


@whole_table(
    "id method judge error length length_bin question reference_answer context output explanation",
    needs_baseline=False,
)
def disagreements(data: AuditData) -> pd.DataFrame:
    """Each labelled output on which a judge and the labels differ, with its texts.

    `error` is `false alarm` or `miss`. An open tie differs from either verdict. Not in audit.json.
    """
    inputs, evidence, bins = data.inputs, data.evidence, data.bins
    population, labels = evidence.population, evidence.sample.labels
    verdict = evidence.verdicts.value[:, labels.rows]
    at, judge = np.nonzero((~np.isnan(verdict) & (verdict != labels.value)).T)
    rows = labels.rows[at]
    outputs = inputs.outputs.iloc[population.source[rows]].reset_index(drop=True)
    cells = np.array(population.cells)[population.cell[rows]]
    table = pd.DataFrame(
        {
            "model": cells[:, 0],
            "task": cells[:, 1],
            "id": outputs["id"],
            "method": outputs["method"].astype(str),
            "judge": np.array(evidence.verdicts.raters)[judge],
            "error": np.where(verdict[judge, at] == INVALID, "false alarm", "miss"),
            "length": outputs["length"],
            "length_bin": np.array(bins.names)[bins.of(population.length[rows])],
            "explanation": "",
            "n": 1,
            "n_human": 1,
            "note": np.where(labels.value[at] == TIED, "the labels are tied", ""),
        }
    )
    # Of duplicates, only the one that was read is sure to have its whole text.
    read = pd.Series(labels.read, population.representative[labels.read]).groupby(level=0).first()
    shown = inputs.outputs.iloc[population.source[read[labels.representative[at]]]].reset_index(
        drop=True
    )
    for name in TEXT_COLUMNS:
        table[name] = shown.get(name, "")
    if "explanation" in inputs.verdicts:
        verdicts = inputs.verdicts[inputs.verdicts["row"].isin(population.source[rows])]
        keys = pd.MultiIndex.from_arrays([population.source[rows], table["judge"]])
        table["explanation"] = verdicts.set_index(["row", "judge"])["explanation"][keys].array
    return table


class Opinion(NamedTuple):
    """One rating of an output, with the reasons that were given for it."""

    rater: str
    role: str  # `judge`, or an annotator's role.
    label: float
    failure: str
    reason: str


def opinions(data: AuditData, ids: pd.Series) -> dict[str, list[Opinion]]:
    """By id: the labels that were given to an output or its duplicates, and then its verdicts."""
    inputs, population = data.inputs, data.population
    if ids.empty:
        return {}
    sources = np.flatnonzero(inputs.outputs["id"].isin(ids))
    names = inputs.outputs["id"].iloc[sources].tolist()
    by_text: dict[int, list[Opinion]] = {}
    columns = ["annotator", "role", "label", "failure", "note"]
    votes = pd.DataFrame({name: data.votes.get(name, "") for name in columns}, data.votes.index)
    # A label that was given alike to several duplicates is one opinion.
    votes = votes.assign(
        text=population.representative[data.votes["row"].to_numpy(int)]
    ).drop_duplicates()
    for *opinion, text in votes.itertuples(index=False):
        by_text.setdefault(text, []).append(Opinion(*opinion))
    representatives = population.representative[population.rows_of(sources)]
    found = {
        row: list(by_text.get(text, ())) for row, text in zip(sources, representatives, strict=True)
    }
    verdicts = inputs.verdicts[inputs.verdicts["row"].isin(sources)].sort_values("judge")
    for one in verdicts.itertuples():
        reason = getattr(one, "explanation", "")
        found[one.row].append(Opinion(one.judge, "judge", one.label, "", reason))
    return dict(zip(names, found.values(), strict=True))


class Compared(NamedTuple):
    differences: pd.DataFrame  # statistic, first, second, estimate, low and high.
    changes: pd.DataFrame  # id, method, change and error.
    n: int
    is_of_tune: bool
    n_quoted: int
    n_unjudged: int


def compared(data: AuditData, first: str, second: str) -> Compared:
    """Two judges on the labels that both have judged and neither quotes: the tune ones, if any."""
    tuning, labels = data.tuning, data.labels
    is_of_tune = bool(tuning.is_tune[labels.rows].any())
    if is_of_tune:
        labels = labels.without(~tuning.is_tune)
    codes = [data.verdicts.raters.index(name) for name in (first, second)]
    verdicts = data.verdicts.value[codes][:, labels.rows]
    is_quoted = tuning.quoted[codes][:, labels.rows].any(axis=0)
    is_unjudged = np.isnan(verdicts).any(axis=0) & ~is_quoted
    if not len(at := np.flatnonzero(~(is_quoted | is_unjudged))):
        raise InputError(
            f"No labelled output has verdicts from both {quoted(first)} and {quoted(second)}, "
            "apart from any that their prompts quote. Run `judgekit judge --labelled`."
        )
    rows, label, verdicts = labels.rows[at], labels.value[at], verdicts[:, at]
    weight, clusters = data.weights_of(labels)[at], Clusters.of(data.population.question[rows])
    own, difference = paired_difference(verdicts, label, weight, clusters, data.settings.seed)
    columns = {"statistic": AGREEMENT.names, "first": own[0], "second": own[1]}
    figures = pd.DataFrame(columns | difference._asdict())
    figures = figures[figures["statistic"].isin(COMPARED)].reset_index(drop=True)

    changed = (verdicts[0] != verdicts[1]) & (label != TIED)
    outputs = data.inputs.outputs.iloc[data.population.source[rows[changed]]]
    changes = (
        outputs[["id", "method"]]
        .astype("str")
        .assign(
            change=np.where(verdicts[1] == label, "mended", "broken")[changed],
            error=np.where(label == INVALID, "miss", "false alarm")[changed],
        )
    )
    n_quoted, n_texts = labels.count(np.flatnonzero(is_quoted)), int(labels.is_representative.sum())
    counts = n_quoted, n_texts - n_quoted - labels.count(at)
    changes = changes.sort_values(["change", "error", "id"], ignore_index=True)
    return Compared(figures, changes, labels.count(at), is_of_tune, *counts)
