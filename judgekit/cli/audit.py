"""The commands `audit` and `demo`."""

import inspect
import json
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer
from typer import Argument, Option

import judgekit
from judgekit.assets import asset
from judgekit.cli.options import (
    HERE,
    AsJson,
    Columns,
    Cut,
    Encodings,
    Force,
    HumanColumns,
    Invert,
    JudgeColumns,
    Labels,
    Names,
    Swapped,
    reading_options,
    say_with_folder,
    warn_of_unused,
)
from judgekit.errors import InputError, quoted, warn
from judgekit.options import CLAIMS, COMMON, DECLARED, DEFAULTS, EVIDENCE, METHODS, WORDING

if TYPE_CHECKING:
    import pandas as pd

    from judgekit.simulation import Scenario

_REAL = (
    "This is a real study: SmolLM2-360M answered questions from fictional passages, under a full "
    "and a compressed cache, and local models judged the answers. Its reference labels are "
    "model-labelled. No person labelled them."
)
_SIMULATED = "This study is simulated, labels included. The report shows the truth beside it."

File = Path | None

_TABLES, _READING, _OUTPUT = "Separate tables", "How to read your files", "Output"
_PANELS = (COMMON, _TABLES, _READING, METHODS, CLAIMS, WORDING, EVIDENCE, _OUTPUT)
# The panel of `--help` that lists each flag, apart from those of `AuditOptions`.
_PANEL_OF = {
    COMMON: ("judge_column", "human_column", "cut", "out", "study"),
    _TABLES: ("outputs", "verdicts", "human", "design", "settings"),
    _READING: ("column", "label", "invert", "swapped", "encoding"),
    EVIDENCE: ("perturbed", "retrieval", "relevance"),
    _OUTPUT: ("names", "force", "as_json"),
}
# A study's other options are in its study.toml.
_FOR_A_STUDY = ("target", "labels_chosen")


