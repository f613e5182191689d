"""What to do next: which judge is good enough, and what more labels would buy."""

from collections.abc import Iterator

import numpy as np

from judgekit.calibration.estimators.data import AuditData
from judgekit.calibration.estimators.evidence import CORRECTED, Evidence
from judgekit.calibration.estimators.sample import Term, model_terms, predict
from judgekit.calibration.notes import NO_LABELS_YET, Row
from judgekit.calibration.stats.arrays import ratio
from judgekit.calibration.stats.intervals import ALPHA, Interval
from judgekit.calibration.tables.agreement import agreement
from judgekit.calibration.tables.claims import claims
from judgekit.calibration.tables.declaring import whole_table
from judgekit.calibration.tables.rates import gaps_of
from judgekit.ratings import Ratings
from judgekit.records import ALL

USABLE, WITH_CORRECTION, OF_NO_USE = "usable as it is", "useful only with correction", "of no use"
# A judge helps if it makes each label worth this many.
LEAST_USEFUL_EFFICIENCY = 1.1
# One that does not is called useless only if its kappa is also shown to be below this.
MOST_USELESS_KAPPA = 0.4
LEAST_USABLE_KAPPA = 0.6
FORECAST_MULTIPLES = (2, 4)
# A multiple beyond this share of the texts would only repeat the forecast for all of them.
NEARLY_ALL = 0.9


@whole_table(
    "judge recommendation figure error efficiency narrowing labels_saved", needs_baseline=False
)
def judge_value(data: AuditData) -> Iterator[Row]:
    """Whether each judge is `usable as it is`, `useful only with correction` or `of no use`.

    `error` is how far its `figure`, the pooled gap or else the rate, lies above the corrected one.
    With this judge alone, a label is worth `efficiency` labels, which narrows the labels' part of
    an interval by the share `narrowing` and saves `labels_saved`. Pooled rows only.
    """
    population = data.population
    has_gap = bool(population.compressed.methods)
    pooled = claims.pooled_rows(data)
    rates_off = [row for row in pooled if (row["claim"], row["method"]) == ("rate_off", ALL)]
    key = ("gap_off", population.compressed.name)
    figures = (
        [row for row in pooled if (row["claim"], row["method"]) == key] if has_gap else rates_off
    )
    # An error within the margin can still be most of a small gap.
    distorting = {
        row["judge"]
        for row in pooled
        if row["claim"] in ("gap_overstated", "gap_understated")
        and (row["method"], row["verdict"]) == (population.compressed.name, "yes")
    }
    # Large errors on single methods can cancel in the pooled figures.
    distorting |= {
        row["judge"]
        for row in pooled
        if row["claim"] in ("rate_off", "gap_off") and row["verdict"] == "yes"
        if abs(row["estimate"]) >= data.settings.main_margin * data.scale.span
    }
    overall = [
        row for row in agreement.pooled_rows(data) if row["method"] == row["length_bin"] == ALL
    ]
    kappas = [row for row in overall if row["statistic"] in ("kappa", "weighted_kappa")]
    n_labels, n_texts = data.n_labelled_texts, population.n_texts

    for efficiency, figure, rate, kappa in zip(
        _efficiencies(data), figures, rates_off, kappas, strict=True
    ):
        row: Row = {"model": ALL, "task": ALL, "judge": figure["judge"], "n": figure["n"]}
        row |= {"figure": "gap" if has_gap else "rate", "error": figure["estimate"]}
        row |= {"n_human": n_labels, "recommendation": "undecided"}
        if np.isnan(figure["estimate"]):
            yield row | {"note": figure["note"] if n_labels else NO_LABELS_YET}
            continue
        # The labels' part of a variance falls as 1/n - 1/N, from n labels among N texts.
        as_good_as = 1 / ((1 / n_labels - 1 / n_texts) / efficiency + 1 / n_texts)
        row |= {"efficiency": efficiency, "narrowing": 1 - efficiency**-0.5}
        row["labels_saved"] = np.round(as_good_as - n_labels)
        needed = [figure, rate]
        if not population.has_baseline:  # Errors on different methods can cancel overall.
            needed += [x for x in pooled if (x["claim"], x["judge"]) == ("rate_off", rate["judge"])]
        is_right = all(
            x["is_within_margin"] and x["provisional_because"] != "labels due" for x in needed
        )
        is_right &= figure["judge"] not in distorting
        if data.scale.is_pairwise:
            is_right &= _prefers_as_people_do(data, pooled, kappa)
        helps = efficiency >= LEAST_USEFUL_EFFICIENCY
        if not helps and kappa["high"] < MOST_USELESS_KAPPA:
            row["recommendation"] = OF_NO_USE
            row["note"] = "it hardly predicts these labels, which could also be the labels' fault"
        elif is_right:
            row["recommendation"] = USABLE
        elif helps or kappa["low"] > 0:
            row["recommendation"] = WITH_CORRECTION
        else:
            row["note"] = "the labels are too few to tell whether this judge helps"
        if n_labels == n_texts:
            row["note"] = "every output is labelled, so no label is left to save"
        yield row


