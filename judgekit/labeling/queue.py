"""Keep the blind queue up with the draws, the annotators' disagreements and the rechecks."""

import random
from collections import Counter

from judgekit.context import Context
from judgekit.errors import InputError, listed, quoted, warn
from judgekit.labeling import storage as stored
from judgekit.labeling.storage import Item, Round
from judgekit.store import texts
from judgekit.store.database import Database, transaction
from judgekit.store.outputs import methods_of
from judgekit.store.tables import has_rows

KINDS = ("human", "model")  # Who may give a label.


def has_present_rubric(study: Context, round: Round) -> bool:
    """Whether this round's annotators got the rubric and the text that the judges now get."""
    present = study.rubric().fingerprint, study.config.rubric.text
    return (round.fingerprint, round.text) == present


def queued(
    study: Context, db: Database, role: str, kind: str = "human", restart: bool = False
) -> tuple[Round, list[Item]]:
    """Add what is new to the queue of this role.

    Args:
        role: "annotator", "recheck" or "adjudicator".
        kind: Whose labels count as answers and as disagreements.
        restart: Begin a new round if the rubric has changed, rather than refuse.

    Returns:
        The round, and the items of its queue, less those that are no longer drawn or disputed.
    """
    with transaction(db, write=True):
        if role == "annotator" and not stored.drawn(db):
            raise InputError("Nothing has been drawn. Run `judgekit sample -n N` first.")
        round = _round(study, db, restart)
        earlier = stored.items(db, round.number, role)
        known = {item.output for item in earlier}
        rng = _generator(study, role, earlier)
        if role == "recheck":
            outputs = [*known, *_new_rechecks(db, round.number, kind, known, rng)]
        else:
            outputs = stored.drawn(db) if role == "annotator" else stored.disputed(db, kind)
        new = [output for output in outputs if output not in known]
        if role == "annotator":
            if earlier:
                _warn_if_one_method(db, new)
            wanted = _wanted(study, earlier, len(new), rng)
        else:
            rng.shuffle(new)  # The outputs' own order is by method.
            wanted = [1] * len(new)
        words = [len(texts.shown(db, output, round.text).output.split()) for output in new]
        if new and not earlier and not any(words):
            raise InputError(
                "These outputs have no text to show. Import them with an `output` column and "
                '--replace. If all their text is a trace, set text = "whole" under [rubric].'
            )
        stored.add_items(db, round.number, role, zip(new, wanted, words, strict=True))
        needed = set(outputs)
        found = stored.items(db, round.number, role, kind)
        return round, [item for item in found if item.output in needed]


def _generator(study: Context, role: str, earlier: list[Item]) -> random.Random:
    """The random numbers for the next addition to a queue that has the `earlier` items."""
    return random.Random(f"{study.settings().seed} {role} {len(earlier)}")


def _new_rechecks(
    db: Database, round: int, kind: str, known: set[int], rng: random.Random
) -> list[int]:
    """The outputs whose only label contradicts the judges, and as many others at random.

    With the others among them, being rechecked does not tell that a label is doubted. An output
    that still awaits its second label is left out: that label will check the first, and whoever
    gives it could no longer do the recheck.
    """
    single = stored.single_labels(db, kind)
    awaited = {item.output for item in stored.items(db, round, "annotator", kind) if item.lacking}
    candidates = sorted(single.keys() - known - awaited)
    doubted = [output for output in candidates if single[output]]
    others = [output for output in candidates if not single[output]]
    return doubted + rng.sample(others, min(len(doubted), len(others)))


def open_rechecks(study: Context, db: Database) -> set[int]:
    """The outputs that want a recheck, whether or not they are queued yet. This queues nothing.

    A recheck is closed once somebody has answered or skipped it, or the output has got a second
    label in another way. None is open while `queued` would refuse, for a changed rubric or for
    outputs without text.
    """
    rounds = stored.rounds(db)
    if rounds and not has_present_rubric(study, rounds[-1]):
        return set()
    round = rounds[-1].number if rounds else 0
    earlier = stored.items(db, round, "recheck")
    known = {item.output for item in earlier}
    new = _new_rechecks(db, round, "human", known, _generator(study, "recheck", earlier))
    outputs = known.intersection(stored.single_labels(db, "human")).union(new)
    outputs -= stored.seen_in(db, "recheck")
    shown = (texts.shown(db, output, study.config.rubric.text) for output in outputs)
    return outputs if any(text.output.split() for text in shown) else set()


def _warn_if_one_method(db: Database, new: list[int]) -> None:
    """Later items go to the end of the queue, where those of one method would stand together."""
    methods = Counter(methods_of(db, new))
    if len(new) >= 10 and max(methods.values()) >= 0.9 * len(new):
        warn(
            [
                f"Nearly all of the {len(new):,} new items are of one method, and they follow the "
                "earlier ones as a block. Annotators who know why they came are not blind."
            ]
        )


def _round(study: Context, db: Database, restart: bool) -> Round:
    """The round to add to, which is a new one at first and after a restart."""
    for last in stored.rounds(db)[-1:]:
        if has_present_rubric(study, last):
            if restart:
                warn(["--restart has no effect: the queue already has the present rubric."])
            return last
        if not restart:
            raise InputError(
                f"The queue was made with the rubric {last.rubric} and the text setting "
                f'"{last.text}", and one of them has changed. Restore it, or have the sample '
                "labelled again under the present one with `judgekit label push --restart` or "
                "`judgekit label sheet --restart`."
            )
    return stored.add_round(db, study.rubric(), study.config.rubric.text)


def _wanted(study: Context, earlier: list[Item], new: int, rng: random.Random) -> list[int]:
    """How many labels each new item wants, so that the whole queue has its `overlap_share`."""
    config = study.config.labeling
    due = int(config.overlap_share * (len(earlier) + new) + 0.5)
    due -= sum(item.wanted > 1 for item in earlier)
    chosen = set(rng.sample(range(new), min(max(due, 0), new)))
    return [config.overlap_labels if at in chosen else 1 for at in range(new)]


def check_recheckable(db: Database) -> None:
    """Refuse a recheck if there are no verdicts and labels to compare."""
    if not has_rows(db, "current_verdicts"):
        raise InputError("A recheck needs verdicts. Run `judgekit judge`, or import some.")
    if not (has_rows(db, "labels") or stored.projects(db)):
        raise InputError("There are no labels to recheck. Have the sample labelled first.")


def check_kind(kind: str | None) -> None:
    if kind not in (None, *KINDS):
        raise InputError(f"kind must be one of {listed(KINDS)}, not {quoted(kind)}.")
