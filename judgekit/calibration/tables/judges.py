"""Two further tests of a judge: whether it favours a position, and can replace the annotators."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr

from judgekit.calibration.design.population import Cells
from judgekit.calibration.estimators.data import AuditData, shared
from judgekit.calibration.notes import Row
from judgekit.calibration.stats.arrays import ratio
from judgekit.calibration.stats.intervals import ALPHA, observed_mean
from judgekit.calibration.tables.declaring import table_by_domain, whole_table
from judgekit.ratings import Ratings
from judgekit.records import ALL

FEWEST_ANNOTATORS, FEWEST_SHARED_ITEMS = 3, 30
CONSTANT_PASSES = "a judge that always gives the same rating passes too, so the test shows nothing"
_ROUNDING = 1e-9


@table_by_domain(
    "judge estimate low high flip_rate",
    internal="is_clear",
    needs_baseline=False,
    scales=("pairwise",),
)
def position_bias(data: AuditData, cells: Cells) -> Iterator[Row]:
    """A judge's mean score for whichever output came first, less a half. It needs no labels.

    It is measured on the pairs that the judge saw in both orders. `flip_rate` is the share of those
    on which it changed its verdict.
    """
    population = data.population
    domain = population.domain(cells, population.whole.methods)
    a_first, b_first = (one.value[:, domain.rows] for one in _by_order(data))
    has_both = ~np.isnan(a_first + b_first) & ~population.is_mirror[domain.rows]
    for_the_first = np.where(has_both, (a_first + 1 - b_first) / 2, 0)
    total, mass = map(domain.sum_by_question, (for_the_first, has_both.astype(float)))
    mean = observed_mean(total, mass, domain.clusters.questions).estimate
    interval, adjusted = mean.interval(), mean.interval(ALPHA / len(has_both))
    n, flips = has_both.sum(axis=1), np.sum(has_both & (a_first != b_first), axis=1)
    for at, judge in enumerate(data.verdicts.raters):
        row: Row = {name: value - 0.5 for name, value in interval.row(at).items()}
        row["is_clear"] = bool(adjusted.low[at] > 0.5 or adjusted.high[at] < 0.5)
        row["note"] = "" if n[at] else "this judge saw no pair in both orders"
        yield row | {"judge": judge, "n": n[at], "flip_rate": float(ratio(flips[at], n[at]))}


@shared
def _by_order(data: AuditData) -> list[Ratings]:
    """The verdicts when a was shown first, and when b was."""
    table, population = data.inputs.verdicts, data.population
    orders = (table.assign(label=table[name]) for name in ("a_first", "b_first"))
    return [
        Ratings.from_table(one, "judge", len(population)).subset(population.source)
        for one in orders
    ]


class _AltTest(NamedTuple):
    winning_rate: float
    advantage_probability: float
    annotators: int

    @property
    def passes(self) -> bool:
        return self.winning_rate >= 0.5


@whole_table("judge winning_rate advantage_probability verdict annotators", needs_baseline=False)
def replacement(data: AuditData) -> Iterator[Row]:
    """The alt-test of whether a judge can replace the annotators: `pass`, `fail`, `uninformative`.

    `winning_rate` is the share of the `annotators` whom it could replace, and it passes at a half.
    `advantage_probability` is how often it agrees with the others at least as well as one of them
    does. A test that a constant judge passes is uninformative. Pooled rows only.
    """
    if not len(data.labels.rows):
        return
    votes = data.double_votes
    votes = votes[~data.population.is_mirror[votes["text"].to_numpy(int)]]
    texts = votes["text"].to_numpy(int)
    for judge, ratings in zip(data.verdicts.raters, data.evidence.tested, strict=True):
        rating = ratings[np.searchsorted(data.labels.rows, texts)]
        own = votes.assign(rating=rating).dropna(subset="rating")
        own = own[own.groupby("annotator")["text"].transform("size") >= FEWEST_SHARED_ITEMS]
        row: Row = {"model": ALL, "task": ALL, "judge": judge, "verdict": "uninformative"}
        row |= dict.fromkeys(("n", "n_human"), own["text"].nunique())
        row["annotators"] = own["annotator"].nunique()
        if row["annotators"] < FEWEST_ANNOTATORS:
            row["note"] = (
                f"the test needs {FEWEST_ANNOTATORS} annotators who have each labelled "
                f"{FEWEST_SHARED_ITEMS} judged outputs that another has labelled too"
            )
        elif data.signs_of_selection:
            row["note"] = "the labelled outputs do not look like a random sample"
        else:
            test = _alt_test(data, votes, own, own["rating"].to_numpy())
            constants = [level.value for level in data.scale.levels]
            constants += [own["label"].mean()] if data.scale.is_graded else []
            row |= test._asdict() | {"verdict": "pass" if test.passes else "fail"}
            if any(_alt_test(data, votes, own, np.full(len(own), x)).passes for x in constants):
                row |= {"verdict": "uninformative", "note": CONSTANT_PASSES}
        yield row


def _alt_test(
    data: AuditData, votes: pd.DataFrame, own: pd.DataFrame, rating: np.ndarray
) -> _AltTest:
    """Calderon, Reichart and Dror (2025), The Alternative Annotator Test for LLM-as-a-Judge.

    Each annotator is left out in turn. On each of their items, they and the judge are scored
    against the other annotators. A one-sided t-test asks whether the annotator's advantage is below
    the margin, and Benjamini and Yekutieli's procedure allows for the number of annotators.

    Args:
        data: The audit.
        votes: All votes on the items that have several.
        own: Those of the annotators who are tested.
        rating: The judge's, for each of `own`.
    """
    label = own["label"].to_numpy()
    if data.scale.is_graded:
        # This orders two ratings as their root mean squared errors against the others do.
        of_judge, of_annotator = (-np.abs(x - own["others"].to_numpy()) for x in (rating, label))
    else:
        counts = votes.groupby(["text", "label"]).size()

        def others_who_said(said: np.ndarray) -> np.ndarray:
            keys = pd.MultiIndex.from_arrays([own["text"], said])
            return counts.reindex(keys, fill_value=0).to_numpy() - (said == label)

        choice = (1 + np.sign(rating - 0.5)) / 2  # A pair's two orders may have differed.
        of_judge, of_annotator = others_who_said(choice), others_who_said(label)
    judge_wins = of_judge >= of_annotator - _ROUNDING
    advantage = (of_annotator >= of_judge - _ROUNDING).astype(float) - judge_wins
    by_annotator = own.assign(wins=judge_wins, advantage=advantage).groupby("annotator")
    n, mean, error = by_annotator["advantage"].agg(["size", "mean", "sem"]).to_numpy().T
    t = (mean - data.settings.replacement_margin) / np.maximum(error, _ROUNDING)
    p_values, order = np.sort(stdtr(n - 1, t)), np.arange(1, len(n) + 1)
    is_below = p_values <= ALPHA * order / len(n) / np.sum(1 / order)
    beaten = order[is_below].max(initial=0)
    return _AltTest(beaten / len(n), float(by_annotator["wins"].mean().mean()), len(n))
