"""What all figures share: type fit for a slide, colour-blind-safe colours, and a way to save them."""

import functools
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import matplotlib
import matplotlib.rcsetup
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rnncount.core.arrays import Array
from rnncount.core.errors import require
from rnncount.core.files import PathLike, atomic_write

# Okabe and Ito's palette
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
VERMILION = "#D55E00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION)
MARKERS = "osD^vP"
DPI = 110
NARROW = 6.0  # inches of width, at which the type is still 10 pixels high on a phone
_STYLE: dict[Any, Any] = {
    "font.size": 12,
    "axes.titlesize": 13,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": matplotlib.rcsetup.cycler(color=PALETTE),
    "legend.frameon": False,
    "legend.fontsize": 11,
    "text.parse_math": False,  # names and expressions may hold a $
    "axes.formatter.use_mathtext": False,  # so a tick must not be written as maths either
    "text.usetex": False,
    "axes.formatter.useoffset": False,
    "figure.autolayout": False,  # either would come back when a saved figure's layout is frozen
    "figure.constrained_layout.use": False,
}
F = TypeVar("F", bound=Callable)


def styled(function: F) -> F:
    """Apply the style during a call only, so that a user's own plots keep theirs."""

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with matplotlib.rc_context(_STYLE):
            return function(*args, **kwargs)

    return wrapper  # type: ignore[return-value]


class StyledFigure(Figure):
    """Keeps its style whoever draws it, and shows itself in a notebook without pyplot or a magic."""

    @styled
    def draw(self, renderer: Any) -> None:
        super().draw(renderer)  # ticks are made only now

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png", dpi=80)
        return png.getvalue()


def new_figure(
    rows: int, columns: int, width: float, height: float, title: str = "", **grid: Any
) -> tuple[Figure, list[Axes]]:
    """A figure that needs no display, and its panels in reading order. Margins in `gridspec_kw` save laying it out."""
    figure = StyledFigure(figsize=(width, height), layout=None if "gridspec_kw" in grid else "constrained")
    if title:
        figure.suptitle(title, fontsize=15)
    return figure, list(figure.subplots(rows, columns, squeeze=False, **grid).ravel())


def figure_format(path: PathLike) -> str:
    kind = Path(path).suffix.lower()[1:] or "png"
    require(kind in ("png", "pdf", "svg"), f"cannot write {path}: a figure must end in .png, .pdf or .svg")
    return kind


@styled
def save_figure(figure: Figure, path: PathLike) -> None:
    kind = figure_format(path)
    with atomic_write(path) as file:
        figure.savefig(file, format=kind, dpi=DPI, metadata={"CreationDate": None} if kind == "pdf" else None)
    figure.set_layout_engine(None)  # laying out takes as long as drawing, and another format can reuse it


def logarithmic(*each: Any) -> None:
    """Make each axis logarithmic, with plain labels: the default ones are typeset as maths, which is switched off."""
    for axis in each:
        getattr(axis.axes, f"set_{axis.axis_name}scale")("log")
        axis.set_major_formatter(lambda value, _: f"{value:g}")
        axis.set_minor_formatter(lambda value, _, axis=axis: _minor_label(value, *sorted(axis.get_view_interval())))


def _minor_label(value: float, low: float, high: float) -> str:
    few_decades = high < 100 * low and f"{value:e}"[0] in "25"
    return f"{value:g}" if few_decades or high < 5 * low else ""  # so that there are always two numbers


def colours_for(axes: Axes, values: Array, label: str) -> Array:
    """One colour for each value, with a colour bar beside `axes`."""
    scale = ScalarMappable(Normalize(values.min(), max(values.max(), values.min() + 1)), "viridis")
    axes.figure.colorbar(scale, ax=axes, label=label, ticks=MaxNLocator(integer=True))
    return scale.to_rgba(np.asarray(values))
