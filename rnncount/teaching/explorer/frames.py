"""The walk through the example: what each press of Next works out, and what the page says about it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rnncount.teaching.explorer import weights
from rnncount.teaching.explorer.formulas import at, entries_at
from rnncount.teaching.worked_example import LEARNING_RATE, WorkedExample, label

_FOLLOWED = "W_in[0, 0]"  # the weight whose formulas are shown until the reader chooses another
_CLIPPED = "W_out[0, 2]"


@dataclass(frozen=True)
class Block:
    """One number for each weight, laid out as the four matrices."""

    title: str
    naming: str  # the name of each value, with {} for the weight


@dataclass(frozen=True)
class Frame:
    stage: str
    caption: str
    new: Sequence[str]  # the names of the values that become known
    chosen: str  # the one whose formula is shown
    blocks: Sequence[Block] = (Block("Weights", weights.WEIGHT),)


def frames(example: WorkedExample) -> list[Frame]:
    return [*_forward(example), *_backward(example), *_sum_over_time(example), *_update(example)]


def _forward(example: WorkedExample) -> Iterator[Frame]:
    N = example.net.n_neurons
    for t in example.steps:
        h = entries_at("h", t, N)
        r = entries_at("r", t, N)
        y = at("y", t)
        yield Frame("Forward", f"Step {t}: each neuron adds up its drive, h = W·r + W_in·u + W_fb·y.", h, h[1])
        yield Frame(
            "Forward", f"Step {t}: each rate moves a share α = {example.net.alpha:g} of the way to relu(h).", r, r[1]
        )
        yield Frame("Forward", f"Step {t}: the readout y is a weighted sum of the rates.", [y], y)
    yield Frame("Forward", "The loss L is the mean squared error over the steps.", ["L"], "L")


def _backward(example: WorkedExample) -> Iterator[Frame]:
    N = example.net.n_neurons
    for t in reversed(example.steps):
        dL_dy = at("dL_dy", t)
        dL_dr = entries_at("dL_dr", t, N)
        dL_dh = entries_at("dL_dh", t, N)
        last = t == example.steps[-1]
        y_fed = "only the loss" if last else "the loss and the next h"
        r_fed = "only y" if last else "y, the next r and the next h"
        yield Frame(
            "Backward", f"Step {t}: an adjoint collects from all that its value fed. y fed {y_fed}.", [dL_dy], dL_dy
        )
        yield Frame("Backward", f"Step {t}: r fed {r_fed}.", dL_dr, dL_dr[1])
        yield Frame("Backward", f"Step {t}: h fed r, but only where its gate was open.", dL_dh, dL_dh[1])


def _weight_frame(example: WorkedExample, stage: str, caption: str, blocks: list[Block], chosen: str) -> Frame:
    new = [block.naming.format(label(entry)) for block in blocks for entry in example.entries]
    return Frame(stage, caption, new, chosen, blocks)


def _sum_over_time(example: WorkedExample) -> Iterator[Frame]:
    for t in example.steps:
        blocks = [Block(f"Step {t}'s share", weights.share_name(t)), Block("Sum so far", weights.sum_name(t))]
        caption = f"Step {t}: every step uses the same weights, so each adds its share to the gradient."
        yield _weight_frame(example, "Sum", caption, blocks, weights.share_name(t).format(_FOLLOWED))
    blocks = [Block("Gradient", weights.GRADIENT), Block("Finite difference", weights.DIFFERENCE)]
    caption = "To check the sum, nudge each weight up and down and watch the loss."
    yield _weight_frame(example, "Sum", caption, blocks, weights.DIFFERENCE.format(_FOLLOWED))


def _update(example: WorkedExample) -> Iterator[Frame]:
    stepped = Block("After Adam", weights.STEPPED)
    blocks = [Block("Gradient", weights.GRADIENT), stepped]
    caption = f"Adam moves each weight against its gradient, with the learning rate η = {LEARNING_RATE}."
    yield _weight_frame(example, "Adam", caption, blocks, weights.STEPPED.format(_FOLLOWED))

    blocks = [stepped, Block("Projected", weights.PROJECTED)]
    caption = "Neuron 2 is inhibitory, so its outgoing weights must stay at or below 0, and all others at or above."
    yield _weight_frame(example, "Projection", caption, blocks, weights.PROJECTED.format(_CLIPPED))
    yield Frame(
        "Projection", "Run the network again with the new weights, and compare the loss.", ["new L"], "new L", blocks
    )
