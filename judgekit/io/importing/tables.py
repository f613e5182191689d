"""Stream a file into a study: read and stage it in chunks, then merge it in one transaction."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from judgekit.context import Context
from judgekit.degeneracy import opened_in_the_prompt
from judgekit.errors import InputError, did_you_mean, listed, plural, quoted, warn
from judgekit.files.opening import UserFile
from judgekit.files.writing import sha256
from judgekit.io import TableLike, parsing
from judgekit.io.ids import doubts_about_ids
from judgekit.io.importing.chunks import ImportOptions, output_chunks
from judgekit.io.importing.grading import (
    check_grader,
    enriched,
    is_long_text,
    regrade,
    token_counter,
)
from judgekit.io.inputs import no_right_answers
from judgekit.io.pairs import inverted_in_both_orders, refuse_reversed
from judgekit.io.ratings import as_spelled
from judgekit.io.schema import schemas_with
from judgekit.io.snapshot import unpaired_notes
from judgekit.io.sources import is_shard_file, open_table, stream_table
from judgekit.io.table import RawTable
from judgekit.io.values import label_words, unused_labels
from judgekit.report.wording import and_list
from judgekit.store import importing, misreadings, staging
from judgekit.store.database import Database, record_import, transaction, undo
from judgekit.store.importing import merge_labels
from judgekit.store.outputs import kinds, methods_without_a_right_answer
from judgekit.store.staging import StagedRows, label_stages

Merge = Callable[[StagedRows, int, bool], importing.Merged]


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
    study: Context, db: Database, source: TableLike, options: ImportOptions
) -> ImportedOutputs:
    """Import a table of outputs, or a log with the verdicts and labels that it holds."""
    grader = options.grader or study.config.importing.grader
    tokenizer = _tokenizer(study) if options.tokenizer is None else options.tokenizer
    with transaction(db, write=True):
        regrade(db, study.config, grader)
    if is_shard_file(source):
        raise InputError(f"{source} is a shard. Use import_shards.")
    check_grader(grader)
    words = label_words(options.labels)  # For `answer_correct`, and a log's passes and failures.
    count_tokens = token_counter(tokenizer) if tokenizer else None
    outputs, verdicts = staging.output_stage(db), staging.verdict_stage(db)
    own = study.config.importing.thinking or []
    seen, doubts, was_graded, had_text = set[str](), list[str](), False, False
    labels, n_labels, has_unfit_scores = label_stages(db)[0], 0, False
    for table, scored, rated in output_chunks(db, source, options):
        if len(table.frame):
            rows, unit = parsing.parse_outputs(table, words)
            rows = enriched(rows, unit, table, grader, count_tokens, study.config.is_rag, own)
            stage_rows(outputs, table, rows)
            seen |= table.label_words
            doubts = doubts or doubts_about_ids(table)
            was_graded |= "answer_outcome" in rows and rows["answer_outcome"].notna().any()
            had_text |= (rows["output"] != "").any()
        if not options.scale.is_binary:
            has_unfit_scores |= any(len(one.frame) for one in (scored, rated) if one is not None)
            continue
        if scored is not None and len(scored.frame):
            stage_rows(verdicts, scored, parsing.parse_verdicts(scored, words, options.scale))
        if rated is not None and len(rated.frame):
            n_labels += len(rated.frame)
            rows = parsing.parse_human(rated, words, options.scale)
            stage_rows(labels, rated, rows.assign(note=rated.frame["note"].array))
    warn([*doubts, *unused_labels(options.labels, seen)])
    if options.grader and grader != "none" and not was_graded:
        warn(["--grader has no effect: no output has a reference_answer and lacks answer_correct."])
    if options.tokenizer and not had_text:
        warn(["--tokenizer has no effect: no output has a text to count."])
    if options.cuts and verdicts.is_empty:
        warn(["--cut has no effect: no score came with these outputs."])
    is_prose = grader == "auto" and staging.ungrade_if_mostly(outputs, is_long_text)
    states = staging.staged_thoughts(outputs)
    if options.thought_opened is None:
        controls = study.settings().controls
        opened = {group for group in opened_in_the_prompt(states) if group[1] not in controls}
    else:
        opened = set(states) if options.thought_opened else set()
    unfinished = staging.close_staged_thoughts(outputs, opened)

    def merge(stage: StagedRows, number: int, replace: bool) -> importing.Merged:
        if own:
            importing.set_thinking(db, number, own)
        return importing.merge_outputs(stage, number, replace)

    stages: list[tuple[StagedRows, Merge]] = [
        (outputs, merge),
        (verdicts, importing.merge_verdicts),
    ]
    stages.append((labels, merge_labels))
    done = ImportedOutputs(
        *commit(db, "outputs", source, options._replace(tokenizer=tokenizer), stages)
    )
    counts = staging.staged_counts(outputs)
    done.understood = _understood(counts, unfinished if opened else None, is_prose)
    study.prepare(db)  # The new outputs may have brought the baseline, or completed some pairs.
    done.understood += left_out_notes(study, db)
    if has_unfit_scores:
        done.understood.append(
            "The log's own scores were left out, because they are read as passes and failures, "
            f"and the rubric has the scale {options.scale.name}."
        )
    if n_labels:
        done.understood.append(f"The log also held people's ratings, kept as labels: {n_labels:,}.")
    return done


def import_verdicts(db: Database, source: TableLike, options: ImportOptions) -> Imported:
    """Import judges' verdicts or scores, in long or wide form."""
    words, stage = label_words(options.labels, options.scale), staging.verdict_stage(db)
    judges, seen, unscored = set[str](), set[str](), set[str]()
    scale, swapped = options.scale, options.swapped
    if swapped and not scale.is_pairwise:
        raise InputError(f"--swapped is for pairs, and the rubric has the scale {scale.name}.")
    raters = options.rater_columns and [*options.rater_columns, *swapped.values()]
    invert = inverted_in_both_orders(options.invert, swapped)
    schema = schemas_with(options.columns, scale.is_pairwise, verdicts=raters)["verdicts"]
    for table in stream_table(source, schema):
        parsing.check_mappings_used(options.columns, {"verdicts": table})
        refuse_reversed(table, options.baseline)
        rows = parsing.parse_verdicts(table, words, scale, invert, options.cuts)
        judges.update(rows["judge"].cat.categories)
        stage_rows(stage, table, rows.rename(columns={"b_first": "swapped"}))
        seen |= table.label_words
        unscored |= table.unscored
    staging.drop_staged_scores(stage, unscored)
    warn(parsing.unused_mappings(options.columns, ["verdicts"]))
    warn(unused_labels(options.labels, seen))
    both_orders = [*swapped, *swapped.values()]
    named = {"invert": options.invert, "cut": options.cuts or (), "swap": both_orders}
    for verb, names in named.items():
        for name in set(as_spelled(names, judges)) - judges:
            raise InputError(
                f"{stage.source} has no judge {quoted(name)} to {verb}.{did_you_mean(name, judges)}"
            )
    if len(set(as_spelled(both_orders, judges))) < len(both_orders):
        raise InputError("With --swapped, each judge needs its own column for the second order.")
    for judge, column in swapped.items():
        staging.join_orders(stage, *as_spelled([judge, column], judges))
    return commit(db, "verdicts", source, options, [(stage, importing.merge_verdicts)])


