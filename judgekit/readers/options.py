"""Check the options of an audit."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import pandas as pd

from judgekit.errors import InputError, check_range, listed, quoted
from judgekit.readers.cells import as_key
from judgekit.records import Settings

DEFAULT_CONTROLS = ("no_think",)
DEFAULT_CUTOFFS = (1, 3, 5, 10)
MAX_CUTOFFS = 20
CRITERIA = ("chain", "faithfulness")
LABELS_CHOSEN = ("random", "by_verdict", "by_label")
TARGETS = ("new_questions", "these_outputs")


def checked_settings(
    baseline: str | None,
    seed: int = 0,
    controls: Collection[str] | None = None,
    length_bins: int = 3,
    threshold: float = 0.2,
    margin: float = 0.05,
    annotator_error: float = 0.05,
    compressed: Collection[str] | None = None,
    cutoffs: Collection[int] = DEFAULT_CUTOFFS,
    criterion: Any = "chain",
    target: Any = "new_questions",
    group_name: str | None = None,
    baseline_name: str | None = None,
    labels_chosen: Any = None,
) -> Settings:
    check_range("seed", seed, Integral, 0, 2**63 - 1)
    check_range("length_bins", length_bins, Integral, 2, 20)
    check_range("threshold", threshold, Real, 0, 1)
    check_range("margin", margin, Real, 0, 1)
    check_range("annotator_error", annotator_error, Real, 0, 0.49)
    if not isinstance(cutoffs, Collection) or not 0 < len(cutoffs) <= MAX_CUTOFFS:
        raise InputError(f"cutoffs must list 1 to {MAX_CUTOFFS} numbers, not {quoted(cutoffs)}.")
    for cutoff in cutoffs:
        check_range("A cutoff", cutoff, Integral, 1, 100_000)
    if criterion not in CRITERIA:
        raise InputError(f"criterion must be one of {listed(CRITERIA)}, not {quoted(criterion)}.")
    if target not in TARGETS:
        raise InputError(f"target must be one of {listed(TARGETS)}, not {quoted(target)}.")
    if labels_chosen not in (None, *LABELS_CHOSEN):
        raise InputError(
            f"labels_chosen must be one of {listed(LABELS_CHOSEN)}, not {quoted(labels_chosen)}."
        )
    if baseline is None and compressed is not None:
        raise InputError("compressed needs a baseline to be compared with.")
    baseline = "" if baseline is None else names_of([baseline])[0]
    pooled = None if compressed is None else tuple(dict.fromkeys(names_of(compressed)))
    if pooled == ():
        raise InputError("compressed must name a method. Leave it out to pool all of them.")
    if both := sorted({baseline, *names_of(controls or ())} & set(pooled or ())):
        raise InputError(f"compressed cannot hold the baseline or a control: {listed(both)}.")
    unnamed = tuple(name for name in DEFAULT_CONTROLS if name not in (pooled or ()))
    return Settings(
        baseline=baseline,
        seed=int(seed),
        controls=unnamed if controls is None else names_of(controls),
        length_bins=int(length_bins),
        threshold=float(threshold),
        margin=float(margin),
        annotator_error=float(annotator_error),
        compressed=pooled,
        cutoffs=tuple(sorted(set(map(int, cutoffs)))),
        criterion=criterion,
        target=target,
        group_name=group_name,
        baseline_name=baseline_name,
        labels_chosen=labels_chosen,
    )


def names_of(names: Collection[str]) -> tuple[str, ...]:
    """Names in the form that the readers give them."""
    return tuple(as_key(pd.Series([names] if isinstance(names, str) else list(names))))
