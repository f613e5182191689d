"""What rechecks mend when annotators err on 5% of their readings, and what they cannot.

The rates are 4.3% and 40%. There are at most 400 readings in all: first labels, a recheck of each
that contradicts the judge and of as many others, and an equally fallible adjudicator for disputes.
Exits with 1 if a figure misses its target.
"""

import sys

import numpy as np
import pandas as pd

from analyses.common import arguments, print_shares, repeat, seeds_from
from analyses.worlds import World, audited, readings, study_of

READINGS = 400
_FAIR = World((0.037, 0.41), false_alarm=0.03, annotator_error=0.05, labels=290)
WORLDS = {
    "fair judge": _FAIR,
    "harsh judge": _FAIR._replace(false_alarm=(0.03, 0.2), labels=265),
    "fair judge, no rechecks": _FAIR._replace(labels=READINGS),
    "half the errors are shared": _FAIR,
}
_COVERS = {"baseline covers": (0.92, 1), "gap covers": (0.93, 1)}
_SHOWN = {"baseline covers": (0, 1), "gap covers": (0, 1)}
TARGETS = {
    "fair judge": _COVERS | {"these outputs cover": (0.93, 1), "stricter: yes": (0, 0.05)},
    "harsh judge": _COVERS | {"these outputs cover": (0.93, 1), "stricter: yes": (0.8, 1)},
    "fair judge, no rechecks": _SHOWN | {"a recheck is advised": (0, 1)},
    "half the errors are shared": _SHOWN,
}


def with_rechecks(world, outputs, verdicts, labels, rng):
    """As `judgekit label recheck` chooses them. The first labels end where the budget does."""
    is_doubted = labels.label.to_numpy() != verdicts.set_index("id").label[labels.id].to_numpy()
    others = rng.permutation(np.flatnonzero(~is_doubted))[: is_doubted.sum()]
    asked = labels.iloc[[*np.flatnonzero(is_doubted), *others]]
    again = readings(world, outputs, asked.id, rng, "recheck")
    disputed = asked.id[asked.label.to_numpy() != again.label.to_numpy()]
    everything = pd.concat([labels, again, readings(world, outputs, disputed, rng, "adjudicator")])
    cost = everything.id.value_counts()[labels.id].cumsum()
    return everything[everything.id.isin(cost.index[cost <= READINGS])]


def outcomes(name, seed):
    world, rng = WORLDS[name], np.random.default_rng([seed, 1])
    outputs, verdicts, labels, design = study_of(world, seed)
    right = outputs[outputs.answer_correct]
    own = 1 - right.groupby("method").is_valid.mean()
    if "shared" in name:
        # Some outputs mislead every reader, the judge too, and the other errors stay independent.
        misleads = rng.random(len(outputs)) < world.annotator_error / 2
        outputs, world = (
            outputs.assign(is_valid=outputs.is_valid != misleads),
            world._replace(annotator_error=world.annotator_error / 2),
        )
        verdicts = verdicts.assign(label=verdicts.label != misleads)
        labels = readings(world, outputs, design.id, rng)
    if "no rechecks" not in name:
        labels = with_rechecks(world, outputs, verdicts, labels, rng)

    def covers(result, rates):
        rate = result.rates.query("estimator == 'corrected' and method == 'm0'").iloc[0]
        gap = result.gaps.query("estimator == 'corrected' and not length_controlled").iloc[0]
        return rate.low <= rates[0] <= rate.high, gap.low <= rates[1] - rates[0] <= gap.high

    result = audited(outputs, verdicts, labels, design)
    found = dict(zip(_COVERS, covers(result, [world.rate(0), world.rate(1)]), strict=True))
    if "these outputs cover" in TARGETS[name]:
        finite = audited(outputs, verdicts, labels, design, target="these_outputs")
        found["these outputs cover"] = covers(finite, own.tolist())[1]
    if "a recheck is advised" in TARGETS[name]:
        found["a recheck is advised"] = "label recheck" in " ".join(repr(result).split())
    claims = result.claims.query("method == '(compressed)'").set_index("claim")
    return pd.DataFrame([found | {"stricter: yes": claims.verdict.stricter_on_compressed == "yes"}])


def main():
    parser = arguments(__doc__, studies=400)
    parser.add_argument("--world", choices=WORLDS, action="append")
    args = parser.parse_args()
    found = {name: repeat(outcomes, name, seeds_from(args)) for name in args.world or WORLDS}
    return print_shares(found, TARGETS)


if __name__ == "__main__":
    sys.exit(main())
