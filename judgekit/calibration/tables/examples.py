"""Pairs of right answers to one question, of which only one has a valid chain."""

import numpy as np
import pandas as pd

from judgekit.calibration.design.verdicts import MISSING
from judgekit.calibration.estimators.data import AuditData
from judgekit.calibration.tables.declaring import whole_table
from judgekit.calibration.tables.flips import chain_changes

MAX_PAIRS = 5_000
BASES = ("judges", "one label", "labels")  # By how many of the two outputs have a label.
NO_TEXTS = "a text of this pair was not given, or was not read because the tables are large"


@whole_table("method id baseline_id change basis judges parts_at question baseline_output output")
def matched_examples(data: AuditData) -> pd.DataFrame:
    """Up to 5,000 pairs of right answers whose chain got `worse` or `better` than the baseline's.

    `basis` is `labels`, `one label` or `judges`. `judges` names those that see this change, which
    no label contradicts. The texts differ from the character `parts_at` on. Not in audit.json.
    """
    population, (partner, paired, changes) = data.population, chain_changes(data)
    label = np.full(len(population), MISSING)
    label[data.labels.rows] = np.where(data.labels.invalid == 0.5, MISSING, data.labels.invalid)
    rows = np.flatnonzero((paired & (changes != 0)).any(axis=0))
    seen = np.where(paired[:, rows], changes[:, rows], 0)
    now, before = label[rows], label[partner[rows]]
    labelled = (now != MISSING).astype(int) + (before != MISSING)
    change = np.where(labelled == 2, seen[-1], np.sign(seen[:-1].sum(axis=0)))
    stands = (change != 0) & (now != (change < 0)) & (before != (change > 0))
    agreeing = seen[:-1] == change
    order = np.lexsort((-agreeing.sum(axis=0), -change, -labelled))
    at = order[stands[order]][:MAX_PAIRS]

    own, other = (_outputs(data, some) for some in (rows[at], partner[rows[at]]))
    cells = np.array(population.cells).reshape(-1, 2)[population.cell[rows[at]]]
    judges, texts = np.array(data.verdicts.judges), zip(own.output, other.output, strict=True)
    return pd.DataFrame(
        {
            "model": cells[:, 0],
            "task": cells[:, 1],
            "method": own["method"].astype(str),
            "id": own["id"],
            "baseline_id": other["id"],
            "change": np.where(change[at] > 0, "worse", "better"),
            "basis": np.array(BASES)[labelled[at]],
            "judges": pd.array([", ".join(judges[one]) for one in agreeing[:, at].T], dtype="str"),
            "parts_at": np.array([_parting(*pair) for pair in texts], dtype=int),
            "question": own["question"],
            "baseline_output": other["output"],
            "output": own["output"],
            "n": 1,
            "n_human": labelled[at],
            "note": np.where((own.output == "") | (other.output == ""), NO_TEXTS, ""),
        }
    )


def _parting(first: str, second: str) -> int:
    differing = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))


def _outputs(data: AuditData, rows: np.ndarray) -> pd.DataFrame:
    found = data.inputs.outputs.iloc[data.population.source[rows]].reset_index(drop=True)
    is_whole = np.isin(rows, data.labels.read) | ("text_state" not in found)
    for name in ("question", "output"):
        found[name] = pd.array(np.where(is_whole, found.get(name, ""), ""), dtype="str")
    return found
