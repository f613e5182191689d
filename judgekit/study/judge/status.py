"""What judging adds to the status, the report and the manifest."""

import json
from typing import Any

from judgekit.calibration.estimators.shares import probe_table
from judgekit.errors import listed
from judgekit.judges.replies import Reading
from judgekit.report.blocks import Section
from judgekit.report.sections import judges, probes
from judgekit.report.wording import plural
from judgekit.store import judging
from judgekit.store.batches import count_waiting
from judgekit.store.database import Database
from judgekit.store.requests import lacks_verdicts
from judgekit.study.context import Context
from judgekit.study.judge.sets import set_for
from judgekit.study.status import StatusPart


def status_part(study: Context, db: Database) -> StatusPart:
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
