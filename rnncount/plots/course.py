"""The picture of the unrolled graph that the course's notebooks show."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rnncount.core.errors import whole_number
from rnncount.plots.style import BLUE, GREEN, ORANGE, VERMILION, new_figure, styled

_STEPS = 4
_ROWS = {"u": 0, "h": 1, "r": 2, "y": 3}
_LOSS_ROW = 3.95
_GREY = "0.35"
_NODE_POINTS = 20  # the radius of a value's circle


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
    title = "The backward pass: adjoints flow against the arrows of the forward pass"
    figure, (axes,) = new_figure(1, 1, 9.5, 5.2)
    axes.set(xlim=(-0.3, _STEPS - 0.7), ylim=(-0.35, _LOSS_ROW + 0.2), title=title if backward else "The forward pass")
    axes.set_axis_off()

    within = [("u", "h", "W_in"), ("h", "r", f"α·{activation}" if leak else activation), ("r", "y", "W_out")]
    onward = [("r", "h", "W", BLUE, 0.5)]  # into the next step; the label stands at that share of the way
    if leak:
        onward.append(("r", "r", "1 − α", GREEN, 0.55 if feedback else 0.42))
    if feedback:
        onward.append(("y", "h", "W_fb", ORANGE, 0.28))

    for t in range(_STEPS):
        cut = (t + 1) % window == 0 and t + 1 < _STEPS
        if cut:
            axes.plot([t + 0.5] * 2, [0.4, 3.2], "--", color=VERMILION, lw=2)
            axes.text(t + 0.5, 0.3, "cut", color=VERMILION, ha="center", va="top")
        for source, sink, label in within:
            _arrow(axes, (t, _ROWS[source]), (t, _ROWS[sink]), _GREY, backward)
            axes.text(t - 0.03, _ROWS[source] + 0.5, label, color=_GREY, ha="right", va="center", fontsize=11)
        for source, sink, label, colour, share in onward if t + 1 < _STEPS and not cut else []:
            _arrow(axes, (t, _ROWS[source]), (t + 1, _ROWS[sink]), colour, backward)
            height = _ROWS[source] + share * (_ROWS[sink] - _ROWS[source])
            axes.text(t + share, height + 0.05, label, color=colour, va="bottom", fontsize=11)
        _arrow(axes, (t, _ROWS["y"]), (t, _LOSS_ROW + 0.12), _GREY, backward)
        for name, row in _ROWS.items():
            axes.plot(t, row, "o", ms=2 * _NODE_POINTS - 2, mfc="white", mec=_GREY)
            axes.text(t, row, f"{name}[{t}]", ha="center", va="center")
    axes.fill_between([-0.15, _STEPS - 0.85], _LOSS_ROW - 0.15, _LOSS_ROW + 0.15, color="0.9", zorder=4)
    axes.text((_STEPS - 1) / 2, _LOSS_ROW, "the loss L", ha="center", va="center", zorder=5)
    return figure


def _arrow(axes: Axes, start: tuple[float, float], end: tuple[float, float], colour: str, backward: bool) -> None:
    style = {"arrowstyle": "<|-" if backward else "-|>", "shrinkA": _NODE_POINTS, "shrinkB": _NODE_POINTS}
    axes.annotate("", end, start, arrowprops={**style, "color": colour, "lw": 1.6})
