"""How long `rnncount grade` takes on a class of 30: python benchmarks/grading.py

Twelve files are right, fourteen are wrong, two never end, one floods its output and one does not parse.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rnncount.teaching.course.notebooks import starter

RIGHT = starter("my_backward", solved=True)
MISTAKES = [
    ("trace.y[t] - target[t]", "target[t] - trace.y[t]"),
    ("] +=", "] ="),
    ("net.alpha", "0.3"),
    ("reversed(range(T))", "range(T)"),
    ("dL_dh.T @ r_before", "r_before.T @ dL_dh"),
    ("dL_dh.T @ r_before", "dL_dh.T @ trace.r[t]"),
    (" * trace.gate[t]", ""),
]
SOURCES = [
    *["while True: pass"] * 2,
    *[RIGHT] * 12,
    *[RIGHT.replace(right, wrong) for right, wrong in MISTAKES] * 2,
    "for _ in range(10**5): print('x' * 1000)",
    "def backward(:",
]

with tempfile.TemporaryDirectory() as folder:
    for number, source in enumerate(SOURCES):
        Path(folder, f"{number:02}.py").write_text(source, "utf-8")
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "rnncount", "grade", folder])
    print(f"{len(SOURCES)} files took {time.perf_counter() - start:.1f} s on {os.cpu_count()} cores.")
