"""The sampling stage of a study: forecast what labels would buy, and draw the next wave."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral, Real

import numpy as np
import pandas as pd

from judgekit.calibration.analysis import Analysis
from judgekit.calibration.sampling import candidates_of, design_of, next_wave
from judgekit.context import Context
from judgekit.errors import InputError, check_range, warn
from judgekit.io.inputs import methods_left_out
from judgekit.io.snapshot import snapshot
from judgekit.options import AuditOptions
from judgekit.ratings import Scale
from judgekit.records import Inputs
from judgekit.report.plan import Plan
from judgekit.report.tables import Tables
from judgekit.store import sampling, tables
from judgekit.store.database import Database, transaction


def run(study: Context, n: int, seed: int | None = None) -> pd.DataFrame:
    """Draw and store a wave of `n` outputs. If the last is the same and untouched, return that."""
    with study.open() as db, transaction(db, write=True):
        inputs = snapshot(study, db)
        warn(methods_left_out(inputs))
        return _draw_wave(db, inputs, study.audit_settings(seed=seed), n)


def _draw_wave(db: Database, inputs: Inputs, settings: AuditOptions, n: int) -> pd.DataFrame:
    row_of = pd.Index(inputs.outputs["id"]).get_indexer
    frame = sampling.frame(db)
    frame = frame.set_axis(row_of(frame["id"])).sort_index()
    votes, by_people = _votes(inputs)
    frame = frame.assign(drawn=frame["wave"].notna(), label=votes.reindex(frame.index))

    # An output that a person labelled before any draw could reach it speaks for its text.
    candidates = candidates_of(inputs, settings)
    known = candidates["text"].reindex(by_people.difference(frame.index))
    candidates = candidates[~candidates["text"].isin(known) | candidates.index.isin(frame.index)]
    last = (sampling.waves(db) or [{"number": 0, "n": None, "seed": None}])[-1]
    number, is_same = last["number"], (last["n"], last["seed"]) == (n, settings.seed)
    untouched = not frame.index[frame["wave"] == number].isin(votes.index).any()
    if not (is_same and untouched and candidates.index.isin(frame.index).all()):
        number += 1
        earlier = frame[["stratum", "rank", "drawn", "label"]]
        wave = next_wave(candidates, n, settings.seed, earlier, number)
        ids = inputs.outputs["id"]
        entered = wave.entered.assign(id=ids[wave.entered.index])
        opponent = settings.baseline if settings.rating_scale.is_pairwise else None
        drawn = ids[wave.drawn].tolist()
        sampling.add_wave(db, number, int(n), settings.seed, opponent, entered, drawn)
    design = pd.concat(tables.chunks(db, "design"))
    return design[design["wave"] == number].head(n).reset_index(drop=True)


def _votes(inputs: Inputs) -> tuple[pd.Series, pd.Index]:
    """The mean of each seen output's labels, and the rows that people have labelled."""
    if inputs.human is None:
        return pd.Series(dtype=float), pd.Index([], dtype=int)
    people = inputs.human[inputs.human["kind"] == "human"]
    votes = (people if len(people) else inputs.human).groupby("row")["label"].mean()
    return votes, pd.Index(people.dropna(subset="label")["row"].unique())


BUDGETS = (100, 200, 400, 800, 1600)
JUDGE_ERROR = 0.05
SIMULATIONS = 8
# Simulations of a study larger than this take long, so they are fewer.
LARGE_STUDY, SIMULATIONS_IF_LARGE = 100_000, 2
# A fitted probability is used in place of an assumed one from this many labels on.
MIN_LABELS_FOR_A_FIT = 50