def _with_the_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give the command a flag for each of `AuditOptions`, and sort its flags into panels.

    Typer makes flags from a function's signature, so that is what this changes.
    """
    signature = inspect.signature(command)
    file, *own, _ = signature.parameters.values()
    panel_of = {name: panel for panel, names in _PANEL_OF.items() for name in names}
    panel_of |= {name: declared.group for name, declared in DECLARED.items()}
    flags = []
    for parameter in (*own, *map(_flag_for, DECLARED)):
        kind, option = get_args(parameter.annotation)
        option = copy(option)  # Other commands share some of these.
        option.rich_help_panel = panel_of[parameter.name]
        flags.append(parameter.replace(annotation=Annotated[kind, option]))
    flags.sort(key=lambda flag: _PANELS.index(panel_of[flag.name]))
    command.__dict__["__signature__"] = signature.replace(parameters=[file, *flags])
    command.__annotations__ = {one.name: one.annotation for one in (file, *flags)}
    return command


def _flag_for(name: str) -> inspect.Parameter:
    """Its default is None, so that the command can tell whether it was given."""
    declared, default = DECLARED[name], DEFAULTS[name]
    kind: Any = declared.kind
    if isinstance(default, tuple):
        default = ", ".join(map(str, default))
    option = Option(
        f"--{declared.item or name}".replace("_", "-"),
        help=f"{declared.help} Repeatable." if declared.item else declared.help,
        show_default=declared.default_in_words or (default is not None and str(default)),
    )
    annotation: Any = Annotated[(list[kind] if declared.item else kind) | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


@_with_the_options
def audit(
    file: Annotated[
        File, Argument(help="One table that holds the outputs, the verdicts and the labels.")
    ] = None,
    *,
    judge_column: JudgeColumns = None,
    human_column: HumanColumns = None,
    cut: Cut = None,
    out: Annotated[
        File,
        Option(
            help="Folder for the report and the tables.", show_default="audit, for FILE or a study"
        ),
    ] = None,
    study: Annotated[
        File, Option(help="Audit this study, in place of tables.", show_default="this folder")
    ] = None,
    outputs: Annotated[File, Option(help="Table of id, method, and output or length.")] = None,
    verdicts: Annotated[File, Option(help="Table of id, judge, label (1 is valid).")] = None,
    human: Annotated[File, Option(help="Table of id, annotator, label.")] = None,
    design: Annotated[File, Option(help="Table of id, stratum, probability.")] = None,
    settings: Annotated[
        File, Option(help="Take the options from an export's manifest.json.")
    ] = None,
    column: Columns = None,
    label: Labels = None,
    invert: Invert = None,
    swapped: Swapped = None,
    encoding: Encodings = None,
    perturbed: Annotated[
        File, Option(help="Table of id, method, question_id, position, unchanged, adopted.")
    ] = None,
    retrieval: Annotated[
        File, Option(help="Table of method, question_id, passage_id, rank.")
    ] = None,
    relevance: Annotated[File, Option(help="Table of question_id, passage_id, relevance.")] = None,
    names: Names = False,
    force: Force = False,
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """Tell whether judges are biased, which way, and what the corrected gap is."""
    flags |= reading_options(
        judge_column, human_column, cut, column, label, invert, swapped, encoding
    )
    options = {name: value for name, value in flags.items() if value not in (None, [], {})}
    evidence = {"perturbed": perturbed, "retrieval": retrieval, "relevance": relevance}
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
        if options.keys() - set(_FOR_A_STUDY) or settings:
            raise InputError(
                "Pass --outputs and --verdicts, or set a study's options in its study.toml."
            )
        opened = judgekit.Study(study or HERE)
        result, out = opened.audit(names=names, **options), out or opened.folder / "audit"
    else:
        options = (_manifest_settings(settings, evidence) if settings else {}) | options
        if study or not (outputs and (verdicts or judge_column) and out):
            raise InputError("Tables need --outputs, --verdicts and --out, and no --study.")
        _check_nothing_is_overwritten(out, [outputs, verdicts, human, design, *evidence.values()])
        if not retrieval:
            warn_of_unused("without --retrieval", cutoff=flags["cutoffs"])
        if not (human or human_column):
            warn_of_unused("without --human", annotator_error=flags["annotator_error"])
        options |= evidence
        result = judgekit.audit(outputs, verdicts, human, design=design, names=names, **options)
    report = result.save(out, force=force)
    if as_json:
        typer.echo(report.with_name("audit.json").read_text(), nl=False)
    else:
        say_with_folder(f"{result}\n\nReport: {report}", study or HERE)
    _say_who_is_who(result.pseudonyms)


def _say_who_is_who(pseudonyms: dict[str, str]) -> None:
    """This goes to the error stream, so that a summary which is saved to a file names nobody."""
    if who := [f"{one} is {quoted(name)}" for name, one in pseudonyms.items() if one != name]:
        text = "The report and its files use pseudonyms, unless you pass --names"
        typer.echo(f"{text}: {', '.join(who)}.", err=True)


def _manifest_settings(path: Path, evidence: dict[str, File]) -> dict[str, Any]:

    from judgekit.files.opening import UserFile

    text = UserFile(path).whole_text()
    try:
        manifest = json.loads(text)
        found, exported = dict(manifest["settings"]), list(manifest.get("sha256", ()))
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f"{path} is not an export's manifest: it has no JSON `settings`."
        ) from None
    for name in found.keys() - DECLARED.keys():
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


def demo(
    out: Annotated[
        Path | None, Option(help="Folder for the report.", show_default="judgekit-demo[-simulated]")
    ] = None,
    simulated: Annotated[
        bool, Option("--simulated", help="Audit a simulated study, whose judges have known faults.")
    ] = False,
    force: Force = False,
) -> None:
    """Audit the real study that comes with judgekit. It needs no network."""
    from judgekit.files.writing import writing
    from judgekit.report.wording import wrapped

    result = _audit_simulated() if simulated else _audit_real()
    folder = (out or Path("judgekit-demo-simulated" if simulated else "judgekit-demo")).expanduser()
    tables = folder / "simulated"
    with writing(tables, "demo", force=force) as drafts:
        for name, table in _simulated_tables().items():
            table.to_csv(drafts.path(f"{name}.csv"), index=False)
        drafts.check()  # Before the report, so that a refusal leaves both as they were.
        report = result.save(folder, force=force)
    typer.echo(f"{wrapped(_SIMULATED if simulated else _REAL)}\n\n{result}\n")
    typer.echo(f"Simulated tables to practise on: {tables}\nReport: {report}")


def _audit_real() -> "judgekit.AuditResult":
    folder = asset("exports/real_study")
    settings = json.loads((folder / "manifest.json").read_bytes())["settings"]
    outputs, verdicts, human, design = (
        folder / f"{name}.parquet" for name in ("outputs", "verdicts", "human", "design")
    )
    return judgekit.audit(outputs, verdicts, human, design=design, **settings)


def _audit_simulated() -> "judgekit.AuditResult":
    from judgekit.simulation import simulate, true_values

    scenario = _scenario()
    study = simulate(scenario)
    return judgekit.audit(
        study.outputs, study.verdicts, study.human, design=study.design, baseline=scenario.baseline
    ).with_truth(true_values(scenario))


def _simulated_tables() -> dict[str, "pd.DataFrame"]:
    from judgekit.simulation import simulate
    from judgekit.simulation.practice import practice_tables

    study = simulate(_scenario())
    # A larger budget changes nothing but the labels, which a study can then draw from.
    everything = simulate(replace(_scenario(), labels=len(study.outputs))).human
    return study._asdict() | {"all_labels": everything} | practice_tables()


def _scenario() -> "Scenario":
    from judgekit.simulation import Scenario, SimulatedJudge

    return Scenario(
        rates=(("full_kv", 0.04), ("kivi@2bit", 0.09), ("snapkv@512", 0.25), ("snapkv@256", 0.45)),
        judges=(
            SimulatedJudge(name="fair", false_alarm=0.03, scores=True),
            SimulatedJudge(
                name="harsh-on-compressed", false_alarm=0.03, false_alarm_on_compressed=0.35
            ),
            SimulatedJudge(
                name="harsh-on-short", false_alarm=0.03, false_alarm_on_short=0.35, missing=0.01
            ),
        ),
        tasks=2,
        questions=500,
        double_labelled=0.25,
        annotator_error=0.01,
    )
