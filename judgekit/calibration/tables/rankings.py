"""Several methods side by side, on one mix of models and tasks: their order, and their curves."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from judgekit.calibration.design.population import Cells, Group, Population
from judgekit.calibration.estimators.data import AuditData, shared
from judgekit.calibration.estimators.evidence import CORRECTED, JUDGES, Measured
from judgekit.calibration.estimators.gaps import MIN_JUDGED_WEIGHT, PARTLY_JUDGED
from judgekit.calibration.estimators.shares import share
from judgekit.calibration.notes import NOT_GRADED, UNDEFINED, Row, joined
from judgekit.calibration.stats import rank_tests
from judgekit.calibration.stats.arrays import dot, ratio
from judgekit.calibration.stats.intervals import ALPHA, Mean, combined
from judgekit.calibration.tables.declaring import ONLY_BINARY, table_by_domain
from judgekit.calibration.tables.rates import accuracy_mean, accuracy_row, measured_rows
from judgekit.options import END_TO_END

SAME_MIX = "rates give every method the same mix of models and tasks"
OTHER_QUESTIONS = "the methods were not all asked the same questions"
OTHER_MIX = "the methods' accuracies rest on different mixes of models and tasks"
_PARTLY_RIGHT = "it has no right answers for some models or tasks"
SLIGHT_SHARE = 0.02


class Standardisation:
    """Direct standardisation. A plain pooled rate would flatter a method that lost the hard task.

    ::

        rate_m = sum_c w_c rate_mc / sum_c w_c,    w_c = 1 / sum_m (1 / n_mc)

    n_mc is the number of right answers of method m in cell c, so for two methods these are a gap's
    weights. Fleiss, Levin and Paik (2003), Statistical Methods for Rates and Proportions.
    """

    def __init__(self, data: AuditData, cells: Cells, groups: Sequence[Group]) -> None:
        self.evidence = data.evidence
        self.cells, shared = data.everyone.shared_cells(cells, [group.name for group in groups])
        questions = OTHER_QUESTIONS if _questions_differ(data, self.cells, groups) else ""
        mixes = OTHER_MIX if _mixes_differ(data, self.cells, groups) else ""
        self.note = joined(shared, questions, mixes)

        self._sizes = data.population.sizes * np.isin(data.population.all_cells, self.cells)
        sizes = self._sizes[[group.methods[0] for group in groups]]
        sizes = sizes[sizes.any(axis=1)]
        self._weight = ratio(sizes.all(axis=0), ratio(1.0, sizes, 0.0).sum(axis=0), 0.0)
        self._weighted = tuple(np.flatnonzero(self._weight).tolist())
        self.rate_note = self.note
        if len(self.cells) > 1 and len(sizes):
            lost = len(self.cells) - len(self._weighted)
            left_out = (
                f"rates leave out {lost} of {len(self.cells)} model-task pairs, where some method "
                "has no right answers"
            )
            self.rate_note = joined(self.note, SAME_MIX, left_out if lost else "")

    def measure(self, group: Group) -> Measured:
        """A method's standardised mean. It need not be among those that set the weights."""
        evidence, population = self.evidence, self.evidence.population
        if len(self.cells) <= 1:
            return evidence.mean_of(self.cells, group.methods)
        domain = population.domain(self._weighted, group.methods)
        sizes = self._sizes[group.methods[0]]
        weights = ratio(self._weight, sizes, 0.0).take(population.cell.take(domain.rows))
        tally = evidence.tally(domain, weights)
        judged = domain.cell_totals(tally.judged, len(sizes))
        tally = tally.reweighted(domain, self._weight)
        measured = evidence.measure(domain, tally, evidence.by_labels(domain, weights))

        covered = (np.vstack([judged, sizes, sizes]) > 0) @ self._weight
        partly = (covered > 0) & (covered < MIN_JUDGED_WEIGHT * self._weight.sum())
        cause = _PARTLY_RIGHT if partly[CORRECTED] else PARTLY_JUDGED
        estimate = measured.mean.estimate
        estimate = replace(estimate, value=np.where(partly, np.nan, estimate.value))
        notes = [cause if cut else note for cut, note in zip(partly, measured.notes, strict=True)]
        return measured._replace(mean=measured.mean._replace(estimate=estimate), notes=notes)


def _questions_differ(data: AuditData, cells: Cells, groups: Sequence[Group]) -> bool:
    """Whether some method lacks a question that another has. Without ids, nobody can tell."""
    if not {"question_id", "question"} & set(data.inputs.outputs):
        return False
    domains = [data.answers.population.domain(cells, group.methods) for group in groups]
    asked = [domain.clusters.questions for domain in domains if len(domain.rows)]
    return any(not np.array_equal(own, asked[0]) for own in asked[1:])