# Makes up a label for each of the given rows of the outputs.
Labeller = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def plan(
    study: Context, budgets: Sequence[int] | None, judge_error: float, target: str | None
) -> Plan:
    """Forecast the widths of intervals by simulation: draw, make up labels, and audit."""
    with study.open() as db:
        inputs, settings = snapshot(study, db), study.audit_settings(target=target)
    check_range("judge_error", judge_error, Real, 0.001, 0.45)
    candidates = candidates_of(inputs, settings, judge_error)
    least, with_baseline = candidates["method"].nunique(), settings
    if not settings.baseline:  # The draws stay those of a study without one.
        with_baseline = replace(settings, baseline=candidates["method"].min())
    has_gaps = least > 1 and with_baseline.baseline in set(candidates["method"])
    if not (has_gaps or study.scale.is_pairwise):
        raise InputError("A plan needs right answers from two methods, with any baseline as one.")
    for budget in budgets or ():
        check_range("A budget", budget, Integral, least, len(candidates))
    texts = candidates["text"].nunique()
    usual = [n for n in BUDGETS if n < texts] or [texts]
    budgets = sorted(set(budgets or usual))

    has_judges = not inputs.verdicts.empty
    if not has_judges:
        nobody = pd.DataFrame({"judge": pd.Categorical(["none"]), "label": np.nan, "row": 0})
        inputs = replace(inputs, verdicts=nobody)
    tables = Tables(Analysis(inputs, settings))
    n_labels, scale = tables.about["n_labelled"], study.scale
    if n_labels >= MIN_LABELS_FOR_A_FIT:
        if judge_error != JUDGE_ERROR:
            warn([f"--judge-error has no effect: the {n_labels:,} labels so far take its place."])
        labeller: Labeller = (
            partial(_verdicts_by_chance, tables.analysis.expected_labels())
            if scale.is_binary
            else _like_the_labels(inputs, scale)
        )
        basis = f"as the {n_labels:,} labels so far suggest"
    elif scale.is_binary:
        labeller = partial(_verdicts_by_chance, candidates["probability"])
        basis = f"if judges err on {judge_error:.0%} of outputs, or as often as they disagree"
        basis = basis if has_judges else "with no judge to help"
    else:
        if judge_error != JUDGE_ERROR:
            warn(["--judge-error has no effect: it is for binary verdicts."])
        labeller = partial(_any_levels, scale)
        basis = "cautiously, as if every level were equally common and the judges were no help"

    seeds = range(SIMULATIONS_IF_LARGE if len(candidates) > LARGE_STUDY else SIMULATIONS)
    simulate = partial(_simulated_widths, inputs, with_baseline, candidates, labeller)
    simulated = [simulate(budget, seed) for budget in budgets for seed in seeds]
    widths = pd.concat(simulated).groupby(["budget", "method"], sort=False, as_index=False).mean()
    claims = tables.forecasts_of(tables.headline_claims().query("verdict == 'undecided'"))
    if not settings.baseline:
        basis += f". The study has no baseline, so the gaps are to {with_baseline.baseline}"
    return Plan(widths, claims, basis, settings.target, tables.words.group, scale.is_graded)


def _verdicts_by_chance(
    probabilities: pd.Series, rows: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    return (rng.random(len(rows)) >= 1 - probabilities[rows].to_numpy()).astype(float)


def _any_levels(scale: Scale, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.choice([level.value for level in scale.levels], len(rows))


def _like_the_labels(inputs: Inputs, scale: Scale) -> Labeller:
    """Labels that follow the judges' mean rating as closely as the real ones do.

    Each is the least-squares line's value at that rating, plus one of its residuals.
    """
    labels = _votes(inputs)[0].dropna()
    judged = inputs.verdicts.groupby("row")["label"].mean().reindex(inputs.outputs.index)
    predictors = np.c_[np.ones(len(judged)), judged.fillna(judged.mean()).fillna(0)]
    fitted = predictors @ np.linalg.lstsq(predictors[labels.index], labels.to_numpy())[0]
    residuals, steps = labels.to_numpy() - fitted[labels.index], len(scale.levels) - 1

    def labeller(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        values = fitted[rows] + rng.choice(residuals, len(rows))
        return np.round(steps * values.clip(0, 1)) / steps

    return labeller


def _simulated_widths(
    inputs: Inputs,
    settings: AuditOptions,
    candidates: pd.DataFrame,
    labeller: Labeller,
    budget: int,
    seed: int,
) -> pd.DataFrame:
    wave = next_wave(candidates, min(budget, candidates["text"].nunique()), seed)
    rows = np.sort(wave.drawn)
    design = design_of(wave.entered, rows).astype({"stratum": "category"})
    design["row"] = rows
    rng = np.random.default_rng([settings.seed, budget, seed])
    human = pd.DataFrame({"row": rows, "annotator": "", "label": labeller(rows, rng)})
    human = human.assign(kind="human", role="annotator", is_tune=False)
    outputs = inputs.outputs.drop(columns=["stratum", "first_wave"], errors="ignore")
    simulated = replace(inputs, outputs=outputs, human=human, design=design)
    widths = Analysis(simulated, settings).corrected_gap_widths()
    return pd.DataFrame({"budget": budget, "method": list(widths), "width": list(widths.values())})
