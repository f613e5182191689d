"""Who can do the rechecks and the adjudication, and what to do when nobody can."""

from collections import Counter
from typing import NamedTuple

from judgekit.context import Context
from judgekit.errors import plural, quoted
from judgekit.labeling import embedded
from judgekit.labeling import storage as stored
from judgekit.store.database import Database

NAME_AN_ADJUDICATOR = "judgekit label people --adjudicator EMAIL"
_MOST_NAMES = 5


class Reviewers(NamedTuple):
    """The people for some outputs that want a recheck or an adjudication.

    Attributes:
        role: "recheck" or "adjudicator".
        ready: For each person who can begin now, how many of the outputs they may review.
        unnamed: The same for the people who could decide the outputs that no adjudicator may.
        barred: The outputs that nobody may review.
    """

    role: str
    ready: Counter[str]
    unnamed: Counter[str]
    barred: set[int]

    def described(self) -> str:
        """The same in sentences. It is empty if there are no outputs."""
        verb = "recheck" if self.role == "recheck" else "adjudicate"
        sentences = []
        if self.ready:
            sentences.append(f"{_shares(self.ready, f'can {verb}')}.")
        if self.unnamed:
            sentences.append(
                f"{_shares(self.unnamed, 'could adjudicate')}{' more' if self.ready else ''}, "
                f"once you have named them with `{NAME_AN_ADJUDICATOR}`."
            )
        if self.barred:
            sentences.append(
                f"Nobody can {verb} {plural(len(self.barred), 'output')} that everyone has "
                "labelled already, so another person is needed, or `self_review = true` under "
                "[labeling], which lets people review their own labels."
            )
        return " ".join(sentences)


def _shares(outputs_by_person: Counter[str], verb: str) -> str:
    """The people with the most outputs, each with their number.

    >>> _shares(Counter(ann=1, bob=3), "can recheck")
    "'bob' can recheck 3 outputs, and 'ann' 1"
    """
    (first, most), *others = sorted(outputs_by_person.items(), key=lambda x: (-x[1], x[0]))
    parts = [f"{quoted(first)} {verb} {plural(most, 'output')}"]
    parts += [f"{quoted(name)} {outputs:,}" for name, outputs in others[: _MOST_NAMES - 1]]
    if rest := others[_MOST_NAMES - 1 :]:
        parts.append(f"{plural(len(rest), 'other')} some")
    return ", and ".join([", ".join(parts[:-1]), parts[-1]]) if others else parts[0]


def reviewers(study: Context, db: Database, role: str, outputs: set[int]) -> Reviewers:
    """Who may review these outputs in this role. Nobody reviews their own label."""
    readers, people = stored.readers(db), team(study, db)
    found = Reviewers(role, Counter(), Counter(), set())
    for output in outputs:
        free = set(people) if study.config.labeling.self_review else people.keys() - readers[output]
        if ready := {person for person in free if role == "recheck" or people[person]}:
            found.ready.update(ready)
        elif free:
            found.unnamed.update(free)
        else:
            found.barred.add(output)
    return found


def annotators(db: Database) -> set[str]:
    """The people who have labelled anything."""
    return set().union(*stored.readers(db).values())


def team(study: Context, db: Database) -> dict[str, bool]:
    """The people who can work, and for each whether they may adjudicate.

    On a server with roles these are its open accounts. Elsewhere they are all who have labelled.
    """
    accounts = embedded.remembered_accounts(study.folder / embedded.FOLDER)
    if accounts is None or study.config.run.queue == "sheet" or not stored.projects(db):
        return dict.fromkeys(annotators(db), True)
    # An owner who has never labelled there is most likely one of the other accounts too.
    return {
        one["email"]: one["role"] != "annotator"
        for one in accounts
        if not one["closed"] and (one["role"] != "owner" or one["labels"])
    }
