"""Coverage and false alarms of the matched tests, perturbation, retrieval and rankings.

Every study is simulated, and goes through `judgekit.audit`.
"""

import warnings
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.stats import binomtest, hmean, spearmanr
from sklearn.metrics import ndcg_score

import judgekit
from analyses import evidence_data as data
from analyses.common import arguments, print_markdown, repeat, seeds_from

COVERS, REJECTS, POWER = "coverage", "false alarms", "power"
UNWEIGHTED = "false alarms, with no weights"


def audit(outputs, verdicts, human=None, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", judgekit.InputWarning)
        return judgekit.audit(outputs, verdicts, human, baseline="base", **options)


def covers(rows, truth, prefix=""):
    low, high = (rows[prefix + name].to_numpy() for name in ("low", "high"))
    return np.mean((low <= truth + 1e-9) & (truth - 1e-9 <= high))


def by_name(values):
    return dict(zip(["base", *(f"m{k:02d}" for k in range(1, len(values)))], values, strict=True))


def flips(rng):
    """Seven methods that are all alike, with 3 seeds."""
    outputs, verdicts = data.study(0.8, by_name([0.1] * 7), rng, questions=150, seeds=3)
    result = audit(outputs, verdicts)
    for name, table in (("chains", result.flips), ("final answers", result.answer_flips)):
        table = table[table.p_value.notna()]
        pooled = table.method == "(compressed)"
        yield f"Flips of {name}, one method", REJECTS, (table.p_value[~pooled] < 0.05).mean()
        yield f"Flips of {name}, pooled", REJECTS, table.p_value[pooled].item() < 0.05
    right = outputs.merge(verdicts).query("answer_correct == 1")
    said = right.pivot(index=["question_id", "seed"], columns="method", values="label")
    net = said.sub(said["base"], axis=0).sum(axis=1).groupby("question_id").sum()
    naive = binomtest(int((net > 0).sum()), int((net != 0).sum())).pvalue
    yield "Not used: one sign for each question, from all methods", REJECTS, naive < 0.05


def human_flips(rng):
    """600 questions, 400 labels, and a judge that is strict on the method."""

    def labelled_row(rates, evenly=False, **size):
        alarms = by_name([0.04] + [0.4] * (len(rates) - 1))
        outputs, verdicts = data.study(0.9, by_name(rates), rng, false_alarms=alarms, **size)
        design = None if evenly else judgekit.sample(outputs, verdicts, n=400, baseline="base")
        drawn = outputs.query("answer_correct == 1").sample(400, random_state=rng)
        ids = (drawn if design is None else design)["id"].astype(int)
        table = audit(outputs, verdicts, data.labels(outputs, ids), design=design).flips
        return table.query("method == '(compressed)' and estimator == 'human'").iloc[0]

    for name, row in {
        "drawn by verdict": labelled_row([0.1, 0.1], questions=600),
        "drawn evenly": labelled_row([0.1, 0.1], evenly=True, questions=600),
    }.items():
        yield f"Flips by labels {name}, p_weighted", REJECTS, row.p_weighted < 0.05
        yield f"Flips by labels {name}, p_value", UNWEIGHTED, row.p_value < 0.05
    row = labelled_row([0.1] * 5, questions=60, seeds=3)
    yield "Flips by labels, four methods with 3 seeds, p_weighted", REJECTS, row.p_weighted < 0.05
    row = labelled_row([0.1, 0.4], questions=600)
    yield "Flips by labels drawn by verdict, 10% against 40%", POWER, row.p_weighted < 0.05


@cache
def placeholder():
    outputs = pd.DataFrame({"id": range(3), "method": list(by_name([0] * 3)), "length": 1})
    return outputs, outputs.assign(judge="j", label=1)[["id", "judge", "label"]]


def perturbation(rng):
    """30 questions with 3 seeds."""
    fidelity = by_name([0.95, 0.8, 0.5])
    runs = data.perturbed(fidelity, rng, questions=30, seeds=3)
    table = audit(*placeholder(), perturbed=runs).perturbation
    kept = table.method.map(fidelity | {"(compressed)": 0.65})
    truth = kept.where(table.statistic == "fidelity", (1 - kept) / 2)
    for statistic, rows in table.groupby("statistic"):
        name = statistic.replace("_", " ").capitalize()
        yield name, COVERS, covers(rows, truth[rows.index].to_numpy())


NOISE = by_name([0, 0.1, 1])


@cache
def true_retrieval():
    """From many questions, and without judgekit."""
    lists, relevance = data.retrieval(NOISE, np.random.default_rng(0), questions=30_000)
    gains, rows = relevance["relevance"].to_numpy().reshape(-1, 12), {}
    for method, own in lists.groupby("method"):
        rank = own["rank"].to_numpy().reshape(gains.shape)
        rows[method] = {
            "recall@3": np.mean(rank[:, :2] <= 3),
            "mrr": np.mean(1 / rank[:, :2].min(axis=1)),
            "ndcg@3": ndcg_score(gains, -rank, k=3, ignore_ties=True),
        }
    return pd.DataFrame(rows)


def retrieval(rng):
    """50 questions. One method seldom changes a list, and one often does."""
    lists, relevance = data.retrieval(NOISE, rng, questions=50)
    table = audit(*placeholder(), retrieval=lists, relevance=relevance, cutoffs=[3])
    table, truth = table.retrieval_metrics.set_index(["metric", "method"]), true_retrieval()
    yield "Recall@3, MRR and nDCG@3", COVERS, covers(table, truth.stack()[table.index].to_numpy())
    for method, name in (("m01", "rare"), ("m02", "frequent")):
        rows = table.xs(method, level="method")
        change = (truth[method] - truth["base"])[rows.index].to_numpy()
        yield f"Their paired change, {name}", COVERS, covers(rows, change, "change_")


def end_to_end(rng):
    """100 questions with 2 seeds, and 30 labels a method. F1 is uniform on the right answers."""
    accuracy, rates = {"base": 0.8, "m": 0.8, "m+e2e": 0.6}, {"base": 0.1, "m": 0.3, "m+e2e": 0.5}
    outputs, verdicts = data.study(accuracy, rates, rng, questions=100, seeds=2)
    outputs["answer_f1"] = outputs["answer_correct"] * rng.random(len(outputs))
    result = audit(outputs, verdicts, _some_labels(outputs, 30, rng))
    table, f1 = result.end_to_end, result.token_f1.set_index("method")
    yield "End to end less replay: accuracy", COVERS, covers(table[:1], -0.2)
    yield "End to end less replay: corrected rate", COVERS, covers(table[-1:], 0.2)
    yield "Token F1", COVERS, covers(f1.loc[list(rates)], np.array([0.4, 0.4, 0.3]))
    yield (
        "Its paired change",
        COVERS,
        covers(f1.loc[["m", "m+e2e"]], np.array([0, -0.1]), "change_"),
    )
    yield "Its sign test", REJECTS, f1.p_value["m"] < 0.05


def _some_labels(outputs, each, rng):
    right = outputs[outputs["answer_correct"] == 1].sample(frac=1, random_state=rng)
    return data.labels(outputs, right.groupby("method").head(each)["id"])


def ranking(rng, name, accuracy, rates):
    """200 questions and 33 labels a method. The judge is fair, so no order is truly reversed."""
    accuracy, rates = accuracy(rng), rates(rng)
    outputs, verdicts = data.study(by_name(accuracy), by_name(rates), rng, questions=200)
    result = audit(outputs, verdicts, _some_labels(outputs, 33, rng))
    table = result.rank_correlation.query("estimator != 'human'")
    if np.ptp(accuracy):
        truth = spearmanr(accuracy, -rates).statistic
        yield f"Rank correlation, {name}", COVERS, covers(table, truth)
        yield f"Rank correlation, {name}", "mean width", (table.high - table.low).mean()
    if name in ("unrelated", "all alike"):
        yield f"Its permutation test, {name}", REJECTS, (table.p_value < 0.05).mean()
        found = (result.rank_reversals.verdict == "beyond noise").any()
        yield f"Any change of place beyond the noise, {name}", REJECTS, found


def task_mix(rng):
    """Six budgets whose chains are alike on each task, but which lose the hard one's answers."""
    names = ["base", *(f"m@{2**k}" for k in range(5, 0, -1))]
    hard = dict(zip(names, np.linspace(0.8, 0.15, 6), strict=True))
    parts = [
        data.study(accuracy, dict.fromkeys(names, rate), rng, questions=150)
        for accuracy, rate in ((0.9, 0.05), (hard, 0.5))
    ]
    outputs, verdicts = (
        pd.concat(tables, ignore_index=True) for tables in zip(*parts, strict=True)
    )
    outputs["id"] = verdicts["id"] = outputs.index
    outputs["task"] = np.repeat(["easy", "hard"], len(outputs) // 2)
    outputs["question_id"] = outputs["task"] + outputs["question_id"].astype(str)
    result = audit(outputs, verdicts, _some_labels(outputs, 60, rng))
    pooled = "task == '(all)' and estimator == 'corrected'"
    truth = np.average([0.05, 0.5], weights=[0.9, hmean(list(hard.values()))])
    yield (
        "Corrected rate on a curve over two tasks",
        COVERS,
        covers(result.curves.query(pooled), truth),
    )
    p_value = result.rank_correlation.query(pooled).p_value.item()
    yield (
        "Permutation test, methods that differ only in their mix of tasks",
        REJECTS,
        p_value < 0.05,
    )


def _spread(first, last, count, rng):
    return np.linspace(first, last, count)


def _random(least, most, count, rng):
    return rng.uniform(least, most, count)


RANKINGS = {
    "unrelated": (partial(_random, 0.5, 0.85, 12), partial(_random, 0.05, 0.7, 12)),
    "all alike": (partial(_spread, 0.7, 0.7, 6), partial(_spread, 0.3, 0.3, 6)),
    "truly 1": (partial(_spread, 0.85, 0.5, 12), partial(_spread, 0.05, 0.7, 12)),
    "truly 1, close together": (partial(_spread, 0.8, 0.68, 8), partial(_spread, 0.2, 0.45, 8)),
}
CHECKS = {
    **{
        check.__name__: check
        for check in (flips, human_flips, perturbation, retrieval, end_to_end, task_mix)
    },
    **{
        f"ranking, {name}": partial(ranking, name=name, accuracy=accuracy, rates=rates)
        for name, (accuracy, rates) in RANKINGS.items()
    },
}


def one_study(names, seed):
    rows = [row for name in names for row in CHECKS[name](np.random.default_rng([seed, 7]))]
    return pd.DataFrame(rows, columns=["check", "measure", "value"]).astype({"value": float})


def summary(results):
    return results.groupby(["check", "measure"], sort=False)["value"].mean()


def main():
    parser = arguments(__doc__, studies=120)
    parser.add_argument("--only", action="append", choices=CHECKS, help="repeatable")
    args = parser.parse_args()
    table = summary(repeat(one_study, args.only or list(CHECKS), seeds_from(args))).reset_index()
    is_share = table["measure"] != "mean width"
    shown = table["value"].map("{:.1%}".format).where(is_share, table["value"].map("{:.2f}".format))
    print_markdown(table.assign(value=shown).rename(columns=str.capitalize))


if __name__ == "__main__":
    main()
