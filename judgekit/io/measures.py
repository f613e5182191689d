"""Parse an output's optional measures."""

import ast
import json

import pandas as pd

from judgekit.cells import distinct_text
from judgekit.errors import InputError
from judgekit.io import parsing, values
from judgekit.io.table import RawTable

_LONGEST_LITERAL = 10_000


def parse_measures(table: RawTable) -> pd.DataFrame:
    """One that cannot be read is left out, as no rate needs it."""
    parsers = {
        "answer_f1": values.parse_shares,
        "cache_bytes": values.parse_counts,
        "grader": values.parse_keys,
        "answer_rule": values.parse_keys,
        "decoding": _parse_decoding,
    }
    parsed = pd.DataFrame(index=pd.RangeIndex(len(table.frame)))
    for column, parse in parsers.items():
        if parsing.has_values(table, column):
            try:
                parsed[column] = parse(table, column)
            except InputError as error:
                table.warnings.append(f"{error} That column is not used.")
    return parsed.dropna(axis=1, how="all")


def _parse_decoding(table: RawTable, column: str) -> pd.Categorical:
    codes, texts = distinct_text(table.frame[column])
    return pd.Categorical([_as_object(text) for text in texts]).take(codes)


def _as_object(text: str) -> str | None:
    """JSON with sorted keys. pandas writes a dict as Python does, and people write a word.

    >>> _as_object("{'top_p': 1, 'sample': False}"), _as_object("greedy")
    ('{"sample": false, "top_p": 1}', '{"decoding": "greedy"}')
    """
    if text.lower() in values.BLANKS:
        return None
    parsers = (json.loads, ast.literal_eval) if len(text) <= _LONGEST_LITERAL else (json.loads,)
    for parse in parsers:
        try:
            if isinstance(found := parse(text), dict):
                given = {str(key): value for key, value in found.items() if value is not None}
                return json.dumps(given, sort_keys=True) if given else None
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return json.dumps({"decoding": text})
