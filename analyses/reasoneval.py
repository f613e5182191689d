"""Audit ReasonEval's judges from its own files, and read their raw replies.

The data are from Xia et al., "Evaluating Mathematical Reasoning Beyond Accuracy", labelled by that
paper's annotators. CLONE is your clone of github.com/GAIR-NLP/ReasonEval. The published replies
are played back to a judge with a prompt and words of its own, so no model is called.
"""

import argparse
import json
import tempfile
from pathlib import Path

import pandas as pd

import judgekit
from analyses.common import print_markdown

WORDS = {
    "mr-math_invalid_errors": (["correct"], ["wrong", "incorrect"]),
    "mr-math_redundant_errors": (["absent"], ["present"]),
}
CONFIG = """\
baseline = "all"

[[judges]]
name = "played"
provider = "python"
model = "played:judge"
prompt = "prompt.txt"
valid_words = {}
invalid_words = {}
"""


def read_replies(published, valid, invalid):
    """`published.response`, as judgekit reads it."""
    with tempfile.TemporaryDirectory() as folder:
        study = judgekit.Study.init(folder)
        (study.folder / "study.toml").write_text(CONFIG.format(*map(json.dumps, (valid, invalid))))
        (study.folder / "prompt.txt").write_text("{output}")
        (study.folder / "played.py").write_text("def judge(case):\n    return case.user\n")
        outputs = pd.DataFrame({"id": published.index, "output": published.response})
        study.import_outputs(outputs, method="all")
        study.judge()
        return study.replies()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--out", type=Path, help="save the audit there")
    args = parser.parse_args()

    def read(*path):
        return pd.read_json(args.clone.joinpath(*path), lines=True)

    table, rows = read("dataset", "mr-math_invalid_errors.json").set_index("id"), []
    for part, (valid, invalid) in WORDS.items():
        for judge in ("gpt4", "gpt3_5_turbo"):
            published = read("eval_results", part, f"{judge}_eval_results.json")
            replies = read_replies(published, valid, invalid)
            theirs = published.correctness_pred.str.strip(" *.").str.lower()
            theirs = theirs.map(dict.fromkeys(valid, 1) | dict.fromkeys(invalid, 0))
            differing = (replies.label != theirs)[theirs.notna()].sum()
            rows.append((part, judge, len(replies), replies.label.notna().sum(), differing))
            for raw in replies.raw[replies.label.isna()]:
                print(f"Not read: {raw[-160:]!r}")
            if "invalid" in part:
                table[judge] = replies.label.set_axis(published.id)
    print_markdown(pd.DataFrame(rows, columns=["Set", "Judge", "Replies", "Read", "Unlike theirs"]))

    def scores(judge):
        found = read("eval_results", "mr-math_invalid_errors", f"{judge}_eval_results.json")
        return found.set_index("id").scores

    # A solution is as good as its worst step. A step's three scores begin with that of "negative".
    table["shepherd"] = scores("math-shepherd_mistral-7b").map(min)
    table["reasoneval"] = scores("reasoneval_llemma-34b").map(lambda x: 1 - max(x)[0])
    result = judgekit.audit(
        table,
        judge_columns=["gpt4", "gpt3_5_turbo", "shepherd", "reasoneval"],
        human_columns=["model_output_solution_correctness"],
        columns={"output": "model_output", "answer_correct": "model_output_answer_correctness"},
        labels={"wrong": 0},
        cuts=0.5,
    )
    print(result)
    if args.out:
        result.save(args.out)


if __name__ == "__main__":
    main()