def import_evidence(db: Database, name: str, source: TableLike, options: ImportOptions) -> Imported:
    """Import the table `perturbed`, `retrieval` or `relevance`."""
    columns, overwrite = options.columns, options.replace
    table = open_table(source, schemas_with(columns)[name])
    parsing.check_mappings_used(columns, {name: table})
    rows = parsing.parse_evidence(name, table)
    warn([*table.warnings, *parsing.unused_mappings(columns, [name])])
    record = _fingerprint(source)
    with transaction(db, write=True):
        respelled = 0
        if correction := _correction_for(db, name, source, record, overwrite):
            respelled = misreadings.correct_evidence(db, name, rows, correction)
        added, changed, unchanged = importing.merge_evidence(
            db, name, rows, table.source, overwrite
        )
        respelled = min(respelled, unchanged)
        if added or changed or respelled:
            record_import(db, name, *record)
    return Imported(added, changed + respelled, unchanged - respelled, 0, 0)


def stage_rows(stage: StagedRows, table: RawTable, rows: pd.DataFrame) -> None:
    """Stage the `rows` parsed from one chunk, under its ids and row numbers, and warn for it."""
    stage.source, stage.row_word = table.source, table.row_word
    stage.add(rows.assign(id=table.frame["id"].array).set_axis(table.frame.index))
    warn(table.warnings)


