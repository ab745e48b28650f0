"""Records what a release promised: its interface and examples, a sweep that it saved, and a seeded readout.

Run it once for a release, with that release's checkout first on PYTHONPATH:

    PYTHONPATH=CHECKOUT python scripts/pin_release.py tests/data/release<N>

Never run it again over the same folder. tests/test_release.py holds every later version to what it wrote.
"""

import dataclasses
import inspect
import json
import re
import subprocess
import sys
import typing
from pathlib import Path

import numpy as np

import rnncount as rc
from rnncount.cli.main import COMMANDS
from rnncount.counting import bptt
from rnncount.counting.checking import grade

CHECKOUT = Path(rc.__file__).parent.parent
SHOWN_IN_BPTT = "Trace Adjoints forward squared_error backward share_of_step gradients simulate loss_and_gradients"
SWEEP = "sweep --n-neurons 10 --dt-ms 25 --stages 1,3 --epochs 4 --seeds 0-1 --vary batch_size=9,20 --out"


def rnncount(*words):
    command = [sys.executable, "-m", "rnncount", *words]
    return subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, check=True).stdout


def parameters(function):
    def described(parameter):
        default = parameter.default
        return {"name": parameter.name, "kind": parameter.kind.name, "default": repr(default)}

    return [described(parameter) for parameter in inspect.signature(function).parameters.values()]


def public():
    """Every public function and class, by "module:name"."""
    found = {}
    for module in (rc, rc.cells, rc.tasks, rc.plots):
        found |= {f"{module.__name__}:{name}": getattr(module, name) for name in module.__all__}
    found |= {f"rnncount.counting.bptt:{name}": getattr(bptt, name) for name in SHOWN_IN_BPTT.split()}
    found["rnncount.counting.checking:grade"] = grade
    return {place: value for place, value in found.items() if callable(value) and not place.endswith("Error")}


def signatures():
    functions = public()
    for place, kind in public().items():
        for name, method in inspect.getmembers(kind, inspect.isroutine) if inspect.isclass(kind) else ():
            if not name.startswith("_"):
                functions[f"{place}.{name}"] = method
    return {place: parameters(function) for place, function in functions.items()}


def members():
    """The fields and properties of each public class, and of what each public function returns."""
    found = {}
    for place, value in public().items():
        kind = value if inspect.isclass(value) else typing.get_type_hints(value).get("return")
        if dataclasses.is_dataclass(kind):
            names = {*dir(kind), *(field.name for field in dataclasses.fields(kind))}
            found[place] = sorted(name for name in names if not name.startswith("_"))
    return found


def flags():
    commands = [name for name in COMMANDS if name not in ("frt", "wsrt")]
    commands += [f"{kind} {action}" for kind in ("frt", "wsrt") for action in ("train", "evaluate", "plot")]
    return {name: re.findall(r"^  (--[\w-]+)", rnncount(*name.split(), "--help"), re.MULTILINE) for name in commands}


def examples():
    pages = {}
    for page in [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]:
        text = page.read_text("utf-8")
        python = re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
        commands = re.findall(r"^(?:\$ )?(rnncount .*)", text, re.MULTILINE)
        pages[page.name] = {"python": python, "commands": commands}
    return pages


def readouts():
    """The noise is large and the shapes vary, so that a change in how it is drawn cannot pass."""
    net = rc.load("counter").astype(np.float64).replace(noise_std=0.5)
    cases = {}
    for case in ("1 1 300", "1 45 60", "10 3 200", "100 2 9"):
        dt_ms, n_trials, n_steps = map(int, case.split())
        u = np.tile([3.0, 4.0], (n_trials, 1))
        cases[case] = rc.simulate(net.replace(dt_ms=dt_ms), u, n_steps, rng=7).y
    return cases


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    folder.mkdir()
    record = {"names": rc.__all__, "signatures": signatures(), "members": members(), "flags": flags()}
    record["examples"] = examples()
    (folder / "interface.json").write_text(json.dumps(record, indent=1) + "\n")
    np.savez(folder / "readouts.npz", **readouts())
    rnncount(*SWEEP.split(), str(folder / "sweep"))
    (folder / "sweep" / "claims.png").unlink()
