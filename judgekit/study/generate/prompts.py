"""The words around a task's questions, read from a versioned file."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from string import Template
from typing import NamedTuple

from judgekit.assets import asset
from judgekit.errors import InputError, listed, warn

# A name without a version always means the same file, so that an upgrade regenerates nothing.
_SHORT_NAMES = {name: f"{name}.v1" for name in ("plain", "math", "choice", "medcalc", "rag")}
_EATEN_BACKSLASH = re.compile(r"[\b\f]|\t(?:imes|ext|heta)\b|\right\b")


class TaskPrompt(NamedTuple):
    user: str
    system: str | None = None

    @property
    def shows_passages(self) -> bool:
        return "passages" in Template(self.user).get_identifiers()

    def filled(self, question: str, passages: str) -> str:
        """One pass, so that a `$` in a question stays as it is."""
        return Template(self.user).safe_substitute(question=question, passages=passages).strip()


def load_prompt(name: str, folder: Path) -> TaskPrompt:
    """`name` is one of ours, or the path of a file relative to the study's folder."""
    ours = {path.stem: path for path in asset("prompts/tasks").glob("*.toml")}
    path = ours.get(_SHORT_NAMES.get(name, name), folder / Path(name).expanduser())
    try:
        keys = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"Cannot read the prompt {path}: {error.strerror}. "
            f"judgekit's own are {listed(_SHORT_NAMES)}."
        ) from None
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    is_text = all(isinstance(value, str) for value in keys.values())
    if not (is_text and keys.keys() - {"system"} == {"user"}):
        raise InputError(f"{path} needs the text `user`, may have `system`, and nothing else.")
    if "question" not in Template(keys["user"]).get_identifiers():
        raise InputError(f"{path}: `user` must have $question where the question goes.")
    warn(f"{path}: `{key}` {doubt}" for key, text in keys.items() for doubt in _doubts(key, text))
    return TaskPrompt(**keys)


def _doubts(key: str, text: str) -> Iterator[str]:
    if _EATEN_BACKSLASH.search(text):
        yield "has a control character, as \\boxed gives between double quotes. Use single quotes."
    unfilled = "context|question|passages" if key == "system" else "context"
    if found := re.search(rf"\$\{{?({unfilled})\b", text):
        yield f"has ${found[1]}, which is sent as it is. Only `user` takes $question and $passages."
