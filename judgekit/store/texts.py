"""The one source of the text that judges and annotators see."""

import json

from judgekit.records import Shown
from judgekit.store.database import Database
from judgekit.thinking import THINK_CLOSE, THINK_OPEN, continuation


def shown(db: Database, output: int, text: str) -> Shown:
    """`output` is the row's key, and `text` is `continuation` or `whole`."""
    *asked, written, is_generated, trace, own = db.execute(
        "SELECT question, reference_answer, context, output, trace IS NOT NULL, "
        "(SELECT text FROM traces WHERE traces.key = trace AND ?), "
        "(SELECT thinking FROM imports WHERE number = import) "
        "FROM whole_outputs WHERE key = ?",
        (text == "whole", output),
    ).fetchone()
    written = written or ""
    if trace is not None:
        written = f"{THINK_OPEN}\n{trace}\n{THINK_CLOSE}\n\n{written}"
    elif text == "continuation" and not is_generated:
        written = continuation(written, json.loads(own or "[]"))
    question, reference, context = (part or "" for part in asked)
    return Shown(question, reference, context, written)
