"""What a section of the report is made of. The page and the files are written from these."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from judgekit.report.display import DisplayTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OPEN_SECTIONS = ("answer", "leaderboard", "claims", "rates")


class Answer(NamedTuple):
    """A question and the sentences that answer it.

    Attributes:
        lead: A first sentence that gives the conclusion. It is shown in place of the question.
        command: One that the text introduces.
    """

    question: str
    text: str
    lead: str = ""
    command: str = ""

    @property
    def in_full(self) -> str:
        return f"{self.lead} {self.text}".strip()


class Heading(NamedTuple):
    """A heading within a section."""

    text: str


class Legend(NamedTuple):
    """A key to a table's colours: each entry's text, and the style of its cells."""

    entries: dict[str, str]


class Panels(NamedTuple):
    """Tables side by side, one for each judge."""

    tables: list[DisplayTable]


class Plot(NamedTuple):
    """A figure, which is also written to figures/NAME.pdf.

    The `description` is for readers who cannot see it. A figure that the page shows needs one.
    """

    name: str
    draw: Callable[["Figure"], None]
    description: str = ""
    caption: str = ""


class Folded(NamedTuple):
    """Blocks that stay hidden until the reader opens their title."""

    title: str
    blocks: Sequence["Block"]


class Choice(NamedTuple):
    """Blocks with the facets by which a reader chooses them, such as their model and task."""

    facets: dict[str, list[str]]
    blocks: Sequence["Block"]


class Choosing(NamedTuple):
    """Alternatives of which the reader sees the chosen one, or all if scripts are off."""

    choices: Sequence[Choice]

    @property
    def menus(self) -> dict[str, list[str]]:
        """Each facet's values. Panels add the facet `judge`."""
        values: dict[str, list[str]] = {}
        for choice in self.choices:
            for name, own in choice.facets.items():
                values.setdefault(name, []).extend(own)
            for block in choice.blocks:
                if isinstance(block, Panels):
                    values.setdefault("judge", []).extend(one.caption for one in block.tables)
        return {name: list(dict.fromkeys(own)) for name, own in values.items()}


class Template(NamedTuple):
    """A file of `report/templates`, for what is more markup than data."""

    name: str
    values: dict[str, Any]


# A string is a paragraph. Only a `Markup` string may hold HTML.
Block = str | Heading | Legend | DisplayTable | Panels | Plot | Folded | Choosing | Template


@dataclass
class Section:
    """One section of the report.

    Attributes:
        link: Its name in the page's list of sections, if not its title. Empty leaves it out.
        only_saved: Tables and figures that get a file, but no place on the page.
        tables: A stage's own tables. They become `AuditResult.study_tables` and CSV files.
        warnings: What a stage adds to the audit's warnings.
        facts: What a stage tells the first screen, such as the judges' costs.
    """

    anchor: str
    title: str
    blocks: Sequence[Block]
    link: str | None = None
    only_saved: Sequence[DisplayTable | Plot] = ()
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    facts: dict[str, Any] = field(default_factory=dict)

    @property
    def is_open(self) -> bool:
        """Whether the page shows it at once. Any other is folded under its title."""
        return self.anchor in OPEN_SECTIONS

    @property
    def has_content(self) -> bool:
        """Whether it has a result to show. Headings and paragraphs only introduce those."""
        return any(map(_is_content, self.blocks))


def _is_content(block: Block) -> bool:
    if isinstance(block, DisplayTable):
        return not block.is_empty
    if isinstance(block, Panels):
        return any(map(_is_content, block.tables))
    if isinstance(block, Folded):
        return any(map(_is_content, block.blocks))
    return isinstance(block, Plot | Choosing | Template)


def folded(title: str, *tables: DisplayTable) -> list[Block]:
    """The tables folded under this title, or nothing if they are empty."""
    return [Folded(title, list(tables))] if any(map(_is_content, tables)) else []
