"""judgekit audit"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import judgekit
from judgekit.errors import InputError, quoted

Repeated = list[str] | None


def audit(
    outputs: Annotated[Path, Option(help="Table of id, method, and output or length.")],
    verdicts: Annotated[Path, Option(help="Table of id, judge, label (1 is valid).")],
    baseline: Annotated[str, Option(help="The method with which the others are compared.")],
    out: Annotated[Path, Option(help="Folder for the report and the tables.")],
    human: Annotated[Path | None, Option(help="Table of id, annotator, label.")] = None,
    design: Annotated[Path | None, Option(help="Table of id, stratum, probability.")] = None,
    column: Annotated[
        Repeated,
        Option(
            metavar="OURS=YOURS",
            help="Your name for a column: id=uid, or for one table human.label=grade. Repeatable.",
        ),
    ] = None,
    label: Annotated[
        Repeated,
        Option(
            metavar="WORD=MEANING",
            help="What a label word means: valid, invalid or blank. Repeatable.",
        ),
    ] = None,
    invert: Annotated[
        Repeated, Option(metavar="JUDGE", help="A judge whose 1 means invalid. Repeatable.")
    ] = None,
    control: Annotated[
        Repeated,
        Option(
            metavar="METHOD",
            help="A method that is not pooled as compressed. Repeatable.",
            show_default="no_think",
        ),
    ] = None,
    length_bins: Annotated[int, Option(help="How many length bins to display.")] = 3,
    threshold: Annotated[
        float, Option(help="The share by which a gap must change to be over- or understated.")
    ] = 0.2,
    margin: Annotated[
        float, Option(help="A difference of rates below this counts as none.")
    ] = 0.05,
    annotator_error: Annotated[
        float, Option(help="The share of wrong labels, unless double labels tell.")
    ] = 0.05,
    seed: Annotated[int, Option(help="For the intervals of agreement and bias.")] = 0,
    as_json: Annotated[
        bool, Option("--json", help="Print audit.json in place of the summary.")
    ] = False,
) -> None:
    """Tell whether judges are biased, which way, and what the corrected gap is."""
    _check_nothing_is_overwritten(out, [outputs, verdicts, human, design])
    result = judgekit.audit(
        outputs,
        verdicts,
        human,
        baseline=baseline,
        design=design,
        seed=seed,
        columns=_pairs("--column", column),
        labels=_pairs("--label", label),
        invert=invert or (),
        controls=control or None,
        length_bins=length_bins,
        threshold=threshold,
        margin=margin,
        annotator_error=annotator_error,
    )
    report = result.save(out)
    if as_json:
        typer.echo(report.with_name("audit.json").read_text(), nl=False)
    else:
        typer.echo(f"{result}\n\nReport: {report}")


def _pairs(flag: str, given: Repeated) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for item in given or ():
        key, equals, value = (part.strip() for part in item.partition("="))
        if not (key and equals):
            raise InputError(f"{flag} takes two names joined by =, not {quoted(item)}.")
        if pairs.setdefault(key, value) != value:
            raise InputError(f"{flag} gives {quoted(key)} two different meanings.")
    return pairs


def _check_nothing_is_overwritten(out: Path, inputs: list[Path | None]) -> None:
    from judgekit.report.tables import TABLE_NAMES

    names = ["audit.json", *(f"{name}.csv" for name in TABLE_NAMES)]
    written = {(out / name).resolve() for name in names}
    for path in inputs:
        if path and path.resolve() in written:
            raise InputError(
                f"The audit would overwrite its own input {path}. Choose another --out."
            )
