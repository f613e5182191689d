"""Import labels from a plain table, a filled-in sheet, or an export of Label Studio."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from judgekit.cells import as_key, as_text
from judgekit.errors import InputError, listed, quoted, warn
from judgekit.io import TableLike, parsing
from judgekit.io.importing.chunks import ImportOptions
from judgekit.io.importing.tables import Imported, commit, stage_rows
from judgekit.io.label_studio import LabelFile, as_human_table, is_export, seconds_of
from judgekit.io.pairs import refuse_reversed
from judgekit.io.schema import schemas_with
from judgekit.io.sources import stream_table
from judgekit.io.table import RawTable
from judgekit.io.values import BLANKS, label_words, unused_labels
from judgekit.labeling import returned_texts
from judgekit.labeling import storage as stored
from judgekit.labeling.page import CANNOT_TELL
from judgekit.labeling.queue import check_kind
from judgekit.ratings import BINARY, Scale
from judgekit.records import LABEL_DETAILS
from judgekit.store.database import Database
from judgekit.store.importing import merge_labels, merge_sheet, restore_names
from judgekit.store.items import scale_of
from judgekit.store.outputs import keys_by_id
from judgekit.store.staging import label_stages


def import_labels(db: Database, source: TableLike, options: ImportOptions) -> Imported:
    """Store the labels of a file or frame: all of them or, if a row is at fault, none.

    A row's id is either an output's own, or a token of the blind queue, and a file may have both.
    `options.constants` may give the annotator and the kind of rows that have none.
    """
    check_kind(options.constants.get("kind"))
    scale = scale_of(db)
    words = label_words(options.labels, scale)
    warn(parsing.unused_mappings(options.columns, ["human"]))
    items = stored.items_by_token(db)
    plain, blind = label_stages(db)
    has_unfilled, annotators, seen = False, set[str](), set[str]()
    for table in _tables(db, source, options, items):
        annotators.update(_cells(table, "annotator")[_cells(table, "label") != ""].unique())
        _fill(table, options.constants)
        is_blind = table.frame["id"].str.lower().isin(items.index).to_numpy()
        _refuse_other_sheets(db, _part(table, ~is_blind))
        if not is_blind.all() or table.frame.empty:
            own = _part(table, ~is_blind)
            refuse_reversed(own, options.baseline)
            returned_texts.check_own_table(db, own)
            rows = parsing.parse_human(own, words, scale).assign(**_details(own))
            choices = np.where(_cannot_tell(own) & rows["label"].isna(), CANNOT_TELL, "")
            stage_rows(plain, own, rows.assign(choice=choices))
            table.warnings = []
        if is_blind.any():
            returned_texts.check_sheet(db, _part(table, is_blind))
            filled = _filled(_part(table, is_blind))
            has_unfilled |= len(filled.frame) < is_blind.sum()
            stage_rows(blind, filled, _sheet_rows(filled, words, scale, items, stored.rounds(db)))
        seen |= table.label_words
    warn(unused_labels(options.labels, seen))
    _warn_if_annotator_is_unused(options.constants.get("annotator"), annotators)
    if has_unfilled and plain.is_empty and blind.is_empty:
        raise InputError(f"{blind.source}: no row has a label yet.")
    restore_names(plain, options.replace)
    return commit(db, "human", source, options, [(plain, merge_labels), (blind, merge_sheet)])


def _tables(
    db: Database, source: TableLike, options: ImportOptions, items: pd.DataFrame
) -> Iterator[RawTable]:
    """The source in chunks. An export of Label Studio comes whole, as a table of labels."""

    def count_known(ids: set[str]) -> int:
        return len(keys_by_id(db, ids)) + len(ids.intersection(items.index))

    schemas = schemas_with(options.columns, scale_of(db).is_pairwise, human=options.rater_columns)
    schema = LabelFile(**vars(schemas["human"]))
    if "annotator" in options.constants and not options.rater_columns:
        optional = ("annotator", *schema.optional)
        schema = replace(schema, needed=("id", "label"), optional=optional, rater=None)
    chunks = stream_table(source, schema)
    for table in chunks:
        if is_export(table):
            table.frame = pd.concat([table.frame, *(chunk.frame for chunk in chunks)])
            table = as_human_table(table, schema.renames, count_known)
            _name_the_unknown(table, options.constants.get("annotator"))
            table.refuse(
                table.frame["id"].isin(items.index[items["is_pushed"] == 1]),
                "id",
                "is from a project of this study. Run `judgekit label pull`, which knows its "
                "annotators by name.",
            )
        parsing.check_mappings_used(options.columns, {"human": table})
        yield table


def _name_the_unknown(export: RawTable, given: str | None) -> None:
    """Give one name to an export's labels that have none, unless --annotator does."""
    is_unknown = _cells(export, "annotator") == ""
    if is_unknown.any() and not given:
        export.frame = export.frame.assign(
            annotator=export.frame["annotator"].mask(is_unknown, "unknown")
        )
        export.warnings.append(
            f"{export.source}: labels that name no annotator ({is_unknown.sum():,}) count as those "
            "of one person, 'unknown'. --annotator NAME gives another name."
        )


