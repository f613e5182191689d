"""Coverage and width of 95% intervals on simulated studies, beside labels alone and two peers.

Exits with 1 if any of judgekit's figures covers less than 93%.
"""

import sys
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

import judgekit
from analyses.common import arguments, print_markdown, repeat, seeds_from, with_error
from judgekit.simulation import Scenario, SimulatedJudge, simulate, true_values

TARGET = 0.93
PEERS = ("ppi_py", "truescore")
KEY = ["quantity", "task", "method", "length_bin", "judge"]

FOUR = (("full_kv", 0.04), ("mild", 0.15), ("middling", 0.40), ("severe", 0.65))
TWELVE = (
    ("full_kv", 0.04),
    ("quantized", 0.06),
    *((f"evict{k}", rate) for k, rate in enumerate(np.linspace(0.3, 0.7, 10))),
)


def small(judge=None, **changes):
    """Four methods with 33 labels each, which is a method's share of 400 labels over twelve."""
    settings = {"rates": FOUR, "labels": 132, "judges": (judge or SimulatedJudge(),)}
    return Scenario(**settings | changes)


SCENARIOS = {
    "4% baseline": small(),
    "harsh on compressed": small(SimulatedJudge(false_alarm=0.03, false_alarm_on_compressed=0.35)),
    "harsh on short": small(SimulatedJudge(false_alarm=0.03, false_alarm_on_short=0.35)),
    "misses half": small(SimulatedJudge(miss=0.5)),
    "oversampled": small(oversample=True),
    "oversampled, misses half": small(SimulatedJudge(miss=0.5), oversample=True),
    "oversampled, no design": small(SimulatedJudge(miss=0.25), oversample=True),
    "repeated seeds": small(questions=60, seeds=5, labels=400),
    "useless judge": small(SimulatedJudge(false_alarm=0.4, miss=0.6)),
    "12 methods x 4 tasks": Scenario(
        rates=TWELVE,
        tasks=4,
        questions=250,
        judges=(
            SimulatedJudge(name="a", scores=True),
            SimulatedJudge(name="b", false_alarm_on_compressed=0.2, miss=0.1, missing=0.02),
        ),
    ),
}


def judgekit_intervals(name, seed):
    """Every interval of one audit that has a true value."""
    result = audit_of(name, SCENARIOS[name], seed)
    agreement = result.agreement
    rows = pd.concat(
        [
            rates_and_gaps(result),
            agreement.assign(quantity=agreement.statistic, estimator="agreement"),
            result.bias.assign(quantity="bias", estimator="agreement"),
        ]
    )
    return rows[[*KEY, "estimator", "low", "high"]]


def audit_of(name, scenario, seed, **options):
    study = simulate(scenario, seed)
    design = None if "no design" in name else study.design
    outputs = study.outputs if scenario.tasks > 1 else study.outputs.drop(columns="task")
    # Now and then a useless judge looks inverted by chance.
    with warnings.catch_warnings(action="ignore", category=judgekit.InputWarning):
        return judgekit.audit(
            outputs, *study[1:3], design=design, baseline=scenario.baseline, **options
        )


def rates_and_gaps(result):
    kind = np.where(result.gaps.length_controlled, "length_controlled_gap", "gap")
    rows = pd.concat([result.rates.assign(quantity="rate"), result.gaps.assign(quantity=kind)])
    return rows.assign(length_bin="(all)")


def intervals_for_these_outputs(name, seed):
    """Their `truth` is the figure with every one of the same outputs labelled."""
    sample, census = (
        rates_and_gaps(audit_of(name, scenario, seed, target="these_outputs"))
        for scenario in (SCENARIOS[name], replace(SCENARIOS[name], labels=10**6))
    )
    truths = census.query("estimator == 'human'")[[*KEY, "estimate"]]
    rows = sample.query("estimator != 'judge'")[[*KEY, "estimator", "low", "high"]]
    return rows.merge(truths.rename(columns={"estimate": "truth"}).dropna(), on=KEY)


