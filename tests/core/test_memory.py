import subprocess
import sys

import pytest

import rnncount as rc
from rnncount.core import memory


def test_more_than_the_machine_has_is_refused_with_the_amount():
    with pytest.raises(rc.InputError, match="this study needs about 2,000,000.0 GB of memory"):
        memory.require_memory(2e15, "this study")


def test_a_container_limit_is_heeded(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_CONTAINER_LIMITS", [tmp_path / "memory.max"])
    (tmp_path / "memory.max").write_text("max\n")
    memory.require_memory(6e7, "it")
    (tmp_path / "memory.max").write_text("50000000\n")
    with pytest.raises(rc.InputError, match="60 MB of memory, and this machine has 50 MB"):
        memory.require_memory(6e7, "it")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this cap")
def test_an_address_space_cap_is_heeded():
    code = """
import resource
from rnncount.core.memory import require_memory
resource.setrlimit(resource.RLIMIT_AS, (300_000_000, 300_000_000))
require_memory(1e8, "small")
require_memory(4e8, "large")
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "large needs about 400 MB of memory, which is more than this process is allowed" in done.stderr
