"""Evidence that needs no judge: token F1, cache size, retrieval, and perturbed traces."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pandas as pd

from judgekit.calibration.estimators.data import AuditData
from judgekit.calibration.estimators.shares import CHANGE_COLUMNS, by_method, change, share
from judgekit.calibration.notes import Row, joined
from judgekit.calibration.stats.arrays import ratio
from judgekit.calibration.tables.declaring import Rows, rows_by_domain, whole_table
from judgekit.errors import listed, quoted
from judgekit.records import ALL, COMPRESSED, WRONG_CHAIN, Inputs


def _column_by_domain(
    data: AuditData, column: str, rows_for: Callable[[pd.DataFrame], Iterable[Row]]
) -> Rows:
    """`rows_for` gets one column of the outputs, beside their method and question."""
    outputs, population = data.inputs.outputs, data.everyone
    if column not in outputs:
        return []
    table = outputs[outputs.columns.intersection(["method", "model", "task", column])]
    return rows_by_domain(
        table.take(population.source).assign(question=population.question), rows_for
    )


@whole_table(f"method estimate low high {CHANGE_COLUMNS} n_pairs")
def token_f1(data: AuditData) -> Rows:
    """Token F1 of the answers, and its change from the baseline on `n_pairs` questions."""
    settings = data.settings

    def rows_for(part: pd.DataFrame) -> Iterator[Row]:
        baseline = part[part["method"] == settings.baseline]
        for method, own in by_method(part, settings):
            row = {"method": method, **share(own, "answer_f1")}
            if method != settings.baseline:
                row |= change(own, baseline, "answer_f1")
            if method == COMPRESSED:  # A mean of several against one value has no fair sign.
                row |= dict.fromkeys(("worse", "better", "p_value"), np.nan)
            yield row

    return _column_by_domain(data, "answer_f1", rows_for)


@whole_table("method mean_bytes share_of_baseline")
def cache_size(data: AuditData) -> Rows:
    """The stored size of the cache, and its share of the baseline's on the same questions."""
    settings = data.settings

    def rows_for(part: pd.DataFrame) -> Iterator[Row]:
        sizes = {
            method: (own["cache_bytes"], own.groupby(["question", "cell"])["cache_bytes"].mean())
            for method, own in by_method(part, settings, pooled=False)
        }
        baseline = sizes[settings.baseline][1] if settings.baseline in sizes else np.nan
        for method, (each, by_question) in sizes.items():
            both = pd.DataFrame({"own": by_question, "baseline": baseline}).dropna().sum()
            relative = float(ratio(both["own"], both["baseline"]))
            note = "no question has the baseline's size too" if np.isnan(relative) else ""
            row = {"method": method, "mean_bytes": each.mean(), "share_of_baseline": relative}
            yield row | {"n": each.count(), "note": note if each.count() else "no size is recorded"}

    return _column_by_domain(data, "cache_bytes", rows_for)


_PERTURBATION_COLUMNS = {"fidelity": "unchanged", "bias_rate": "adopted"}
_IN_ORDER = {"start": 0, "middle": 1, "end": 2}


@whole_table("method position statistic estimate low high")
def perturbation(data: AuditData) -> Rows:
    """`fidelity` and `bias_rate`, by the position of the wrong claim in the trace."""
    if (perturbed := data.inputs.perturbed) is None:
        return []
    positions = list(perturbed["position"].cat.categories)
    positions.sort(key=lambda name: _IN_ORDER.get(name.lower(), len(_IN_ORDER)))

    def rows_for(part: pd.DataFrame) -> Iterator[Row]:
        for method, own in by_method(part, data.settings):
            for position in (ALL, *positions):
                # Only some questions have a wrong chain, so it is not pooled with the claims.
                places = own["position"]
                runs = own[places != WRONG_CHAIN if position == ALL else places == position]
                for statistic, column in _PERTURBATION_COLUMNS.items():
                    keys = {"method": method, "position": position, "statistic": statistic}
                    yield keys | share(runs, column)

    return rows_by_domain(perturbed.assign(question=perturbed["question_id"].cat.codes), rows_for)


