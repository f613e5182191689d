"""What `Study.show` does: an output, a question across methods, or a judge's prompt."""

import textwrap
from collections.abc import Iterator
from typing import Any

from judgekit.context import Context
from judgekit.errors import InputError, did_you_mean, listed, quoted
from judgekit.judges import storage as judging
from judgekit.judges.sets import set_for, stored_set
from judgekit.ratings import BINARY, Scale
from judgekit.records import Shown
from judgekit.report.wording import printable
from judgekit.rubrics import TITLES, ShownPair
from judgekit.store import texts
from judgekit.store.database import Database
from judgekit.store.outputs import keys_by_id
from judgekit.study import stored_opinions as showing


class Showing(dict[str, Any]):
    """Plain values, under `outputs` or `messages`, that show themselves as text."""

    scale = BINARY

    def __repr__(self) -> str:
        if messages := self.get("messages"):
            parts = [f"--- {one['role']} ---\n{one['content']}" for one in messages]
            return messages[0]["content"] if len(messages) == 1 else "\n".join(parts)
        earlier: dict[str, Any] = {}
        lines: list[str] = []
        for output in self["outputs"]:
            lines += _lines(output, earlier, self.scale)
            earlier = output
        return printable("\n".join(lines).strip().replace("\r\n", "\n").expandtabs(4))


def show(study: Context, id: str | None, question: str | None, judge: str | None) -> Showing:
    if (question is None) == (id is None and judge is None):
        raise InputError(
            "Name an output's id, a question with --question, or a judge with --prompt. "
            "An id beside --prompt gives the prompt for that output."
        )
    with study.open() as db:
        name = str(question if id is None else id)
        keys = list(keys_by_id(db, [name]).values())
        if judge is not None:
            if id is not None and not keys:
                raise InputError(f"The study has no output {quoted(id)}.")
            return _prompt(study, db, judge, keys)
        if question is not None and keys:
            keys = showing.outputs_of_question(db, name) or showing.outputs_beside(db, keys[0])
        if not (keys := keys or showing.outputs_of_question(db, name)):
            if name in [one.name for one in study.config.judges]:
                return _prompt(study, db, name, [])
            raise InputError(f"The study has no output or question {quoted(name)}.")
        part = study.config.rubric.text
        found = [
            showing.described(db, key) | texts.shown_alone(db, key, part)._asdict() for key in keys
        ]
    shown = Showing(outputs=found)
    shown.scale = study.scale
    return shown


def _prompt(study: Context, db: Database, name: str, keys: list[int]) -> Showing:
    """What the judge would be sent now, or what a set such as `gpt~2` was sent."""
    configured, sets = {one.name: one for one in study.config.judges}, judging.keys_by_name(db)
    if name not in configured | sets:
        known = list(configured | sets)
        raise InputError(
            f"No prompt is known for {quoted(name)}.{did_you_mean(name, known)} "
            f"There is one for {listed(known) or 'no judge'}."
        )
    verdicts = set_for(study, configured[name]) if name in configured else stored_set(db, name)
    kind = ShownPair if verdicts.scale.is_pairwise else Shown
    placeholders = kind._make(f"{{{name}}}" for name in kind._fields)
    shown = texts.shown(db, keys[0], verdicts.text) if keys else placeholders
    if verdicts.scale.is_pairwise != isinstance(shown, ShownPair):
        raise InputError(f"{quoted(name)} is not asked about that output under the present rubric.")
    case = verdicts.case_of(shown)
    parts = {"system": case.system, "user": case.user}
    return Showing(messages=[{"role": x, "content": text} for x, text in parts.items() if text])


def _lines(output: dict[str, Any], earlier: dict[str, Any], scale: Scale) -> Iterator[str]:
    """Without the texts that the output before it had too."""
    names = ("method", "model", "task", "question_id", "seed", "split", "degenerate")
    facts = [f"{name} {output[name]}" for name in names if output[name] is not None]
    facts.append(f"{output['length']:,.0f} {output['length_unit']}")
    if output["answer_correct"] is not None:
        facts.append(f"{'right' if output['answer_correct'] else 'wrong'} answer")
    if output["answer_rule"]:
        facts.append(f"read as {quoted(output['final_answer'], 40)} ({output['answer_rule']})")
    if opponent := output.get("opponent"):
        facts.append(f"it is a in a pair whose b is {opponent}")
    yield f"\n=== {output['id']}: {', '.join(facts)}"
    for name, title in TITLES.items():
        if output.get(name) and output[name] != earlier.get(name):
            yield f"{title}:\n{_indented(output[name])}"
        elif name == "output" and output[name]:
            yield f"{title}: the same as that of {earlier['id']}"
    for one in output["verdicts"]:
        score = "" if one["score"] is None else f"score {one['score']:.3g}"
        outcome = f"no verdict ({one['outcome']})" if one["outcome"] else "no verdict"
        swapped = f"with b shown first: {one['swapped'] or 'none'}" if "swapped" in one else ""
        yield _opinion(f"Judge {one['judge']}", one, scale, outcome, score or swapped)
        if reason := one["raw"] if one["label"] is None else one["explanation"]:
            yield _indented(reason)
    for one in output["labels"]:
        who = f"{one['role'].capitalize()} {one['annotator']}"
        mark = "model-labelled" if one["kind"] == "model" else ""
        yield _opinion(who, one, scale, (one["choice"] or "skip").replace("_", " "), mark)
        if one["note"]:
            yield _indented(one["note"])


def _opinion(who: str, one: dict[str, Any], scale: Scale, if_blank: str, remark: str) -> str:
    label = one["label"]
    if label is None:
        said = if_blank
    elif scale.is_graded:
        said = f"{label:.3g}"
    else:
        said = scale.name_of(label) if scale.is_binary else label
    failure = one["failure"] if label == 0 else ""
    return f"{who}: {', '.join(filter(None, [said, failure, remark]))}"


def _indented(text: str) -> str:
    return textwrap.indent(text, "    ")
