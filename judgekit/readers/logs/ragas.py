"""The table of a ragas evaluation, as `to_pandas` gives it. Each metric becomes a judge."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from judgekit.errors import InputError, listed
from judgekit.readers.cells import as_text
from judgekit.readers.logs import common
from judgekit.readers.logs.common import LogRecord
from judgekit.readers.opening import UserFile
from judgekit.readers.schema import Schema, plain_name
from judgekit.readers.sources import open_table, stream_table
from judgekit.readers.values import BLANKS

ROW_WORD = "row"
# Our names, with ragas's since 0.2 and before it.
_TEXTS = {
    "question": ("userinput", "question"),
    "output": ("response", "answer"),
    "context": ("retrievedcontexts", "contexts"),
    "reference_answer": ("reference", "groundtruth"),
}
_METRIC = "metric "
_USUAL_METRICS = ("faithfulness", "answerrelevancy", "contextprecision", "contextrecall")


@dataclass(frozen=True)
class _Results(Schema):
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


def detect(file: UserFile) -> bool:
    start = common.plain(file.start_of_text(1 << 20))
    if not ("userinput" in start or any(name in start for name in _USUAL_METRICS)):
        return False
    try:
        names = set(map(plain_name, next(stream_table(file, _SCHEMA)).headers.values()))
    except InputError:
        return False
    is_ours = {"id", "method", "output"} & names
    return not is_ours and bool({"userinput", *_USUAL_METRICS} & names)


def read(file: UserFile) -> Iterator[LogRecord]:
    table, repeats = open_table(file, _SCHEMA), Counter[str]()
    texts, scores = table.frame.apply(as_text), {}
    for column in texts.columns[texts.columns.str.startswith(_METRIC)]:
        cells = texts[column].str.replace(",", ".").mask(texts[column].str.lower().isin(BLANKS), "")
        numbers = pd.to_numeric(cells, errors="coerce")
        if numbers.count() == (cells != "").sum() > 0 and numbers.dropna().between(0, 1).all():
            scores[table.headers[column]] = numbers
        elif plain_name(table.headers[column]) in _USUAL_METRICS:
            table.refuse((cells != "") & ~numbers.between(0, 1), column, "is no score from 0 to 1.")
    is_binary = {name: own.dropna().isin([0, 1]).all() for name, own in scores.items()}
    for at, (number, row) in enumerate(texts.iterrows()):
        output: dict[str, object] = {name: row[name] for name in _TEXTS if name in row}
        output["context"] = "\n\n".join(common.listed_texts(row.get("context", "")))
        output["question_id"] = common.numbered(common.question_id(row["question"]), repeats)
        verdicts: list[dict[str, object]] = [
            {
                "judge": name,
                "score": own.iloc[at],
                "label": own.iloc[at] if is_binary[name] else None,
            }
            for name, own in scores.items()
        ]
        yield LogRecord(number, output, verdicts)
