import json
import shlex
from pathlib import Path

import numpy as np

import rnncount as rc

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
SMALL = rc.Settings(n_neurons=10, dt_ms=25, stages=(1, 3), epochs=4, batch_size=20, check_every=2)
SMALL_FLAGS = "--n-neurons 10 --dt-ms 25 --stages 1,3 --epochs 4 --batch-size 20"
TINY = {"width": 8, "heads": 2, "feed_forward": 8, "encoder_layers": 1, "decoder_layers": 1}
TINY_FLAGS = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in TINY.items())
# Added to a long command, to make it short. A later flag wins over an earlier one.
SHORTER = {
    "reproduce": "--epochs 1 --dt-ms 10 --n-neurons 10",
    "train": "--epochs 1 --dt-ms 50 --n-neurons 10",
    "sweep": "--epochs 1 --dt-ms 10 --n-neurons 10 --seeds 0",
    "methods": "--seeds 0 --epochs 1 --n-neurons 5 --steps 4,8",
    "frt train": f"--steps 1 {TINY_FLAGS}",
    "wsrt train": f"--steps 1 {TINY_FLAGS}",
    "frt evaluate": "--count 1",
    "wsrt evaluate": "--count 5",
    "grade": "--time-limit 300",  # no shorter, but a slow machine must not fail it
}


def run_example(cli, line):
    words = shlex.split(line, comments=True)[1:]
    shorter = SHORTER.get(words[0]) or SHORTER.get(" ".join(words[:2]), "")
    result = cli("", *words, *shorter.split())
    assert result.code == 0, f"{line}\n{result.err}"
    return result.out


def is_drawn(figure):
    """Whether every panel that is switched on shows some finite data. Axes, titles and reference lines do not count."""

    def values(axes):
        yield from (line.get_xydata().sum(axis=1) for line in axes.lines if line.get_transform() is axes.transData)
        yield from (image.get_array() for image in axes.images)
        yield from (path.vertices for collection in axes.collections for path in collection.get_paths())
        yield from (bar.datavalues for bar in axes.containers if hasattr(bar, "datavalues"))

    def shows_data(axes):
        return any(np.isfinite(np.asarray(array, float)).any() for array in values(axes))

    panels = [axes for axes in figure.axes if axes.axison and axes.get_label() != "<colorbar>"]
    return bool(panels) and all(map(shows_data, panels))


def random_network(rng, N=6, I=2, O=1, tonic=False, **constants):
    shapes = {"W": (N, N), "W_in": (N, I), "W_fb": (N, O), "W_out": (O, N), **({"b": (N,)} if tonic else {})}
    return rc.Network(**{name: rng.normal(0, 0.5 / N**0.5, shape) for name, shape in shapes.items()}, **constants)


def altered(source, path, meta=None, **changes):
    with np.load(source) as file:
        arrays = {**file, **changes}
    arrays["meta"] = np.array(json.dumps({**json.loads(arrays["meta"].item()), **(meta or {})}))
    np.savez(path, **{name: array for name, array in arrays.items() if array is not None})
    return path


def assert_close(found, expected, tolerance):
    """Dicts of arrays agree to within `tolerance` of each array's largest entry."""
    assert list(found) == list(expected)
    for name, array in expected.items():
        assert found[name].shape == array.shape
        assert np.abs(found[name] - array).max() <= tolerance * np.abs(array).max(), name


def assert_identical(found, expected):
    assert {name: array.tobytes() for name, array in found.items()} == {k: x.tobytes() for k, x in expected.items()}
