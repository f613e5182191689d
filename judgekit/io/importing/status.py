"""What the study holds, wherever it came from, for the status and the manifest."""

from typing import Any

import pandas as pd

from judgekit.calibration.tables.outputs import guess_warnings
from judgekit.context import Context, StatusPart
from judgekit.errors import did_you_mean, quoted
from judgekit.io.inputs import no_right_answers
from judgekit.report.blocks import Section
from judgekit.report.wording import plural
from judgekit.store.database import Database, transaction
from judgekit.store.outputs import kinds, methods_without_a_right_answer
from judgekit.store.status import count_late, count_outdated, counts
from judgekit.store.tables import length_unit


def status(study: Context, db: Database) -> StatusPart:
    with transaction(db, write=False):
        tables, outdated = counts(db), count_outdated(db)
    baseline, notes = study.settings().baseline, []
    methods = [row["method"] for row in tables["methods"]]
    if methods and baseline not in methods:
        notes.append(
            f"No output has the baseline {quoted(baseline)} as its method."
            f"{did_you_mean(baseline, methods)} Import it, or change it in study.toml."
        )
    notes += left_out_notes(baseline, db)
    if late := count_late(tables):
        notes.append(f"{late:,} outputs came after the last draw. No label speaks for them yet.")
    for noun, n in outdated.items():
        if n:
            notes.append(f"Set aside, because the text was replaced: {plural(n, noun)}.")
    guessed = {row["method"]: row["guessed_grades"] for row in tables["doubtful_outputs"]}
    sizes = {row["method"]: row["outputs"] for row in tables["methods"]}
    notes += guess_warnings(pd.Series(guessed), pd.Series(sizes)) if guessed else []
    is_due = baseline not in methods or len(methods) < 2
    return StatusPart(tables, notes, "judgekit import outputs FILE" if is_due else None)


def left_out_notes(baseline: str, db: Database) -> list[str]:
    """What would keep systems that the user means to compare out of the audit."""
    notes = no_right_answers(methods_without_a_right_answer(db))
    present = kinds(db)
    if baseline in {kind.model for kind in present} - {kind.method for kind in present}:
        notes.append(
            f"The baseline {quoted(baseline)} is a model, and is no method. To compare the models, "
            "import the outputs into a new study with --column method=model."
        )
    return notes


def report_sections(study: Context, db: Database) -> list[Section]:
    """None of its own, since the whole audit is about these tables."""
    return []


def manifest_part(study: Context, db: Database) -> dict[str, Any]:
    return {"length_unit": length_unit(db)}