def _warn_if_annotator_is_unused(given: str | None, in_the_file: set[str]) -> None:
    if given is not None and "" not in in_the_file and (others := sorted(in_the_file - {given})):
        warn(
            [
                f"--annotator {quoted(given)} has no effect: it is for rows that name no "
                f"annotator, and the labels were kept under the file's {listed(others, 5)}."
            ]
        )


def _fill(table: RawTable, constants: Mapping[str, str]) -> None:
    """Put each constant into the blank cells of its column."""
    for column, value in constants.items():
        table.headers.setdefault(column, column)
        cells = _cells(table, column)
        if column == "kind":
            differs = (cells != "") & (cells.str.lower() != value)
            table.refuse(differs, column, f"is not the {value} that --kind gives.")
        table.frame = table.frame.assign(**{column: cells.mask(cells == "", value).array})


def _part(table: RawTable, mask: np.ndarray) -> RawTable:
    return replace(table, frame=table.frame[mask], warnings=list(table.warnings))


def _cells(table: RawTable, column: str) -> pd.Series:
    """A column's cells as keys, which are all blank if the table lacks that column."""
    return as_key(table.frame.get(column, pd.Series("", table.frame.index, dtype="str")))


def _refuse_other_sheets(db: Database, table: RawTable) -> None:
    """Refuse an id that looks like a token, but is in neither the queue nor the outputs."""
    ids = table.frame["id"]
    for token in ids[ids.str.fullmatch(stored.TOKEN_PATTERN)][:1]:
        if not keys_by_id(db, [token]):
            cause = "is not in this study's queue. Was it edited, or is the sheet another study's?"
            table.refuse(ids == token, "id", cause)


def _filled(table: RawTable) -> RawTable:
    """The rows of a sheet that have a label. The others were not reached, and are no skips."""
    is_blank = (_cells(table, "label") == "").to_numpy()
    table.refuse(is_blank & (_failures(table) != ""), "label", "is blank, but a failure is named.")
    filled = _part(table, ~is_blank)
    filled.frame = filled.frame.assign(id=filled.frame["id"].str.lower().array)
    return filled


def _failures(table: RawTable) -> pd.Series:
    """The kinds of failure, spelled as a rubric spells them."""
    names = _cells(table, "failure").str.lower()
    return names.mask(names.isin(BLANKS), "").str.replace(r"[\s-]+", "_", regex=True)


def _cannot_tell(table: RawTable) -> np.ndarray:
    """Which rows say "cannot tell", or are marked by an export as being no skip."""
    is_no_skip = _cells(table, "is_skip").isin(["0", "0.0"])
    return (_cells(table, "label").str.lower().str.endswith("tell") | is_no_skip).to_numpy(bool)


def _details(table: RawTable) -> dict[str, object]:
    """The columns `failure`, `note` and `seconds`."""
    if table.frame.columns.intersection(LABEL_DETAILS).empty:
        return dict.fromkeys(LABEL_DETAILS, "")
    notes = as_text(table.frame["note"]) if "note" in table.frame else _cells(table, "note")
    return {
        "failure": _failures(table).tolist(),
        "note": notes.tolist(),
        "seconds": [seconds_of(cell) if cell else None for cell in _cells(table, "seconds")],
    }


def _sheet_rows(
    table: RawTable,
    words: Mapping[str, float],
    scale: Scale,
    items: pd.DataFrame,
    rounds: list[stored.Round],
) -> pd.DataFrame:
    """Check and parse the filled rows of a sheet, with each pair's label for its own a and b."""
    cause = "is blank. Fill it in, or pass --annotator NAME (in Python, annotator=)."
    table.refuse(_cells(table, "annotator") == "", "annotator", cause)
    asked = items.loc[table.frame["id"]].reset_index()
    for round in rounds:
        cause = (
            f"was queued on the scale {round.scale}, but the rubric now has the scale "
            f"{scale.name}. Restore the rubric {round.rubric} to import this sheet."
        )
        table.refuse((asked["round"] == round.number) & (round.scale != scale.name), "id", cause)
    rows = parsing.parse_human(table, words, scale).assign(**_details(table))
    rows["label"] = rows["label"].mask(asked["is_swapped"] == 1, 1 - rows["label"])
    has_failure = rows["failure"] != ""
    table.refuse(has_failure & (not scale.is_binary), "failure", "is for binary labels only.")
    cause = f"is named, but the label is not {BINARY.worst.name}."
    table.refuse(has_failure & (rows["label"] != BINARY.worst.value), "failure", cause)
    for round in rounds:
        is_unknown = has_failure & (asked["round"] == round.number)
        is_unknown &= ~rows["failure"].isin(round.failures)
        table.refuse(is_unknown, "failure", f"is not one of {listed(round.failures)}.")
    unrated = pd.Series(np.where(_cannot_tell(table), CANNOT_TELL, "skip"), rows.index)
    choice = rows["label"].map(scale.name_of, na_action="ignore").astype(object).fillna(unrated)
    # A row of the annotators' sheet may also be marked with another role.
    role = asked["role"].mask(rows["role"] != "annotator", rows["role"].astype(str))
    return rows.assign(choice=choice, role=role)
