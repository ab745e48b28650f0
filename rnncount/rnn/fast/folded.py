"""The network as the kernel sees it, and the way from its gradients back to those of the network."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from rnncount.core.arrays import Array, Params
from rnncount.rnn.fast.products import add_outer_products, add_product, stacked
from rnncount.rnn.tokens import OneHot, among_present, sum_by_token

if TYPE_CHECKING:
    from rnncount.rnn.network import Network


@dataclass(frozen=True)
class Folded:
    """With z = r/α and the feedback folded in: h = z·backᵀ + inputs·into, z ← β·z + f(h), and y = z·outᵀ + b_out."""

    beta: Any  # 1 − α: a float, or (N,)
    back: Array  # (N, N): α·W*
    into: Array  # (I + 1, N): W_inᵀ, and b* as the weight of one more input that is always 1
    out: Array  # (O, N): α·W_out

    def zeros(self) -> "Folded":
        """A place to sum the gradients of the three matrices."""
        return Folded(None, *(np.zeros(matrix.shape, matrix.dtype) for matrix in (self.back, self.into, self.out)))


def fold(net: "Network") -> Folded:
    alpha = net.alpha
    into = np.empty((net.n_inputs + 1, net.n_neurons), net.dtype)
    into[:-1] = net.W_in.T
    into[-1] = net.b_star
    return Folded(1 - alpha, alpha * net.W_star, into, np.ascontiguousarray(alpha * net.W_out))


def with_ones(u: Array) -> Array:
    """(T, B, I) as a contiguous (T, B, I + 1). Tokens stay as they are."""
    if isinstance(u, OneHot):
        return u
    T, B, I = u.shape
    constant = u.strides[0] == 0
    inputs = np.ones((1 if constant else T, B, I + 1), u.dtype)
    inputs[..., :I] = u[: len(inputs)]
    return inputs.repeat(T, axis=0) if constant else inputs


def add_drive(h: Array, inputs: Array, into: Array) -> None:
    """h[k] += inputs[k]·into, for inputs from `with_ones`."""
    if isinstance(inputs, OneHot):
        h += into[inputs.tokens] + into[-1]
    else:
        add_product(stacked(h), stacked(inputs), into)


def add_drive_gradient(d_into: Array, inputs: Array, delta: Array) -> None:
    """The backward pass of `add_drive`: d_into += Σ inputs[k]ᵀ·δ[k]."""
    if isinstance(inputs, OneHot):
        present, own = among_present(inputs)
        d_into[present] += sum_by_token(own, stacked(delta))
        d_into[-1] += stacked(delta).sum(axis=0)
    else:
        add_outer_products(d_into, inputs, delta)


def unfold(net: "Network", grads: Folded, dL_dy: Array) -> Params:
    """The chain rule through `fold`. `grads` holds the gradient of each of its matrices."""
    dW_star = net.alpha * grads.back
    db_star = grads.into[-1]
    dW_fb = dW_star.dot(net.W_out.T)
    unfolded = {
        "W": dW_star,
        "W_in": grads.into[:-1].T.copy(),
        "W_fb": dW_fb,
        "W_out": net.alpha * grads.out + net.W_fb.T.dot(dW_star),
    }
    if net.b is not None:
        unfolded["b"] = db_star.copy()
    if net.b_out is not None:
        dW_fb += np.outer(db_star, net.b_out)
        unfolded["b_out"] = dL_dy.sum(axis=(0, 1)) + db_star.dot(net.W_fb)
    return unfolded
