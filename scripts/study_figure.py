"""Runs the code of docs/study.md, and keeps its picture of the fixed points as docs/figures/integrator.png."""

import os
import re
import tempfile
from pathlib import Path

from PIL import Image

DOCS = Path(__file__).resolve().parent.parent / "docs"

blocks = re.findall(r"^```python\n(.*?)^```", (DOCS / "study.md").read_text("utf-8"), re.DOTALL | re.MULTILINE)
with tempfile.TemporaryDirectory() as work:
    os.chdir(work)
    exec("\n".join(blocks), {})
    small = Image.open("points.png").convert("RGB").quantize(256, Image.Quantize.FASTOCTREE)
    small.save(DOCS / "figures" / "integrator.png", optimize=True)
    os.chdir(DOCS)
