"""The report's figures. matplotlib is imported only when one is drawn."""

import atexit
import io
import math
import textwrap
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from judgekit.records import ALL
from judgekit.report.display import named_rows
from judgekit.report.tables import Tables, where
from judgekit.report.wording import capitalised, coefficient, printable, rank_range

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INK, GREY, BLUE, ORANGE = "#1b1f24", "#6b7280", "#0072b2", "#d55e00"
# Okabe and Ito's palette, which readers with colour blindness can tell apart.
JUDGE_COLOURS = ("#d55e00", "#0072b2", "#009e73", "#e69f00", "#cc79a7", "#56b4e9")
JUDGE_MARKERS = "o^sv<>P"
# A kappa whose interval is wider than this says too little to be coloured.
MAX_COLOURED_WIDTH = 0.8
# The shades of kappa, each for a fifth of its scale.
HEAT = ("#f4a582", "#fddbc7", "#f7f4e9", "#d1e5f0", "#92c5de")
MAX_PANELS_IN_A_ROW = 3
PHONE = "phone"  # The format of an SVG that is laid out for a narrow screen.
_PHONE_INCHES = 4.4  # At this width, type of 9 points has 10 pixels on a screen of 390.
MAX_RANKED = 40  # Methods in the figure of the leaderboard. Its table has them all.
# The looks of methods without a budget, and of the statistics along the cuts.
_LEVELS = ((INK, "--"), (GREY, ":"), (GREY, "-."))
_LINES = {
    "kappa": ("Kappa", INK, "o-"),
    "false_alarm_rate": ("Wrongly rejected", ORANGE, "s--"),
    "miss_rate": ("Wrongly accepted", BLUE, "^:"),
}
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # A dollar sign in a method's name is text.
    "savefig.dpi": 150,
    "svg.fonttype": "none",
    "svg.hashsalt": "judgekit",
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "axes.titley": 1.0,  # The default place, which matplotlib otherwise searches for at length.
}
_FONT_FILE = "DejaVuSans.ttf"
_ALL_OF_UNICODE = (3, 10)  # The platform and encoding of a font's fullest character map.
_NO_DATES = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


def rendered(
    draw: Callable[["Figure"], None], formats: Sequence[str], simulated: bool = False
) -> dict[str, bytes]:
    """Draw a figure and return it in each format, whatever the user's own matplotlib settings.

    The first format is SVG or PDF, and its measures of the text decide the layout of all.
    A figure of several panels gets no `PHONE`, since a phone can show one panel at a time.
    """
    import matplotlib as mpl

    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE | {"savefig.format": formats[0]})
        # The page's text is set by the browser, which has fonts for every script.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = _laid_out(draw, simulated)
        files = {name: _saved(figure, name) for name in formats if name != PHONE}
        if PHONE in formats and len(figure.axes) == 1:
            files[PHONE] = _saved(_laid_out(draw, simulated, for_phone=True), "svg")
    return files


def _laid_out(
    draw: Callable[["Figure"], None], simulated: bool, for_phone: bool = False
) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine
    from matplotlib.text import Text

    layout = ConstrainedLayoutEngine()
    figure = Figure(dpi=72, layout=layout, label=PHONE if for_phone else "")
    draw(figure)
    if for_phone:
        figure.set_figwidth(_PHONE_INCHES)
        (axes,) = figure.axes
        lines = axes.get_xlabel().replace(" (", "\n(").splitlines()
        axes.set_xlabel("\n".join(textwrap.fill(line, 36) for line in lines))
    if simulated:
        figure.suptitle("Simulated data", x=0.99, ha="right", fontsize=8, color=GREY)
    for text in figure.findobj(Text):
        text.get_fontproperties().set_file(_font())
    # A figure that keeps its layout engine is drawn twice whenever it is saved.
    layout.execute(figure)
    figure.set_layout_engine(None)
    return figure


def _saved(figure: "Figure", file_format: str) -> bytes:
    figure.savefig(buffer := io.BytesIO(), format=file_format, metadata=_NO_DATES[file_format])
    return buffer.getvalue()


@cache
def _font() -> Path:
    """A copy of matplotlib's own font, less its ligatures, its maths and its spare character maps.

    matplotlib takes those tables apart again for each PDF, which would be a sixth of a figure's
    time. The copy lasts as long as the process.
    """
    from fontTools.ttLib import TTFont
    from matplotlib import get_data_path

    folder = TemporaryDirectory(prefix="judgekit-font-", ignore_cleanup_errors=True)
    atexit.register(folder.cleanup)
    with TTFont(Path(get_data_path(), "fonts/ttf", _FONT_FILE), recalcTimestamp=False) as font:
        for table in ("GSUB", "GPOS", "GDEF", "MATH"):
            del font[table]
        font["cmap"].tables = [font["cmap"].getcmap(*_ALL_OF_UNICODE)]
        font.save(copy := Path(folder.name, _FONT_FILE))
    return copy


