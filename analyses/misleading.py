"""Simulated worlds in which a plain audit misleads: selection, hidden gaps and looking early.

There are two methods and 1,500 questions of difficulty h ~ N(0, 1), and the sampler draws 400
labels. Exits with 1 if a figure misses its target.
"""

import sys
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from scipy.stats import norm

import judgekit
from analyses.common import arguments, print_markdown, repeat, seeds_from

QUESTIONS, LABELS, LOOK_EVERY = 1500, 400, 50


class World(NamedTuple):
    """Each pair is the baseline's and the compressed method's."""

    invalid: tuple[float, float]  # The log-odds of an invalid chain at h = 0.
    invalid_slope: float = 0.6
    right: tuple[float, float] = (0.6, 0.6)
    right_slope: float = -0.5
    false_alarm: tuple[float, float] = (0.04, 0.04)
    miss: tuple[float, float] = (0.06, 0.06)

    def chances(self, side, h):
        """Of a right answer, and of an invalid chain."""
        right = expit(self.right[side] + self.right_slope * h)
        return right, expit(self.invalid[side] + self.invalid_slope * h)

    def matched_gap(self):
        h = norm.ppf((np.arange(10_000) + 0.5) / 10_000)
        (right_0, invalid_0), (right_1, invalid_1) = self.chances(0, h), self.chances(1, h)
        return np.average(invalid_1 - invalid_0, weights=right_0 * right_1)


_SELECTION = World((logit(0.2), logit(0.2)), 1.5, (1.5, -1), -2)
_WIDE = World((logit(0.05), logit(0.5)))
WORLDS = {
    "selection, no effect": _SELECTION,
    "selection, twice the odds": _SELECTION._replace(invalid=(logit(0.2), logit(0.2) + np.log(2))),
    "erased gap": _WIDE._replace(miss=(0.95, 0.95)),
    "reversed gap": _WIDE._replace(false_alarm=(0.3, 0.04), miss=(0.06, 0.8)),
    "looking early": World((logit(0.3), logit(0.3)), false_alarm=(0.2, 0.2)),
}
# The range in which a share of studies must lie.
TARGETS = {
    "selection, no effect": {"matched gap covers": (0.93, 1), "gap: yes": (0, 0.05)},
    "selection, twice the odds": {"matched gap covers": (0.93, 1), "gap: no": (0, 0.05)},
    "erased gap": {"understated: yes": (0.9, 1)},
    "reversed gap": {"overstated: yes": (0, 0.05), "understated: yes": (0.9, 1)},
    "looking early": {"gap: yes at some look": (0, 1), "that, and not provisional": (0, 0.035)},
}


def study_of(world, seed):
    """Outputs, verdicts, the drawn outputs' labels in the queue's order, and the design."""
    rng = np.random.default_rng(seed)
    h, parts = rng.normal(size=QUESTIONS), []
    for side, method in enumerate(("full_kv", "compressed")):
        right, invalid = rng.random((2, QUESTIONS)) < world.chances(side, h)
        errs = rng.random(QUESTIONS) < np.where(invalid, world.miss[side], world.false_alarm[side])
        part = pd.DataFrame({"question_id": range(QUESTIONS), "answer_correct": right})
        length = rng.lognormal(5.5, 0.5, QUESTIONS).round()
        parts.append(
            part.assign(method=method, length=length, truth=~invalid, said=invalid == errs)
        )
    data = pd.concat(parts, ignore_index=True).rename(index=str).reset_index(names="id")
    verdicts = data[["id"]].assign(judge="simulated", label=data.said)
    design = judgekit.sample(data, verdicts, n=LABELS, baseline="full_kv", seed=seed)
    labels = design[["id"]].merge(data[["id"]].assign(annotator="simulated", label=data.truth))
    return data, verdicts, labels, design


def outcomes(name, seed):
    outputs, verdicts, labels, design = study_of(WORLDS[name], seed)

    def audited(n):
        with warnings.catch_warnings(action="ignore", category=judgekit.InputWarning):
            result = judgekit.audit(
                outputs, verdicts, labels[:n], design=design, baseline="full_kv"
            )
        return result, result.claims.query("method == '(compressed)'").set_index("claim")

    result, claims = audited(LABELS)
    gap = result.matched_gaps.query("estimator == 'corrected' and not length_controlled").iloc[0]
    found = {"matched gap covers": gap.low <= WORLDS[name].matched_gap() <= gap.high}
    for verdict in ("yes", "no"):
        found[f"gap: {verdict}"] = claims.verdict["gap_at_equal_length"] == verdict
    for way in ("overstated", "understated"):
        found[f"{way}: yes"] = claims.verdict[f"gap_{way}"] == "yes"
    if name == "looking early":
        looks = [claims] + [audited(n)[1] for n in range(LOOK_EVERY, LABELS, LOOK_EVERY)]
        said_yes = pd.concat(looks).loc["gap_at_equal_length"].query("verdict == 'yes'")
        found["gap: yes at some look"] = len(said_yes) > 0
        found["that, and not provisional"] = not said_yes.provisional.all()
    return pd.DataFrame([found])


def main():
    args, rows, failures = arguments(__doc__, studies=300).parse_args(), [], 0
    for name, targets in TARGETS.items():
        shares = repeat(outcomes, name, seeds_from(args)).mean()
        for figure, (least, most) in targets.items():
            share = shares[figure]
            error, missed = np.sqrt(share * (1 - share) / args.studies), not least <= share <= most
            rows.append(
                (name, figure, f"{share:.1%}" + (" MISSED" if missed else ""), f"{error:.1%}")
            )
            failures += missed
    print_markdown(pd.DataFrame(rows, columns=["World", "Figure", "Studies", "Standard error"]))
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
