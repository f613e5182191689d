"""The labelled outputs on which a judge and the reference label differ."""

import numpy as np
import pandas as pd

from judgekit.calibration.bins import LengthBins
from judgekit.calibration.evidence import Evidence
from judgekit.calibration.population import MISSING
from judgekit.records import TEXT_COLUMNS, Inputs


def disagreement_table(inputs: Inputs, evidence: Evidence, bins: LengthBins) -> pd.DataFrame:
    """One row for each output and judge. An open tie is half a disagreement."""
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
            **{name: outputs.get(name, "") for name in TEXT_COLUMNS},
            "explanation": "",
            "n": 1,
            "n_human": 1,
            "note": np.where(labels.invalid[at] == 0.5, "the labels are tied", ""),
        }
    )
    if "explanation" in inputs.verdicts:
        verdicts = inputs.verdicts[inputs.verdicts["row"].isin(population.source[rows])]
        keys = pd.MultiIndex.from_arrays([population.source[rows], table["judge"]])
        table["explanation"] = verdicts.set_index(["row", "judge"])["explanation"][keys].array
    return table
