"""Find twins: outputs of one question that would show the same thing to an annotator."""

import numpy as np
import pandas as pd

from judgekit.records import TEXT_COLUMNS

_START = 32


def with_text_codes(outputs: pd.DataFrame) -> pd.DataFrame:
    """With `text_code`, which twins share, if there are any. A blank output has no twin.

    `shown_hash` takes the place of the texts where it is given.

    >>> outputs = pd.DataFrame({"question_id": list("aab"), "output": ["4", "4 ", "4"]})
    >>> with_text_codes(outputs).text_code.tolist()
    [0, 0, 2]
    """
    question = _first_of(outputs, "question_id", "question_key", "question")
    text = _first_of(outputs, "shown_hash", "output")
    if question is None or text is None:
        return outputs
    questions, own = outputs[question], plain(outputs[text])
    is_known = (own != "") & questions.notna() & (questions != "")
    # Texts are slow to compare, and only those of equal size and start can be equal.
    sizes = pd.factorize(own.str.len())[0]
    key = pd.Series(pd.factorize(questions)[0] * (sizes.max() + 1) + sizes)
    rows = np.flatnonzero(key.duplicated(keep=False) & is_known.to_numpy())
    starts = pd.DataFrame({"key": key.to_numpy()[rows], "start": own.str[:_START].array[rows]})
    rows = rows[starts.duplicated(keep=False)]
    shown = outputs.columns.intersection(TEXT_COLUMNS if text == "output" else [text])
    parts = [plain(outputs[name].iloc[rows]).array for name in shown]
    if "task" in outputs:
        parts.append(outputs["task"].array[rows])
    first = pd.Series(rows).groupby([key.to_numpy()[rows], *parts]).transform("min").to_numpy()
    if (first == rows).all():
        return outputs
    codes = np.arange(len(outputs))
    codes[rows] = first
    return outputs.assign(text_code=codes)


def plain(texts: pd.Series) -> pd.Series:
    """Without the outer spaces and the kind of line end, which nobody sees."""
    if texts.str.contains("\r").any():  # As a pattern it is found many times as fast.
        texts = texts.str.replace("\r\n", "\n")
    return texts.str.strip()


def _first_of(outputs: pd.DataFrame, *names: str) -> str | None:
    return next((name for name in names if name in outputs), None)
