"""The claims, each `yes`, `no` or `undecided`. docs/statistics.md has the rule for each.

Three plain questions come first: is there a corrected gap, is a judge's rate off, and is its gap
off? The second tier asks whether a judge distorts the gap by a given share, whether it is stricter
on some outputs, and whether the gap remains at equal length.

Three things guard a verdict. Its interval is adjusted for the number of judges and methods. It must
hold at every rate of annotator error that the double labels allow. And it is *provisional* if it
could come from looking early or often, or from annotator error that nothing has measured.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from judgekit.calibration.design.labels import UNMEASURED_ERROR
from judgekit.calibration.design.population import Cells, Group
from judgekit.calibration.estimators.data import AuditData
from judgekit.calibration.estimators.error_rates import LengthBias, Strictness
from judgekit.calibration.estimators.evidence import CORRECTED, JUDGES, LACKS_MATCHUPS, Evidence
from judgekit.calibration.estimators.gaps import MIN_JUDGED_WEIGHT, Gap
from judgekit.calibration.notes import UNDEFINED, Row, joined
from judgekit.calibration.stats.intervals import ALPHA, Interval, envelope, quotient
from judgekit.calibration.tables.declaring import table_by_domain
from judgekit.calibration.tables.rates import Gaps, gaps_of
from judgekit.options import AuditOptions

# While labels are due, a verdict is final only at this level: Haybittle (1971), British Journal of
# Radiology 44, 793-797.
EARLY_ALPHA = 0.001
# People draw waves of labels until something is decided, so the error is spent over the waves.
FIRST_WAVE_ALPHA, LATER_WAVE_ALPHA, USUAL_WAVES = 0.04, 0.005, 10
# About this many double labels measure the annotators' error well enough for a claim.
ADVISED_DOUBLE_LABELS = 80

ON_MATCHED = "on the questions that both sides got right, since all right answers could mislead"
WRONG_SIGN = "the judge's gap has the wrong sign"
ERASED = "the judge's gap cannot be told from 0, but the corrected gap can"
_PARTLY_JUDGED = "this judge has no verdicts for some methods, models or tasks"
_OTHER_WAY = {
    "stricter_on_compressed": "the judge is stricter on the baseline",
    "stricter_on_short": "the judge is stricter on long outputs",
}


@table_by_domain(
    "claim method judge estimate low high verdict miss_estimate miss_low miss_high provisional",
    internal="is_erased is_reversed is_within_margin provisional_because",
    needs_baseline=False,
)
def claims(data: AuditData, cells: Cells) -> Iterator[Row]:
    """The claims, each with the `verdict` `yes`, `no` or `undecided`.

    The three main ones are `gap_exists`, `rate_off` and `gap_off`. The `miss_` columns give a
    strictness claim's contrast for wrong acceptances. A `provisional` verdict is not yet safe to
    publish, and `note` says why. Without a baseline there are only `rate_off`, and
    `stricter_on_short` for the method `(all)`. For grades and pairs, `stricter_on_short` is a
    judge's bias by length, and there is no `stricter_on_compressed`.
    """
    population = data.population
    others = [population.baseline] if population.has_baseline else population.single_methods
    if len(population.methods) == 1 and not population.has_baseline:
        others = []
    for group in (*population.comparators, *others, population.whole):
        is_compared = group in population.comparators
        gaps = gaps_of(data, cells, group.methods) if is_compared else None
        yield from _final_rows(data, ClaimTests(data.evidence, data.settings, cells, group, gaps))


def _final_rows(data: AuditData, tests: "ClaimTests") -> list[Row]:
    rows = tests.rows()
    for doubt in _doubts(data):
        _mark_provisional(rows, tests, doubt)
    return rows


class _Doubt(NamedTuple):
    """A harder test that a verdict must also pass to be final."""

    cause: str
    note: str
    level: float = ALPHA
    error_rate: float = 0.0


def _doubts(data: AuditData) -> Iterator[_Doubt]:
    level = ALPHA
    if data.labels_due:
        level = EARLY_ALPHA
        note = "provisional, because it could come from looking early, so finish the queue"
        yield _Doubt("labels due", note, level)
    elif waves := data.waves_labelled:
        level = FIRST_WAVE_ALPHA
        if waves > 1:
            # Beyond the usual number the levels shrink, so that their sum stays bounded.
            level = LATER_WAVE_ALPHA * min(USUAL_WAVES / waves, 1) ** 2
        note = (
            f"provisional, because after round {waves} of labelling a verdict must hold at "
            f"{100 * (1 - level):.4g}%, which would take more labels or more questions"
        )
        yield _Doubt("waves", note, level)
    if data.annotator_error.assumed:
        wanted = min(ADVISED_DOUBLE_LABELS, data.n_labelled_texts)
        note = (
            f"provisional, because labels that are wrong {UNMEASURED_ERROR:.0%} of the time could "
            f"explain it, so have {wanted} random outputs labelled twice to measure that"
        )
        yield _Doubt("annotator error", note, level, UNMEASURED_ERROR)


def _mark_provisional(rows: list[Row], tests: "ClaimTests", doubt: _Doubt) -> None:
    def is_at_stake(row: Row) -> bool:
        is_finding = row["verdict"] == "yes" or row["is_reversed"]
        if doubt.error_rate:  # That can explain away only a finding against a judge.
            return bool(is_finding and row["judge"])
        return bool(is_finding or row["verdict"] == "no")

    if not any(map(is_at_stake, rows)):
        return
    for row, harder in zip(rows, tests.rows(doubt.level, doubt.error_rate), strict=True):
        holds = harder["verdict"] == row["verdict"] and harder["is_reversed"] == row["is_reversed"]
        if doubt.error_rate and row["verdict"] != "yes":
            holds = harder["is_reversed"]
        if is_at_stake(row) and not holds and not row["provisional"]:
            row |= {"provisional": True, "provisional_because": doubt.cause}
            row["note"] = joined(row["note"], doubt.note)


def decided_by_other_target(data: AuditData, undecided: pd.DataFrame) -> pd.DataFrame:
    """Those of the pooled rows `undecided` that the other target decides, with its verdicts."""
    other, cells, rows = data.other_target, data.population.all_cells, list[Row]()
    open_gaps = undecided[undecided["claim"].str.startswith("gap")]
    for group in data.population.comparators:
        if len(data.labels.rows) and group.name in set(open_gaps["method"]):
            gaps = gaps_of(data, cells, group.methods, other)
            tests = ClaimTests(other, data.settings, cells, group, gaps, is_of_gaps_alone=True)
            rows += [row for row in _final_rows(data, tests) if not row["provisional"]]
    keys = ["claim", "method", "judge"]
    table = pd.DataFrame(rows, columns=[*keys, "verdict"], dtype="str").merge(open_gaps[keys])
    return table[table["verdict"] != "undecided"]


def verdict_of(yes: bool, no: bool) -> str:
    return "yes" if yes else "no" if no else "undecided"


class _Levels(NamedTuple):
    """The level of one family of tests, and how it was adjusted."""

    alpha: float  # For `yes`, after the adjustment.
    equivalence: float  # For the `no` of a main question, which needs none for the judges.
    note: str

    @property
    def both(self) -> tuple[float, float]:
        return self.alpha, self.equivalence


@dataclass(frozen=True)
class ClaimTests:
    """The claims about one group of methods in some cells, to be tested at any level.

    Attributes:
        gaps: The group's, if it is compared with the baseline.
        is_of_gaps_alone: Leave out the claims that are not about a gap.
    """

    evidence: Evidence
    settings: AuditOptions
    cells: Cells
    group: Group
    gaps: Gaps | None
    is_of_gaps_alone: bool = False

    def rows(self, level: float = ALPHA, error_rate: float = 0.0) -> list[Row]:
        """Every claim's row.

        Args:
            level: The probability of a false `yes`, for one claim over all judges.
            error_rate: Allow for annotators who err this often, if that is more than is known.
        """
        errors, rows = self.evidence.sample.annotator_error, list[Row]()
        allowed_error = max(error_rate, 0.0 if errors.assumed else errors.limit)
        variants = self.gaps and self._allowing_for_errors(self.gaps.plain, allowed_error)
        if variants:
            rows += self._gap_exists(variants, level)
        if not self.is_of_gaps_alone:
            rows += self._rate_off(level, allowed_error)
        if variants:
            rows += self._gap_off(variants, level) + self._distortion(variants, level)
        if not self.is_of_gaps_alone:
            rows += self._strictness_rows(level, error_rate)
        if self.gaps:
            rows.append(self._at_equal_length(self.gaps, level, allowed_error))
        common: Row = {"method": self.group.name, "provisional": False, "provisional_because": ""}
        common |= dict.fromkeys(("is_erased", "is_reversed", "is_within_margin"), False)
        return [common | row for row in rows]

    def _levels(self, level: float, is_of_judges: bool, is_of_rates: bool = False) -> _Levels:
        """Bonferroni's adjustment. The headline is `(all)` for rates, and otherwise the pool."""
        population = self.evidence.population
        n_methods = len(population.single_methods if is_of_rates else population.other_methods)
        if self.group == population.whole or (
            self.group == population.compressed and not is_of_rates
        ):
            n_methods = 1
        n_judges = max(self.evidence.n_judges, 1) if is_of_judges else 1
        counts = {"methods": n_methods, "judges": n_judges}
        family = " and ".join(f"{n} {name}" for name, n in counts.items() if n > 1)
        note = family and f"interval adjusted for {family}"
        return _Levels(level / n_methods / n_judges, 2 * level / n_methods, note)

    def _allowing_for_errors(self, gap: Gap, error_rate: float) -> list[Gap]:
        """The gap as labelled, and as it would be if annotators erred at this rate."""
        return [gap, gap.without_label_errors(self.evidence, error_rate)] if error_rate else [gap]

    def _noted(self, row: Row, levels: _Levels, is_allowing: bool) -> Row:
        if np.isnan(row["estimate"]):
            return row
        errors = self.evidence.sample.annotator_error
        allowance = errors.note(errors.limit) if is_allowing else ""
        return row | {"note": joined(row["note"], allowance, levels.note)}

    def _main_question(self, wide: Interval, narrow: Interval, at: int) -> Row:
        """`yes` if the adjusted interval excludes 0, and `no` if the 90% one is within the margin.

        The second is Schuirmann's (1987) two one-sided tests of equivalence.
        """
        margin = self.settings.main_margin * self.evidence.scale.span
        is_within = bool(-margin < narrow.low[at] and narrow.high[at] < margin)
        verdict = verdict_of(wide.low[at] > 0 or wide.high[at] < 0, is_within)
        return wide.row(at) | {"verdict": verdict, "is_within_margin": is_within}

    def _gap_exists(self, gaps: list[Gap], level: float) -> list[Row]:
        levels = self._levels(level, is_of_judges=False)
        wide, narrow = (envelope([x.in_rates(alpha) for x in gaps]) for alpha in levels.both)
        row = self._main_question(wide, narrow, CORRECTED)
        # Wrong labels mostly shrink a gap, so the interval is shown as labelled. But they can make
        # one if the sides were read by different numbers of people.
        as_labelled = gaps[0].in_rates(levels.alpha).row(CORRECTED)
        if row["verdict"] == "yes" or as_labelled["low"] <= 0 <= as_labelled["high"]:
            row |= as_labelled
        row |= gaps[0].counts(CORRECTED) | {"claim": "gap_exists", "judge": ""}
        return [self._noted(row, levels, is_allowing=False)]

    def _rate_off(self, level: float, error_rate: float) -> list[Row]:
        evidence, levels = self.evidence, self._levels(level, is_of_judges=True, is_of_rates=True)
        measured = evidence.mean_of(self.cells, self.group.methods)
        variants = [measured]
        if error_rate:
            variants.append(evidence.without_label_errors(measured, error_rate))
        wide, narrow = (envelope([x.rates_off(alpha) for x in variants]) for alpha in levels.both)
        rows = []
        for at, judge in enumerate(evidence.verdicts.raters):
            row = self._main_question(wide, narrow, at) | {"claim": "rate_off", "judge": judge}
            row |= {"n": measured.n[at], "n_human": len(measured.texts)}
            row["note"] = joined(measured.notes[CORRECTED], measured.notes[at])
            if evidence.sample.tuning.is_pilot[at]:
                row |= _NOT_COMPARABLE
            elif measured.n[at] and not self._covers_the_outputs[at]:
                row |= _NOT_COMPARABLE | {"note": joined(row["note"], _PARTLY_JUDGED)}
            rows.append(self._noted(row, levels, len(variants) > 1))
        return rows

    @cached_property
    def _covers_the_outputs(self) -> np.ndarray:
        """For each judge, whether it gave verdicts in nearly every method, model and task.

        Otherwise its rate and the corrected one are those of different outputs.
        """
        population = self.evidence.population
        if population.pairs is not None and len(population.methods) > 1:
            # There it must have judged every matchup, as its win rates show.
            own = [self.evidence.mean_of(self.cells, (code,)) for code in self.group.methods]
            return ~np.any([np.array(x.notes[JUDGES]) == LACKS_MATCHUPS for x in own], axis=0)
        methods, cells = np.ix_(self.group.methods, self.cells)
        sizes = population.length_counts[methods, cells].sum(axis=-1)
        is_judged = self.evidence.missing_verdicts[:, methods, cells] < sizes
        return np.sum(is_judged * sizes, axis=(1, 2)) >= MIN_JUDGED_WEIGHT * sizes.sum()

    def _gap_off(self, gaps: list[Gap], level: float) -> list[Row]:
        gap, levels = gaps[0], self._levels(level, is_of_judges=True)
        wide, narrow = (envelope([x.gaps_off(alpha) for x in gaps]) for alpha in levels.both)
        rows = []
        for at, judge in enumerate(self.evidence.verdicts.raters):
            row = self._main_question(wide, narrow, at) | gap.counts(CORRECTED)
            row |= {"claim": "gap_off", "judge": judge, "note": joined(row["note"], gap.notes[at])}
            if not gap.is_comparable[at]:
                row |= _NOT_COMPARABLE
            rows.append(self._noted(row, levels, len(gaps) > 1))
        return rows

    def _distortion(self, gaps: list[Gap], level: float) -> list[Row]:
        """A verdict stands only if it is the same at each rate of annotator error."""
        levels, judges = self._levels(level, is_of_judges=True), self.evidence.verdicts.raters
        variants = [
            _distortion_rows(gap, judges, self.settings.threshold, levels.alpha) for gap in gaps
        ]
        rows = []
        for row, other in zip(variants[0], variants[-1], strict=True):
            limits = {
                "low": np.fmin(row["low"], other["low"]),
                "high": np.fmax(row["high"], other["high"]),
            }
            if not np.isnan(row["estimate"]):
                row = row | limits
            if row["verdict"] != other["verdict"]:
                row = row | {"verdict": "undecided", "is_erased": False, "is_reversed": False}
            rows.append(self._noted(row, levels, len(gaps) > 1))
        return rows

    def _strictness_rows(self, level: float, error_rate: float) -> list[Row]:
        population = self.evidence.population
        if self.gaps is None and (population.has_baseline or self.group != population.whole):
            return []
        if not self.evidence.scale.is_binary:
            return self._bias_by_length(level)
        return [row for one in self._strictness for row in self._stricter(one, level, error_rate)]

    def _bias_by_length(self, level: float) -> list[Row]:
        """For grades and pairs: how much more than the labels a judge makes of long outputs."""
        evidence, levels = self.evidence, self._levels(level, is_of_judges=True)
        bias, margin = self._length_bias, self.settings.narrow_margin * evidence.scale.span
        interval, rows = bias.interval(levels.alpha), []
        for at, judge in enumerate(evidence.verdicts.raters):
            row: Row = {"claim": "stricter_on_short", "judge": judge} | interval.row(at)
            row |= {"n": bias.n, "n_human": bias.n_labelled, "note": bias.notes[at]}
            row["verdict"] = verdict_of(row["low"] > 0, row["high"] < margin)
            if evidence.sample.tuning.is_pilot[at]:
                row |= _NOT_COMPARABLE
            elif row["high"] < 0:
                note = joined(_OTHER_WAY[row["claim"]], row["note"])
                row |= {"is_reversed": True, "note": note}
            rows.append(self._noted(row, levels, is_allowing=False))
        return rows

    @cached_property
    def _length_bias(self) -> LengthBias:
        population, methods = self.evidence.population, self.group.methods
        if self.group == population.compressed:
            methods += population.baseline.methods
        return LengthBias(self.evidence, self.cells, methods)

    @cached_property
    def _strictness(self) -> list[Strictness]:
        population, methods = self.evidence.population, self.group.methods
        if not population.has_baseline:
            return [Strictness(self.evidence, "stricter_on_short", self.cells, methods)]
        both = methods + population.baseline.methods
        within = both if self.group == population.compressed else methods
        return [
            Strictness(self.evidence, "stricter_on_compressed", self.cells, both),
            Strictness(self.evidence, "stricter_on_short", self.cells, within),
        ]

    def _stricter(self, strictness: Strictness, level: float, error_rate: float) -> list[Row]:
        """A judge is stricter where it wrongly rejects more, or wrongly accepts less.

        Either error can show that, so they share the level. `no` needs both ruled out.
        """
        levels, margin = self._levels(level, is_of_judges=True), self.settings.narrow_margin
        rows = []
        for row in strictness.rows(levels.alpha / 2, error_rate, margin):
            is_stricter = row["low"] > 0 or row["miss_high"] < 0
            is_ruled_out = row["high"] < margin and row["miss_low"] > -margin
            is_reversed = bool(row["high"] < 0 or row["miss_low"] > 0)
            row |= {"verdict": verdict_of(is_stricter, is_ruled_out), "is_reversed": is_reversed}
            if is_reversed:
                row["note"] = joined(_OTHER_WAY[row["claim"]], row["note"])
            rows.append(self._noted(row, levels, is_allowing=False))
        return rows

    def _at_equal_length(self, gaps: Gaps, level: float, error_rate: float) -> Row:
        """Where the sides got different questions right, the verdict is that of the matched gap."""
        levels = self._levels(level, is_of_judges=False)

        def row_of(gap: Gap) -> Row:
            row: Row = {"claim": "gap_at_equal_length", "judge": ""} | gap.counts(CORRECTED)
            row |= gap.in_rates(levels.alpha).row(CORRECTED)
            variants = self._allowing_for_errors(gap, error_rate)
            wide = envelope([one.in_rates(levels.alpha) for one in variants]).row(CORRECTED)
            scale = self.evidence.scale
            margin = self.settings.narrow_margin * scale.span
            row["verdict"] = verdict_of(wide["low"] > 0, wide["high"] < margin)
            if not scale.is_binary:  # There nobody expects the baseline to be the better.
                is_within = -margin < wide["low"] and wide["high"] < margin
                row["verdict"] = verdict_of(wide["low"] > 0 or wide["high"] < 0, is_within)
            if row["low"] > 0 >= wide["low"]:
                row |= wide
            return row

        row = row_of(gaps.controlled)
        if gaps.matched and (matched := row_of(gaps.matched))["verdict"] != row["verdict"]:
            row = matched | {"note": joined(matched["note"], ON_MATCHED)}
        return self._noted(row, levels, is_allowing=False)


