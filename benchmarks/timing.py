"""What the benchmarks share. Import it first: it limits every library to one core."""

import importlib.util
import json
import os
import platform
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from rnncount.core.threads import ONE_THREAD

os.environ.update(ONE_THREAD, XLA_FLAGS="--xla_cpu_multi_thread_eigen=false", JAX_PLATFORMS="cpu")
if hasattr(os, "sched_setaffinity"):  # XLA starts threads whatever its flags say
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

REFERENCE = Path(__file__).with_name("reference.json")


def installed(module: str) -> bool:
    found = importlib.util.find_spec(module) is not None
    if not found:
        print(f"{module} is not installed, so it is left out (pip install '.[peers]')")
    return found


def race(contenders: dict[str, Callable[[], object]], rounds: int, calls: int = 3) -> dict[str, float]:
    """Median processor milliseconds a call. Contenders take turns, so that a slow spell falls on all alike."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, function in contenders.items():
            function()  # warms the caches, and compiles
            began = time.process_time()
            for _ in range(calls):
                function()
            times[name].append((time.process_time() - began) * 1000 / calls)
    return {name: statistics.median(values) for name, values in times.items()}


def report_ratios(benchmark: str, ratios: dict[str, float], store: bool) -> None:
    """Print today's ratios beside the stored ones. Ratios travel between machines better than times do."""
    reference = json.loads(REFERENCE.read_text()) if REFERENCE.exists() else {}
    stored = reference.get(benchmark, {}).get("ratios", {})
    print(f"\n{'ratio':<62}{'today':>8}{'stored':>8}")
    for name, value in ratios.items():
        print(f"{name:<62}{value:>8.2f}{stored.get(name, '-'):>8}")
    if store:
        rounded = {name: round(value, 2) for name, value in ratios.items()}
        reference[benchmark] = {"machine": platform.machine(), "ratios": rounded}
        REFERENCE.write_text(json.dumps(reference, indent=2) + "\n")


def row(*cells: object) -> None:
    """One row of a table, as the docs hold it."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: object) -> None:
    print()
    row(*cells)
    print("|" + "---|" * len(cells))
