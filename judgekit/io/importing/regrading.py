"""Keep all of a study's outputs under one set of grading rules."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from judgekit.config import Config
from judgekit.degeneracy import Group, opened_in_the_prompt
from judgekit.errors import warn
from judgekit.grading import grade, grader_for
from judgekit.grading.final import names_an_answer
from judgekit.grading.values import quantity
from judgekit.report.wording import plural
from judgekit.store.database import Database
from judgekit.store.grades import Stored, graded_by_another_release, mark_unfinished, set_grades
from judgekit.thinking import parts_of


def regrade(
    db: Database, config: Config, import_grader: str | None = None, after_shards: bool = False
) -> None:
    """Runs inside the caller's write transaction. A shard does not say which release wrote it."""
    is_auto = (import_grader or config.importing.grader) == "auto"
    changes, differing, outcomes = {}, 0, 0
    unfinished = _unfinished(graded_by_another_release(db, or_generated=after_shards))
    for one in graded_by_another_release(db, or_generated=after_shards):
        was = one.grade
        chooses_again = is_auto and _was_not_understood(one.reference, was.grader)
        now = grade(
            "" if one.id in unfinished else one.output,
            one.reference,
            grader=one.asked_for or ("auto" if chooses_again else was.grader),
            cut_off=one.cut_off,
            unfinished_counts=one.protocol == "rag" if one.protocol else config.is_rag,
            question=one.question,
        )
        if now.f1 is None and now.grader == was.grader:
            now = now._replace(f1=was.f1)  # The user's own.
        ran_out_of_time = now.outcome == "no answer" and now.answer is not None
        if now != was and not ran_out_of_time:
            changes[one.id] = now
            outcomes += now.outcome != was.outcome
            differing += now[:4] != was[:4]
    set_grades(db, changes)
    mark_unfinished(db, unfinished)
    if differing:
        count = plural(differing, "stored output")
        warn([f"This release grades {count} differently, {outcomes:,} with another outcome."])


def _unfinished(outputs: Iterable[Stored]) -> set[str]:
    """The imported outputs that never close a thought which, by their file, the prompt opened."""
    files = defaultdict[int, dict[Group, Counter[str]]](lambda: defaultdict(Counter))
    unmarked = []
    for one in outputs:
        if one.source is not None and one.asked_for is None:
            parts, group = parts_of(one.output), (one.model, one.method)
            files[one.source][group].update({parts.state: 1, "marked": names_an_answer(parts)})
            if parts.state == "none" and one.output.strip():
                unmarked.append((one.id, one.source, group))
    opened = {source: opened_in_the_prompt(states) for source, states in files.items()}
    return {id for id, source, group in unmarked if group in opened[source]}


def _was_not_understood(reference: str, grader: str) -> bool:
    """Forms for which `auto` chose another grader in an earlier release."""
    now = grader_for(reference, "auto")
    if grader == "math":  # A code, or a word in \\text{}.
        return now == "contains" and bool(re.search(r"\\|\d", reference))
    has_several_letters = now == "choice" and len(reference) > 1
    is_formula = now == "math" and not quantity(reference)
    forms = r"^\s*(?:\['|\{)| 00:00:00$|^\d\d?\.\d\d?\.\d{4}$|^\d+[a-z]$|\bpi\b"
    is_new = has_several_letters or is_formula or bool(re.search(forms, reference))
    return grader == "contains" and is_new
