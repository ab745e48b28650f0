"""The RNN's loss and gradients in PyTorch and JAX, written for speed.

Both fold the feedback into W*, compute the input drive once, draw all noise in one call and read out in one product.
Each maker returns a function of nothing that gives (loss, gradients); with `noise=None` it draws fresh noise.
"""

import math

import numpy as np


def torch_gradient(net, u, target, noise):
    import torch

    torch.set_num_threads(1)
    f = {"relu": torch.relu_, "tanh": torch.tanh_, "softplus": torch.nn.functional.softplus}[net.activation]
    params = {name: torch.tensor(array, requires_grad=True) for name, array in net.params.items()}
    u = torch.tensor(u)
    target = torch.tensor(target)
    given = None if noise is None else torch.tensor(noise)
    shape = (*target.shape[:2], net.n_neurons)

    def step():
        xi = torch.empty(shape).normal_(0, net.noise_std) if given is None else given
        W_star_T = (params["W"] + params["W_fb"] @ params["W_out"]).T
        r = torch.zeros(shape[1:])
        rates = []
        for drive in (xi + u @ params["W_in"].T).unbind():
            r = torch.lerp(r, f(torch.addmm(drive, r, W_star_T)), net.alpha)
            rates.append(r)
        loss = torch.nn.functional.mse_loss(torch.stack(rates) @ params["W_out"].T, target)
        return loss.item(), dict(zip(params, (g.numpy() for g in torch.autograd.grad(loss, list(params.values())))))

    return step


def jax_gradient(net, u, target, noise):
    import jax
    import jax.numpy as jnp

    f = {"relu": jax.nn.relu, "tanh": jnp.tanh, "softplus": jax.nn.softplus}[net.activation]
    shape = (*target.shape[:2], net.n_neurons)

    def loss_of(params, u, target, xi):
        W_star_T = (params["W"] + params["W_fb"] @ params["W_out"]).T

        def euler(r, drive):
            r = (1 - net.alpha) * r + net.alpha * f(r @ W_star_T + drive)
            return r, r

        rates = jax.lax.scan(euler, jnp.zeros(shape[1:]), xi + u @ params["W_in"].T)[1]
        return jnp.mean((rates @ params["W_out"].T - target) ** 2)

    @jax.jit
    def gradient(params, u, target, xi, key):
        if xi is None:
            key, fresh = jax.random.split(key)
            flat = net.noise_std * jax.random.normal(fresh, (math.prod(shape),))
            xi = jax.lax.optimization_barrier(flat).reshape(shape)  # a little faster than letting XLA fuse the draw
        return jax.value_and_grad(loss_of)(params, u, target, xi), key

    arguments = jax.device_put((net.params, u, target, noise))
    key = jax.random.key(0)

    def step():
        nonlocal key
        (loss, grads), key = gradient(*arguments, key)
        return float(loss), {name: np.asarray(grad) for name, grad in grads.items()}

    return step
