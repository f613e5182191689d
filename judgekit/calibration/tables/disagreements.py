"""The labelled outputs on which a judge and the reference label differ."""

import numpy as np
import pandas as pd

from judgekit.calibration.design.verdicts import MISSING
from judgekit.calibration.estimators.data import AuditData
from judgekit.calibration.tables.declaring import whole_table
from judgekit.columns import TEXT_COLUMNS


@whole_table(
    "id method judge error length length_bin question reference_answer context output explanation"
)
def disagreements(data: AuditData) -> pd.DataFrame:
    """Each labelled output on which a judge and the labels differ, with its texts.

    `error` is `false alarm` or `miss`. An open tie differs from either verdict. Not in audit.json.
    """
    inputs, evidence, bins = data.inputs, data.evidence, data.bins
    population, labels = evidence.population, evidence.sample.labels
    said = evidence.verdicts.said[:, labels.rows]
    at, judge = np.nonzero(((said != MISSING) & (said != labels.invalid)).T)
    rows = labels.rows[at]
    outputs = inputs.outputs.iloc[population.source[rows]].reset_index(drop=True)
    cells = np.array(population.cells)[population.cell[rows]]
    table = pd.DataFrame(
        {
            "model": cells[:, 0],
            "task": cells[:, 1],
            "id": outputs["id"],
            "method": outputs["method"].astype(str),
            "judge": np.array(evidence.verdicts.judges)[judge],
            "error": np.where(said[judge, at], "false alarm", "miss"),
            "length": outputs["length"],
            "length_bin": np.array(bins.names)[bins.of(population.length[rows])],
            "explanation": "",
            "n": 1,
            "n_human": 1,
            "note": np.where(labels.invalid[at] == 0.5, "the labels are tied", ""),
        }
    )
    # Of twins, only the one that was read is sure to have its whole text.
    read = pd.Series(labels.read, population.leader[labels.read]).groupby(level=0).first()
    shown = inputs.outputs.iloc[population.source[read[labels.leader[at]]]].reset_index(drop=True)
    for name in TEXT_COLUMNS:
        table[name] = shown.get(name, "")
    if "explanation" in inputs.verdicts:
        verdicts = inputs.verdicts[inputs.verdicts["row"].isin(population.source[rows])]
        keys = pd.MultiIndex.from_arrays([population.source[rows], table["judge"]])
        table["explanation"] = verdicts.set_index(["row", "judge"])["explanation"][keys].array
    return table
