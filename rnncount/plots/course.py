"""The picture of the unrolled graph that the course's notebooks show."""

from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rnncount.core.errors import whole_number
from rnncount.plots.style import BLUE, GREEN, ORANGE, VERMILION, new_figure, styled

_STEPS = 4
_ROWS = {"u": 0, "h": 1, "r": 2, "y": 3}
_LOSS_ROW = 3.95
_GREY = "0.35"
_NODE_POINTS = 20  # the radius of a value's circle


@dataclass(frozen=True)
class _Edge:
    source: str
    sink: str
    label: str
    colour: str = _GREY
    steps: int = 0  # 1 if it leads into the next step
    label_at: float = 0.5  # the share of the way from the source


@styled
def unrolled_graph(
    activation: str = "tanh",
    *,
    leak: bool = False,
    feedback: bool = False,
    backward: bool = False,
    window: int | None = None,
) -> Figure:
    """Four steps of a network, with an arrow for each use of a value, or with `backward` for each term of an adjoint.

    `window` leaves out the arrows that truncated BPTT cuts.

    >>> figure = unrolled_graph("relu", leak=True, feedback=True)
    """
    window = _STEPS if window is None else whole_number("window", window)
    title = (
        "The backward pass: adjoints flow against the arrows of the forward pass" if backward else "The forward pass"
    )
    figure, (axes,) = new_figure(1, 1, 9.5, 5.2)
    axes.set(xlim=(-0.3, _STEPS - 0.7), ylim=(-0.35, _LOSS_ROW + 0.2), title=title)
    axes.set_axis_off()

    edges = [
        _Edge("u", "h", "W_in"),
        _Edge("h", "r", f"α·{activation}" if leak else activation),
        _Edge("r", "y", "W_out"),
        _Edge("r", "h", "W", BLUE, steps=1),
    ]
    if leak:
        edges.append(_Edge("r", "r", "1 − α", GREEN, steps=1, label_at=0.55 if feedback else 0.42))
    if feedback:
        edges.append(_Edge("y", "h", "W_fb", ORANGE, steps=1, label_at=0.28))

    for t in range(_STEPS):
        cut = (t + 1) % window == 0 and t + 1 < _STEPS
        if cut:
            axes.plot([t + 0.5] * 2, [0.4, 3.2], "--", color=VERMILION, lw=2)
            axes.text(t + 0.5, 0.3, "cut", color=VERMILION, ha="center", va="top")
        for edge in edges:
            if t + edge.steps < _STEPS and not (cut and edge.steps):
                _draw_edge(axes, edge, t, backward)
        _arrow(axes, (t, _ROWS["y"]), (t, _LOSS_ROW + 0.12), _GREY, backward)
        for name, row in _ROWS.items():
            axes.plot(t, row, "o", ms=2 * _NODE_POINTS - 2, mfc="white", mec=_GREY)
            axes.text(t, row, f"{name}[{t}]", ha="center", va="center")
    axes.fill_between([-0.15, _STEPS - 0.85], _LOSS_ROW - 0.15, _LOSS_ROW + 0.15, color="0.9", zorder=4)
    axes.text((_STEPS - 1) / 2, _LOSS_ROW, "the loss L", ha="center", va="center", zorder=5)
    return figure


def _draw_edge(axes: Axes, edge: _Edge, t: int, backward: bool) -> None:
    low = _ROWS[edge.source]
    high = _ROWS[edge.sink]
    _arrow(axes, (t, low), (t + edge.steps, high), edge.colour, backward)
    x = t + edge.steps * edge.label_at
    y = low + (high - low) * edge.label_at
    if edge.steps:
        axes.text(x, y + 0.05, edge.label, color=edge.colour, va="bottom", fontsize=11)
    else:
        axes.text(x - 0.03, y, edge.label, color=edge.colour, ha="right", va="center", fontsize=11)


def _arrow(axes: Axes, start: tuple[float, float], end: tuple[float, float], colour: str, backward: bool) -> None:
    style = {"arrowstyle": "<|-" if backward else "-|>", "shrinkA": _NODE_POINTS, "shrinkB": _NODE_POINTS}
    axes.annotate("", end, start, arrowprops={**style, "color": colour, "lw": 1.6})
