"""Have the installed Keras, 2 or 3, write tests/data/keras/VERSION. Beside each model are inputs and Keras's answers.

With --random N and --out FOLDER it writes that many random models instead, as the comparison in CI does.
"""

import argparse
from pathlib import Path

import keras
import numpy as np
from keras import layers as L

T, B, I, TOKENS = 5, 4, 3, 7
SEQUENCE = {"return_sequences": True}


def fixed_models():
    """By the file's name: whether the model is Functional, and its layers."""
    yield "forecast.h5", False, [
        L.LSTM(4, **SEQUENCE), L.Dropout(0.5), L.GRU(3), L.Dense(4, "relu"), L.Dense(6), L.Reshape((-1, 2)),
    ]  # fmt: skip
    yield "variants.h5", True, [
        L.Masking(2.0), L.Dense(4, "elu"), L.GRU(3, recurrent_activation="hard_sigmoid", reset_after=False, **SEQUENCE),
        L.BatchNormalization(center=False), L.LSTM(3, "relu", use_bias=False, **SEQUENCE), L.LayerNormalization(),
        L.SimpleRNN(3, "selu", **SEQUENCE), L.TimeDistributed(L.Dense(2)), L.Activation("sigmoid"),
    ]  # fmt: skip
    yield "text.keras", True, [
        L.Embedding(TOKENS, 3, mask_zero=True), L.SpatialDropout1D(0.5), L.Bidirectional(L.LSTM(2, **SEQUENCE)),
        L.TimeDistributed(L.Dense(3, "tanh")), L.Bidirectional(L.SimpleRNN(3), merge_mode="mul"), L.Dense(4, "gelu"),
        L.Dense(3, "softmax"),
    ]  # fmt: skip


def random_layers(rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def activation():
        return pick("tanh", "tanh", "relu", "sigmoid", "linear", "elu", "selu", "softplus", "gelu", "swish")

    def recurrent(sequence):
        kind = pick(L.SimpleRNN, L.GRU, L.LSTM)
        options = {"activation": pick("tanh", activation()), "use_bias": pick(True, True, False)}
        if kind is not L.SimpleRNN:
            options["recurrent_activation"] = pick("sigmoid", "sigmoid", "hard_sigmoid")
        if kind is L.GRU:
            options["reset_after"] = pick(True, False)
        layer = kind(pick(1, 3), return_sequences=sequence, **options)
        return layer if pick(0, 1) else L.Bidirectional(layer, merge_mode=pick("concat", "sum", "ave", "mul"))

    def stepwise(sequence):
        dense = L.Dense(pick(2, 3), pick(activation(), "leaky_relu"), use_bias=pick(True, False))
        norm = L.BatchNormalization(center=pick(True, False), scale=pick(True, False))
        others = [
            dense,
            norm,
            L.Activation(activation()),
            L.Dropout(0.5),
            L.TimeDistributed(dense) if sequence else dense,
        ]
        return pick([], [pick(*others)])

    layers = pick([], [L.Masking(pick(0.0, 2.0))], [L.Embedding(TOKENS, 3, mask_zero=pick(True, False))], [L.Dense(2)])
    for sequence in [True] * pick(0, 1) + [pick(True, False)]:
        layers += [recurrent(sequence), *stepwise(sequence)]
    return layers + pick([], [L.Dense(3, pick("linear", "softmax", "sigmoid", "exponential", "relu"))])


def write(path, functional, layers, rng):
    if isinstance(layers[0], L.Embedding):
        x = rng.integers(1, TOKENS, (B, T))
    else:
        x = rng.normal(size=(B, T, I)).astype(np.float32)
    x[0, :2] = x[1, -2:] = x[2, 2] = getattr(layers[0], "mask_value", 0)  # masked first, last and between
    signal = first = keras.Input(x.shape[1:])
    if functional:
        for layer in layers:
            signal = layer(signal)
    model = keras.Model(first, signal) if functional else keras.Sequential([first, *layers])
    for array in model.weights:  # a new model's biases are zero, and would hide a mistake
        array.assign(rng.uniform(0.3 if "variance" in array.name else -0.8, 0.8, array.shape).astype(np.float32))
    model.save(path)
    np.savez(path.with_suffix(".npz"), x=x, y=model.predict(x, verbose=0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--random", type=int, metavar="N", default=0)
    parser.add_argument(
        "--out", type=Path, default=Path(__file__).parent.parent / "tests/data/keras" / keras.__version__
    )
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    randoms = ((f"{k}.{'h5' if k % 2 else 'keras'}", k % 4 < 2, random_layers(rng)) for k in range(args.random))
    for name, functional, layers in randoms if args.random else fixed_models():
        write(args.out / name, functional, layers, rng)
