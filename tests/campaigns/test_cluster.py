"""A real scheduler and two workers. Every address is loopback, since Dask's defaults are not."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import pytest

from lensval.campaigns.run import run_campaign
from lensval.io import InputError

HERE = Path(__file__).parent
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def toy(monkeypatch):
    monkeypatch.syspath_prepend(HERE)
    return import_module("toy_scenario").Toy()


@pytest.fixture
def cluster(tmp_path):
    processes, file = [], tmp_path / "scheduler.json"

    def start(role, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *LOOPBACK, *arguments]
        environment = os.environ | {"PYTHONPATH": str(HERE), "TOY_SECONDS": "0.1"}
        processes.append(subprocess.Popen(command, env=environment, cwd=tmp_path))

    try:
        start("scheduler", "--port", "0", "--scheduler-file", file)
        while (
            not (file.exists() and file.read_text().endswith("}")) and processes[0].poll() is None
        ):
            time.sleep(0.1)
        address = json.loads(file.read_text())["address"]
        for _ in range(2):
            start("worker", address, "--no-nanny", "--nthreads", "1")
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_local_scores_although_a_worker_is_killed(toy, cluster, tmp_path):
    address, workers = cluster
    assert address.startswith("tcp://127.0.0.1:")
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run_campaign, toy, 40, 2, tmp_path / "cluster", address)
        while len(list(tmp_path.glob("cluster/mocks/0*"))) < 8 and not running.done():
            time.sleep(0.05)
        workers[0].send_signal(signal.SIGKILL)
        assert running.result()["scores"] == run_campaign(toy, 40, 2, tmp_path / "local")["scores"]


def test_an_empty_address_starts_no_cluster(toy, tmp_path):
    with pytest.raises(InputError, match="needs an address"):
        run_campaign(toy, 2, 0, tmp_path, "")