def commit(
    db: Database,
    kind: str,
    source: TableLike,
    options: ImportOptions,
    stages: list[tuple[StagedRows, Merge]],
) -> Imported:
    """Merge staged rows into the study in one transaction, and record the import.

    Args:
        db: The study's file.
        kind: The kind of table, as the list of imports names it.
        source, options: Those of the import.
        stages: Each set of staged rows, with the function that merges it. An import of outputs has
            the outputs, and then a log's verdicts and labels, which are counted apart.
    """
    own = 1 if kind == "outputs" else len(stages)
    total = sum([stage.seal() for stage, _ in stages][:own])
    if not total:
        raise InputError(
            f"{'The table' if isinstance(source, pd.DataFrame) else source} has no rows."
        )
    file = _fingerprint(source)
    with transaction(db, write=True):
        respelled = 0
        if correction := _correction_for(db, kind, source, file, options.replace):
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


def _correction_for(
    db: Database, kind: str, source: TableLike, file: tuple[str | None, str | None], replace: bool
) -> misreadings.Correction | None:
    """What undoes a misreading, if this text file was imported before, or else None."""
    if not (isinstance(source, UserFile) and source.is_text):
        return None
    if not misreadings.had_file(db, kind, *file):
        return None
    is_asked_for = bool(source.given_encoding) or replace
    return misreadings.Correction(str(source), source.encoding, is_asked_for)


def _fingerprint(source: TableLike) -> tuple[str | None, str | None]:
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


def _understood(methods: list[dict[str, Any]], unfinished: int | None, is_prose: bool) -> list[str]:
    """Sentences on what an import made of its file, so that a misreading shows at once.

    Args:
        methods: The counts of the staged outputs, by method.
        unfinished: The outputs that close no thought, if the prompts are taken to have opened one.
        is_prose: Whether the reference answers were too long to grade by.
    """
    total = Counter[str]()
    for row in methods:
        total.update({name: int(n) for name, n in row.items() if isinstance(n, int | float)})
    graders = sorted(
        {name for row in methods for name in (row["graders"] or "").split(",") if name}
    )
    names = listed(row["method"] for row in methods)
    sentences = [
        f"Read {plural(total['outputs'], 'row')} of {plural(len(methods), 'method')}: {names}."
    ]
    if graded := total["graded"]:
        by = f"the grader {and_list(graders)}" if graders else "the file"
        shares = f"{total['correct'] / graded:.1%} right"
        if graders:
            shares += f", {total['no_answer'] / graded:.1%} without an answer"
        sentences.append(f"Graded by {by}: {graded:,}, with {shares}.")
    if is_prose:
        sentences.append(
            "Most reference answers are long texts, which a right answer need not repeat, so they "
            "were not used for grading. If no output is graded, all are audited. To grade by them "
            "anyway, pass --grader f1 or --grader contains."
        )
    elif not graded:
        sentences.append(
            "No final answer was graded. If you want to audit only the right answers, give a "
            "column reference_answer or answer_correct (see --column)."
        )
    if unfinished is not None:
        sentences.append(
            f"The prompts seem to open a thought, so the {unfinished:,} outputs that close none "
            "have no answer. If they do not, pass --no-thought-opened and --replace."
        )
    if total["degenerate"]:
        sentences.append(
            f"Degenerate: {total['degenerate']:,}. `judgekit status` has them by kind."
        )
    if total["guessed"]:
        sentences.append(
            f"Grades that rest on a guess: {total['guessed']:,}. See `judgekit grades --guessed`."
        )
    if total["graded_by_the_file"]:
        sentences.append(
            "`judgekit grades --disagreeing` lists where ours would differ from the file's."
        )
    return sentences


def left_out_notes(study: Context, db: Database) -> list[str]:
    """What would keep systems that the user means to compare out of the audit."""
    baseline, present = study.settings().baseline, kinds(db)
    if study.scale.is_pairwise:
        notes = unpaired_notes(study, db)
    else:
        notes = no_right_answers(methods_without_a_right_answer(db))
    if baseline in {kind.model for kind in present} - {kind.method for kind in present}:
        notes.append(
            f"The baseline {quoted(baseline)} is a model, and is no method. To compare the models, "
            "import the outputs into a new study with --column method=model."
        )
    return notes
