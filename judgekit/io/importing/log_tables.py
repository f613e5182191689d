"""Turn an evaluation log's records into the tables that an import takes."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from judgekit.cells import as_key
from judgekit.errors import InputError, listed, warn
from judgekit.files.opening import UserFile
from judgekit.io.logs import read_log, row_word
from judgekit.io.table import RawTable, chunked
from judgekit.records import PLACE_COLUMNS
from judgekit.store.database import Database
from judgekit.store.outputs import methods_by_id


def log_tables(
    db: Database,
    file: UserFile,
    log_format: str,
    constants: Mapping[str, str],
    choose: str | None,
    cuts: Mapping[str, float],
) -> Iterator[tuple[RawTable, RawTable, RawTable]]:
    """Chunks of a log's outputs, each with the verdicts and the human labels on them."""

    def raw(frame: pd.DataFrame) -> RawTable:
        headers = {name: name for name in frame}
        return RawTable(str(file), frame, headers, row_word(file, log_format))

    records = read_log(file, log_format, choose=choose)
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
    _ask_for_cuts(file, uncut)


def _cut_at(verdict: Mapping[str, Any], cut: float) -> dict[str, object]:
    """A cut is on the log's own scale. Where lower is better, it works as with --invert."""
    if "inverted_from" not in verdict:
        return {"label": None, "cut": cut}
    score = verdict["inverted_from"]
    return {"label": int(score < cut), "score": score, "cut": cut}


def _ask_for_cuts(file: UserFile, uncut: Mapping[str, bool]) -> None:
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
