"""Runs the code of docs/study.md and docs/importing.md, and keeps their pictures of fixed points in docs/figures."""

import os
import re
import tempfile
from pathlib import Path

from PIL import Image

DOCS = Path(__file__).resolve().parent.parent / "docs"

for page, kept_as in {"study.md": "integrator.png", "importing.md": "importing.png"}.items():
    blocks = re.findall(r"^```python\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.DOTALL | re.MULTILINE)
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        exec("\n".join(blocks), {})
        small = Image.open("points.png").convert("RGB").quantize(256, Image.Quantize.FASTOCTREE)
        small.save(DOCS / "figures" / kept_as, optimize=True)
        os.chdir(DOCS)
