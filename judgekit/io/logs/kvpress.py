"""kvpress's predictions.csv: the data set's columns, in any order, and `predicted_answer`."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from judgekit.errors import InputError, listed, quoted
from judgekit.files.opening import UserFile
from judgekit.io.logs import common
from judgekit.io.logs.common import LogRecord
from judgekit.io.sources import SEPARATORS, numbered_rows

ROW_WORD = "row"
_OUTPUT = "predictedanswer"
_ANSWERS = ("answer", "answers")
_KEPT = ("task", "question", "context")
# A question's id is a hash of these and its answers. kvpress usually drops the context.
_IDENTIFYING = ("id", "uniqueid", "question")
# RULER's tasks in which a list holds parts of the answer, and not alternatives.
_NEEDS_ALL_ANSWERS = re.compile(r"niah_|(vt|cwe|fwe)$")
_UNCLOSED_LIST = re.compile(r"""\s*\[['"][^\]]*""")


def detect(file: UserFile, first: dict[str, Any]) -> bool:
    found = _find_header(file)
    if not found or common.is_table(names := found[2]):
        return False
    # Anybody's table may have a predicted_answer, but these two columns are kvpress's own.
    return bool({"answerprefix", "maxnewtokens"} & set(names)) or (
        "question" in names and not {"id", "method", "output"} & set(names)
    )


def read(file: UserFile) -> Iterator[LogRecord]:
    repeats: Counter[tuple[str, str]] = Counter()
    for number, row in _rows(file):
        answer = next((row[name] for name in _ANSWERS if name in row), "")
        identifying = [answer] + [row.get(name, "") for name in _IDENTIFYING]
        if not any(text.strip() for text in identifying):
            raise InputError(
                f"{file}, row {number}: no question, answer or id says what this row answers. "
                "If it is a total or a note, remove it."
            )
        if _UNCLOSED_LIST.fullmatch(answer):
            raise InputError(
                f"{file}, row {number}: the list of answers {quoted(answer)} is not closed. "
                "Was the log cut short?"
            )
        answers = common.printed_list(answer)
        reference = common.reference(answer if answers is None else answers)
        if answers and len(answers) > 1 and _NEEDS_ALL_ANSWERS.match(row.get("task", "").strip()):
            reference = json.dumps([[each] for each in answers], ensure_ascii=False)
        name = common.question_id(*(row.get(column, "") for column in _IDENTIFYING), reference)
        # Rows that look alike had different contexts, so they are different questions.
        key = row.get("task", "").strip(), name
        repeats[key] += 1
        output: dict[str, object] = {
            "question_id": name if repeats[key] == 1 else f"{name}-{repeats[key]}",
            "output": row[_OUTPUT].lstrip(" "),  # As the csv module does when it is not quoted.
            "reference_answer": reference,
        }
        output |= {column: row[column].strip() for column in _KEPT if column in row}
        yield LogRecord(number, output, [])


def _find_header(file: UserFile) -> tuple[int, str, list[str]] | None:
    """The header's line, separator and names."""
    start = io.StringIO(file.start_of_text(1 << 16), newline="")
    for number, line in enumerate(islice(start, 10), 1):
        for separator in SEPARATORS:
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                # LongBench's _id must not pass for the id of a table.
                names = ["uniqueid" if cell == "_id" else common.plain(cell) for cell in cells]
                if _OUTPUT in names and len(names) > 1:
                    return number, separator, names
    return None


def _rows(file: UserFile) -> Iterator[tuple[int, dict[str, str]]]:
    if not (found := _find_header(file)):
        raise InputError(f"{file}, row 1: expected a header with kvpress's 'predicted_answer'.")
    header, separator, names = found
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{file}, row {header}: more than one column is {listed(twice)}.")
    width = max(at for at, name in enumerate(names, 1) if name)
    for number, cells in numbered_rows(file, separator, skip=header):
        if not "".join(cells).strip():
            continue
        if len(cells) < width or "".join(cells[len(names) :]).strip():
            raise InputError(
                f"{file}, row {number}: {len(cells)} values under a header of {width}. "
                "Was the log cut short, or a quotation mark lost?"
            )
        if "predicted_answer" in cells:
            raise InputError(
                f"{file}, row {number}: the header comes again. "
                "Import each run from a file of its own."
            )
        texts = (cell.replace("\r\n", "\n") for cell in cells)
        yield number, dict(zip(names, texts, strict=False))
