"""What `Study.plan` returns."""

import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from judgekit.records import COMPRESSED
from judgekit.report.recognising import unrecorded_plan
from judgekit.report.terminal import aligned, wrapped
from judgekit.report.wording import CLAIM_TITLES, more_labels, points, printable
from judgekit.spreadsheet import guarded_csv
from judgekit.writing import write_files


@dataclass(frozen=True, repr=False)
class Plan:
    """`widths` has `budget`, `method` and `width`: that of the corrected gap's 95% interval.

    `claims` has `claim`, `method`, `judge` and `labels_needed`, for those that are undecided.
    """

    widths: pd.DataFrame
    claims: pd.DataFrame
    basis: str

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Write plan.csv, and the plot as plan.pdf and plan.png; return the last."""
        from judgekit.report import figures

        drawn = figures.render(lambda: figures.plan_figure(self.widths), ("pdf", "png"))
        contents = {f"plan.{ending}": content for ending, content in drawn.items()}
        contents["plan.csv"] = guarded_csv(self.widths).encode()
        path = Path(folder).expanduser()
        write_files(path, "plan", contents, force=force, recognise=unrecorded_plan)
        return path / "plan.png"

    def __repr__(self) -> str:
        rows = [["Labels in all", *(f"{n:,}" for n in self.widths["budget"].unique())]]
        for method, own in self.widths.groupby("method", sort=False):
            rows.append([method, *map(points, own["width"])])
        title = f"Expected width of each corrected gap's 95% interval, in points, {self.basis}:"
        blocks = [wrapped(title), aligned(rows)]
        if len(headline := self.claims[self.claims["method"] == COMPRESSED]):
            needs = [
                [
                    f"{CLAIM_TITLES[row.claim]}: {row.judge}".removesuffix(": "),
                    more_labels(row.labels_needed),
                ]
                for row in headline.itertuples()
            ]
            blocks.append(
                aligned([["Undecided claim", "more labels, if its estimate stays"], *needs])
            )
        return printable("\n\n".join(blocks).replace("\N{EN DASH}", "-"))
