"""What `Study.plan` returns."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from judgekit.files.spreadsheet import guarded_csv
from judgekit.files.writing import write_files
from judgekit.records import COMPRESSED
from judgekit.report.figures import INK, ORANGE, rendered
from judgekit.report.wording import (
    TARGET_WORDS,
    aligned,
    claim_titles,
    coefficient,
    points,
    printable,
    wrapped,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OF_CLAIMS = (
    "The next table gives the same for the undecided claims. In its last column every output is "
    "labelled, so only more questions would narrow an interval further."
)


@dataclass(frozen=True, repr=False)
class Plan:
    """What further labels would gain.

    Attributes:
        widths: For each `budget` and `method`, the `width` of the corrected gap's 95% interval.
        claims: For each undecided main `claim`, `method` and `judge`, the `width` of its interval
            with each number of `labels`.
        basis: What the forecast rests on, in words.
    """

    widths: pd.DataFrame
    claims: pd.DataFrame
    basis: str
    target: str = "new_questions"
    group: str = "compressed"  # As in "the compressed methods".
    is_graded: bool = False  # Then widths are in grades, and otherwise they are shares.

    @property
    def _unit(self) -> str:
        return "grade points" if self.is_graded else "percentage points"

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Write plan.csv, and the plot as plan.pdf and plan.png.

        Args:
            folder: Made if it is missing.
            force: Also replace files that judgekit did not write, or that were changed since.

        Returns:
            The path of plan.png.
        """
        drawn = rendered(self._draw, ("pdf", "png"))
        contents = {f"plan.{ending}": content for ending, content in drawn.items()}
        contents["plan.csv"] = guarded_csv(self.widths).encode()
        path = Path(folder).expanduser()
        write_files(path, "plan", contents, force=force)
        return path / "plan.png"

    def __repr__(self) -> str:
        number = coefficient if self.is_graded else points
        rows = [["Outputs labelled", *(f"{n:,}" for n in self.widths["budget"].unique())]]
        for method, own in self.widths.groupby("method", sort=False):
            name = f"{self.group} methods" if method == COMPRESSED else method
            rows.append([name, *map(number, own["width"])])
        title = (
            f"The table gives the width to expect of each corrected gap's 95% interval, in "
            f"{self._unit}. It is for {TARGET_WORDS[self.target]}, {self.basis}."
        )
        blocks = [wrapped(title), aligned(rows)]
        if len(self.claims):
            titles = claim_titles(self.group)
            rows = [["Undecided claim", *(f"{n:,}" for n in self.claims["labels"].unique())]]
            for (claim, judge), own in self.claims.groupby(["claim", "judge"], sort=False):
                name = f"{titles[str(claim)]}: {judge}".removesuffix(": ")
                rows.append([name, *map(number, own["width"])])
            blocks += [wrapped(_OF_CLAIMS), aligned(rows)]
        return printable("\n\n".join(blocks).replace("\N{EN DASH}", "-"))

    def _draw(self, figure: "Figure") -> None:
        widths, group, factor = self.widths, self.group, 1 if self.is_graded else 100
        figure.set_size_inches(5.2, 3.2)
        axes, handles = figure.subplots(), {}
        for method, own in widths.groupby("method"):
            pooled = method == COMPRESSED
            look: dict[str, Any] = (
                {"color": INK, "zorder": 3}
                if pooled
                else {"color": ORANGE, "linewidth": 0.8, "ms": 3}
            )
            (line,) = axes.plot(own.budget, factor * own.width, "o-", **look)
            handles[f"The {group} methods together" if pooled else "A single method"] = line
        axes.set_xscale("log")
        axes.set_xticks(widths.budget.unique(), [f"{n:,}" for n in widths.budget.unique()])
        axes.minorticks_off()
        axes.set(xlabel="Outputs labelled", ylabel=f"Interval's width in {self._unit}", ylim=0)
        axes.legend(handles.values(), handles.keys())
