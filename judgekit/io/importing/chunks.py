"""An import's options, and a file's outputs in chunks, whether it is a table or a log.

Outputs that come without ids are given some here.
"""

import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple

import pandas as pd

from judgekit.cells import as_key, as_text
from judgekit.errors import InputError, listed, quoted, warn
from judgekit.files.opening import UserFile
from judgekit.grading.options import options_in
from judgekit.hashing import digest
from judgekit.io import TableLike, parsing
from judgekit.io.logs import LOG_FORMATS, detect_log, read_log, row_word
from judgekit.io.logs.common import listed_texts, numbered, with_options
from judgekit.io.schema import Schema, schemas_with
from judgekit.io.sources import stream_table
from judgekit.io.table import RawTable, chunked
from judgekit.ratings import BINARY, Scale
from judgekit.records import PLACE_COLUMNS
from judgekit.store.database import Database
from judgekit.store.outputs import methods_by_id


class ImportOptions(NamedTuple):
    """How one table is read. The `import_` methods of `Study` describe these for users.

    Attributes:
        columns: From our name for a column to the file's.
        labels: The user's own words for the levels of the scale.
        replace: Overwrite the stored rows that differ from the file's.
        constants: A value for every row of some columns, such as `method`.
        invert: The judges whose ratings run from the best to the worst.
        cuts: By judge, the least score that is valid.
        thought_opened: Whether the prompts opened a thought. By default the outputs tell.
        format: `table`, or a format of logs. By default the content tells.
        filter: Which of an lm-eval log's filters to take.
        grader, tokenizer: By default the study's.
        rater_columns: The judges' or the annotators' columns in a wide table.
        scale: The levels that the raters could give.
        swapped: For a judge of pairs, the column of its verdicts when b was shown first.
        baseline: The study's, which is the b of all its pairs.
    """

    columns: Mapping[str, str] = MappingProxyType({})
    labels: Mapping[str, object] = MappingProxyType({})
    replace: bool = False
    constants: Mapping[str, str] = MappingProxyType({})
    invert: Collection[str] = ()
    cuts: Mapping[str, float] | None = None
    thought_opened: bool | None = None
    format: str | None = None
    filter: str | None = None
    grader: str | None = None
    tokenizer: str | None = None
    rater_columns: Collection[str] = ()
    scale: Scale = BINARY
    swapped: Mapping[str, str] = MappingProxyType({})
    baseline: str | None = None


def output_chunks(
    db: Database, source: TableLike, options: ImportOptions
) -> Iterator[tuple[RawTable, RawTable | None, RawTable | None]]:
    """Outputs, each chunk with the verdicts and the human labels that a log holds on it."""
    formats = ("table", *LOG_FORMATS)
    if options.format not in (None, *formats):
        raise InputError(f"format must be one of {listed(formats)}, not {quoted(options.format)}.")
    found = (options.format or detect_log(source)) if isinstance(source, UserFile) else None
    if isinstance(source, UserFile) and found in LOG_FORMATS:
        if options.columns:
            warn([f"--column has no effect: {source} is read in the format {found}."])
        yield from _log_tables(db, source, str(found), options)
        return
    if options.filter is not None:
        warn(["--filter has no effect: it is for lm-eval logs, and this is read as a table."])
    if options.format in LOG_FORMATS:
        warn(["format has no effect on a DataFrame."])
    warn(parsing.unused_mappings(options.columns, ["outputs"]))
    columns = {ours: theirs for ours, theirs in options.columns.items() if ours != "options"}
    schema, namer = _import_schema(schemas_with(columns)["outputs"], options.constants), _Namer()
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
    """Each question followed by its options, which judges, annotators and the grader need."""
    if "question" in table.frame:
        parsing.refuse_objects(table, "question")
    questions = as_text(table.frame.get("question", pd.Series("", table.frame.index)))
    cells = zip(questions, as_text(table.frame["options"]), strict=True)
    return [
        question if options_in(question) else with_options(question, listed_texts(options))
        for question, options in cells
    ]


@dataclass(frozen=True)
class _ImportSchema(Schema):
    """An import's outputs need no id, and no method if a flag gives it."""

    has_key: ClassVar[bool] = False

    def fit(self, header: Sequence[object]) -> int:
        found = self.matches(header)
        return len(found.keys() & {"id", "method"}) + bool(found.keys() & {"output", "length"})

    @property
    def key(self) -> str:
        return "id"

    @property
    def perfect_fit(self) -> int:
        return len(self.needed) + 1

    def advice(self, column: str) -> str:
        return f"{super().advice(column)} Or give every row one with --{column} NAME."


def _import_schema(schema: Schema, constants: Collection[str]) -> _ImportSchema:
    """The outputs' schema, without the need for columns that are given as constants."""
    needed = () if "method" in constants else ("method",)
    optional = tuple(name for name in (*schema.columns, "options") if name not in needed)
    return _ImportSchema(**vars(replace(schema, needed=needed, optional=optional)))


