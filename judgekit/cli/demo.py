"""judgekit demo"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import judgekit
from judgekit.errors import InputError


def demo(
    out: Annotated[Path, typer.Option(help="Folder for the report.")] = Path("judgekit-demo"),
) -> None:
    """Audit a simulated study, in which two of three judges have a planted fault."""
    from judgekit.simulation import Scenario, SimulatedJudge, simulate, true_values

    scenario = Scenario(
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
    study = simulate(scenario)
    result = judgekit.audit(
        study.outputs, study.verdicts, study.human, design=study.design, baseline=scenario.baseline
    ).with_truth(true_values(scenario))
    report = result.save(out)
    inputs = report.with_name("simulated")
    try:
        inputs.mkdir(exist_ok=True)
        # A larger budget changes nothing but the labels, which a study can then draw from.
        everything = simulate(replace(scenario, labels=len(study.outputs))).human
        for name, table in (study._asdict() | {"all_labels": everything}).items():
            table.to_csv(inputs / f"{name}.csv", index=False)
    except OSError as error:
        raise InputError(f"Cannot write to {inputs}: {error.strerror or error}.") from None
    typer.echo(
        "This study is simulated, labels included. The report shows the truth beside the estimates."
        f"\n\n{result}\n\nInput tables: {inputs}\nReport: {report}"
    )
