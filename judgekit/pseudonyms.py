"""Stand-ins for annotators' names, in everything that is written for sharing."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from itertools import count
from pathlib import Path

import pandas as pd

from judgekit.errors import quoted
from judgekit.records import Inputs

PSEUDONYM = re.compile(r"annotator-[1-9]\d*")
_EMAIL = re.compile(r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)*\.[A-Za-z]{2,}")
_ADDRESS = "(email address)"
# A shorter name, such as `a` or `1`, is an ordinary word too often to be sought in a note.
_SHORTEST_SOUGHT = 3


class Pseudonyms(dict[str, str]):
    """Each annotator's pseudonym, by name. An empty one changes nothing."""

    @classmethod
    def in_order(cls, voters: Iterable[tuple[str, str]]) -> "Pseudonyms":
        """Number people as they come, so that a newcomer changes nobody's pseudonym.

        `voters` are pairs of a name and a kind. A model that gave labels keeps its name, and so
        does a name that is a pseudonym already, as in an export.

        >>> Pseudonyms.in_order([("zoe", "human"), ("llm", "model"), ("annotator-3", "human")])
        {'zoe': 'annotator-1', 'annotator-3': 'annotator-3'}
        """
        people = (name for name, kind in voters if kind != "model" or _EMAIL.search(name))
        found, taken = cls(), set[str]()
        numbered = (f"annotator-{number}" for number in count(1))
        for name in dict.fromkeys(people):
            if PSEUDONYM.fullmatch(name) and name not in taken:
                found[name] = name
            else:
                found[name] = next(one for one in numbered if one not in taken)
            taken.add(found[name])
        return found

    @classmethod
    def of_table(cls, labels: pd.DataFrame) -> "Pseudonyms":
        """For labels outside a study. Neither the rows' order nor the alphabet's shows in them."""

        def place(voter: tuple[str, str]) -> tuple[bool, bytes]:
            return not PSEUDONYM.fullmatch(voter[0]), sha256(voter[0].encode()).digest()

        voters = labels[["annotator", "kind"]].drop_duplicates().itertuples(index=False)
        return cls.in_order(sorted(voters, key=place))

    @cached_property
    def changed(self) -> dict[str, str]:
        return {name: pseudonym for name, pseudonym in self.items() if name != pseudonym}

    def in_labels(self, labels: pd.DataFrame) -> pd.DataFrame:
        """A table of labels with its `annotator` replaced, also where notes mention one."""
        if not self:
            return labels
        names = labels["annotator"].astype("str").map(lambda name: self.get(name, name))
        is_categorical = isinstance(labels["annotator"].dtype, pd.CategoricalDtype)
        labels = labels.assign(annotator=names.astype("category" if is_categorical else "str"))
        for column in labels.columns.intersection(["note", "failure"]):
            labels[column] = labels[column].map(self.in_text, na_action="ignore").astype("str")
        return labels

    def in_inputs(self, inputs: Inputs, label_file: str = "") -> Inputs:
        """Warnings also lose the name of `label_file`, which is often its annotator's."""
        if not self or inputs.human is None:
            return inputs
        warnings: Iterable[str] = map(self.in_message, inputs.warnings)
        if label_file:
            path = str(Path(label_file).expanduser())
            warnings = (text.replace(path, "The file of labels") for text in warnings)
        return replace(inputs, human=self.in_labels(inputs.human), warnings=tuple(warnings))

    def in_message(self, message: str) -> str:
        """One of our own messages, in which a name always stands in quotation marks."""
        if not self.changed:
            return message
        by_quoted = {quoted(name): quoted(pseudonym) for name, pseudonym in self.changed.items()}
        pattern = "|".join(map(re.escape, by_quoted))
        return re.sub(pattern, lambda found: by_quoted[found[0]], message)

    def in_text(self, text: str) -> str:
        """A note or a file's name, less the annotators' names and any email address.

        >>> Pseudonyms({"ann.lee@x.org": "annotator-1"}).in_text("Ask Ann, or bo@y.org.")
        'Ask annotator-1, or (email address).'
        """
        if not self:
            return text
        text = _EMAIL.sub(lambda found: self._spellings.get(found[0].lower(), _ADDRESS), text)
        return self._mention.sub(lambda found: self._spellings.get(found[0].lower(), ""), text)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """In lower case: each name, what stands before its `@`, and the words of that."""
        found = {name.lower(): pseudonym for name, pseudonym in self.changed.items()}
        for name, pseudonym in self.changed.items():
            own = name.partition("@")[0].lower()
            for spelling in (own, *re.findall(r"[^\W\d_]+", own)):
                found.setdefault(spelling, pseudonym)
        found.pop("annotator", None)
        return {spelling: one for spelling, one in found.items() if _is_sought(spelling)}

    @cached_property
    def _mention(self) -> re.Pattern[str]:
        longest_first = sorted(self._spellings, key=len, reverse=True)
        spellings = "|".join(map(re.escape, longest_first)) or "(?!)"
        return re.compile(rf"(?<![A-Za-z])(?:{spellings})(?![A-Za-z])", re.IGNORECASE)


def _is_sought(spelling: str) -> bool:
    if PSEUDONYM.fullmatch(spelling) or spelling.isdigit():
        return False
    return len(spelling) >= _SHORTEST_SOUGHT or not spelling.isascii()
