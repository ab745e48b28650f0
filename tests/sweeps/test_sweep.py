import csv
import os
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import SMALL, SMALL_FLAGS

import rnncount as rc


class Recording(ThreadPoolExecutor):
    def __init__(self):
        super().__init__(1)
        self.seeds = []

    def submit(self, function, settings):
        self.seeds.append(settings["seed"])
        return super().submit(function, settings)


def rows_of(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def test_a_failed_run_does_not_end_the_sweep(tmp_path):
    result = rc.sweep(SMALL, [0, 1], {"learning_rate": [1e30, 1e-3]}, out=tmp_path, executor=Recording())
    rows = rows_of(tmp_path / "runs.csv")
    assert [(row["seed"], row["status"]) for row in rows] == [
        ("0", "failed"),
        ("1", "failed"),
        ("0", "ok"),
        ("1", "ok"),
    ]
    assert "diverged" in rows[0]["error"] and rows[2]["learning_rate"] == "0.001"
    tally = next(t for t in result.tallies if t.seeds)
    assert (tally.held, tally.seeds, tally.low) == (0, 2, pytest.approx(0)) and 0.6 < tally.high < 0.7


def test_resuming_runs_only_what_is_missing_and_refuses_other_settings(tmp_path):
    rc.sweep(SMALL, [0, 2], out=tmp_path, executor=Recording())
    result = rc.sweep(SMALL, range(4), out=tmp_path, executor=(executor := Recording()))
    assert executor.seeds == [1, 3] and [row["seed"] for row in result.rows] == [0, 1, 2, 3]
    with pytest.raises(rc.InputError, match="epochs was 4 and is now 5"):
        rc.sweep(SMALL.replace(epochs=5), [0], out=tmp_path)


def test_bad_conditions_are_refused_before_anything_runs():
    for vary, message in (({"dt_ms": [25, 30]}, "does not divide"), ({"batchsize": [1]}, "nearest is 'batch_size'")):
        with pytest.raises(rc.InputError, match=message):
            rc.sweep(SMALL, [0], vary, executor=(executor := Recording()))
        assert not executor.seeds


def test_local_processes_survive_the_death_of_one(monkeypatch):
    class FirstDies(subprocess.Popen):
        doomed = iter([True])

        def __init__(self, *args, **options):
            super().__init__(*args, **options)
            if next(self.doomed, False):
                threading.Timer(0.02, self.kill).start()

    monkeypatch.setattr(subprocess, "Popen", FirstDies)
    killed, finished = rc.sweep(SMALL, [0, 1], workers=1).rows
    assert killed["status"] == "failed" and finished["status"] == "ok"
    assert finished["final_loss"] == rc.train(SMALL.replace(seed=1)).losses[-1, -1]


def test_a_dask_cluster_with_a_killed_worker(cli, no_rendering):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        pids, killed = client.run(os.getpid), []

        def kill_a_busy_worker():
            for _ in range(3000):
                if busy := [worker for worker, tasks in client.processing().items() if tasks]:
                    os.kill(pids[busy[0]], 9)
                    return killed.append(busy[0])
                time.sleep(0.01)

        killer = threading.Thread(target=kill_a_busy_worker)
        killer.start()
        result = cli(f"sweep {SMALL_FLAGS} --seeds 0-3 --out sweep --scheduler", cluster.scheduler_address)
        killer.join()
    assert killed and result.code == 0 and "held in 0 of 4 seeds" in result.out
    assert [row["status"] for row in rows_of("sweep/runs.csv")] == ["ok"] * 4
