"""Labels that would mislead: those that are no random sample, and those that a judge was tuned on.

Labels may be uneven across methods, models, tasks and lengths, because the weights allow for that.
So each test of randomness compares labelled with unlabelled outputs within those strata.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import kolmogorov, ndtr

from judgekit.calibration.design.labels import Labels
from judgekit.calibration.design.population import Population
from judgekit.calibration.stats.arrays import ratio
from judgekit.errors import quoted
from judgekit.ratings import INVALID, TIED, Ratings, Scale
from judgekit.records import Inputs

# The probability that each of the two tests stops a random sample, over all methods and judges.
FALSE_ALARM = 0.004
# Labels were picked for a judge's errors if there are this many, and this share contradicts it.
FEWEST_CONTRADICTIONS, CONTRADICTING_SHARE = 10, 0.98


def signs_of_selection(
    population: Population,
    verdicts: Ratings,
    labels: Labels,
    length_bin: np.ndarray,
    position: np.ndarray,
    scale: Scale,
) -> list[str]:
    """What was seen, in clauses for the user. It is empty if the labels look random.

    Args:
        population: The audited outputs.
        verdicts: Those of the judges that saw labelled and unlabelled outputs alike.
        labels: The reference labels.
        length_bin: Of each output.
        position: Each output's row in the user's file.
        scale: That of the verdicts and the labels.
    """
    if not 0 < len(labels.rows) < len(population):
        return []
    outputs = pd.DataFrame(
        {
            "method": population.method,
            "cell": population.cell,
            "length_bin": length_bin,
            "question": population.question,
            "position": position,
            "labelled": np.isin(np.arange(len(population)), labels.read),
        }
    )
    outputs["stratum"] = outputs.groupby(["method", "cell", "length_bin"]).ngroup()
    # A stratum with no labels, or with nothing else, says nothing about how they were chosen.
    outputs = outputs[outputs.groupby("stratum")["labelled"].transform("nunique") == 2]
    # A judge's grade may differ from every label, however the labels were chosen.
    signs = [] if scale.is_graded else [_contradiction(verdicts, labels, population)]
    if len(outputs):
        accepting = verdicts if scale.is_binary else verdicts.halved()
        verb = "rejects" if scale.is_binary else "gives one of its lower ratings to"
        signs += [_by_position(outputs), _by_verdict(outputs, accepting, population.methods, verb)]
    return [sign for sign in signs if sign]


def _contradiction(verdicts: Ratings, labels: Labels, population: Population) -> str:
    """Whether people labelled only the outputs on which they disagreed with a judge."""
    for judge, verdict in zip(verdicts.raters, verdicts.value[:, labels.rows], strict=True):
        compared = ~np.isnan(verdict) & (labels.value != TIED) & labels.is_representative
        # A judge that calls every pair a tie would otherwise contradict any sample.
        compared &= ~population.is_mirror[labels.rows] & (verdict != TIED)
        is_contrary = np.sign(verdict - TIED) != np.sign(labels.value - TIED)
        n, differing = compared.sum(), is_contrary[compared].sum()
        if n >= FEWEST_CONTRADICTIONS and differing >= CONTRADICTING_SHARE * n:
            return f"{differing:,} of {n:,} labels contradict the judge {quoted(judge)}"
    return ""


def _by_position(outputs: pd.DataFrame) -> str:
    """Whether the labelled rows cluster in the file, for all methods together or for one."""
    place = outputs.groupby("stratum")["position"].rank()
    size = outputs.groupby("stratum")["position"].transform("size")
    outputs = outputs.assign(percentile=(place - 0.5) / size)
    parts = [outputs, *(part for _, part in outputs.groupby("method"))]
    if min(map(_position_p_value, parts)) < FALSE_ALARM / len(parts):
        return "the labelled rows are not spread evenly through the file, as random ones would be"
    return ""


def _position_p_value(outputs: pd.DataFrame) -> float:
    """Kolmogorov and Smirnov's test of the labelled rows' percentiles within their strata."""
    # People label whole questions, whose rows stand at like places. So each question counts once.
    labelled = outputs["labelled"]
    per_question = labelled.groupby(outputs["question"]).transform("sum").clip(lower=1)
    observed = labelled / per_question
    expected = observed.groupby(outputs["stratum"]).transform("mean")
    excess = (observed - expected).groupby(outputs["percentile"]).sum().cumsum()
    return float(kolmogorov(excess.abs().max() / np.sqrt(observed.sum())))


def _by_verdict(
    outputs: pd.DataFrame, verdicts: Ratings, methods: tuple[str, ...], verb: str
) -> str:
    """Whether some judge rejects the labelled outputs more or less often than the others."""
    tests = []
    for judge, verdict in zip(verdicts.raters, verdicts.value[:, outputs.index], strict=True):
        judged = outputs.assign(rejected=verdict == INVALID)[~np.isnan(verdict)]
        if len(judged):
            tests.append(_verdict_tests(judged).assign(judge=judge))
    if not tests:
        return ""
    every = pd.concat(tests).reset_index()
    worst = every.loc[every["p_value"].idxmin()]
    if worst["p_value"] >= FALSE_ALARM / len(every):
        return ""
    of_method = "" if worst["method"] < 0 else f" of {quoted(methods[worst['method']])}"
    return (
        f"the judge {quoted(worst['judge'])} {verb} {worst['observed']:.0%} of the labelled "
        f"outputs{of_method}, where a random sample would show about {worst['expected']:.0%}"
    )


def _verdict_tests(outputs: pd.DataFrame) -> pd.DataFrame:
    """The Cochran-Mantel-Haenszel test of being labelled against being rejected.

    There is a row for each method, and the row -1 for all together. The variance is the larger of
    the test's own and one that treats the outputs of a question as dependent.
    """
    by_stratum = outputs.groupby("stratum")
    labelled_share = by_stratum["labelled"].transform("mean")
    rejected_share = by_stratum["rejected"].transform("mean")
    size = by_stratum["labelled"].transform("size")
    spread = labelled_share * (1 - labelled_share) * rejected_share * (1 - rejected_share)
    terms = outputs[["method", "question", "labelled"]].assign(
        excess=(outputs["labelled"] - labelled_share) * (outputs["rejected"] - rejected_share),
        variance=spread * size / (size - 1).clip(lower=1),
        observed=outputs["labelled"] & outputs["rejected"],
    )
    if terms["method"].nunique() > 1:
        terms = pd.concat([terms.assign(method=-1), terms])
    else:
        terms = terms.assign(method=-1)
    by_question = terms.groupby(["method", "question"]).sum()
    totals = by_question.groupby("method").sum()
    clustered = (by_question["excess"] ** 2).groupby("method").sum()
    error = np.sqrt(np.maximum(totals["variance"], clustered).clip(lower=1e-9))
    with_continuity = (totals["excess"].abs() - 0.5).clip(lower=0)
    labels = totals["labelled"].clip(lower=1)
    return pd.DataFrame(
        {
            "p_value": 2 * ndtr(-with_continuity / error),
            "observed": totals["observed"] / labels,
            "expected": (totals["observed"] - totals["excess"]) / labels,
        }
    )


# Labels were picked for a judge's errors if it errs more on them by this many standard errors.
PICKED_BEYOND = 3.0
# If more of the labels than this were picked so and quoted, the rest cannot test that judge.
MAX_PICKED_SHARE = 0.1


class Tuning(NamedTuple):
    """Which labels may test each judge. Those that it was tuned on would flatter it.

    Attributes:
        is_tune: For each output, whether it was set apart at random for tuning.
        quoted: Judges by outputs: whether the judge's prompt quotes the output.
        seen: Judges by outputs: whether the output cannot test the judge, for whatever reason.
        has_leaked: For each judge, whether it was tuned on labels that were not set apart.
        is_pilot: For each judge, whether it judged the labelled outputs and few others.
        is_split_void: Whether the tune labels are all the labels, or were not picked at random.
    """

    is_tune: np.ndarray
    quoted: np.ndarray
    seen: np.ndarray
    has_leaked: np.ndarray
    is_pilot: np.ndarray
    is_split_void: bool

    @property
    def predicts(self) -> np.ndarray:
        """Whether a judge does as well on the test labels as on the outputs without one."""
        return ~(self.has_leaked | self.is_pilot)


def tuning_of(inputs: Inputs, population: Population, verdicts: Ratings, labels: Labels) -> Tuning:
    def marked(sources: np.ndarray) -> np.ndarray:
        mask = np.zeros(len(population), dtype=bool)
        if len(sources):
            rows = population.rows_of(sources)
            mask[population.with_duplicates(rows[rows >= 0])] = True
        return mask

    human, table = inputs.human, inputs.verdicts
    is_tune = marked(np.zeros(0) if human is None else human["row"][human["is_tune"]].to_numpy())
    quoted = np.zeros(verdicts.value.shape, dtype=bool)
    if "in_prompt" in table:
        for judge, own in table[table["in_prompt"] == 1].groupby("judge", observed=True):
            quoted[verdicts.raters.index(judge)] = marked(own["row"].to_numpy())

    on_labels, tune = verdicts.value[:, labels.rows], is_tune[labels.rows]
    is_void = bool(tune.any()) and bool(tune.all() or _were_picked(tune, on_labels, labels))
    if is_void:
        seen, is_tune = quoted | is_tune, np.zeros_like(is_tune)
    else:
        seen = quoted | is_tune
    leaked = seen[:, labels.rows] & ~is_tune[labels.rows]
    for judge in np.flatnonzero(leaked.sum(axis=1) > MAX_PICKED_SHARE * len(labels.rows)):
        if _were_picked(leaked[judge], on_labels, labels):
            seen[judge] = True
    return Tuning(is_tune, quoted, seen, leaked.any(axis=1), _are_pilots(verdicts, labels), is_void)


def _were_picked(chosen: np.ndarray, verdicts: np.ndarray, labels: Labels) -> bool:
    """Whether some judge errs more on the chosen labels than on the others."""
    judged = ~np.isnan(verdicts) & labels.is_representative
    erred = judged & (np.abs(verdicts - labels.value) > 0.25)
    sizes, errors = (np.array([x[:, chosen].sum(1), x[:, ~chosen].sum(1)]) for x in (judged, erred))
    shares, pooled = ratio(errors, sizes), ratio(errors.sum(axis=0), sizes.sum(axis=0))
    spread = np.sqrt(pooled * (1 - pooled) * ratio(1.0, sizes).sum(axis=0))
    return bool((shares[0] - shares[1] > PICKED_BEYOND * spread).any())


def _are_pilots(verdicts: Ratings, labels: Labels) -> np.ndarray:
    """Whether each judge has verdicts on far more of the labelled outputs than of the others."""
    n_labelled, n_outputs = len(labels.rows), verdicts.value.shape[1]
    judged, everywhere = verdicts.is_rated[:, labels.rows].sum(1), verdicts.is_rated.sum(1)
    elsewhere = ratio(everywhere - judged, n_outputs - n_labelled, 1.0)
    return (judged >= 10) & (ratio(judged, n_labelled, 0.0) > 2 * elsewhere + 0.1)
