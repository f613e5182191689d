"""The headline again, under other choices that a sceptic might have made."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from judgekit.calibration.design.labels import reference_labels
from judgekit.calibration.design.lengths import length_bins
from judgekit.calibration.estimators.balance import WithinBins
from judgekit.calibration.estimators.data import AuditData
from judgekit.calibration.estimators.evidence import Evidence
from judgekit.calibration.estimators.gaps import measure_gap
from judgekit.calibration.notes import Row
from judgekit.calibration.tables.claims import ClaimTests
from judgekit.calibration.tables.declaring import ONLY_BINARY, whole_table
from judgekit.calibration.tables.rates import Gaps, gaps_of
from judgekit.ratings import INVALID, VALID
from judgekit.records import ALL

OTHER_BINS = (2, 3, 5, 10)
MAX_ANNOTATORS = 12

# What each worst case makes of the missing items of the compressed methods and of the baseline.
_WORST_CASES = {"widest gap": (INVALID, VALID), "narrowest gap": (VALID, INVALID)}


@whole_table(
    "check setting quantity method estimator judge estimate low high verdict", scales=ONLY_BINARY
)
def sensitivity(data: AuditData) -> Iterator[Row]:
    """The headline under each annotator alone, other bins, and the worst cases.

    Also without rechecks, and without degenerate outputs.
    `quantity` is `gap`, `length_controlled_gap` or a claim. Pooled rows only.
    """
    evidence, population = data.evidence, data.population
    cells, group = population.all_cells, population.compressed
    reported = gaps_of(data, cells, group.methods)

    def rows(check: str, setting: str, gaps: Gaps, claims: Iterable[Row] = ()) -> Iterator[Row]:
        keys = {"model": ALL, "task": ALL, "method": group.name, "check": check, "setting": setting}
        for quantity, gap in (("gap", gaps.plain), ("length_controlled_gap", gaps.controlled)):
            for row in gap.rows(evidence):
                yield row | keys | {"quantity": quantity, "verdict": ""}
        yield from (row | keys | {"quantity": row["claim"], "estimator": ""} for row in claims)

    for check, setting, varied in _variations(data):
        gaps = gaps_of(data, cells, group.methods, varied)
        yield from rows(
            check, setting, gaps, ClaimTests(varied, data.settings, cells, group, gaps).rows()
        )
    if data.degenerate is not None and (is_degenerate := data.degenerate.notna().to_numpy()).any():
        sound = data.without(is_degenerate) if is_degenerate[population.source].any() else data
        gaps = gaps_of(sound, cells, group.methods)
        claims = ClaimTests(sound.evidence, data.settings, cells, group, gaps).rows()
        yield from rows("without degenerate outputs", "", gaps, claims)
    for count in OTHER_BINS:
        # Here the bins control for length, and form the strata that stand in for a design.
        bins = length_bins(population, count)
        varied, plain = data.rebinned(bins), reported.plain
        if varied is not evidence:
            plain = measure_gap(varied, data.within_cells, cells, group.methods)
        within_bins = WithinBins(population, bins.of(population.length), count)
        controlled = measure_gap(varied, within_bins, cells, group.methods)
        yield from rows("length bins", f"{count} bins", Gaps(plain, controlled))


def _variations(data: AuditData) -> Iterator[tuple[str, str, Evidence]]:
    evidence, population = data.evidence, data.population
    yield "as reported", "", evidence
    first = data.votes[data.votes["role"] == "annotator"]
    counts = first.dropna(subset="label")["annotator"].value_counts(sort=False)
    busiest = counts[counts > 0].sort_values(ascending=False, kind="stable")[:MAX_ANNOTATORS]
    for name in sorted(busiest.index):
        alone = reference_labels(first[first["annotator"] == name], population)
        yield "annotator alone", name, replace(evidence, sample=data.sample_of(alone))

    if data.labels.is_rechecked.any():
        unchecked = np.zeros_like(data.labels.is_rechecked)
        before = replace(data.labels, value=data.labels.before_rechecks, is_rechecked=unchecked)
        yield "without rechecks", "", replace(evidence, sample=data.sample_of(before))

    is_baseline = population.is_baseline
    verdicts, skipped = evidence.verdicts, evidence.sample.labels.skipped
    for setting, (compressed, baseline) in _WORST_CASES.items():
        worst = np.where(is_baseline, baseline, compressed)
        if not verdicts.is_rated.all():
            filled = replace(verdicts, value=np.where(verdicts.is_rated, verdicts.value, worst))
            yield "missing verdicts", setting, replace(evidence, verdicts=filled)
        if len(skipped):
            sample = data.sample_with_skips(worst[skipped])
            yield "skipped labels", setting, replace(evidence, sample=sample)
