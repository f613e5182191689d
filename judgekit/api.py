"""The functions that users call."""

import inspect
import os
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, ParamSpec

import pandas as pd

from judgekit.calibration.analysis import Analysis
from judgekit.errors import InputError, warn
from judgekit.io import TableLike, read_inputs
from judgekit.io.inputs import methods_left_out
from judgekit.io.one_table import Raters
from judgekit.io.ratings import Cuts
from judgekit.io.sources import Encodings, with_encodings
from judgekit.options import (
    DECLARED,
    DEFAULTS,
    AuditOptions,
    names_of,
)
from judgekit.pseudonyms import Pseudonyms
from judgekit.records import INPUT_TABLES, Inputs
from judgekit.report.blocks import Section
from judgekit.report.result import AuditResult
from judgekit.report.tables import STUDY, Origin, Tables

Parameters = ParamSpec("Parameters")


def _with_the_options(
    function: Callable[Parameters, AuditResult],
) -> Callable[Parameters, AuditResult]:
    """Spell out `**options` in the function's signature and docstring, for `help` and editors."""
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    keyword = inspect.Parameter.KEYWORD_ONLY
    options = [inspect.Parameter(name, keyword, default=DEFAULTS[name]) for name in DECLARED]
    lines = [
        f"{name}: {one.help} Default: {one.default_in_words or DEFAULTS[name]}."
        for name, one in DECLARED.items()
    ]
    placeholder = "options: The fields of `AuditOptions`."
    function.__doc__ = (inspect.getdoc(function) or "").replace(placeholder, "\n    ".join(lines))
    function.__dict__["__signature__"] = signature.replace(parameters=[*own, *options])
    return function


@_with_the_options
def audit(
    outputs: TableLike,
    verdicts: TableLike | None = None,
    human: TableLike | None = None,
    *,
    judge_columns: Collection[str] = (),
    human_columns: Collection[str] = (),
    cuts: Cuts = None,
    swapped: Mapping[str, str] | None = None,
    design: TableLike | None = None,
    columns: Mapping[str, str] | None = None,
    labels: Mapping[str, object] | None = None,
    invert: Collection[str] = (),
    perturbed: TableLike | None = None,
    retrieval: TableLike | None = None,
    relevance: TableLike | None = None,
    encoding: Encodings = None,
    names: bool = False,
    **options: Any,
) -> AuditResult:
    """Audit judges against labels. Nothing is written until the result's `save` is called.

    Args:
        outputs: `id`, `method`, and `output` or `length`. Each table is a DataFrame or a path.
            A table of pairs has `method_a`, `method_b`, `output_a` and `output_b`.
        verdicts: `id`, `judge`, `label`. A label is 1 for valid, a grade, or `a`, `b` or `tie`.
        human: `id`, `annotator`, `label`. Without it, only the judges' figures are defined.
        judge_columns, human_columns: The raters' columns in a wide `verdicts` or `human`. Without
            those tables they are columns of `outputs`, which then needs no other column.
        cuts: For judges that give scores, the least that is valid: `{"gpt": 4}`, or one for all.
        swapped: For a judge of pairs, the column of its verdicts when b was shown first.
        design: `id`, `stratum`, `probability` of the outputs that were drawn for labelling.
        columns: Your names for columns, as in `{"id": "uid", "human.label": "grade"}`.
        labels: What your label words mean, as in `{"good": 1, "bad": 0, "unsure": None}`.
        invert: Judges whose 1 means invalid.
        perturbed: `id`, `method`, `question_id`, `position`, `unchanged`, `adopted` of the runs
            whose trace claimed a wrong answer.
        retrieval: `method`, `question_id`, `passage_id`, `rank`.
        relevance: `question_id`, `passage_id`, `relevance`, where 0 means irrelevant.
        encoding: Of all text files, or of some, as in `{"human": "cp1251"}`. By default it is
            found from their content.
        names: Use the annotators' real names in the result and its files, and not pseudonyms.
        options: The fields of `AuditOptions`.

    Returns:
        The result, whose tables are computed when they are first read.

    Raises:
        InputError: A table or an option cannot be used. The message says where and why.

    >>> outputs = pd.DataFrame({"id": list("abcd"), "method": list("ffss"), "length": 9})
    >>> verdicts = pd.DataFrame({"id": list("abcd"), "judge": "j", "label": [1, 1, 1, 0]})
    >>> gaps = audit(outputs, verdicts, baseline="f").gaps
    >>> gaps.query("method == 's' and judge == 'j' and not length_controlled").estimate.item()
    0.5
    >>> table = pd.DataFrame({"gpt": [5, 4, 2, 1], "gold": ["yes", "no", "no", "no"]})
    >>> bias = audit(table, judge_columns=["gpt"], human_columns=["gold"], cuts=4).bias
    >>> bias.estimate[0].item()
    -0.25
    """
    raters = Raters(names_of(judge_columns), names_of(human_columns))
    if verdicts is None and not raters.judges:
        raise InputError(
            "verdicts must be a DataFrame or a path, not None. If the outputs' table holds them, "
            "name their columns with --judge-column (in Python, judge_columns=)."
        )
    if verdicts is not None and human is None and raters.humans:
        raise InputError(
            "--human-column (in Python, human_columns=) names columns of the table of labels. "
            "Pass that table with --human (human=), even if it is the same file."
        )
    settings = AuditOptions(**options)
    evidence = {"perturbed": perturbed, "retrieval": retrieval, "relevance": relevance}
    tables = {
        "outputs": outputs,
        "verdicts": verdicts,
        "human": human,
        "design": design,
        **evidence,
    }
    inputs = read_inputs(
        with_encodings(tables, encoding),
        methods=_named_methods(settings, options.get("controls")),
        columns=columns or {},
        labels=labels or {},
        invert=names_of(invert),
        cuts=cuts,
        raters=raters,
        scale=settings.rating_scale,
        swapped=swapped,
    )
    reading = {"judge_columns": raters.judges, "columns": columns, "labels": labels, "cuts": cuts}
    reading |= {"invert": names_of(invert), "swapped": swapped, "encoding": encoding}
    if isinstance(outputs, pd.DataFrame) or isinstance(verdicts, pd.DataFrame):
        origin = Origin(False, sample_call=_sample_call(verdicts, settings, reading))
    else:
        origin = Origin(False, _sample_command(outputs, verdicts, settings, reading))
    if names or inputs.human is None:
        return audit_inputs(inputs, settings, Pseudonyms(), origin=origin)
    label_file = os.fspath(human) if isinstance(human, str | os.PathLike) else ""
    pseudonyms = Pseudonyms.of_table(inputs.human)
    return audit_inputs(inputs, settings, pseudonyms, label_file=label_file, origin=origin)


