"""The functions that users call."""

import warnings
from collections.abc import Collection, Mapping
from numbers import Integral, Real

import pandas as pd

from judgekit.calibration import Analysis
from judgekit.errors import InputError, InputWarning
from judgekit.readers import TableLike, as_key, read_inputs
from judgekit.records import Settings
from judgekit.report.result import AuditResult
from judgekit.report.tables import Tables

DEFAULT_CONTROLS = ("no_think",)


def audit(
    outputs: TableLike,
    verdicts: TableLike,
    human: TableLike | None = None,
    *,
    baseline: str,
    design: TableLike | None = None,
    seed: int = 0,
    columns: Mapping[str, str] | None = None,
    labels: Mapping[str, object] | None = None,
    invert: Collection[str] = (),
    controls: Collection[str] | None = None,
    length_bins: int = 3,
    threshold: float = 0.2,
    margin: float = 0.05,
    annotator_error: float = 0.05,
) -> AuditResult:
    """Audit judges against labels. Nothing is written until the result's `save` is called.

    Args:
        outputs: `id`, `method`, and `output` or `length`. Each table is a DataFrame or a path.
        verdicts: `id`, `judge`, `label`, where 1 means valid.
        human: `id`, `annotator`, `label`. Without it, only the judges' figures are defined.
        baseline: The method with which the others are compared.
        design: `id`, `stratum`, `probability` of the outputs that were drawn for labelling.
        seed: For the intervals of agreement and bias.
        columns: Your names for columns, as in `{"id": "uid", "human.label": "grade"}`.
        labels: What your label words mean, as in `{"good": 1, "bad": 0, "unsure": None}`.
        invert: Judges whose 1 means invalid.
        controls: Methods that `(compressed)` does not pool. By default, `no_think`.
        length_bins: How many length bins to display.
        threshold: The share by which a gap must shrink or grow to be over- or understated.
        margin: A difference of rates below this counts as none.
        annotator_error: The share of labels taken to be wrong, unless double labels tell.

    Raises:
        InputError: A table or an option cannot be used. The message says where and why.

    >>> outputs = pd.DataFrame({"id": list("abcd"), "method": list("ffss"), "length": 9})
    >>> verdicts = pd.DataFrame({"id": list("abcd"), "judge": "j", "label": [1, 1, 1, 0]})
    >>> gaps = audit(outputs, verdicts, baseline="f").gaps
    >>> gaps.query("method == 's' and judge == 'j' and not length_controlled").estimate.item()
    0.5
    """
    _check_range("seed", seed, Integral, 0, 2**63 - 1)
    _check_range("length_bins", length_bins, Integral, 2, 20)
    _check_range("threshold", threshold, Real, 0, 1)
    _check_range("margin", margin, Real, 0, 1)
    _check_range("annotator_error", annotator_error, Real, 0, 0.49)
    settings = Settings(
        baseline=_names([baseline])[0],
        seed=int(seed),
        controls=DEFAULT_CONTROLS if controls is None else _names(controls),
        length_bins=int(length_bins),
        threshold=float(threshold),
        margin=float(margin),
        annotator_error=float(annotator_error),
    )
    inputs = read_inputs(
        {"outputs": outputs, "verdicts": verdicts, "human": human, "design": design},
        methods={"baseline": [settings.baseline], "control": _names(controls or ())},
        columns=columns or {},
        labels=labels or {},
        invert=_names(invert),
    )
    analysis = Analysis(inputs, settings)
    for message in analysis.warnings:
        warnings.warn(message, InputWarning, stacklevel=2)
    return AuditResult(Tables(analysis))


def _names(names: Collection[str]) -> tuple[str, ...]:
    """Names in the form that the readers give them."""
    return tuple(as_key(pd.Series([names] if isinstance(names, str) else list(names))))


def _check_range(name: str, value: float, kind: type, least: float, most: float) -> None:
    if not (isinstance(value, kind) and least <= value <= most):
        noun = "a whole number" if kind is Integral else "a number"
        raise InputError(f"{name} must be {noun} from {least} to {most}, not {value!r}.")
