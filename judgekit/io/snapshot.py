"""A study's tables as an audit takes them."""

from contextlib import nullcontext
from dataclasses import replace

import pandas as pd

from judgekit.context import Context
from judgekit.errors import InputError, plural, quoted
from judgekit.io import read_inputs
from judgekit.options import names_of
from judgekit.records import Inputs
from judgekit.store import items, tables
from judgekit.store.database import Database, transaction
from judgekit.store.outputs import count_judged_without_their_trace


def snapshot(study: Context, db: Database, *, for_report: bool = False) -> Inputs:
    """Read a study's tables in one transaction, and check them as those of any audit.

    Args:
        study, db: The study and its open file.
        for_report: Also read the tables of evidence and the texts' hashes. A draw or a plan needs
            neither, and is quicker without them.
    """
    config = study.config
    whole = config.rubric.text == "whole"
    with nullcontext() if db.in_transaction else transaction(db, write=False):
        stored = tables.for_audit(db, whole=whole, evidence=for_report)
        length_unit = tables.length_unit(db)
        hashes = tables.text_hashes(db) if for_report else None
    stored = {name: table for name, table in stored.items() if len(table)}
    unpaired = unpaired_notes(study, db) if study.scale.is_pairwise else []
    if "outputs" not in stored and unpaired:
        raise InputError(f"The study has no pairs. {unpaired[0]}")
    if "outputs" not in stored:
        raise InputError("The study has no outputs. Run `judgekit import outputs FILE`.")
    options = config.audit.model_dump()
    named = {
        "baseline": names_of(study.baseline or ()),
        "control": names_of(options["controls"] or ()),
        "compressed method": names_of(options["compressed"] or ()),
    }
    inputs = read_inputs(stored, methods=named, columns={}, labels={}, invert=(), scale=study.scale)
    inputs = replace(inputs, length_unit=length_unit, warnings=(*inputs.warnings, *unpaired))
    if not for_report:
        return inputs
    outputs = pd.merge(inputs.outputs, hashes, how="left", on="id")
    warnings = inputs.warnings
    if not whole and (count := count_judged_without_their_trace(db)):
        warnings += (
            f"{count:,} imported outputs hold a trace. The study's judges or annotators saw only "
            f"what follows it, but a length counted from the text counts both, and "
            "the claims about length would then be about the wrong one. Unless your `length` "
            "column is the continuation's, import the continuations alone.",
        )
    return replace(inputs, outputs=outputs, warnings=warnings)


def unpaired_notes(study: Context, db: Database) -> list[str]:
    """What keeps some outputs of a pairwise study from being in any pair."""
    if not (baseline := study.settings().baseline):
        return [
            "A pairwise rubric compares each output with the baseline's. Name that method at the "
            'top of study.toml, as in baseline = "my-model".'
        ]
    if not (counts := items.unpaired(db, baseline)):
        return []
    by_method = ", ".join(f"{n:,} of {quoted(method)}" for method, n in counts.items())
    return [
        f"The pairs leave out {plural(sum(counts.values()), 'output')} ({by_method}), because the "
        f"baseline {quoted(baseline)} has no output for the same model, task, question and seed. "
        "Questions are matched by question_id, or by their text if they have no id."
    ]
