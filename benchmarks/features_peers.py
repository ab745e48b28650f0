"""What `features.py` sets beside each feature. Each maker returns a function of nothing."""

import numpy as np
from cells_peers import torch_layers

ADAM_STEPS = 5000  # FixedPointFinder's default limit


def bare_products(model, n_products, n_rows):
    """That many products of `n_rows` states with one matrix that is as large as all the model's weights."""
    arrays = list(model.params.values()) if hasattr(model, "params") else [model.parameters.theta]
    width = model.n_neurons if hasattr(model, "params") else model.settings.width
    W = np.ones((width, sum(array.size for array in arrays) // width), arrays[0].dtype)
    states = np.ones((n_rows, width), W.dtype)
    out = states.dot(W)

    def run():
        for _ in range(n_products):
            states.dot(W, out)

    return run


def torch_training(net, task, batch, epochs):
    """Shuffled batches, clipping and Adam."""
    import torch

    layer, readout, params = torch_layers(net)
    inputs, targets = torch.tensor(task.inputs), torch.tensor(task.targets)

    def run():
        optimiser = torch.optim.Adam(params.values(), 2e-3)
        for _ in range(epochs):
            for trials in torch.randperm(inputs.shape[1]).split(batch):
                optimiser.zero_grad()
                torch.nn.functional.mse_loss(readout(layer(inputs[:, trials])[0]), targets[:, trials]).backward()
                torch.nn.utils.clip_grad_norm_(params.values(), 1.0)
                optimiser.step()

    return run


def adam_descent(net, starts):
    """Adam descends the speed of a ReLU network, for all starts in one batch, as FixedPointFinder does."""
    import torch

    torch.set_num_threads(1)
    W_star_T = torch.tensor(net.W_star.T)
    drive = torch.tensor(net.b_star)

    def run():
        r = torch.tensor(starts, requires_grad=True)
        optimiser = torch.optim.Adam([r], 0.03)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, ADAM_STEPS)
        for _ in range(ADAM_STEPS):
            optimiser.zero_grad()
            (torch.addmm(drive, r, W_star_T).relu() - r).square().sum().backward()
            optimiser.step()
            schedule.step()

    return run


def torch_check_cell(n_neurons):
    """`torch.autograd.gradcheck` as it comes, on one step of an LSTM, for its arrays, state and input."""
    import torch

    cell = torch.nn.LSTMCell(3, n_neurons).double()
    params = dict(cell.named_parameters())
    u, h, c = (torch.randn(2, n, dtype=torch.double, requires_grad=True) for n in (3, n_neurons, n_neurons))

    def step(u, h, c, *arrays):
        return torch.func.functional_call(cell, dict(zip(params, arrays)), (u, (h, c)))

    return lambda: torch.autograd.gradcheck(step, (u, h, c, *params.values()))
