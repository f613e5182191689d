"""Give out labels one at a time, each where it narrows the gaps' intervals most."""

import numpy as np
import pandas as pd

from judgekit.errors import InputError

# However good the judges look, no stratum's labels are taken to vary less than this.
MIN_VARIANCE = 0.03
# An interval also allows for errors that its labels did not show, which costs most where one label
# stands for many. Counting this many in each stratum keeps a method's weights even.
UNSEEN_ERRORS = 2


def label_variance(probability: np.ndarray) -> np.ndarray:
    return np.maximum(probability * (1 - probability), MIN_VARIANCE)


def allocate(strata: pd.DataFrame, loads: np.ndarray, n: int) -> np.ndarray:
    """Each stratum's total after `n` more labels.

    Labels are given out one at a time, each where it lowers the sum of the gaps' standard errors
    most. Every gap uses the baseline, so that gets the most. `strata` has `size`, `probability`,
    `drawn` and `minimum`, and `loads` is from `gap_loads`.
    """
    size = strata["size"].to_numpy()
    counts = np.maximum(strata["drawn"], strata["minimum"]).to_numpy().copy()
    total = strata["drawn"].sum() + n
    if counts.sum() > total:
        raise InputError(
            f"{n:,} labels cannot give every method's outputs a probability. "
            f"Draw at least {counts.sum() - total + n:,}."
        )
    # One label shows no spread, so every stratum gets a second if the budget allows.
    if (doubled := np.maximum(counts, np.minimum(size, 2))).sum() <= total:
        counts = doubled

    loads, spread = loads * size[:, None], label_variance(strata["probability"].to_numpy())

    def variance(labels: np.ndarray) -> np.ndarray:
        return (spread + UNSEEN_ERRORS / labels) * (1 / labels - 1 / size)

    while (left := total - counts.sum()) > 0:
        worth = 1 / np.sqrt(variance(counts) @ loads + 1e-12)
        gain = (loads * worth).sum(axis=1) * (variance(counts) - variance(counts + 1))
        best = np.argmax(np.where(counts < size, gain, -np.inf))
        # Large budgets go out in larger steps.
        counts[best] += min(1 + counts[best] // 100, size[best] - counts[best], left)
    return counts


# Rates and agreement still need labels on a text that cancels, so it keeps this much of its load.
LOAD_IF_CANCELLED = 0.1


def gap_loads(outputs: pd.DataFrame, text: np.ndarray, group: np.ndarray) -> np.ndarray:
    """How much each group's labels bear on each gap: the sum of c^2 over its texts.

    c is a text's share of a method's outputs less its share of the baseline's, so a text that
    is on both sides cancels. `outputs` has `method` and `side`, and the other two are codes. A text
    lies within one group.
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
