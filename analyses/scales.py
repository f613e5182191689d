"""How often the intervals for grades, pairs and ranks cover the truth, beside those of ppi_py.

Without DATA the studies are simulated. With it, hanna/hanna.csv and pandalm/pandalm.csv in that
folder are resampled: questions are drawn with replacement, most labels are hidden, and the truth
is the figure of the whole set. See docs/validation.md for their sources.
"""

import warnings
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import judgekit
from analyses.common import arguments, print_markdown, repeat, seeds_from
from judgekit.simulation.practice import graded, paired

POOLED = "task == '(all)' and model == '(all)'"
TARGET, KAPPA_TARGET = 0.93, 0.92
TRUTH_QUESTIONS, TRUTH_SEED = 40_000, 10**6
STRENGTHS = (-0.8, -0.3, 0.0, 0.0, 1.0)
# Each world's scale, its maker with that one's arguments, its questions, and its labels.
WORLDS = {
    "grades": ("1-5", graded, [(2.6, 3.0, 3.0, 3.6)], 200, 200),
    "grades near the ceiling": ("1-5", graded, [(5.4, 5.8, 6.2, 6.2)], 200, 200),
    "pairs": ("pairwise", paired, [STRENGTHS, lambda a, b: 1], 1000, 200),
    "pairs that meet unevenly": (
        "pairwise",
        paired,
        [STRENGTHS, lambda a, b: 4 / (b - a)],
        1000,
        200,
    ),
    "pairs of which some never meet": (
        "pairwise",
        paired,
        [STRENGTHS, lambda a, b: b - a < 3],
        1000,
        200,
    ),
}
REAL = {"hanna": ("1-5", 330), "pandalm": ("pairwise", 200)}


def audit(table, scale):
    judges, humans = (list(table.filter(regex=f"^{x}")) for x in ("(judge|j_)", "(human|h_)"))
    with warnings.catch_warnings(action="ignore", category=judgekit.InputWarning):
        return judgekit.audit(
            table, judge_columns=judges, human_columns=humans, scale=scale, labels_chosen="random"
        )


def figures(result):
    """Every interval that is scored, by its quantity and a key."""
    board = result.leaderboard.query(f"{POOLED} and estimator != 'judge'")
    pairs = result.differences.query(f"{POOLED} and estimator != 'judge' and method < other_method")
    kappas = result.agreement.query(f"{POOLED} and method == length_bin == '(all)'")
    kappas = kappas.query("statistic == 'weighted_kappa'").assign(estimator="corrected")
    by_length = result.claims.query(f"{POOLED} and claim == 'stricter_on_short'")
    pairs = pairs.assign(key=pairs.method + pairs.other_method)
    parts = {
        "score": board.assign(key=board.method),
        "difference": pairs[~pairs.length_controlled],
        "difference at equal length": pairs[pairs.length_controlled],
        "weighted kappa": kappas.assign(key=kappas.judge),
        "bias by length": by_length.assign(key=by_length.judge, estimator="corrected"),
    }
    return pd.concat(parts, names=["quantity"]).reset_index(level=0)


@cache
def whole_set(name, data):
    """The real set, or a simulated one so large that its figures are the truth."""
    if name == "hanna":
        table = pd.read_csv(data / "hanna/hanna.csv").query("aspect == 'coherence'")
        return table.rename(columns={"system": "method"})
    if name == "pandalm":
        return pd.read_csv(data / "pandalm/pandalm.csv").drop(columns="id")
    _, make, given, _, _ = WORLDS[name]
    return make(TRUTH_QUESTIONS, np.random.default_rng(TRUTH_SEED), *given)


def truth_of(name, data=None):
    scale = (REAL | WORLDS)[name][0]
    truth = figures(audit(whole_set(name, data), scale)).query("estimator == 'corrected'")
    truth = truth.set_index(["quantity", "key"]).estimate
    if name == "pairs of which some never meet":  # Then the model's figures must match the world's.
        lead = np.subtract.outer(STRENGTHS, STRENGTHS)
        wins = ((expit(lead - 0.3) + expit(lead + 0.3)).sum(axis=1) / 2 - 0.5) / 4
        for (first, one), (second, other) in combinations(enumerate(wins), 2):
            truth["score", f"m{first}"], truth["score", f"m{second}"] = one, other
            truth["difference", f"m{first}m{second}"] = one - other
    return truth


