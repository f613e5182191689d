"""How often an audit ends with a finding that is not provisional, and whether its forecasts hold.

The worlds have noisy annotators, many judges, or many waves. Exits with 1 if a figure misses its
target.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

import judgekit
from analyses.common import arguments, print_shares, repeat, seeds_from
from judgekit.calibration.sampling import candidates_of, design_of, next_wave
from judgekit.io import read_inputs
from judgekit.options import AuditOptions
from judgekit.simulation import Scenario, SimulatedJudge, simulate

_WIDE_GAP = Scenario(
    rates=(("full_kv", 0.043), ("snapkv", 0.655)),
    judges=(SimulatedJudge(false_alarm=0.01, miss=0.01),),
    annotator_error=0.18,
)
_HARSH = replace(
    _WIDE_GAP,
    judges=(SimulatedJudge(false_alarm=0.03, false_alarm_on_compressed=0.35),),
    annotator_error=0.05,
    double_labelled=0.25,
)
# At a rate of 40%, wrongly rejecting 4% and wrongly accepting 6% leaves a judge's rate right.
_SIX_BY_SIX = Scenario(
    rates=tuple((name, 0.4) for name in ("full_kv", *"abcde")),
    judges=tuple(SimulatedJudge(name=f"judge {number}") for number in range(6)),
    length_ratio=1,
    questions=500,
    labels=396,
)
_NO_GAP = Scenario(rates=(("full_kv", 0.3), ("same", 0.3)), questions=2000, labels=10**6)
_FORECAST = Scenario(rates=(("full_kv", 0.15), ("snapkv", 0.45)), labels=10**6)
WAVES, WAVE_SIZE = 10, 100


def audited(scenario, study, **options):
    options = {"design": study.design, "baseline": scenario.baseline} | options
    return judgekit.audit(*study[:3], **options)


def final_findings(result):
    """The pooled claims that are `yes` and not provisional."""
    pooled = "task == '(all)' and method in ('(compressed)', '(all)')"
    return result.claims.query(f"{pooled} and verdict == 'yes' and not provisional")


def accusations(scenario, seed):
    found = final_findings(audited(scenario, simulate(scenario, seed)))
    against_a_judge = found.claim[found.judge != ""]
    return {
        "a judge is accused": len(against_a_judge) > 0,
        "of being stricter": (against_a_judge == "stricter_on_compressed").any(),
        "some claim is yes": len(found) > 0,
    }


def waves(scenario, seed):
    """Draw and label wave after wave, and stop at the first finding."""
    study, options = simulate(scenario, seed), AuditOptions(baseline=scenario.baseline)
    tables = {"outputs": study.outputs, "verdicts": study.verdicts}
    inputs = read_inputs(tables, methods={}, columns={}, labels={}, invert=())
    candidates, ids = candidates_of(inputs, options), inputs.outputs["id"]
    labels = study.human.set_index("id").label
    frame, wave_of, seen = None, pd.Series(dtype=int), False
    for number in range(1, WAVES + 1):
        wave = next_wave(candidates, WAVE_SIZE, seed, frame, number)
        wave_of = pd.concat([wave_of, pd.Series(number, wave.drawn)])
        frame = wave.entered if frame is None else frame
        frame["drawn"] = frame.index.isin(wave_of.index)
        frame["label"] = ids[frame.index].map(labels).where(frame.drawn)
        design = design_of(frame[["stratum", "rank"]], wave_of.index.to_numpy())
        design = design.assign(id=ids, wave=wave_of)
        human = study.human[study.human.id.isin(design.id)]
        result = audited(scenario, study._replace(human=human, design=design))
        gap = result.gaps.query("estimator == 'corrected' and not length_controlled").iloc[0]
        if gap.low > 0 or gap.high < 0:  # Only then can the claim be yes.
            seen = True
            if "gap_exists" in set(final_findings(result).claim):
                return {"an interval excludes 0": True, "gap_exists is yes": True}
    return {"an interval excludes 0": seen, "gap_exists is yes": False}


def forecasts(scenario, seed):
    """Set what 200 labels foretell beside what 400 and 800 give, and what a judge saves."""
    study = simulate(scenario, seed)
    order = study.human.sample(frac=1, random_state=seed)

    def with_labels(n):
        some = study._replace(human=order[:n], design=None)
        return audited(scenario, some, labels_chosen="random")

    def width(result, estimator):
        gap = result.gaps.query("estimator == @estimator and not length_controlled").iloc[0]
        return gap.high - gap.low

    first, found = with_labels(200), {}
    foretold = first.forecast.set_index(["quantity", "labels"]).width
    for n in (400, 800):
        later = with_labels(n).forecast.query("labels == @n").set_index("quantity").width
        for name in ("gap", "gap_off"):
            found[f"{name} with {n} labels: width over forecast"] = later[name] / foretold[name, n]
    as_many = with_labels(200 + int(first.judge_value.labels_saved.item()))
    return found | {_SAVED: width(as_many, "human") / width(first, "corrected")}


_WEAK = SimulatedJudge(false_alarm=0.2, miss=0.3)
_SAVED = "width from the labels alone, with those saved added, over the corrected width"
_HOLDS = [
    f"{x} with {n} labels: width over forecast" for n in (400, 800) for x in ("gap", "gap_off")
]
_FORECASTS = dict.fromkeys([*_HOLDS, _SAVED], (0.85, 1.15))
_RARELY = {"a judge is accused": (0, 0.1)}
# Each world's scenario, what is done in it, and the range in which each share must lie.
WORLDS = {
    "18% label errors, single labels": (_WIDE_GAP, accusations, _RARELY),
    "18% label errors, a quarter doubled": (
        replace(_WIDE_GAP, double_labelled=0.25),
        accusations,
        _RARELY,
    ),
    "harsh judge, 5% label errors, a quarter doubled": (
        _HARSH,
        accusations,
        {"a judge is accused": (0.75, 1), "of being stricter": (0.75, 1)},
    ),
    "six fair judges, six equal methods": (
        _SIX_BY_SIX,
        accusations,
        {"some claim is yes": (0, 0.12)},
    ),
    "the same, a quarter doubled": (
        replace(_SIX_BY_SIX, double_labelled=0.25),
        accusations,
        {"some claim is yes": (0, 0.12)},
    ),
    "ten waves, no gap": (
        _NO_GAP,
        waves,
        {"an interval excludes 0": (0, 1), "gap_exists is yes": (0, 0.07)},
    ),
    "forecasts, good judge": (_FORECAST, forecasts, _FORECASTS),
    "forecasts, weak judge": (replace(_FORECAST, judges=(_WEAK,)), forecasts, _FORECASTS),
}
TARGETS = {name: targets for name, (_, _, targets) in WORLDS.items()}


def outcomes(name, seed):
    scenario, run, _ = WORLDS[name]
    return pd.DataFrame([run(scenario, seed)], dtype=np.float64)


def main():
    parser = arguments(__doc__, studies=200)
    parser.add_argument("--world", choices=WORLDS, action="append")
    args = parser.parse_args()
    found = {name: repeat(outcomes, name, seeds_from(args)) for name in args.world or WORLDS}
    return print_shares(found, TARGETS)


if __name__ == "__main__":
    sys.exit(main())
