"""The outputs that a draw may choose from, with what is known of them before any label."""

import numpy as np
import pandas as pd

from judgekit.errors import InputError
from judgekit.options import AuditOptions
from judgekit.ratings import INVALID, TIED, VALID, Ratings
from judgekit.records import Inputs

BINS = ("short", "medium", "long")

# The share of each judge's verdicts that is taken to be wrong until labels tell more.
ASSUMED_JUDGE_ERROR = 0.05
# Without any verdict, a baseline is taken to be mostly valid and the other methods unknown.
UNJUDGED_BASELINE, UNJUDGED_OTHERS = 0.85, 0.5


def candidates_of(
    inputs: Inputs, settings: AuditOptions, judge_error: float = ASSUMED_JUDGE_ERROR
) -> pd.DataFrame:
    """The right answers, indexed by their row in the outputs.

    `probability` is that of being valid, and `text` is a code that duplicates share.
    """
    outputs, verdicts = inputs.outputs, inputs.verdicts
    scale, ratings = settings.rating_scale, Ratings.from_table(verdicts, "judge", len(outputs))
    if not scale.is_binary:
        ratings = ratings.averaged().halved()
    accepted, rejected = (np.sum(ratings.value == level, axis=0) for level in (VALID, INVALID))
    length = outputs["length"] - outputs.get("opponent_length", 0)
    names = [outputs[name].astype(str) for name in ("model", "task") if name in outputs]
    table = pd.DataFrame({"method": outputs["method"].astype(str)})
    table["cell"] = names[0] + ", " + names[1] if len(names) == 2 else next(iter(names), "")
    table = table.assign(length=length, accepted=accepted, rejected=rejected)
    table["text"] = outputs.get("text_code", table.index)
    if "answer_correct" in outputs:
        table = table[outputs["answer_correct"] == 1]
    if table.empty:
        raise InputError("No output has a right answer, so there is nothing to label.")
    verdicts_in_words = np.array(["unjudged", "accepted", "rejected", "disputed"])
    if not scale.is_binary:
        verdicts_in_words = np.array(["unjudged", "rated higher", "rated lower"])
    edges = np.quantile(table["length"], [1 / 3, 2 / 3], method="lower")
    pooled = list(filter(settings.pools, outputs["method"].cat.categories))
    sides = [table["method"] == settings.baseline, table["method"].isin(pooled)]
    table = table.assign(side=np.select(sides, ["baseline", "compressed"], "control"))
    if scale.is_pairwise:  # A pair's label bears on both its systems, so neither is favoured.
        table["side"] = "control"
    table["verdict"] = verdicts_in_words[(table["accepted"] > 0) + 2 * (table["rejected"] > 0)]
    table["bin"] = np.array(BINS)[np.searchsorted(edges, table["length"])]
    # How much grades will vary is unknown, so every stratum is taken to vary alike.
    probability = _probability_valid(table, judge_error) if scale.is_binary else TIED
    return table.assign(probability=probability)


def _probability_valid(table: pd.DataFrame, assumed_error: float) -> np.ndarray:
    """From each method's verdicts and the output's own, by Bayes' rule.

    Judges who disagree cannot all be as good as was assumed, so that raises their error rate.
    """
    votes = table["accepted"] + table["rejected"]
    split = (2 * table["accepted"] * table["rejected"] / (votes * (votes - 1)))[votes > 1]
    from_disagreement = (1 - np.sqrt(max(1 - 2 * split.mean(), 0.01))) / 2 if len(split) else 0
    error = max(assumed_error, from_disagreement)
    acceptance = (table["accepted"] / votes).groupby(table["method"]).transform("mean")
    prior = ((acceptance - error) / (1 - 2 * error)).clip(0.03, 0.97)
    unjudged = np.where(table["side"] == "baseline", UNJUDGED_BASELINE, UNJUDGED_OTHERS)
    prior = prior.fillna(pd.Series(unjudged, table.index))
    # Judges share their mistakes, so several count as the square root of their number.
    evidence = (table["accepted"] - table["rejected"]) / np.sqrt(votes.clip(lower=1))
    odds = prior / (1 - prior) * ((1 - error) / error) ** evidence
    return (odds / (1 + odds)).to_numpy()
