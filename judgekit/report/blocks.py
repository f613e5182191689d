"""What a section is made of. `render` turns these into the page and the files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from judgekit.report.display import DisplayTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Answer(NamedTuple):
    question: str
    text: str


class Heading(NamedTuple):
    text: str


class Legend(NamedTuple):
    entries: dict[str, str]  # Each one's text, and the style of the cells that it explains.


class Panels(NamedTuple):
    tables: list[DisplayTable]


class Plot(NamedTuple):
    """Also written to figures/NAME.pdf."""

    name: str
    draw: Callable[["Figure"], None]
    description: str = ""  # For those who cannot see it. A figure that the page shows needs one.
    caption: str = ""


class Folded(NamedTuple):
    title: str
    blocks: Sequence["Block"]


class Choice(NamedTuple):
    facets: dict[str, list[str]]  # Such as its model and task.
    blocks: Sequence["Block"]


class Choosing(NamedTuple):
    """With scripts, the reader sees the one that they choose. Without, all."""

    choices: Sequence[Choice]


class Template(NamedTuple):
    """A file of `render/templates`, for what is more markup than data."""

    name: str
    values: dict[str, Any]


# A string is a paragraph. Only a `Markup` string may hold HTML.
Block = str | Heading | Legend | DisplayTable | Panels | Plot | Folded | Choosing | Template


@dataclass
class Section:
    anchor: str
    title: str
    blocks: Sequence[Block]
    link: str | None = None  # In the page's list of sections, if not its title. Empty for none.
    only_saved: Sequence[DisplayTable | Plot] = ()  # Files that the page does not show.
    # Of a section that only a study has. They become `AuditResult.study_tables`, and CSV files.
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    facts: dict[str, Any] = field(default_factory=dict)  # For the first screen.


def folded(title: str, table: DisplayTable) -> list[Block]:
    return [Folded(title, [table])] if table.rows else []
