"""Let the sampler draw from a fully labelled set many times, and compare with all of its labels.

DATA is a folder with outputs.jsonl, verdicts.csv and human.csv (docs/input.md), as of d2t or MTRAG:
see analyses/d2t.py and analyses/mtrag.py.
"""

import warnings
from pathlib import Path

import pandas as pd

import judgekit
from analyses.common import arguments, print_markdown, repeat, seeds_from, with_error

POOLED = "task == '(all)' and model == '(all)'"


def gaps_and_claims(outputs, verdicts, human, baseline, **options):
    with warnings.catch_warnings(action="ignore", category=judgekit.InputWarning):
        result = judgekit.audit(outputs, verdicts, human, baseline=baseline, **options)
    gaps = result.gaps.query(f"{POOLED} and estimator == 'corrected' and not length_controlled")
    return gaps.set_index("method"), result.claims.query(f"{POOLED} and method == '(compressed)'")


def one_draw(study, seed):
    outputs, verdicts, human, truth, args = study
    design = judgekit.sample(outputs, verdicts, n=args.labels, baseline=args.baseline, seed=seed)
    options = {"target": args.target} if args.target else {}
    labels = human[human.id.isin(design.id)]
    gaps, claims = gaps_and_claims(
        outputs, verdicts, labels, args.baseline, design=design, **options
    )
    is_decided = claims.verdict != "undecided"
    is_about_the_gap = claims.claim.isin(["gap_overstated", "gap_understated"])
    found = {
        "coverage": ((gaps.low <= truth) & (truth <= gaps.high)).mean(),
        "width": (gaps.high - gaps.low).mean(),
        "decided": is_decided.mean(),
        "distortion decided": is_decided[is_about_the_gap].mean(),
    }
    return pd.DataFrame([found])


def main():
    parser = arguments(__doc__, studies=200)
    parser.add_argument("data", type=Path)
    parser.add_argument("--baseline", required=True)
    parser.add_argument("--labels", type=int, default=200)
    parser.add_argument("--annotator", help="use only this one's labels")
    parser.add_argument("--target")
    args = parser.parse_args()
    outputs = pd.read_json(args.data / "outputs.jsonl", lines=True, dtype=False)
    verdicts, human = (pd.read_csv(args.data / f"{name}.csv") for name in ("verdicts", "human"))
    if args.annotator:
        human = human[human.annotator == args.annotator]
    truth = gaps_and_claims(outputs, verdicts, human, args.baseline)[0].estimate
    means = repeat(one_draw, (outputs, verdicts, human, truth, args), seeds_from(args)).mean()
    row = {
        "Coverage": with_error(means.coverage, args.studies),
        "Width": f"{means.width:.3f}",
        "Claims decided": f"{means.decided:.1%}",
        "Of the 20% question": f"{means['distortion decided']:.1%}",
    }
    print_markdown(pd.DataFrame([row]))


if __name__ == "__main__":
    main()
