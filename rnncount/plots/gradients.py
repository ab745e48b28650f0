"""Figures for teaching: finite differences by step size, and credit by time lag."""

from matplotlib.figure import Figure

from rnncount.gradients.plain import StepSizeErrors
from rnncount.plots.style import logarithmic, new_figure, styled
from rnncount.teaching.credit import Credit


@styled
def step_sizes(errors: StepSizeErrors, name: str) -> Figure:
    figure, (axes,) = new_figure(1, 1, 8, 5.5)
    axes.plot(errors.steps, errors.forward.clip(1e-17), "o-", label="forward: (L(θ+h) − L(θ)) / h")
    axes.plot(errors.steps, errors.central.clip(1e-17), "s-", label="central: (L(θ+h) − L(θ−h)) / 2h")
    logarithmic(axes.xaxis)
    logarithmic(axes.yaxis)
    axes.set(xlabel="step h (left: rounding wins; right: curvature and kinks)", ylabel="relative error", title=name)
    axes.legend(loc="upper center")
    return figure


@styled
def credit_in_time(credit: Credit, title: str = "") -> Figure:
    """The adjoint against lag, its three paths, and how near truncated BPTT comes to the full gradient.

    >>> import rnncount as rc
    >>> from rnncount.teaching.credit import credit_assignment
    >>> len(credit_in_time(credit_assignment(rc.load("paper").replace(dt_ms=50))).axes)
    3
    """
    figure, (size, paths, truncated) = new_figure(1, 3, 17, 5.2, title)
    size.plot(credit.lag_ms, credit.size, lw=2)
    size.set(xlabel="lag (ms)", ylabel="|∂y(end) / ∂r(end − lag)|", title="A  Size of the adjoint")
    for (name, values), line in zip(credit.paths.items(), ("-", "--", "-.")):
        paths.plot(credit.lag_ms[1:], values, line, lw=2, label=name)
    paths.set(xlabel="lag (ms)", ylabel="size of the term in one step", title="B  Its three paths")
    paths.legend()
    if credit.size.any():  # a logarithmic axis cannot show zeros alone
        logarithmic(size.yaxis)
        logarithmic(paths.yaxis)

    truncated.plot(credit.window_ms, credit.cosine, "o-", label="cosine with the full gradient")
    truncated.plot(credit.window_ms, credit.relative_error, "s--", label="relative error")
    logarithmic(truncated.xaxis)
    truncated.set(xlabel="window (ms)", ylabel="agreement", title="C  Truncated BPTT")
    truncated.legend()
    return figure
