"""The outputs' texts in an audit: abridging those of a large table, and finding duplicates.

An audit shows only labelled outputs. Of any other text it needs the number of words, whether it is
degenerate, and whether it equals another, which a short stand-in tells. Duplicates are outputs of
one question that would show the same thing to an annotator.
"""

from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b
from itertools import chain

import numpy as np
import pandas as pd

from judgekit.cells import as_text
from judgekit.degeneracy import MAX_READ, text_state
from judgekit.files.opening import MB
from judgekit.io.parsing import refuse_objects, word_counts
from judgekit.io.table import RawTable
from judgekit.records import TEXT_COLUMNS, text_hash

WHOLE_UP_TO_BYTES = 64 * MB
_KEPT_CHARACTERS = 80  # What a message would quote.
# Questions without ids are put in the order of their texts, which should not depend on this.
_KEPT_OF_A_QUESTION = 1000
_TEXTS = (*TEXT_COLUMNS, "opponent_output", "explanation")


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
    """Measure a chunk's texts, and replace those not shown. `rows` counts the rows so far."""
    texts = _texts(table)
    added: dict[str, object] = {}
    if "output" in texts:
        states = _for_each(texts["output"], text_state) if rows <= MAX_READ else ""
        added["text_state"] = pd.Series(states, table.frame.index, dtype="str")
    for side in ("", "opponent_"):
        if f"{side}output" in texts and not table.has_values(f"{side}length"):
            added[f"{side}words"] = word_counts(texts[f"{side}output"])
    for name in texts.keys() & {"question", "context"}:
        added[f"{name}_hash"] = _for_each(texts[name], text_hash).astype(float)
    if "question" in texts:
        added["question_key"] = _stand_ins(texts["question"], _KEPT_OF_A_QUESTION)
    if "output" in texts and not table.has_values("shown_hash"):
        parts = [_for_each(texts[name], text_hash) for name in TEXT_COLUMNS if name in texts]
        hashes = [f"{hash(row):x}" if row[-1] else "" for row in zip(*parts, strict=True)]
        added["shown_hash"] = pd.array(hashes, dtype="str")
    for name, text in texts.items():
        added[name] = text.where(is_shown, _stand_ins(text, _KEPT_CHARACTERS))
    table.frame = table.frame.assign(**added)
    return table


def _stand_ins(texts: pd.Series, kept: int) -> pd.Series:
    """The first `kept` characters of each text, followed by a hash of it if it is longer."""

    def stand_in(text: str) -> str:
        if len(text) <= kept:
            return text
        return text[:kept] + blake2b(text.encode(), digest_size=8).hexdigest()

    return as_text(pd.Series(_for_each(texts, stand_in), texts.index, dtype=object))


def _for_each(texts: pd.Series, function: Callable[[str], object]) -> np.ndarray:
    """The function's value for each text, computed once for each distinct one."""
    codes, distinct = pd.factorize(texts)
    return np.array([function(text) for text in distinct], dtype=object)[codes]


_COMPARED_FIRST = 32


def with_text_codes(outputs: pd.DataFrame) -> pd.DataFrame:
    """Add `text_code`, which duplicates share, if there are any. Blank outputs are distinct.

    `shown_hash` takes the place of the texts where it is given. Pairs are always distinct.

    >>> outputs = pd.DataFrame({"question_id": list("aab"), "output": ["4", "4 ", "4"]})
    >>> with_text_codes(outputs).text_code.tolist()
    [0, 0, 2]
    """
    question = _first_of(outputs, "question_id", "question_key", "question")
    text = _first_of(outputs, "shown_hash", "output")
    if question is None or text is None or "opponent" in outputs:
        return outputs
    questions, own = outputs[question], _visible(outputs[text])
    is_known = (own != "") & questions.notna() & (questions != "")
    # Texts are slow to compare, and only those of equal size and start can be equal.
    sizes = pd.factorize(own.str.len())[0]
    key = pd.Series(pd.factorize(questions)[0] * (sizes.max() + 1) + sizes)
    rows = np.flatnonzero(key.duplicated(keep=False) & is_known.to_numpy())
    starts = pd.DataFrame(
        {"key": key.to_numpy()[rows], "start": own.str[:_COMPARED_FIRST].array[rows]}
    )
    rows = rows[starts.duplicated(keep=False)]
    shown = outputs.columns.intersection(TEXT_COLUMNS if text == "output" else [text])
    parts = [_visible(outputs[name].iloc[rows]).array for name in shown]
    if "task" in outputs:
        parts.append(outputs["task"].array[rows])
    first = pd.Series(rows).groupby([key.to_numpy()[rows], *parts]).transform("min").to_numpy()
    if (first == rows).all():
        return outputs
    codes = np.arange(len(outputs))
    codes[rows] = first
    return outputs.assign(text_code=codes)


def _visible(texts: pd.Series) -> pd.Series:
    """Without the outer spaces and the kind of line end, which nobody sees."""
    if texts.str.contains("\r").any():  # As a pattern it is found many times as fast.
        texts = texts.str.replace("\r\n", "\n")
    return texts.str.strip()


def _first_of(outputs: pd.DataFrame, *names: str) -> str | None:
    return next((name for name in names if name in outputs), None)
