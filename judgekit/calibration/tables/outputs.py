"""What may move a gap before any judge is asked: degenerate outputs, and guessed grades."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from judgekit.calibration.design.population import Cells
from judgekit.calibration.estimators.data import AuditData, shared
from judgekit.calibration.rows import Row
from judgekit.calibration.tables.declaring import table_by_scope
from judgekit.degeneracy import KINDS
from judgekit.errors import quoted
from judgekit.records import GUESSES

# Methods differ in their share of guesses by at least this much, and beyond this chance.
NOTABLE_SHARE, BY_CHANCE = 0.05, 0.01


@table_by_scope("method loop empty unfinished_thought audited")
def degenerate_outputs(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Where some are: how many outputs are of each kind, and how many of those are `audited`."""
    if (by_kind := _degenerate_counts(data)) is None:
        return
    everyone, (counts, audited) = data.everyone, by_kind
    for group in everyone.groups:
        own, kept = (x[np.ix_(group.methods, cells)].sum(axis=(0, 1)) for x in (counts, audited))
        row = {"method": group.name, "n": own.sum(), "audited": kept[1:].sum()}
        yield row | dict(zip(KINDS, own[1:], strict=True))


@table_by_scope("method rule is_guess count")
def answer_rules(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Where judgekit graded: how many of a method's final answers each rule found."""
    if "answer_rule" not in data.inputs.outputs:
        return
    everyone, rules = data.everyone, data.inputs.outputs["answer_rule"].cat
    counts = _rule_counts(data)
    for group in everyone.single_methods:
        own = counts[np.ix_(group.methods, cells)].sum(axis=(0, 1))
        for rule, count in zip(rules.categories, own[1:], strict=True):
            row = {"method": group.name, "rule": rule, "is_guess": rule in GUESSES}
            yield row | {"count": count, "n": own.sum()}


@shared
def _degenerate_counts(data: AuditData) -> list[np.ndarray] | None:
    """By method, cell and kind: among all outputs, and among the audited ones."""
    if data.degenerate is None or data.degenerate.isna().all():
        return None
    codes = data.degenerate.cat.codes.to_numpy() + 1
    return [x.count(codes[x.source], len(KINDS) + 1) for x in (data.everyone, data.population)]


@shared
def _rule_counts(data: AuditData) -> np.ndarray:
    everyone, rules = data.everyone, data.inputs.outputs["answer_rule"].cat
    return everyone.count(rules.codes.to_numpy()[everyone.source] + 1, len(rules.categories) + 1)


def guess_warnings(guessed: pd.Series, sizes: pd.Series) -> list[str]:
    """Both are counts by method."""
    shares, pooled = guessed / sizes, guessed.sum() / max(sizes.sum(), 1)
    if not shares.max() - shares.min() >= NOTABLE_SHARE:
        return []
    statistic = (sizes * (shares - pooled) ** 2).sum() / (pooled * (1 - pooled))
    if chdtrc(len(sizes) - 1, statistic) >= BY_CHANCE:
        return []
    return [
        f"The methods differ in how often a grade rests on a guess: {shares.max():.0%} of "
        f"{quoted(shares.idxmax())}, and {shares.min():.0%} of {quoted(shares.idxmin())}. Wrong "
        "guesses would move the gap. List them with `judgekit grades --guessed`."
    ]


def guess_warnings_of(outputs: pd.DataFrame) -> list[str]:
    if "answer_rule" not in outputs:
        return []
    by_method = outputs["answer_rule"].isin(GUESSES).groupby(outputs["method"], observed=True)
    return guess_warnings(by_method.sum(), by_method.size())