_NOT_COMPARABLE: Row = UNDEFINED | {"verdict": "undecided", "is_within_margin": False}


def _distortion_rows(
    gap: Gap, judges: tuple[str, ...], threshold: float, alpha: float
) -> list[Row]:
    """Whether each judge overstates or understates the gap, from the ratio of its gap and ours.

    The ratio needs a denominator that is clear of 0. That is the judge's gap if possible, and
    otherwise the corrected one.
    """
    gaps, correlation = gap.in_rates(alpha), gap.correlation_with_corrected
    corrected = Interval(*(np.full(len(part), part[CORRECTED]) for part in gaps))
    kept, shown = quotient(corrected, gaps, correlation), quotient(gaps, corrected, correlation)
    shrinkage = Interval(1 - kept.estimate, 1 - kept.high, 1 - kept.low)
    over, under = [], []
    for at, judge in enumerate(judges):
        row: Row = {"judge": judge, "is_erased": False, "is_reversed": False}
        row |= shrinkage.row(at) | gap.counts(CORRECTED)
        is_comparable = gap.is_comparable[at] and not np.isnan(gaps.estimate[at])
        if not np.isnan(corrected.estimate[at]):
            row["note"] = joined(row["note"], gap.notes[at])
            if not is_comparable:
                row |= UNDEFINED
        too_large = verdict_of(row["low"] > threshold, row["high"] < threshold)
        too_small = verdict_of(row["high"] < -threshold, row["low"] > -threshold)
        is_clear = is_comparable and not np.isnan(shown.estimate[at])
        if is_clear and np.isnan(row["estimate"]):
            too_large = verdict_of(False, shown.high[at] * (1 - threshold) < 1)
            too_small = verdict_of(shown.high[at] * (1 + threshold) < 1, False)
            row |= {"note": joined(ERASED, row["note"]), "is_erased": too_small == "yes"}
        elif is_clear and shown.estimate[at] < 0:
            too_large, too_small = "no", "yes"
            row |= {"note": joined(WRONG_SIGN, row["note"]), "is_reversed": True}
        elif is_comparable and np.isnan(row["estimate"]) and not np.isnan(corrected.estimate[at]):
            how = " by the adjusted interval" if alpha < ALPHA else ""
            row["note"] = joined(f"the judge's gap cannot be told from 0{how}", row["note"])
        over.append(row | {"claim": "gap_overstated", "verdict": too_large})
        under.append(row | {"claim": "gap_understated", "verdict": too_small})
    return over + under
