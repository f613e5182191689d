"""Turn an evaluation log's records into the tables that an import takes."""

from collections.abc import Iterator, Mapping

import pandas as pd

from judgekit.columns import PLACE_COLUMNS
from judgekit.errors import InputError
from judgekit.readers.cells import as_key
from judgekit.readers.logs import LOG_FORMATS, read_log
from judgekit.readers.opening import UserFile
from judgekit.readers.table import RawTable, chunked


def log_tables(
    file: UserFile, log_format: str, constants: Mapping[str, str], choose: str | None
) -> Iterator[tuple[RawTable, RawTable]]:
    if "method" not in constants:
        raise InputError(
            f"{file} is a log of {log_format}, which does not say what method made it. "
            "Pass --method NAME, such as full_kv or snapkv@256 (in Python, method=)."
        )

    def raw(frame: pd.DataFrame) -> RawTable:
        headers = {name: name for name in frame}
        return RawTable(str(file), frame, headers, LOG_FORMATS[log_format].ROW_WORD)

    records = read_log(file, log_format, choose=choose)
    for chunk in chunked(records, lambda record: sum(len(str(x)) for x in record.output.values())):
        numbers = [record.number for record in chunk]
        rows = [record.output | dict(constants) for record in chunk]
        outputs = pd.DataFrame(rows, numbers, dtype=object)
        parts = [as_key(outputs[name]) for name in PLACE_COLUMNS if name in outputs]
        outputs["id"] = ["/".join(filter(None, names)) for names in zip(*parts, strict=True)]
        named = zip(outputs["id"], chunk, strict=True)
        rows = [{"id": name, **verdict} for name, record in named for verdict in record.verdicts]
        numbers = [record.number for record in chunk for _ in record.verdicts]
        verdicts = pd.DataFrame(rows, numbers, dtype=object)
        yield raw(outputs), raw(verdicts)
