"""Against a real Dask scheduler on loopback, with workers in processes of their own."""

import csv
import os
import subprocess
import sys
import threading
import time
import warnings

import pytest

import rnncount as rc

distributed = pytest.importorskip("distributed")
TINY = rc.recipe("general", n_neurons=4, epochs=1, trials_per_epoch=4, batch_size=4)
LOOPBACK = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
WORKER = """
import asyncio, sys
from distributed import Worker

async def serve():
    async with Worker(sys.argv[1], nthreads=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as worker:
        await worker.finished()

asyncio.run(serve())
"""


@pytest.fixture
def client():
    with (
        distributed.LocalCluster(n_workers=0, processes=False, **LOOPBACK) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def start_worker(client, tmp_path):
    started = []

    def start():
        command = [sys.executable, "-c", WORKER, client.scheduler.address]
        started.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
        return started[-1]

    yield start
    for worker in started:
        worker.kill()
        worker.wait()


def test_a_late_worker_is_waited_for_and_a_killed_ones_run_is_repeated(client, start_worker, tmp_path):
    def task(rng, n_trials):
        if n_trials == 4 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        inputs = rng.random((5, n_trials, 1))
        return rc.Task(inputs, inputs)

    with warnings.catch_warnings():
        warnings.simplefilter("always")
        said = []

        def on_warning(message, *source):
            said.append(str(message))
            if "no workers" in str(message) and len(said) == 1:
                start_worker()
                start_worker()

        warnings.showwarning = on_warning
        result = rc.sweep(TINY, range(3), task=task, measure=lambda net: net.W[0, 1], executor=client)
    assert "no workers; waiting" in said[0] and (tmp_path / "died").exists() and not result.failed
    assert result.rows[2]["measure"] == pytest.approx(rc.train(TINY.replace(seed=2), task).network.W[0, 1])


def test_a_worker_without_this_version_is_named_and_lives_on(client, start_worker, tmp_path, cli):
    (tmp_path / "rnncount.py").write_text("raise ModuleNotFoundError('not installed')")
    start_worker()
    client.wait_for_workers(1, timeout=60)
    (address,) = client.nthreads()
    command = f"sweep --task flip-flop --out s --scheduler {client.scheduler.address}"
    result = cli(command)
    assert result.code == 2 and f"{address} cannot import rnncount (not installed)" in result.err

    (row,) = rc.sweep(TINY, [0], task="flip-flop", executor=client.get_executor()).failed
    assert "not installed" in row["error"]

    (tmp_path / "rnncount.py").write_text("__version__ = '0.0.9'")
    assert f"has rnncount 0.0.9, and this is {rc.__version__}" in cli(command).err
    assert list(client.nthreads()) == [address] and not os.path.exists("s")


@pytest.mark.filterwarnings("ignore:the Dask cluster has no workers")
def test_a_cluster_that_closes_is_named(client, tmp_path):
    def close_once_busy():
        while not client.cluster.scheduler.tasks:
            time.sleep(0.01)
        client.cluster.close()

    threading.Thread(target=close_once_busy, daemon=True).start()
    for _ in ("during the sweep", "before it"):
        with pytest.raises(rc.InputError, match="cluster .*has closed"):
            rc.sweep(TINY, range(2), task="flip-flop", executor=client, out=tmp_path)
    with open(tmp_path / "runs.csv") as file:
        assert list(csv.DictReader(file)) == []
