"""What a lesion or a pulse does."""

from matplotlib.figure import Figure

from rnncount.core.files import PathLike
from rnncount.plots.style import NARROW, PALETTE, new_figure, save_figure, styled
from rnncount.rnn.analysis.interventions import Effect


@styled
def plot_effect(effect: Effect, path: PathLike | None = None) -> Figure:
    """The readout with and without an intervention, and their difference, two panels for each output.

    The figure is saved to `path` if one is given.

    >>> import rnncount as rc
    >>> figure = rc.plot_effect(rc.pulse_effect(rc.load("counter"), [[3, 4]], 0.5, trial_ms=600))
    """
    _, n_trials, n_outputs = effect.control.shape
    figure, panels = new_figure(2 * n_outputs, 1, NARROW, min(2 + 4 * n_outputs, 60), effect.label, sharex=True)
    for output, (both, difference) in enumerate(zip(panels[::2], panels[1::2])):
        for trial in range(n_trials):
            colour = PALETTE[trial % len(PALETTE)]
            control = effect.control[:, trial, output]
            treated = effect.treated[:, trial, output]
            both.plot(effect.time_ms, control, "--", color=colour, lw=1)
            both.plot(effect.time_ms, treated, color=colour, lw=2)
            difference.plot(effect.time_ms, treated - control, color=colour, lw=2)
        if effect.span_ms:
            both.axvspan(*effect.span_ms, color="0.88", zorder=0)
            difference.axvspan(*effect.span_ms, color="0.88", zorder=0)
        difference.axhline(0, color="0.5", lw=1)
        name = "y" if n_outputs == 1 else f"y[{output}]"
        both.set_ylabel(f"readout {name}")
        difference.set_ylabel(f"change in {name}")
    panels[0].set_title("One colour for each trial")
    panels[1].set_title("Difference from control" + (" (grey: the pulse)" if effect.span_ms else ""))
    panels[0].legend(panels[0].lines[:2], ["control", "with the intervention"])
    panels[-1].set_xlabel(f"time ({effect.time_unit})")
    if path is not None:
        save_figure(figure, path)
    return figure
