"""Tune a simulated judge on labels, and then audit it. Exits with 1 if a figure misses its target.

The first judge has 25% false alarms and 30% misses. Of eight rewrites with 15% and 20%, the
best on the labels in view is kept. It never errs on an output that it has been shown.
"""

import sys

import numpy as np
import pandas as pd

from analyses.common import arguments, print_shares, repeat, seeds_from
from analyses.worlds import World, audited, study_of
from judgekit.labeling.splitting import chosen_for_tuning

WORLD = World((0.2, 0.6), false_alarm=0.25, miss=0.3, labels=300)
REWRITES, FALSE_ALARM, MISS = 8, 0.15, 0.2
_COVER = {"rate covers": (0.93, 1), "gap covers": (0.93, 1)}
TARGETS = {
    "tuned on the tune split": _COVER | {"kappa covers": (0.93, 1), "difference covers": (0.93, 1)},
    "quotes every disagreement": _COVER | {"kappa misleads": (0, 0.07)},
    "quotes every label": _COVER | {"kappa misleads": (0, 0.07)},
    "disagreements called tune": _COVER | {"kappa misleads": (0, 0.07)},
    "quotes every label, unnoticed": {"rate covers": (0, 0.5), "kappa misleads": (0.5, 1)},
}


def true_kappa(false_alarm, miss):
    invalid = (WORLD.rate(0) + WORLD.rate(1)) / 2
    rejected = invalid * (1 - miss) + (1 - invalid) * false_alarm
    differing = invalid * miss + (1 - invalid) * false_alarm
    return 1 - differing / (invalid + rejected - 2 * invalid * rejected)


def rewritten(outputs, is_shown, rng):
    errors = rng.random((REWRITES, len(outputs))) < np.where(outputs.is_valid, FALSE_ALARM, MISS)
    best = errors[errors[:, is_shown].sum(axis=1).argmin()]
    return outputs[["id"]].assign(judge="rewritten", label=outputs.is_valid != best)


def outcomes(name, seed):
    rng = np.random.default_rng([seed, 1])
    outputs, first, labels, design = study_of(WORLD, seed)
    shown = labels.id
    if "tune split" in name:
        shown = chosen_for_tuning(design.assign(key=design.id, is_tune=False), 0.3, seed)
    elif "disagreement" in name:
        shown = labels.id[labels.label != labels.id.map(first.set_index("id").label)]
    is_shown = outputs.id.isin(shown).to_numpy()
    unshown = rewritten(outputs, is_shown, rng)
    tuned = unshown.assign(label=unshown.label.mask(is_shown, outputs.is_valid))
    if "tune" in name:
        labels = labels.assign(split=np.where(labels.id.isin(shown), "tune", "test"))
    elif "unnoticed" not in name:
        tuned["in_prompt"] = is_shown.astype(int)
    result = audited(outputs, pd.concat([first, tuned]), labels, design)

    def covers(row, truth):
        return bool(row.low <= truth <= row.high)

    rate = result.rates.query("estimator == 'corrected' and method == 'm1'").iloc[0]
    gap = result.gaps.query("estimator == 'corrected' and not length_controlled").iloc[0]
    kappas = result.agreement.query("method == '(all)' and length_bin == '(all)'")
    kappa = kappas.query("judge == 'rewritten' and statistic == 'kappa'").iloc[0]
    found = {"rate covers": covers(rate, WORLD.rate(1))}
    found["gap covers"] = covers(gap, WORLD.rate(1) - WORLD.rate(0))
    found["kappa covers"] = covers(kappa, true_kappa(FALSE_ALARM, MISS))
    found["kappa misleads"] = not (found["kappa covers"] or np.isnan(kappa.estimate))
    if "difference covers" in TARGETS[name]:  # Of one rewrite, which was not picked from several.
        other = pd.concat([first, rewritten(outputs, np.zeros_like(is_shown), rng)])
        analysis = audited(outputs, other, labels, design)._tables.analysis
        truth = true_kappa(FALSE_ALARM, MISS) - true_kappa(WORLD.false_alarm, WORLD.miss)
        difference = analysis.compared("simulated", "rewritten").differences.iloc[0]
        found["difference covers"] = covers(difference, truth)
    return pd.DataFrame([found])


def main():
    args = arguments(__doc__, studies=400).parse_args()
    return print_shares(
        {name: repeat(outcomes, name, seeds_from(args)) for name in TARGETS}, TARGETS
    )


if __name__ == "__main__":
    sys.exit(main())
