"""Check the options of an audit."""

from collections.abc import Collection
from numbers import Integral, Real

import pandas as pd

from judgekit.errors import check_range
from judgekit.readers.cells import as_key
from judgekit.records import Settings

DEFAULT_CONTROLS = ("no_think",)


def checked_settings(
    baseline: str,
    seed: int = 0,
    controls: Collection[str] | None = None,
    length_bins: int = 3,
    threshold: float = 0.2,
    margin: float = 0.05,
    annotator_error: float = 0.05,
) -> Settings:
    check_range("seed", seed, Integral, 0, 2**63 - 1)
    check_range("length_bins", length_bins, Integral, 2, 20)
    check_range("threshold", threshold, Real, 0, 1)
    check_range("margin", margin, Real, 0, 1)
    check_range("annotator_error", annotator_error, Real, 0, 0.49)
    return Settings(
        baseline=names_of([baseline])[0],
        seed=int(seed),
        controls=DEFAULT_CONTROLS if controls is None else names_of(controls),
        length_bins=int(length_bins),
        threshold=float(threshold),
        margin=float(margin),
        annotator_error=float(annotator_error),
    )


def names_of(names: Collection[str]) -> tuple[str, ...]:
    """Names in the form that the readers give them."""
    return tuple(as_key(pd.Series([names] if isinstance(names, str) else list(names))))
