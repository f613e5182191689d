"""Labels without a design: are badly chosen ones stopped, and does `by_label` cover?

Each simulated study has 1,000 questions and about 200 labels. Exits with 1 if a figure misses its
target.
"""

import sys

import numpy as np
import pandas as pd

from analyses.common import arguments, print_shares, repeat, seeds_from
from analyses.worlds import World, audited, outputs_and_verdicts, readings

_USUAL = World((0.15, 0.4), 1.0, right=9, false_alarm=0.08, miss=0.12, questions=1000, labels=200)
_RARE = _USUAL._replace(invalid=(0.04, 0.05, 0.04, 0.05), false_alarm=0.02)
_WEAK = _USUAL._replace(false_alarm=(0.15, 0.3), miss=0.3)


def at_random(outputs, n, rng):
    return outputs.sample(n, random_state=rng)


def whole_questions(outputs, n, rng):
    questions = outputs.question_id.unique()
    chosen = rng.choice(questions, n * len(questions) // len(outputs), replace=False)
    return outputs[outputs.question_id.isin(chosen)]


def uneven_across_methods(outputs, n, rng):
    weights = np.where(outputs.method == "m0", 4, 1)
    return outputs.sample(n, weights=weights, random_state=rng)


def first_questions(outputs, n, rng):
    return outputs[outputs.question_id < n // outputs.method.nunique()]


def only_invalid(outputs, n, rng):
    return outputs[~outputs.is_valid].sample(n, random_state=rng)


def only_disagreements(outputs, n, rng):
    return outputs[outputs.is_valid != outputs.said][:n]


def balanced(outputs, n, rng):
    return outputs.groupby("is_valid").sample(n // 2, random_state=rng)


def balanced_in_each_method(outputs, n, rng):
    shuffled = outputs.sample(frac=1, random_state=rng)
    return shuffled.groupby(["method", "is_valid"]).head(n // 2 // outputs.method.nunique())


CASES = {
    "random": (_USUAL, at_random),
    "random, rare flaws": (_RARE, at_random),
    "random questions": (_USUAL, whole_questions),
    "random, uneven across methods": (_USUAL, uneven_across_methods),
    "the first questions": (_USUAL, first_questions),
    "only invalid outputs": (_USUAL, only_invalid),
    "only disagreements": (_USUAL, only_disagreements),
    "balanced": (_USUAL, balanced),
    "balanced, rare flaws": (_RARE, balanced_in_each_method),
    "balanced, weak judge": (_WEAK, balanced_in_each_method),
}
_COVERS = dict.fromkeys(("rate covers", "gap covers", "kappa covers"), (0.93, 1))
TARGETS = {name: {"stopped": (0, 0.01) if "random" in name else (0.95, 1)} for name in CASES}
TARGETS |= {name: TARGETS[name] | _COVERS for name in CASES if name.startswith("balanced")}
# A weak judge's verdicts show less of how the labels were chosen.
TARGETS["balanced, weak judge"]["stopped"] = (0, 1)


def outcomes(name, seed):
    (world, choose), rng = CASES[name], np.random.default_rng(seed)
    outputs, verdicts = outputs_and_verdicts(world, rng)
    labels = readings(world, outputs, choose(outputs, world.labels, rng).id, rng)
    outputs = outputs.drop(columns="output")
    found = {"stopped": bool(audited(outputs, verdicts, labels, None).about["signs_of_selection"])}
    if name.startswith("balanced"):
        result = audited(outputs, verdicts, labels, None, labels_chosen="by_label")
        rate = result.rates.query("method == 'm0' and estimator == 'corrected'").iloc[0]
        gaps = result.gaps.query("method == 'm1' and estimator == 'corrected'")
        gap = gaps[~gaps.length_controlled].iloc[0]
        kappa = result.agreement.query("method == 'm0' and statistic == 'kappa'").iloc[0]
        truths = world.rate(0), world.rate(1) - world.rate(0), true_kappa(world)
        for figure, row, truth in zip(_COVERS, (rate, gap, kappa), truths, strict=True):
            found[figure] = np.nan if np.isnan(row.estimate) else row.low <= truth <= row.high
    return pd.DataFrame([found], dtype=float)


def true_kappa(world):
    """Of the judge on the baseline."""
    rate, false_alarm, miss = world.rate(0), world.of("false_alarm", 0), world.of("miss", 0)
    rejected = rate * (1 - miss) + (1 - rate) * false_alarm
    by_chance = rate * (1 - rejected) + (1 - rate) * rejected
    return 1 - (rate * miss + (1 - rate) * false_alarm) / by_chance


def main():
    parser = arguments(__doc__, studies=300)
    parser.add_argument("--case", choices=CASES, action="append")
    args = parser.parse_args()
    found = {name: repeat(outcomes, name, seeds_from(args)) for name in args.case or CASES}
    return print_shares(found, TARGETS)


if __name__ == "__main__":
    sys.exit(main())
