"""A question, and what a task format must say to give one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from string import ascii_uppercase
from typing import Self

from judgekit.hashing import digest
from judgekit.readers.tasks.rows import Row


@dataclass(frozen=True)
class Question:
    text: str
    reference: str  # Empty if the answer is not to be graded.
    passages: tuple[str, ...] = ()
    options: tuple[str, ...] = ()  # The right one comes first, until the question is posed.
    id: str = ""
    lacks_evidence: bool = False  # Some passage that the answer needs is not among `passages`.
    # The passages as the first release chose them, which a study that has them keeps.
    former_passages: tuple[str, ...] = ()

    def posed(self, seed: int) -> Self:
        """With its options, if any, lettered in an order that the seed decides.

        >>> Question("2+2?", "", options=("4", "5")).posed(seed=0).text.count(") ")
        2
        """
        if not self.options:
            return self
        order = sorted(range(len(self.options)), key=lambda at: digest([self.id, seed, at]))
        lines = (f"{ascii_uppercase[to]}) {self.options[at]}" for to, at in enumerate(order))
        text = "\n".join([self.text, "", *lines])
        return replace(self, text=text, reference=ascii_uppercase[order.index(0)], options=())


@dataclass(frozen=True)
class Format:
    """Each column lists the headers under which it is found, the preferred one first."""

    needed: Mapping[str, tuple[str, ...]]  # The first is `question`.
    read: Callable[[Row, int | None], Question]  # Also takes the number of passages.
    grader: str
    prompt: str
    optional: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    passages: int | None = None  # How many, unless the task says. None is all.
