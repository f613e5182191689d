"""Recall@k, MRR and nDCG@k of each method's ranked passages."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from judgekit.calibration.estimators.data import AuditData
from judgekit.calibration.estimators.shares import CHANGE_COLUMNS, by_method, change, share
from judgekit.calibration.rows import Row, joined
from judgekit.calibration.tables.declaring import Rows, scoped_rows, whole_table
from judgekit.errors import listed, quoted
from judgekit.records import Inputs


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

    return scoped_rows(question_scores(retrieval, relevance, settings.cutoffs), rows_for)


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
