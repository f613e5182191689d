"""Hold a large table without the texts that an audit will not show.

An audit shows only labelled outputs. Of any other text it needs the words, whether it is
degenerate, and whether it equals another, which a short stand-in tells.
"""

from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b
from itertools import chain

import numpy as np
import pandas as pd

from judgekit.cells import as_text
from judgekit.degeneracy import MAX_READ, text_state
from judgekit.files.opening import MB
from judgekit.io.parsing import has_values, refuse_objects, word_counts
from judgekit.io.table import RawTable
from judgekit.records import TEXT_COLUMNS, text_hash

WHOLE_UP_TO_BYTES = 64 * MB
_KEPT_CHARACTERS = 80  # What a message would quote.
# Questions without ids are put in the order of their texts, which should not depend on this.
_KEPT_OF_A_QUESTION = 1000
_TEXTS = (*TEXT_COLUMNS, "explanation")


def abridged(
    chunks: Iterable[RawTable], is_labelled: Callable[[RawTable], pd.Series | np.ndarray]
) -> Iterator[RawTable]:
    """The chunks as they are if the table is small, or else all of them abridged.

    `is_labelled` gives the rows of a chunk that keep their texts. It sees each once, in order.
    """
    remaining, held, size = iter(chunks), [], 0
    for chunk in remaining:
        texts = _texts(chunk)
        chunk.frame = chunk.frame.assign(**texts)
        held.append(chunk)
        if (size := size + sum(text.nbytes for text in texts.values())) > WHOLE_UP_TO_BYTES:
            break
    else:
        yield from held
        return
    rows = 0
    for chunk in chain((held.pop(0) for _ in range(len(held))), remaining):
        yield _abridge(chunk, is_labelled(chunk), rows := rows + len(chunk.frame))


def _texts(table: RawTable) -> dict[str, pd.Series]:
    names = [name for name in _TEXTS if name in table.frame]
    for name in names:
        refuse_objects(table, name)
    return {name: as_text(table.frame[name]) for name in names}


def _abridge(table: RawTable, is_shown: pd.Series | np.ndarray, rows: int) -> RawTable:
    texts = _texts(table)
    added: dict[str, object] = {}
    if "output" in texts:
        states = _for_each(texts["output"], text_state) if rows <= MAX_READ else ""
        added["text_state"] = pd.Series(states, table.frame.index, dtype="str")
    if "output" in texts and not has_values(table, "length"):
        added["words"] = word_counts(texts["output"])
    for name in texts.keys() & {"question", "context"}:
        added[f"{name}_hash"] = _for_each(texts[name], text_hash).astype(float)
    if "question" in texts:
        added["question_key"] = _stand_ins(texts["question"], _KEPT_OF_A_QUESTION)
    if "output" in texts and not has_values(table, "shown_hash"):
        parts = [_for_each(texts[name], text_hash) for name in TEXT_COLUMNS if name in texts]
        hashes = [f"{hash(row):x}" if row[-1] else "" for row in zip(*parts, strict=True)]
        added["shown_hash"] = pd.array(hashes, dtype="str")
    for name, text in texts.items():
        added[name] = text.where(is_shown, _stand_ins(text, _KEPT_CHARACTERS))
    table.frame = table.frame.assign(**added)
    return table


def _stand_ins(texts: pd.Series, kept: int) -> pd.Series:
    def stand_in(text: str) -> str:
        if len(text) <= kept:
            return text
        return text[:kept] + blake2b(text.encode(), digest_size=8).hexdigest()

    return as_text(pd.Series(_for_each(texts, stand_in), texts.index, dtype=object))


def _for_each(texts: pd.Series, function: Callable[[str], object]) -> np.ndarray:
    codes, distinct = pd.factorize(texts)
    return np.array([function(text) for text in distinct], dtype=object)[codes]
