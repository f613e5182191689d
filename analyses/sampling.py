"""What the sampler's 400 labels are worth, on simulated studies of 12 methods and 1,000 questions.

The peer is Newcombe's interval from 33 random right answers of each method, with no judge.
Exits with 1 if a gap's interval covers less than 93%, or a plan is off by more than 20%.
"""

import sys
import tempfile
from dataclasses import replace

import numpy as np
import pandas as pd
from statsmodels.stats.proportion import confint_proportions_2indep

import judgekit
from analyses.common import arguments, print_markdown, repeat, seeds_from
from analyses.coverage import TARGET, TWELVE
from judgekit.simulation import Scenario, SimulatedJudge, simulate

BUDGET = 400
# Every right answer gets a label, and each run reveals those that it draws.
ONE_JUDGE = Scenario(rates=TWELVE, labels=10**6)
THREE_JUDGES = replace(ONE_JUDGE, judges=tuple(SimulatedJudge(name=name) for name in "abc"))
HARSH = replace(ONE_JUDGE, judges=(SimulatedJudge(false_alarm_on_compressed=0.35),))

# Each run's scenario, its waves, and the share of each wave that gets labelled.
RUNS = {
    "one judge": (ONE_JUDGE, [BUDGET], 1),
    "three judges": (THREE_JUDGES, [BUDGET], 1),
    "one judge, three waves": (ONE_JUDGE, [160, 120, 120], 1),
    "harsh judge, three waves": (HARSH, [160, 120, 120], 1),
    "one judge, 60% of the queue": (ONE_JUDGE, [BUDGET], 0.6),
}


def study_of(folder, outputs, verdicts, baseline):
    study = judgekit.Study.init(folder, baseline=baseline)
    study.import_outputs(outputs)
    study.import_verdicts(verdicts)
    return study


def corrected_gaps(result):
    pooled = "model == '(all)' and task == '(all)' and method != '(compressed)'"
    gaps = result.gaps.query(f"{pooled} and estimator == 'corrected' and not length_controlled")
    return gaps.set_index("method")[["estimate", "low", "high"]]


def evenly_spread(outputs, human, baseline, budget, seed):
    """Each gap and its interval's width from equal numbers of random labels, with no judge."""
    labelled = outputs.merge(human, on="id")
    each = budget // labelled.method.nunique()
    invalid = (
        each
        - labelled.groupby("method").sample(each, random_state=seed).groupby("method").label.sum()
    )
    base = invalid.pop(baseline)
    limits = [confint_proportions_2indep(k, each, base, each, method="newcomb") for k in invalid]
    return pd.DataFrame(
        {"even_estimate": (invalid - base) / each, "even_width": np.ptp(limits, axis=1)}
    )


def one_run(name, seed):
    scenario, waves, done = RUNS[name]
    data = simulate(scenario, seed)

    def revealed(design):
        return data.human[data.human.id.isin(design.id[: round(done * len(design))])]

    if len(waves) == 1:
        design = judgekit.sample(*data[:2], n=BUDGET, baseline=scenario.baseline, seed=seed)
        result = judgekit.audit(
            *data[:2], revealed(design), design=design, baseline=scenario.baseline
        )
    else:
        with tempfile.TemporaryDirectory() as folder:
            study = study_of(folder, *data[:2], scenario.baseline)
            for n in waves:
                study.import_human(revealed(study.sample(n, seed=seed)))
            result = study.audit()
    gaps = corrected_gaps(result).join(
        evenly_spread(data.outputs, data.human, scenario.baseline, BUDGET, seed)
    )
    return gaps.assign(truth=pd.Series(dict(scenario.rates)) - scenario.rates[0][1])


def summary(gaps):
    return {
        "coverage": ((gaps.low <= gaps.truth) & (gaps.truth <= gaps.high)).mean(),
        "undefined": gaps.estimate.isna().mean(),
        "width": (gaps.high - gaps.low).mean(),
        "width / peer's": (gaps.high - gaps.low).mean() / gaps.even_width.mean(),
        "error / peer's": (gaps.estimate - gaps.truth).abs().mean()
        / (gaps.even_estimate - gaps.truth).abs().mean(),
    }


def planned_width(outputs, verdicts, baseline, budget):
    """The mean width of a single method's gap that `plan` foresees, before any label."""
    with tempfile.TemporaryDirectory() as folder:
        widths = study_of(folder, outputs, verdicts, baseline).plan([budget]).widths
    return widths.query("method != '(compressed)'").width.mean()


def plan_of_run(name, seed):
    scenario = RUNS[name][0]
    width = planned_width(*simulate(scenario, seed)[:2], scenario.baseline, BUDGET)
    return pd.DataFrame({"width": [width]})


def main():
    args = arguments(__doc__, studies=100).parse_args()
    rows = []
    for name, (_, waves, done) in RUNS.items():
        row = {"run": name, **summary(repeat(one_run, name, seeds_from(args)))}
        if waves == [BUDGET] and done == 1:
            planned = repeat(plan_of_run, name, seeds_from(args)[:10]).width.mean()
            row["plan / obtained"] = planned / row["width"]
        rows.append(row)
    table = pd.DataFrame(rows)
    print_markdown(table.round(3).astype(object).fillna(""))
    return int(
        (table.coverage < TARGET).any() or ((table["plan / obtained"] - 1).abs() > 0.2).any()
    )


if __name__ == "__main__":
    sys.exit(main())
