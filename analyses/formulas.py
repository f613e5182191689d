"""The share of formulas in real solutions that annotators see rendered.

RKV is your clone of github.com/minghui-liu/kvpress at eefcd55.
"""

import argparse
from collections import Counter
from pathlib import Path

import pandas as pd

from analyses.common import print_markdown
from analyses.grading import rkv
from judgekit.markup import FORMULA, is_a_formula, latex_of, mathml, rendered


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rkv", type=Path)
    table, rows = pd.DataFrame(rkv(parser.parse_args().rkv)), []
    for part in ("question", "output"):
        found, raw = Counter(), Counter()
        for text in table[part].unique():
            # A loop repeats its formulas, so each counts once in a text.
            found.update({latex_of(x) for x in FORMULA.finditer(text) if is_a_formula(x)})
        raw.update({latex: n for latex, n in found.items() if not mathml(latex, False)})
        rows.append((part, found.total(), f"{1 - raw.total() / found.total():.2%}"))
        print(f"Left raw in {part}s, for example:", [latex[:60] for latex in list(raw)[:40]])
    references = [text for text in table.reference_answer.unique() if "\\" in text]
    share = sum("<math" in rendered(text) for text in references) / len(references)
    rows.append(("reference with LaTeX", len(references), f"{share:.2%}"))
    print_markdown(pd.DataFrame(rows, columns=["Text", "Formulas", "Rendered"]))


if __name__ == "__main__":
    main()
