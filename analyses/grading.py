"""Grade two public sets of outputs, beside their publishers and math-verify's own extraction.

RKV is your clone of github.com/minghui-liu/kvpress at eefcd55, and MMLU_PRO of
github.com/TIGER-AI-Lab/MMLU-Pro at f418b11. Each disagreement with a publisher is sorted by
grading_faults.csv, which is model-labelled.
"""

import argparse
import json
import logging
import tempfile
import warnings
import zipfile
from pathlib import Path
from string import ascii_uppercase

import pandas as pd
from math_verify import (
    ExprExtractionConfig,
    LatexExtractionConfig,
    StringExtractionConfig,
    parse,
    verify,
)

import judgekit
from analyses.common import print_markdown

FAULTS = Path(__file__).with_name("grading_faults.csv")
MMLU_PRO_MODELS, EVERY = ("gemini-1.5-pro-002", "mathstral-7B"), 20


def rkv(clone):
    for path in sorted(clone.glob("results_old/*.jsonl")):
        for line in path.read_text(encoding="utf-8").splitlines():
            row = json.loads(line)
            yield {
                "model": path.name.split("__rkv")[0].partition("--")[2],
                "question": row["problem"],
                "output": row["response"],
                "reference_answer": str(row["gt_answer"]),
                "theirs": str(row["extracted_answer"]) == str(row["gt_answer"]),
            }


def mmlu_pro(clone, models=MMLU_PRO_MODELS, every=EVERY):
    for model in models:
        with zipfile.ZipFile(clone / f"eval_results/model_outputs_{model}_5shots.zip") as archive:
            rows = json.loads(archive.read(archive.namelist()[0]))
        for row in [row for row in rows if isinstance(row, dict)][::every]:
            options = (f"{ascii_uppercase[at]}. {text}" for at, text in enumerate(row["options"]))
            yield {
                "model": model,
                "question": "\n".join([row["question"], *options]),
                "output": row.get("model_outputs", row.get("generated_text")),
                "reference_answer": row["answer"],
                "theirs": row["pred"] == row["answer"],
            }


def graded(rows):
    """With judgekit's grade, from an import as a user would make it."""
    table = pd.DataFrame(rows).rename_axis("id").reset_index()
    with tempfile.TemporaryDirectory() as folder:
        study = judgekit.Study.init(folder)
        study.import_outputs(table.drop(columns="theirs"), method="published")
        grades = study.grades().astype({"id": int}).set_index("id")
    table = table.join(grades[["outcome", "rule", "final_answer"]], on="id")
    return table.assign(ours=table.outcome == "right")


def by_math_verify(output, reference, is_choice):
    if is_choice:
        letters = [StringExtractionConfig(strings=tuple("ABCDEFGHIJ"))]
        return verify(parse(reference, letters), parse(output, letters))
    anything = [LatexExtractionConfig(), ExprExtractionConfig()]
    return verify(parse(f"${reference}$"), parse(output, anything))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rkv", type=Path)
    parser.add_argument("mmlu_pro", type=Path)
    args = parser.parse_args()
    logging.disable()
    warnings.simplefilter("ignore", judgekit.InputWarning)
    faults, rows = pd.read_csv(FAULTS), []
    for name, found in (("R-KV", rkv(args.rkv)), ("MMLU-Pro", mmlu_pro(args.mmlu_pro))):
        table = graded(found).merge(faults[faults.set == name], "left", "id")
        pairs = zip(table.output, table.reference_answer, strict=True)
        peer = pd.Series([by_math_verify(*pair, name == "MMLU-Pro") for pair in pairs])
        differs = table.ours != table.theirs
        for row in table[differs & table.fault.isna()].itertuples():
            print(f"Not sorted: {name} {row.id}: {row.output[-300:]!r}")
        # Our grade is taken to be right unless the label says otherwise.
        truth = table.ours != (table.fault == "ours")
        counts = table.fault.value_counts()
        sorted_ = [counts.get(fault, 0) for fault in ("ours", "publisher", "no end of thought")]
        rows.append((name, len(table), differs.sum(), *sorted_, (peer != truth).sum()))
    heads = ["Set", "Outputs", "Disagreements", "Our fault", "The publisher's", "Thought not ended"]
    print_markdown(pd.DataFrame(rows, columns=[*heads, "math-verify is wrong"]))


if __name__ == "__main__":
    main()
