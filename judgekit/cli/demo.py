"""judgekit demo"""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import judgekit
from judgekit.assets import asset
from judgekit.cli.options import Force

if TYPE_CHECKING:
    import pandas as pd

    from judgekit.simulation import Scenario

_REAL = (
    "This is a real study: SmolLM2-360M answered questions from fictional passages, under a full "
    "and a compressed cache, and local models judged the answers. Its reference labels are "
    "model-labelled. No person labelled them."
)
_SIMULATED = "This study is simulated, labels included. The report shows the truth beside it."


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
    from judgekit.report.render.terminal import wrapped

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

    study = simulate(_scenario())
    # A larger budget changes nothing but the labels, which a study can then draw from.
    everything = simulate(replace(_scenario(), labels=len(study.outputs))).human
    return study._asdict() | {"all_labels": everything}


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
