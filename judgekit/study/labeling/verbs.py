"""The labelling verbs of a study."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from judgekit.errors import InputError, require_extra
from judgekit.readers import TableLike
from judgekit.readers.opening import with_encoding
from judgekit.store import labeling as stored
from judgekit.study.base import StudyBase
from judgekit.study.importing import Imported, Options
from judgekit.study.labeling import label_files, pulling, pushing, queue, servers, sheets
from judgekit.study.labeling.pulling import PullResult
from judgekit.study.labeling.pushing import Pushed
from judgekit.study.labeling.servers import Server
from judgekit.study.labeling.sheets import Sheet

_ANY_PORT = 0  # For a server that lasts only as long as one command.


class Verbs(StudyBase):
    def label_serve(self, *, port: int | None = None) -> AbstractContextManager[Server]:
        """Have Label Studio up for a `with` block, which gets its `url` and `invite_link`.

        A team's server, or an embedded one that already runs, is neither started nor stopped.
        """
        return servers.reached(self, port)

    def label_push(self, *, restart: bool = False) -> Pushed:
        """Queue the drawn outputs in Label Studio. `restart` accepts a changed rubric."""
        require_extra("label", "Label Studio")
        with self._alone("label"), self._open(patient=True) as db:
            round, items = queue.queued(self, db, "annotator", restart=restart)
            with servers.reached(self, _ANY_PORT) as server:
                return pushing.push(db, server.client, self._rubric(), round, "annotator", items)

    def label_pull(self) -> PullResult:
        """Fetch the labels of all the study's projects."""
        with self._alone("label"), self._open(patient=True) as db:
            if not stored.projects(db):
                raise InputError("Nothing has been pushed. Run `judgekit label push` first.")
            with servers.reached(self, _ANY_PORT) as server:
                return pulling.pull(db, server.client)

    def label_adjudicate(self) -> Pushed:
        """Pull, and queue the outputs on which annotators disagree as a second blind project."""
        nothing = Pushed(0, 0, 0, 0, None)
        with self._alone("label"), self._open(patient=True) as db:
            if not (stored.projects(db) or stored.disputed(db)):
                return nothing
            with servers.reached(self, _ANY_PORT) as server:
                pulling.pull(db, server.client)
                is_begun = any(project.role == "adjudicator" for project in stored.projects(db))
                if not (is_begun or stored.disputed(db)):
                    return nothing
                round, items = queue.queued(self, db, "adjudicator")
                return pushing.push(db, server.client, self._rubric(), round, "adjudicator", items)

    def label_sheet(
        self,
        out: str | os.PathLike[str],
        *,
        adjudicate: bool = False,
        kind: str = "human",
        restart: bool = False,
        force: bool = False,
    ) -> Sheet:
        """Write what still wants labels of this `kind` as .csv or .xlsx, for `import_human`.

        Without `force`, a file that judgekit did not write, or that was changed since, stops this.
        """
        label_files.check_kind(kind)
        sheets.check_name(path := Path(out).expanduser())
        with self._open() as db:
            role = "adjudicator" if adjudicate else "annotator"
            round, items = queue.queued(self, db, role, kind, restart)
            if not (items := [item for item in items if item.lacking]):
                done = "No disagreement is open" if adjudicate else "The sample is fully labelled"
                raise InputError(f"{done}, so no sheet was written.")
            return sheets.write_sheet(db, path, self._rubric(), round, items, kind, force)

    def import_human(
        self,
        source: TableLike,
        *,
        columns: Mapping[str, str] | None = None,
        labels: Mapping[str, object] | None = None,
        replace: bool = False,
        annotator: str | None = None,
        kind: str | None = None,
        encoding: str | None = None,
    ) -> Imported:
        """Add labels from a table (long or wide), a sheet, or an export of Label Studio.

        `annotator` and `kind` are for the rows that have none.
        """
        given = {"annotator": annotator, "kind": kind}
        constants = {name: value for name, value in given.items() if value is not None}
        options = Options(columns or {}, labels or {}, replace, constants=constants)
        with self._open() as db:
            return label_files.import_labels(db, with_encoding(source, encoding), options)
