"""Cells that hold objects: reach into them by a dotted path, and never take one for a text."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

_LISTS = (list, tuple, np.ndarray)
_DEEPEST = 6


def with_paths(frame: pd.DataFrame, paths: Iterable[str]) -> pd.DataFrame:
    """With a column for each path, such as `choices.0.text`, that leads to something.

    >>> frame = pd.DataFrame({"a": [{"b": [{"c": 1}, {"c": 2}]}]})
    >>> with_paths(frame, ["a.b[-1].c", "a.b.*.c"]).iloc[0, 1:].tolist()
    [2, [1, 2]]
    """
    for path in paths:
        steps = re.sub(r"\[(-?\d+|\*)\]", r".\1", path).split(".")[1:]
        if steps and root(path) in frame and path not in frame:
            cells = [_followed(cell, steps) for cell in frame[root(path)]]
            if any(cell is not None for cell in cells):
                frame = frame.assign(**{path: pd.Series(cells, frame.index, dtype=object)})
    return frame


def root(path: str) -> str:
    return re.split(r"[.\[]", path)[0]


def _followed(value: Any, steps: list[str]) -> Any:
    for at, step in enumerate(steps):
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, _LISTS) and step == "*":
            return [_followed(item, steps[at + 1 :]) for item in value]
        elif isinstance(value, _LISTS) and re.fullmatch(r"-?\d+", step):
            value = value[int(step)] if -len(value) <= int(step) < len(value) else None
        else:
            return None
    return value


def holds_an_object(cell: Any, or_a_list: bool) -> bool:
    if isinstance(cell, _LISTS):
        return or_a_list or any(holds_an_object(item, False) for item in cell)
    return isinstance(cell, dict)


def path_to_text(cell: Any) -> str:
    """The steps to the longest text within it, or to one that is called a text.

    >>> path_to_text({"id": "a long id", "choices": [{"content": "4"}]})
    '.choices.0.content'
    """

    def leaves(value: Any, path: str) -> Iterator[tuple[bool, int, str]]:
        if isinstance(value, str):
            yield path.endswith(("content", "text")), len(value), path
        elif isinstance(value, (dict, *_LISTS)) and path.count(".") < _DEEPEST:
            for step, item in value.items() if isinstance(value, dict) else enumerate(value[:20]):
                yield from leaves(item, f"{path}.{step}")

    return max(leaves(cell, ""), default=(False, 0, ".FIELD"))[2]
