"""The default style of figures, which the user's Matplotlib settings override."""

import atexit
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib
import matplotlib.style
from fontTools.subset import Options, Subsetter
from fontTools.ttLib import TTFont
from matplotlib.font_manager import FontEntry, fontManager
from matplotlib.rcsetup import cycler

from gpdml.support.errors import ArgumentError, suggest_name, summarise_error

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f3c8d", "#8c564b", "#666666"]
# Latin; Greek and Cyrillic; punctuation and scripts; mathematics; angle brackets
CODE_POINT_RANGES = [(0x20, 0x17F), (0x391, 0x45F), (0x2010, 0x209C), (0x2202, 0x2265), (0x27E8, 0x27E9)]
DEFAULT_RC_PARAMS: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),  # The first six are Okabe and Ito's, for the colour-blind.
    "axes.titlesize": "medium",
    "axes.xmargin": 0.02,
    "font.size": 9,
    "image.cmap": "magma",
    "legend.fontsize": "small",
    "legend.edgecolor": "none",
    "legend.labelspacing": 0.3,
    "legend.handlelength": 1.8,
    "lines.linewidth": 1.3,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,  # Journals reject Type 3 fonts.
    "savefig.dpi": 170,
    "xtick.direction": "in",
    "ytick.direction": "in",
}


@cache
def register_font_subset() -> None:
    """Make Matplotlib use a copy of its font with only `CODE_POINT_RANGES`, because each PDF reads the whole font."""
    font_file = tempfile.NamedTemporaryFile(suffix=".ttf")  # noqa: SIM115
    atexit.register(font_file.close)
    with TTFont(f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSans.ttf") as font:
        subsetter = Subsetter(Options(drop_tables=["GSUB", "GPOS", "GDEF", "MATH", "FFTM"], legacy_kern=True))
        subsetter.populate(unicodes=[code for first, last in CODE_POINT_RANGES for code in range(first, last + 1)])
        subsetter.subset(font)
        font.save(font_file)
    font_file.flush()
    fontManager.ttflist.insert(0, FontEntry(font_file.name, name="DejaVu Sans", size="scalable"))


@contextmanager
def use_style(style: str | None = None) -> Iterator[None]:
    """Apply `DEFAULT_RC_PARAMS`, overridden by the user's matplotlibrc and then by `style`.

    Args:
        style: The name or the path of a Matplotlib style.

    Raises:
        ArgumentError: If `style` cannot be loaded.
    """
    rc_params = {
        key: value
        for key, value in DEFAULT_RC_PARAMS.items()
        if matplotlib.rcParams[key] == matplotlib.rcParamsDefault[key]
    }
    with matplotlib.rc_context(rc_params), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        try:
            matplotlib.style.use(style or {})
        except (OSError, ValueError) as error:
            reason = summarise_error(error).partition(" (")[0]
            suggestion = suggest_name(str(style), matplotlib.style.available)
            raise ArgumentError(f"--style: {reason}; {suggestion}") from None
        yield
