"""Hold a large table without the texts that an audit will not show.

An audit shows only labelled outputs. Of any other text it needs the words, and whether it equals
another, and a short stand-in tells that.
"""

from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b

import numpy as np
import pandas as pd

from judgekit.columns import TEXT_COLUMNS
from judgekit.readers.cells import as_text
from judgekit.readers.opening import MB
from judgekit.readers.parsing import has_values, word_counts
from judgekit.readers.table import RawTable
from judgekit.records import text_hash

WHOLE_UP_TO_BYTES = 64 * MB
_KEPT_CHARACTERS = 80  # What a message would quote.
# Questions without ids are put in the order of their texts, which should not depend on this.
_KEPT_OF_A_QUESTION = 1000
_TEXTS = (*TEXT_COLUMNS, "explanation")


def abridged(chunks: Iterable[RawTable], labelled: pd.Series) -> Iterator[RawTable]:
    """The chunks as they are if the table is small, or else all of them abridged."""
    remaining, held, size = iter(chunks), [], 0
    for chunk in remaining:
        texts = {name: as_text(chunk.frame[name]) for name in _TEXTS if name in chunk.frame}
        chunk.frame = chunk.frame.assign(**texts)
        held.append(chunk)
        if (size := size + sum(text.nbytes for text in texts.values())) > WHOLE_UP_TO_BYTES:
            break
    else:
        yield from held
        return
    while held:
        yield _abridge(held.pop(0), labelled)
    yield from (_abridge(chunk, labelled) for chunk in remaining)


def _abridge(table: RawTable, labelled: pd.Series) -> RawTable:
    texts = {name: as_text(table.frame[name]) for name in _TEXTS if name in table.frame}
    added: dict[str, object] = {}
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
    is_shown = table.frame["id"].isin(labelled)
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
