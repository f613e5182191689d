"""judgekit audit"""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import judgekit
from judgekit.cli.options import (
    AsJson,
    Columns,
    Cut,
    Force,
    HumanColumns,
    Invert,
    JudgeColumns,
    Labels,
    Names,
    Repeated,
    Target,
    cuts_of,
    pairs,
    warn_of_unused,
)
from judgekit.errors import InputError, warn

File = Path | None
Share = float | None


def audit(
    file: Annotated[
        File, Argument(help="One table that holds the outputs, the verdicts and the labels.")
    ] = None,
    judge_column: JudgeColumns = None,
    human_column: HumanColumns = None,
    cut: Cut = None,
    outputs: Annotated[File, Option(help="Table of id, method, and output or length.")] = None,
    verdicts: Annotated[File, Option(help="Table of id, judge, label (1 is valid).")] = None,
    human: Annotated[File, Option(help="Table of id, annotator, label.")] = None,
    design: Annotated[File, Option(help="Table of id, stratum, probability.")] = None,
    perturbed: Annotated[
        File, Option(help="Table of id, method, question_id, position, unchanged, adopted.")
    ] = None,
    retrieval: Annotated[
        File, Option(help="Table of method, question_id, passage_id, rank.")
    ] = None,
    relevance: Annotated[File, Option(help="Table of question_id, passage_id, relevance.")] = None,
    baseline: Annotated[
        str | None, Option(help="The method with which the others are compared.")
    ] = None,
    out: Annotated[
        File,
        Option(
            help="Folder for the report and the tables.", show_default="audit, for FILE or a study"
        ),
    ] = None,
    study: Annotated[
        File, Option(help="Audit this study, in place of tables.", show_default="this folder")
    ] = None,
    settings: Annotated[
        File, Option(help="Take the options from an export's manifest.json.")
    ] = None,
    labels_chosen: Annotated[
        str | None,
        Option(help="How labels without a design were chosen: random, by_verdict or by_label."),
    ] = None,
    names: Names = False,
    target: Target = None,
    column: Columns = None,
    label: Labels = None,
    invert: Invert = None,
    control: Annotated[
        Repeated,
        Option(
            metavar="METHOD",
            help="A method that is not pooled as compressed. Repeatable.",
            show_default="no_think",
        ),
    ] = None,
    compressed: Annotated[
        Repeated,
        Option(
            metavar="METHOD",
            help="A method that is pooled as compressed. Repeatable.",
            show_default="all but controls and +e2e",
        ),
    ] = None,
    group_name: Annotated[
        str | None, Option(help="The report's word for the pooled methods, such as distilled.")
    ] = None,
    baseline_name: Annotated[str | None, Option(help="What the report calls the baseline.")] = None,
    criterion: Annotated[
        str | None,
        Option(help="What the labels are about: chain or faithfulness.", show_default="chain"),
    ] = None,
    cutoff: Annotated[
        list[int] | None,
        Option(help="A k for recall@k and nDCG@k. Repeatable.", show_default="1, 3, 5, 10"),
    ] = None,
    length_bins: Annotated[
        int | None, Option(help="How many length bins to display, 2 to 20.", show_default="3")
    ] = None,
    threshold: Annotated[
        Share,
        Option(
            help="The share by which a gap must change to be over- or understated.",
            show_default="0.2",
        ),
    ] = None,
    margin: Annotated[
        Share, Option(help="A difference of rates below this counts as none.", show_default="0.05")
    ] = None,
    annotator_error: Annotated[
        Share,
        Option(help="The share of wrong labels, unless double labels tell.", show_default="0.05"),
    ] = None,
    seed: Annotated[
        int | None, Option(help="For the intervals of agreement and bias.", show_default="0")
    ] = None,
    encoding: Annotated[
        Repeated,
        Option(
            metavar="[TABLE=]NAME",
            help="The encoding of the text files, or of one: human=cp1251. Repeatable.",
            show_default="by content",
        ),
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Tell whether judges are biased, which way, and what the corrected gap is."""
    flags: dict[str, Any] = {
        "baseline": baseline,
        "judge_columns": judge_column or None,
        "human_columns": human_column or None,
        "cuts": cuts_of(cut),
        "seed": seed,
        "length_bins": length_bins,
        "threshold": threshold,
        "margin": margin,
        "annotator_error": annotator_error,
        "controls": control or None,
        "columns": pairs("--column", column) or None,
        "labels": pairs("--label", label) or None,
        "invert": invert or None,
        "compressed": compressed or None,
        "cutoffs": cutoff or None,
        "criterion": criterion,
        "group_name": group_name,
        "baseline_name": baseline_name,
        "encoding": _encodings(encoding),
    }
    evidence = {"perturbed": perturbed, "retrieval": retrieval, "relevance": relevance}
    options: dict[str, Any] = {name: value for name, value in flags.items() if value is not None}
    if file and outputs:
        raise InputError("Pass the outputs as FILE or with --outputs, but not as both.")
    if file and not (judge_column or verdicts):
        raise InputError(
            f"Say which columns of {file} hold the verdicts and the labels, as in: "
            "--judge-column gpt --human-column gold. For a study's folder, use --study."
        )
    outputs = file or outputs
    if outputs and judge_column:
        out = out or Path("audit")
    if not (outputs or verdicts or human or design or any(evidence.values())):
        if options or settings:
            raise InputError(
                "Pass --outputs and --verdicts, or set a study's options in its study.toml."
            )
        opened = judgekit.Study(study or ".")
        result = opened.audit(target=target, names=names, labels_chosen=labels_chosen)
        out = out or opened.folder / "audit"
    else:
        options = (_manifest_settings(settings, evidence) if settings else {}) | options
        if target is not None:
            options["target"] = target
        if labels_chosen is not None:
            options["labels_chosen"] = labels_chosen
        if study or not (outputs and (verdicts or judge_column) and out):
            raise InputError(
                "Tables need --outputs, --verdicts, --baseline and --out, and no --study."
            )
        _check_nothing_is_overwritten(out, [outputs, verdicts, human, design, *evidence.values()])
        if not retrieval:
            warn_of_unused("without --retrieval", cutoff=cutoff)
        if not (human or human_column):
            warn_of_unused("without --human", annotator_error=annotator_error)
        options |= evidence
        result = judgekit.audit(outputs, verdicts, human, design=design, names=names, **options)
    from judgekit.report.wording import printable

    report = result.save(out, force=force)
    if as_json:
        typer.echo(report.with_name("audit.json").read_text(), nl=False)
    else:
        typer.echo(f"{result}\n\nReport: {report}")
    if who := [f"{one} is {name}" for name, one in result.pseudonyms.items() if one != name]:
        text = (
            f"The report and its files use pseudonyms (--names turns that off): {', '.join(who)}."
        )
        typer.echo(printable(text), err=True)


def _encodings(given: Repeated) -> str | dict[str, str] | None:
    if given and len(given) == 1 and "=" not in given[0]:
        return given[0]
    return pairs("--encoding", given) or None


def _manifest_settings(path: Path, evidence: dict[str, File]) -> dict[str, Any]:
    from dataclasses import fields

    from judgekit.files.opening import UserFile
    from judgekit.options import AuditOptions

    text = UserFile(path).whole_text()
    try:
        manifest = json.loads(text)
        found, exported = dict(manifest["settings"]), list(manifest.get("sha256", ()))
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f"{path} is not an export's manifest: it has no JSON `settings`."
        ) from None
    for name in found.keys() - {field.name for field in fields(AuditOptions)}:
        raise InputError(f"{path} has the unknown setting {name!r}. Is it from a newer judgekit?")
    warn(
        f"The export also has the table {name}, which this audit lacks. Pass it with --{name}."
        for name, given in evidence.items()
        if not given and f"{name}.parquet" in exported
    )
    return found


def _check_nothing_is_overwritten(out: Path, inputs: list[Path | None]) -> None:
    from judgekit.calibration.tables import TABLES

    names = ["audit.json"] + [f"{name}.csv" for name in TABLES]
    written = {(out / name).resolve() for name in names}
    for path in inputs:
        if path and path.resolve() in written:
            raise InputError(
                f"The audit would overwrite its own input {path}. Choose another --out."
            )
