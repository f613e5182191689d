"""Members of a zip file, including the zstd ones that Python reads only from 3.14."""

import lzma
import struct
import zlib
from pathlib import Path
from zipfile import BadZipFile, ZipFile, ZipInfo

import pyarrow as pa

from judgekit.errors import InputError

_ZSTD = 93
_LOCAL_HEADER = struct.Struct("<26xHH")  # The lengths of the name and of the extra field.

# What zipfile and the codecs raise on damaged bytes. RuntimeError covers encrypted members.
DAMAGE = (
    *(BadZipFile, EOFError, OSError, OverflowError, RuntimeError, ValueError),
    *(lzma.LZMAError, struct.error, zlib.error, pa.ArrowException),
)


def read_member(path: Path, archive: ZipFile, name: str, where: str) -> bytes:
    member = archive.getinfo(name)
    try:
        return _unzstd(path, member) if member.compress_type == _ZSTD else archive.read(member)
    except DAMAGE as error:
        raise InputError(f"{where}: cannot unpack it ({error}). The log is damaged.") from None


def _unzstd(path: Path, member: ZipInfo) -> bytes:
    with path.open("rb") as file:
        file.seek(member.header_offset)
        file.seek(sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))), 1)
        packed = file.read(min(member.compress_size, path.stat().st_size))
    # A stream, because a large member has several frames.
    with pa.CompressedInputStream(pa.BufferReader(packed), "zstd") as stream:
        data: bytes = stream.read(member.file_size)
    if zlib.crc32(data) != member.CRC:
        raise BadZipFile("its checksum is wrong")
    return data
