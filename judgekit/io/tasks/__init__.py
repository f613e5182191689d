"""Read the questions to generate from, in the formats that their makers publish."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from os import PathLike

from judgekit.errors import InputError, did_you_mean, listed, quoted, warn
from judgekit.io.tasks.formats import FORMATS, Format, Question
from judgekit.io.tasks.rows import read_rows

__all__ = ["Question", "format_named", "read_questions"]

_REMEDY = (
    'Check the task\'s `format`, or name your columns in it, as in columns = { question = "q" }.'
)


def format_named(name: str) -> Format:
    if name not in FORMATS:
        raise InputError(
            f"There is no task format {quoted(name)}.{did_you_mean(name, FORMATS)} "
            f"The formats are {listed(FORMATS)}."
        )
    return FORMATS[name]


def read_questions(
    paths: Sequence[PathLike[str]],
    format: Format,
    columns: Mapping[str, str],
    limit: int | None = None,
    passages: int | None = None,
) -> list[tuple[str, Question]]:
    """Pairs of a place in the file and its question. Without ids, they are numbered from 0."""
    optional = {"id": ("question_id", "id"), **format.optional}
    rows = chain.from_iterable(
        read_rows(path, "questions", format.needed, optional, columns, _REMEDY) for path in paths
    )
    found: dict[str, tuple[str, Question]] = {}
    for number, row in enumerate(islice(rows, limit)):
        try:
            name = row.filled("id") if "id" in row.texts else str(number)
            question = replace(format.read(row, passages or format.passages), id=name)
        except ValueError as error:
            raise InputError(f"{row.place}: {error}.") from None
        if name in found and found[name][1] != question:
            raise InputError(
                f"{row.place}: the id {quoted(name)} is also that of another question, at "
                f"{found[name][0]}."
            )
        found.setdefault(name, (row.place, question))
    if not found:
        raise InputError(f"{paths[0]} has no questions.")
    if lacking := [place for place, question in found.values() if question.lacks_evidence]:
        warn(
            [
                f"{lacking[0]}: the passages lack some of the evidence for the answer, as in "
                f"{len(lacking):,} of {len(found):,} questions. Either the file has none, or the "
                "task's `passages` is too small."
            ]
        )
    return list(found.values())
