"""What else may move a gap: degenerate outputs, guessed grades, unfair pairs, and length.

The referee's binned test leaves length partly uncontrolled, and takes outputs as independent, so no
claim rests on it.
"""

import json
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from judgekit.calibration.design.lengths import length_bins
from judgekit.calibration.design.population import Cells, any_baseline_partners, seeds_of
from judgekit.calibration.estimators.data import AuditData, shared
from judgekit.calibration.notes import NO_OUTPUTS, Row
from judgekit.calibration.stats.rank_tests import mantel_haenszel
from judgekit.calibration.tables.declaring import (
    NOT_PAIRS,
    ONLY_BINARY,
    table_by_domain,
    whole_table,
)
from judgekit.degeneracy import KINDS
from judgekit.errors import listed, quoted
from judgekit.ratings import INVALID, VALID
from judgekit.records import ALL, GUESSES, text_hash

# Methods differ in their share of guesses by at least this much, and beyond this chance.
NOTABLE_SHARE, BY_CHANCE = 0.05, 0.01


@table_by_domain("method loop empty unfinished_thought audited", needs_baseline=False)
def degenerate_outputs(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Where some are: how many outputs are of each kind, and how many of those are `audited`."""
    if (by_kind := _degenerate_counts(data)) is None:
        return
    everyone, (counts, audited) = data.everyone, by_kind
    for group in everyone.groups:
        own, kept = (x[np.ix_(group.methods, cells)].sum(axis=(0, 1)) for x in (counts, audited))
        row = {"method": group.name, "n": own.sum(), "audited": kept[1:].sum()}
        yield row | dict(zip(KINDS, own[1:], strict=True))


@table_by_domain("method rule is_guess count", needs_baseline=False)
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
    """Warn if methods differ in their share of guessed grades. Both arguments are by method."""
    shares, pooled = guessed / sizes, guessed.sum() / max(sizes.sum(), 1)
    if not shares.max() - shares.min() >= NOTABLE_SHARE:
        return []
    statistic = (sizes * (shares - pooled) ** 2).sum() / (pooled * (1 - pooled))
    if chdtrc(len(sizes) - 1, statistic) >= BY_CHANCE:
        return []
    return [
        f"The methods differ in how often a grade rests on a guess: {shares.max():.0%} of "
        f"{quoted(shares.idxmax())}, and {shares.min():.0%} of {quoted(shares.idxmin())}. Wrong "
        "guesses would move the gap. In the study's folder, `judgekit grades --guessed` lists them."
    ]


def guess_warnings_of(outputs: pd.DataFrame) -> list[str]:
    if "answer_rule" not in outputs:
        return []
    by_method = outputs["answer_rule"].isin(GUESSES).groupby(outputs["method"], observed=True)
    return guess_warnings(by_method.sum(), by_method.size())


PASSAGES = "passages"
MAX_WARNINGS = 6


@whole_table("method difference pairs id baseline_id value baseline_value", scales=NOT_PAIRS)
def mismatches(data: AuditData) -> Iterator[Row]:
    """How many `pairs` differ in more than their method, with the first of them. Pooled rows only.

    `difference` is `question`, `passages`, `grader` or `decoding.NAME`. Blanks are not compared.
    """
    inputs, population = data.inputs, data.everyone
    outputs = inputs.outputs
    properties = list(_properties(outputs))
    if not properties:
        return
    partner = any_baseline_partners(population, seeds_of(outputs, population))
    paired = np.flatnonzero((partner >= 0) & ~population.is_baseline)
    mine, theirs = population.source[paired], population.source[partner[paired]]
    method = population.method[paired]
    retrieving = set() if inputs.retrieval is None else set(inputs.retrieval["method"].unique())
    for difference, codes, values in properties:
        known = (codes[mine] >= 0) & (codes[theirs] >= 0)
        differing = np.flatnonzero(known & (codes[mine] != codes[theirs]))
        compared = np.bincount(method[known], minlength=len(population.methods))
        found = np.unique(method[differing], return_index=True, return_counts=True)
        for code, first, count in zip(*found, strict=True):
            name, pair = population.methods[code], [x[differing[first]] for x in (mine, theirs)]
            if difference == PASSAGES and name in retrieving:
                continue  # Retrieval is what this condition varies.
            row = {"model": ALL, "task": ALL, "method": name, "difference": difference}
            row["id"], row["baseline_id"] = outputs["id"].iloc[pair]
            shown = [values[codes[at]] if values else "" for at in pair]
            row["value"], row["baseline_value"] = shown
            yield row | {"pairs": count, "n": compared[code]}


def _properties(outputs: pd.DataFrame) -> Iterator[tuple[str, np.ndarray, list[str]]]:
    """Each one's name, a code for each output (-1 if unknown), and what the codes stand for."""
    for name, column in (("question", "question"), (PASSAGES, "context")):
        if f"{column}_hash" in outputs:
            codes = pd.factorize(outputs[f"{column}_hash"])[0]
        elif column in outputs:
            exact, texts = pd.factorize(outputs[column])
            codes = pd.factorize(np.array(list(map(text_hash, texts)), dtype=float))[0][exact]
        else:
            continue
        if codes.max() > 0:
            yield name, codes, []
    if "grader" in outputs and len(graders := outputs["grader"].cat.categories) > 1:
        yield "grader", outputs["grader"].cat.codes.to_numpy(), list(graders)
    if "decoding" in outputs:
        decodings = [json.loads(text) for text in outputs["decoding"].cat.categories]
        for key in sorted(set().union(*decodings)):
            codes, values = pd.factorize(np.array([_shown(one.get(key)) for one in decodings]))
            if len(values) > 1:
                by_output = np.append(codes, -1)[outputs["decoding"].cat.codes.to_numpy()]
                yield f"decoding.{key}", by_output, values.tolist()


def _shown(value: Any) -> str:
    if value is None:
        return "not given"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def unfairness_warnings(mismatches: pd.DataFrame, baseline: str) -> Iterator[str]:
    """One for each difference, however many methods have it."""
    by_difference = list(mismatches.groupby("difference", sort=False))
    for difference, rows in by_difference[:MAX_WARNINGS]:
        first = rows.iloc[0]
        subject, pair = difference, ("id", "baseline_id")
        if difference not in ("question", PASSAGES):
            pair = ("value", "baseline_value")
        if difference.startswith("decoding."):
            subject = f"decoding setting {quoted(difference.removeprefix('decoding.'))}"
        example = " against ".join(quoted(first[name]) for name in pair)
        remedy = " If retrieval is what differs, give its table." if difference == PASSAGES else ""
        yield (
            f"Not a fair comparison: {rows['pairs'].sum():,} of {rows['n'].sum():,} paired outputs "
            f"of {listed(rows['method'], 5)} differ from {quoted(baseline)} in their {subject}, "
            f"such as {example}. A gap may come from that and not from the method.{remedy}"
        )
    if more := [difference for difference, _ in by_difference[MAX_WARNINGS:]]:
        yield f"Paired outputs also differ in {listed(more)}. See the table `mismatches`."


# Finer bins are used where they would hold this many outputs of the smaller side.
OUTPUTS_FOR_A_FINE_BIN = 10
FINE_BINS = 20


@shared
def _counts(data: AuditData, n_bins: int) -> np.ndarray:
    """Judge by method by cell by answer (wrong first) by bin by verdict (rejected first)."""
    answers, verdicts = data.answers, data.graded_verdicts
    bins = length_bins(data.population, n_bins)
    population = answers.population
    correct = np.full(len(population), True) if answers.correct is None else answers.correct == 1
    shape = (len(population.methods), len(population.cells), 2, len(bins.names))
    codes = population.method, population.cell, correct, bins.of(population.length)
    key = np.ravel_multi_index(codes, shape)
    counts = [
        [np.bincount(key[own == level], minlength=np.prod(shape)) for level in (INVALID, VALID)]
        for own in verdicts.value
    ]
    return np.moveaxis(np.array(counts), 1, -1).reshape(-1, *shape, 2)


@table_by_domain(
    "method judge bins odds_ratio low high chi_square p_value strata", scales=ONLY_BINARY
)
def binned_test(data: AuditData, cells: Cells) -> Iterator[Row]:
    """The Cochran-Mantel-Haenszel test of a judge's verdicts, by length and final correctness."""
    population, n_bins = data.answers.population, data.settings.length_bins
    for group, (at, judge) in product(population.comparators, enumerate(data.verdicts.raters)):
        sides = [np.ix_(side.methods, cells) for side in (group, population.baseline)]
        coarse, fine = (
            np.stack([_counts(data, count)[at][side].sum(axis=0) for side in sides])
            for count in (n_bins, FINE_BINS)
        )
        # One test on the display bins and, where counts allow, one on runs of the fine bins.
        affordable = fine.sum(axis=(1, 2, 3, 4)).min() // (OUTPUTS_FOR_A_FINE_BIN * len(cells))
        finer = [k for k in (5, 10, FINE_BINS) if n_bins < k <= affordable]
        merged = [fine.reshape(2, len(cells), 2, k, -1, 2).sum(axis=4) for k in finer[-1:]]
        for counts in (coarse, *merged):
            key = {"method": group.name, "judge": judge, "bins": counts.shape[3]}
            yield key | mantel_haenszel(np.moveaxis(counts.reshape(2, -1, 2), 1, 2))


@table_by_domain(
    "method judge length_bin answer rejected estimate", needs_baseline=False, scales=ONLY_BINARY
)
def binned_rates(data: AuditData, cells: Cells) -> Iterator[Row]:
    """The counts behind `binned_test`. `answer` is `right` or `wrong`."""
    kinds = {1: ALL} if data.answers.correct is None else {1: "right", 0: "wrong"}
    counts = _counts(data, data.settings.length_bins)
    for group in data.population.groups:
        totals = counts[:, np.array(group.methods, int)[:, None], list(cells)].sum(axis=(1, 2))
        for judge, by_answer in zip(data.verdicts.raters, totals.tolist(), strict=True):
            for code, answer in kinds.items():
                by_bin = zip(data.bins.names, by_answer[code], strict=True)
                for name, (rejected, accepted) in by_bin:
                    n = rejected + accepted
                    row: Row = {"method": group.name, "judge": judge, "length_bin": name}
                    row["answer"] = answer
                    row |= {"rejected": rejected, "n": n, "estimate": rejected / n if n else np.nan}
                    yield row | {"note": "" if n else "no judged outputs in this bucket"}


_PERCENTILES = {"p05": 5, "p25": 25, "median": 50, "p75": 75, "p95": 95}


@table_by_domain("method p05 p25 median p75 p95", needs_baseline=False)
def lengths(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Percentiles of length under each method."""
    population = data.population
    for group in population.groups:
        lengths = np.sort(population.length[population.domain(cells, group.methods).rows])
        places = np.array(list(_PERCENTILES.values())) / 100 * (len(lengths) - 1)
        values = np.full(len(places), np.nan)
        if len(lengths):
            values = np.interp(places, np.arange(len(lengths)), lengths)
        row: Row = dict(zip(_PERCENTILES, values, strict=True))
        note = "" if len(lengths) else NO_OUTPUTS
        yield row | {"method": group.name, "n": len(lengths), "note": note}