def heat_step(row: Any) -> int | None:
    """Which shade of `HEAT` a kappa gets, or None if its interval is too wide to be coloured."""
    if row.high - row.low <= MAX_COLOURED_WIDTH:
        return min(max(math.floor(row.estimate * 5), 0), 4)
    return None


def look_of(at: int) -> dict[str, Any]:
    """The colour and marker of a figure's series, by its number."""
    colour, marker = JUDGE_COLOURS[at % len(JUDGE_COLOURS)], JUDGE_MARKERS[at % len(JUDGE_MARKERS)]
    return {"color": colour, "marker": marker, "markersize": 4, "elinewidth": 0.7}


def short_name(name: str) -> str:
    """A name on one line, shortened in its middle to 30 characters."""
    name = " ".join(printable(name).split())
    return name if len(name) <= 30 else f"{name[:14]}\N{HORIZONTAL ELLIPSIS}{name[-15:]}"


def method_rows(axes: "Axes", methods: list[str]) -> None:
    """Give the axes a named row for each method, with every other one shaded."""
    axes.set_yticks(range(len(methods)), map(short_name, methods))
    axes.set_ylim(len(methods) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    for row in range(0, len(methods), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f3f4f6", linewidth=0, zorder=0)


def error_bars(rows: Any, factor: float = 100) -> np.ndarray:
    """The distances from each estimate to the ends of its interval, by default in points."""
    return factor * np.abs([rows.estimate - rows.low, rows.high - rows.estimate])


def _factor(tables: Tables) -> float:
    """From a rate in the tables to one on an axis."""
    return 1 if tables.scale.is_graded else 100


def judge_panels(figure: "Figure", judges: list[str], height: float) -> dict[str, "Axes"]:
    """Divide the figure into a titled panel for each judge, `height` inches high."""
    columns = min(len(judges), 3)
    rows = -(-len(judges) // columns)
    figure.set_size_inches(2.2 + 2.4 * columns, 0.7 + height * rows)
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    for spare in panels[len(judges) :]:
        spare.remove()
    for judge, axes in zip(judges, panels, strict=False):
        axes.set_title(short_name(judge), fontsize=9)
    return dict(zip(judges, panels, strict=False))


def draw_rate(tables: Tables, figure: "Figure") -> None:
    """The rate of one system by each estimator."""
    factor = _factor(tables)
    rates = tables.with_titles(tables.rows("rates", method=ALL))
    rates = tables.without_trials(rates)
    figure.set_size_inches(6.2, 1.2 + 0.3 * len(rates))
    axes = figure.subplots()
    method_rows(axes, list(rates.title))
    for at in range(len(rates)):
        row = rates.iloc[at : at + 1]
        look: dict[str, Any] = look_of(at) | {"markersize": 5, "elinewidth": 1.2}
        if (estimator := row.estimator.item()) != "judge":
            look |= {"marker": "D", "color": INK if estimator == "corrected" else GREY}
        axes.errorbar(factor * row.estimate, [at], xerr=error_bars(row, factor), **look)
    corrected = where(rates, estimator="corrected").estimate.item()
    axes.axvline(factor * corrected, color=GREY, linewidth=0.8, linestyle=":")
    axes.set_xlim(left=tables.scale.lowest)
    axes.set_xlabel(capitalised(tables.words.rate_heading))


def draw_gap(tables: Tables, figure: "Figure") -> None:
    """Each method's gap to the baseline, corrected and by each judge."""
    factor = _factor(tables)
    about, words = tables.about, tables.words
    gaps = tables.rows("gaps", length_controlled=False)
    if len(about["compressed"]) == 1:
        gaps = gaps[gaps.method != tables.pool]
    corrected = where(gaps, estimator="corrected")
    judges = [name for name in tables.judges if name not in about["trials"]]
    methods, y = list(corrected.method), np.arange(len(corrected))
    figure.set_size_inches(6.2, max(1.9 + 0.27 * len(methods), 3.4))
    axes = figure.subplots()
    method_rows(axes, methods)
    axes.axvline(0, color=GREY, linewidth=0.8)

    handles: list[Any] = []
    names = []
    if corrected.estimate.notna().any():
        look: dict[str, Any] = {"fmt": "D", "color": INK, "markersize": 5, "elinewidth": 1.8}
        look["xerr"] = error_bars(corrected, factor)
        handles.append(axes.errorbar(factor * corrected.estimate, y + 0.17, **look))
        is_model = about["label_kind"] == "model"
        names.append(f"{words.corrected} (model-labelled)" if is_model else words.corrected)
    if tables.truth is not None:
        truth = where(tables.truth, quantity="gap", task=ALL, judge="")
        truth = tables.with_the_pools_name(truth).set_index("method").truth
        handles += axes.plot(
            factor * truth[methods],
            y + 0.17,
            "*",
            color="#f0c000",
            mec=INK,
            mew=0.5,
            ms=10,
            zorder=5,
        )
        names.append("Truth")
    for at, judge in enumerate(judges):
        rows = where(gaps, judge=judge)
        look = look_of(at) | {"markersize": 4.5, "linestyle": "none"}
        # With many judges their intervals would hide each other. The tables have them.
        errors = error_bars(rows, factor) if len(judges) * len(methods) <= 24 else None
        height = y - 0.04 - 0.36 * (at + 0.5) / len(judges)
        handles.append(axes.errorbar(factor * rows.estimate, height, xerr=errors, **look))
        names.append(short_name(judge))
    axes.set_xlabel(f"Gap to the baseline in {words.rate} ({words.unit})")
    _legend(figure, handles, names)


def _legend(figure: "Figure", handles: list[Any], names: list[str]) -> None:
    longest = max(map(len, names), default=0)
    columns = 4 if longest < 14 else 3 if longest < 27 else 2
    if figure.get_label() == PHONE:
        columns = 2 if longest < 22 else 1
        figure.set_figheight(figure.get_figheight() + 0.15 * len(names) / columns)
    figure.legend(handles, names, loc="outside lower center", ncols=columns, columnspacing=1.2)


def draw_leaderboard(tables: Tables, figure: "Figure") -> None:
    """Each method's score, corrected and by each judge, with the ranks that it could hold."""
    board = tables.without_trials(tables.in_order_of_rank(tables.rows("leaderboard")))
    corrected, factor = where(board, estimator="corrected").head(MAX_RANKED), _factor(tables)
    y = np.arange(len(corrected))
    figure.set_size_inches(6.2, max(1.3 + 0.25 * len(corrected), 3.2))
    axes = figure.subplots()
    method_rows(axes, list(corrected.method))
    handles: list[Any] = []
    names = []
    if corrected.estimate.notna().any():
        look: dict[str, Any] = {"fmt": "D", "color": INK, "markersize": 5, "elinewidth": 1.8}
        look |= {"xerr": error_bars(corrected, factor), "zorder": 3}
        handles.append(axes.errorbar(factor * corrected.estimate, y + 0.15, **look))
        names.append(tables.words.corrected)
        ranks = axes.secondary_yaxis("right")
        ranks.set_ticks(y, list(map(rank_range, named_rows(corrected))))
        ranks.set_ylabel("Possible ranks")
        ranks.tick_params(length=0)
        ranks.spines["right"].set_visible(False)
    for at, (judge, rows) in enumerate(where(board, estimator="judge").groupby("judge")):
        look = look_of(at) | {"linestyle": "none"}
        handles.append(axes.errorbar(factor * rows.estimate[:MAX_RANKED], y - 0.2, **look))
        names.append(short_name(str(judge)))
    axes.set_xlabel(f"{capitalised(tables.words.score_heading)} (higher is better)")
    _legend(figure, handles, names)


def draw_judges_of_pairs(tables: Tables, figure: "Figure") -> None:
    """Each judge's agreement with the labels, and how it favours a position or length."""
    panels = {
        "Weighted kappa": (tables.kappas, 1),
        "Favours the first\n(percentage points)": (tables.rows("position_bias"), 100),
        "Favours the longer\n(percentage points)": (tables.headline("stricter_on_short"), 100),
    }
    figure.set_size_inches(6.2, max(1.2 + 0.3 * len(tables.judges), 2.4))
    for axes, title in zip(figure.subplots(1, len(panels), sharey=True), panels, strict=True):
        rows, factor = panels[title]
        method_rows(axes, tables.judges)
        axes.axvline(0, color=GREY, linewidth=0.8)
        y, errors = range(len(rows)), error_bars(rows, factor)
        axes.errorbar(factor * rows.estimate, y, xerr=errors, fmt="o", color=INK, markersize=4)
        axes.set_xlabel(title)


def draw_kappa(tables: Tables, figure: "Figure") -> None:
    """For each judge, a heat map of kappa by method and length."""
    from matplotlib.colors import to_rgb

    kappas = tables.rows("agreement", statistic=tables.kappa_statistic)
    kappas = kappas[kappas.length_bin.isin([ALL, *tables.length_bins])]
    methods, bins = list(kappas.method.unique()), ["all", *tables.length_bins]
    panels = judge_panels(figure, tables.judges, 0.6 + 0.2 * len(methods))
    for judge, axes in panels.items():
        shades = np.ones((len(methods), len(bins), 3))
        for at, row in enumerate(named_rows(where(kappas, judge=judge))):
            y, x = divmod(at, len(bins))
            if (step := heat_step(row)) is not None:
                shades[y, x] = to_rgb(HEAT[step])
            colour = GREY if step is None else INK
            text = coefficient(row.estimate)
            axes.text(x, y, text, ha="center", va="center", size=8, color=colour, in_layout=False)
        axes.pcolormesh(range(len(bins)), range(len(methods)), shades, edgecolors="white")
        axes.set_xticks(range(len(bins)), bins, rotation=90 if len(bins) > 4 else 0)
        axes.set_yticks(range(len(methods)), [short_name(x) for x in methods])
        axes.set_ylim(len(methods) - 0.5, -0.5)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    against = tables.words.labels
    figure.supxlabel(
        f"Kappa against {against}.\nUncoloured cells have too few to tell.", fontsize=9
    )


def draw_bias(tables: Tables, figure: "Figure") -> None:
    """For each judge, its bias by length on the baseline and on the other methods."""
    factor = _factor(tables)
    bins, bias = tables.length_bins, tables.rows("bias")
    bias = bias[bias.length_bin.isin(bins)]
    sides = dict(zip(tables.sides, [(BLUE, "o", -0.08), (ORANGE, "s", 0.08)], strict=False))
    panels = judge_panels(figure, tables.judges, 2.1)
    x = np.arange(len(bins))
    for judge, axes in panels.items():
        axes.axhline(0, color=GREY, linewidth=0.8)
        handles: list[Any] = []
        for method, (colour, marker, shift) in sides.items():
            rows = where(bias, judge=judge, method=method)
            look: dict[str, Any] = {"fmt": f"{marker}-", "color": colour, "ms": 4, "linewidth": 1}
            handles.append(
                axes.errorbar(x + shift, factor * rows.estimate, error_bars(rows, factor), **look)
            )
        axes.set_xticks(x, bins, rotation=90 if len(x) > 4 else 0)
        axes.set_xlim(-0.5, len(x) - 0.5)
    above = "stricter" if tables.scale.is_binary else "more lenient"
    next(iter(panels.values())).set_ylabel(f"Bias in {tables.words.unit}\n(above 0 is {above})")
    if len(sides) > 1:
        _legend(figure, handles, [short_name(side) for side in sides])


def draw_cuts(tables: Tables, figure: "Figure") -> None:
    """For each judge that gives scores, its kappa and its errors at each cut."""
    cuts = tables["cuts"]
    for judge, axes in judge_panels(figure, list(cuts.judge.unique()), 2.3).items():
        handles = []
        for statistic, (_, colour, style) in _LINES.items():
            rows = where(cuts, judge=judge, statistic=statistic)
            handles += axes.plot(rows.cut, rows.estimate, style, color=colour, ms=3, linewidth=1)
            if statistic == "kappa":
                axes.fill_between(rows.cut, rows.low, rows.high, color=GREY, alpha=0.15, lw=0)
                for given in rows.cut[rows.is_chosen]:
                    axes.axvline(given, color=GREY, linewidth=0.8, linestyle=":")
        axes.set_xlabel("Threshold")
    _legend(figure, handles, [name for name, *_ in _LINES.values()])


def draw_length(tables: Tables, figure: "Figure") -> None:
    """The spread of lengths under each method."""
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

    about = tables.about
    lengths = tables.rows("lengths")
    lengths = lengths[lengths.method != ALL]
    figure.set_size_inches(6.2, 1.2 + 0.25 * len(lengths))
    axes, y = figure.subplots(), np.arange(len(lengths))
    method_rows(axes, list(lengths.method))
    colours = [BLUE if method == tables.baseline else ORANGE for method in lengths.method]
    axes.hlines(y, lengths.p05, lengths.p95, colours, linewidth=1)
    axes.hlines(y, lengths.p25, lengths.p75, colours, linewidth=7)
    axes.plot(lengths["median"], y, "|", color=INK, markersize=10)
    for edge in about["length_edges"]:
        axes.axvline(edge, color=GREY, linewidth=0.8, linestyle=":")
    if 0 < 10 * lengths.p05.min() < lengths.p95.max():
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(
            LogLocator(subs=(1,) if figure.get_label() == PHONE else (1, 3))
        )
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlabel(f"Length in {about['length_unit']}")


def draw_perturbation(tables: Tables, figure: "Figure") -> None:
    """Each method's fidelity and bias rate, by the position of the wrong claim."""
    moved = tables.rows("perturbation")
    moved = moved[(moved.position != ALL) & (moved.method != tables.pool)]
    methods, positions = list(moved.method.unique()), list(moved.position.unique())
    figure.set_size_inches(7.6, 1.4 + 0.34 * len(methods))
    titles = {"fidelity": "Fidelity in percent", "bias_rate": "Bias rate in percent"}
    for axes, statistic in zip(figure.subplots(1, 2, sharey=True), titles, strict=True):
        method_rows(axes, methods)
        handles = []
        for at, position in enumerate(positions):
            rows = where(moved, statistic=statistic, position=position)
            height = np.arange(len(methods)) + 0.75 * ((at + 0.5) / len(positions) - 0.5)
            look = look_of(at) | {"linestyle": "none"}
            look["xerr"] = error_bars(rows)
            handles.append(axes.errorbar(100 * rows.estimate, height, **look))
        axes.set(xlabel=titles[statistic], xlim=(-2, 102))
    names = list(map(short_name, positions))
    figure.legend(handles, names, loc="outside lower center", ncols=min(len(names), 5))


def draw_budget(tables: Tables, unit: str, figure: "Figure") -> None:
    """Each quantity against the budget, with a line for each family of methods."""
    curves = tables.rows("curves", unit=unit)
    families = list(curves.dropna(subset="budget").family.unique())
    levels = list(curves[curves.budget.isna()].method.unique())
    known = curves.dropna(subset="estimate")
    panels = dict(iter(known.groupby(_panel_titles(tables, curves), sort=False)))
    columns = 2 if len(panels) == 4 else min(len(panels), MAX_PANELS_IN_A_ROW)
    lines = -(-len(panels) // columns)
    figure.set_size_inches(2 + 2.9 * columns, max(0.5 + 2.4 * lines, 0.19 * len(families) + 1))
    handles: dict[tuple[bool, str], Any] = {}
    for place, (title, rows) in enumerate(panels.items()):
        axes = figure.add_subplot(lines, columns, place + 1)
        for name, (colour, dashes) in zip(levels, _LEVELS, strict=False):
            for level in where(rows, method=name).estimate:
                handles[False, name] = axes.axhline(100 * level, color=colour, ls=dashes, lw=0.9)
        for at, family in enumerate(families):
            own = where(rows, family=family).dropna(subset="budget")
            # Side by side, so that no interval hides another.
            nudge = 2 ** (min(0.04, 0.3 / len(families)) * (at - (len(families) - 1) / 2))
            line = own.budget * nudge, 100 * own.estimate, error_bars(own)
            handles[True, family] = axes.errorbar(*line, linewidth=1.1, **look_of(at))
        _budget_axis(axes, sorted(set(curves.budget.dropna().astype(int))))
        axes.set_title(title, fontsize=9)
        axes.set(xlabel=f"Budget in {unit}", ylabel="" if place % columns else "Percent")
    keys = sorted(handles)
    entries = [handles[key] for key in keys], [short_name(name) for _, name in keys]
    if figure.get_label() == PHONE:
        _legend(figure, *entries)
    else:
        figure.legend(*entries, loc="outside right center")


def _panel_titles(tables: Tables, curves: pd.DataFrame) -> pd.Series:
    """The title of each row's panel. Estimates from the labels alone get none."""
    rate = capitalised(tables.words.rate)
    is_model = tables.about["label_kind"] == "model"
    corrected = "corrected (model-labelled)" if is_model else "corrected"
    titles = curves.quantity.map({"accuracy": "Accuracy", "fidelity": "Fidelity"}).astype(object)
    titles[curves.estimator == "corrected"] = f"{rate},\n{corrected}"
    for at, judge in enumerate(tables.judges):
        # The spaces keep apart two judges whose names are shortened alike.
        titles[curves.judge == judge] = f"{' ' * at}{rate},{' ' * at}\nby {short_name(judge)}"
    return titles


def _budget_axis(axes: "Axes", budgets: list[int]) -> None:
    axes.set_xscale("log")
    axes.set_xticks(budgets, [f"{n:,}" for n in budgets], rotation=45 if len(budgets) > 5 else 0)
    axes.minorticks_off()
    axes.set_ylim(-3, 103)
