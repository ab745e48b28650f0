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
import time
from collections.abc import Callable
from pathlib import Path

from rnncount.core.threads import ONE_THREAD

XLA_FLAGS = os.environ.get("XLA_FLAGS", "") + " --xla_cpu_multi_thread_eigen=false"
os.environ.update(ONE_THREAD, XLA_FLAGS=XLA_FLAGS.strip(), JAX_PLATFORMS="cpu")
if hasattr(os, "sched_setaffinity"):  # XLA starts threads whatever its flags say
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

REFERENCE = Path(__file__).with_name("reference.json")
TURN_SECONDS = 0.2
AGREEMENT = 1e-3  # of the largest entry, in float32 over 600 steps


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


def megabytes() -> float:
    """This process's peak memory so far. Needs a POSIX system."""
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 977)


def require_agreement(contenders: dict[str, Callable], loss: float, grads: dict) -> None:
    for name, function in contenders.items():
        other_loss, other = function()
        gap = max(abs(other_loss / loss - 1), *(abs(other[k] - g).max() / abs(g).max() for k, g in grads.items()))
        if not gap < AGREEMENT:
            sys.exit(f"{name} differs from the readable code by {gap:.0e}")


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    fields = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    if "model name" not in fields:
        return platform.processor() or platform.machine()
    vectors = "with" if "avx512f" in fields.get("flags", "") else "without"
    return f"{fields['model name']} (family {fields.get('cpu family')}, {vectors} AVX-512)"


def report_ratios(benchmark: str, ratios: dict[str, float], store: bool) -> None:
    """Print today's ratios beside the stored ones. Ratios drift less than times, but depend on the processor."""
    reference = json.loads(REFERENCE.read_text()) if REFERENCE.exists() else {}
    stored = reference.get(benchmark, {}).get("ratios", {})
    print(f"\ntoday:  {processor()}\nstored: {reference.get(benchmark, {}).get('machine', '-')}")
    print(f"\n{'ratio':<62}{'today':>8}{'stored':>8}")
    for name, value in ratios.items():
        print(f"{name:<62}{value:>8.2f}{stored.get(name, '-'):>8}")
    if store:
        rounded = {name: round(value, 2) for name, value in ratios.items()}
        reference[benchmark] = {"machine": processor(), "ratios": rounded}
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
