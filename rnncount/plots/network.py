"""A counting network's training curve, weights and eigenvalues."""

import numpy as np
from matplotlib.figure import Figure

from rnncount.core.arrays import Array
from rnncount.counting.analysis.study import Study
from rnncount.plots.style import BLUE, VERMILION, logarithmic, new_figure, styled
from rnncount.rnn.network import Network


@styled
def loss_curve(losses: Array, kept_epoch: int | None, title: str = "") -> Figure:
    figure, (axes,) = new_figure(1, 1, 10, 5, title)
    n_stages, epochs = losses.shape
    axes.plot(np.arange(1, losses.size + 1), losses.ravel(), lw=1)
    for stage in range(n_stages):
        axes.axvline(stage * epochs, color="0.8", lw=1, zorder=0)
        axes.text((stage + 0.5) * epochs, 1, f"stage {stage + 1}", ha="center", transform=axes.get_xaxis_transform())
    if kept_epoch:
        axes.axvline((n_stages - 1) * epochs + kept_epoch, color=VERMILION, ls="--", label="weights kept")
        axes.legend(loc="center")
    logarithmic(axes.yaxis)
    axes.set(xlabel="epoch", ylabel="training loss (mean squared error)")
    return figure


@styled
def weights(net: Network, title: str = "") -> Figure:
    figure = Figure(figsize=(14, 6.5), layout="constrained")
    figure.suptitle(title, fontsize=15)
    vectors = {"W_in (L)": net.W_in[:, 0], "W_in (R)": net.W_in[:, 1], "W_fb": net.W_fb[:, 0], "W_out": net.W_out[0]}
    if net.b is not None:
        vectors["b"] = net.b
    panels = figure.subplot_mosaic([["W", name] for name in vectors])
    limit = np.quantile(np.abs(net.W), 0.995) or 1
    image = panels["W"].imshow(net.W, cmap="RdBu_r", vmin=-limit, vmax=limit)
    figure.colorbar(image, ax=panels["W"], label="weight", extend="both")
    panels["W"].set(xlabel="from neuron", ylabel="to neuron", title="W (dashed: inhibitory neurons start)")
    for name, vector in vectors.items():
        panels[name].bar(np.arange(net.n_neurons), vector, 1, color=np.where(vector > 0, VERMILION, BLUE))
        panels[name].set_ylabel(name)
    panels[name].set_xlabel("neuron")
    for panel in panels.values():
        panel.axvline(net.n_excitatory - 0.5, color="k", ls="--", lw=1)
    return figure


@styled
def eigenvalues(study: Study, title: str = "") -> Figure:
    figure, (spectrum, combined) = new_figure(1, 2, 13, 5.5, title)
    points, trained, pairs = study.fixed_points, study.behaviour.grid.trained, study.superposition
    for chosen, name, marker, colour in ((trained, "trained", "o", BLUE), (~trained, "held out", "x", VERMILION)):
        values = np.unique(points.eigenvalues[chosen & points.consistent].round(6))
        spectrum.plot(values.real, values.imag, marker, color=colour, mfc="none", label=name)
    spectrum.axvline(0, color="k", lw=1)
    spectrum.set(xlabel="real part (1/s); stable left of 0", ylabel="imaginary part (1/s)")
    spectrum.set_title(f"Eigenvalues: {points.stable.sum()} of {trained.size} fixed points exist and are stable")
    spectrum.legend()

    combined.plot(pairs.predicted, pairs.actual, "x", color=VERMILION)
    if pairs.problem.size:
        combined.axline((pairs.actual[0],) * 2, slope=1, color="0.6", lw=1, zorder=0)
    combined.set(xlabel="readout of the combined training states", ylabel="simulated final readout")
    combined.set_title(f"Superposition: {pairs.problem.size} held-out problems in trained regimes")
    return figure