def study_of(name, data, rng):
    if name in WORLDS:
        _, make, given, questions, n_labels = WORLDS[name]
        table = make(questions, rng, *given)
    else:
        whole, (_, n_labels) = whole_set(name, data), REAL[name]
        drawn = rng.choice(whole.question_id.unique(), whole.question_id.nunique())
        table = pd.DataFrame({"question_id": drawn}).reset_index().merge(whole)
        table["question_id"] = table.pop("index")
    humans = list(table.filter(regex="^(human|h_)"))
    table.loc[rng.permutation(len(table))[n_labels:], humans] = None
    return table


def by_ppi_py(table, scale):
    """Each method's score from the judges' mean, as a user of ppi_py would compute it."""
    from ppi_py import ppi_mean_ci

    ratings = table.filter(regex="^(judge|j_|human|h_)")
    if scale == "pairwise":
        ratings = ratings.apply(lambda column: column.map({"a": 1, "tie": 0.5, "b": 0}))
        sides = table.filter(regex="^(method|model)_[ab]")
        methods, ratings = pd.concat([sides[x] for x in sides]), pd.concat([ratings, 1 - ratings])
    else:
        methods = table.method
    judge, human = (ratings.filter(regex=f"^{x}").mean(axis=1) for x in ("j", "h"))
    frame = pd.DataFrame({"judge": judge.fillna(judge.mean()), "human": human})
    for method, own in frame.groupby(methods.to_numpy()):
        seen, unseen = own.dropna(), own[own.human.isna()]
        arrays = (x.to_numpy() for x in (seen.human, seen.judge, unseen.judge))
        low, high = np.ravel(ppi_mean_ci(*arrays, alpha=0.05))
        yield {"quantity": "score", "key": method, "estimator": "ppi_py", "low": low, "high": high}


def one_study(subject, seed):
    """Whether each interval of one study covers, and how wide it is."""
    name, data, truth = subject
    scale = (REAL | WORLDS)[name][0]
    table = study_of(name, data, np.random.default_rng(seed))
    found = pd.concat([figures(audit(table, scale)), pd.DataFrame(by_ppi_py(table, scale))])
    found = found.join(truth.rename("truth"), on=["quantity", "key"]).dropna(subset="truth")
    covers = (found.low <= found.truth) & (found.truth <= found.high)
    found = found.assign(covers=covers.where(found.low.notna()), width=found.high - found.low)

    rows = [found[["quantity", "estimator", "covers", "width"]]]
    true_rank = truth["score"].rank(ascending=False)
    for estimator, own in found.query("quantity == 'score' and estimator != 'ppi_py'").groupby(
        "estimator"
    ):
        rank = own.key.map(true_rank)
        covers = not ((rank < own.best_rank) | (rank > own.worst_rank)).any()
        ranks = {"quantity": "all ranks together", "estimator": estimator, "covers": covers}
        rows.append(pd.DataFrame([ranks | {"width": (own.worst_rank - own.best_rank).mean()}]))
    return pd.concat(rows)


def summary(found):
    by_figure = found.astype({"covers": float}).groupby(["quantity", "estimator"], sort=False)
    return by_figure.agg(
        coverage=("covers", "mean"),
        width=("width", "mean"),
        defined=("covers", lambda covers: covers.notna().mean()),
    )


def main():
    parser = arguments(__doc__, studies=300)
    parser.add_argument("data", type=Path, nargs="?")
    args = parser.parse_args()
    rows, is_missed = [], False
    for name in REAL if args.data else WORLDS:
        subject = name, args.data, truth_of(name, args.data)
        for (quantity, estimator), own in summary(
            repeat(one_study, subject, seeds_from(args))
        ).iterrows():
            target = KAPPA_TARGET if quantity == "weighted kappa" else TARGET
            is_missed |= estimator == "corrected" and own.coverage < target
            shown = f"{own.coverage:.1%}", f"{own.width:.3f}", f"{own.defined:.0%}"
            rows.append((name, quantity, estimator, *shown))
    columns = ["World", "Figure", "Estimator", "Coverage", "Width", "Defined"]
    print_markdown(pd.DataFrame(rows, columns=columns))
    return int(is_missed)


if __name__ == "__main__":
    raise SystemExit(main())
