"""Forecast interval widths by simulation: draw, make up labels, and audit."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral, Real

import numpy as np
import pandas as pd

from judgekit.calibration.analysis import Analysis
from judgekit.calibration.sampling import candidates_of, design_of, next_wave
from judgekit.errors import InputError, check_range, warn
from judgekit.records import Inputs, Settings
from judgekit.report.plan import Plan
from judgekit.report.tables import Tables

BUDGETS = (100, 200, 400, 800, 1600)
JUDGE_ERROR = 0.05
SIMULATIONS = 8
# Simulations of a study larger than this take long, so they are fewer.
LARGE_STUDY, SIMULATIONS_IF_LARGE = 100_000, 2
# A fitted probability is used in place of an assumed one from this many labels on.
MIN_LABELS_FOR_A_FIT = 50


def plan_for(
    inputs: Inputs, settings: Settings, budgets: Sequence[int] | None, judge_error: float
) -> Plan:
    check_range("judge_error", judge_error, Real, 0.001, 0.45)
    candidates = candidates_of(inputs, settings, judge_error)
    if candidates["method"].nunique() < 2 or "baseline" not in set(candidates["side"]):
        raise InputError("A plan needs right answers from the baseline and from another method.")
    least = candidates["method"].nunique()
    for budget in budgets or ():
        check_range("A budget", budget, Integral, least, len(candidates))
    texts = candidates["text"].nunique()
    usual = [n for n in BUDGETS if n < texts] or [texts]
    budgets = sorted(set(budgets or usual))

    basis = f"if judges err on {judge_error:.0%} of outputs, or as often as they disagree"
    if inputs.verdicts.empty:
        basis = "with no judge to help"
        nobody = pd.DataFrame({"judge": pd.Categorical(["none"]), "label": np.nan, "row": 0})
        inputs = replace(inputs, verdicts=nobody)
    tables = Tables(Analysis(inputs, settings))
    probabilities = candidates["probability"]
    if (n_labels := tables.about["n_labelled"]) >= MIN_LABELS_FOR_A_FIT:
        if judge_error != JUDGE_ERROR:
            warn([f"--judge-error has no effect: the {n_labels:,} labels so far take its place."])
        probabilities = tables.analysis.expected_labels()
        basis = f"as the {n_labels:,} labels so far suggest"

    seeds = range(SIMULATIONS_IF_LARGE if len(candidates) > LARGE_STUDY else SIMULATIONS)
    simulate = partial(_simulated_widths, inputs, settings, candidates, probabilities)
    simulated = [simulate(budget, seed) for budget in budgets for seed in seeds]
    widths = pd.concat(simulated).groupby(["budget", "method"], sort=False, as_index=False).mean()
    claims = tables.rows("claims", verdict="undecided")
    claims = claims.dropna(subset="estimate")[["claim", "method", "judge", "labels_needed"]]
    return Plan(widths, claims.reset_index(drop=True), basis, settings.target, tables.words.group)


def _simulated_widths(
    inputs: Inputs,
    settings: Settings,
    candidates: pd.DataFrame,
    probabilities: pd.Series,
    budget: int,
    seed: int,
) -> pd.DataFrame:
    wave = next_wave(candidates, min(budget, candidates["text"].nunique()), seed)
    rows = np.sort(wave.drawn)
    design = design_of(wave.entered, rows).astype({"stratum": "category"})
    design["row"] = rows
    rng = np.random.default_rng([settings.seed, budget, seed])
    valid = rng.random(len(rows)) >= 1 - probabilities[rows].to_numpy()
    human = pd.DataFrame({"row": rows, "annotator": "", "label": valid.astype(float)})
    human = human.assign(kind="human", role="annotator", is_tune=False)
    outputs = inputs.outputs.drop(columns=["stratum", "first_wave"], errors="ignore")
    simulated = replace(inputs, outputs=outputs, human=human, design=design)
    widths = Analysis(simulated, settings).corrected_gap_widths()
    return pd.DataFrame({"budget": budget, "method": list(widths), "width": list(widths.values())})
