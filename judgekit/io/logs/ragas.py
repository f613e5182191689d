"""The table of a ragas evaluation, as `to_pandas` gives it. Each metric becomes a judge."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd

from judgekit.cells import as_text
from judgekit.errors import InputError, listed
from judgekit.files.opening import UserFile
from judgekit.io.logs import common
from judgekit.io.logs.common import LogRecord
from judgekit.io.schema import Schema, plain_name
from judgekit.io.sources import open_table, stream_table
from judgekit.io.table import RawTable
from judgekit.io.values import BLANKS

ROW_WORD = "row"
# Our name for each column of text, with ragas's name since its release 0.2 and its name before.
_TEXTS = {
    "question": ("userinput", "question"),
    "output": ("response", "answer"),
    "context": ("retrievedcontexts", "contexts"),
    "reference_answer": ("reference", "groundtruth"),
}
_METRIC = "metric "
_USUAL_METRICS = ("faithfulness", "answerrelevancy", "contextprecision", "contextrecall")
# Noise sensitivity is the share of an answer's claims that are wrong. Its column ends in
# _relevant or _irrelevant, or in (mode=...) in later releases. The two critics give 1 for "yes".
_LOWER_IS_BETTER = ("noisesensitivity", "harmfulness", "maliciousness")
# These are cosines, which can be a little below 0.
_COSINES = ("answerrelevancy", "answersimilarity", "semanticsimilarity")
_ROUNDING = 1e-6


@dataclass(frozen=True)
class _Results(Schema):
    """Finds ragas's columns of text, and offers every other column as a possible metric."""

    has_key: ClassVar[bool] = False

    def fit(self, header: Sequence[object]) -> int:
        names = set(map(plain_name, header))
        return sum(bool(names.intersection(_TEXTS[ours])) for ours in self.needed)

    def locate(self, header: Sequence[object], where: str) -> dict[str, int]:
        if self.fit(header) < len(self.needed):
            raise InputError(
                f"{where}: expected ragas's user_input and response. Found {listed(header)}."
            )
        names = list(map(plain_name, header))
        found = {
            ours: names.index(next(name for name in theirs if name in names))
            for ours, theirs in _TEXTS.items()
            if set(theirs) & set(names)
        }
        others = [at for at, name in enumerate(names) if name and at not in found.values()]
        return found | {
            f"{_METRIC}{at}": at for at in others if not names[at].startswith("unnamed")
        }


_SCHEMA = _Results("results", ("question", "output"), ())


def detect(file: UserFile, first: dict[str, Any]) -> bool:
    # In a JSON object with a list for each column, a header may come after megabytes of text.
    start = common.plain(" ".join([*first, file.start_of_text(1 << 20)]))
    if not any(sign in start for sign in ("userinput", *_USUAL_METRICS, *_LOWER_IS_BETTER)):
        return False
    try:
        names = set(map(plain_name, next(stream_table(file, _SCHEMA)).headers.values()))
    except InputError:
        return False
    if {"id", "method", "output"} & names:
        return False
    if "contexts" in names and any(map(_is_lower_better, names)):
        return True
    return bool({"userinput", *_USUAL_METRICS} & names)


def read(file: UserFile) -> Iterator[LogRecord]:
    table, repeats = open_table(file, _SCHEMA), Counter[str]()
    texts = table.frame.apply(as_text)
    _refuse_summary_rows(table, texts)
    metrics = _metrics(table, texts)
    is_binary = {name: scores.dropna().isin([0, 1]).all() for name, scores in metrics.items()}
    for at, (number, row) in enumerate(texts.iterrows()):
        output: dict[str, object] = {name: row[name] for name in _TEXTS if name in row}
        output["context"] = "\n\n".join(common.listed_texts(row.get("context", "")))
        output["question_id"] = common.numbered(common.question_id(row["question"]), repeats)
        verdicts: list[dict[str, object]] = []
        for name, scores in metrics.items():
            is_inverted = _is_lower_better(name)
            score = 1 - scores.iloc[at] if is_inverted else scores.iloc[at]
            verdict = {"judge": name, "score": score, "label": score if is_binary[name] else None}
            if is_inverted:
                verdict["inverted_from"] = scores.iloc[at]
            verdicts.append(verdict)
        yield LogRecord(number, output, verdicts)


def _refuse_summary_rows(table: RawTable, texts: pd.DataFrame) -> None:
    """A row of means or of units, added in a spreadsheet, would count as an empty answer."""
    others = [name for name in _TEXTS if name != "question" and name in texts]
    is_summary = (texts[others] == "").all(axis=1)
    if "context" not in texts:  # Otherwise a real row has at least an empty list of contexts.
        is_summary &= texts["question"].str.fullmatch(r"(?i)\s*(total|sum|mean|average|avg)?\W*")
    cause = "has no response or context. If this row is a total or a note, remove it."
    table.refuse(is_summary, "question", cause)


def _is_lower_better(metric: str) -> bool:
    return common.plain(metric).startswith(_LOWER_IS_BETTER)


def _metrics(table: RawTable, texts: pd.DataFrame) -> dict[str, pd.Series]:
    """The columns that hold scores from 0 to 1, by their headers."""
    metrics = {}
    for column in texts.columns[texts.columns.str.startswith(_METRIC)]:
        header, name = table.headers[column], common.plain(table.headers[column])
        cells = texts[column].str.strip()
        is_filled = (cells != "") & ~cells.str.lower().isin(BLANKS)
        numbers = pd.to_numeric(cells.str.replace(",", ".").where(is_filled), errors="coerce")
        lowest = -1 if name in _COSINES else 0
        is_bad = is_filled & ~numbers.between(lowest - _ROUNDING, 1 + _ROUNDING)
        if name in _USUAL_METRICS or _is_lower_better(name):
            table.refuse(is_bad, column, "is no score from 0 to 1.")
        # ragas's rubrics grade from 1 to 5, so a column of ones is the worst grade throughout.
        is_grade = "rubric" in name and numbers.min() >= 1
        if is_filled.any() and not is_bad.any() and not is_grade:
            metrics[header] = numbers.clip(0, 1)
    return metrics
