"""What `Study.judge` does."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from judgekit.calibration.estimators.shares import probe_table
from judgekit.config.judges import HOSTED, JudgeConfig
from judgekit.context import Context, StatusPart
from judgekit.errors import InputError, did_you_mean, listed, quoted, warn
from judgekit.hashing import digest
from judgekit.judges import probes_section as probes
from judgekit.judges import running, sets
from judgekit.judges import section as judges
from judgekit.judges import storage as judging
from judgekit.judges.function import Function, identity_of
from judgekit.judges.outcome import Judged
from judgekit.judges.replies import Reading
from judgekit.judges.running import Options
from judgekit.judges.sets import set_for
from judgekit.judges.stored_batches import count_waiting
from judgekit.judges.stored_requests import lacks_verdicts
from judgekit.report.blocks import Section
from judgekit.report.wording import plural
from judgekit.store.database import Database


def judge(study: Context, names: Collection[str] | None, options: Options, dry_run: bool) -> Judged:
    chosen = _chosen(study, names, options.functions)
    if (options.batch or options.wait) and not any(judge.provider in HOSTED for judge in chosen):
        warn([f"--{'batch' if options.batch else 'wait'} has no effect without a hosted judge."])
    verdict_sets = [sets.set_for(study, judge) for judge in chosen]
    if dry_run:
        with study.copy() as db:
            return running.dry_run(db, verdict_sets, options)
    with study.alone("judge"), study.open(patient=True) as db:
        return running.run(db, verdict_sets, options, study.config.scale)


def _chosen(
    study: Context, names: Collection[str] | None, functions: Mapping[str, Function]
) -> list[JudgeConfig]:
    configured = {judge.name: judge for judge in study.config.judges}
    if names is None:
        names = () if functions else configured
    chosen = {}
    for name in [names] if isinstance(names, str) else names:
        if name not in configured:
            raise InputError(
                f"study.toml has no judge {quoted(name)}.{did_you_mean(name, configured)} "
                f"It has {listed(configured) or 'none'}."
            )
        chosen[name] = configured[name]
    chosen |= {name: _as_judge(name, function) for name, function in functions.items()}
    if not chosen:
        raise InputError(f"{study.folder / 'study.toml'} has no [[judges]]. Add one there.")
    return list(chosen.values())


def _as_judge(name: str, function: Function) -> JudgeConfig:
    revision = digest(identity_of(function))[:16]
    model = getattr(function, "__qualname__", type(function).__qualname__)
    try:
        if callable(function):
            return JudgeConfig(name=name, provider="python", model=model, revision=revision)
    except ValueError:
        pass
    raise InputError(f"functions[{quoted(name)}] must be a callable, under a plain name with no ~.")


def status(study: Context, db: Database) -> StatusPart:
    found, failures = judging.sets_in_use(db), judging.failure_counts(db)
    notes = _mixed_models(found)
    if failures:
        notes.append("`judgekit judge --retry-failed` sends the failed requests again.")
    if in_batches := count_waiting(db):
        requests = plural(in_batches, "request")
        notes.append(f"In batches: {requests}. Run `judgekit judge --collect`.")
    sets = [set_for(study, judge) for judge in study.config.judges]
    notes += (stale := _read_otherwise(study, db))
    is_due = stale or any(
        lacks_verdicts(db, judging.name_of(db, s.key), s.needs_context) for s in sets
    )
    tables = {"verdict_sets": list(map(_described, found)), "failures": failures}
    return StatusPart(tables, notes, "judgekit judge" if is_due else None)


def report_sections(study: Context, db: Database) -> list[Section]:
    found, pairs, sections = judging.sets_in_use(db), judging.probe_pairs(db), []
    if found:
        failures, failed = judging.failure_counts(db), judging.replies(db, only_failed=True)
        warnings = _mixed_models(found) + _read_otherwise(study, db)
        sections.append(judges.section(found, failures, failed, warnings))
    if len(pairs):
        sections.append(probes.section(probe_table(pairs)))
    return sections


def manifest_part(study: Context, db: Database) -> dict[str, Any]:
    """The prompts behind imported verdicts are unknown."""
    prompts: dict[str, Any] = dict.fromkeys(judging.judges_with_verdicts(db))
    for row in judging.sets_in_use(db):
        more = {key: row[key] for key in ("served", "system_prompt")}
        if not (reading := Reading(*json.loads(row["reading"] or "[]"))).is_json:
            more["reading"] = reading._asdict()
        prompts[row["name"]] = row["settings"] | more
    return {"prompts": prompts}


def _described(row: dict[str, Any]) -> dict[str, Any]:
    settings = {name: row["settings"][name] for name in ("model", "rubric", "text")}
    return {"verdicts_of": row["name"], **settings, "cost": row["cost"] and round(row["cost"], 4)}


def _read_otherwise(study: Context, db: Database) -> list[str]:
    found = []
    for judge in study.config.judges:
        if judge.prompt and (study.folder / judge.prompt).is_file():
            verdicts = set_for(study, judge)
            if judging.reading_of(db, verdicts.key) not in (None, verdicts.reading):
                found.append(
                    f"The replies of {judge.name} were read with other words or another pattern "
                    "than study.toml now has. `judgekit judge` reads them again, at no cost."
                )
    return found


def _mixed_models(found: list[dict[str, Any]]) -> list[str]:
    return [
        f"The verdicts of {row['name']} come from several models: {listed(row['served'], 4)}. "
        "To start again on one, give that judge a `revision`."
        for row in found
        if len(row["served"]) > 1
    ]