def _sample_command(
    outputs: str | os.PathLike[str],
    verdicts: str | os.PathLike[str] | None,
    settings: AuditOptions,
    reading: Mapping[str, Any],
) -> str:
    """`judgekit sample`, with the flags that read these files as the audit did."""
    flags: dict[str, Any] = {
        "verdicts": verdicts and os.fspath(verdicts),
        "baseline": settings.baseline,
    }
    flags["scale"] = "" if settings.scale == "binary" else settings.scale
    words = ["judgekit", "sample", os.fspath(outputs)]
    # An argument that holds several values has a flag in the singular, which is repeated.
    flags |= {name.removesuffix("s").replace("_", "-"): x for name, x in reading.items()}
    for flag, given in flags.items():
        if isinstance(given, Mapping):
            given = [f"{key}={'blank' if value is None else value}" for key, value in given.items()]
        for value in given if isinstance(given, list | tuple) else [given]:
            if value not in (None, ""):
                words += [f"--{flag}", str(value)]
    return shlex.join(words)


def _sample_call(
    verdicts: TableLike | None, settings: AuditOptions, reading: Mapping[str, Any]
) -> str:
    """The arguments of `sample` that read these frames as the audit did."""
    scale = None if settings.scale == "binary" else settings.scale
    given = {"baseline": settings.baseline, "scale": scale, **reading}
    arguments = ["outputs"] if verdicts is None else ["outputs", "verdicts"]
    arguments += [f"{name}={value!r}" for name, value in given.items() if value or value == 0]
    return ", ".join(arguments)


def _named_methods(
    settings: AuditOptions, controls: Collection[str] | None
) -> dict[str, Collection[str]]:
    """By role, the methods that the user named, and that must therefore be present."""
    return {
        "baseline": [settings.baseline] if settings.baseline else [],
        "control": names_of(controls or ()),
        "compressed method": settings.compressed or (),
    }


def audit_inputs(
    inputs: Inputs,
    settings: AuditOptions,
    pseudonyms: Pseudonyms,
    sections: Sequence[Section] = (),
    label_file: str = "",
    origin: Origin = STUDY,
) -> AuditResult:
    """The user is warned under the real names, and the result repeats that under pseudonyms."""
    shared = pseudonyms.in_inputs(inputs, label_file)
    tables = Tables(Analysis(shared, settings), sections, origin=origin)
    as_given = dict(zip(shared.warnings, inputs.warnings, strict=True))
    warn(as_given.get(text, text) for text in tables.warnings)
    return AuditResult(tables, pseudonyms)


def sample(
    outputs: TableLike,
    verdicts: TableLike | None = None,
    *,
    n: int,
    baseline: str | None = None,
    scale: str = "binary",
    seed: int = 0,
    columns: Mapping[str, str] | None = None,
    labels: Mapping[str, object] | None = None,
    compressed: Collection[str] | None = None,
    encoding: Encodings = None,
    judge_columns: Collection[str] = (),
    human_columns: Collection[str] = (),
    cuts: Cuts = None,
    invert: Collection[str] = (),
    swapped: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Choose `n` outputs to label, so that the methods' differences come out precise.

    It takes the same tables as `audit`, or the same single table. If answers are graded, only right
    ones are drawn.

    Args:
        outputs, verdicts, baseline, columns, labels, compressed, encoding: As in `audit`.
        scale, judge_columns, human_columns, cuts, invert, swapped: Likewise. Labels that the table
            already holds do not change the draw.
        n: How many outputs to draw.
        seed: For the draw.

    Returns:
        The design for `audit`: `id`, `stratum`, `probability`, `wave` and `copies`. Label in the
        order of its rows, and any first part is a random sample too.

    >>> outputs = pd.DataFrame({"id": range(40), "method": ["f", "s"] * 20, "length": 9})
    >>> sample(outputs, n=10, baseline="f").probability.unique().tolist()
    [0.25]
    """
    from judgekit.calibration.sampling import first_design

    pooled = None if compressed is None else names_of(compressed)
    settings = AuditOptions(baseline=baseline or "", scale=scale, seed=seed, compressed=pooled)
    inputs = read_inputs(
        with_encodings({"outputs": outputs, "verdicts": verdicts}, encoding),
        methods=_named_methods(settings, None),
        columns=columns or {},
        labels=labels or {},
        invert=names_of(invert),
        cuts=cuts,
        raters=Raters(names_of(judge_columns), names_of(human_columns)),
        scale=settings.rating_scale,
        swapped=swapped,
    )
    warn([*inputs.warnings, *methods_left_out(inputs)])
    design = first_design(inputs, settings, n)
    return design.assign(wave=1)[list(INPUT_TABLES["design"].columns)]
