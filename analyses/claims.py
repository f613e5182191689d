"""How often each claim says yes on simulated studies with two methods and 400 labels.

Exits with 1 if a claim accuses too often, or catches too little.
"""

import sys
from dataclasses import replace

import pandas as pd

import judgekit
from analyses.common import arguments, print_markdown, repeat, seeds_from
from judgekit.simulation import Scenario, SimulatedJudge, simulate

ON_COMPRESSED, ON_SHORT = "stricter_on_compressed", "stricter_on_short"
CLAIMS = [ON_COMPRESSED, ON_SHORT, "gap_overstated", "gap_understated", "gap_at_equal_length"]

FAIR = Scenario(judges=(SimulatedJudge(false_alarm=0.03),))
HARSH_ON_COMPRESSED = Scenario(
    judges=(SimulatedJudge(false_alarm=0.03, false_alarm_on_compressed=0.35),)
)
HARSH_ON_SHORT = Scenario(judges=(SimulatedJudge(false_alarm=0.03, false_alarm_on_short=0.35),))


def with_label_errors(scenario, double_labelled=0.25):
    return replace(scenario, annotator_error=0.05, double_labelled=double_labelled)


def at_most(share, *claims):
    return dict.fromkeys(claims, (0, share))


def caught(claim):
    return {claim: (0.8, 1)}


# Each scenario, with the range in which a claim's share of yes must lie.
SCENARIOS = {
    "fair": (FAIR, at_most(0.05, *CLAIMS[:4])),
    "fair, 20% false alarms": (
        Scenario(judges=(SimulatedJudge(false_alarm=0.2),)),
        at_most(0.05, ON_COMPRESSED, ON_SHORT),
    ),
    "fair, oversampled": (replace(FAIR, oversample=True), at_most(0.05, *CLAIMS[:4])),
    "fair, 5% label errors": (with_label_errors(FAIR), at_most(0.1, ON_COMPRESSED, ON_SHORT)),
    "fair, 5% label errors, no double labels": (
        with_label_errors(FAIR, 0),
        at_most(0.1, ON_COMPRESSED, ON_SHORT),
    ),
    "fair, no gap": (
        replace(FAIR, rates=(("full_kv", 0.3), ("same", 0.3)), length_effect=0),
        at_most(0.05, *CLAIMS),
    ),
    "harsh on compressed": (HARSH_ON_COMPRESSED, caught(ON_COMPRESSED) | at_most(0.05, ON_SHORT)),
    "harsh on compressed, 5% label errors": (
        with_label_errors(HARSH_ON_COMPRESSED),
        caught(ON_COMPRESSED) | at_most(0.1, ON_SHORT),
    ),
    "harsh on short": (HARSH_ON_SHORT, caught(ON_SHORT) | at_most(0.05, ON_COMPRESSED)),
    "harsh on short, 5% label errors": (
        with_label_errors(HARSH_ON_SHORT),
        caught(ON_SHORT) | at_most(0.1, ON_COMPRESSED),
    ),
    "harsh on compressed, small gap": (
        replace(HARSH_ON_COMPRESSED, rates=(("full_kv", 0.04), ("mild", 0.25))),
        caught("gap_overstated"),
    ),
    "misses half": (Scenario(judges=(SimulatedJudge(miss=0.5),)), caught("gap_understated")),
}


def headline(name, seed):
    scenario = SCENARIOS[name][0]
    study = simulate(scenario, seed)
    result = judgekit.audit(*study[:3], design=study.design, baseline=scenario.baseline)
    return result.claims.query("task == '(all)' and method == '(compressed)'")[["claim", "verdict"]]


def share_of_yes(verdicts):
    return (verdicts.verdict == "yes").groupby(verdicts.claim).mean()


def main():
    args = arguments(__doc__, studies=500).parse_args()
    rows, failures = [], 0
    for name, (_, ranges) in SCENARIOS.items():
        shares = share_of_yes(repeat(headline, name, seeds_from(args)))
        row = {"scenario": name}
        for claim in CLAIMS:
            least, most = ranges.get(claim, (0, 1))
            missed = not least <= shares[claim] <= most
            row[f"`{claim}`"] = f"{shares[claim]:.1%}" + (" MISSED" if missed else "")
            failures += missed
        rows.append(row)
    print_markdown(pd.DataFrame(rows))
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
