"""Simulated worlds in which a plain audit misleads: selection, hidden gaps and looking early.

There are two methods and 1,500 questions, and the sampler draws 400 labels. Exits with 1 if a
figure misses its target.
"""

import sys

import pandas as pd

from analyses.common import arguments, print_shares, repeat, seeds_from
from analyses.worlds import World, audited, study_of

LOOK_EVERY = 50
_SELECTION = World((0.2, 0.2), 1.5, (1.5, -1), -2)
_WIDE = World((0.05, 0.5))
WORLDS = {
    "selection, no effect": _SELECTION,
    "selection, twice the odds": _SELECTION._replace(invalid=(0.2, 1 / 3)),
    "erased gap": _WIDE._replace(miss=0.95),
    "reversed gap": _WIDE._replace(false_alarm=(0.3, 0.04), miss=(0.06, 0.8)),
    "looking early": World((0.3, 0.3), false_alarm=0.2),
}
# The range in which a share of studies must lie.
TARGETS = {
    "selection, no effect": {"matched gap covers": (0.93, 1), "gap: yes": (0, 0.05)},
    "selection, twice the odds": {"matched gap covers": (0.93, 1), "gap: no": (0, 0.05)},
    "erased gap": {"understated: yes": (0.9, 1)},
    "reversed gap": {"overstated: yes": (0, 0.05), "understated: yes": (0.9, 1)},
    "looking early": {"gap: yes at some look": (0, 1), "that, and not provisional": (0, 0.035)},
}


def outcomes(name, seed):
    outputs, verdicts, labels, design = study_of(WORLDS[name], seed)

    def look(n):
        result = audited(outputs, verdicts, labels[:n], design)
        return result, result.claims.query("method == '(compressed)'").set_index("claim")

    result, claims = look(len(labels))
    gap = result.matched_gaps.query("estimator == 'corrected' and not length_controlled").iloc[0]
    found = {"matched gap covers": gap.low <= WORLDS[name].matched_gap() <= gap.high}
    for verdict in ("yes", "no"):
        found[f"gap: {verdict}"] = claims.verdict["gap_at_equal_length"] == verdict
    for way in ("overstated", "understated"):
        found[f"{way}: yes"] = claims.verdict[f"gap_{way}"] == "yes"
    if name == "looking early":
        looks = [claims] + [look(n)[1] for n in range(LOOK_EVERY, len(labels), LOOK_EVERY)]
        said_yes = pd.concat(looks).loc["gap_at_equal_length"].query("verdict == 'yes'")
        found["gap: yes at some look"] = len(said_yes) > 0
        found["that, and not provisional"] = not said_yes.provisional.all()
    return pd.DataFrame([found])


def main():
    parser = arguments(__doc__, studies=300)
    parser.add_argument("--world", choices=WORLDS, action="append")
    args = parser.parse_args()
    found = {name: repeat(outcomes, name, seeds_from(args)) for name in args.world or WORLDS}
    return print_shares(found, TARGETS)


if __name__ == "__main__":
    sys.exit(main())
