"""How much a text's label bears on each gap. One that is on both sides of a gap cancels."""

import numpy as np
import pandas as pd

# Rates and agreement still need labels on a text that cancels, so it keeps this much of its load.
LOAD_IF_CANCELLED = 0.1


def gap_loads(outputs: pd.DataFrame, text: np.ndarray, group: np.ndarray) -> np.ndarray:
    """The sum of c^2 over each group's texts, as groups by gaps.

    c is a text's share of a method's outputs less its share of the baseline's. `outputs` has
    `method` and `side`, and the other two are codes. A text lies within one group.
    """
    method, is_baseline, load = _loads(outputs, text)
    gaps, groups = np.unique(method[~is_baseline]), group.max() + 1
    own = np.zeros((groups, method.max() + 1))
    np.add.at(own, (group, method), load)
    of_baseline = np.bincount(group, load * is_baseline)[:, None]
    return own[:, gaps] + of_baseline if len(gaps) else of_baseline


def importance(outputs: pd.DataFrame) -> np.ndarray:
    """For each output, the root of its text's summed c^2. `outputs` also has `text`.

    The aim is the sum of the gaps' standard errors, so a gap that mostly cancels counts for more.
    """
    text, everyone = pd.factorize(outputs["text"])[0], np.zeros(len(outputs), dtype=int)
    totals = [gap_loads(outputs, x, everyone)[0] for x in (np.arange(len(text)), text)]
    worth = np.sqrt(totals[0] / totals[1])
    method, is_baseline, load = _loads(outputs, text)
    by_method = np.full(method.max() + 1, worth.sum())
    gaps = np.unique(method[~is_baseline])
    by_method[gaps] = worth[: len(gaps)]
    return np.sqrt(np.bincount(text, load * by_method[method]))[text]


def _loads(outputs: pd.DataFrame, text: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A baseline output's load is part of every gap. Another's amends that for its own gap."""
    method = pd.factorize(outputs["method"])[0]
    is_baseline = (outputs["side"] == "baseline").to_numpy()
    pair = pd.factorize(text * (method.max() + 1) + method)[0]
    share, copies = 1 / np.bincount(method)[method], np.bincount(pair)[pair]
    own, theirs = share * copies, np.bincount(text, share * is_baseline)[text]
    amended = (own - theirs) ** 2 + LOAD_IF_CANCELLED * np.minimum(own, theirs) ** 2 - theirs**2
    return method, is_baseline, np.where(is_baseline, own**2, amended) / copies
