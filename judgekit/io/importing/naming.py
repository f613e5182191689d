"""Give ids to the rows of a table that has none."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import pandas as pd

from judgekit.cells import as_key, as_text
from judgekit.hashing import digest
from judgekit.io.parsing import has_values
from judgekit.io.schema import Schema
from judgekit.io.table import RawTable


@dataclass(frozen=True)
class ImportSchema(Schema):
    """An import's outputs need no id, and no method if a flag gives it."""

    has_key: ClassVar[bool] = False

    def fit(self, header: Sequence[object]) -> int:
        found = self.matches(header)
        return len(found.keys() & {"id", "method"}) + bool(found.keys() & {"output", "length"})

    @property
    def key(self) -> str:
        return "id"

    @property
    def perfect_fit(self) -> int:
        return len(self.needed) + 1

    def advice(self, column: str) -> str:
        return f"{super().advice(column)} Or give every row one with --{column} NAME."


def import_schema(schema: Schema, constants: Collection[str]) -> ImportSchema:
    needed = () if "method" in constants else ("method",)
    optional = tuple(name for name in (*schema.columns, "options") if name not in needed)
    return ImportSchema(**vars(replace(schema, needed=needed, optional=optional)))


class Namer:
    """An id says where an output belongs, so the order of rows and files does not change it."""

    def __init__(self) -> None:
        self.rows, self.seen = Counter[str](), Counter[str]()

    def name(self, table: RawTable) -> None:
        frame = table.frame
        parts = [as_key(frame[x]) for x in ("method", "model", "task", "seed") if x in frame]
        places = ["/".join(filter(None, names)) for names in zip(*parts, strict=True)]
        if has_values(table, "question_id"):
            questions = as_key(frame["question_id"]).tolist()
        elif has_values(table, "question"):
            questions = [digest(text.split())[:12] for text in as_text(frame["question"])]
        else:  # Then each method's rows are taken to be in the same order.
            questions = [str(self._count(self.rows, place)) for place in places]
            frame = frame.assign(question_id=questions)
        ids = []
        for place, question in zip(places, questions, strict=True):
            repeat = self._count(self.seen, name := f"{place}/{question}")
            ids.append(name if repeat == 1 else f"{name}-{repeat}")
        table.frame = frame.assign(id=pd.array(ids, dtype="str"))
        table.headers = {name: name for name in table.frame} | table.headers

    @staticmethod
    def _count(counter: Counter[str], key: str) -> int:
        counter[key] += 1
        return counter[key]
