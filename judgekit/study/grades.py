"""What `Study.grades` and `Study.override_grades` do."""

from collections.abc import Mapping

import pandas as pd

from judgekit.context import Context
from judgekit.degeneracy import UNFINISHED
from judgekit.errors import InputError, listed, quoted
from judgekit.grading import grade
from judgekit.store import outputs as stored
from judgekit.store.database import Database, transaction
from judgekit.store.outputs import keys_by_id

_COLUMNS = ["id", "method", "outcome", "rule", "final_answer", "reference_answer", "ending"]
_OUTCOMES = ("right", "wrong", "no answer")


def grades(study: Context, guessed: bool, disagreeing: bool) -> pd.DataFrame:
    if guessed and disagreeing:
        raise InputError("List the guessed grades or the disagreeing ones, but not both at once.")
    with study.open() as db:
        if disagreeing:
            return pd.DataFrame(_disagreeing(study, db), columns=[*_COLUMNS, "answer_correct"])
        return pd.DataFrame(stored.listed_grades(db, guessed), columns=_COLUMNS)


def _disagreeing(study: Context, db: Database) -> list[tuple[object, ...]]:
    config, rows = study.config, list[tuple[object, ...]]()
    grader = "auto" if config.importing.grader == "none" else config.importing.grader
    for one in stored.graded_by_their_file(db):
        try:
            found = grade(
                "" if one.degenerate == UNFINISHED else one.output,
                one.reference,
                grader=grader,
                unfinished_counts=config.is_rag,
                question=one.question,
                thinking=one.thinking,
            )
        except InputError as error:
            raise InputError(f"The output {quoted(one.id)}: {error}") from None
        if (found.outcome == "right") != one.correct:
            ours = found.outcome, found.rule, found.answer
            rows.append((one.id, one.method, *ours, one.reference, one.output[-200:], one.correct))
    return rows


def override(study: Context, given: Mapping[str, bool | str]) -> int:
    outcomes = {}
    for id, value in given.items():
        word = value.lower() if isinstance(value, str) else "right" if value else "wrong"
        if word not in _OUTCOMES:
            raise InputError(f"A grade is {listed(_OUTCOMES)}, and not {quoted(value)}.")
        outcomes[str(id)] = word
    with study.open() as db, transaction(db, write=True):
        if unknown := sorted(outcomes.keys() - keys_by_id(db, outcomes)):
            raise InputError(f"The study has no output {listed(unknown, 5)}. Nothing was changed.")
        stored.override(db, outcomes)
    return len(outcomes)
