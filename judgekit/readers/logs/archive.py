"""Members of a zip file, including those packed with zstd."""

import zlib
from copy import copy
from typing import IO
from zipfile import ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from xopen import xopen

from judgekit.errors import InputError
from judgekit.readers.opening import MAX_WHOLE_BYTES, too_large

_ZSTD = 93


def read_member(archive: ZipFile, name: str, where: str) -> bytes:
    member = archive.getinfo(name)
    if member.file_size > MAX_WHOLE_BYTES:
        raise too_large(where, MAX_WHOLE_BYTES)
    try:
        with _opened(archive, member) as stream:
            content = stream.read(member.file_size)
        if zlib.crc32(content) != member.CRC:
            raise BadZipFile("its checksum is wrong")
    except Exception as error:  # Damage surfaces as almost any exception.
        raise InputError(f"{where}: cannot unpack it ({error}). The log is damaged.") from None
    return content


def _opened(archive: ZipFile, member: ZipInfo) -> IO[bytes]:
    if member.compress_type != _ZSTD:
        return archive.open(member)
    # zipfile, also as backports.zstd has it, stops after the first of a member's several frames.
    packed = copy(member)
    packed.compress_type, packed.file_size = ZIP_STORED, member.compress_size
    del packed.CRC
    return xopen(archive.open(packed), "rb", threads=0, format="zst")
