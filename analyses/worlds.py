"""Simulated worlds that need what `judgekit.simulation` lacks: selection, twins and rechecks.

A question has a difficulty h ~ N(0, 1), on which both the answer and the chain depend.
"""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from scipy.stats import norm

import judgekit

BASELINE = "m0"
_DIFFICULTIES = norm.ppf((np.arange(10_000) + 0.5) / 10_000)


class World(NamedTuple):
    """A tuple has one value for each method, with the baseline first. A number is for all."""

    invalid: tuple  # The chance of an invalid chain at h = 0.
    invalid_slope: float = 0.6
    right: tuple | float = 0.6  # The log-odds of a right answer at h = 0.
    right_slope: float = -0.5
    false_alarm: tuple | float = 0.04
    miss: tuple | float = 0.06
    identical: tuple | float = 0.0  # The share of outputs that equal the baseline's.
    annotator_error: float = 0.0
    questions: int = 1500
    labels: int = 400

    def of(self, name, method):
        return np.broadcast_to(getattr(self, name), len(self.invalid))[method]

    def chances(self, method, h):
        """Of a right answer and of an invalid chain, for an output that is no copy."""
        right = expit(self.of("right", method) + self.right_slope * h)
        return right, expit(logit(self.invalid[method]) + self.invalid_slope * h)

    def rate(self, method):
        shares = np.array([self.of("identical", method), 1 - self.of("identical", method)])
        right, invalid = np.swapaxes([self.chances(k, _DIFFICULTIES) for k in (0, method)], 0, 1)
        return shares @ (right * invalid).sum(axis=1) / (shares @ right.sum(axis=1))

    def matched_gap(self):
        """Of two methods with no copies."""
        (right_0, invalid_0), (right_1, invalid_1) = (
            self.chances(k, _DIFFICULTIES) for k in (0, 1)
        )
        return np.average(invalid_1 - invalid_0, weights=right_0 * right_1)


def outputs_and_verdicts(world, rng):
    """The outputs also have `is_valid`, the truth. A judge reads each copy anew."""
    h, parts = rng.normal(size=world.questions), []
    for method in range(len(world.invalid)):
        right, invalid = rng.random((2, len(h))) < world.chances(method, h)
        part = pd.DataFrame(
            {"answer_correct": right, "is_valid": ~invalid, "output": f"by {method}"}
        )
        part["length"] = rng.lognormal(5.5, 0.5, len(h)).round()
        if method:
            is_copy = rng.random(len(h)) < world.of("identical", method)
            part.loc[is_copy] = parts[0].loc[is_copy, part.columns]
        error = np.where(part.is_valid, world.of("false_alarm", method), world.of("miss", method))
        part["said"] = part.is_valid != (rng.random(len(h)) < error)
        parts.append(part.assign(question_id=range(len(h)), method=f"m{method}"))
    outputs = pd.concat(parts, ignore_index=True).rename(index=str).reset_index(names="id")
    return outputs, outputs[["id"]].assign(judge="simulated", label=outputs.said)


def readings(world, outputs, ids, rng, role="annotator"):
    truth = outputs.set_index("id").is_valid[list(ids)].to_numpy()
    label = truth != (rng.random(len(truth)) < world.annotator_error)
    return pd.DataFrame(
        {"id": list(ids), "annotator": f"simulated {role}", "label": label, "role": role}
    )


def study_of(world, seed, texts_in_draw=True):
    """Outputs, verdicts, the drawn outputs' labels in the queue's order, and the design."""
    rng = np.random.default_rng(seed)
    outputs, verdicts = outputs_and_verdicts(world, rng)
    known = outputs if texts_in_draw else outputs.drop(columns="output")
    n = min(world.labels, outputs.answer_correct.sum())
    design = judgekit.sample(known, verdicts, n=n, baseline=BASELINE, seed=seed)
    return outputs, verdicts, readings(world, outputs, design.id, rng), design


def audited(outputs, verdicts, labels, design, **options):
    with warnings.catch_warnings(action="ignore", category=judgekit.InputWarning):
        return judgekit.audit(
            outputs, verdicts, labels, design=design, baseline=BASELINE, **options
        )
