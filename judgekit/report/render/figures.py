"""Draw a figure once, for the page and for papers."""

import io
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from judgekit.report.plotting import GREY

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
    "figure.constrained_layout.use": True,
}
_NO_DATES = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


def rendered(
    draw: Callable[[Figure], None], formats: Iterable[str], simulated: bool = False
) -> dict[str, bytes]:
    """The figure in each format, whatever the user's own matplotlib settings."""
    files = {}
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE)
        # The page's text is set by the browser, which has fonts for every script.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        draw(figure := Figure())
        if simulated:
            figure.suptitle("Simulated data", x=0.99, ha="right", fontsize=8, color=GREY)
        for name in formats:
            figure.savefig(buffer := io.BytesIO(), format=name, metadata=_NO_DATES[name])
            figure.set_layout_engine("none")
            files[name] = buffer.getvalue()
    return files
