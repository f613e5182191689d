"""Tell a file of `judgekit generate --shard` from a table."""

import os
from codecs import BOM_UTF8

from judgekit.files.opening import UserFile

HEADER = b'{"judgekit_shard": 1}\n'


def is_shard_file(source: object) -> bool:
    if not isinstance(source, str | os.PathLike) or not (file := UserFile.of(source)).is_regular:
        return False
    return file.start(100).removeprefix(BOM_UTF8).partition(b"\n")[0].strip() == HEADER.strip()
