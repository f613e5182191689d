"""Compare the table `replacement` with the results that the alt-test's authors publish.

CLONE is a clone of github.com/nitaytech/AltTest (Calderon, Reichart and Dror, 2025). The five of
its data sets are used whose labels fit one of our scales.
"""

import argparse
import json
import re
import warnings
from pathlib import Path

import pandas as pd

import judgekit
from analyses.common import print_markdown

# Each set's scale, and the margin that the authors use for it.
SETS = {
    "framing": ("pairwise", 0.15),  # It has a third label, so a tie stands in for that.
    "mtbench": ("pairwise", 0.2),
    "summeval": ("1-5", 0.2),
    "10k_prompts": ("1-5", 0.15),
    "cebab_stars": ("1-5", 0.1),
}
PRINTED = r"(\w+) (\S+) \[\w+\]:\sWinning Rate=([\d.]+)\sAdvantage Probability=([\d.]+)"


def published(clone):
    """The figures that the authors' notebook printed."""
    cells = json.loads((clone / "alt_test_example.ipynb").read_bytes())["cells"]
    text = "".join(
        "".join(out.get("text", "")) for cell in cells for out in cell.get("outputs", ())
    )
    table = pd.DataFrame(re.findall(PRINTED, text), columns=["set", "judge", "rate", "advantage"])
    return table.astype({"rate": float, "advantage": float})


def ratings(path, rater):
    by_rater = json.loads(path.read_bytes())
    rows = [(name, *rating) for name, own in by_rater.items() for rating in own.items()]
    return pd.DataFrame(rows, columns=[rater, "id", "label"])


def ours(folder, scale, margin):
    verdicts = ratings(folder / "llm_annotations.json", "judge")
    human = ratings(folder / "human_annotations.json", "annotator")
    outputs = pd.DataFrame({"id": pd.concat([verdicts.id, human.id]).unique()})
    if scale != "pairwise":
        outputs = outputs.assign(method="all", length=1)
    options = {"scale": scale, "replacement_margin": margin, "labels_chosen": "random"}
    with warnings.catch_warnings(action="ignore", category=judgekit.InputWarning):
        labels = {"yes": "a", "no": "b", "n/a: problem is resolved": "tie"}
        labels = labels if folder.name == "framing" else None
        return judgekit.audit(outputs, verdicts, human, labels=labels, **options).replacement


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    clone = parser.parse_args().clone
    found = [ours(clone / "data" / name, *SETS[name]).assign(set=name) for name in SETS]
    table = pd.concat(found).merge(published(clone))
    # The notebook prints two decimals.
    table["Equal"] = ((table.winning_rate - table.rate).abs() < 0.00501) & (
        (table.advantage_probability - table.advantage).abs() < 0.00501
    )
    columns = ["set", "judge", "winning_rate", "rate", "advantage_probability", "advantage"]
    print_markdown(table[[*columns, "verdict", "Equal"]].round(3))
    return int(not table["Equal"].all())


if __name__ == "__main__":
    raise SystemExit(main())
