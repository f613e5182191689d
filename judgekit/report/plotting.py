"""What the figures share. matplotlib is imported only when one is drawn."""

from typing import TYPE_CHECKING, Any

import numpy as np

from judgekit.report.wording import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INK, GREY, BLUE, ORANGE = "#1b1f24", "#6b7280", "#0072b2", "#d55e00"
# Okabe and Ito's palette, which readers with colour blindness can tell apart.
JUDGE_COLOURS = ("#d55e00", "#0072b2", "#009e73", "#e69f00", "#cc79a7", "#56b4e9")
JUDGE_MARKERS = "o^sv<>P"


def look_of(at: int) -> dict[str, Any]:
    """For the series that is `at` in its figure."""
    colour, marker = JUDGE_COLOURS[at % len(JUDGE_COLOURS)], JUDGE_MARKERS[at % len(JUDGE_MARKERS)]
    return {"color": colour, "marker": marker, "markersize": 4, "elinewidth": 0.7}


def short_name(name: str) -> str:
    name = " ".join(printable(name).split())
    return name if len(name) <= 30 else f"{name[:14]}\N{HORIZONTAL ELLIPSIS}{name[-15:]}"


def method_rows(axes: "Axes", methods: list[str]) -> None:
    axes.set_yticks(range(len(methods)), map(short_name, methods))
    axes.set_ylim(len(methods) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    for row in range(0, len(methods), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f3f4f6", linewidth=0, zorder=0)


def error_bars(rows: Any) -> np.ndarray:
    return 100 * np.abs([rows.estimate - rows.low, rows.high - rows.estimate])


def judge_panels(figure: "Figure", judges: list[str], height: float) -> dict[str, "Axes"]:
    columns = min(len(judges), 3)
    rows = -(-len(judges) // columns)
    figure.set_size_inches(2.2 + 2.4 * columns, 0.7 + height * rows)
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    for spare in panels[len(judges) :]:
        spare.remove()
    for judge, axes in zip(judges, panels, strict=False):
        axes.set_title(short_name(judge), fontsize=9)
    return dict(zip(judges, panels, strict=False))
