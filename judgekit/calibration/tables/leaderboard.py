"""Every method's score and possible ranks, and the difference between every two, on any scale."""

from collections.abc import Iterator
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np

from judgekit.calibration.design.population import Cells, Group
from judgekit.calibration.estimators.data import AuditData, shared
from judgekit.calibration.estimators.evidence import Measured, labels_behind
from judgekit.calibration.estimators.gaps import measure_gap
from judgekit.calibration.notes import Row, joined
from judgekit.calibration.stats.intervals import Interval, Sum, all_differences
from judgekit.calibration.stats.rank_tests import tukey_level
from judgekit.calibration.tables.declaring import table_by_domain
from judgekit.calibration.tables.rankings import standardised

# Pairs grow with the square of the number of methods.
MAX_METHODS_AT_EQUAL_LENGTH, MAX_METHODS_BY_JUDGE, MAX_PAIRS_BY_DOMAIN = 30, 100, 20_000
_ROUNDING = 1e-12


class _Board(NamedTuple):
    """The methods of one domain. The last two attributes are methods by methods by estimators."""

    groups: list[Group]
    measured: list[Measured]
    note: str
    differences: Sum
    is_clearly_better: np.ndarray


@shared
def _board(data: AuditData, cells: Cells, at_equal_length: bool) -> _Board | None:
    population = data.population
    present = data.everyone.sizes[:, list(cells)].sum(axis=1)
    groups = [group for group in population.single_methods if present[group.methods[0]]]
    if population.pairs is None:
        measured, note = standardised(data, cells, tuple(groups))
    elif len(groups) > 1:
        measured = [data.evidence.win_rate(cells, x.methods, at_equal_length) for x in groups]
        note = data.evidence.tournament_note(cells)
    else:
        return None
    differences = all_differences([one.mean for one in measured])
    is_clearly_better = differences.interval(tukey_level(len(groups))).low > 0
    return _Board(groups, measured, note, differences, is_clearly_better)


_SCORES = "method estimator judge estimate low high rank best_rank worst_rank"


@table_by_domain(_SCORES, needs_baseline=False)
def leaderboard(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Each method's score: the share valid, the mean grade, or the win rate with ties as halves.

    Higher is better. With 95% confidence, every method's true rank lies between its `best_rank` and
    its `worst_rank`.
    """
    return _score_rows(data, _board(data, cells, False))


@table_by_domain(_SCORES, needs_baseline=False, scales=("pairwise",))
def win_rates_at_equal_length(data: AuditData, cells: Cells) -> Iterator[Row]:
    """The leaderboard of pairs, if both outputs of each pair were equally long."""
    has_lengths = data.inputs.length_unit != "none"
    return _score_rows(data, _board(data, cells, True) if has_lengths else None)


def _score_rows(data: AuditData, board: _Board | None) -> Iterator[Row]:
    """The ranges of ranks are those of Mogstad, Romano, Shaikh and Wilhelm: equation 16.

    Review of Economic Studies 91 (2024), 476-518. A method with no score could be anywhere.
    """
    if board is None:
        return
    scores = np.array([one.mean.estimate.value for one in board.measured])
    for code, (group, measured) in enumerate(zip(board.groups, board.measured, strict=True)):
        interval = Interval(*data.scale.score(np.array(measured.mean.estimate.interval())))
        ranks = {
            "rank": 1 + np.sum(scores > scores[code] + _ROUNDING, axis=0),
            "best_rank": 1 + board.is_clearly_better[:, code].sum(axis=0),
            "worst_rank": len(scores) - board.is_clearly_better[code].sum(axis=0),
        }
        for at, estimator in enumerate(data.evidence.estimators):
            row: Row = {"method": group.name, "note": joined(measured.notes[at], board.note)}
            row |= {"n": measured.n[at], "n_human": measured.n_labelled[at]}
            is_known = not np.isnan(scores[code, at])
            row |= {name: float(own[at]) if is_known else np.nan for name, own in ranks.items()}
            yield row | estimator | interval.row(at)


@table_by_domain(
    "method other_method estimator judge length_controlled estimate low high is_clear",
    needs_baseline=False,
)
def differences(data: AuditData, cells: Cells) -> Iterator[Row]:
    """For every two methods, in both orders, the first's score less the second's.

    Each interval is a 95% one. `is_clear` says that the sign holds when all pairs are tested
    together. Rows at equal length pool all models and tasks, and need at most 30 methods. With very
    many methods, models and tasks there are only pooled rows, and over 100 methods only corrected.
    """
    population = data.population
    n_methods, is_pooled = len(population.methods), cells == population.all_cells
    if not is_pooled and n_methods**2 * len(population.domain_cells) > MAX_PAIRS_BY_DOMAIN:
        return
    yield from _difference_rows(data, cells, length_controlled=False)
    if is_pooled and n_methods <= MAX_METHODS_AT_EQUAL_LENGTH and data.inputs.length_unit != "none":
        if population.pairs is None:
            yield from _by_overlap_weights(data, cells)
        else:
            yield from _difference_rows(data, cells, length_controlled=True)


def _difference_rows(data: AuditData, cells: Cells, length_controlled: bool) -> Iterator[Row]:
    board = _board(data, cells, length_controlled)
    if board is None:
        return
    interval = board.differences.interval().scaled(data.scale.span)
    is_clear = board.is_clearly_better | board.is_clearly_better.swapaxes(0, 1)
    estimators = list(enumerate(data.evidence.estimators))
    if len(board.groups) > MAX_METHODS_BY_JUDGE:
        estimators = estimators[-1:]
    for first, second in permutations(range(len(board.groups)), 2):
        one, other = board.measured[first], board.measured[second]
        names = {"method": board.groups[first].name, "other_method": board.groups[second].name}
        n, n_human = one.n + other.n, one.n_labelled + other.n_labelled
        if data.scale.is_pairwise:  # The pairs in which these two met would count twice.
            both = board.groups[first].methods + board.groups[second].methods
            n, texts = data.evidence.count_meetings(cells, both)
            n_human = labels_behind(len(n), len(texts))
        for at, estimator in estimators:
            row: Row = {"length_controlled": length_controlled, "n": n[at], "n_human": n_human[at]}
            row["is_clear"] = bool(is_clear[first, second, at])
            row["note"] = joined(one.notes[at], other.notes[at])
            yield names | estimator | row | interval.row((first, second, at))


def _by_overlap_weights(data: AuditData, cells: Cells) -> Iterator[Row]:
    """A difference at equal length is a gap in which the second method is the baseline."""
    groups, evidence = data.population.single_methods, data.evidence
    level = tukey_level(len(groups))
    for second, first in combinations(groups, 2):
        gap = measure_gap(evidence, data.at_equal_length, cells, first.methods, second)
        interval = gap.difference.interval().scaled(data.scale.span)
        strict = gap.difference.interval(level)
        for pair, own in (((first, second), interval), ((second, first), interval.negated())):
            row: Row = {"method": pair[0].name, "other_method": pair[1].name}
            row["length_controlled"] = True
            for at, estimator in enumerate(evidence.estimators):
                is_clear = bool(strict.low[at] > 0 or strict.high[at] < 0)
                yield row | estimator | own.row(at) | gap.counts(at) | {"is_clear": is_clear}
