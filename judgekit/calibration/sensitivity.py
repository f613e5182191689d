"""The headline again, under other choices that a sceptic might have made."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from judgekit.calibration.balance import WithinBins
from judgekit.calibration.bins import length_bins
from judgekit.calibration.claims import claim_rows
from judgekit.calibration.evidence import Evidence
from judgekit.calibration.gaps import Gap, measure_gap
from judgekit.calibration.population import ACCEPTED, MISSING, REJECTED
from judgekit.calibration.reference import reference_labels
from judgekit.calibration.rows import INTERVAL, Row
from judgekit.calibration.setup import Setup
from judgekit.records import ALL

SENSITIVITY_COLUMNS = (
    *("check", "setting", "quantity", "method", "estimator", "judge", *INTERVAL, "verdict"),
)
OTHER_BINS = (2, 3, 5, 10)
MAX_ANNOTATORS = 12

# What each worst case makes of the missing items of the compressed methods and of the baseline.
_WORST_CASES = {"widest gap": (REJECTED, ACCEPTED), "narrowest gap": (ACCEPTED, REJECTED)}


def sensitivity_rows(setup: Setup, reported: tuple[Gap, Gap]) -> Iterator[Row]:
    """`reported` holds the pooled plain and length-controlled gaps of the compressed methods."""
    evidence, population = setup.evidence, setup.population
    everywhere = population.all_cells, population.compressed

    def rows(check: str, setting: str, varied: Evidence) -> Iterator[Row]:
        plain, controlled = (
            reported
            if varied is evidence
            else (measure_gap(varied, balance, *everywhere) for balance in setup.balances)
        )
        gaps = {"gap": plain, "length_controlled_gap": controlled}
        yield from gap_rows(check, setting, gaps)
        for row in claim_rows(varied, setup.settings, *everywhere, (plain, controlled)):
            yield row | keys(check, setting) | {"quantity": row["claim"], "estimator": ""}

    def gap_rows(check: str, setting: str, gaps: dict[str, Gap]) -> Iterator[Row]:
        for quantity, gap in gaps.items():
            for row in gap.rows(evidence):
                yield row | keys(check, setting) | {"quantity": quantity, "verdict": ""}

    def keys(check: str, setting: str) -> Row:
        pooled = {"model": ALL, "task": ALL, "method": population.compressed.name}
        return pooled | {"check": check, "setting": setting}

    yield from rows("as reported", "", evidence)
    for check, setting, varied in _variations(setup):
        yield from rows(check, setting, varied)
    for count in OTHER_BINS:
        # Here the bins control for length, and form the strata that stand in for a design.
        bins = length_bins(population, count)
        varied = setup.rebinned(bins)
        within_bins = WithinBins(population, bins.of(population.length), count)
        gaps = {
            "gap": reported[0],
            "length_controlled_gap": measure_gap(varied, within_bins, *everywhere),
        }
        if varied is not evidence:
            gaps["gap"] = measure_gap(varied, setup.balances[0], *everywhere)
        yield from gap_rows("length bins", f"{count} bins", gaps)


def _variations(setup: Setup) -> Iterator[tuple[str, str, Evidence]]:
    evidence, population = setup.evidence, setup.population
    first = setup.votes[setup.votes["role"] == "annotator"]
    counts = first.dropna(subset="label")["annotator"].value_counts(sort=False)
    busiest = counts[counts > 0].sort_values(ascending=False, kind="stable")[:MAX_ANNOTATORS]
    for name in sorted(busiest.index):
        alone = reference_labels(first[first["annotator"] == name])
        yield "annotator alone", name, replace(evidence, sample=setup.sample_of(alone))

    is_baseline = population.method == population.baseline.methods[0]
    said, skipped = evidence.verdicts.said, evidence.sample.labels.skipped
    for setting, (compressed, baseline) in _WORST_CASES.items():
        worst = np.where(is_baseline, baseline, compressed).astype(np.int8)
        if (said == MISSING).any():
            filled = replace(evidence.verdicts, said=np.where(said == MISSING, worst, said))
            yield "missing verdicts", setting, replace(evidence, verdicts=filled)
        if len(skipped):
            sample = setup.sample_with_skips(worst[skipped])
            yield "skipped labels", setting, replace(evidence, sample=sample)
