"""What the benchmarks share. Import it first: it limits every library to one core."""

import importlib.util
import itertools
import json
import os
import platform
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from rnncount.core.threads import ONE_THREAD

XLA_FLAGS = os.environ.get("XLA_FLAGS", "") + " --xla_cpu_multi_thread_eigen=false"
os.environ.update(ONE_THREAD, XLA_FLAGS=XLA_FLAGS.strip(), JAX_PLATFORMS="cpu")
if hasattr(os, "sched_setaffinity"):  # XLA starts threads whatever its flags say
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

REFERENCE = Path(__file__).resolve().with_name("reference.json")
TURN_SECONDS = 0.2
AGREEMENT = 1e-3  # of the largest entry, in float32 over 600 steps
_PEAK_UNITS_IN_MB = 1e6 if sys.platform == "darwin" else 977
_WATCHER = """
import os, subprocess, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen([sys.executable, *sys.argv[2:]]).pid, 0)
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
"""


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


def take_turns(programs: list[tuple[list[str], Path]]) -> list[tuple[float, str]]:
    """The processor seconds and the short output of each (Python's arguments, folder), each run in its own process.

    They take turns on one core, so that a slow spell falls on all alike. Needs a POSIX system.
    """
    processes = []
    for arguments, folder in programs:
        processes.append(subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.PIPE, text=True))
        processes[-1].send_signal(signal.SIGSTOP)
    seconds = {}
    try:
        for process in itertools.cycle(processes):
            if len(seconds) == len(processes):
                break
            if process in seconds:
                continue
            os.kill(process.pid, signal.SIGCONT)
            time.sleep(TURN_SECONDS)
            os.kill(process.pid, signal.SIGSTOP)
            _, status, usage = os.wait4(process.pid, os.WUNTRACED)
            if not os.WIFSTOPPED(status):
                seconds[process] = usage.ru_utime + usage.ru_stime
                if status:
                    sys.exit(f"this failed: {' '.join(process.args)}")
    finally:
        for process in set(processes) - set(seconds):
            process.kill()
    return [(seconds[process], process.stdout.read()) for process in processes]


def measured(arguments: list[str], allowed: tuple[int, ...] = (0,)) -> tuple[str, tuple[float, float, float]]:
    """What a new Python prints; and its wall seconds, processor seconds and peak megabytes. Needs a POSIX system."""
    with tempfile.NamedTemporaryFile("r") as usage:
        # A child's peak starts from its parent's, so a small process stands between.
        done = subprocess.run([sys.executable, "-c", _WATCHER, usage.name, *arguments], capture_output=True, text=True)
        if done.returncode not in allowed or "Traceback" in done.stderr:
            sys.exit(f"this failed: {' '.join(arguments)}\n{done.stderr}")
        wall, processor_seconds, peak = map(float, usage.read().split())
    return done.stdout, (wall, processor_seconds, peak / _PEAK_UNITS_IN_MB)


def megabytes() -> float:
    """This process's peak memory so far. Needs a POSIX system."""
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _PEAK_UNITS_IN_MB


def require_agreement(contenders: dict[str, Callable], loss: float, grads: dict) -> None:
    for name, function in contenders.items():
        other_loss, other = function()
        gap = max(abs(other_loss / loss - 1), *(abs(other[k] - g).max() / abs(g).max() for k, g in grads.items()))
        if not gap < AGREEMENT:
            sys.exit(f"{name} differs from the readable code by {gap:.0e}")


def _cpu_fields() -> dict[str, str]:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}


def processor_kind() -> str:
    """The widest vector instructions that the libraries may use. `benchmarks/avx2` narrows them."""
    flags = _cpu_fields().get("flags", "").split()
    if "avx512f" in flags and os.environ.get("OPENBLAS_CORETYPE") != "Haswell":
        return "AVX-512"
    return "AVX2" if "avx2" in flags else platform.machine()


def processor() -> str:
    fields = _cpu_fields()
    name = (
        f"{fields['model name']}, family {fields.get('cpu family')}" if "model name" in fields else platform.machine()
    )
    held = "avx512f" in fields.get("flags", "") and processor_kind() == "AVX2"
    return f"{name}, {'held to' if held else 'with'} {processor_kind()}"


def report_ratios(benchmark: str, ratios: dict[str, float], store: bool) -> None:
    """Print today's ratios beside those stored for this kind of processor. Ratios drift less than times."""
    reference = json.loads(REFERENCE.read_text())
    of_kind = reference.setdefault(processor_kind(), {})
    stored = of_kind.get(benchmark, {"machine": "nothing for this kind of processor", "ratios": {}})
    print(f"\ntoday:  {processor()}\nstored: {stored['machine']}")
    print(f"\n{'ratio':<68}{'today':>8}{'stored':>8}")
    for name, value in ratios.items():
        print(f"{name:<68}{value:>8.2f}{stored['ratios'].get(name, '-'):>8}")
    if store:
        rounded = {name: round(value, 2) for name, value in ratios.items()}
        of_kind[benchmark] = {"machine": processor(), "ratios": stored["ratios"] | rounded}
        REFERENCE.write_text(json.dumps(reference, indent=2) + "\n")


def row(*cells: object) -> None:
    """One row of a table, as the docs hold it."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: object) -> None:
    print()
    row(*cells)
    print("|" + "---|" * len(cells))


def columns(table: dict[str, dict[str, str]]) -> None:
    """Print a table that is given as {column: {row: cell}}."""
    heading("", *table)
    for name in next(iter(table.values())):
        row(name, *(column[name] for column in table.values()))


def figure(value: float) -> str:
    return f"{value:.1f}" if value < 20 else f"{value:,.0f}"