def _mixes_differ(data: AuditData, cells: Cells, groups: Sequence[Group]) -> bool:
    sizes = data.answers.population.sizes[[group.methods[0] for group in groups]][:, list(cells)]
    shares = ratio(sizes, sizes.sum(axis=1, keepdims=True))[sizes.any(axis=1)]
    return bool((np.abs(shares - shares[:1]).sum(axis=1) / 2 > SLIGHT_SHARE).any())


_ROUNDING = 1e-12
# Pairs grow with the square of the number of methods.
MAX_REVERSED_PAIRS = 5_000


def ranked_groups(population: Population) -> list[Group]:
    """The baseline and the methods that `(compressed)` pools, under replay alone."""
    codes = {*population.baseline.methods, *population.compressed.methods}
    singles = (group for group in population.single_methods if group.methods[0] in codes)
    return [group for group in singles if not group.name.endswith(END_TO_END)]


class _Ranking(NamedTuple):
    """The methods of one domain."""

    groups: list[Group]
    cells: Cells
    note: str
    measured: list[Measured]
    rates: np.ndarray  # Methods by estimators.

    def finished(self, row: Row, codes: Sequence[int], at: int) -> Row:
        """With the counts behind these methods' rates by one estimator, and the domain's note."""
        n = sum(self.measured[code].n[at] for code in codes)
        n_human = sum(self.measured[code].n_labelled[at] for code in codes)
        return row | {"n": n, "n_human": n_human, "note": joined(row.get("note", ""), self.note)}


@shared
def standardised(
    data: AuditData, cells: Cells, groups: tuple[Group, ...]
) -> tuple[list[Measured], str]:
    """These methods' means on one mix of models and tasks, and a note on that mix."""
    mix = Standardisation(data, cells, groups)
    return [mix.measure(group) for group in groups], mix.rate_note


@shared
def _ranking(data: AuditData, cells: Cells) -> _Ranking:
    groups = ranked_groups(data.population)
    measured, note = standardised(data, cells, tuple(groups))
    common, _ = data.everyone.shared_cells(cells, [group.name for group in groups])
    shape = len(groups), len(data.evidence.estimators)
    rates = np.reshape([each.rate.estimate.value for each in measured], shape)
    return _Ranking(groups, common, note, measured, rates)


