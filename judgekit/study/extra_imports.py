"""Import the tables that only some audits have."""

from collections.abc import Mapping

from judgekit.errors import warn
from judgekit.readers import TableLike, parsing
from judgekit.readers.extra_tables import parse_evidence
from judgekit.readers.opening import with_encoding
from judgekit.readers.schema import schemas_with
from judgekit.readers.sources import open_table
from judgekit.store import extra_tables
from judgekit.store.database import record_import, transaction
from judgekit.study.base import StudyBase
from judgekit.study.importing import Imported, fingerprint

Columns = Mapping[str, str] | None


class Verbs(StudyBase):
    def import_perturbed(
        self,
        source: TableLike,
        *,
        columns: Columns = None,
        replace: bool = False,
        encoding: str | None = None,
    ) -> Imported:
        """Add runs whose trace claimed a wrong answer. They enter no rate and no draw."""
        return _import(self, "perturbed", with_encoding(source, encoding), columns or {}, replace)

    def import_retrieval(
        self,
        source: TableLike,
        *,
        columns: Columns = None,
        replace: bool = False,
        encoding: str | None = None,
    ) -> Imported:
        """Add each method's ranked passages. The counts are of lists, which are replaced whole."""
        return _import(self, "retrieval", with_encoding(source, encoding), columns or {}, replace)

    def import_relevance(
        self,
        source: TableLike,
        *,
        columns: Columns = None,
        replace: bool = False,
        encoding: str | None = None,
    ) -> Imported:
        """Add how relevant each passage is to each question."""
        return _import(self, "relevance", with_encoding(source, encoding), columns or {}, replace)


def _import(
    study: StudyBase, name: str, source: TableLike, columns: Mapping[str, str], overwrite: bool
) -> Imported:
    table = open_table(source, schemas_with(columns)[name])
    parsing.check_mappings_used(columns, {name: table})
    rows = parse_evidence(name, table)
    warn([*table.warnings, *parsing.unused_mappings(columns, [name])])
    record = fingerprint(source)
    with study._open() as db, transaction(db, write=True):
        added, changed, unchanged = extra_tables.merge(db, name, rows, table.source, overwrite)
        if added or changed:
            record_import(db, name, *record)
    return Imported(added, changed, unchanged, 0, 0)
