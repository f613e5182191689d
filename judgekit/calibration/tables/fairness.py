"""Whether paired outputs differ in anything but their method."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from judgekit.calibration.design.pairing import any_baseline_partners, seeds_of
from judgekit.calibration.estimators.data import AuditData
from judgekit.calibration.rows import Row
from judgekit.calibration.tables.declaring import whole_table
from judgekit.errors import listed, quoted
from judgekit.records import ALL, text_hash

PASSAGES = "passages"
MAX_WARNINGS = 6


@whole_table("method difference pairs id baseline_id value baseline_value")
def mismatches(data: AuditData) -> Iterator[Row]:
    """How many `pairs` differ in more than their method, with the first of them. Pooled rows only.

    `difference` is `question`, `passages`, `grader` or `decoding.NAME`. Blanks are not compared.
    """
    inputs, population = data.inputs, data.everyone
    outputs = inputs.outputs
    traits = list(_traits(outputs))
    if not traits:
        return
    partner = any_baseline_partners(population, seeds_of(outputs, population))
    paired = np.flatnonzero((partner >= 0) & ~population.is_baseline)
    mine, theirs = population.source[paired], population.source[partner[paired]]
    method = population.method[paired]
    retrieving = set() if inputs.retrieval is None else set(inputs.retrieval["method"].unique())
    for difference, codes, values in traits:
        known = (codes[mine] >= 0) & (codes[theirs] >= 0)
        differing = np.flatnonzero(known & (codes[mine] != codes[theirs]))
        compared = np.bincount(method[known], minlength=len(population.methods))
        found = np.unique(method[differing], return_index=True, return_counts=True)
        for code, first, count in zip(*found, strict=True):
            name, pair = population.methods[code], [x[differing[first]] for x in (mine, theirs)]
            if difference == PASSAGES and name in retrieving:
                continue  # Retrieval is what this condition varies.
            row = {"model": ALL, "task": ALL, "method": name, "difference": difference}
            row["id"], row["baseline_id"] = outputs["id"].iloc[pair]
            shown = [values[codes[at]] if values else "" for at in pair]
            row["value"], row["baseline_value"] = shown
            yield row | {"pairs": count, "n": compared[code]}


def _traits(outputs: pd.DataFrame) -> Iterator[tuple[str, np.ndarray, list[str]]]:
    """Each one's name, a code for each output (-1 if unknown), and what the codes stand for."""
    for name, column in (("question", "question"), (PASSAGES, "context")):
        if f"{column}_hash" in outputs:
            codes = pd.factorize(outputs[f"{column}_hash"])[0]
        elif column in outputs:
            exact, texts = pd.factorize(outputs[column])
            codes = pd.factorize(np.array(list(map(text_hash, texts)), dtype=float))[0][exact]
        else:
            continue
        if codes.max() > 0:
            yield name, codes, []
    if "grader" in outputs and len(graders := outputs["grader"].cat.categories) > 1:
        yield "grader", outputs["grader"].cat.codes.to_numpy(), list(graders)
    if "decoding" in outputs:
        decodings = [json.loads(text) for text in outputs["decoding"].cat.categories]
        for key in sorted(set().union(*decodings)):
            codes, values = pd.factorize(np.array([_shown(one.get(key)) for one in decodings]))
            if len(values) > 1:
                by_output = np.append(codes, -1)[outputs["decoding"].cat.codes.to_numpy()]
                yield f"decoding.{key}", by_output, values.tolist()


def _shown(value: Any) -> str:
    if value is None:
        return "not given"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def unfairness_warnings(mismatches: pd.DataFrame, baseline: str) -> Iterator[str]:
    """One for each difference, however many methods have it."""
    by_difference = list(mismatches.groupby("difference", sort=False))
    for difference, rows in by_difference[:MAX_WARNINGS]:
        first = rows.iloc[0]
        subject, pair = difference, ("id", "baseline_id")
        if difference not in ("question", PASSAGES):
            pair = ("value", "baseline_value")
        if difference.startswith("decoding."):
            subject = f"decoding setting {quoted(difference.removeprefix('decoding.'))}"
        example = " against ".join(quoted(first[name]) for name in pair)
        remedy = " If retrieval is what differs, give its table." if difference == PASSAGES else ""
        yield (
            f"Not a fair comparison: {rows['pairs'].sum():,} of {rows['n'].sum():,} paired outputs "
            f"of {listed(rows['method'], 5)} differ from {quoted(baseline)} in their {subject}, "
            f"such as {example}. A gap may come from that and not from the method.{remedy}"
        )
    if more := [difference for difference, _ in by_difference[MAX_WARNINGS:]]:
        yield f"Paired outputs also differ in {listed(more)}. See the table `mismatches`."