def _prefers_as_people_do(data: AuditData, claims: list[Row], kappa: Row) -> bool:
    """Errors within pairs cancel in the win rate of a, so a judge of pairs must show more.

    Its bias by length must be within the margin. Without systems it must also agree well.
    """
    key, margin = ("stricter_on_short", kappa["judge"]), data.settings.main_margin
    by_length = next(row for row in claims if (row["claim"], row["judge"]) == key)
    if by_length["low"] <= -margin or by_length["high"] >= margin:
        return False
    return len(data.population.methods) > 1 or kappa["low"] >= LEAST_USABLE_KAPPA


def _efficiencies(data: AuditData) -> np.ndarray:
    """For each judge, the labels' part of the variance without any judge, over that with this one.

    That part is the sum of (w_i (y_i - g_i - e))^2, as in equation 5, where the weights are scaled
    to sum to 1 on each side of the gap. Each sum gets half a wrong prediction more, as the
    intervals do. A judge that adds only noise gets 1, since the audit's model would ignore it.
    """
    sample, verdicts, population = data.evidence.sample, data.verdicts, data.population
    labels, efficiencies = sample.labels, np.full(len(verdicts.raters), np.nan)
    is_used = labels.is_representative & ~data.tuning.is_tune[labels.rows]
    is_used &= ~population.is_mirror[labels.rows]
    if population.compressed.methods:
        compared = (*population.baseline.methods, *population.compressed.methods)
        is_used &= np.isin(population.method[labels.rows], compared)
    if not is_used.any():
        return efficiencies
    rows, label, weight = labels.rows[is_used], labels.value[is_used], sample.weight[is_used]
    side = (population.is_baseline[rows] & bool(population.compressed.methods)).astype(int)
    weight = weight / np.bincount(side, weight)[side]
    unseen_error = np.sum(ratio(np.bincount(side, weight**3), np.bincount(side, weight), 0.0)) / 2

    def variance(terms: list[Term]) -> float:
        errors = label - predict(terms, rows, label)[1]
        residuals = errors - np.bincount(side, weight * errors)[side]
        return float(np.sum((weight * residuals) ** 2) + unseen_error)

    without_judges = variance([x for x in model_terms(population, verdicts) if not x.from_judges])
    for code in np.flatnonzero(data.tuning.predicts):
        score = None if verdicts.score is None else verdicts.score[[code]]
        alone = Ratings((verdicts.raters[code],), verdicts.value[[code]], score)
        efficiencies[code] = max(without_judges / variance(model_terms(population, alone)), 1)
    return efficiencies


@whole_table("quantity method judge labels width", needs_baseline=False)
def forecast(data: AuditData) -> Iterator[Row]:
    """How wide a 95% interval would be with more `labels` in all, if they were spread as now.

    `quantity` is the corrected `rate` or `gap`, or a judge's `rate_off` or `gap_off`. The first row
    of each is the present, and the last is with every output labelled. Pooled rows only.
    """
    n_labels, n_texts = data.n_labelled_texts, data.population.n_texts
    if not n_labels or data.evidence.sample.scores is not None:
        return
    multiples = [k * n_labels for k in FORECAST_MULTIPLES if k * n_labels < NEARLY_ALL * n_texts]
    totals = sorted({n_labels, *multiples, n_texts})
    # For these outputs alone, an interval has only the labels' part.
    of_labels = data.evidence if data.evidence.is_finite else data.other_target
    for (keys, now), (_, labels_part) in zip(
        _widths(data, data.evidence), _widths(data, of_labels), strict=True
    ):
        least = 0.0 if data.evidence.is_finite else n_labels / n_texts
        remaining = max(1 - float(ratio(labels_part, now, 0.0)) ** 2, least)
        for total in totals:
            left = float(ratio(1 / total - 1 / n_texts, 1 / n_labels - 1 / n_texts, 1.0))
            width = now * np.sqrt(remaining + (1 - remaining) * left)
            counts = {"labels": total, "n": data.n_audited, "n_human": n_labels}
            note = "there is no interval now to start from" if np.isnan(now) else ""
            yield {"model": ALL, "task": ALL, "width": width, "note": note} | keys | counts


def _widths(data: AuditData, evidence: Evidence) -> Iterator[tuple[Row, float]]:
    def widths(name: str, method: str, own: Interval, off: Interval) -> Iterator[tuple[Row, float]]:
        keys = {"quantity": name, "method": method, "judge": ""}
        yield keys, own.high[CORRECTED] - own.low[CORRECTED]
        for judge, width in zip(data.verdicts.raters, off.high - off.low, strict=True):
            yield keys | {"quantity": f"{name}_off", "judge": judge}, width

    population, cells = data.population, data.population.all_cells
    overall = evidence.mean_of(cells, population.whole.methods)
    yield from widths("rate", ALL, overall.interval(), overall.rates_off(ALPHA))
    if (pool := population.compressed).methods:
        gap = gaps_of(data, cells, pool.methods, evidence).plain
        yield from widths("gap", pool.name, gap.in_rates(), gap.gaps_off(ALPHA))
