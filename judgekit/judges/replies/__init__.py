"""Read a verdict from a reply that ended normally. Anything doubtful is no verdict."""

from collections.abc import Collection
from typing import NamedTuple, Self

from judgekit.config.judges import JudgeConfig
from judgekit.judges.records import Reply
from judgekit.judges.replies.as_json import read_json
from judgekit.judges.replies.as_words import read_pattern, read_words
from judgekit.thinking import Own

# Raise it when replies would be read differently. The stored ones are then read again.
VERSION = 3


class Reading(NamedTuple):
    """How a judge's replies are read: by its own pattern or words, or else as our JSON."""

    valid_words: Collection[str] = ()
    invalid_words: Collection[str] = ()
    pattern: str | None = None
    version: int = VERSION
    thinking: Own = ()

    @classmethod
    def of(cls, judge: JudgeConfig) -> Self:
        return cls(
            judge.valid_words, judge.invalid_words, judge.pattern, VERSION, judge.thinking or ()
        )

    @property
    def is_json(self) -> bool:
        return not (self.pattern or self.valid_words)

    def read(self, text: str, failures: Collection[str]) -> Reply:
        if self.is_json:
            return read_json(text, failures, self.thinking)
        words = dict.fromkeys(self.valid_words, True) | dict.fromkeys(self.invalid_words, False)
        if self.pattern:
            return read_pattern(text, self.pattern, words, self.thinking)
        return read_words(text, words, self.thinking)
