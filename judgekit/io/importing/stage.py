"""The import stage of a study: what it still needs, importing a table, and its status."""

from typing import Any, Literal, overload

import pandas as pd

from judgekit.calibration.tables.outputs import guess_warnings
from judgekit.context import Context, StatusPart
from judgekit.errors import did_you_mean, plural, quoted
from judgekit.files.opening import with_encoding
from judgekit.io import TableLike
from judgekit.io.importing.chunks import ImportOptions
from judgekit.io.importing.tables import (
    Imported,
    ImportedOutputs,
    import_evidence,
    import_outputs,
    import_verdicts,
    left_out_notes,
)
from judgekit.options import names_of
from judgekit.report.blocks import Section
from judgekit.store.database import Database, transaction
from judgekit.store.outputs import kinds
from judgekit.store.status import count_late, count_on_other_scales, count_outdated, counts
from judgekit.store.tables import has_rows, length_unit

TableKind = Literal["outputs", "verdicts", "perturbed", "retrieval", "relevance"]
_CONSTANTS: tuple[str, ...] = ("method", "task", "model")  # These may be given for every row.


def plan(study: Context, db: Database) -> list[TableKind]:
    """The tables that an audit needs, which the study lacks and is not set up to make itself."""
    needed: list[TableKind] = []
    if study.config.generation is None and lacks_outputs(study, db):
        needed.append("outputs")
    if not study.config.judges and not has_rows(db, "current_verdicts"):
        needed.append("verdicts")
    return needed


@overload
def run(
    study: Context, kind: Literal["outputs"], source: TableLike, **given: Any
) -> ImportedOutputs: ...
@overload
def run(study: Context, kind: TableKind, source: TableLike, **given: Any) -> Imported: ...
def run(study: Context, kind: TableKind, source: TableLike, **given: Any) -> Imported:
    """Import one table, wholly or not at all.

    Args:
        study: The study.
        kind: What the table holds. Human labels are imported by `judgekit.labeling`.
        source: A DataFrame or a path.
        given: The file's `encoding`, a `method`, `task` or `model` for every row, and any fields
            of `ImportOptions`. One that is None keeps its default.
    """
    given = {name: value for name, value in given.items() if value is not None}
    source = with_encoding(source, given.pop("encoding", None))
    constants = {name: given.pop(name) for name in _CONSTANTS if name in given}
    given |= {name: names_of(given[name]) for name in ("invert", "rater_columns") if name in given}
    options = ImportOptions(constants=constants, scale=study.scale, **given)
    with study.open() as db:
        if kind == "outputs":
            return import_outputs(study, db, source, options)
        if kind == "verdicts":
            return import_verdicts(db, source, options._replace(baseline=study.settings().baseline))
        return import_evidence(db, kind, source, options)


def status(study: Context, db: Database) -> StatusPart:
    """What the study holds, wherever it came from, and what would keep some of it from an audit."""
    with transaction(db, write=False):
        tables, outdated = counts(db), count_outdated(db)
    baseline, notes = study.settings().baseline, []
    methods = [row["method"] for row in tables["methods"]]
    if methods and baseline and baseline not in methods:
        notes.append(
            f"No output has the baseline {quoted(baseline)} as its method."
            f"{did_you_mean(baseline, methods)} Import it, or change it in study.toml."
        )
    notes += left_out_notes(study, db)
    if late := count_late(tables):
        notes.append(f"{late:,} outputs came after the last draw. No label speaks for them yet.")
    for noun, n in outdated.items():
        if n:
            notes.append(f"Set aside, because the text was replaced: {plural(n, noun)}.")
    for scale, n in count_on_other_scales(db).items():
        notes.append(
            f"The study keeps {plural(n, 'rating')} on the scale {scale}. They do not count while "
            f"the rubric has the scale {study.scale.name}."
        )
    guessed = {row["method"]: row["guessed_grades"] for row in tables["doubtful_outputs"]}
    sizes = {row["method"]: row["outputs"] for row in tables["methods"]}
    notes += guess_warnings(pd.Series(guessed), pd.Series(sizes)) if guessed else []
    is_due = lacks_outputs(study, db)
    return StatusPart(tables, notes, "judgekit import outputs FILE" if is_due else None)


def report_sections(study: Context, db: Database) -> list[Section]:
    """This stage has no section of its own, since the whole audit is about its tables."""
    return []


def manifest_part(study: Context, db: Database) -> dict[str, Any]:
    """What an export's manifest says of the imported tables."""
    return {"length_unit": length_unit(db)}


def lacks_outputs(study: Context, db: Database) -> bool:
    """A baseline needs another method to be compared with."""
    methods, baseline = {kind.method for kind in kinds(db)}, study.settings().baseline
    return (baseline not in methods or len(methods) < 2) if baseline else not methods
