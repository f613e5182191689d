"""Parquet, read with Arrow's `iter_batches`.

A small file can expand to more than a machine's memory. A first pass therefore measures the texts
without expanding them, to enforce the limits and to choose how many rows make a batch.
"""

from collections.abc import Iterator
from typing import IO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from judgekit.errors import InputError
from judgekit.files.opening import MAX_ROW_BYTES, MAX_WHOLE_BYTES, MB, UserFile, too_large
from judgekit.io.schema import Schema
from judgekit.io.table import CHUNK_CHARACTERS, CHUNK_ROWS, RawTable, from_frame, root

# A few kilobytes can describe any number of rows. This is 20 judges on 2.5 million outputs.
MAX_ROWS = 50_000_000
# A context that 13 methods and 3 seeds share expands about 150 times. Far more is no real study.
INFLATED, MAX_INFLATED_BYTES = 500, 1024 * MB
_ROWS_IN_A_PAGE = 1024  # However long they are, as Arrow writes them. A page is unpacked whole.


class _Size(NamedTuple):
    total: int
    longest: int  # Of the text in one row, counting one item for a list.


def read_parquet(file: UserFile, schema: Schema) -> Iterator[RawTable]:
    """The schema's columns of a Parquet file, in chunks."""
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
    whole = pq.ParquetFile(stream, pre_buffer=False, buffer_size=MB)
    names = whole.schema_arrow.names
    paths = [path for path in schema.renames.values() if path not in names and root(path) in names]
    offered = [*names, *paths]
    located = (offered[at] for at in schema.locate(offered, str(file)).values())
    columns = list(dict.fromkeys(root(name) if name in paths else name for name in located))
    if (rows := whole.metadata.num_rows) > MAX_ROWS:
        raise InputError(f"{file} has {rows:,} rows, and the limit is {MAX_ROWS:,}.")
    if not rows:
        yield whole.schema_arrow.empty_table().select(columns)
        return
    # Read as a dictionary, a text that a million rows repeat takes the room of one.
    texts = [leaf.path for leaf in whole.schema if leaf.physical_type == "BYTE_ARRAY"]
    unexpanded = pq.ParquetFile(stream, pre_buffer=False, buffer_size=MB, read_dictionary=texts)
    groups = range(whole.num_row_groups)
    sizes = [_measured(unexpanded, group, columns, file) for group in groups]
    if sum(size.total for size in sizes) > max(MAX_INFLATED_BYTES, stream.seek(0, 2) * INFLATED):
        remedy = f"That holds for a Parquet file that expands over {INFLATED} times."
        raise too_large(f"{file}, once unpacked", MAX_INFLATED_BYTES, remedy)
    for group, size in zip(groups, sizes, strict=True):
        rows = _rows_at_once(size.longest)
        yield from whole.iter_batches(rows, [group], columns, use_threads=False)


def _measured(parquet: pq.ParquetFile, group: int, columns: list[str], file: UserFile) -> _Size:
    """The size of these columns in one row group. A page or value over the limit is refused."""
    described, place = parquet.metadata.row_group(group), f"{file}, row group {group + 1}"
    chunks = [described.column(at) for at in range(described.num_columns)]
    total = longest = 0
    for column in columns:
        own = [one for one in chunks if f"{one.path_in_schema}.".startswith(f"{column}.")]
        unpacked = sum(one.total_uncompressed_size for one in own)
        mean = unpacked // max(described.num_rows, 1)
        is_inflated = unpacked > INFLATED * sum(one.total_compressed_size for one in own)
        if is_inflated and min(unpacked, mean * _ROWS_IN_A_PAGE) > MAX_WHOLE_BYTES:
            raise too_large(f"{place}, a page of {column}", MAX_WHOLE_BYTES)
        batches = parquet.iter_batches(_rows_at_once(mean), [group], [column], use_threads=False)
        sizes = [_size_of(batch.column(0)) for batch in batches]
        if (value := max((size.longest for size in sizes), default=0)) > MAX_ROW_BYTES:
            raise too_large(f"{place}, a value of {column}", MAX_ROW_BYTES)
        total, longest = total + sum(size.total for size in sizes), longest + max(value, mean)
    return _Size(total, longest)


def _size_of(values: pa.Array) -> _Size:
    if pa.types.is_struct(values.type):
        sizes = [_size_of(field) for field in values.flatten()]
        return _Size(sum(size.total for size in sizes), sum(size.longest for size in sizes))
    if pa.types.is_nested(values.type):
        return _size_of(values.values)
    try:
        if pa.types.is_dictionary(values.type):
            lengths = pc.binary_length(values.dictionary).take(values.indices)
        else:
            lengths = pc.binary_length(values)
    except pa.ArrowNotImplementedError:  # A number or a date.
        return _Size(0, 0)
    return _Size(pc.sum(lengths).as_py() or 0, pc.max(lengths).as_py() or 0)


def _rows_at_once(row_bytes: int) -> int:
    return min(max(CHUNK_CHARACTERS // max(row_bytes, 1), 1), CHUNK_ROWS)
