"""The labelled outputs, those on which a judge is wrong, and which of two judges errs less."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from judgekit.calibration.estimators.data import AuditData
from judgekit.calibration.stats.agreement import AGREEMENT, paired_difference
from judgekit.calibration.stats.arrays import Clusters
from judgekit.calibration.tables.declaring import whole_table
from judgekit.errors import InputError, quoted
from judgekit.ratings import INVALID, TIED, Number, Scale
from judgekit.records import TEXT_COLUMNS

COMPARED = ("kappa", "false_alarm_rate", "miss_rate")


@whole_table(
    "id method judge error length length_bin question reference_answer context output explanation",
    needs_baseline=False,
)
def disagreements(data: AuditData) -> pd.DataFrame:
    """Each labelled output on which a judge and the labels differ, with its texts.

    `error` is `false alarm` if the judge rates the output, or a pair's a, below its label, and
    `miss` if above. Ratings differ if they are half a level or more apart, so an open tie differs
    from either verdict. Not in audit.json.
    """
    inputs, evidence, bins = data.inputs, data.evidence, data.bins
    population, labels = evidence.population, evidence.sample.labels
    verdict = evidence.verdicts.value[:, labels.rows]
    errs = differ(verdict, labels.value, data.scale) & ~population.is_mirror[labels.rows]
    at, judge = np.nonzero(errs.T)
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
            "error": np.where(verdict[judge, at] < labels.value[at], "false alarm", "miss"),
            "length": outputs["length"],
            "length_bin": np.array(bins.names)[bins.of(population.length[rows])],
            "explanation": "",
            "n": 1,
            "n_human": 1,
            "note": np.where(
                data.scale.is_binary & (labels.value[at] == TIED), "the labels are tied", ""
            ),
        }
    )
    shown = inputs.outputs.iloc[_sources_of_texts(data)[at]].reset_index(drop=True)
    for name in TEXT_COLUMNS:
        table[name] = shown.get(name, "")
    if "explanation" in inputs.verdicts:
        verdicts = inputs.verdicts[inputs.verdicts["row"].isin(population.source[rows])]
        keys = pd.MultiIndex.from_arrays([population.source[rows], table["judge"]])
        table["explanation"] = verdicts.set_index(["row", "judge"])["explanation"][keys].array
    return table


def differ(first: Number, second: Number, scale: Scale) -> bool | np.ndarray:
    """Whether two ratings are half a level or more apart. A missing one differs from none."""
    return abs(first - second) * (len(scale.levels) - 1) > 0.5 - 1e-6


def _sources_of_texts(data: AuditData) -> np.ndarray:
    """For each of the labels' rows, the row of the input that has its texts.

    Of duplicates, only the one that was read is sure to have its whole text.
    """
    population, labels = data.population, data.labels
    read = pd.Series(labels.read, population.representative[labels.read]).groupby(level=0).first()
    return population.source[read[labels.representative].to_numpy(int)]


class Opinion(NamedTuple):
    """One rating of an output, with the reasons that were given for it."""

    rater: str
    role: str  # `judge`, or an annotator's role.
    label: float
    failure: str
    reason: str


def labelled_outputs(data: AuditData) -> pd.DataFrame:
    """A row for each output or pair that has a label, its own or a duplicate's.

    Besides the input's names, length and texts, where an absent one is empty, the columns are:
        label: The reference label. It is NaN if the output is not audited, as a wrong answer is.
        is_duplicate: Whether the label was given only to another output with the same text.
        length_bin: The name of its bin.
        opinions: The labels that were given to it or its duplicates, and then its verdicts.
    """
    outputs, population, labels = data.inputs.outputs, data.population, data.labels
    votes = data.votes if data.inputs.human is None else data.inputs.human
    votes = votes[votes["kind"] == data.label_kind]
    read = votes["row"][votes["label"].notna()].to_numpy(int)
    unaudited = np.unique(read[population.rows_of(read) < 0])
    at = np.flatnonzero(~population.is_mirror[labels.rows])
    sources = np.append(population.source[labels.rows[at]], unaudited)
    own = outputs.iloc[sources].reset_index(drop=True)
    shown = outputs.iloc[np.append(_sources_of_texts(data)[at], unaudited)].reset_index(drop=True)
    table = own[["id", "length"]].assign(
        label=np.append(labels.value[at], np.full(len(unaudited), np.nan)),
        is_duplicate=~np.isin(sources, read),
        length_bin=np.array(data.bins.names)[data.bins.of(own["length"].to_numpy())],
        opinions=pd.Series(_opinions(data, votes, sources), dtype=object),
    )
    names = own.reindex(columns=["method", "opponent", "model", "task", "question_id"])
    texts = shown.reindex(columns=[*TEXT_COLUMNS, "opponent_output"])
    return table.join(names.join(texts).astype("str").fillna(""))


def _opinions(data: AuditData, votes: pd.DataFrame, sources: np.ndarray) -> list[list[Opinion]]:
    """The votes and the verdicts on each of these rows of the input."""
    population, verdicts = data.population, data.inputs.verdicts
    text_of = np.arange(len(data.inputs.outputs))
    text_of[population.source] = population.source[population.representative]
    columns = ["annotator", "role", "label", "failure", "note"]
    given = pd.DataFrame({name: votes.get(name, "") for name in columns}, votes.index)
    # A label that was given alike to several duplicates is one opinion.
    given = given.assign(text=text_of[votes["row"].to_numpy(int)]).drop_duplicates()
    by_text: dict[int, list[Opinion]] = {}
    for *opinion, text in given.to_numpy(dtype=object).tolist():
        by_text.setdefault(text, []).append(Opinion(*opinion))
    found = {row: list(by_text.get(int(text_of[row]), ())) for row in sources}
    verdicts = verdicts[verdicts["row"].isin(sources)].sort_values("judge")
    verdicts = verdicts.reindex(columns=["row", "judge", "label", "explanation"], fill_value="")
    for row, judge, label, reason in verdicts.to_numpy(dtype=object).tolist():
        found[row].append(Opinion(judge, "judge", label, "", reason))
    return list(found.values())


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