def peer_intervals(name, seed):
    """Both peers' PPI++ on the first judge. Only ppi_py takes the design's weights."""
    from ppi_py import ppi_mean_ci
    from truescore.correct import ppi_estimate

    scenario = SCENARIOS[name]
    study = simulate(scenario, seed)
    first = study.verdicts[study.verdicts.judge == scenario.judges[0].name]
    data = study.outputs[study.outputs.answer_correct == 1].set_index("id")
    data["prediction"] = (
        1 - first.set_index("id")["score" if scenario.judges[0].scores else "label"]
    )
    data["truth"] = 1 - study.human.groupby("id").label.mean()
    data["weight"] = 1 / study.design.set_index("id").probability
    by_ppi, by_truescore = {}, {}
    for method, rows in data.groupby("method"):
        known = rows.dropna(subset="truth")
        arrays = (known.truth.to_numpy(), known.prediction.to_numpy(), rows.prediction.to_numpy())
        by_ppi[method] = np.ravel(ppi_mean_ci(*arrays, alpha=0.05, w=known.weight.to_numpy()))
        found = ppi_estimate(rows.prediction, known.truth, np.flatnonzero(rows.truth.notna()))
        by_truescore[method] = np.array([found.low, found.high])
    return pd.concat(
        with_gaps(limits, scenario.baseline).assign(estimator=peer)
        for peer, limits in zip(PEERS, (by_ppi, by_truescore), strict=True)
    )


def with_gaps(limits, baseline):
    """A gap adds its sides' variances."""
    found = [("rate", method, *pair) for method, pair in limits.items()]
    base = limits.pop(baseline)
    for method, pair in limits.items():
        centre, margin = pair.mean() - base.mean(), np.hypot(np.ptp(pair), np.ptp(base)) / 2
        found.append(("gap", method, centre - margin, centre + margin))
    table = pd.DataFrame(found, columns=["quantity", "method", "low", "high"])
    return table.assign(task="(all)", length_bin="(all)", judge="")


def all_intervals(name, seed):
    return pd.concat([judgekit_intervals(name, seed), peer_intervals(name, seed)])


def scored(name, intervals):
    """Coverage and mean width of the defined intervals, and the share that are defined."""
    scenario = SCENARIOS[name]
    rows = intervals[intervals.method != "(all)"]
    if "truth" not in rows:
        rows = rows.merge(true_values(scenario), on=KEY)
    defined = rows.low.notna()
    rows = rows.assign(
        side=np.select(
            [rows.method == scenario.baseline, rows.method == "(compressed)"],
            ["baseline", "(compressed)"],
            "others",
        ),
        level=np.select([rows.length_bin != "(all)", rows.task != "(all)"], ["bin", "task"], "all"),
        coverage=((rows.low - 1e-9 <= rows.truth) & (rows.truth <= rows.high + 1e-9))
        .astype(float)
        .where(defined),
        width=rows.high - rows.low,
        defined=defined,
    )
    by = ["level", "quantity", "side", "estimator"]
    means = rows.groupby(by)[["coverage", "width", "defined"]].mean()
    return means.reset_index().assign(scenario=name)


def print_table(title, rows, columns):
    print(f"{title}\n")
    cells = rows.assign(
        text=[f"{c:.1%} ({w:.2f})" for c, w in zip(rows.coverage, rows.width, strict=True)]
    )
    table = cells.pivot(index="scenario", columns=columns, values="text")
    table = table.loc[rows.scenario.unique()]
    table.columns = [", ".join(key) for key in table.columns]
    print_markdown(table.reset_index())


def main():
    parser = arguments(__doc__, studies=500)
    parser.add_argument("--scenario", choices=SCENARIOS, action="append")
    parser.add_argument("--csv", help="write every figure to this file")
    parser.add_argument("--these-outputs", action="store_true", help="the other target")
    args = parser.parse_args()
    intervals, parts = intervals_for_these_outputs if args.these_outputs else all_intervals, []
    for name in args.scenario or SCENARIOS:
        print(name, file=sys.stderr)
        parts.append(scored(name, repeat(intervals, name, seeds_from(args))))
    figures = pd.concat(parts, ignore_index=True)
    if args.csv:
        figures.to_csv(args.csv, index=False)

    main_rows = figures.query("level == 'all' and side != '(compressed)' and estimator != 'judge'")
    for title, query, columns in (
        ("Rates", "quantity == 'rate'", ["side", "estimator"]),
        ("Gaps", "quantity.str.endswith('gap')", ["quantity", "estimator"]),
        ("Agreement", "quantity in ['kappa', 'bias']", ["quantity", "side"]),
    ):
        if len(rows := main_rows.query(query)):
            print_table(f"{title}: coverage (mean width)", rows, columns)
    ours = figures[~figures.estimator.isin(PEERS)].dropna()
    print(f"The lowest coverages of all {len(ours)} figures\n")
    lowest = ours.nsmallest(8, "coverage").round(3)
    print_markdown(lowest.assign(coverage=[with_error(x, args.studies) for x in lowest.coverage]))
    return int(ours.coverage.min() < TARGET)


if __name__ == "__main__":
    sys.exit(main())