@whole_table(f"method metric estimate low high {CHANGE_COLUMNS} n_pairs")
def retrieval_metrics(data: AuditData) -> Rows:
    """`recall@k`, `mrr` and `ndcg@k`, and changes from the baseline on `n_pairs` questions."""
    retrieval, relevance, settings = data.inputs.retrieval, data.inputs.relevance, data.settings
    if retrieval is None or relevance is None or _ambiguous(retrieval, relevance):
        return []
    metrics: dict[str, int] = {f"recall@{k}": k for k in settings.cutoffs} | {"mrr": 0}
    metrics |= {f"ndcg@{k}": k for k in settings.cutoffs}

    def rows_for(part: pd.DataFrame) -> Iterator[Row]:
        baseline = part[part["method"] == settings.baseline]
        everyone = len(part[["question", "cell"]].drop_duplicates())
        for method, own in by_method(part, settings, pooled=False):
            scored = own.dropna(subset="mrr")
            notes = {
                "questions with no relevant passage are left out": len(scored) < len(own),
                "questions with no list from this method are left out": len(own) < everyone,
            }
            for metric, k in metrics.items():
                row = {"method": method, "metric": metric, **share(scored, metric)}
                if method != settings.baseline:
                    row |= change(scored, baseline, metric)
                short = {"some lists are shorter than k": (scored["depth"] < k).any()}
                applying = (note for note, applies in (notes | short).items() if applies)
                yield row | {"note": joined(row["note"], *applying)}

    return rows_by_domain(question_scores(retrieval, relevance, settings.cutoffs), rows_for)


def question_scores(
    retrieval: pd.DataFrame, relevance: pd.DataFrame, cutoffs: tuple[int, ...]
) -> pd.DataFrame:
    """One row for each list. A passage without a label is irrelevant, and gains are linear."""
    asked = _question_columns(retrieval, relevance)
    labels = relevance.loc[relevance["relevance"] > 0, [*asked, "passage_id", "relevance"]]
    labels = labels.astype(dict.fromkeys([*asked, "passage_id"], "str"))
    labels = labels.sort_values([*asked, "relevance"], ascending=False, kind="stable")
    best_discount = 1 / np.log2(labels.groupby(asked).cumcount() + 2)
    ideal = labels[asked].assign(relevant=1)
    for k in cutoffs:
        within = labels.groupby(asked).cumcount() < k
        ideal[f"best@{k}"] = labels["relevance"] * best_discount * within

    ranked = retrieval.astype(dict.fromkeys([*asked, "passage_id"], "str"))
    ranked = ranked.merge(labels, how="left", on=[*asked, "passage_id"])
    lists = list(ranked.columns.intersection(["method", "task", "question_id"]))
    counts_from_zero = ranked.groupby(lists[:-1])["rank"].transform("min") == 0
    rank, gain = ranked["rank"] + counts_from_zero, ranked["relevance"].fillna(0)
    parts = ranked[lists].assign(mrr=(gain > 0) / rank, depth=rank)
    for k in cutoffs:
        parts[f"recall@{k}"] = (gain > 0) & (rank <= k)
        parts[f"ndcg@{k}"] = gain / np.log2(rank + 1) * (rank <= k)
    how = {name: "max" if name in ("mrr", "depth") else "sum" for name in parts.columns.drop(lists)}
    scores = parts.groupby(lists).agg(how).reset_index()
    scores = scores.merge(ideal.groupby(asked).sum().reset_index(), how="left", on=asked)
    for k in cutoffs:
        scores[f"recall@{k}"] /= scores["relevant"]
        scores[f"ndcg@{k}"] /= scores[f"best@{k}"]
    return scores.assign(
        mrr=scores["mrr"].where(scores["relevant"].notna()),
        question=pd.factorize(scores["question_id"], sort=True)[0],
    )


def _question_columns(retrieval: pd.DataFrame, relevance: pd.DataFrame) -> list[str]:
    has_tasks = "task" in retrieval and "task" in relevance
    return ["task", "question_id"] if has_tasks else ["question_id"]


def _ambiguous(taskless: pd.DataFrame, other: pd.DataFrame) -> bool:
    if "task" in taskless or "task" not in other:
        return False
    return bool(other.groupby("question_id")["task"].nunique().max() > 1)


def retrieval_warnings(inputs: Inputs, baseline: str) -> Iterator[str]:
    retrieval, relevance = inputs.retrieval, inputs.relevance
    if retrieval is None or relevance is None:
        if retrieval is not None or relevance is not None:
            lacking = "retrieval" if retrieval is None else "relevance"
            yield f"Retrieval is not scored, because there is no {lacking} table."
        return
    if _ambiguous(retrieval, relevance):
        yield (
            "Retrieval is not scored: several tasks in the relevance table share a question_id, "
            "and the retrieval table has no task to tell them apart."
        )
    if _ambiguous(relevance, retrieval):
        yield (
            "Several tasks in the retrieval table share a question_id, and the relevance table has "
            "no task, so the same labels serve all of them. If their questions differ, add it."
        )
    if baseline not in set(retrieval["method"].cat.categories):
        yield f"The retrieval table has no list of {quoted(baseline)}, so nothing is paired."
    for column in ("passage_id", *_question_columns(retrieval, relevance)):
        ours, theirs = (table[column].cat.categories for table in (retrieval, relevance))
        if not ours.isin(theirs).any():
            yield (
                f"The retrieval and relevance tables share no {column}: one has "
                f"{listed(ours, 2)}, and the other {listed(theirs, 2)}."
            )
