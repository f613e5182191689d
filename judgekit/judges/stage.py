"""The stage's entry points: `plan`, `run` and `status`, and its parts of reports and exports."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pandas as pd

from judgekit.calibration.estimators.shares import probe_table, uniform_table
from judgekit.config.judges import HOSTED, REWRITER, JudgeConfig
from judgekit.context import Context, StatusPart
from judgekit.errors import InputError, did_you_mean, listed, plural, quoted, warn
from judgekit.hashing import digest
from judgekit.io.snapshot import unpaired_notes
from judgekit.judges import rewriting
from judgekit.judges import storage as judging
from judgekit.judges.cost import CostLimit, Meter, price_of
from judgekit.judges.function import Function, identity_of
from judgekit.judges.outcome import Judged, forecast, outcome
from judgekit.judges.reading import ReplyReader
from judgekit.judges.running import send_requests
from judgekit.judges.sections import judges_section, probes_section
from judgekit.judges.sets import VerdictSet, check_prompt, plan_requests, register, set_for
from judgekit.judges.storage.requests import (
    count_judgeable,
    count_waiting,
    lacks_verdicts,
    longest_reply,
    open_batches,
)
from judgekit.judges.work import JudgeOptions, Work
from judgekit.report.blocks import Section
from judgekit.store import tuning
from judgekit.store.database import Database, transaction


def plan(study: Context, names: Collection[str] | None, options: JudgeOptions) -> Judged:
    """Forecast the requests, tokens and cost of `run`. It sends and stores nothing."""
    verdict_sets = _verdict_sets(study, names, options)
    with study.copy() as db:  # Planning writes the requests, so it works on a copy.
        with transaction(db, write=True):
            works = _plan_work(study, db, verdict_sets, options)
        return forecast(works, options)


def run(study: Context, names: Collection[str] | None, options: JudgeOptions) -> Judged:
    """Get the verdicts that are missing, and store each reply as it comes.

    Args:
        study: The study to judge.
        names: Judges in study.toml. None means all of them, unless `options` has functions.
        options: What to send, and how.
    """
    verdict_sets = _verdict_sets(study, names, options)
    with study.alone("judge"), study.open(patient=True) as db:
        with transaction(db, write=True):
            works = _plan_work(study, db, verdict_sets, options)
        judges, rewriters = works[: len(verdict_sets)], works[len(verdict_sets) :]
        if rewriters:
            send_requests(rewriters, options, study.config.scale)
            with transaction(db, write=True):
                for work in judges:
                    rewriting.plan_judging(db, work.verdicts)
                    work.pending = options.pending(db, work.verdicts)
        send_requests(judges, options, study.config.scale)
        return outcome(works, options)


def _verdict_sets(
    study: Context, names: Collection[str] | None, options: JudgeOptions
) -> list[VerdictSet]:
    if options.probes and not study.scale.is_binary:
        raise InputError(
            "--probes counts how often a verdict flips between valid and invalid, so it needs a "
            f"binary rubric. This study has the scale {study.scale.name}."
        )
    chosen = _chosen(study, names, options.functions)
    models = filter(None, [*chosen, study.config.rewriter if options.probes else None])
    if (options.batch or options.wait) and not any(one.provider in HOSTED for one in models):
        warn([f"--{'batch' if options.batch else 'wait'} has no effect without a hosted judge."])
    return [set_for(study, judge) for judge in chosen]


def _chosen(
    study: Context, names: Collection[str] | None, functions: Mapping[str, Function]
) -> list[JudgeConfig]:
    """The judges to run: those that are named, and one for each function."""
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
    """The settings of a judge that is a function. A change to its code makes a new set."""
    revision = digest(identity_of(function))[:16]
    model = getattr(function, "__qualname__", type(function).__qualname__)
    try:
        if callable(function):
            return JudgeConfig(name=name, provider="python", model=model, revision=revision)
    except ValueError:
        pass
    raise InputError(f"functions[{quoted(name)}] must be a callable, under a plain name with no ~.")


def _plan_work(
    study: Context, db: Database, sets: Sequence[VerdictSet], options: JudgeOptions
) -> list[Work]:
    """Store each set and its requests, and check all that can be checked before money is spent.

    The rewriter's work, if it has a part in this run, comes after that of the judges.
    """
    budget, works = CostLimit(options.max_cost), []
    if options.labelled and not tuning.counts(db)[0]:
        raise InputError("--labelled needs labels, and the study has none on a right answer.")
    rewrites = _plan_rewrites(study, db, options)
    to_rewrite = options.pending(db, rewrites) if rewrites else None
    for verdicts in sets:
        judgeable, _ = count_judgeable(db, verdicts.needs_context)
        if not judgeable and study.scale.is_pairwise and (causes := unpaired_notes(study, db)):
            raise InputError(f"The study has no pair with {verdicts.needs}. {causes[0]}")
        if not judgeable:
            raise InputError(
                f"The study has no output with {verdicts.needs}. "
                "Run `judgekit generate` or `judgekit import outputs FILE`."
            )
        name = register(db, verdicts)
        reread = plan_requests(db, verdicts, options.probes, options.labelled)
        awaited = []
        if rewrites and to_rewrite is not None:
            rewriting.plan_judging(db, verdicts)
            awaited = rewriting.awaited_sizes(db, verdicts, to_rewrite, rewrites.words)
        pending = options.pending(db, verdicts)
        will_send = bool(len(pending) or awaited)
        if options.limit != 0 and (will_send or open_batches(db, verdicts.judge.name)):
            check_prompt(db, verdicts)
        meter = _meter(db, verdicts, budget, options.batch, will_send)
        works.append(Work(db, verdicts, name, meter, pending, read_again=reread, awaited=awaited))
    if rewrites and to_rewrite is not None:
        meter = _meter(db, rewrites, budget, options.batch, bool(len(to_rewrite)))
        works.append(Work(db, rewrites, REWRITER, meter, to_rewrite))
    return works


def _plan_rewrites(
    study: Context, db: Database, options: JudgeOptions
) -> rewriting.RewriteSet | None:
    """The rewriter's set, if this run makes probes or collects the rewriter's batches."""
    is_probing = options.probes and not options.labelled  # A gap needs a random sample.
    is_collecting = options.limit == 0 and open_batches(db, REWRITER)
    if not (study.config.rewriter and (is_probing or is_collecting)):
        return None
    rewrites = rewriting.rewrite_set(study, db, study.config.rewriter)
    if is_probing:
        rewriting.plan_rewrites(db, rewrites, options.probes)
    return rewrites


def _meter(
    db: Database, verdicts: VerdictSet, budget: CostLimit, batch: bool, will_send: bool
) -> Meter:
    """The meter of a judge or the rewriter. Under a limit on cost, its price must be known."""
    price = price_of(verdicts.judge, batch)
    if price is None and budget.limit is not None and will_send:
        whom = "[rewriter]" if verdicts.judge.name == REWRITER else "that judge"
        raise InputError(
            f"The price of {quoted(verdicts.judge.model)} is unknown, so a limit on cost "
            f"cannot be kept. Give {whom} input_price and output_price in study.toml."
        )
    return Meter(verdicts.judge, price, budget, longest_reply(db, verdicts.key))


def status(study: Context, db: Database) -> StatusPart:
    """The sets of verdicts, their failures, and whether any configured judge has work left."""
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
    """The sections on judges and on probes, where the study has replies for them."""
    found, pairs, sections = judging.sets_in_use(db), judging.probe_pairs(db), []
    if found:
        failures, failed = judging.failure_counts(db), judging.replies(db, only_failed=True)
        warnings = _mixed_models(found) + _read_otherwise(study, db)
        sections.append(judges_section(found, failures, failed, warnings))
    tables = [probe_table(pairs)] if len(pairs) else []
    if len(rewritten := rewriting.judged_rewrites(db)):
        tables.append(uniform_table(rewritten, study.settings()))
    if tables:
        table = pd.concat(tables, ignore_index=True)
        sections.append(probes_section(table, rewritten, study.settings()))
    return sections


def manifest_part(study: Context, db: Database) -> dict[str, Any]:
    """Each set's settings and prompt, for an export. Imported verdicts have None."""
    prompts: dict[str, Any] = dict.fromkeys(judging.judges_with_verdicts(db, on_any_scale=False))
    for row in judging.sets_in_use(db):
        if row["name"] == REWRITER:  # Probes are not exported.
            continue
        more = {key: row[key] for key in ("served", "system_prompt")}
        if not (reader := ReplyReader.from_json(row["reading"])).is_json:
            more["reading"] = reader.stored
        prompts[row["name"]] = row["settings"] | more
    return {"prompts": prompts}


def _described(row: dict[str, Any]) -> dict[str, Any]:
    settings = {name: row["settings"][name] for name in ("model", "rubric", "text")}
    return {"verdicts_of": row["name"], **settings, "cost": row["cost"] and round(row["cost"], 4)}


def _read_otherwise(study: Context, db: Database) -> list[str]:
    """Warnings for judges whose words or pattern have changed since their replies were read."""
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
    """Warnings for sets whose replies name more than one model."""
    return [
        f"The verdicts of {row['name']} come from several models: {listed(row['served'], 4)}. "
        "To start again on one, give that judge a `revision`."
        for row in found
        if len(row["served"]) > 1
    ]
