"""Find the encoding of a text file."""

import codecs
from pathlib import Path

from judgekit.errors import InputError

FALLBACK = "cp1252"

# UTF-32's marks come first, because one of them begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


def find_encoding(path: Path) -> str:
    """An encoding in which the whole file decodes."""
    with path.open("rb") as file:
        start = file.read(4096)
    candidates = [encoding for mark, encoding in _MARKS if start.startswith(mark)][:1]
    if not candidates and start.count(0) > len(start) / 4:
        candidates = ["utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"]
    lines = []
    for encoding in candidates or ["utf-8", FALLBACK]:
        line = _first_bad_line(path, encoding)
        if line is None:
            return encoding
        lines.append(line)
    raise InputError(f"{path}, line {lines[0]}: these bytes are not text. Save the file as UTF-8.")


def _first_bad_line(path: Path, encoding: str) -> int | None:
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    with path.open("rb") as file:
        while True:
            block = file.read(1 << 20)
            try:
                line += decoder.decode(block, final=not block).count("\n")
            except UnicodeDecodeError as error:
                return line + error.object[: error.start].count(b"\n")
            if not block:
                return None
