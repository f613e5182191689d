"""What each judge said of each output."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from judgekit.calibration.design.population import Population
from judgekit.records import Inputs

REJECTED, ACCEPTED, MISSING = 1, 0, -1
# A pattern's key is renumbered after this many judges, before it could overflow 64 bits.
_JUDGES_IN_A_KEY = 20


@dataclass(frozen=True, eq=False)
class Verdicts:
    judges: tuple[str, ...]
    said: np.ndarray  # Judges by outputs: REJECTED, ACCEPTED or MISSING.
    score: np.ndarray | None

    @cached_property
    def patterns(self) -> tuple[np.ndarray, np.ndarray]:
        """Each output's pattern of verdicts as a code, and the patterns as judges by codes."""
        key = np.zeros(self.said.shape[1], dtype=np.int64)
        for number, said in enumerate(self.said, 1):
            key *= 3
            key += said - MISSING
            if number % _JUDGES_IN_A_KEY == 0:
                key = pd.factorize(key, sort=True)[0]
        codes, keys = pd.factorize(key, sort=True)
        example = np.zeros(len(keys), dtype=int)
        example[codes] = np.arange(len(codes))
        return codes.astype(np.int32), self.said[:, example]

    @cached_property
    def pattern_indicators(self) -> np.ndarray:
        """For each pattern, whether each judge rejected, and then whether each gave a verdict."""
        said = self.patterns[1]
        return np.vstack([said == REJECTED, said != MISSING]).T.astype(float, order="C")

    def majority(self, rows: np.ndarray) -> np.ndarray:
        """1 where most judges reject, -1 where most accept, and otherwise 0."""
        said = self.said[:, rows]
        return np.sign((said == REJECTED).sum(axis=0) - (said == ACCEPTED).sum(axis=0))

    def only_of(self, kept: np.ndarray) -> "Verdicts":
        """As if the other judges had given none."""
        if kept.all():
            return self
        said = np.where(kept[:, None], self.said, MISSING).astype(np.int8)
        return Verdicts(self.judges, said, None if self.score is None else self.score[kept])

    def subset(self, rows: np.ndarray) -> "Verdicts":
        score = None if self.score is None else self.score.take(rows, axis=1)
        return Verdicts(self.judges, self.said.take(rows, axis=1), score)


def all_verdicts(inputs: Inputs, population: Population) -> Verdicts:
    table = inputs.verdicts
    judges = tuple(table["judge"].cat.categories)
    where = table["judge"].cat.codes.to_numpy(), table["row"].to_numpy()
    said = np.full((len(judges), len(population)), MISSING, dtype=np.int8)
    said[where] = np.nan_to_num(1 - table["label"].to_numpy(), nan=MISSING)
    score = None
    if "score" in table and table["score"].notna().any():
        # A score with a cut is shown again, so it keeps all its digits.
        score = np.full(said.shape, np.nan, dtype=float if "cut" in table else np.float32)
        score[where] = table["score"].to_numpy()
    return Verdicts(judges, said, score).subset(population.source)
