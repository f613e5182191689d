"""Read a user's file of HeadKV scores."""

import json
import math
import re
from pathlib import Path
from statistics import fmean

from judgekit.errors import InputError, quoted
from judgekit.readers.opening import UserFile

_FORMS = (
    'Give a list of scores for each layer, or HeadKV\'s own form: {"0-0": [0.1, 0.2], ...}, '
    "by layer and head."
)


def read_head_scores(path: str | Path) -> list[list[float]]:
    """A score for each head of each layer. Several scores for one head are averaged."""
    path = Path(path)
    text = UserFile(path).whole_text()
    try:
        data = json.loads(text, object_pairs_hook=tuple)  # A dict would hide a repeated key.
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not JSON ({error.msg}). {_FORMS}") from None
    cells = _cells(data, path)
    layers, heads = (1 + max(place[axis] for place in cells) for axis in (0, 1))

    def score_of(layer: int, head: int) -> float:
        return _score(cells.get((layer, head)), f"{path}, layer {layer}, head {head}")

    scores = [[score_of(layer, head) for head in range(heads)] for layer in range(layers)]
    if len({score for layer in scores for score in layer}) == 1:
        raise InputError(f"{path}: every head has the same score, which would make headkv snapkv.")
    return scores


def _cells(data: object, path: Path) -> dict[tuple[int, int], object]:
    cells: dict[tuple[int, int], object] = {}
    if isinstance(data, tuple):
        for key, value in data:
            if not (place := re.fullmatch(r"\s*([0-9]{1,4})-([0-9]{1,4})\s*", key)):
                raise InputError(f"{path}: {quoted(key)} is not a layer and a head. {_FORMS}")
            layer, head = map(int, place.groups())
            if (layer, head) in cells:
                raise InputError(f"{path}: {quoted(key)} is given twice.")
            cells[layer, head] = value
    elif isinstance(data, list) and all(isinstance(row, list) for row in data):
        cells = {(i, j): x for i, row in enumerate(data) for j, x in enumerate(row or [None])}
    if not cells:
        raise InputError(f"{path} holds no head scores. {_FORMS}")
    return cells


def _score(value: object, where: str) -> float:
    if value is None or value == []:
        raise InputError(f"{where}: the score is missing.")
    repeats: list = value if isinstance(value, list) else [value]
    for score in repeats:
        if type(score) not in (int, float) or not 0 <= score < math.inf:
            raise InputError(f"{where}: {quoted(json.dumps(score))} is not a number of 0 or more.")
    return fmean(repeats)
