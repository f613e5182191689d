"""Stream a file into a study: read and stage it in chunks, then merge it in one transaction."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from judgekit.context import Context
from judgekit.degeneracy import opened_in_the_prompt
from judgekit.errors import InputError, did_you_mean, quoted, warn
from judgekit.files.opening import UserFile
from judgekit.files.writing import sha256
from judgekit.io import TableLike, parsing
from judgekit.io.importing.chunks import output_chunks
from judgekit.io.importing.enriching import check_grader, enriched, is_long_text, token_counter
from judgekit.io.importing.options import Options
from judgekit.io.importing.regrading import regrade
from judgekit.io.importing.status import left_out_notes
from judgekit.io.importing.understood import understood
from judgekit.io.question_ids import doubts_about_ids
from judgekit.io.schema import schemas_with
from judgekit.io.shards import is_shard_file
from judgekit.io.sources import stream_table
from judgekit.io.table import RawTable
from judgekit.io.values import label_words, unused_labels
from judgekit.io.verdicts import as_spelled, parse_verdicts
from judgekit.store import grades, importing, misreadings
from judgekit.store.database import Database, record_import, transaction, undo
from judgekit.store.label_imports import label_stages, merge_labels
from judgekit.store.staging import Stage

Merge = Callable[[Stage, int, bool], importing.Merged]


class Imported(NamedTuple):
    """Rows by what became of them. `outdated` counts verdicts and labels on replaced texts."""

    added: int
    changed: int
    unchanged: int
    outdated: int
    verdicts_from_log: int


class ImportedOutputs(Imported):
    """The same tuple, and in `understood` a few sentences on what the file held."""

    understood: list[str]


def import_outputs(
    study: Context, db: Database, source: TableLike, options: Options
) -> ImportedOutputs:
    grader = options.grader or study.config.importing.grader
    tokenizer = _tokenizer(study) if options.tokenizer is None else options.tokenizer
    with transaction(db, write=True):
        regrade(db, study.config, grader)
    if is_shard_file(source):
        raise InputError(f"{source} is a shard. Use import_shards.")
    check_grader(grader)
    words = label_words(options.labels)
    count_tokens = token_counter(tokenizer) if tokenizer else None
    outputs, verdicts = importing.output_stage(db), importing.verdict_stage(db)
    own = study.config.importing.thinking or []
    seen, doubts, was_graded, had_text = set[str](), list[str](), False, False
    labels, n_labels = label_stages(db)[0], 0
    for table, scored, rated in output_chunks(db, source, options):
        if len(table.frame):
            rows, unit = parsing.parse_outputs(table, words)
            rows = enriched(rows, unit, table, grader, count_tokens, study.config.is_rag, own)
            stage_rows(outputs, table, rows)
            seen |= table.label_words
            doubts = doubts or doubts_about_ids(table)
            was_graded |= "answer_outcome" in rows and rows["answer_outcome"].notna().any()
            had_text |= (rows["output"] != "").any()
        if scored is not None and len(scored.frame):
            stage_rows(verdicts, scored, parse_verdicts(scored, words, ()))
        if rated is not None and len(rated.frame):
            n_labels += len(rated.frame)
            notes = rated.frame["note"].array
            stage_rows(labels, rated, parsing.parse_human(rated, words).assign(note=notes))
    warn([*doubts, *unused_labels(options.labels, seen)])
    if options.grader and grader != "none" and not was_graded:
        warn(["--grader has no effect: no output has a reference_answer and lacks answer_correct."])
    if options.tokenizer and not had_text:
        warn(["--tokenizer has no effect: no output has a text to count."])
    if options.cuts and verdicts.is_empty:
        warn(["--cut has no effect: no score came with these outputs."])
    is_prose = grader == "auto" and importing.ungrade_if_mostly(outputs, is_long_text)
    states = grades.staged_thoughts(outputs)
    opened = {None: opened_in_the_prompt(states), True: set(states), False: set()}[options.opened]
    if options.opened is None:
        opened = {group for group in opened if group[1] not in study.settings().controls}
    unfinished = grades.close_staged_thoughts(outputs, opened)

    def merge(stage: Stage, number: int, replace: bool) -> importing.Merged:
        if own:
            importing.set_thinking(db, number, own)
        return importing.merge_outputs(stage, number, replace)

    stages: list[tuple[Stage, Merge]] = [(outputs, merge), (verdicts, importing.merge_verdicts)]
    stages.append((labels, merge_labels))
    done = ImportedOutputs(
        *commit(db, "outputs", source, options._replace(tokenizer=tokenizer), stages)
    )
    counts = grades.staged_counts(outputs)
    done.understood = understood(counts, unfinished if opened else None, is_prose)
    done.understood += left_out_notes(study.settings().baseline, db)
    if n_labels:
        done.understood.append(f"The log also held people's ratings, kept as labels: {n_labels:,}.")
    return done


def import_verdicts(db: Database, source: TableLike, options: Options) -> Imported:
    words, judges, stage = label_words(options.labels), set[str](), importing.verdict_stage(db)
    seen, unscored = set[str](), set[str]()
    schema = schemas_with(options.columns, verdicts=options.rater_columns)["verdicts"]
    for table in stream_table(source, schema):
        parsing.check_mappings_used(options.columns, {"verdicts": table})
        rows = parse_verdicts(table, words, options.invert, options.cuts)
        judges.update(rows["judge"].cat.categories)
        stage_rows(stage, table, rows)
        seen |= table.label_words
        unscored |= table.unscored
    importing.drop_staged_scores(stage, unscored)
    warn(parsing.unused_mappings(options.columns, ["verdicts"]))
    warn(unused_labels(options.labels, seen))
    for verb, names in (("invert", options.invert), ("cut", options.cuts or ())):
        for name in set(as_spelled(names, judges)) - judges:
            raise InputError(
                f"{stage.source} has no judge {quoted(name)} to {verb}.{did_you_mean(name, judges)}"
            )
    return commit(db, "verdicts", source, options, [(stage, importing.merge_verdicts)])


def stage_rows(stage: Stage, table: RawTable, rows: pd.DataFrame) -> None:
    stage.source, stage.row_word = table.source, table.row_word
    stage.add(rows.assign(id=table.frame["id"].array).set_axis(table.frame.index))
    warn(table.warnings)


def commit(
    db: Database, kind: str, source: TableLike, options: Options, stages: list[tuple[Stage, Merge]]
) -> Imported:
    """The later stages of an import of outputs hold a log's verdicts and then its labels."""
    own = 1 if kind == "outputs" else len(stages)
    total = sum([stage.seal() for stage, _ in stages][:own])
    if not total:
        raise InputError(
            f"{'The table' if isinstance(source, pd.DataFrame) else source} has no rows."
        )
    file = fingerprint(source)
    with transaction(db, write=True):
        respelled = 0
        if correction := correction_for(db, kind, source, file, options.replace):
            respelled = sum(misreadings.correct(stage, correction) for stage, _ in stages)
        tokenizer = options.tokenizer and _tokenizer_name(options.tokenizer)
        number = record_import(db, kind, *file, tokenizer)
        merged = [merge(stage, number, options.replace) for stage, merge in stages]
        added, changed, outdated = map(sum, zip(*merged[:own], strict=True))
        changed = min(max(changed, respelled), total - added)
        from_log = sum(part.added + part.changed for part in merged[own:])
        if not added + changed + from_log + respelled:
            undo(db)  # A repeat leaves no trace, not even in the list of imports.
    verdicts = sum(part.added + part.changed for part in merged[own : own + 1])
    return Imported(added, changed, total - added - changed, outdated, verdicts)


def correction_for(
    db: Database, kind: str, source: TableLike, file: tuple[str | None, str | None], replace: bool
) -> misreadings.Correction | None:
    """For a text file that the study has had before, perhaps in another encoding."""
    if not (isinstance(source, UserFile) and source.is_text):
        return None
    if not misreadings.had_file(db, kind, *file):
        return None
    is_asked_for = bool(source.given_encoding) or replace
    return misreadings.Correction(str(source), source.encoding, is_asked_for)


def fingerprint(source: TableLike) -> tuple[str | None, str | None]:
    """The file's name, without the folders that would tell of the user's machine, and its hash."""
    if isinstance(source, pd.DataFrame):
        return None, None
    path = Path(source).expanduser()
    return path.name.encode(errors="replace").decode(), sha256(path)


def _tokenizer(study: Context) -> str | None:
    """The study's own: a path from its folder, or else a name on the hub."""
    name = study.config.importing.tokenizer
    return str(study.folder / name) if name and (study.folder / name).exists() else name


def _tokenizer_name(tokenizer: str) -> str:
    return Path(tokenizer).name if Path(tokenizer).exists() else tokenizer
