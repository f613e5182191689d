"""Coverage and width for both targets, in simulated worlds with identical texts or few questions.

Exits with 1 if a figure covers less than 93%, or a gap is wider than its limit.
"""

import sys

import numpy as np
import pandas as pd

from analyses.common import arguments, print_markdown, repeat, seeds_from, with_error
from analyses.worlds import BASELINE, World, audited, study_of

TARGETS = ("new_questions", "these_outputs")
FIVE = World(
    (0.1, 0.1, 0.22, 0.3, 0.5),
    identical=(0, 0.95, 0.58, 0, 0),
    false_alarm=0.1,
    miss=0.2,
    questions=1000,
)
WORLDS = {
    "identical texts": FIVE,
    "identical texts, drawn without regard to them": FIVE,
    "identical texts, no design": FIVE,
    "the few that differ are broken": World((0.05, 0.8), identical=(0, 0.9), miss=0.5, labels=100),
    "120 questions": World((0.05, 0.4), right=2, questions=120, labels=200),
    "120 questions, three methods": World((0.05, 0.2, 0.5), right=1.2, questions=120, labels=200),
    "120 questions, few labels": World((0.05, 0.4), miss=0.3, questions=120, labels=40),
}
BLIND_TO_TEXTS = ("identical texts, drawn without regard to them", "identical texts, no design")
WIDEST = {("identical texts", "m1"): 0.04, ("identical texts", "m2"): 0.10}


def intervals(name, seed):
    world = WORLDS[name]
    outputs, verdicts, labels, design = study_of(
        world, seed, texts_in_draw=name not in BLIND_TO_TEXTS
    )
    right = outputs[outputs.answer_correct]
    truths = {
        "new_questions": pd.Series({f"m{k}": world.rate(k) for k in range(len(world.invalid))}),
        "these_outputs": 1 - right.groupby("method").is_valid.mean(),
    }
    parts = []
    for target, rates in truths.items():
        given = None if "no design" in name else design
        result = audited(outputs, verdicts, labels, given, target=target)
        gaps = result.gaps.query("not length_controlled")
        for figure, rows, truth in (
            ("rate", result.rates, rates),
            ("gap", gaps, rates - rates[BASELINE]),
        ):
            rows = rows[rows.method.isin(truth.index) & (rows.estimator != "judge")]
            parts.append(rows.assign(target=target, figure=figure, truth=rows.method.map(truth)))
    rows = pd.concat(parts)
    covers = (rows.low - 1e-9 <= rows.truth) & (rows.truth <= rows.high + 1e-9)
    rows = rows.assign(
        covers=covers.astype(float).where(rows.low.notna()), width=rows.high - rows.low
    )
    return rows[["target", "figure", "method", "estimator", "covers", "width"]]


def main():
    parser = arguments(__doc__, studies=400)
    parser.add_argument("--world", choices=WORLDS, action="append")
    args, rows, failures = parser.parse_args(), [], 0
    for name in args.world or WORLDS:
        found = repeat(intervals, name, seeds_from(args))
        means = found.groupby(["target", "figure", "estimator", "method"]).mean()
        row = {"World": name, "Undefined": f"{found.covers.isna().mean():.1%}"}
        for target in TARGETS:
            own = means.loc[target]
            widths = own.loc["gap", "corrected"].width
            row[f"`{target}`: lowest coverage"] = with_error(own.covers.min(), args.studies)
            row[f"`{target}`: gaps' widths"] = ", ".join(f"{width:.3f}" for width in widths)
            limits = [WIDEST.get((name, method), np.inf) for method in widths.index]
            failures += own.covers.min() < 0.93 or (widths > limits).any()
            print(target, "is lowest for", *own.covers.idxmin(), file=sys.stderr)
        print(*row.values(), sep="; ", file=sys.stderr)
        rows.append(row)
    print_markdown(pd.DataFrame(rows))
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
