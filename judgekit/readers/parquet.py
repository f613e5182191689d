"""Parquet, in batches whose size follows from what the values expand to."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from judgekit.errors import InputError
from judgekit.readers.opening import MAX_ROW_BYTES, UserFile, too_large
from judgekit.readers.schema import Schema
from judgekit.readers.table import CHUNK_CHARACTERS, CHUNK_ROWS, RawTable, from_frame

# A few kilobytes can describe any number of rows. This is 20 judges on 2.5 million outputs.
MAX_ROWS = 50_000_000


def read_parquet(file: UserFile, schema: Schema) -> Iterator[RawTable]:
    with file.seekable() as stream:
        try:
            first = 1
            for batch in _batches(stream, file, schema):
                frame = batch.to_pandas(ignore_metadata=True, integer_object_nulls=True)
                frame.index += first
                first += len(frame)
                yield from_frame(frame, str(file), schema, "row")
        except MemoryError:  # Arrow's is one of its exceptions too, but says nothing of the file.
            raise
        except pa.ArrowException as error:
            raise InputError(f"{file} is not a readable Parquet file ({error}).") from None


def _batches(stream: IO[bytes], file: UserFile, schema: Schema) -> Iterator[pa.RecordBatch]:
    whole = pq.ParquetFile(stream, pre_buffer=False, buffer_size=2**20)
    names = whole.schema_arrow.names
    columns = list(dict.fromkeys(names[at] for at in schema.locate(names, str(file)).values()))
    if (rows := whole.metadata.num_rows) > MAX_ROWS:
        raise InputError(f"{file} has {rows:,} rows, and the limit is {MAX_ROWS:,}.")
    if not rows:
        yield whole.schema_arrow.empty_table().select(columns)
        return
    texts = [leaf.path for leaf in whole.schema if leaf.physical_type == "BYTE_ARRAY"]
    # Read as a dictionary, a text that a million rows repeat takes the room of one.
    unexpanded = pq.ParquetFile(stream, pre_buffer=False, buffer_size=2**20, read_dictionary=texts)
    first = 1
    for group in range(whole.num_row_groups):
        longest = _longest_row(unexpanded, group, columns, f"{file}, in the rows from {first:,} on")
        first += whole.metadata.row_group(group).num_rows
        yield from whole.iter_batches(_rows_at_once(longest), [group], columns, use_threads=False)


def _longest_row(file: pq.ParquetFile, group: int, columns: list[str], place: str) -> int:
    """No less than the text in any one row of the group, counting one item for a list."""
    described = file.metadata.row_group(group)
    mean = described.total_byte_size // max(described.num_rows, 1)
    if mean > MAX_ROW_BYTES and _mean_of(described, columns) > MAX_ROW_BYTES:
        raise too_large(f"{place}, a row", MAX_ROW_BYTES)
    longest = 0
    for column in columns:
        batches = file.iter_batches(_rows_at_once(mean), [group], [column], use_threads=False)
        value = max((_longest_value(batch.column(0)) for batch in batches), default=0)
        if value > MAX_ROW_BYTES:
            raise too_large(f"{place}, a value of {column}", MAX_ROW_BYTES)
        longest += value
    return max(longest, mean)


def _mean_of(described: pq.RowGroupMetaData, columns: list[str]) -> int:
    chunks = map(described.column, range(described.num_columns))
    used = [one for one in chunks if one.path_in_schema.partition(".")[0] in columns]
    return sum(one.total_uncompressed_size for one in used) // max(described.num_rows, 1)


def _longest_value(values: pa.Array) -> int:
    if pa.types.is_dictionary(values.type):
        return _longest_value(values.dictionary)
    if pa.types.is_struct(values.type):
        return sum(map(_longest_value, values.flatten()))
    if pa.types.is_nested(values.type):
        return _longest_value(values.values)
    try:
        return pc.max(pc.binary_length(values)).as_py() or 0
    except pa.ArrowNotImplementedError:  # A number or a date.
        return 0


def _rows_at_once(row_bytes: int) -> int:
    return min(max(CHUNK_CHARACTERS // max(row_bytes, 1), 1), CHUNK_ROWS)
