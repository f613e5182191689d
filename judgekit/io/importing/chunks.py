"""A file's outputs in chunks, whether it is a table or a log."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from judgekit.cells import as_text
from judgekit.errors import InputError, listed, quoted, warn
from judgekit.files.opening import UserFile
from judgekit.grading.options import options_in
from judgekit.io import TableLike, parsing
from judgekit.io.importing.log_tables import log_tables
from judgekit.io.importing.naming import Namer, import_schema
from judgekit.io.importing.options import Options
from judgekit.io.logs import LOG_FORMATS, detect_log
from judgekit.io.logs.common import listed_texts, with_options
from judgekit.io.schema import schemas_with
from judgekit.io.sources import stream_table
from judgekit.io.table import RawTable
from judgekit.store.database import Database


def output_chunks(
    db: Database, source: TableLike, options: Options
) -> Iterator[tuple[RawTable, RawTable | None, RawTable | None]]:
    """Outputs, each chunk with the verdicts and the human labels that a log holds on it."""
    formats = ("table", *LOG_FORMATS)
    if options.format not in (None, *formats):
        raise InputError(f"format must be one of {listed(formats)}, not {quoted(options.format)}.")
    found = (options.format or detect_log(source)) if isinstance(source, UserFile) else None
    if isinstance(source, UserFile) and found in LOG_FORMATS:
        if options.columns:
            warn([f"--column has no effect: {source} is read in the format {found}."])
        given = options.constants, options.filter, options.cuts or {}
        yield from log_tables(db, source, str(found), *given)
        return
    if options.filter is not None:
        warn(["--filter has no effect: it is for lm-eval logs, and this is read as a table."])
    if options.format in LOG_FORMATS:
        warn(["format has no effect on a DataFrame."])
    warn(parsing.unused_mappings(options.columns, ["outputs"]))
    columns = {ours: theirs for ours, theirs in options.columns.items() if ours != "options"}
    schema, namer = import_schema(schemas_with(columns)["outputs"], options.constants), Namer()
    if "options" in options.columns:
        schema = replace(schema, renames={**schema.renames, "options": options.columns["options"]})
    for table in stream_table(source, schema):
        parsing.check_mappings_used(options.columns, {"outputs": table})
        table.frame = table.frame.assign(**options.constants)
        table.headers |= {name: name for name in options.constants}
        # In a table with ids, a column that happens to have this name has always been ignored.
        if "options" in table.frame and ("options" in options.columns or "id" not in table.frame):
            table.frame = table.frame.assign(question=_with_options(table))
            table.headers.setdefault("question", "question")
        if "id" not in table.frame and len(table.frame):
            namer.name(table)
        yield table, None, None


def _with_options(table: RawTable) -> list[str]:
    """Judges and annotators need them as much as the grader does."""
    if "question" in table.frame:
        parsing.refuse_objects(table, "question")
    questions = as_text(table.frame.get("question", pd.Series("", table.frame.index)))
    cells = zip(questions, as_text(table.frame["options"]), strict=True)
    return [
        question if options_in(question) else with_options(question, listed_texts(options))
        for question, options in cells
    ]
