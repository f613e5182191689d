"""Read JSON one value at a time, so that a list of any length can stand on one line."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from judgekit.errors import InputError, quoted
from judgekit.readers.opening import MB, too_large

_SPACE = re.compile(r"[\s\ufeff]*")
_DECODER = json.JSONDecoder(strict=False)
_LONGEST_TOKEN = 20  # A fault this near the end of what has been read may only be a cut.


class Value(NamedTuple):
    line: int
    content: Any
    size: int


class JsonStream:
    def __init__(self, file: IO[str], source: str) -> None:
        self._file, self._source = file, source
        self._text, self._at, self._line = "", 0, 1

    def next_character(self) -> str:
        """After any space. It is empty at the end of the file."""
        while True:
            self._advance(_SPACE.match(self._text, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read(MB):
                return self._text[self._at : self._at + 1]

    def value(self, limit: int) -> Value:
        self.next_character()
        while True:
            try:
                content, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                may_be_cut = error.msg.startswith("Unterminated") or self._is_near_end(error.pos)
                if not (may_be_cut and self._read_more(limit)):
                    raise self._fault(error.msg, error.pos) from None
            except (RecursionError, ValueError) as error:
                raise InputError(f"{self._place}: cannot read this JSON ({error}).") from None
            else:
                if end - self._at > limit:
                    raise too_large(self._place, limit)
                found = Value(self._line, content, end - self._at)
                self._advance(end)
                return found

    def items(self, limit: int) -> Iterator[Value]:
        """Those of the list that begins at the next character."""
        self._skip("[")
        while self.next_character() != "]":
            yield self.value(limit)
            if self.next_character() != "]":
                self._skip(",")
                if self.next_character() == "]":
                    raise self._fault("Expecting value", self._at)
        self._skip("]")
        if self.next_character():
            raise self._fault("Expecting the end of the file after a list", self._at)

    @property
    def _place(self) -> str:
        return f"{self._source}, line {self._line}"

    def _skip(self, character: str) -> None:
        if self.next_character() != character:
            raise self._fault(f"Expecting {character!r}", self._at)
        self._at += 1

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _is_near_end(self, position: int) -> bool:
        return len(self._text) - position < _LONGEST_TOKEN

    def _read_more(self, limit: int) -> bool:
        held = len(self._text) - self._at
        if held > limit:
            raise too_large(self._place, limit, "Give each row a line of its own (JSON Lines).")
        return self._read(min(max(held, MB), limit + 1 - held))

    def _read(self, size: int) -> bool:
        if more := self._file.read(size):
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _fault(self, cause: str, position: int) -> InputError:
        failed = self._line + self._text.count("\n", self._at, position)
        begun = f" in the value that begins on line {self._line}" if failed > self._line else ""
        return InputError(
            f"{self._source}, line {failed}: not valid JSON{begun} ({cause}: "
            f"{quoted(self._text[position : position + 30])})."
        )
