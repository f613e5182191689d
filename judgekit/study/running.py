"""`run`: each stage in turn, until one has to wait."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from judgekit.calibration.sampling import candidates_of
from judgekit.context import Context
from judgekit.errors import InputError, plural
from judgekit.generation import stage as generation
from judgekit.io.importing import stage as importing
from judgekit.io.snapshot import snapshot
from judgekit.judges import stage as judging
from judgekit.judges.work import JudgeOptions
from judgekit.labeling import stage as labeling
from judgekit.store.status import count_late
from judgekit.study import results, sampling
from judgekit.study.status import status_of

Need = Literal["outputs", "permission", "judges", "labels", "adjudication"]
# The limit guards against a batch that has expired since the forecast.
_FOR_FREE = JudgeOptions(max_cost=0)


class Ran(NamedTuple):
    """`needs` is None when the study is finished. `link` is the annotators' address or file."""

    needs: Need | None
    message: str
    link: str | None = None
    report: Path | None = None
    summary: str | None = None


def run(
    study: Context,
    confirm: Callable[[str], bool] | None,
    max_cost: float | None,
    batch: bool,
    force: bool,
) -> Ran:
    """Generate, judge, draw and label, as far as that goes, and save the report so far."""
    with study.alone("run"):
        # The draw is steered by the verdicts, so it waits until all of them are in.
        ran = _generate(study) or _judge(study, confirm, max_cost, batch)
        try:
            ran = ran or _draw(study) or _label(study)
        except InputError:
            if report := _with_report(study, Ran("labels", ""), force).report:
                _say(f"The report so far: {report}")
            raise
        return _with_report(study, ran, force)


def _generate(study: Context) -> Ran | None:
    if study.config.generation:
        done = generation.run(study, replace=False, shard=None, traces_only=False)
        if done.outputs:
            _say(f"Generated {plural(done.outputs, 'output')}.")
        if done.missing:
            return Ran("outputs", f"{plural(done.missing, 'output')} failed. Run this again.")
    with study.open() as db:
        if not importing.lacks_outputs(study, db):
            return None
    wanted = f" of {study.baseline} and of another method" if study.baseline else ""
    return Ran(
        "outputs",
        f"The study needs outputs{wanted}. "
        "Run `judgekit import outputs FILE`, or add [generation] to study.toml.",
    )


def _judge(
    study: Context, confirm: Callable[[str], bool] | None, max_cost: float | None, batch: bool
) -> Ran | None:
    if not study.config.judges:
        message = "Add [[judges]] to study.toml, or run `judgekit import verdicts FILE`."
        return None if status_of(study)["judges"] else Ran("judges", message)
    judging.run(
        study, None, JudgeOptions(limit=0)
    )  # What an expired batch never ran belongs in the forecast.
    forecast = judging.plan(study, None, JudgeOptions(batch=batch))
    paid = [row for row in forecast["judges"] if row["cost"] != 0]
    if paid and not (confirm and confirm(repr(forecast))):
        pairs = zip(study.config.judges, forecast["judges"], strict=True)
        if free := [judge.name for judge, row in pairs if row not in paid]:
            judging.run(study, free, _FOR_FREE)
        return Ran("permission", "Nothing was spent. To pay for the judges, add --yes.")
    options = JudgeOptions(max_cost=max_cost, batch=batch) if paid else _FOR_FREE
    judged = judging.run(study, None, options)
    if any(row["requests"] for row in forecast["judges"]):
        _say(repr(judged))
    if any(row["left"] or row["in_batches"] or row["stopped"] for row in judged["judges"]):
        return Ran("judges", "The judges have not finished. Run this again to go on.")
    verdicts = {row["judge"]: row["verdicts"] for row in status_of(study)["judges"]}
    for name in (row["judge"] for row in judged["judges"] if not verdicts.get(row["judge"])):
        return Ran("judges", f"{name} gave no verdict at all. `judgekit status` shows why.")
    return None


def _draw(study: Context) -> Ran | None:
    status = status_of(study)
    if not (status["waves"] or status["annotators"]):
        with study.open() as db:
            candidates = candidates_of(snapshot(study, db), study.audit_settings())
        available = candidates["text"].nunique()
        drawn = sampling.run(study, min(study.config.run.labels, available))
        item = "pair" if study.scale.is_pairwise else "output"
        _say(f"Drew {plural(len(drawn), item)} for labelling.")
    elif late := count_late(status):
        _say(f"{late:,} outputs came after the draw. `judgekit sample -n N` adds a wave for them.")
    return None


def _label(study: Context) -> Ran:
    planned = labeling.run(study)
    return Ran(planned.needs, planned.message, planned.link)


def _with_report(study: Context, ran: Ran, force: bool) -> Ran:
    status = status_of(study)
    if ran.needs == "outputs" or not any(row["verdicts"] for row in status["judges"]):
        return ran
    result = results.audit(study)
    report = result.save(study.folder / "audit", force=force)
    return ran._replace(report=report, summary=repr(result))


def _say(text: str) -> None:
    print(text, file=sys.stderr)
