"""Running an LSTM and a GRU without training them, against PyTorch and ONNX Runtime. Times are in µs a step.

Each has 4 inputs and a readout of 2, in float32. A live step is one call, with NumPy arrays going in and coming out.
"""

import timing  # isort: skip

import argparse

import numpy as np
from cells import problem
from cells_peers import TORCH_NAMES, torch_layers

import rnncount as rc

# neurons, steps, trials, and whether each step is a call
CASES = {"live": (40, 1000, 1, True), "32 trials": (100, 100, 32, False), "one long sequence": (40, 5000, 1, False)}
ONNX_GATES = {"LSTM": [0, 3, 1, 2], "GRU": [1, 0, 2]}  # it has i, o, f, g and z, r, n


def ours(net, u, live):
    if not live:
        return lambda: rc.predict(net, u, trials_first=False)
    inputs = list(u[:, 0])

    def run():
        runner = rc.Runner(net)
        return [runner.step(x) for x in inputs]

    return run


def readable(net, u, live):
    """The cell's own `step`, which is what a cell without a twin uses."""

    class Readable(type(net.cell)):
        def step(self, *arguments):
            return super().step(*arguments)

    return ours(rc.CellNetwork(Readable(net.n_neurons), net.params), u, live)


def pytorch(net, u, live):
    import torch

    layer, readout, params = torch_layers(net)
    cell = getattr(torch.nn, f"{type(layer).__name__}Cell")(net.n_inputs, net.n_neurons)
    cell.load_state_dict({theirs.removesuffix("_l0"): params[name] for name, theirs in TORCH_NAMES.items()})
    inputs = list(u)

    @torch.inference_mode()
    def run():
        if not live:
            return readout(layer(torch.from_numpy(u))[0]).numpy()
        state = None
        answers = []
        for x in inputs:
            state = cell(torch.from_numpy(x), state)
            answers.append(readout(state[0] if isinstance(state, tuple) else state).numpy())
        return answers

    return run


def onnx_session(net, states):
    """One fused layer and the readout, from u and the parts of the state to y and the new parts."""
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    kind = type(net.cell).__name__
    p = net.params
    rows = (net.n_neurons * np.c_[ONNX_GATES[kind]] + np.arange(net.n_neurons)).ravel()
    arrays = {"W": p["W_ih"][rows], "R": p["W_hh"][rows], "B": np.r_[p["b_ih"][rows], p["b_hh"][rows]]}
    arrays = {name: array[None] for name, array in arrays.items()} | {"W_out": p["W_out"].T, "b_out": p["b_out"]}
    options = {"hidden_size": net.n_neurons} | ({"linear_before_reset": 1} if kind == "GRU" else {})
    new = [f"new_{name}" for name in states]
    nodes = [
        helper.make_node(kind, ["u", "W", "R", "B", "", *states], ["r", *new], **options),
        helper.make_node("MatMul", ["r", "W_out"], ["weighed"]),
        helper.make_node("Add", ["weighed", "b_out"], ["y"]),
    ]
    inputs, outputs = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
        for names in (["u", *states], ["y", *new])
    )
    constants = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
    graph = helper.make_graph(nodes, kind, inputs, outputs, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = settings.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), settings, providers=["CPUExecutionProvider"])


def onnx_runtime(net, u, live):
    states = ["h", "c"][: net.n_state // net.n_neurons]
    session = onnx_session(net, states)
    names = ["u", *states]
    outputs = [output.name for output in session.get_outputs()]
    inputs = list(u[:, None]) if live else [u]

    def run():
        state = [np.zeros((1, u.shape[1], net.n_neurons), "f4")] * len(states)
        answers = []
        for x in inputs:
            y, *state = session.run(outputs, dict(zip(names, (x, *state))))
            answers.append(y)
        return answers

    return run


def speed(makers, rounds):
    table = {}
    ratios = {}
    for case, (neurons, steps, trials, live) in CASES.items():
        for name in ONNX_GATES:
            net, u, _ = problem(name, neurons, steps, trials)
            contenders = {contender: make(net, u, live) for contender, make in makers.items()}
            expected = np.ravel(contenders["readable cell"]())
            for contender, run in contenders.items():
                if not np.allclose(np.ravel(run()), expected, atol=1e-4):
                    raise SystemExit(f"{contender} differs from the readable cell: {name}, {case}")
            times = timing.race(contenders, rounds, calls=1)
            table[f"{case}, {name}"] = {who: timing.figure(1000 * ms / steps) for who, ms in times.items()}
            own = times.pop("rnncount")
            ratios |= {f"{case}, {name}: {who} / rnncount": ms / own for who, ms in times.items()}
    timing.columns(table)
    return ratios


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, help="turns that each contender takes")
    parser.add_argument("--store", action="store_true", help="keep today's ratios as the reference")
    args = parser.parse_args()
    makers = {"rnncount": ours, "readable cell": readable}
    if timing.installed("torch"):
        makers["PyTorch"] = pytorch
    if timing.installed("onnxruntime") and timing.installed("onnx"):
        makers["ONNX Runtime"] = onnx_runtime
    timing.report_ratios("running", speed(makers, args.rounds), args.store)