@table_by_domain("method estimator judge rank", scales=ONLY_BINARY)
def ranks(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Each method's place, where 1 is the lowest rate. Ties share the better place."""
    ranking = _ranking(data, cells)
    rated, everyone = np.count_nonzero(~np.isnan(ranking.rates), axis=0), len(ranking.groups)
    for code, group in enumerate(ranking.groups):
        for at, estimator in enumerate(data.evidence.estimators):
            rate = ranking.rates[code, at]
            row: Row = {"method": group.name} | estimator
            row["rank"] = 1.0 + np.sum(ranking.rates[:, at] < rate - _ROUNDING)
            if np.isnan(rate):
                row |= {"rank": np.nan, "note": ranking.measured[code].notes[at]}
            elif rated[at] < everyone:
                row["note"] = f"among the {rated[at]} of {everyone} that have a rate"
            yield ranking.finished(row, [code], at)


@table_by_domain(
    "judge method other_method judge_difference estimate low high verdict", scales=ONLY_BINARY
)
def rank_reversals(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Pairs in which a judge prefers `method`, and the correction prefers `other_method`.

    The figures are the first's rate less the second's.
    `verdict` is `beyond noise` or `within noise`. Of more than 5,000 such pairs, it lists those
    whose corrected rates are furthest apart.
    """
    ranking = _ranking(data, cells)
    corrected = ranking.rates[:, CORRECTED]
    pairs = list(combinations(np.flatnonzero(~np.isnan(corrected)).tolist(), 2))
    counts = {"pairs": len(pairs), "judges": data.evidence.n_judges}
    family = " and ".join(f"{n} {name}" for name, n in counts.items() if n > 1)
    note = family and f"interval adjusted for {family}"
    reversals = []
    for pair in pairs:
        ahead, behind = sorted(pair, key=lambda code: -corrected[code])
        differences = ranking.rates[ahead] - ranking.rates[behind]
        if differences[CORRECTED] > _ROUNDING and (differences[JUDGES] < -_ROUNDING).any():
            reversals.append((ahead, behind))
    if len(reversals) > MAX_REVERSED_PAIRS:
        kept = f"these are the {MAX_REVERSED_PAIRS:,} widest of {len(reversals):,} reversed pairs"
        note = joined(note, kept)
        reversals.sort(key=lambda pair: corrected[pair[1]] - corrected[pair[0]])
    for ahead, behind in reversals[:MAX_REVERSED_PAIRS]:
        pair, differences = (ahead, behind), ranking.rates[ahead] - ranking.rates[behind]
        reversing = np.flatnonzero(differences[JUDGES] < -_ROUNDING)
        both = combined(ranking.measured[ahead].rate, ranking.measured[behind].rate)
        interval = both.interval(ALPHA / len(pairs) / data.evidence.n_judges)
        names = {"method": ranking.groups[ahead].name, "other_method": ranking.groups[behind].name}
        for at in reversing:
            is_clear = interval.high[at] < 0 < interval.low[CORRECTED]
            row = {"judge": data.verdicts.raters[at], "judge_difference": differences[at]}
            row |= {"verdict": "beyond noise" if is_clear else "within noise", "note": note}
            yield ranking.finished(row | names | interval.row(CORRECTED), pair, CORRECTED)


@table_by_domain("estimator judge estimate low high p_value methods", scales=ONLY_BINARY)
def rank_correlation(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Spearman's correlation, across `methods`, between accuracy and 1 less the rate."""
    ranking = _ranking(data, cells)
    accuracies = [accuracy_mean(data, ranking.cells, group) for group in ranking.groups]
    for at, estimator in enumerate(data.evidence.estimators):
        known = np.flatnonzero(~np.isnan(ranking.rates[:, at])).tolist()
        row: Row = UNDEFINED | estimator | {"methods": len(known), "p_value": np.nan}
        if data.answers.correct is None:
            row["note"] = NOT_GRADED
        elif len(known) < rank_tests.MIN_METHODS:
            row["note"] = f"fewer than {rank_tests.MIN_METHODS} methods have a rate"
        else:
            pairs = [(one, ranking.measured[k].mean) for k in known if (one := accuracies[k])]
            row |= _correlated(*_joint(pairs, at), data.settings.seed)
            if len(known) < len(ranking.groups):
                row["note"] = joined(row["note"], "methods with no rate are left out")
        yield ranking.finished(row, known, at)


def _joint(pairs: list[tuple[Mean, Mean]], at: int) -> tuple[np.ndarray, np.ndarray]:
    """The methods' accuracies and then their validities by estimator `at`, and the covariance."""
    figures = [(accuracy, 0) for accuracy, _ in pairs] + [(validity, at) for _, validity in pairs]
    # Only the questions that several methods have tie one method to another.
    is_shared = np.bincount(np.concatenate([accuracy.questions for accuracy, _ in pairs])) > 1
    column = np.cumsum(is_shared) * is_shared
    influence = np.zeros((len(figures), column.max() + 1))
    values, variances, spreads = np.zeros((3, len(figures)))
    for place, (mean, own) in enumerate(figures):
        influence[place, column.take(mean.questions)] = mean.influence[own]
        interval = mean.estimate.interval()
        values[place], variances[place] = interval.estimate[own], mean.estimate.variance[own]
        spreads[place] = (interval.high[own] - interval.low[own]) / 2 / ndtri(1 - ALPHA / 2)
    covariance = np.zeros((len(figures), len(figures)))
    for place, own_influence in enumerate(influence[:, 1:]):
        products = dot(influence[:place, 1:], own_influence)
        covariance[place, :place] = covariance[:place, place] = products
    for first, (accuracy, validity) in enumerate(pairs):
        second, where = first + len(pairs), np.searchsorted(accuracy.questions, validity.questions)
        within = dot(accuracy.influence[0].take(where), validity.influence[at])
        covariance[first, second] = covariance[second, first] = within
    # An interval also allows for errors that the labels did not show, and so must these draws.
    np.fill_diagonal(covariance, np.maximum(variances, spreads**2))
    return values, covariance


def _correlated(values: np.ndarray, covariance: np.ndarray, seed: int) -> Row:
    halves = np.split(np.arange(len(values)), 2)
    accuracy, validity = np.split(values, 2)
    estimate = float(rank_tests.spearman(accuracy, validity))
    if np.isnan(estimate):
        return {"note": "all methods tie in accuracy or in their rate"}
    row: Row = {"estimate": estimate, "p_value": rank_tests.permutation_p(accuracy, validity, seed)}
    for name, half in zip(("accuracies", "rates"), halves, strict=True):
        if not rank_tests.can_be_ordered(values[half], covariance[np.ix_(half, half)]):
            note = f"the methods' {name} cannot be told apart, so their order may be noise"
            return row | {"low": -1.0, "high": 1.0, "note": note}
    low, high = rank_tests.spearman_limits(values, covariance, seed)
    return row | {"low": low, "high": high, "note": ""}


PERTURBED_ALIKE = "fidelity is from the tasks and positions at which every method was perturbed"
_NAME = re.compile(r"(?i)(.+?)@([1-9][0-9]{0,8})([-_ ]?bits?)?((?![,/]\d)(?:[^\w.%]|_).*|)")


class Budget(NamedTuple):
    family: str
    unit: str
    budget: int


def budget_of(method: str) -> Budget | None:
    """The family and the budget in a method's name, if it has one.

    What follows the budget makes another family. A ratio is no budget, since it could be what is
    kept or what is dropped.

    >>> budget_of("snapkv@256"), budget_of("kv_quant@4bit-g32")[:2], budget_of("snapkv@0.5")
    (Budget(family='snapkv', unit='tokens', budget=256), ('kv_quant-g32', 'bits'), None)
    """
    found = _NAME.fullmatch(method)
    if not found or method.endswith(END_TO_END):
        return None
    family, size, bits, rest = found.groups()
    return Budget(family + rest, "bits" if bits else "tokens", int(size))


def on_curves(methods: Iterable[str]) -> dict[str, dict[str, Budget]]:
    """The methods of each unit in which some family has two budgets or more."""
    budgets = {method: found for method in methods if (found := budget_of(method))}
    families = [found[:2] for found in set(budgets.values())]
    ordered = sorted(budgets.items(), key=lambda item: item[1])
    return {
        unit: {method: found for method, found in ordered if found.unit == unit}
        for unit in ("tokens", "bits")
        if any(families.count(family) > 1 for family in families if family[1] == unit)
    }


@table_by_domain(
    "family unit budget method quantity estimator judge estimate low high", scales=ONLY_BINARY
)
def curves(data: AuditData, cells: Cells) -> Iterator[Row]:
    """`accuracy`, `rate` and `fidelity`, by family and by budget in `tokens` or `bits`.

    The baseline and the controls have no budget, and are there for reference.
    """
    everyone, settings = data.everyone, data.settings
    groups = {group.name: group for group in everyone.single_methods}
    for unit, budgets in on_curves(everyone.methods).items():
        compared = list(dict.fromkeys([settings.baseline, *budgets]))
        mix = Standardisation(data, cells, [groups[name] for name in compared])
        common = mix.cells
        places = {
            name: {"family": name, "unit": unit, "budget": np.nan}
            for name in (settings.baseline, *settings.controls)
            if not budget_of(name) and everyone.shared_cells(common, [name])[0] == common
        } | {method: found._asdict() for method, found in budgets.items()}
        shown = [groups[name] for name in places if name in groups]
        by_group = (measured_rows(data.evidence, one, mix.measure(one)) for one in shown)
        rates = [row for own in by_group for row in own]
        for quantity, rows, note in (
            ("accuracy", [accuracy_row(data, common, group) for group in shown], mix.note),
            ("rate", rates, mix.rate_note),
            ("fidelity", _fidelity(data, common, compared), mix.note),
        ):
            for method, place in places.items():
                for row in (row for row in rows if row["method"] == method):
                    keys = {"quantity": quantity, "note": joined(row.get("note", ""), note)}
                    yield {"estimator": "", "judge": ""} | row | place | keys


def _fidelity(data: AuditData, cells: Cells, compared: list[str]) -> list[Row]:
    runs = data.inputs.perturbed
    if runs is None:
        return []
    pairs = pd.DataFrame([data.everyone.cells[cell] for cell in cells], columns=["model", "task"])
    named = [name for name in pairs if name in runs and name in data.inputs.outputs]
    if named:
        runs = runs.merge(pairs[named].drop_duplicates())
    elif len(cells) < len(data.everyone.cells):
        return []  # Nothing tells which runs belong to these cells.
    # Like must meet like here too: a method may have been perturbed on the easy task alone.
    keys = [*runs.columns.intersection(["model", "task"]), "position"]
    method = runs["method"].where(runs["method"].isin(compared))
    is_shared = method.groupby([runs[key] for key in keys]).transform("nunique") == method.nunique()
    note = "" if is_shared.all() else PERTURBED_ALIKE
    runs = runs.assign(question=runs["question_id"].cat.codes)[is_shared]
    rows = [{"method": name, **share(own, "unchanged")} for name, own in runs.groupby("method")]
    return [row | {"note": joined(row["note"], note)} for row in rows]
