"""Open a user's file: unpacked, decoded, and within the limits."""

import codecs
import io
import json
import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Self, TypeVar

import chardet
from xopen import xopen

from judgekit.errors import InputError, quoted, warn

MB = 2**20
MAX_FILE_BYTES = 4096 * MB
MAX_ROW_BYTES = 16 * MB
MAX_WHOLE_BYTES = 128 * MB  # Of what cannot be read row by row, such as one JSON object.
PACKED = (".gz", ".zst", ".bz2", ".xz")
ZIP_MARK, PARQUET_MARK = b"PK\x03\x04", b"PAR1"

_NAME_IT = (
    "name its encoding with --encoding (in Python or under [[tasks]], encoding=), "
    "or save it as UTF-8"
)
_SAMPLE_BYTES = 200_000
_CONTEXT_BYTES = 64  # A few plain lines help chardet with a lone accent.
_ASCII = bytes(range(1, 128))
_JSON_ENDINGS = (".json", ".jsonl", ".ndjson")
# Stands for bytes that do not decode. No text that decodes holds half of a surrogate pair.
_BAD, _MARK_BAD = "\udc80", "judgekit-mark"
codecs.register_error(_MARK_BAD, lambda error: (_BAD, error.end))

Source = TypeVar("Source")


class UserFile(os.PathLike[str]):
    """A path with its encoding, if the user gave one. It can be opened many times."""

    def __init__(self, path: str | os.PathLike[str], encoding: str | None = None) -> None:
        self.path = Path(path).expanduser()
        self.given_encoding = encoding and _codec(encoding)
        self.warnings: list[str] = []

    @classmethod
    def of(cls, source: str | os.PathLike[str]) -> Self:
        return source if isinstance(source, cls) else cls(source)

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__

    @property
    def is_regular(self) -> bool:
        """Looking into a pipe would take its first rows from whoever reads it next."""
        return os.path.isfile(self.path)  # noqa: PTH113  (Path.is_file can raise)

    @property
    def is_text(self) -> bool:
        return self.start(4) not in (ZIP_MARK, PARQUET_MARK)

    @property
    def suffix(self) -> str:
        name = Path(self.path.name.lower())
        return (name.with_suffix("") if name.suffix in PACKED else name).suffix

    def start(self, size: int) -> bytes:
        with self._unpacked() as stream:
            return self._read(stream, size)

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """For the formats that are not text: Parquet, workbooks and Inspect's logs."""
        if self.given_encoding:
            self._warn(f"--encoding has no effect on {self}, which is not a text file.")
        with self._binary() as stream:
            if not self._is_packed:
                yield stream
                return
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(stream, copy)
                copy.seek(0)
                yield copy

    @contextmanager
    def text(self, newline: str | None = None) -> Iterator[IO[str]]:
        try:
            with self._binary() as stream:
                yield io.TextIOWrapper(stream, self.encoding, newline=newline)
        except UnicodeError:
            raise InputError(
                f"{self}, line {self._first_bad_line()}: these bytes are not text in "
                f"{self.encoding.removesuffix('-sig')}. Mend that line, or {_NAME_IT}."
            ) from None

    def whole_text(self) -> str:
        with self.text() as file:
            if len(text := file.read(MAX_WHOLE_BYTES + 1)) > MAX_WHOLE_BYTES:
                raise too_large(str(self), MAX_WHOLE_BYTES)
        return text

    def start_of_text(self, size: int) -> str:
        """To tell a format by. A fault in it is left for the reader to report."""
        return self.start(size).decode(self.encoding, "replace")

    def lines(self, newline: str | None = None) -> Iterator[str]:
        with self.text(newline) as file:
            for number, line in enumerate(iter(partial(file.readline, MAX_ROW_BYTES + 1), ""), 1):
                if len(line) > MAX_ROW_BYTES:
                    raise too_large(f"{self}, line {number}", MAX_ROW_BYTES)
                yield line

    def byte_lines(self) -> Iterator[bytes]:
        with self._binary() as stream:
            read = partial(stream.readline, MAX_WHOLE_BYTES + 1)
            for number, line in enumerate(iter(read, b""), 1):
                if len(line) > MAX_WHOLE_BYTES:
                    raise too_large(f"{self}, line {number}", MAX_WHOLE_BYTES)
                yield line

    @cached_property
    def is_json(self) -> bool:
        """By its ending, or because it opens as an object or a list of objects does."""
        start = self.start(4096)
        opening = "".join(start.decode(json.detect_encoding(start), "replace").split())
        return opening.startswith(('{"', "[{")) or self.suffix in _JSON_ENDINGS

    @cached_property
    def encoding(self) -> str:
        """The user's choice. Otherwise JSON is Unicode, and chardet decides for other text."""
        if self.is_json and not self.given_encoding:
            return json.detect_encoding(self.start(4))
        sample = self._lines_beyond_ascii()
        detected = chardet.detect(sample, prefer_superset=True, compat_names=False)
        # chardet names no encoding for text with many control characters.
        found = detected["encoding"] or "utf-8"
        if not sample.isascii():
            self._say_how_it_is_read(found, sample)
        return self.given_encoding or found

    def _lines_beyond_ascii(self) -> bytes:
        """The first lines that show the encoding. Many plain ones would drown them out."""
        sample = bytearray()
        with self._binary() as stream:
            while len(sample) <= _SAMPLE_BYTES and (block := stream.read(_SAMPLE_BYTES)):
                block += stream.readline(MAX_ROW_BYTES)
                for line in () if _is_plain(block) else block.splitlines(keepends=True):
                    if len(sample) < _CONTEXT_BYTES or not _is_plain(line):
                        # A very long line may be plain for more than chardet reads of it.
                        plain_start = len(line) - len(line.lstrip(_ASCII))
                        sample += line[max(0, plain_start - 4096) :]
        return bytes(sample)

    def _say_how_it_is_read(self, found: str, sample: bytes) -> None:
        if given := self.given_encoding:
            if found.startswith("utf-8") and not given.startswith("utf"):
                self._warn(f"{self} holds UTF-8 text, which --encoding {given} garbles.")
        elif not found.startswith("utf"):
            # A passage could show an annotator's name, and warnings appear in the report.
            counts = Counter(re.findall(r"[^\0-\x7f]", sample.decode(found, "replace")))
            commonest = " ".join(sorted(character for character, _ in counts.most_common(10)))
            name = re.sub(r"^cp(125\d)$", r"Windows-\1", found)
            self._warn(
                f"{self} is not Unicode, and was read as {name}. If it should not hold the "
                f"characters {quoted(commonest)}, {_NAME_IT}."
            )

    def _first_bad_line(self) -> int:
        number = 1
        # UTF-16 without its mark fails at once.
        with suppress(UnicodeError), self._binary() as stream:
            file = io.TextIOWrapper(stream, self.encoding, _MARK_BAD)
            for line in iter(partial(file.readline, MB), ""):
                if _BAD in line:
                    break
                number += line.endswith("\n")
        return number

    @contextmanager
    def _binary(self) -> Iterator[IO[bytes]]:
        with self._unpacked() as stream:
            if self._is_packed and self._unpacked_size > MAX_FILE_BYTES:
                raise too_large(f"{self}, once unpacked", MAX_FILE_BYTES)
            yield stream

    @cached_property
    def _is_packed(self) -> bool:
        with self._unpacked() as stream:
            return not isinstance(getattr(stream, "raw", None), io.FileIO)

    @cached_property
    def _unpacked_size(self) -> int:
        """Counted, no further than the limit, before any row is parsed. It also finds damage."""
        size = 0
        with self._unpacked() as stream:
            while size <= MAX_FILE_BYTES and (block := self._read(stream, MB)):
                size += len(block)
        return size

    @contextmanager
    def _unpacked(self) -> Iterator[IO[bytes]]:
        try:
            if self.path.exists() and not self.path.is_file():
                raise InputError(f"{self} is not a regular file. Name one saved file.")
            # Without a name, xopen goes by content. Browsers unpack a file and keep its ending.
            with (
                self.path.open("rb") as named,
                open(named.fileno(), "rb", closefd=False) as nameless,
                xopen(nameless, "rb", threads=0) as stream,
            ):
                yield stream
        except OSError as error:
            raise InputError(f"Cannot read {self}: {error.strerror or error}.") from None

    def _read(self, stream: IO[bytes], size: int) -> bytes:
        try:
            return stream.read(size)
        except Exception as error:  # Each unpacking library has kinds of its own.
            raise InputError(f"Cannot read {self}: {error}. Was it cut short?") from None

    def _warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)


def with_encoding(source: Source, encoding: str | None) -> Source | UserFile:
    if isinstance(source, str | os.PathLike):
        return UserFile(source, encoding)
    if encoding:
        warn(["encoding has no effect on a DataFrame."])
    return source


def too_large(place: str, limit: int, remedy: str = "") -> InputError:
    size = f"{limit // (1024 * MB)} GB" if limit >= 1024 * MB else f"{limit / MB:g} MB"
    return InputError(f"{place}: this is larger than the limit of {size}. {remedy}".strip())


def _is_plain(data: bytes) -> bool:
    """Whether it reads alike in UTF-8 and every legacy encoding. UTF-16 is full of zero bytes."""
    return data.isascii() and data.count(0) < len(data) / 8


def _codec(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)  # Python also has codecs that are not for text.
    except (LookupError, TypeError, ValueError):
        raise InputError(
            f"There is no encoding {quoted(name)}. Use a name such as utf-8, cp1252 or gb18030."
        ) from None
    # A byte order mark is no part of the text.
    return {"utf-8": "utf-8-sig"}.get(codecs.lookup(name).name, codecs.lookup(name).name)
