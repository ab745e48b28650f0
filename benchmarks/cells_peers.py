"""The loss and gradients of an LSTM, a GRU or a plain RNN with a readout, in PyTorch and JAX, written for speed.

PyTorch uses its own layers. JAX computes the input's drive once, and takes all gates in one product a step.
Each maker returns a function of nothing that gives (loss, gradients).
"""

import numpy as np

TORCH_NAMES = {"W_ih": "weight_ih_l0", "W_hh": "weight_hh_l0", "b_ih": "bias_ih_l0", "b_hh": "bias_hh_l0"}


def torch_layers(net):
    """The recurrent layer and the readout with the network's weights, and their parameters under our names."""
    import torch

    torch.set_num_threads(1)
    kind = {"LSTM": torch.nn.LSTM, "GRU": torch.nn.GRU, "Elman": torch.nn.RNN}[type(net.cell).__name__]
    layer = kind(net.n_inputs, net.n_neurons)
    readout = torch.nn.Linear(net.n_neurons, net.n_outputs)
    params = {ours: getattr(layer, theirs) for ours, theirs in TORCH_NAMES.items()}
    params |= {"W_out": readout.weight, "b_out": readout.bias}
    for name, param in params.items():
        param.data.copy_(torch.tensor(net.params[name]))
    return layer, readout, params


def torch_gradient(net, u, target):
    import torch

    layer, readout, params = torch_layers(net)
    u = torch.tensor(u)
    target = torch.tensor(target)

    def step():
        loss = torch.nn.functional.mse_loss(readout(layer(u)[0]), target)
        return loss.item(), dict(zip(params, (g.numpy() for g in torch.autograd.grad(loss, list(params.values())))))

    return step


def torch_word_gradient(net, tokens, labels):
    import torch

    torch.set_num_threads(1)
    embedding = torch.nn.Embedding(*net.params["0.table"].shape)
    layer = torch.nn.LSTM(embedding.embedding_dim, net.n_neurons)
    readout = torch.nn.Linear(net.n_neurons, net.n_outputs)
    params = {f"1.{ours}": getattr(layer, theirs) for ours, theirs in TORCH_NAMES.items()}
    params |= {"0.table": embedding.weight, "W_out": readout.weight, "b_out": readout.bias}
    for name, param in params.items():
        param.data.copy_(torch.tensor(net.params[name]))
    tokens = torch.tensor(tokens)
    labels = torch.tensor(labels).flatten()

    def step():
        loss = torch.nn.functional.cross_entropy(readout(layer(embedding(tokens))[0]).flatten(0, 1), labels)
        return loss.item(), dict(zip(params, (g.numpy() for g in torch.autograd.grad(loss, list(params.values())))))

    return step


def jax_gradient(net, u, target):
    import jax
    import jax.numpy as jnp
    from jax.nn import sigmoid

    def lstm(p):
        def step(state, drive):
            h, c = state
            i, f, g, o = jnp.split(drive + h @ p["W_hh"].T, 4, axis=1)
            c = sigmoid(f) * c + sigmoid(i) * jnp.tanh(g)
            h = sigmoid(o) * jnp.tanh(c)
            return (h, c), h

        return step, (zeros, zeros), p["b_ih"] + p["b_hh"]

    def gru(p):
        def step(h, drive):
            u_r, u_z, u_n = jnp.split(drive, 3, axis=1)
            h_r, h_z, h_n = jnp.split(h @ p["W_hh"].T + p["b_hh"], 3, axis=1)
            n = jnp.tanh(u_n + sigmoid(u_r + h_r) * h_n)
            h = n + sigmoid(u_z + h_z) * (h - n)
            return h, h

        return step, zeros, p["b_ih"]

    def elman(p):
        def step(h, drive):
            h = jnp.tanh(drive + h @ p["W_hh"].T)
            return h, h

        return step, zeros, p["b_ih"] + p["b_hh"]

    def loss_of(p, u, target):
        step, start, bias = {"LSTM": lstm, "GRU": gru, "Elman": elman}[type(net.cell).__name__](p)
        outs = jax.lax.scan(step, start, u @ p["W_ih"].T + bias)[1]
        return jnp.mean((outs @ p["W_out"].T + p["b_out"] - target) ** 2)

    zeros = jnp.zeros((u.shape[1], net.n_neurons))
    gradient = jax.jit(jax.value_and_grad(loss_of))
    arguments = jax.device_put((net.params, u, target))

    def step():
        loss, grads = gradient(*arguments)
        return float(loss), {name: np.asarray(grad) for name, grad in grads.items()}

    return step
