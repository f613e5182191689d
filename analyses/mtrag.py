"""How well does the nli judge agree with people about faithfulness?

The data are from Katsis et al., MTRAG (TACL 2025), github.com/IBM/mt-rag-benchmark at cc5b1d4,
labelled by that paper's annotators. DATA is a folder with its human evaluation as outputs.jsonl,
human.csv and verdicts.csv (docs/input.md). A label is 1 for a faithfulness rating of 4 out of 4,
and a RAGAS verdict is 1 for a score of 1.0.

The judge runs at its defaults. Run it again with the same STUDY folder to go on.
"""

import argparse
import json
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score

import judgekit
from analyses.common import print_markdown

CONFIG = """\
baseline = "reference"

[rubric]
name = "faithfulness"

[[judges]]
name = "nli"
provider = "nli"
model = {model}

[scale]
workers = {workers}
"""
STATISTICS = ("kappa", "raw_agreement", "false_alarm_rate", "miss_rate")


def study_in(folder, data, model, workers):
    folder.mkdir(parents=True, exist_ok=True)
    config = CONFIG.format(model=json.dumps(model), workers=workers)
    (folder / "study.toml").write_text(config, encoding="utf-8")
    study = judgekit.Study(folder)
    outputs = pd.read_json(data / "outputs.jsonl", lines=True, dtype=False)
    study.import_outputs(outputs.drop(columns="reference_answer"))  # Prose, which is not graded.
    study.import_verdicts(data / "verdicts.csv")
    study.import_human(data / "human.csv")
    return study


def agreement_table(result):
    rows = result.agreement.query("task == '(all)' and length_bin == '(all)' and method == '(all)'")
    rows = rows.query("model == '(all)'").assign(
        shown=lambda t: [f"{r.estimate:.2f} ({r.low:.2f} to {r.high:.2f})" for r in t.itertuples()]
    )
    table = rows.pivot(index="judge", columns="statistic", values="shown")[list(STATISTICS)]
    table.insert(0, "outputs", rows.query("statistic == 'kappa'").set_index("judge").n_human)
    return table.reset_index()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("study", type=Path)
    parser.add_argument("--model", default="cross-encoder/nli-deberta-v3-small")
    parser.add_argument("--workers", type=int, default=1, help="copies of the model")
    parser.add_argument("--limit", type=int, help="judge only this many more, drawn at random")
    parser.add_argument("--so-far", action="store_true", help="only report on what is judged")
    args = parser.parse_args()
    if args.so_far:
        study = judgekit.Study(args.study)
    else:
        study = study_in(args.study, args.data, args.model, args.workers)
        if stopped := study.judge(limit=args.limit)["judges"][0]["stopped"]:
            raise SystemExit(stopped)
    print_markdown(agreement_table(study.audit()))

    replies = study.replies()
    print(f"Outcomes: {replies.outcome.value_counts().to_dict()}")
    scores = replies.query("outcome == 'ok'").set_index("id").score
    votes = pd.read_csv(args.data / "human.csv").groupby("id").label.mean()[scores.index]
    decided = votes != 0.5
    print(f"Valid by the judge: {(scores >= 0.5).mean():.1%}", end="; ")
    print(f"by most annotators: {(votes[decided] > 0.5).mean():.1%}")
    words = (
        pd.read_json(args.data / "outputs.jsonl", lines=True, dtype=False).set_index("id").output
    )
    thirds = pd.qcut(words[scores.index].str.split().str.len(), 3, ["short", "medium", "long"])
    valid = pd.DataFrame({"judge": scores >= 0.5, "annotators": votes > 0.5})[decided]
    print(f"Valid by length in words:\n{valid.groupby(thirds).mean().round(2)}")
    print(f"AUC of the score: {roc_auc_score(votes[decided] > 0.5, scores[decided]):.2f}")


if __name__ == "__main__":
    main()
