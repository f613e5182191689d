"""Import perturbed runs, ranked lists or relevance labels."""

from collections.abc import Mapping

from judgekit.context import Context
from judgekit.errors import warn
from judgekit.io import TableLike, parsing
from judgekit.io.evidence import parse_evidence
from judgekit.io.importing.tables import Imported, correction_for, fingerprint
from judgekit.io.schema import schemas_with
from judgekit.io.sources import open_table
from judgekit.store import evidence, misreadings
from judgekit.store.database import record_import, transaction


def import_evidence(
    study: Context, name: str, source: TableLike, columns: Mapping[str, str], overwrite: bool
) -> Imported:
    table = open_table(source, schemas_with(columns)[name])
    parsing.check_mappings_used(columns, {name: table})
    rows = parse_evidence(name, table)
    warn([*table.warnings, *parsing.unused_mappings(columns, [name])])
    record = fingerprint(source)
    with study.open() as db, transaction(db, write=True):
        respelled = 0
        if correction := correction_for(db, name, source, record, overwrite):
            respelled = misreadings.correct_evidence(db, name, rows, correction)
        added, changed, unchanged = evidence.merge(db, name, rows, table.source, overwrite)
        respelled = min(respelled, unchanged)
        if added or changed or respelled:
            record_import(db, name, *record)
    return Imported(added, changed + respelled, unchanged - respelled, 0, 0)
