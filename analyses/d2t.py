"""Hide all but 200 of d2t's human labels, many times over, and see which gaps stay near the truth.

The data are from Kasner et al., "LLMs as Span Annotators" (arXiv 2504.08697), labelled by that
paper's crowdworkers. Get them with

    git clone https://github.com/llm-span-annotators/span-annotation
    git -C span-annotation checkout 5c39826

An output counts as valid when it has no span marked contradictory or not checkable.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import judgekit
from analyses.common import arguments, print_markdown, repeat, seeds_from
from analyses.sampling import evenly_spread, planned_width

BASELINE = "gpt4o"
UNFAITHFUL_SPANS = {0, 1}


def read_test_split(path):
    with path.open(encoding="utf-8") as lines:
        records = [record for record in map(json.loads, lines) if record["split"] == "test"]
    for record in records:
        task = record["dataset"].removeprefix("d2t-")
        question = f"{task}-{record['example_idx']:03d}"
        method = record["setup_id"].replace(".", "-")
        record |= {
            "id": f"{question}-{method}",
            "question_id": question,
            "method": method,
            "task": task,
        }
        spans = record.get("annotations", [])
        record["label"] = int(not any(span["type"] in UNFAITHFUL_SPANS for span in spans))
    return pd.DataFrame(records)


def read_clone(clone):
    """The outputs, verdicts and human tables."""
    outputs = pd.concat(map(read_test_split, sorted(clone.glob("outputs/d2t-eval/*/*-test.jsonl"))))
    verdicts = pd.concat(
        read_test_split(path).assign(judge=path.parent.name)
        for path in sorted(clone.glob("annotations/model/d2t-eval/test/*/annotations.jsonl"))
    )
    human = read_test_split(clone / "annotations/human/d2t-eval/test/annotations.jsonl")
    human["annotator"] = "group" + human.annotator_group.astype(str)
    return (
        outputs[["id", "question_id", "method", "task", "output"]],
        verdicts[["id", "judge", "label"]],
        human[["id", "annotator", "label"]],
    )


def plain_gaps(outputs, verdicts, human, design=None):
    gaps = judgekit.audit(outputs, verdicts, human, baseline=BASELINE, design=design).gaps
    gaps = gaps.query("task == '(all)' and method != '(compressed)' and not length_controlled")
    return gaps.assign(source=gaps.judge.where(gaps.judge != "", gaps.estimator))


def gaps_from_a_few(study, seed):
    outputs, verdicts, human, n_labels = study
    kept = np.random.default_rng(seed).choice(sorted(human.id), n_labels, replace=False)
    return plain_gaps(outputs, verdicts, human[human.id.isin(kept)])


def gaps_from_the_sampler(study, seed):
    """The same budget spent by `judgekit.sample`, and spread evenly with no judge."""
    outputs, verdicts, human, n_labels = study
    design = judgekit.sample(outputs, verdicts, n=n_labels, baseline=BASELINE, seed=seed)
    gaps = plain_gaps(outputs, verdicts, human[human.id.isin(design.id)], design)
    even = evenly_spread(outputs, human, BASELINE, n_labels, seed)
    return gaps.query("source == 'corrected'").assign(source="sampler").join(even, on="method")


def distances(full, draws):
    """For each judge and estimator, how far its gaps are from those that all labels give."""
    truth = draws.method.map(full.query("source == 'human'").set_index("method").estimate)
    scored = draws.assign(
        error=(draws.estimate - truth).abs(),
        holds=(draws.low <= truth) & (truth <= draws.high),
        width=draws.high - draws.low,
    )
    return scored.groupby("source")[["error", "holds", "width"]].mean().sort_values("error")


def main():
    parser = arguments(__doc__, studies=300)
    parser.add_argument("clone", type=Path, help="your clone of span-annotation")
    parser.add_argument("--labels", type=int, default=200)
    args = parser.parse_args()
    if not (args.clone / "annotations/human/d2t-eval/test").is_dir():
        sys.exit(f"{args.clone} is not a clone of span-annotation. See --help.")
    outputs, verdicts, human = read_clone(args.clone)
    human = human[human.annotator == "group0"]  # The one slot that covers every output.
    study = (outputs, verdicts, human, args.labels)
    draws, sampled = (
        repeat(f, study, seeds_from(args)) for f in (gaps_from_a_few, gaps_from_the_sampler)
    )
    draws = pd.concat([draws, sampled], ignore_index=True)
    table = distances(plain_gaps(outputs, verdicts, human), draws)
    names = {
        "corrected": f"corrected, {args.labels} labels",
        "human": f"{args.labels} labels alone",
    }
    names["sampler"] = f"corrected, {args.labels} labels by the sampler"
    columns = {
        "gap by": [names.get(source, f"judge {source}") for source in table.index],
        "mean error (points)": (100 * table.error).map("{:.1f}".format),
        "times the corrected error": (table.error / table.error["corrected"]).map("{:.2f}".format),
        "interval holds the full result": table.holds.map("{:.1%}".format),
        "width (points)": (100 * table.width).map("{:.1f}".format),
    }
    print_markdown(pd.DataFrame(columns))
    ratio = table.width["sampler"] / sampled.even_width.mean()
    print(
        f"The sampler's intervals are {ratio:.2f} as wide as Newcombe's from evenly spread labels."
    )
    planned = planned_width(outputs, verdicts, BASELINE, args.labels) / table.width["sampler"]
    print(f"Before any label, the plan foresaw {planned:.2f} of their width.")


if __name__ == "__main__":
    main()
