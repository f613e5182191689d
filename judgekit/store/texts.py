"""The one source of the text that judges and annotators see."""

from judgekit.records import THINK_CLOSE, THINK_OPEN, Shown
from judgekit.store.database import Database


def shown(db: Database, output: int, text: str) -> Shown:
    """`output` is the row's key, and `text` is `continuation` or `whole`."""
    *asked, written, is_generated, trace = db.execute(
        "SELECT question, reference_answer, context, output, trace IS NOT NULL, "
        "(SELECT text FROM traces WHERE traces.key = trace AND ?) "
        "FROM whole_outputs WHERE key = ?",
        (text == "whole", output),
    ).fetchone()
    written = written or ""
    if trace is not None:
        written = f"{THINK_OPEN}\n{trace}\n{THINK_CLOSE}\n\n{written}"
    elif text == "continuation" and not is_generated:
        written = continuation(written)
    question, reference, context = (part or "" for part in asked)
    return Shown(question, reference, context, written)


def continuation(output: str) -> str:
    """What follows an imported output's trace.

    >>> continuation("<think>2+2</think> It is 4."), continuation(" No trace.")
    ('It is 4.', ' No trace.')
    """
    _, closed, rest = output.partition(THINK_CLOSE)
    return rest.lstrip() if closed else output
