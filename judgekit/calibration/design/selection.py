"""Signs that labels which came without a design are not a random sample.

Labels may be uneven across methods, models, tasks and lengths, because the weights allow for that.
So each test compares labelled with unlabelled outputs within those strata.
"""

import numpy as np
import pandas as pd
from scipy.special import kolmogorov, ndtr

from judgekit.calibration.design.population import Population
from judgekit.calibration.design.reference import Labels
from judgekit.calibration.design.verdicts import MISSING, REJECTED, Verdicts
from judgekit.errors import quoted

# The probability that each of the two tests stops a random sample, over all methods and judges.
FALSE_ALARM = 0.004
# Labels were picked for a judge's errors if there are this many, and this share contradicts it.
FEWEST_CONTRADICTIONS, CONTRADICTING_SHARE = 10, 0.98


def signs_of_selection(
    population: Population,
    verdicts: Verdicts,
    labels: Labels,
    length_bin: np.ndarray,
    position: np.ndarray,
) -> list[str]:
    """What was seen, in clauses for the user. It is empty if the labels look random.

    Args:
        population: The audited outputs.
        verdicts: Those of the judges that saw labelled and unlabelled outputs alike.
        labels: The reference labels.
        length_bin: Of each output.
        position: Each output's row in the user's file.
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
    signs = [_contradiction(verdicts, labels)]
    if len(outputs):
        signs += [_by_position(outputs), _by_verdict(outputs, verdicts, population.methods)]
    return [sign for sign in signs if sign]


def _contradiction(verdicts: Verdicts, labels: Labels) -> str:
    """Whether people labelled only the outputs on which they disagreed with a judge."""
    for judge, said in zip(verdicts.judges, verdicts.said[:, labels.rows], strict=True):
        compared = (said != MISSING) & (labels.invalid != 0.5) & labels.is_leader
        n, differing = compared.sum(), (said != labels.invalid)[compared].sum()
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


def _by_verdict(outputs: pd.DataFrame, verdicts: Verdicts, methods: tuple[str, ...]) -> str:
    """Whether some judge rejects the labelled outputs more or less often than the others."""
    tests = []
    for judge, said in zip(verdicts.judges, verdicts.said[:, outputs.index], strict=True):
        judged = outputs.assign(rejected=said == REJECTED)[said != MISSING]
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
        f"the judge {quoted(worst['judge'])} rejects {worst['observed']:.0%} of the labelled "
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