class _Namer:
    """Makes ids from the method, model, task, seed and question, whatever the rows' order."""

    def __init__(self) -> None:
        self.rows, self.seen = Counter[str](), Counter[str]()

    def name(self, table: RawTable) -> None:
        """Add the column `id` to one chunk. A repeated id gets -2, -3 and so on."""
        frame = table.frame
        parts = [as_key(frame[x]) for x in ("method", "model", "task", "seed") if x in frame]
        places = ["/".join(filter(None, names)) for names in zip(*parts, strict=True)]
        if table.has_values("question_id"):
            questions = as_key(frame["question_id"]).tolist()
        elif table.has_values("question"):
            questions = [digest(text.split())[:12] for text in as_text(frame["question"])]
        else:  # Then each method's rows are taken to be in the same order.
            questions = []
            for place in places:
                self.rows[place] += 1
                questions.append(str(self.rows[place]))
            frame = frame.assign(question_id=questions)
        pairs = zip(places, questions, strict=True)
        ids = [numbered(f"{place}/{question}", self.seen) for place, question in pairs]
        table.frame = frame.assign(id=pd.array(ids, dtype="str"))
        table.headers = {name: name for name in table.frame} | table.headers


def _log_tables(
    db: Database, file: UserFile, log_format: str, options: ImportOptions
) -> Iterator[tuple[RawTable, RawTable, RawTable]]:
    """Chunks of a log's outputs, each with the verdicts and the human labels on them."""

    def raw(frame: pd.DataFrame) -> RawTable:
        headers = {name: name for name in frame}
        return RawTable(str(file), frame, headers, row_word(file, log_format))

    constants, cuts = options.constants, options.cuts or {}
    records = read_log(file, log_format, choose=options.filter)
    systems = set[object]()
    uncut: dict[str, bool] = {}  # Judges whose scores need a cut, and whether lower is better.
    for chunk in chunked(records, lambda record: sum(len(str(x)) for x in record.output.values())):
        rows = [{"method": record.output.get("system")} | record.output for record in chunk]
        systems.update(row.get("system") for row in rows)
        _check_methods(file, log_format, constants, rows, len(systems))
        outputs = pd.DataFrame(rows, [record.number for record in chunk], dtype=object)
        outputs = outputs.assign(**constants)
        outputs["id"] = _ids(db, outputs)
        named = list(zip(outputs["id"], chunk, strict=True))
        rows = [{"id": name, **verdict} for name, record in named for verdict in record.verdicts]
        for row in rows:
            if (judge := str(row["judge"])) in cuts and pd.notna(row["score"]):
                row |= _cut_at(row, cuts[judge])
            elif log_format == "ragas" and row["label"] is None and judge not in cuts:
                uncut[judge] = "inverted_from" in row
        numbers = [record.number for record in chunk for _ in record.verdicts]
        verdicts = pd.DataFrame(rows, numbers, dtype=object)
        rows = [{"id": name, **label} for name, record in named for label in record.labels]
        numbers = [record.number for record in chunk for _ in record.labels]
        yield raw(outputs), raw(verdicts), raw(pd.DataFrame(rows, numbers, dtype=object))
    if options.scale.is_binary:
        _ask_for_cuts(file, uncut)


def _cut_at(verdict: Mapping[str, Any], cut: float) -> dict[str, object]:
    """A cut is on the log's own scale. Where lower is better, it works as with --invert."""
    if "inverted_from" not in verdict:
        return {"label": None, "cut": cut}
    score = verdict["inverted_from"]
    return {"label": int(score < cut), "score": score, "cut": cut}


def _ask_for_cuts(file: UserFile, uncut: Mapping[str, bool]) -> None:
    """Warn of the judges whose scores gave no verdict. `uncut` says if lower is better."""
    for lower_is_better, bound, example in ((False, "valid", 1), (True, "invalid", 0.5)):
        if judges := sorted(judge for judge in uncut if uncut[judge] == lower_is_better):
            warn(
                [
                    f"{file}: the scores of {listed(judges)} give no verdict without a cut. "
                    f"Import it again with the lowest score that is {bound}, as in "
                    f"--cut {shlex.quote(f'{judges[0]}={example}')}."
                ]
            )


def _check_methods(
    file: UserFile,
    log_format: str,
    constants: Mapping[str, str],
    rows: list[dict[str, object]],
    systems: int,
) -> None:
    """A log that holds several systems names them. Any other needs --method."""
    if "method" not in constants and not all(row["method"] for row in rows):
        raise InputError(
            f"{file} is a log in the format {log_format}, which does not say what method made it. "
            "Pass --method NAME, such as full_kv or snapkv@256 (in Python, method=)."
        )
    if "method" in constants and systems > 1:
        raise InputError(
            f"{file} holds several providers or prompts. Leave out --method, and each is a method."
        )


def _ids(db: Database, outputs: pd.DataFrame) -> list[str]:
    """A log's own ids are kept, unless another method of the study already has them."""
    if "id" not in outputs:
        parts = [as_key(outputs[name]) for name in PLACE_COLUMNS if name in outputs]
        return ["/".join(filter(None, names)) for names in zip(*parts, strict=True)]
    own, methods = as_key(outputs["id"]).tolist(), as_key(outputs["method"]).tolist()
    taken, pairs = methods_by_id(db, own), zip(own, methods, strict=True)
    return [id if taken.get(id, method) == method else f"{method}/{id}" for id, method in pairs]
